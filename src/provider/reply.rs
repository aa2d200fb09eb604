//! What a provider's HTTP reply means. They agree on little: errors come flat, wrapped, in a list or in a 200.

use std::time::Duration;

use reqwest::header::HeaderMap;
use serde_json::Value;

use crate::config::Evaluator;
use crate::record::{ModelEnding, ModelStep, Usage};
use crate::support::secrets;
use crate::support::text::{self, pattern};

/// A longer wait is a quota for the hour or the day, and better spent outside the run.
const MAX_RETRY_AFTER: Duration = Duration::from_secs(180);

#[derive(Debug)]
pub enum Reply {
    Step(ModelStep),
    TryAgain {
        cause: String,
        after: Option<Duration>,
        maybe_billed: bool,
    },
    /// Trying again would only fail again.
    Refused(String),
}

pub fn read(
    status: u16,
    headers: &HeaderMap,
    text: &str,
    request_bytes: usize,
    settings: &Evaluator,
) -> Reply {
    let mut parsed: Value = serde_json::from_str(text).unwrap_or_default();
    // An escape can hide a key from a look at the raw text.
    text::map_strings(&mut parsed, &secrets::scrub);
    let body = parsed.get(0).unwrap_or(&parsed);
    let choice = &body["choices"][0];
    let error = [&body["error"], &choice["error"]]
        .into_iter()
        .find(|error| !error.is_null());
    let is_success = (200..300).contains(&status);
    if is_success
        && error.is_none()
        && choice["finish_reason"] != "error"
        && choice["message"].is_object()
    {
        return Reply::Step(ModelStep {
            message: choice["message"].clone(),
            served_as: body["model"]
                .as_str()
                .map(|name| text::one_line(text::head(name, 100))),
            usage: usage(&body["usage"], request_bytes, &choice["message"]),
            ..ModelStep::default()
        });
    }
    let error = error.unwrap_or(body);
    let failure = Failure {
        status: if is_success {
            inner_status(error, body)
        } else {
            status
        },
        words: words_of(error, text),
        retry_after: retry_after(headers),
        maybe_billed: is_success,
    };
    failure.meaning(request_bytes, settings)
}

/// The status of an error that came inside a 200.
fn inner_status(error: &Value, body: &Value) -> u16 {
    let stated = [&error["code"], &body["status_code"]]
        .into_iter()
        .find_map(|code| u16::try_from(code.as_u64()?).ok());
    stated
        .filter(|code| (400..600).contains(code))
        .unwrap_or(502)
}

fn words_of(error: &Value, whole_text: &str) -> String {
    let parts = [error, &error["code"], &error["type"], &error["message"]];
    let parts: Vec<&str> = parts.into_iter().filter_map(Value::as_str).collect();
    let words = if parts.is_empty() {
        whole_text.to_string()
    } else {
        parts.join(": ")
    };
    text::one_line(text::head(&words, 500))
}

struct Failure {
    status: u16,
    words: String,
    retry_after: Option<Duration>,
    maybe_billed: bool,
}

impl Failure {
    fn is_lasting_quota(&self) -> bool {
        pattern!(r"(?i)per[ _-]?day|daily|insufficient_quota|\b[TR]PD\b").is_match(&self.words)
            || self.retry_after.is_some_and(|wait| wait > MAX_RETRY_AFTER)
    }

    fn is_overflow(&self) -> bool {
        let too_long = pattern!(
            r"(?i)context[_ ](length|size|window)|maximum context|(prompt|input) is too long|exceeds the maximum number of tokens"
        );
        match self.status {
            413 => true,
            400 | 422 | 500 => too_long.is_match(&self.words),
            429 => {
                !self.is_lasting_quota()
                    && pattern!("(?i)request (is )?too large").is_match(&self.words)
            }
            _ => false,
        }
    }

    fn meaning(&self, request_bytes: usize, settings: &Evaluator) -> Reply {
        if self.is_overflow() {
            return Reply::Step(ModelStep {
                ending: ModelEnding::ContextOverflow,
                ..ModelStep::default()
            });
        }
        let unreadable = pattern!("(?i)tool_use_failed|failed to parse tool call");
        if matches!(self.status, 400 | 500) && unreadable.is_match(&self.words) {
            let message = serde_json::json!({"content": ""});
            return Reply::Step(ModelStep {
                ending: ModelEnding::UnreadableCall,
                usage: usage(&Value::Null, request_bytes, &message),
                message,
                ..ModelStep::default()
            });
        }
        let cause = format!("HTTP {}, {}", self.status, self.words);
        let refused = |remedy: &str| Reply::Refused(format!("{remedy} ({cause})"));
        let key = settings.key_variable().unwrap_or("`api_key_env`");
        match self.status {
            401 | 403 => refused(&format!("the key was refused; check {key}")),
            402 => refused("payment is required; check the account's billing"),
            404 | 410 => refused("the model is unknown or retired; check `model` and `base_url`"),
            429 if self.is_lasting_quota() => {
                refused("the daily quota is used up; go on when it resets")
            }
            408 | 409 | 429 | 500.. => Reply::TryAgain {
                cause,
                after: self.retry_after.map(|wait| wait.min(MAX_RETRY_AFTER)),
                maybe_billed: self.maybe_billed,
            },
            _ => refused("the request was refused; `locarena doctor` checks the tools' schemas"),
        }
    }
}

fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let given = headers.get("retry-after")?.to_str().ok()?.trim();
    let until_date = || {
        Some(
            jiff::fmt::rfc2822::parse(given)
                .ok()?
                .timestamp()
                .duration_since(jiff::Timestamp::now())
                .as_secs_f64(),
        )
    };
    Duration::try_from_secs_f64(given.parse().ok().or_else(until_date)?).ok()
}

/// A missing count is estimated and marked, never taken for zero.
fn usage(given: &Value, request_bytes: usize, message: &Value) -> Usage {
    let count = |name: &str| given[name].as_u64().map(|count| count.min(u32::MAX.into()));
    let input = count("prompt_tokens");
    let output = count("completion_tokens");
    let total = count("total_tokens");
    let input = input
        .or_else(|| total?.checked_sub(output?))
        .filter(|count| *count > 0);
    // Gemini counts reasoning in the total alone, and bills it.
    let output = output
        .max(
            total
                .zip(input)
                .and_then(|(total, input)| total.checked_sub(input)),
        )
        .filter(|count| *count > 0 || input.is_some());
    let output_tokens = output.unwrap_or_else(|| text::tokens_in(message.to_string().len()));
    Usage {
        input_tokens: input
            .or(total.and_then(|total| total.checked_sub(output_tokens)))
            .unwrap_or(text::tokens_in(request_bytes)),
        output_tokens,
        cost_usd: None,
        requests: 1,
        estimated_requests: (input.is_none() || output.is_none()).into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn meaning(status: u16, retry_after: &str, body: &str) -> String {
        let headers = retry_after
            .parse()
            .ok()
            .map(|value| ("retry-after".parse().unwrap(), value))
            .into_iter()
            .collect();
        match read(status, &headers, body, 400, &Evaluator::default()) {
            Reply::Step(step) if step.ending == ModelEnding::ContextOverflow => "overflow".into(),
            Reply::Step(step) => format!(
                "{}+{}, {} estimated",
                step.usage.input_tokens, step.usage.output_tokens, step.usage.estimated_requests
            ),
            Reply::TryAgain { after, .. } => format!("again {after:?}"),
            Reply::Refused(cause) => cause,
        }
    }

    #[test]
    fn every_shape_of_error_is_understood() {
        for (status, retry_after, body, expected) in [
            (
                400,
                "",
                r#"{"message": "Current length is 140000", "code": "context_length_exceeded"}"#,
                "overflow",
            ),
            (
                400,
                "",
                r#"{"error": {"code": 400, "type": "exceed_context_size_error"}}"#,
                "overflow",
            ),
            (
                400,
                "",
                r#"{"message": "bad", "code": "wrong_api_format", "param": "response_format"}"#,
                "the request was refused",
            ),
            (
                401,
                "",
                r#"{"message": "Wrong API Key", "code": "wrong_api_key"}"#,
                "the key was refused",
            ),
            (
                402,
                "",
                r#"{"status_code": 402, "error": {"code": "payment_required"}}"#,
                "payment is required",
            ),
            (
                404,
                "",
                r#"[{"error": {"code": 404, "message": "gone"}}]"#,
                "the model is unknown or retired",
            ),
            (
                429,
                "1.5",
                r#"{"message": "Tokens per minute limit exceeded", "code": "token_quota_exceeded"}"#,
                "again Some(1.5s)",
            ),
            (
                429,
                "",
                r#"{"message": "Tokens per day limit exceeded", "code": "token_quota_exceeded"}"#,
                "the daily quota",
            ),
            (
                429,
                "86399",
                r#"{"code": "request_quota_exceeded"}"#,
                "the daily quota",
            ),
            (
                200,
                "",
                r#"{"error": {"code": 401, "message": "No auth"}}"#,
                "the key was refused",
            ),
            (
                200,
                "",
                r#"{"choices": [{"finish_reason": "error", "message": {}}]}"#,
                "again None",
            ),
            (200, "", "<html>", "again None"),
            (503, "", "", "again None"),
            (
                429,
                "",
                r#"{"message": "Request too large: limit 30000", "code": "token_quota_exceeded"}"#,
                "overflow",
            ),
            (
                400,
                "",
                r#"{"error": {"code": "tool_use_failed"}}"#,
                "100+4, 1 estimated",
            ),
        ] {
            let found = meaning(status, retry_after, body);
            assert!(found.starts_with(expected), "{body}: {found}");
        }
    }

    #[test]
    fn missing_usage_is_estimated_and_marked() {
        let with = |usage: &str| {
            meaning(
                200,
                "",
                &format!(
                    r#"{{"choices": [{{"message": {{"content": "hi"}}}}], "usage": {usage}}}"#
                ),
            )
        };
        assert_eq!(
            with(r#"{"prompt_tokens": 7, "completion_tokens": 3}"#),
            "7+3, 0 estimated"
        );
        assert_eq!(
            with(r#"{"prompt_tokens": 7, "completion_tokens": 3, "total_tokens": 30}"#),
            "7+23, 0 estimated"
        );
        assert_eq!(with("null"), "100+4, 1 estimated");
    }
}
