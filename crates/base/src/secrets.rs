//! The environment, `.env`, and the values that must never be written or printed.
//!
//! Replies and answers are scored as they came, and scrubbed where they are stored or shown. So a value that
//! is also a word of the code, such as `TOKENIZER=standard`, changes no score.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Mutex;

use anyhow::Result;
use serde_json::Value;

use super::{digest, files, locked, text};
use crate::error::refuse;

const HIDDEN: &str = "[secret]";
/// Shorter values are placeholders such as `none`; hiding them would garble ordinary text.
const MIN_SECRET_CHARS: usize = 8;

/// A value this long, with a digit in it, is a credential and no word of anyone's code.
const MIN_CREDENTIAL_CHARS: usize = 20;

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
    let mut is_whole = true;
    for entry in dotenvy::from_read_iter(content.as_bytes()) {
        match entry {
            Ok((name, value)) => provide(&name, &value),
            Err(_) => is_whole = false,
        }
    }
    if !is_whole {
        read_line_by_line(&path, &content);
    }
    warn_of_unset_variables(&path, &content);
    Ok(())
}

/// The file is often the project's own, for a program that needs no quotes. A stray quote also hides the lines below it.
fn read_line_by_line(path: &Path, content: &str) {
    let unquoted = text::pattern!(r#"^\s*(?:export\s+)?(\w+)\s*=\s*([^"'\s].*?)(?:\s+#.*|\s*)$"#);
    for (line, number) in content.lines().zip(1..) {
        match (
            dotenvy::from_read_iter(line.as_bytes()).next(),
            unquoted.captures(line),
        ) {
            (None, _) => {}
            (Some(Ok((name, value))), _) => provide(&name, &value),
            (Some(Err(_)), Some(parts)) => provide(&parts[1], &parts[2]),
            // The library's own message quotes the line, which may hold a key.
            (Some(Err(_)), None) => super::note(format!(
                "warning: {}:{number}: expected NAME=value, so this line is not used",
                path.display()
            )),
        }
    }
}

fn warn_of_unset_variables(path: &Path, content: &str) {
    for (line, number) in content.lines().zip(1..) {
        let Some(reference) = text::pattern!(r"^[^#=]+=[^'#\\]*\$\{?(\w+)").captures(line) else {
            continue;
        };
        if var(&reference[1]).is_none() {
            super::note(format!(
                "warning: {}:{number}: a `$` there is read as a variable, which is not set; if \
                 it is part of the value, put the value in single quotes",
                path.display()
            ));
        }
    }
}

/// Sets a variable for this process alone, as a line of `.env` would.
pub fn provide(name: &str, value: &str) {
    locked(&DOTENV).entry(name.into()).or_insert(value.into());
}

/// A variable that is set and not blank.
pub fn var(name: &str) -> Option<String> {
    let is_filled = |value: &String| !value.trim().is_empty();
    if let Ok(value) = std::env::var(name)
        && is_filled(&value)
    {
        return Some(value);
    }
    locked(&DOTENV).get(name).cloned().filter(is_filled)
}

/// A variable whose value is hidden from now on.
pub fn secret(name: &str) -> Option<String> {
    let value = var(name)?.trim().to_string();
    hide(&value);
    Some(value)
}

pub fn required(name: &str, purpose: &str) -> Result<String> {
    let Some(value) = secret(name) else {
        refuse!("{name} is not set, and {purpose} needs it; export it or put it in .env");
    };
    let is_plain = |character: char| character == ' ' || character.is_ascii_graphic();
    if !value.chars().all(is_plain) {
        refuse!("{name} holds characters that can't be in a key; copy the key again");
    }
    Ok(value)
}

pub fn is_secret_name(name: &str) -> bool {
    text::pattern!("(?i)key|token|secret|pass(w|$|_)|pwd|auth|credential").is_match(name)
}

/// Whether a variable only lets a program in. `TOKENIZER` and `MAX_TOKENS` are settings, though we hide them too.
pub fn is_access_key(name: &str, value: &str) -> bool {
    let names =
        text::pattern!("(?i)(key|key_id|token|secret|passw(or)?d|_pass|pwd|auth|credentials?)$");
    names.is_match(name) && value.len() >= MIN_SECRET_CHARS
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
    if let Some(groups) = text::pattern!(r"://(?:[^/@:]*:)?([^/@]+)@").captures(url) {
        hide(&groups[1]);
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
    let mut values = Vec::new();
    for groups in shapes.captures_iter(&line) {
        // Each shape has one group, for its value.
        let Some(value) = groups.iter().skip(1).flatten().next() else {
            continue;
        };
        let value = value.as_str();
        let is_scheme = matches!(value.to_lowercase().as_str(), "bearer" | "basic");
        if value.len() > 3 && !is_scheme {
            values.push(value.to_string());
        }
    }
    values
}

pub fn scrub(text: &str) -> String {
    replace_each(text, |_| Some(HIDDEN.into()))
}

/// What a model may read: all but credentials, which would otherwise go to its provider.
pub fn without_credentials(text: &str) -> String {
    replace_each(text, |secret| {
        let has_digit = secret.contains(|character: char| character.is_ascii_digit());
        let is_credential = has_digit && secret.len() >= MIN_CREDENTIAL_CHARS;
        is_credential.then(|| HIDDEN.into())
    })
}

/// Scrubs in a way that [`unmask`] undoes, for a process that knows the same secrets.
pub fn mask(text: &str) -> String {
    let mut text = text.to_string();
    for (secret, tag) in tags() {
        text = text.replace(&secret, &tag);
    }
    text
}

pub fn unmask(text: &str) -> String {
    let mut text = text.to_string();
    for (secret, tag) in tags() {
        text = text.replace(&tag, &secret);
    }
    text
}

/// A tag tells a run's secrets apart, and has too little of a digest to guess one from.
fn tags() -> Vec<(String, String)> {
    let mut seen = [0; 256];
    let mut tags = Vec::new();
    for secret in locked(&SECRETS).iter() {
        let byte = usize::from(digest::raw(secret)[0]);
        seen[byte] += 1;
        tags.push((secret.clone(), format!("[secret:{byte}.{}]", seen[byte])));
    }
    tags
}

fn replace_each(text: &str, replacement: impl Fn(&str) -> Option<String>) -> String {
    let mut text = text.to_string();
    for secret in locked(&SECRETS).iter() {
        // `replace` copies the text even where it finds nothing.
        if text.contains(secret)
            && let Some(replacement) = replacement(secret)
        {
            text = text.replace(secret, &replacement);
        }
    }
    text
}
