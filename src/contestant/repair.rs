//! Makes a server's message readable where a strict JSON parser would drop it, and its call would time out.

use std::borrow::Cow;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use crate::support::text::pattern;

pub const MAX_MESSAGE_BYTES: usize = 16 << 20;
pub const TOO_LARGE: &str = "the reply was over the limit of 16 MiB";

/// What can be read of a message whatever it holds, since skipping a value has no limit of depth.
#[derive(Deserialize)]
struct Envelope {
    id: Value,
    method: Option<IgnoredAny>,
}

/// A reply that stays unreadable becomes an error for its call. Noise, such as a line of a log, is left alone.
pub fn repaired(message: &[u8]) -> Cow<'_, str> {
    let text = String::from_utf8_lossy(message);
    if !text.trim_start().starts_with('{') || serde_json::from_str::<Value>(&text).is_ok() {
        return text;
    }
    let text = without_lone_surrogates(&text);
    let Err(error) = serde_json::from_str::<Value>(&text) else {
        return text.into();
    };
    match serde_json::from_str(&text) {
        Ok(Envelope { id, method: None }) => {
            error_reply(&id, &format!("the reply can't be read: {error}")).into()
        }
        _ => text.into(),
    }
}

pub fn error_reply(id: &Value, message: &str) -> String {
    let error = json!({"code": -32700, "message": message});
    json!({"jsonrpc": "2.0", "id": id, "error": error}).to_string()
}

/// JavaScript cuts a string by UTF-16 units, and writes the half of an emoji that is left as an escape.
fn without_lone_surrogates(json: &str) -> String {
    // An escaped backslash and a whole pair come first, so that neither is taken apart.
    let escapes = pattern!(
        r"(?i)\\\\|\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|(?<lone>\\ud[89a-f][0-9a-f]{2})"
    );
    let replacement = |escape: &regex::Captures<'_>| match escape.name("lone") {
        Some(_) => char::REPLACEMENT_CHARACTER.to_string(),
        None => escape[0].to_string(),
    };
    escapes.replace_all(json, replacement).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_is_no_character_is_replaced() {
        let mut message = br#"{"id": 1, "result": "\ud83d\ude00 \\ud83d \ude00\ud83d "#.to_vec();
        message.extend(b"\xff\"}");
        let read: Value = serde_json::from_str(&repaired(&message)).unwrap();
        assert_eq!(read["result"], "😀 \\ud83d \u{fffd}\u{fffd} \u{fffd}");
    }
}
