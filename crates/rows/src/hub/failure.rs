//! Why a request to the hub failed, and whether to send it again.

use std::time::Duration;

use hf_hub::HFError;
use reqwest::Response;

use locarena_base::http::{header, retry_after};
use locarena_base::text::pattern;

pub enum Failure {
    Refused,
    Missing,
    /// It may work later. `wait` is how long the hub asked for.
    Passing {
        cause: String,
        wait: Option<Duration>,
    },
    /// A silent hub has cost a whole timeout already, so it is asked less often than a busy one.
    Stalled,
    Lasting(String),
    Disk(std::io::Error),
}

impl Failure {
    /// `response`, unless its status is an error.
    pub fn check(response: Response) -> Result<Response, Failure> {
        let status = response.status();
        if status.is_success() || status.is_redirection() {
            return Ok(response);
        }
        Err(Failure::of_status(status.as_u16(), asked_wait(&response)))
    }

    fn of_status(status: u16, wait: Option<Duration>) -> Failure {
        let cause = format!("HTTP {status}");
        match status {
            401 | 403 => Failure::Refused,
            404 => Failure::Missing,
            408 | 429 | 500.. => Failure::Passing { cause, wait },
            _ => Failure::Lasting(cause),
        }
    }
}

/// From `Retry-After`, or from the hub's own `RateLimit`.
fn asked_wait(response: &Response) -> Option<Duration> {
    if header(response, "retry-after").is_some() {
        return retry_after(response.headers());
    }
    let reset = pattern!(r"\bt=([0-9]+)").captures(header(response, "ratelimit")?)?;
    Some(Duration::from_secs(reset[1].parse().ok()?))
}

impl From<reqwest::Error> for Failure {
    fn from(error: reqwest::Error) -> Failure {
        if error.is_timeout() {
            return Failure::Stalled;
        }
        // A download's address may be signed.
        let cause = format!("{:#}", anyhow::Error::from(error.without_url()));
        Failure::Passing { cause, wait: None }
    }
}

impl From<HFError> for Failure {
    fn from(error: HFError) -> Failure {
        match error {
            HFError::AuthRequired { .. } | HFError::Forbidden { .. } => Failure::Refused,
            HFError::RepoNotFound { .. }
            | HFError::RevisionNotFound { .. }
            | HFError::EntryNotFound { .. } => Failure::Missing,
            HFError::RateLimited { retry_after, .. } => Failure::of_status(429, retry_after),
            HFError::Http { context } => Failure::of_status(context.status.as_u16(), None),
            HFError::Request { source, .. } => source.into(),
            other => Failure::Lasting(other.to_string()),
        }
    }
}
