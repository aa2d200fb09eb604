//! The facts of a failed reply. Errors come flat, wrapped, in a list, in a string or in a 200.

use std::time::Duration;

use reqwest::header::HeaderMap;
use serde_json::Value;

use locarena_base::secrets;
use locarena_base::text::{self, pattern};
use locarena_config::faults::Condition;

const CODE_FIELDS: &[&str] = &[
    "code",
    "type",
    "status",
    "reason",
    "error_code",
    "error_type",
    "finish_reason",
    "native_finish_reason",
    "blockReason",
    "quotaId",
];
/// These quote the report or the model, whose words must never be taken for the provider's.
const QUOTING_FIELDS: &[&str] = &[
    "flagged_input",
    "failed_generation",
    "input",
    "messages",
    "body",
];
/// These say nothing of the cause, and would crowd it out of a message.
const IDLE_FIELDS: &[&str] = &[
    "@type",
    "links",
    "quotaDimensions",
    "quotaMetric",
    "user_id",
];
const MAX_DEPTH: usize = 24;
const MAX_TEXTS: usize = 100;
const MAX_TEXT_CHARS: usize = 4000;
const MAX_SHOWN_CHARS: usize = 700;

#[derive(Default)]
pub struct Failure {
    pub status: u16,
    /// How long the provider asks us to wait.
    pub retry_after: Option<Duration>,
    codes: Vec<String>,
    texts: Vec<String>,
    fields: Vec<String>,
}

impl Failure {
    pub fn read(status: u16, headers: &HeaderMap, error: &Value) -> Failure {
        let mut failure = Failure {
            status,
            retry_after: wait_in_headers(headers),
            ..Failure::default()
        };
        failure.gather("", error, 0);
        if failure.retry_after.is_none() {
            failure.retry_after = failure.texts.iter().find_map(|text| wait_in_words(text));
        }
        failure
    }

    fn gather(&mut self, field: &str, value: &Value, depth: usize) {
        if depth > MAX_DEPTH || self.codes.len() + self.texts.len() >= MAX_TEXTS {
            return;
        }
        match value {
            Value::Object(fields) => {
                for (name, value) in fields {
                    let name = name.as_str();
                    if value.is_null() || IDLE_FIELDS.contains(&name) {
                        continue;
                    }
                    self.fields.push(name.to_string());
                    if !QUOTING_FIELDS.contains(&name) {
                        self.gather(name, value, depth + 1);
                    }
                }
            }
            Value::Array(items) => {
                for item in items {
                    self.gather(field, item, depth + 1);
                }
            }
            Value::String(text) => match serde_json::from_str::<Value>(text) {
                Ok(wrapped) if wrapped.is_object() || wrapped.is_array() => {
                    self.gather(field, &wrapped, depth + 1);
                }
                _ => self.keep(field, text),
            },
            Value::Number(code) if field == "code" && *value != self.status => {
                self.keep(field, &code.to_string());
            }
            _ => {}
        }
    }

    fn keep(&mut self, field: &str, text: &str) {
        if field == "retryDelay" && self.retry_after.is_none() {
            self.retry_after = seconds(text.trim_end_matches('s'));
        }
        let text = text::head(text.trim(), MAX_TEXT_CHARS).to_string();
        let list = if CODE_FIELDS.contains(&field) {
            &mut self.codes
        } else {
            &mut self.texts
        };
        if !text.is_empty() && !list.contains(&text) {
            list.push(text);
        }
    }

    pub fn matches(&self, when: &Condition) -> bool {
        if !when.status.is_empty() && !when.status.contains(&self.status) {
            return false;
        }
        if !when.code.is_empty() && !when.code.iter().any(|code| self.has_code(code)) {
            return false;
        }
        if let Some(field) = &when.field
            && !self.fields.contains(field)
        {
            return false;
        }
        let Some(pattern) = &when.text else {
            return true;
        };
        self.parts().any(|part| pattern.0.is_match(part))
    }

    /// Gemini joins two in one, as in `content_filter: SAFETY`.
    fn has_code(&self, wanted: &str) -> bool {
        let mut codes = self.codes.iter().flat_map(|code| code.split(':'));
        codes.any(|code| code.trim().eq_ignore_ascii_case(wanted))
    }

    fn parts(&self) -> impl Iterator<Item = &str> {
        self.codes.iter().chain(&self.texts).map(String::as_str)
    }

    /// The status and the provider's own words, fit to be shown.
    pub fn words(&self) -> String {
        let words = secrets::scrub(&self.parts().collect::<Vec<_>>().join(": "));
        let words = text::one_line(text::head(&words, MAX_SHOWN_CHARS));
        if words.is_empty() {
            return format!("HTTP {}, with no message", self.status);
        }
        format!("HTTP {}, {words}", self.status)
    }
}

fn seconds(number: &str) -> Option<Duration> {
    Duration::try_from_secs_f64(number.parse().ok()?).ok()
}

fn wait_in_headers(headers: &HeaderMap) -> Option<Duration> {
    let in_millis = || Some(seconds(headers.get("retry-after-ms")?.to_str().ok()?.trim())? / 1000);
    in_millis().or_else(|| locarena_base::http::retry_after(headers))
}

/// From "Please retry in 45.5s", or "try again in 1m20s".
fn wait_in_words(text: &str) -> Option<Duration> {
    let asked =
        pattern!(r"(?i)(?:retry|try again) (?:in|after) (?:([0-9]{1,4})m)?([0-9.]{1,15}) ?s");
    let found = asked.captures(text)?;
    let minutes = found.get(1).and_then(|minutes| seconds(minutes.as_str()));
    Some(minutes.unwrap_or_default() * 60 + seconds(&found[2])?)
}
