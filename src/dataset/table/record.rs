//! One row of a file, whatever its format, and the ways to read its fields.

use serde_json::{Map, Value};

use crate::record::Span;
use crate::support::text::pattern;

/// One row of a file. Column names are in lower case, with `_` between words.
pub struct Record {
    fields: Map<String, Value>,
}

impl Record {
    /// Keeps only the fields among `columns`.
    pub(super) fn new(fields: Map<String, Value>, columns: &[&str]) -> Record {
        let fields = fields
            .into_iter()
            .map(|(header, value)| (column_name(&header), value))
            .filter(|(name, _)| columns.contains(&name.as_str()))
            .collect();
        Record { fields }
    }

    pub fn has_column(&self, name: &str) -> bool {
        self.fields.contains_key(name)
    }

    fn filled_field(&self, name: &str) -> Option<&Value> {
        self.fields.get(name).filter(|value| !is_blank(value))
    }

    /// A field as written. Numbers count as text; null and blank are absent.
    pub fn raw(&self, name: &str) -> Option<String> {
        match self.filled_field(name)? {
            Value::String(text) => Some(text.replace("\r\n", "\n")),
            Value::Array(_) | Value::Object(_) => None,
            other => Some(other.to_string()),
        }
    }

    pub fn text(&self, name: &str) -> Option<String> {
        self.raw(name).map(|text| text.trim().to_string())
    }

    /// Spans of lines: a list of objects, or any list of `path:first-last`.
    pub fn spans(&self, name: &str) -> Result<Option<Vec<Span>>, String> {
        let fault = || format!("`{name}` must be a list of lines, such as [\"src/a.py:10-20\"]");
        let items: Vec<Value> = match (self.list(name), self.structure(name)) {
            (_, Some(one @ Value::Object(_))) => vec![one],
            (Ok(None), _) => return Ok(None),
            (Ok(Some(texts)), _) => texts.into_iter().map(Value::from).collect(),
            (Err(_), Some(Value::Array(objects))) => objects,
            (Err(_), _) => return Err(fault()),
        };
        let spans: Option<Vec<Span>> = items.iter().map(Span::read).collect();
        spans.map(Some).ok_or_else(fault)
    }

    /// A list or object: native, or as a JSON or Python literal in a string.
    pub fn structure(&self, name: &str) -> Option<Value> {
        match self.filled_field(name)? {
            Value::String(text) => literal(text),
            native => Some(native.clone()),
        }
    }

    /// A list: native, a JSON or Python literal in a string, or items between separators.
    pub fn list(&self, name: &str) -> Result<Option<Vec<String>>, String> {
        let Some(value) = self.filled_field(name) else {
            return Ok(None);
        };
        let Some(items) = list_items(value) else {
            return Err(format!(
                "`{name}` must be a list of text, such as [\"src/a.py\"]"
            ));
        };
        let items = items
            .iter()
            .map(|item| item.trim().to_string())
            .filter(|item| !item.is_empty())
            .collect();
        Ok(Some(items))
    }
}

/// JSON5 reads Python's quotes and escapes, but not its three constants.
fn literal(text: &str) -> Option<Value> {
    let quoted_or_constant = pattern!(r#""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|True|False|None"#);
    let as_json5 =
        quoted_or_constant.replace_all(text, |found: &regex::Captures<'_>| match &found[0] {
            "True" => "true".to_string(),
            "False" => "false".to_string(),
            "None" => "null".to_string(),
            quoted => quoted.to_string(),
        });
    json5::from_str(&as_json5).ok()
}

fn list_items(value: &Value) -> Option<Vec<String>> {
    let Value::String(text) = value else {
        return serde_json::from_value(value.clone()).ok();
    };
    let trimmed = text.trim();
    if trimmed.starts_with('[') && trimmed.ends_with(']') {
        // JSON5 reads Python's quotes and escapes too.
        return json5::from_str(text).ok();
    }
    let is_unclosed_literal = trimmed.starts_with("['") || trimmed.starts_with("[\"");
    if is_unclosed_literal {
        return None;
    }
    let items = text.split(['\n', ';', ',', '|']);
    Some(items.map(String::from).collect())
}

pub fn is_blank(value: &Value) -> bool {
    value.is_null() || value.as_str().is_some_and(|text| text.trim().is_empty())
}

/// `Base SHA`, `base-sha` and `baseSha` are all `base_sha`.
pub fn column_name(header: &str) -> String {
    let separated = pattern!("([a-z])([A-Z])")
        .replace_all(header.trim(), "${1}_$2")
        .to_lowercase();
    let words: Vec<&str> = separated
        .split([' ', '-', '_', '\u{A0}'])
        .filter(|word| !word.is_empty())
        .collect();
    words.join("_")
}
