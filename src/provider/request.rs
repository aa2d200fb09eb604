//! A request's body, in the form that its provider takes.

use std::borrow::Cow;
use std::collections::BTreeMap;

use anyhow::Result;
use serde::Serialize;
use serde_json::{Value, json};

use crate::config::faults::{Adaptation, Change};
use crate::config::{Arguments, Evaluator};
use crate::support::{digest, text};

#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub messages: &'a [Value],
    /// The model's messages as it sent them, by their place in `messages`.
    pub originals: &'a BTreeMap<usize, Value>,
    pub tools: &'a [Value],
    /// Offered in place of `tools`, if the provider lets them change.
    pub fewer_tools: Option<&'a [Value]>,
    pub seed: u64,
    pub max_output_tokens: u64,
    /// The provider's count for the conversation's previous request.
    pub earlier_input_tokens: Option<u64>,
}

#[derive(Serialize)]
struct Body<'a> {
    model: &'a str,
    messages: &'a [Value],
    tools: &'a [Value],
    #[serde(flatten)]
    options: Arguments,
}

impl Request<'_> {
    pub(super) fn body(
        &self,
        settings: &Evaluator,
        adaptations: &[&Adaptation],
    ) -> Result<Vec<u8>> {
        let has = |change| adaptations.iter().any(|each| each.change == Some(change));
        let mut messages = Cow::Borrowed(self.messages);
        for field in adaptations.iter().flat_map(|each| &each.echo) {
            self.echo(field, messages.to_mut());
        }
        if has(Change::ShortCallIds) {
            messages.to_mut().iter_mut().for_each(shorten_call_ids);
        }
        if has(Change::AssistantAfterTools) {
            messages = with_assistant_after_tools(&messages).into();
        }
        let tools = match self.fewer_tools {
            Some(fewer) if !has(Change::SameTools) => fewer,
            _ => self.tools,
        };
        let body = Body {
            model: &settings.model,
            messages: &messages,
            tools,
            options: self.options(settings, adaptations),
        };
        Ok(serde_json::to_vec(&body)?)
    }

    fn options(&self, settings: &Evaluator, adaptations: &[&Adaptation]) -> Arguments {
        let mut options = Arguments::new();
        options.insert("seed".into(), self.seed.into());
        if let Some(temperature) = settings.temperature {
            options.insert("temperature".into(), temperature.into());
        }
        for adaptation in adaptations {
            options.extend(adaptation.set.clone());
        }
        options.extend(settings.extra_body.clone());
        options.retain(|field, _| !settings.omit_fields.contains(field));
        options.insert(
            settings.output_cap_field.clone(),
            self.max_output_tokens.into(),
        );
        options
    }

    /// A worked example has no original, and gets the field empty.
    fn echo(&self, field: &str, messages: &mut [Value]) {
        for (at, message) in messages.iter_mut().enumerate() {
            if message["role"] != "assistant" {
                continue;
            }
            message[field] = match self.originals.get(&at) {
                Some(original) if !original[field].is_null() => original[field].clone(),
                _ => "".into(),
            };
        }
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
            all.push(json!({"role": "assistant", "content": "Understood."}));
        }
        all.push(message.clone());
    }
    all
}
