//! A reply's own parts: the content blocks of Messages, or the output items of Responses.
//!
//! Reasoning is signed or encrypted, and must go back unchanged and in its place. So a step keeps the parts as they
//! came, and only their calls are rewritten, to be the ones that the loop answered.

use serde_json::Value;

use crate::proxy::formats::{items, word};
use locarena_config::Arguments;

/// The field of a step's message that holds them.
pub const FIELD: &str = "parts";

pub fn is_reasoning(part: &Value) -> bool {
    matches!(
        word(&part["type"]),
        "thinking" | "redacted_thinking" | "reasoning"
    )
}

pub fn is_call(part: &Value) -> bool {
    matches!(word(&part["type"]), "tool_use" | "function_call")
}

/// Messages writes these, and refuses them when they come back.
fn is_blank_text(part: &Value) -> bool {
    part["type"] == "text" && word(&part["text"]).trim().is_empty()
}

/// Those of a step's message that can go back.
pub fn of(original: &Value) -> Vec<&Value> {
    let all = items(&original[FIELD]).iter();
    let mut parts: Vec<&Value> = all
        .filter(|part| part.is_object() && !is_blank_text(part))
        .collect();
    // Both APIs refuse reasoning that led to nothing, as in a reply that was cut off.
    while parts.pop_if(|part| is_reasoning(part)).is_some() {}
    parts
}

/// Whether the requests after this step's message have its reasoning in them.
pub fn carries_reasoning(original: &Value) -> bool {
    of(original).into_iter().any(is_reasoning)
}

/// `parts`, with the calls of `message` in place of their own. Calls that were read from the text come last.
pub fn with_calls(parts: &[&Value], message: &Value, write: fn(&Value) -> Value) -> Vec<Value> {
    let mut calls = items(&message["tool_calls"]).iter().map(write);
    let mut written = Vec::new();
    for part in parts {
        if !is_call(part) {
            written.push((*part).clone());
        } else if let Some(call) = calls.next() {
            let mut fields = fields_of((*part).clone());
            fields.extend(fields_of(call));
            written.push(fields.into());
        }
    }
    written.extend(calls);
    written
}

pub fn fields_of(object: Value) -> Arguments {
    match object {
        Value::Object(fields) => fields,
        _ => Arguments::new(),
    }
}
