//! Reads a model's message as leniently as real ones need, and writes it back as strictly as providers do.

use serde_json::{Value, json};

use super::{lenient, reasoning, templates, wire};
use locarena_base::record::{ModelEnding, ModelStep};
use locarena_base::text::pattern;
use locarena_config::Arguments;

/// The tool that a model answers through.
pub const SUBMIT: &str = "submit";

pub struct Call {
    pub id: String,
    pub name: String,
    pub arguments: Result<Arguments, String>,
    /// Gemini's signature, which it wants back.
    extra_content: Option<Value>,
}

pub struct Message {
    pub content: String,
    /// The content without its reasoning.
    conclusion: String,
    pub calls: Vec<Call>,
}

fn arguments_of(given: &Value) -> Result<Arguments, String> {
    if let Some(arguments) = mended_arguments(given) {
        return Ok(arguments);
    }
    match given {
        Value::Null => Ok(Arguments::new()),
        Value::String(text) if text.trim().is_empty() => Ok(Arguments::new()),
        Value::String(text) => serde_json::from_str(text)
            .map_err(|error| format!("the arguments are no JSON object ({error}); call again")),
        _ => Err("the arguments are no JSON object; call again".into()),
    }
}

/// Arguments that are encoded twice, written loosely, or alone in a list.
fn mended_arguments(given: &Value) -> Option<Arguments> {
    match lenient::unwrapped(given) {
        Value::Object(fields) => Some(fields),
        Value::Array(items) if items.len() == 1 => items[0].as_object().cloned(),
        _ => None,
    }
}

fn content_of(message: &Value) -> String {
    match &message["content"] {
        Value::Array(parts) => parts
            .iter()
            .filter(|part| part["type"] != "thinking" && part["type"] != "reasoning")
            .filter_map(|part| part["text"].as_str())
            .collect(),
        other => other.as_str().unwrap_or_default().to_string(),
    }
}

fn conclusion_of(content: &str, reply: &ModelStep) -> String {
    let is_filled = |field: &&str| {
        reply.message[field]
            .as_str()
            .is_some_and(|text| !text.is_empty())
    };
    let has_reasoning_apart = ["reasoning", "reasoning_content"].iter().any(is_filled)
        || wire::carries_reasoning(&reply.message);
    reasoning::without(
        content,
        reply.ending == ModelEnding::CutOff && !has_reasoning_apart,
    )
}

fn calls_outside_the_list(message: &Value, conclusion: &str) -> Vec<Value> {
    if message["function_call"].is_object() {
        return vec![json!({"function": message["function_call"]})];
    }
    templates::calls_in(conclusion)
}

impl Message {
    /// `taken` are the call ids of the conversation so far: providers refuse one that is empty or comes twice.
    pub fn read(reply: &ModelStep, taken: &mut Vec<String>) -> Message {
        let message = &reply.message;
        let content = content_of(message);
        let conclusion = conclusion_of(&content, reply);
        let mut listed = message["tool_calls"]
            .as_array()
            .cloned()
            .unwrap_or_default();
        if listed.is_empty() {
            listed = calls_outside_the_list(message, &conclusion);
        }
        Message {
            content,
            conclusion,
            calls: listed.iter().map(|call| Call::read(call, taken)).collect(),
        }
    }

    /// What it says, without its reasoning.
    pub fn conclusion(&self) -> &str {
        &self.conclusion
    }

    /// The message as it goes back into the conversation.
    pub fn for_history(&self, original: &Value, echo_fields: &[String]) -> Value {
        let mut message = json!({"role": "assistant", "content": null});
        if !self.content.trim().is_empty() {
            message["content"] = self.content.clone().into();
        } else if self.calls.is_empty() {
            // Some providers refuse an assistant message with nothing in it.
            message["content"] = "(no reply)".into();
        }
        for field in echo_fields {
            if !original[field].is_null() {
                message[field] = original[field].clone();
            }
        }
        if !self.calls.is_empty() {
            message["tool_calls"] = self.calls.iter().map(Call::for_history).collect();
        }
        message
    }

    /// What `accept` makes of a `submit` call or, failing any call, of JSON in the text. Of several, the
    /// earlier ones are drafts.
    pub fn submitted<T>(&self, accept: impl Fn(&Value) -> Option<T>) -> Option<T> {
        if self.calls.is_empty() {
            let mut objects = lenient::objects(&self.conclusion).into_iter().rev();
            return objects.find_map(|(given, _)| lenient::find(&given, &accept));
        }
        let submissions = self.calls.iter().filter(|call| call.name == SUBMIT);
        submissions
            .rev()
            .filter_map(|call| call.arguments.clone().ok())
            .find_map(|given| lenient::find(&given.into(), &accept))
    }
}

impl Call {
    pub fn new(id: String, name: &str, arguments: Arguments) -> Call {
        Call {
            id,
            name: name.to_string(),
            arguments: Ok(arguments),
            extra_content: None,
        }
    }

    fn read(call: &Value, taken: &mut Vec<String>) -> Call {
        let mut id = call["id"].as_str().unwrap_or_default().to_string();
        if id.is_empty() || taken.contains(&id) {
            id = format!("arena_call_{}", taken.len());
        }
        taken.push(id.clone());
        // gpt-oss can leave its control tokens after a name.
        let name = call["function"]["name"].as_str().unwrap_or_default();
        let name = name.split("<|").next().unwrap_or_default().trim();
        Call {
            id,
            name: name.trim_start_matches("functions.").to_string(),
            arguments: arguments_of(&call["function"]["arguments"]),
            extra_content: call.get("extra_content").cloned(),
        }
    }

    fn for_history(&self) -> Value {
        let is_portable = pattern!("^[A-Za-z0-9_-]{1,64}$").is_match(&self.name);
        let name = if is_portable {
            &self.name
        } else {
            "unknown_tool"
        };
        let arguments = Value::Object(self.arguments.clone().unwrap_or_default()).to_string();
        let mut call = json!({"id": self.id, "type": "function", "function": {"name": name, "arguments": arguments}});
        if let Some(extra) = &self.extra_content {
            call["extra_content"] = extra.clone();
        }
        call
    }

    /// A message of the model that makes only this call.
    pub fn as_message(&self) -> Value {
        json!({"role": "assistant", "content": null, "tool_calls": [self.for_history()]})
    }

    pub fn reply(&self, content: &str) -> Value {
        let content = if content.is_empty() {
            "(empty reply)"
        } else {
            content
        };
        json!({"role": "tool", "tool_call_id": self.id, "content": content})
    }
}

pub fn user(content: &str) -> Value {
    json!({"role": "user", "content": content})
}

pub fn function(name: &str, description: &str, parameters: Value) -> Value {
    json!({"type": "function", "function": {"name": name, "description": description, "parameters": parameters}})
}

pub fn system(content: &str) -> Value {
    json!({"role": "system", "content": content})
}

#[cfg(test)]
mod tests;
