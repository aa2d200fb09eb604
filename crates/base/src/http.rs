//! What the clients of web APIs share: pages, waits and redirects.

use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use reqwest::header::HeaderMap;
use reqwest::{Response, Url, redirect};

use super::text::pattern;

pub const MAX_REDIRECTS: usize = 10;
const MAX_RETRIES: usize = 5;
pub const FIRST_WAIT: Duration = Duration::from_millis(100);
/// The hub's rate limits last five minutes.
pub const MAX_WAIT: Duration = Duration::from_secs(310);

/// Repeats `request` while it fails for a passing reason. `wait_after` is given a failure and the usual backoff,
/// and says how long to wait; none if trying again is of no use.
pub async fn with_retries<T, E, F: Future<Output = Result<T, E>>>(
    request: impl FnMut() -> F,
    wait_after: impl Fn(&E, Duration) -> Option<Duration>,
) -> Result<T, E> {
    let backoff = ExponentialBuilder::new()
        .with_min_delay(FIRST_WAIT)
        .with_max_times(MAX_RETRIES);
    request
        .retry(backoff)
        .adjust(|failure, usual| wait_after(failure, usual?).filter(|wait| *wait <= MAX_WAIT))
        .notify(|_, wait| announce(wait))
        .await
}

pub fn announce(wait: Duration) {
    if wait.as_secs() >= 2 {
        super::note(format!("Asking again in {} s.", wait.as_secs()));
    }
}

pub fn header<'r>(response: &'r Response, name: &str) -> Option<&'r str> {
    response.headers().get(name)?.to_str().ok()
}

/// From the `Link` header.
pub fn next_page(response: &Response) -> Option<Url> {
    let link = pattern!(r#"<([^>]+)>; *rel="?next"#).captures(header(response, "link")?)?;
    response.url().join(&link[1]).ok()
}

/// `Retry-After`, in seconds or as a date.
pub fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let given = headers.get("retry-after")?.to_str().ok()?.trim();
    if let Ok(seconds) = given.parse() {
        return Duration::try_from_secs_f64(seconds).ok();
    }
    let until = jiff::fmt::rfc2822::parse(given).ok()?.timestamp();
    until.duration_since(jiff::Timestamp::now()).try_into().ok()
}

/// What was renamed leads to another address on the same host. Any other host must not get the token.
pub fn follow_within_origin(attempt: redirect::Attempt<'_>) -> redirect::Action {
    let visited = attempt.previous();
    let stays = visited
        .iter()
        .all(|url| url.origin() == attempt.url().origin());
    if stays && visited.len() <= MAX_REDIRECTS {
        return attempt.follow();
    }
    attempt.stop()
}
