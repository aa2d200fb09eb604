//! A stand-in for a model, on loopback, for `self-test`. It searches once, and answers with what it was shown.

use std::sync::Arc;

use anyhow::{Result, anyhow};
use serde_json::{Map, Value, json};

use crate::support::text::{pattern, tokens_in};

pub struct StandIn {
    server: Arc<tiny_http::Server>,
    pub url: String,
}

impl StandIn {
    pub fn start() -> Result<StandIn> {
        let server = Arc::new(
            tiny_http::Server::http("127.0.0.1:0")
                .map_err(|error| anyhow!("can't listen on loopback: {error}"))?,
        );
        let listener = server.clone();
        std::thread::spawn(move || {
            for mut request in listener.incoming_requests() {
                let reply =
                    completion(&serde_json::from_reader(request.as_reader()).unwrap_or_default());
                let _ = request.respond(tiny_http::Response::from_string(reply.to_string()));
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
    let (tool, last) = (
        &request["tools"][0]["function"],
        request["messages"]
            .as_array()
            .and_then(|all| all.last())
            .cloned()
            .unwrap_or_default(),
    );
    let said = last["content"].as_str().unwrap_or_default();
    let (name, arguments) = match tool["parameters"]["properties"]["scores"]["required"].as_array()
    {
        Some(labels) => {
            let scores: Map<_, _> = labels
                .iter()
                .filter_map(Value::as_str)
                .map(|label| (label.to_string(), json!(5)))
                .collect();
            (
                json!("submit"),
                json!({"scores": scores, "reason": "A stand-in has no opinion."}),
            )
        }
        None if last["role"] == "user" && tool["name"] != "submit" => {
            (tool["name"].clone(), json!({"query": said}))
        }
        None => (
            json!("submit"),
            json!({"files": pattern!(r"[\w/-]+/[\w-]+\.\w+").find_iter(said).map(|path| path.as_str()).collect::<Vec<_>>()}),
        ),
    };
    let message = json!({"role": "assistant", "tool_calls": [{"id": "", "function": {"name": name, "arguments": arguments.to_string()}}]});
    let usage = json!({"prompt_tokens": tokens_in(request.to_string().len()), "completion_tokens": tokens_in(message.to_string().len())});
    json!({"model": "stand-in", "choices": [{"message": message}], "usage": usage})
}
