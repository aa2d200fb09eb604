//! Which values are surely no secret, and may be written into a manifest. All others are passed by name.

use std::path::Path;

use locarena_base::secrets;
use locarena_base::text::pattern;

pub fn is_plain(variable: &str, value: &str) -> bool {
    if !secrets::in_command(&[value.to_string()]).is_empty() {
        return false;
    }
    if secrets::is_secret_name(variable) {
        let is_a_count = variable.ends_with("_TOKENS") && value.parse::<u32>().is_ok();
        return is_a_count || is_place(value) && Path::new(value).exists();
    }
    let is_a_switch = pattern!(r"^([A-Za-z]{0,7}|[0-9.]{1,6})$").is_match(value);
    let is_a_choice = pattern!(
        r"(?i)(^|_)(model|provider|mode|level|format|languages?|host|path|dir|file|root)$"
    )
    .is_match(variable)
        && pattern!(r"^[\w.,:/-]+$").is_match(value);
    is_a_switch
        || is_a_choice
        || is_place(value)
        || is_relative_path(value)
        || is_bare_address(value)
}

/// A whole path, or a list of them. A key in base64 can start with `/` too, but not with a folder of this machine.
pub fn is_place(value: &str) -> bool {
    value.split(':').all(|path| {
        let top: std::path::PathBuf = Path::new(path).components().take(2).collect();
        path.starts_with("{repo}") || path.starts_with('/') && top.exists()
    })
}

fn is_relative_path(value: &str) -> bool {
    pattern!(r"^(\.\.?(/[\w.-]+)*/?|([a-z_.-]+/)+[a-z_.-]*|[a-z_-]*\.[a-z]+)$").is_match(value)
}

/// A path may hold a token, so only a few short words are allowed there.
fn is_bare_address(value: &str) -> bool {
    pattern!(r"^https?://[\w.-]+(:[0-9]+)?(/([a-z]{1,10}|v[0-9]))*/?$").is_match(value)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_is_surely_no_secret_is_plain() {
        for (variable, value) in [
            ("LOG", "debug"),
            ("MAX_TOKENS", "4000"),
            ("EMBEDDING_MODEL", "nomic-embed-text:v1.5"),
            ("INDEX", "/tmp/not made yet"),
            ("INDEX", "data/index"),
            ("INDEX", "{repo}/.index"),
            ("TOKENIZER_PATH", "/tmp"),
            ("OLLAMA", "http://127.0.0.1:11434/v1"),
        ] {
            assert!(is_plain(variable, value), "{variable}={value}");
        }
        for (variable, value) in [
            ("TOKEN", "abc"),
            ("MINE", "correct-horse-battery"),
            ("MINE", "/K7MDENG/bPxRfiCY"),
            ("MODEL", "sk-abcdefghijklmnop"),
            ("DB_HOST", "user:word@db"),
            ("HOOK", "https://example.com/T0123/B0456"),
        ] {
            assert!(!is_plain(variable, value), "{variable}={value}");
        }
    }
}
