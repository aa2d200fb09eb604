//! Chat completions.

use serde_json::Value;

use super::{Fields, Gathered, History, Purpose, at_most, items, word};

pub fn purpose(path: &str) -> Option<Purpose> {
    (path == "chat/completions").then_some(Purpose::Reply)
}

/// The limit goes in `cap_field` alone, since some models refuse the other name.
pub fn limit_output(request: &mut Fields, mut limit: u64, cap_field: &str) {
    for field in ["max_tokens", "max_completion_tokens"] {
        limit = at_most(&request.get(field), limit);
        if field != cap_field {
            request.remove(field);
        }
    }
    request.set(cap_field, limit.into());
    if request.get("stream") == true {
        request.set_inside("stream_options", "include_usage", true.into());
    }
}

pub fn gather(event: &Value, reply: &mut Gathered) {
    reply.note_model(&event["model"]);
    reply.add_usage(&event["usage"]);
    let choice = &event["choices"][0];
    reply.note_finish(&choice["finish_reason"]);
    // Some servers give no reason, but a whole message or a bill is an end too.
    if reply.finish.is_none() && (choice["message"].is_object() || event["usage"].is_object()) {
        reply.finish = Some(String::new());
    }

    let message = choice.get("delta").unwrap_or(&choice["message"]);
    reply.add_text(&message["content"]);
    for call in items(&message["tool_calls"]) {
        let place = call["index"].as_u64().unwrap_or(reply.next_place());
        let function = &call["function"];
        let arguments = word(&function["arguments"]);
        reply.add_to_call(place, word(&call["id"]), word(&function["name"]), arguments);
    }
}

pub fn read_history(request: &Value, history: &mut History) {
    for message in items(&request["messages"]) {
        for call in items(&message["tool_calls"]) {
            let function = &call["function"];
            history.called(
                word(&call["id"]),
                word(&function["name"]),
                &function["arguments"],
            );
        }
        if message["role"] == "tool" {
            history.answered(word(&message["tool_call_id"]), &message["content"], false);
        }
    }
}
