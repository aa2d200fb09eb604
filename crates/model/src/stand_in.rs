//! A stand-in for a model, on loopback, for `self-test`. It searches once, and answers with what it was shown.

use anyhow::{Context, Result};
use http_body_util::BodyExt;
use hyper::StatusCode;
use hyper::header::{CONTENT_TYPE, HeaderValue};
use serde_json::{Map, Value, json};
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

use super::server;
use locarena_base::text::{json_bytes, pattern, tokens_in};

pub struct StandIn {
    _serving: AbortOnDropHandle<()>,
    pub url: String,
}

impl StandIn {
    pub async fn start() -> Result<StandIn> {
        StandIn::serving("application/json", |request| {
            completion(request).to_string()
        })
        .await
    }

    /// One that gives other replies.
    pub async fn serving(
        content_type: &'static str,
        reply: impl Fn(&Value) -> String + Clone + Send + 'static,
    ) -> Result<StandIn> {
        let listener = TcpListener::bind("127.0.0.1:0")
            .await
            .context("can't listen on loopback")?;
        let url = format!("http://{}/v1", listener.local_addr()?);
        let serving = server::serve(listener, move |request| {
            let reply = reply.clone();
            async move {
                let body = request.collect().await.unwrap_or_default().to_bytes();
                let request = serde_json::from_slice(&body).unwrap_or_default();
                let mut response = server::whole_reply(StatusCode::OK, reply(&request));
                response
                    .headers_mut()
                    .insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
                response
            }
        });
        Ok(StandIn {
            url,
            _serving: serving,
        })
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
