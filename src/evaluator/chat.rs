//! Reads a model's message as leniently as real ones need, and writes it back as strictly as providers do.

use serde_json::{Value, json};

use crate::config::Arguments;
use crate::record::Answer;
use crate::support::text::{self, pattern};

pub use super::offered::{SUBMIT, function};

pub struct Call {
    pub id: String,
    pub name: String,
    pub arguments: Result<Arguments, String>,
    /// Gemini's signature, which it wants back.
    extra_content: Option<Value>,
}

pub struct Message {
    pub content: String,
    pub calls: Vec<Call>,
}

fn arguments_of(given: &Value) -> Result<Arguments, String> {
    match given {
        Value::Object(fields) => Ok(fields.clone()),
        Value::Null => Ok(Arguments::new()),
        Value::String(text) if text.trim().is_empty() => Ok(Arguments::new()),
        Value::String(text) => serde_json::from_str(text)
            .map_err(|error| format!("the arguments are no JSON object ({error}); call again")),
        _ => Err("the arguments are no JSON object; call again".into()),
    }
}

/// gpt-oss, on some hosts, leaves a call in the text, with or without its control tokens.
fn call_in_text(content: &str) -> Option<Value> {
    if let Some(found) =
        pattern!(r"(?:\bto=functions\.|commentary to=)(?:functions\.)?([\w-]+)").captures(content)
    {
        let arguments = text::embedded_json(&content[found.get_match().end()..], |value| {
            Some(value.clone())
        })?;
        return Some(json!({"function": {"name": &found[1], "arguments": arguments}}));
    }
    text::embedded_json(content, |value| {
        Some(
            json!({"function": {"name": value.get("name")?.as_str()?, "arguments": value.get("arguments").or(value.get("parameters"))?}}),
        )
    })
}

impl Message {
    /// `taken` are the call ids of the conversation so far: providers refuse one that is empty or comes twice.
    pub fn read(message: &Value, taken: &mut Vec<String>) -> Message {
        let content = match &message["content"] {
            Value::Array(parts) => parts
                .iter()
                .filter_map(|part| part["text"].as_str())
                .collect(),
            other => other.as_str().unwrap_or_default().to_string(),
        };
        let listed = message["tool_calls"]
            .as_array()
            .filter(|calls| !calls.is_empty())
            .cloned();
        let calls = listed
            .unwrap_or_else(|| call_in_text(&content).into_iter().collect())
            .into_iter()
            .map(|call| {
                let given = call["id"]
                    .as_str()
                    .map(String::from)
                    .filter(|id| !id.is_empty() && !taken.contains(id));
                taken.push(given.unwrap_or_else(|| format!("arena_call_{}", taken.len())));
                let name = call["function"]["name"]
                    .as_str()
                    .unwrap_or_default()
                    .split("<|")
                    .next()
                    .unwrap_or_default()
                    .trim();
                Call {
                    id: taken[taken.len() - 1].clone(),
                    name: name.trim_start_matches("functions.").to_string(),
                    arguments: arguments_of(&call["function"]["arguments"]),
                    extra_content: call.get("extra_content").cloned(),
                }
            });
        Message {
            calls: calls.collect(),
            content,
        }
    }

    /// The message as it goes back into the conversation.
    pub fn for_history(&self, original: &Value, echo_fields: &[String]) -> Value {
        // Some providers refuse an assistant message with nothing in it.
        let content = Some(&*self.content)
            .filter(|text| !text.trim().is_empty())
            .or(self.calls.is_empty().then_some("(no reply)"));
        let mut message = json!({"role": "assistant", "content": content});
        for field in echo_fields
            .iter()
            .filter(|field| !original[field].is_null())
        {
            message[field] = original[field].clone();
        }
        if !self.calls.is_empty() {
            message["tool_calls"] = self.calls.iter().map(Call::for_history).collect();
        }
        message
    }

    /// What `accept` makes of a `submit` call or, failing any call, of JSON in the text.
    pub fn submitted<T>(&self, accept: impl Fn(&Value) -> Option<T>) -> Option<T> {
        let submissions = self
            .calls
            .iter()
            .filter(|call| call.name == SUBMIT)
            .filter_map(|call| call.arguments.clone().ok());
        let in_text = || {
            Some(&self.content)
                .filter(|_| self.calls.is_empty())
                .and_then(|text| text::embedded_json(text, &accept))
        };
        submissions
            .map(Value::Object)
            .find_map(|arguments| accept(&arguments))
            .or_else(in_text)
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

    fn for_history(&self) -> Value {
        let name = Some(&*self.name)
            .filter(|name| pattern!("^[A-Za-z0-9_-]{1,64}$").is_match(name))
            .unwrap_or("unknown_tool");
        let arguments = Value::Object(self.arguments.clone().unwrap_or_default()).to_string();
        let mut call = json!({"id": self.id, "type": "function", "function": {"name": name, "arguments": arguments}});
        if let Some(extra) = &self.extra_content {
            call["extra_content"] = extra.clone();
        }
        call
    }

    pub fn reply(&self, content: &str) -> Value {
        json!({"role": "tool", "tool_call_id": self.id, "content": if content.is_empty() { "(empty reply)" } else { content }})
    }
}

pub fn user(content: &str) -> Value {
    json!({"role": "user", "content": content})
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
    })
}
