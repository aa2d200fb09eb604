//! Finds a snapshot's paths in a tool's reply.

use std::collections::HashSet;

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};
use anyhow::Result;
use serde_json::Value;

pub struct PathFinder {
    paths: Vec<String>,
    searcher: AhoCorasick,
}

/// The text of a reply with its JSON undone, so that escapes hide no path and no echo.
pub fn unescaped(reply: &str) -> String {
    let mut lines = Vec::new();
    if let Some(whole) = structured(reply) {
        flatten(&whole, &mut lines);
        return lines.join("\n");
    }
    for line in reply.lines() {
        match structured(line) {
            Some(value) => flatten(&value, &mut lines),
            None => lines.push(line.to_string()),
        }
    }
    lines.join("\n")
}

fn structured(text: &str) -> Option<Value> {
    serde_json::from_str::<Value>(text)
        .ok()
        .filter(|value| value.is_object() || value.is_array())
}

fn flatten(value: &Value, lines: &mut Vec<String>) {
    match value {
        Value::String(text) => lines.push(text.clone()),
        Value::Array(items) => items.iter().for_each(|item| flatten(item, lines)),
        Value::Object(fields) => {
            for (key, field) in fields {
                // A path can be a key, and a key such as `docs` is rarely a path.
                if key.contains(['.', '/']) {
                    lines.push(key.clone());
                }
                flatten(field, lines);
            }
        }
        _ => {}
    }
}

/// Whether the text at `found` is a path by itself, and not a part of a longer one or a plain word.
fn is_whole_path(text: &str, found: std::ops::Range<usize>) -> bool {
    let in_name = |c: char| c.is_alphanumeric() || matches!(c, '_' | '-' | '/');
    let before = text[..found.start].trim_end_matches("./");
    let after = &text[found.end..];
    if before.ends_with(|c| in_name(c) || c == '.')
        || after.trim_start_matches('.').starts_with(in_name)
    {
        return false;
    }
    // A file called `build` is also a word, unless the line is about it.
    let starts_line = before.is_empty() || before.ends_with('\n');
    text[found].contains(['.', '/']) || starts_line && !after.starts_with(' ')
}

impl PathFinder {
    pub fn new(paths: Vec<String>) -> Result<PathFinder> {
        let mut builder = AhoCorasick::builder();
        builder
            .match_kind(MatchKind::LeftmostLongest)
            .kind(Some(AhoCorasickKind::NoncontiguousNFA));
        Ok(PathFinder {
            searcher: builder.build(&paths)?,
            paths,
        })
    }

    /// The paths in `text` by first appearance, each once. They may be relative, or start with `workspace`.
    pub fn find(&self, text: &str, workspace: &str) -> Vec<&str> {
        let text = text
            .replace('\\', "/")
            .replace("%20", " ")
            .replace(&format!("{workspace}/"), "\n");
        let whole = self
            .searcher
            .find_iter(&text)
            .filter(|found| is_whole_path(&text, found.range()));
        let mut seen = HashSet::new();
        whole
            .filter(|found| seen.insert(found.pattern()))
            .map(|found| &*self.paths[found.pattern()])
            .collect()
    }

    pub fn in_reply(&self, reply: &str, workspace: &str) -> Vec<&str> {
        self.find(&unescaped(reply), workspace)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_paths_count() {
        let finder = PathFinder::new(
            ["a.py", "src/a.py", "my dir/é.py", "b.c", "build", "z.rs"]
                .map(String::from)
                .into(),
        )
        .unwrap();
        let text =
            "to build: other/a.py, data.py, b.cpp, b.c.orig, /w/src/a.py:3, then ./z.rs. And z.rs";
        assert_eq!(finder.in_reply(text, "/w"), ["src/a.py", "z.rs"]);
        assert_eq!(
            finder.in_reply(
                r#"{"hits": ["x\nmy dir\/\u00e9.py::f", {"a.py": 1}]}"#,
                "/w"
            ),
            ["my dir/é.py", "a.py"]
        );
    }
}
