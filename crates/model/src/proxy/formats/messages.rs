//! Anthropic's Messages.

use serde_json::Value;

use super::{Fields, Gathered, History, Purpose, at_most, items, word};

const LEAST_THINKING_TOKENS: u64 = 1024;

pub fn purpose(path: &str) -> Option<Purpose> {
    match path {
        "messages" => Some(Purpose::Reply),
        "messages/count_tokens" => Some(Purpose::Count),
        _ => None,
    }
}

pub fn limit_output(request: &mut Fields, limit: u64) {
    let limit = at_most(&request.get("max_tokens"), limit);
    request.set("max_tokens", limit.into());
    // A budget for thinking must lie below the limit.
    let budget = request.get("thinking")["budget_tokens"].as_u64();
    if budget.is_none_or(|budget| budget < limit) {
        return;
    }
    if limit > LEAST_THINKING_TOKENS {
        request.set_inside("thinking", "budget_tokens", (limit - 1).into());
    } else {
        request.remove("thinking");
    }
}

pub fn gather(event: &Value, reply: &mut Gathered) {
    let place = event["index"].as_u64().unwrap_or_default();
    match word(&event["type"]) {
        "message_start" => gather_message(&event["message"], reply),
        "content_block_start" => gather_block(place, &event["content_block"], reply),
        "content_block_delta" => {
            let delta = &event["delta"];
            reply.add_text(&delta["text"]);
            if let Some(piece) = delta["partial_json"].as_str() {
                reply.add_to_call(place, "", "", piece);
            }
        }
        "message_delta" => {
            reply.add_usage(&event["usage"]);
            reply.note_finish(&event["delta"]["stop_reason"]);
        }
        _ => gather_message(event, reply),
    }
}

fn gather_message(message: &Value, reply: &mut Gathered) {
    reply.note_model(&message["model"]);
    reply.add_usage(&message["usage"]);
    reply.note_finish(&message["stop_reason"]);
    for (block, place) in items(&message["content"]).iter().zip(0..) {
        gather_block(place, block, reply);
    }
}

fn gather_block(place: u64, block: &Value, reply: &mut Gathered) {
    reply.add_text(&block["text"]);
    if block["type"] != "tool_use" {
        return;
    }
    // In a stream it starts empty, and pieces follow.
    let input = block["input"].as_object().filter(|input| !input.is_empty());
    let arguments = input
        .map(|_| block["input"].to_string())
        .unwrap_or_default();
    reply.add_to_call(place, word(&block["id"]), word(&block["name"]), &arguments);
}

pub fn read_history(request: &Value, history: &mut History) {
    let messages = items(&request["messages"]).iter();
    for block in messages.flat_map(|message| items(&message["content"])) {
        if block["type"] == "tool_use" {
            history.called(word(&block["id"]), word(&block["name"]), &block["input"]);
        } else if block["type"] == "tool_result" {
            let is_error = block["is_error"] == true;
            history.answered(word(&block["tool_use_id"]), &block["content"], is_error);
        }
    }
}
