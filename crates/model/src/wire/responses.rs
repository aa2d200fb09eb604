//! A request to OpenAI's Responses. The provider stores nothing, so each request has the whole conversation.

use anyhow::Result;
use serde::Serialize;
use serde_json::{Value, json};

use super::{Form, parts};
use crate::Request;
use crate::proxy::formats::{items, word};
use locarena_base::{digest, text};
use locarena_config::Arguments;

pub const LEAST_OUTPUT_TOKENS: u64 = 16;
/// The API takes up to 64.
const CACHE_KEY_CHARS: usize = 32;
/// Fields of chat completions that a manifest may have, each with its table and its name here.
const MOVED_FIELDS: [(&str, &str, &str); 2] = [
    ("reasoning_effort", "reasoning", "effort"),
    ("verbosity", "text", "verbosity"),
];

#[derive(Serialize)]
struct Body<'a> {
    model: &'a str,
    #[serde(skip_serializing_if = "str::is_empty")]
    instructions: &'a str,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Value>,
    input: Vec<Value>,
    #[serde(flatten)]
    options: Arguments,
}

pub fn body(request: &Request<'_>, form: Form<'_>) -> Result<Vec<u8>> {
    let mut instructions = "";
    let mut input = Vec::new();
    for (at, message) in request.messages.iter().enumerate() {
        match word(&message["role"]) {
            "system" => instructions = word(&message["content"]),
            "assistant" => input.extend(models_items(message, form.original(request, at))),
            "tool" => input.push(json!({
                "type": "function_call_output",
                "call_id": message["tool_call_id"],
                "output": message["content"],
            })),
            _ => input.push(message.clone()),
        }
    }
    let usual = parts::fields_of(json!({
        "store": false,
        "include": ["reasoning.encrypted_content"],
        "prompt_cache_key": cache_key(request),
    }));
    let mut options = form.options(usual, request.max_output_tokens);
    move_chat_fields(&mut options);
    Ok(serde_json::to_vec(&Body {
        model: &form.settings.model,
        instructions,
        tools: request.tools.iter().map(tool).collect(),
        input,
        options,
    })?)
}

/// One for each conversation, so that all its requests reach the machine that has it cached.
fn cache_key(request: &Request<'_>) -> String {
    let opening = &request.messages[..request.opening];
    let key = digest::of_value(&(request.tools, opening, request.seed));
    text::head(&key, CACHE_KEY_CHARS).to_string()
}

fn move_chat_fields(options: &mut Arguments) {
    for (field, table, name) in MOVED_FIELDS {
        if let Some(value) = options.shift_remove(field)
            && let Value::Object(table) = options.entry(table).or_insert(json!({}))
        {
            table.entry(name).or_insert(value);
        }
    }
}

fn models_items(message: &Value, original: Option<&Value>) -> Vec<Value> {
    let mut own = original.map(parts::of).unwrap_or_default();
    // The ids of the other items tie them to the reasoning, so they go with it.
    if own.iter().copied().any(is_only_a_reference) {
        own.clear();
    }
    let mut written = Vec::new();
    if own.is_empty() && message["content"].is_string() {
        written.push(json!({"role": "assistant", "content": message["content"]}));
    }
    written.extend(parts::with_calls(&own, message, function_call));
    written
}

/// Reasoning that holds neither ciphertext nor text would be sought in a store, and not found.
fn is_only_a_reference(item: &Value) -> bool {
    parts::is_reasoning(item)
        && word(&item["encrypted_content"]).is_empty()
        && items(&item["content"]).is_empty()
}

fn function_call(call: &Value) -> Value {
    json!({
        "type": "function_call",
        "call_id": call["id"],
        "name": call["function"]["name"],
        "arguments": call["function"]["arguments"],
    })
}

fn tool(spec: &Value) -> Value {
    let function = &spec["function"];
    json!({
        "type": "function",
        "name": function["name"],
        "description": function["description"],
        "parameters": function["parameters"],
        // Unless told, this API rewrites a schema so that every argument is required.
        "strict": false,
    })
}
