//! JSON as Python writes it, with `NaN`, `Infinity`, and the half of an emoji that a cut leaves.

use std::io::{self, BufRead, Read};

use iter_read::IterRead;
use regex::Captures;

use super::NOT_UTF_8;

use locarena_base::text::{pattern, without_lone_surrogates};

/// The same text as strict JSON. A constant becomes a blank text, which counts as absent.
pub fn mended(json: String) -> String {
    let json = without_lone_surrogates(&json).unwrap_or(json);
    if !json.contains("NaN") && !json.contains("Infinity") {
        return json;
    }
    let token = pattern!(r#""(?:[^"\\\n]|\\.)*"?|NaN|-?Infinity"#);
    let mend = |token: &Captures<'_>| match token[0].starts_with('"') {
        true => token[0].to_string(),
        false => "\"\"".to_string(),
    };
    token.replace_all(&json, mend).into_owned()
}

/// The same for a stream, which is taken from one quote to the next, since it may all be one line.
pub fn mended_stream(json: impl BufRead) -> impl Read {
    let mut is_in_string = false;
    let mut quote = "";
    IterRead::new(json.split(b'"').map(move |piece| -> io::Result<String> {
        let mut piece = String::from_utf8(piece?).map_err(|_| io::Error::other(NOT_UTF_8))?;
        if is_in_string {
            let backslashes = piece.len() - piece.trim_end_matches('\\').len();
            is_in_string = backslashes % 2 == 1;
            piece = without_lone_surrogates(&piece).unwrap_or(piece);
        } else {
            is_in_string = true;
            piece = mended(piece);
        }
        piece.insert_str(0, std::mem::replace(&mut quote, "\""));
        Ok(piece)
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_json_lacks_is_mended() {
        let python = r#"[NaN, -Infinity, "NaN \" NaN \\", "\ud83d\ude00 \ud83d", NaN]"#;
        let strict = r#"["", "", "NaN \" NaN \\", "\ud83d\ude00 \ufffd", ""]"#;
        assert_eq!(mended(python.into()), strict);
        assert_eq!(
            io::read_to_string(mended_stream(python.as_bytes())).unwrap(),
            strict
        );
    }
}
