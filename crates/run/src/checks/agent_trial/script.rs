//! A scripted model on loopback, in each API's stream format. It makes a list of calls, one to a reply.

use serde_json::{Value, json};

use locarena_config::{Api, Arguments};
use locarena_model::proxy::answered_calls;
use locarena_model::stand_in::StandIn;

#[derive(Clone)]
pub struct Call {
    pub name: String,
    pub arguments: Arguments,
}

/// After the last call, it ends its turn.
pub async fn serve(api: Api, calls: Vec<Call>) -> anyhow::Result<StandIn> {
    StandIn::serving("text/event-stream", move |request| {
        let step = answered_calls(api, request).len();
        let call = calls.get(step);
        let id = format!("call_{step}");
        let events = match api {
            Api::Chat => chat(&id, call),
            Api::Messages => messages(&id, call),
            Api::Responses => responses(&id, call),
            Api::Gemini => gemini(call),
        };
        events.iter().map(as_event).collect()
    })
    .await
}

fn as_event(data: &Value) -> String {
    match data["type"].as_str() {
        Some(kind) => format!("event: {kind}\ndata: {data}\n\n"),
        None => format!("data: {data}\n\n"),
    }
}

impl Call {
    fn arguments_as_text(&self) -> String {
        json!(self.arguments).to_string()
    }
}

fn chat(id: &str, call: Option<&Call>) -> Vec<Value> {
    let mut delta = json!({"role": "assistant", "content": "Done."});
    let mut finish = "stop";
    if let Some(call) = call {
        let function = json!({"name": call.name, "arguments": call.arguments_as_text()});
        delta["content"] = Value::Null;
        delta["tool_calls"] =
            json!([{"index": 0, "id": id, "type": "function", "function": function}]);
        finish = "tool_calls";
    }
    let choice = json!({"index": 0, "delta": delta, "finish_reason": finish});
    let usage = json!({"prompt_tokens": 1, "completion_tokens": 1});
    vec![json!({"id": id, "choices": [choice], "usage": usage})]
}

fn messages(id: &str, call: Option<&Call>) -> Vec<Value> {
    let mut block = json!({"type": "text", "text": ""});
    let mut delta = json!({"type": "text_delta", "text": "Done."});
    let mut finish = "end_turn";
    if let Some(call) = call {
        block = json!({"type": "tool_use", "id": id, "name": call.name, "input": {}});
        delta = json!({"type": "input_json_delta", "partial_json": call.arguments_as_text()});
        finish = "tool_use";
    }
    let usage = json!({"input_tokens": 1, "output_tokens": 1});
    let message = json!({
        "id": format!("msg_{id}"),
        "type": "message",
        "role": "assistant",
        "model": "stand-in",
        "content": [],
        "usage": usage,
    });
    vec![
        json!({"type": "message_start", "message": message}),
        json!({"type": "content_block_start", "index": 0, "content_block": block}),
        json!({"type": "content_block_delta", "index": 0, "delta": delta}),
        json!({"type": "content_block_stop", "index": 0}),
        json!({"type": "message_delta", "delta": {"stop_reason": finish}, "usage": usage}),
        json!({"type": "message_stop"}),
    ]
}

fn responses(id: &str, call: Option<&Call>) -> Vec<Value> {
    let text = json!([{"type": "output_text", "text": "Done."}]);
    let mut item = json!({"type": "message", "role": "assistant", "content": text});
    if let Some(call) = call {
        item = json!({
            "type": "function_call",
            "call_id": id,
            "name": call.name,
            "arguments": call.arguments_as_text(),
        });
        if let Some((namespace, name)) = call.name.split_once('.') {
            item["namespace"] = namespace.into();
            item["name"] = name.into();
        }
    }
    let usage = json!({"input_tokens": 1, "output_tokens": 1, "total_tokens": 2});
    vec![
        json!({"type": "response.created", "response": {"id": id}}),
        json!({"type": "response.output_item.done", "output_index": 0, "item": item}),
        json!({"type": "response.completed", "response": {"id": id, "usage": usage}}),
    ]
}

fn gemini(call: Option<&Call>) -> Vec<Value> {
    let part = match call {
        Some(call) => json!({"functionCall": {"name": call.name, "args": call.arguments}}),
        None => json!({"text": "Done."}),
    };
    let candidate = json!({"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"});
    let usage = json!({"promptTokenCount": 1, "candidatesTokenCount": 1});
    vec![json!({"candidates": [candidate], "usageMetadata": usage})]
}
