//! A request to OpenAI's chat completions, in the form that its provider takes.

use std::borrow::Cow;

use anyhow::Result;
use serde::Serialize;
use serde_json::{Value, json};

use super::{ACKNOWLEDGEMENT, Form};
use crate::Request;
use locarena_base::{digest, text};
use locarena_config::Arguments;
use locarena_config::faults::Change;

#[derive(Serialize)]
struct Body<'a> {
    model: &'a str,
    messages: &'a [Value],
    /// Providers refuse an empty list.
    #[serde(skip_serializing_if = "<[Value]>::is_empty")]
    tools: &'a [Value],
    #[serde(flatten)]
    options: Arguments,
}

pub fn body(request: &Request<'_>, form: Form<'_>) -> Result<Vec<u8>> {
    let mut messages = Cow::Borrowed(request.messages);
    for field in form.adaptations.iter().flat_map(|each| &each.echo) {
        echo(request, field, messages.to_mut());
    }
    if form.has(Change::ShortCallIds) {
        messages.to_mut().iter_mut().for_each(shorten_call_ids);
    }
    if form.has(Change::AssistantAfterTools) {
        messages = with_assistant_after_tools(&messages).into();
    }
    let usual = Arguments::from_iter([("seed".into(), request.seed.into())]);
    let body = Body {
        model: &form.settings.model,
        messages: &messages,
        tools: request.tools,
        options: form.options(usual, request.max_output_tokens),
    };
    Ok(serde_json::to_vec(&body)?)
}

/// A worked example has no original, and gets the field empty.
fn echo(request: &Request<'_>, field: &str, messages: &mut [Value]) {
    for (at, message) in messages.iter_mut().enumerate() {
        if message["role"] != "assistant" {
            continue;
        }
        message[field] = match request.originals.get(&at) {
            Some(original) if !original[field].is_null() => original[field].clone(),
            _ => "".into(),
        };
    }
}

fn shorten_call_ids(message: &mut Value) {
    let shorten = |id: &mut Value| *id = text::head(&digest::of(id.to_string()), 9).into();
    if let Some(id) = message.get_mut("tool_call_id") {
        shorten(id);
    }
    if let Some(Value::Array(calls)) = message.get_mut("tool_calls") {
        for call in calls {
            shorten(&mut call["id"]);
        }
    }
}

fn with_assistant_after_tools(messages: &[Value]) -> Vec<Value> {
    let mut all: Vec<Value> = Vec::new();
    for message in messages {
        let follows_tool = all.last().is_some_and(|last| last["role"] == "tool");
        if follows_tool && message["role"] == "user" {
            all.push(json!({"role": "assistant", "content": ACKNOWLEDGEMENT}));
        }
        all.push(message.clone());
    }
    all
}
