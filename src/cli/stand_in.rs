//! A stand-in for a model, on loopback, for `self-test`. It searches once, and answers with what it was shown.

use std::sync::Arc;

use anyhow::{Result, anyhow};
use serde_json::{Map, Value, json};

use crate::support::text::{json_bytes, pattern, tokens_in};

pub struct StandIn {
    server: Arc<tiny_http::Server>,
    pub url: String,
}

impl StandIn {
    pub fn start() -> Result<StandIn> {
        StandIn::serving("application/json", |request| {
            completion(request).to_string()
        })
    }

    /// One that gives other replies.
    pub fn serving(
        content_type: &str,
        reply: impl Fn(&Value) -> String + Send + 'static,
    ) -> Result<StandIn> {
        let header = tiny_http::Header::from_bytes("content-type", content_type)
            .map_err(|()| anyhow!("`{content_type}` is no content type"))?;
        let server = tiny_http::Server::http("127.0.0.1:0")
            .map_err(|error| anyhow!("can't listen on loopback: {error}"))?;
        let server = Arc::new(server);
        let listener = server.clone();
        std::thread::spawn(move || {
            for mut request in listener.incoming_requests() {
                let body = serde_json::from_reader(request.as_reader()).unwrap_or_default();
                let response = tiny_http::Response::from_data(reply(&body));
                let _ = request.respond(response.with_header(header.clone()));
            }
        });
        Ok(StandIn {
            url: format!("http://{}/v1", server.server_addr()),
            server,
        })
    }
}

impl Drop for StandIn {
    fn drop(&mut self) {
        self.server.unblock();
    }
}

fn completion(request: &Value) -> Value {
    let (name, arguments) = tool_call(request);
    let message = json!({
        "role": "assistant",
        "tool_calls": [{
            "id": "",
            "function": {"name": name, "arguments": arguments.to_string()},
        }],
    });
    let usage = json!({
        "prompt_tokens": tokens_in(json_bytes(&request)),
        "completion_tokens": tokens_in(json_bytes(&message)),
    });
    json!({"model": "stand-in", "choices": [{"message": message}], "usage": usage})
}

/// The name and arguments of the tool to call next.
fn tool_call(request: &Value) -> (Value, Value) {
    let first_tool = &request["tools"][0]["function"];
    let labels_to_judge = &first_tool["parameters"]["properties"]["scores"]["required"];
    if let Some(labels) = labels_to_judge.as_array() {
        return (json!("submit"), judgment(labels));
    }

    let last_message = request["messages"]
        .as_array()
        .and_then(|messages| messages.last())
        .unwrap_or(&Value::Null);
    let content = last_message["content"].as_str().unwrap_or_default();
    if last_message["role"] == "user" && first_tool["name"] != "submit" {
        return (first_tool["name"].clone(), json!({"query": content}));
    }
    let files: Vec<&str> = pattern!(r"[\w/-]+/[\w-]+\.\w+")
        .find_iter(content)
        .map(|path| path.as_str())
        .collect();
    (json!("submit"), json!({"files": files}))
}

fn judgment(labels: &[Value]) -> Value {
    let scores: Map<_, _> = labels
        .iter()
        .filter_map(Value::as_str)
        .map(|label| (label.to_string(), json!(5)))
        .collect();
    json!({"scores": scores, "reason": "A stand-in has no opinion."})
}
