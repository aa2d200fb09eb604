//! The tool through which a model gives its answer.

use serde_json::{Value, json};

use crate::provider::chat::{SUBMIT, function};
use crate::record::{Answer, ScoringVersion, Span};

pub fn tool(scoring: ScoringVersion) -> Value {
    let list = |description| json!({"type": "array", "items": {"type": "string"}, "description": description});
    let mut properties = json!({
        "files": list("Up to 10 paths from the repository's root, likeliest first."),
        "symbols": list("Up to 10 functions or methods, as path:Class.method, likeliest first."),
    });
    if scoring >= ScoringVersion::V2 {
        properties["spans"] = list("Up to 20 runs of lines to change, as path:first-last.");
    }
    function(
        SUBMIT,
        "Give the final answer.",
        json!({"type": "object", "properties": properties, "required": ["files"]}),
    )
}

fn strings(list: &Value) -> Option<Vec<String>> {
    match list {
        Value::Array(items) => items
            .iter()
            .map(|item| Some(item.as_str().or(item["path"].as_str())?.to_string()))
            .collect(),
        Value::String(text) => {
            Some(serde_json::from_str(text).unwrap_or_else(|_| vec![text.clone()]))
        }
        _ => None,
    }
}

pub fn answer(given: &Value) -> Option<Answer> {
    Some(Answer {
        files: strings(given.get("files")?)?,
        symbols: Some(strings(&given["symbols"]).unwrap_or_default()),
        spans: Some(spans(&given["spans"])),
    })
}

/// An entry that names no lines is passed over.
fn spans(given: &Value) -> Vec<Span> {
    match given {
        Value::Array(items) => items.iter().filter_map(Span::read).collect(),
        other => strings(other)
            .iter()
            .flatten()
            .filter_map(|text| Span::parse(text))
            .collect(),
    }
}
