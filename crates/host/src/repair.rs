//! Makes a server's message readable where a strict JSON parser would drop it, and its call would time out.

use locarena_base::text::without_lone_surrogates;
use std::borrow::Cow;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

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
    let text = without_lone_surrogates(&text).unwrap_or_else(|| text.into_owned());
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
