//! One row of a file, whatever its format, and the ways to read its fields.

use regex::Captures;
use serde_json::{Map, Value};

use super::python_json::mended;
use locarena_base::record::Span;
use locarena_base::text::pattern;

/// A deeper nest could overflow the JSON5 reader's stack.
const MAX_NESTING: usize = 128;

/// One row of a file. Column names are in lower case, with `_` between words.
pub struct Record {
    fields: Map<String, Value>,
}

impl Record {
    /// Keeps only the fields among `columns`.
    pub fn new(fields: Map<String, Value>, columns: &[&str]) -> Record {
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

    /// A field's text, also where a writer has encoded it as JSON once too often.
    pub fn decoded(&self, name: &str) -> Option<String> {
        let mut text = self.raw(name)?;
        while let Some(inner) = quoted_text(&text) {
            text = inner.replace("\r\n", "\n");
        }
        (!text.trim().is_empty()).then_some(text)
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

/// The value of `text`, if all of it is JSON.
fn json(text: &str) -> Option<Value> {
    serde_json::from_str(&mended(text.trim().into())).ok()
}

/// What `text` says, if it is one JSON string.
fn quoted_text(text: &str) -> Option<String> {
    if !text.trim_start().starts_with('"') {
        return None;
    }
    json(text)?.as_str().map(String::from)
}

fn literal(text: &str) -> Option<Value> {
    match json(text) {
        Some(Value::String(inner)) => literal(&inner),
        Some(value) => Some(value),
        None => python_literal(text),
    }
}

/// JSON5 reads most of what Python prints.
fn python_literal(text: &str) -> Option<Value> {
    let tokens = pattern!(r#"(?s)"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|True|False|None|."#);
    let mut as_json5 = String::new();
    let mut depth: usize = 0;
    for found in tokens.find_iter(text) {
        let token = found.as_str();
        match token {
            "[" | "{" => depth += 1,
            "]" | "}" => depth = depth.checked_sub(1)?,
            // Python prints no comment, and one could hide brackets from the count.
            "/" => return None,
            _ => {}
        }
        if depth > MAX_NESTING {
            return None;
        }
        // NumPy prints an array without commas, and so does pandas a list that it read from Parquet.
        let starts_item = token.starts_with(['\'', '"', '{']);
        let before = &text[..found.start()];
        if starts_item
            && before.ends_with(char::is_whitespace)
            && before.trim_end().ends_with(['\'', '"', '}'])
        {
            as_json5.push(',');
        }
        match token {
            "True" => as_json5 += "true",
            "False" => as_json5 += "false",
            "None" => as_json5 += "null",
            _ if token.contains("\\U") => as_json5 += &without_long_escapes(token),
            _ => as_json5 += token,
        }
    }
    json5::from_str(&as_json5).ok()
}

/// JSON5 would read `\U0001fae0` as nine plain characters.
fn without_long_escapes(quoted: &str) -> String {
    let escape = pattern!(r"\\U([0-9a-fA-F]{8})|\\.");
    let mended = escape.replace_all(quoted, |found: &Captures<'_>| {
        let digits = found.get(1).map_or("", |digits| digits.as_str());
        let code = u32::from_str_radix(digits, 16).ok();
        match code.and_then(char::from_u32) {
            Some(character) => character.to_string(),
            None => found[0].to_string(),
        }
    });
    mended.into_owned()
}

/// A list of lists, such as LocAgent's one for each sample, is read as one list.
fn list_items(value: &Value) -> Option<Vec<String>> {
    match value {
        Value::String(text) => written_items(text),
        Value::Array(items) => flattened(items),
        _ => None,
    }
}

fn flattened(items: &[Value]) -> Option<Vec<String>> {
    let mut texts = Vec::new();
    for item in items {
        match item {
            Value::String(text) => texts.push(text.clone()),
            Value::Array(inner) => texts.extend(flattened(inner)?),
            Value::Null => {}
            _ => return None,
        }
    }
    Some(texts)
}

fn written_items(text: &str) -> Option<Vec<String>> {
    let trimmed = text.trim();
    if let Some(inner) = quoted_text(trimmed).filter(|inner| inner.starts_with('[')) {
        return written_items(&inner);
    }
    if trimmed.starts_with('[') && trimmed.ends_with(']') {
        return flattened(literal(text)?.as_array()?);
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

/// `Base SHA`, `base-sha`, `base.sha` and `baseSha` are all `base_sha`.
pub fn column_name(header: &str) -> String {
    let separated = pattern!("([a-z])([A-Z])")
        .replace_all(header.trim(), "${1}_$2")
        .to_lowercase();
    let words: Vec<&str> = separated
        .split([' ', '-', '_', '.', '\u{A0}'])
        .filter(|word| !word.is_empty())
        .collect();
    words.join("_")
}
