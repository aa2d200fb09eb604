//! A whole reply of Messages or Responses. It is read as the proxy reads an agent's.

use crate::reply::CUT_OFF_FINISHES;
use serde_json::{Value, json};

use super::parts;
use crate::proxy::formats::{self, items, word};
use crate::proxy::tap::Gathered;
use locarena_config::Api;

/// It is no JSON, as a call that chat completions cuts off is none.
const CUT_OFF_ARGUMENTS: &str = "(cut off)";

pub struct Finished {
    /// In the shape of a chat completion's, with the reply's own parts.
    pub message: Value,
    pub stop: Stop,
}

pub enum Stop {
    Usual,
    CutOff,
    /// Such as a refusal. It holds the provider's reasons, for the table of faults.
    Other(Value),
}

impl Finished {
    /// If the reply holds no message, the error is what the provider says in its place.
    pub fn read(api: Api, body: &Value) -> Result<Finished, Value> {
        let own_parts = match api {
            Api::Messages => &body["content"],
            _ => &body["output"],
        };
        // The rest of a Responses reply echoes our prompt and tools, which are not the provider's words.
        if matches!(
            word(&body["status"]),
            "failed" | "cancelled" | "queued" | "in_progress"
        ) {
            return Err(json!({"status": body["status"]}));
        }
        if !own_parts.is_array() {
            return Err(body.clone());
        }

        let mut gathered = Gathered::default();
        formats::gather(api, body, &mut gathered);
        let mut finish = gathered.finish.as_deref().unwrap_or_default();
        // Responses refuses in a part of its own, with the usual status.
        let mut content = items(own_parts)
            .iter()
            .flat_map(|item| items(&item["content"]));
        if content.any(|part| part["type"] == "refusal") {
            finish = "refusal";
        }
        let stop = match finish {
            "" | "end_turn" | "tool_use" | "stop_sequence" => Stop::Usual,
            _ if CUT_OFF_FINISHES.contains(&finish) => Stop::CutOff,
            other => Stop::Other(json!({"finish_reason": other, "details": body["stop_details"]})),
        };
        let mut message = gathered.message();
        // Messages closes a half-written call, so that it looks whole.
        if api == Api::Messages
            && matches!(stop, Stop::CutOff)
            && items(own_parts).last().is_some_and(parts::is_call)
            && let Some(calls) = message["tool_calls"].as_array_mut()
            && let Some(last) = calls.last_mut()
        {
            last["function"]["arguments"] = CUT_OFF_ARGUMENTS.into();
        }
        message[parts::FIELD] = own_parts.clone();
        Ok(Finished { message, stop })
    }
}
