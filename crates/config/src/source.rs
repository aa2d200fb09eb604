//! A TOML file kept with its text, so that every complaint can show the line.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::de::DeserializeOwned;
use toml::de::{DeTable, DeValue};

use locarena_base::error::bad_input;
use locarena_base::{files, text};

#[derive(Debug, Clone)]
pub struct TomlSource {
    pub path: PathBuf,
    pub text: String,
}

impl TomlSource {
    pub fn read(path: &Path) -> Result<Self> {
        Ok(TomlSource {
            path: path.to_path_buf(),
            text: files::read_text(path, 4 * files::MIB)?,
        })
    }

    pub fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        toml::from_str(&self.text).map_err(|error| {
            let offset = error.span().map(|span| span.start);
            let message = with_suggestion(error.message());
            bad_input(self.complaint_at(offset, &message))
        })
    }

    /// `message`, placed at a dotted key such as `contestants.0.name`, or as near to it as exists.
    pub fn complaint(&self, key: &str, message: &str) -> String {
        self.complaint_at(self.offset_of(key), message)
    }

    fn offset_of(&self, key: &str) -> Option<usize> {
        let root = DeTable::parse(&self.text).ok()?;
        let root = DeValue::Table(root.into_inner());
        let mut value = &root;
        let mut offset = None;
        for part in key.split('.') {
            let child = match part.parse::<usize>() {
                Ok(index) => value.get(index),
                Err(_) => value.get(part),
            };
            let Some(child) = child else { break };
            offset = Some(child.span().start);
            value = child.get_ref();
        }
        offset
    }

    fn complaint_at(&self, offset: Option<usize>, message: &str) -> String {
        let Some(before) = offset.and_then(|offset| self.text.get(..offset)) else {
            return format!("{}: {message}", self.path.display());
        };
        let number = before.matches('\n').count() + 1;
        let line = self.text.lines().nth(number - 1).unwrap_or_default();
        // A key pasted into the manifest by mistake must not travel on into a CI log.
        let pasted_secret =
            text::pattern!(r#"(?i)((?:key|token|secret|password|authorization)\w*"?\s*=\s*)\S.*"#);
        let line = pasted_secret.replace(line, "$1...");
        format!(
            "{}:{number}: {message}\n  {number} | {}",
            self.path.display(),
            text::head(&line, 160)
        )
    }
}

fn with_suggestion(message: &str) -> String {
    let names: Vec<&str> = message.split('`').skip(1).step_by(2).collect();
    if !message.starts_with("unknown ") || names.len() < 2 {
        return message.trim().to_string();
    }
    let wrong = names[0];
    let known = &names[1..];
    let what = if message.starts_with("unknown field") {
        "key"
    } else {
        "value"
    };
    format!("unknown {what} `{wrong}`; {}", text::suggest(wrong, known))
}
