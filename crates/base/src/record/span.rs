//! A run of lines in a file.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::text::pattern;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Span {
    pub path: String,
    /// From 1, with both ends included.
    pub start_line: u32,
    pub end_line: u32,
}

impl Span {
    /// From `path:10-20`, `path#L10-L20` or `path:10`, or from an object with a path and line numbers.
    pub fn read(given: &Value) -> Option<Span> {
        if let Some(text) = given.as_str() {
            return Span::parse(text);
        }
        let field = |names: &[&str]| {
            let mut values = names.iter().filter_map(|name| given.get(name));
            values.find(|value| !value.is_null())
        };
        let start = line_number(field(&["start_line", "start", "line"])?)?;
        let end = match field(&["end_line", "end"]) {
            Some(end) => line_number(end)?,
            None => start,
        };
        Some(Span::new(field(&["path", "file"])?.as_str()?, start, end))
    }

    pub fn parse(text: &str) -> Option<Span> {
        let parts = pattern!(r"^(.+?)(?:: ?L?|#L)([0-9]+)(?: ?[-–] ?L?([0-9]+)|:[0-9]+)?$")
            .captures(text.trim())?;
        let start = parts[2].parse().ok()?;
        let end = match parts.get(3) {
            Some(end) => end.as_str().parse().ok()?,
            None => start,
        };
        Some(Span::new(&parts[1], start, end))
    }

    pub fn new(path: &str, from: u32, to: u32) -> Span {
        Span {
            path: path.to_string(),
            start_line: from.min(to).max(1),
            end_line: from.max(to).max(1),
        }
    }

    /// The same lines in order, with each named once.
    pub fn merged(mut spans: Vec<Span>) -> Vec<Span> {
        spans.sort();
        let mut merged: Vec<Span> = Vec::new();
        for span in spans {
            match merged.last_mut() {
                Some(last)
                    if last.path == span.path
                        && span.start_line <= last.end_line.saturating_add(1) =>
                {
                    last.end_line = last.end_line.max(span.end_line);
                }
                _ => merged.push(span),
            }
        }
        merged
    }

    /// The lines that are in both, if any are.
    pub fn common(&self, other: &Span) -> Option<Span> {
        let start = self.start_line.max(other.start_line);
        let end = self.end_line.min(other.end_line);
        (self.path == other.path && start <= end).then(|| Span {
            path: self.path.clone(),
            start_line: start,
            end_line: end,
        })
    }

    pub fn lines(&self) -> u64 {
        (u64::from(self.end_line) + 1).saturating_sub(self.start_line.into())
    }
}

/// From `7`, `"7"`, or the `7.0` that a data frame makes of it.
fn line_number(given: &Value) -> Option<u32> {
    let number = match given.as_str() {
        Some(text) => text.trim().parse().ok()?,
        None => given.as_f64()?,
    };
    let line = number as u32;
    (f64::from(line) == number).then_some(line)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_span_is_read_however_it_is_written() {
        for given in [
            json!("a b.py:3-7"),
            json!("a b.py#L3-L7"),
            json!(" a b.py:7 - 3"),
            json!({"path": "a b.py", "start_line": 3, "end_line": 7}),
            json!({"file": "a b.py", "start": "3", "end": "7"}),
        ] {
            assert_eq!(
                Span::read(&given),
                Some(Span::new("a b.py", 3, 7)),
                "{given}"
            );
        }
        assert_eq!(Span::parse("a.py:3:14"), Some(Span::new("a.py", 3, 3)));
        assert_eq!(Span::parse("a.py"), None);
        assert_eq!(Span::parse("a.py:1-99999999999"), None);
    }
}
