//! JSON as Python writes it, with `NaN`, `Infinity`, and the half of an emoji that a cut leaves.

use std::io::{self, Read};

use serde::de::DeserializeOwned;

/// The longest piece that is mended, a pair of escapes. One at the text's end may still be incomplete.
const MAX_PIECE_BYTES: usize = 12;

/// The value at the start of a text.
pub struct Parsed<T> {
    pub value: serde_json::Result<T>,
    pub length: usize,
    /// The value may go on beyond the text.
    pub is_cut_off: bool,
}

pub fn first_value<T: DeserializeOwned>(text: &str) -> Parsed<T> {
    let mut values = serde_json::Deserializer::from_str(text).into_iter();
    let value = values.next().unwrap_or_else(|| serde_json::from_str(""));
    let is_cut_off = value.as_ref().is_err_and(serde_json::Error::is_eof);
    if value.is_ok() || is_cut_off {
        return Parsed {
            value,
            length: values.byte_offset(),
            is_cut_off,
        };
    }
    let mut mended = Mended {
        rest: text.as_bytes(),
        piece: &[],
        is_in_string: false,
    };
    let mut values = serde_json::Deserializer::from_reader(&mut mended).into_iter();
    let value = values.next().unwrap_or(value);
    let length = values.byte_offset();
    Parsed {
        is_cut_off: value.is_err() && mended.rest.len() < MAX_PIECE_BYTES,
        value,
        length,
    }
}

/// The text as strict JSON. Each replacement is as long as what it replaces, so that positions stay.
struct Mended<'t> {
    rest: &'t [u8],
    /// What is still to be read of the latest piece.
    piece: &'t [u8],
    is_in_string: bool,
}

impl<'t> Mended<'t> {
    fn next_piece(&mut self) -> &'t [u8] {
        let rest = self.rest;
        if !self.is_in_string {
            // A blank text counts as absent, as null does, and is short enough.
            for constant in ["NaN", "Infinity", "-Infinity"] {
                if rest.starts_with(constant.as_bytes()) {
                    return &b"\"\"       "[..constant.len()];
                }
            }
        }
        match rest {
            [b'"', ..] => self.is_in_string = !self.is_in_string,
            [b'\\', _, ..] => return escape(rest),
            _ => {}
        }
        &rest[..rest.len().min(1)]
    }
}

fn escape(text: &[u8]) -> &[u8] {
    let second = text.get(6..).and_then(code_unit);
    match (code_unit(text), second) {
        (Some(0xD800..0xDC00), Some(0xDC00..0xE000)) => &text[..12],
        (Some(0xD800..0xE000), _) => br"\ufffd",
        _ => &text[..2],
    }
}

/// Of the `\uXXXX` that `text` starts with.
fn code_unit(text: &[u8]) -> Option<u16> {
    let digits = text.strip_prefix(br"\u")?.get(..4)?;
    u16::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()
}

impl Read for Mended<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.piece.is_empty() {
            self.piece = self.next_piece();
            self.rest = &self.rest[self.piece.len()..];
        }
        self.piece.read(buffer)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn only_what_json_lacks_is_mended() {
        let text = r#"{"a": [NaN, -Infinity], "b": "NaN \" NaN \\", "c": "\ud83d\ude00 \ud83d"}"#;
        let parsed = first_value::<Value>(&format!("{text}\n{{"));
        assert_eq!(parsed.length, text.len());
        assert_eq!(
            parsed.value.unwrap(),
            json!({"a": ["", ""], "b": "NaN \" NaN \\", "c": "😀 \u{FFFD}"})
        );
        for end in 1..text.len() {
            assert!(first_value::<Value>(&text[..end]).is_cut_off, "{end}");
        }
    }
}
