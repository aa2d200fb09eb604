//! The environment, `.env`, and the values that must never be written or printed.
//!
//! Text is scrubbed where it enters (a server's reply or stderr, a provider's reply, git's errors), so
//! nothing downstream can leak what it never saw.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Mutex;

use anyhow::Result;
use serde_json::Value;

use super::{files, locked, text};
use crate::support::error::refuse;

/// Shorter values are placeholders such as `none`; hiding them would garble ordinary text.
const MIN_SECRET_CHARS: usize = 8;

static DOTENV: Mutex<BTreeMap<String, String>> = Mutex::new(BTreeMap::new());
static SECRETS: Mutex<Vec<String>> = Mutex::new(Vec::new());

/// Reads `folder/.env`, if there is one. The real environment and earlier files win.
///
/// A value is hidden only once a round uses it. Hiding `DB_PASSWORD=postgres` would garble a project's paths.
pub fn load_dotenv(folder: &Path) -> Result<()> {
    let path = folder.join(".env");
    if !path.is_file() {
        return Ok(());
    }
    let content = files::read_text(&path, files::MIB)?;
    for entry in dotenvy::from_read_iter(content.as_bytes()) {
        match entry {
            Ok((name, value)) => {
                locked(&DOTENV).entry(name).or_insert(value);
            }
            // The library's own message quotes the line, which may hold a key.
            Err(error) => {
                let quoted = match &error {
                    dotenvy::Error::LineParse(quoted, _) => {
                        quoted.lines().next().unwrap_or_default().trim()
                    }
                    _ => "",
                };
                let line = content
                    .lines()
                    .position(|line| line.contains(quoted))
                    .unwrap_or(0)
                    + 1;
                refuse!(
                    "{}:{line}: expected NAME=value; put quotes around a value with spaces",
                    path.display()
                );
            }
        }
    }
    for (line, number) in content.lines().zip(1..) {
        let named = text::pattern!(r"^[^#=]+=[^'#\\]*\$\{?(\w+)").captures(line);
        if named.is_some_and(|found| var(&found[1]).is_none()) {
            super::note(format!(
                "warning: {}:{number}: a `$` names a variable that is not set; put the value in single quotes",
                path.display()
            ));
        }
    }
    Ok(())
}

/// Sets a variable for this process alone, as a line of `.env` would.
pub fn provide(name: &str, value: &str) {
    locked(&DOTENV).entry(name.into()).or_insert(value.into());
}

/// A variable that is set and not blank.
pub fn var(name: &str) -> Option<String> {
    let filled = |value: &String| !value.trim().is_empty();
    std::env::var(name)
        .ok()
        .filter(filled)
        .or_else(|| locked(&DOTENV).get(name).cloned().filter(filled))
}

/// A variable whose value is hidden from now on.
pub fn secret(name: &str) -> Option<String> {
    let value = var(name)?.trim().to_string();
    hide(&value);
    Some(value)
}

pub fn required(name: &str, purpose: &str) -> Result<String> {
    match secret(name) {
        Some(value) if value.chars().all(|c| c == ' ' || c.is_ascii_graphic()) => Ok(value),
        Some(_) => refuse!("{name} holds characters that no key has; copy the key again"),
        None => refuse!("{name} is not set, and {purpose} needs it; export it or put it in .env"),
    }
}

pub fn is_secret_name(name: &str) -> bool {
    text::pattern!("(?i)key|token|secret|pass(w|$|_)|pwd|auth|credential").is_match(name)
}

pub fn hide_if_secret(name: &str, value: &str) {
    if is_secret_name(name) {
        hide(value);
    }
}

pub fn hide(value: &str) {
    // A header's value is "Bearer KEY", and the key may be echoed alone.
    let value = value
        .trim()
        .trim_start_matches("Bearer ")
        .trim_start_matches("Basic ");
    let mut secrets = locked(&SECRETS);
    // A server that echoes its environment as JSON writes the escaped form.
    let escaped = Value::from(value).to_string();
    let escaped = &escaped[1..escaped.len() - 1];
    for form in [value, escaped, &escaped.replace('/', "\\/")] {
        if form.len() >= MIN_SECRET_CHARS && !secrets.iter().any(|known| known == form) {
            secrets.push(form.to_string());
        }
    }
    secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
}

/// Hides the password of a URL, or its user name where a token stands alone.
pub fn hide_in_url(url: &str) {
    if let Some(found) = text::pattern!(r"://(?:[^/@:]*:)?([^/@]+)@").captures(url) {
        hide(&found[1]);
    }
}

/// What looks like a secret on a command line: a known kind of key, or the value of a flag, header or variable
/// that is named like one.
pub fn in_command(command: &[String]) -> Vec<String> {
    let shapes = text::pattern!(
        r#"(?ix) (?: (?: -(?:key|token|secret|password|auth) | -apikey ) \x20
                   | (?:key|token|secret|passw(?:or)?d|_pass|pwd|authorization) ["']? \s* [:=] \s* )
                 ["']? (?:(?:bearer|basic)\x20)? ([^\s"',&{}$-] [^\s"',&}]*)
           | \b bearer \x20 ([^\s"'$]+) | :// (?:[^/@:\s]*:)? ([^/@\s]+) @
           | \b (?-i: ((?:c?sk-|gh[pousr]_|github_pat_|hf_|xox.-|AKIA|eyJ) [\w.-]{12,}) )"#
    );
    let line = command.join(" ");
    let values = shapes
        .captures_iter(&line)
        .filter_map(|found| Some(found.iter().skip(1).flatten().next()?.as_str().to_string()));
    values
        .filter(|value| value.len() > 3 && !["bearer", "basic"].contains(&&*value.to_lowercase()))
        .collect()
}

pub fn scrub(text: &str) -> String {
    let hide_one = |text: String, secret: &String| {
        if text.contains(secret) {
            text.replace(secret, "[secret]")
        } else {
            text
        }
    };
    locked(&SECRETS).iter().fold(text.to_string(), hide_one)
}
