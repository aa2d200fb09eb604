//! A TOML file kept with its text, so that every complaint can show the line.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::de::DeserializeOwned;
use toml::de::{DeTable, DeValue};

use crate::support::error::bad_input;
use crate::support::{files, text};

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
            bad_input(self.complaint_at(
                error.span().map(|span| span.start),
                &with_suggestion(error.message()),
            ))
        })
    }

    /// `message`, placed at a dotted key such as `contestants.0.name`, or as near to it as exists.
    pub fn complaint(&self, key: &str, message: &str) -> String {
        let mut offset = None;
        if let Ok(root) = DeTable::parse(&self.text) {
            let root = DeValue::Table(root.into_inner());
            let mut value = &root;
            for part in key.split('.') {
                let found = part
                    .parse::<usize>()
                    .map_or_else(|_| value.get(part), |index| value.get(index));
                let Some(found) = found else { break };
                offset = Some(found.span().start);
                value = found.get_ref();
            }
        }
        self.complaint_at(offset, message)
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
    match names.split_first() {
        Some((wrong, known)) if message.starts_with("unknown ") && !known.is_empty() => {
            let what = if message.starts_with("unknown field") {
                "key"
            } else {
                "value"
            };
            format!("unknown {what} `{wrong}`; {}", text::suggest(wrong, known))
        }
        _ => message.trim().to_string(),
    }
}
