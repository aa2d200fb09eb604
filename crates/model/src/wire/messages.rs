//! A request to Anthropic's Messages.

use anyhow::Result;
use serde::Serialize;
use serde_json::{Value, json};

use super::{ACKNOWLEDGEMENT, Form, parts};
use crate::Request;
use crate::proxy::fields::Fields;
use crate::proxy::formats::{self, word};
use locarena_config::Arguments;

const CACHE_CONTROL: &str = "cache_control";
/// Anthropic's chat endpoint takes a higher one as this.
const HIGHEST_TEMPERATURE: f64 = 1.0;

#[derive(Serialize)]
struct Body<'a> {
    model: &'a str,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Value>,
    #[serde(flatten)]
    conversation: Conversation,
    #[serde(flatten)]
    options: Arguments,
}

#[derive(Default, Serialize)]
struct Conversation {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    system: Vec<Value>,
    messages: Vec<Turn>,
}

#[derive(Serialize)]
struct Turn {
    role: &'static str,
    content: Vec<Value>,
}

pub fn body(request: &Request<'_>, form: Form<'_>) -> Result<Vec<u8>> {
    let settings = form.settings;
    let conversation = Conversation::of(request, form);
    let mut usual = Arguments::new();
    if let Some(temperature) = settings.temperature {
        let temperature = temperature.min(HIGHEST_TEMPERATURE);
        usual.insert("temperature".into(), temperature.into());
    }
    let body = serde_json::to_vec(&Body {
        model: &settings.model,
        tools: request.tools.iter().map(tool).collect(),
        conversation,
        options: form.options(usual, request.max_output_tokens),
    })?;

    // Near the end of a cell's tokens, the output cap can fall below a budget for thinking.
    let mut fields = Fields::of(&body)?;
    formats::limit_output(settings, &mut fields, request.max_output_tokens);
    Ok(fields.changed_body().unwrap_or(body))
}

impl Conversation {
    fn of(request: &Request<'_>, form: Form<'_>) -> Conversation {
        let mut breakpoints = Vec::new();
        let has_own_caching = form.settings.extra_body.contains_key(CACHE_CONTROL);
        if !has_own_caching && !form.omits(CACHE_CONTROL) {
            breakpoints = cache_breakpoints(request);
        }
        let mut conversation = Conversation::default();
        for (at, message) in request.messages.iter().enumerate() {
            let mut blocks = blocks_of(message, form.original(request, at));
            if breakpoints.contains(&at)
                && let Some(last) = blocks.last_mut()
            {
                last[CACHE_CONTROL] = json!({"type": "ephemeral"});
            }
            match word(&message["role"]) {
                "system" => conversation.system.extend(blocks),
                "assistant" => conversation.add("assistant", blocks),
                "tool" => conversation.add("user", blocks),
                _ => conversation.add_users_own(blocks),
            }
        }
        conversation
    }

    /// The results of one step's calls share a turn.
    fn add(&mut self, role: &'static str, content: Vec<Value>) {
        match self.messages.last_mut() {
            Some(last) if last.role == role => last.content.extend(content),
            _ => self.messages.push(Turn { role, content }),
        }
    }

    /// Beside a result, the user's words would continue the model's turn. A turn that began with no thinking, as a
    /// worked example does, can't have any later.
    fn add_users_own(&mut self, content: Vec<Value>) {
        if self.messages.last().is_some_and(|last| last.role == "user") {
            self.add("assistant", text_blocks(ACKNOWLEDGEMENT));
        }
        self.add("user", content);
    }
}

/// The places of the messages up to which the prompt is cached. The API takes four.
fn cache_breakpoints(request: &Request<'_>) -> Vec<usize> {
    // All of a contestant's cells share the tools, the prompt and the worked examples.
    let mut places = Vec::from_iter(request.opening.checked_sub(2));
    // The previous request ended here. The API looks back only 20 blocks for that, and one step can add more.
    let steps = &request.messages[request.opening..];
    if let Some(at) = steps.iter().rposition(|each| each["role"] == "assistant") {
        places.push(request.opening + at - 1);
    }
    if request.goes_on {
        places.push(request.messages.len() - 1);
    }
    places
}

fn blocks_of(message: &Value, original: Option<&Value>) -> Vec<Value> {
    if message["role"] == "tool" {
        return vec![json!({
            "type": "tool_result",
            "tool_use_id": message["tool_call_id"],
            "content": message["content"],
        })];
    }
    let own = original.map(parts::of).unwrap_or_default();
    let mut blocks = Vec::new();
    if own.is_empty() {
        blocks = text_blocks(word(&message["content"]));
    }
    blocks.extend(parts::with_calls(&own, message, tool_use));
    blocks
}

/// A blank one is refused.
fn text_blocks(text: &str) -> Vec<Value> {
    if text.trim().is_empty() {
        return Vec::new();
    }
    vec![json!({"type": "text", "text": text})]
}

fn tool_use(call: &Value) -> Value {
    let function = &call["function"];
    let input: Arguments = serde_json::from_str(word(&function["arguments"])).unwrap_or_default();
    json!({"type": "tool_use", "id": call["id"], "name": function["name"], "input": input})
}

fn tool(spec: &Value) -> Value {
    let function = &spec["function"];
    json!({
        "name": function["name"],
        "description": function["description"],
        "input_schema": function["parameters"],
    })
}
