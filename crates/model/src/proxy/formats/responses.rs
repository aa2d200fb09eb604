//! OpenAI's Responses.

use serde_json::Value;

use super::{Fields, Gathered, History, Purpose, at_most, items, text_of, word};

pub fn purpose(path: &str) -> Option<Purpose> {
    match path {
        "responses" => Some(Purpose::Reply),
        "responses/compact" => Some(Purpose::Summary),
        "responses/input_tokens" => Some(Purpose::Count),
        _ => None,
    }
}

pub fn limit_output(request: &mut Fields, limit: u64) {
    let limit = at_most(&request.get("max_output_tokens"), limit);
    request.set("max_output_tokens", limit.into());
}

pub fn gather(event: &Value, reply: &mut Gathered) {
    match word(&event["type"]) {
        "response.output_item.done" => gather_item(&event["item"], reply),
        "response.completed" | "response.incomplete" | "response.failed" => {
            gather_ending(&event["response"], reply);
        }
        "error" => {
            reply.error.get_or_insert_with(|| event.clone());
        }
        "" if event["output"].is_array() => {
            for item in items(&event["output"]) {
                gather_item(item, reply);
            }
            gather_ending(event, reply);
        }
        _ => {}
    }
}

fn gather_ending(response: &Value, reply: &mut Gathered) {
    reply.note_model(&response["model"]);
    reply.add_usage(&response["usage"]);
    reply.finish = Some(String::new());
    reply.note_finish(&response["incomplete_details"]["reason"]);
    if !response["error"].is_null() {
        reply.error = Some(response["error"].clone());
    }
}

fn gather_item(item: &Value, reply: &mut Gathered) {
    if is_call(item) {
        let arguments = text_of(arguments_of(item));
        let place = reply.next_place();
        reply.add_to_call(place, word(&item["call_id"]), &name_of(item), &arguments);
    } else if item["type"] == "message" {
        for part in items(&item["content"]) {
            reply.add_text(&part["text"]);
        }
    }
}

/// Of a function, of a tool that takes free text, or of one that the API itself defines.
fn is_call(item: &Value) -> bool {
    word(&item["type"]).ends_with("_call")
}

fn name_of(call: &Value) -> String {
    let kind = word(&call["type"]).trim_end_matches("_call");
    let name = call["name"].as_str().unwrap_or(kind);
    match call["namespace"].as_str() {
        Some(namespace) => format!("{namespace}.{name}"),
        None => name.to_string(),
    }
}

fn arguments_of(call: &Value) -> &Value {
    let given = call.get("arguments").or(call.get("input"));
    given.unwrap_or(&call["action"])
}

pub fn read_history(request: &Value, history: &mut History) {
    for item in items(&request["input"]) {
        let id = word(&item["call_id"]);
        if is_call(item) {
            history.called(id, &name_of(item), arguments_of(item));
        } else if word(&item["type"]).ends_with("_output") {
            history.answered(id, item.get("output").unwrap_or(&item["tools"]), false);
        }
    }
}
