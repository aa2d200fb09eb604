//! What an agent's request is made of.

use regex::Regex;
use serde_json::Value;

use super::formats::{answered_calls, items, word};
use crate::request::{for_each_text, text_bytes};
use locarena_base::record::RequestBytes;
use locarena_base::text;
use locarena_config::Api;

/// `hook_text` matches what the agent's hooks added.
pub fn bytes_by_part(api: Api, mut request: Value, hook_text: Option<&Regex>) -> RequestBytes {
    let tools = request
        .get_mut("tools")
        .map(Value::take)
        .unwrap_or_default();
    // A provider shows the model a deferred tool only once it has searched for it.
    let shown = items(&tools)
        .iter()
        .filter(|tool| tool["defer_loading"] != true);

    let hooks_in = |text: &str| -> usize {
        let found = hook_text.into_iter().flat_map(|hook| hook.find_iter(text));
        found.map(|found| found.len()).sum()
    };
    let mut hooks = 0;
    for_each_text(&request, &mut |text| hooks += hooks_in(text));
    let calls = answered_calls(api, &request);
    let replies = calls
        .iter()
        .map(|call| call.reply.len() - hooks_in(&call.reply))
        .sum();

    let conversation = ["messages", "input", "contents"].map(|key| items(&request[key]));
    let turns = conversation.into_iter().flatten();
    let output = turns
        .filter(|turn| is_the_models(turn))
        .map(text_bytes)
        .sum();
    RequestBytes {
        tool_definitions: shown.map(text::json_bytes).sum(),
        prompt: text_bytes(&request).saturating_sub(hooks + output + replies),
        hooks,
        output,
        replies,
    }
}

fn is_the_models(turn: &Value) -> bool {
    let kind = word(&turn["type"]);
    matches!(word(&turn["role"]), "assistant" | "model")
        || kind == "reasoning"
        || kind.ends_with("_call")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_text_counts_once_for_its_own_part() {
        let long = |letter: &str, bytes: usize| letter.repeat(bytes);
        let hook = format!("<hook>{}</hook>", long("h", 287));
        let request = json!({
            "system": long("s", 1000),
            "tools": [{"name": long("t", 489)}, {"name": long("d", 9000), "defer_loading": true}],
            "messages": [
                {"role": "user", "content": format!("{hook}{}", long("u", 1000))},
                {"role": "assistant", "content": [
                    {"type": "thinking", "thinking": long("o", 100), "signature": long("x", 9000)},
                    {"type": "tool_use", "id": "1", "name": "Read", "input": {}},
                ]},
                {"role": "user", "content": [
                    {"type": "tool_result", "tool_use_id": "1", "content": format!("{}{hook}", long("r", 700))},
                ]},
            ],
        });
        let bytes = bytes_by_part(
            Api::Messages,
            request,
            Some(&Regex::new("<hook>.*?</hook>").unwrap()),
        );
        assert_eq!(
            [bytes.tool_definitions, bytes.hooks, bytes.replies],
            [500, 600, 700]
        );
        // Roles, types and ids are a few bytes more.
        assert_eq!([bytes.prompt / 100, bytes.output / 100], [20, 1]);
    }
}
