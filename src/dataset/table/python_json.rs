//! JSON as Python writes it, with `NaN`, `Infinity`, and the half of an emoji that a cut leaves.

use regex::Captures;

use crate::support::text::{pattern, without_lone_surrogates};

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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_json_lacks_is_mended() {
        assert_eq!(
            mended(r#"[NaN, -Infinity, "NaN \" NaN \\", "\ud83d\ude00 \ud83d"]"#.into()),
            r#"["", "", "NaN \" NaN \\", "\ud83d\ude00 \ufffd"]"#
        );
    }
}
