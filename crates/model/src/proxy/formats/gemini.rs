//! Google's `generateContent`.

use serde_json::{Value, json};

use super::{Fields, Gathered, History, Purpose, at_most, items, word};
use locarena_base::text::pattern;

pub fn model_in(path: &str) -> Option<String> {
    let found = pattern!(r"^models/([\w.-]+):\w+$").captures(path)?;
    Some(found[1].to_string())
}

pub fn purpose(path: &str) -> Option<Purpose> {
    model_in(path)?;
    match path.rsplit(':').next()? {
        "generateContent" | "streamGenerateContent" => Some(Purpose::Reply),
        "countTokens" => Some(Purpose::Count),
        _ => None,
    }
}

pub fn limit_output(request: &mut Fields, limit: u64) {
    let limit = at_most(&request.get("generationConfig")["maxOutputTokens"], limit);
    request.set_inside("generationConfig", "maxOutputTokens", limit.into());
}

pub fn gather(event: &Value, reply: &mut Gathered) {
    reply.note_model(&event["modelVersion"]);
    reply.add_usage(&event["usageMetadata"]);
    if let Some(reason) = event["promptFeedback"].get("blockReason") {
        reply.error = Some(json!({"blockReason": reason}));
    }
    let candidate = &event["candidates"][0];
    reply.note_finish(&candidate["finishReason"]);
    for part in items(&candidate["content"]["parts"]) {
        if let Some(call) = part.get("functionCall") {
            let place = reply.next_place();
            let arguments = call["args"].to_string();
            reply.add_to_call(place, word(&call["id"]), word(&call["name"]), &arguments);
        } else if part["thought"] != true {
            reply.add_text(&part["text"]);
        }
    }
}

/// A call need not have an id, so results are paired by name and order.
pub fn read_history(request: &Value, history: &mut History) {
    let contents = items(&request["contents"]).iter();
    for part in contents.flat_map(|content| items(&content["parts"])) {
        if let Some(call) = part.get("functionCall") {
            let name = word(&call["name"]);
            history.called(name, name, &call["args"]);
        } else if let Some(result) = part.get("functionResponse") {
            let response = &result["response"];
            let error = response.get("error");
            let reply = error.or(response.get("output")).unwrap_or(response);
            history.answered(word(&result["name"]), reply, error.is_some());
        }
    }
}
