//! A scripted model that refuses what strict providers refuse.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use super::http::{self, Reply};

pub const INPUT_TOKENS: u64 = 100;
pub const OUTPUT_TOKENS: u64 = 10;

pub struct Model {
    pub url: String,
    requests: Arc<Mutex<Vec<Value>>>,
}

/// What a script is shown: the request with its `authorization` header, and how many came before it.
pub struct Turn {
    pub request: Value,
    pub number: usize,
}

impl Turn {
    pub fn messages(&self, role: &str) -> Vec<&str> {
        let all = self.request["messages"].as_array().unwrap().iter();
        all.filter(|message| message["role"] == role)
            .map(|message| message["content"].as_str().unwrap_or_default())
            .collect()
    }

    /// How many replies the model has given in this conversation.
    pub fn step(&self) -> usize {
        self.messages("assistant").len()
    }

    /// Searches with the report `searches` times, then answers from what the tools returned.
    pub fn diligent(&self, searches: usize) -> Value {
        let paths = self
            .messages("tool")
            .into_iter()
            .flat_map(|reply| reply.split(['\n', ' ', '"']))
            .filter(|word| word.ends_with(".py"));
        match self.step() < searches && self.request["tools"][0]["function"]["name"] != "submit" {
            true => call("search", json!({"query": self.messages("user")[0]})),
            false => call("submit", json!({"files": paths.collect::<Vec<_>>()})),
        }
    }
}

pub fn call(name: &str, arguments: Value) -> Value {
    json!({"tool_calls": [{"id": "same", "type": "function", "function": {"name": name, "arguments": arguments.to_string()}}]})
}

pub fn completion(message: Value) -> Reply {
    let usage = json!({"prompt_tokens": INPUT_TOKENS, "completion_tokens": OUTPUT_TOKENS});
    http::reply(
        200,
        json!({"model": "scripted-1", "choices": [{"message": message}], "usage": usage})
            .to_string(),
        &[],
    )
}

fn refusal(request: &Value) -> Option<&'static str> {
    let is_portable = |name: &Value| {
        regex::Regex::new("^[A-Za-z0-9_-]{1,64}$")
            .unwrap()
            .is_match(name.as_str().unwrap())
    };
    let (mut due, mut used) = (Vec::new(), Vec::new());
    for message in request["messages"].as_array()? {
        if due.pop() != message.get("tool_call_id") || message.get("reasoning_content").is_some() {
            return Some("a call without its reply, an orphan reply, or reasoning_content");
        }
        for call in message["tool_calls"].as_array().into_iter().flatten().rev() {
            let is_json = serde_json::from_str::<Value>(
                call["function"]["arguments"].as_str().unwrap_or_default(),
            )
            .is_ok();
            if used.contains(&&call["id"])
                || call["id"] == ""
                || !is_json
                || !is_portable(&call["function"]["name"])
            {
                return Some("a malformed call in the history");
            }
            due.push(&call["id"]);
            used.push(&call["id"]);
        }
    }
    let tools: Vec<&Value> = request["tools"]
        .as_array()?
        .iter()
        .map(|tool| &tool["function"])
        .collect();
    let is_sound = |tool: &&Value| {
        let is_unique = tools
            .iter()
            .filter(|other| other["name"] == tool["name"])
            .count()
            == 1;
        is_unique
            && is_portable(&tool["name"])
            && tool["parameters"]["properties"].is_object()
            && tool["parameters"].get("$schema").is_none()
    };
    (!due.is_empty() || !tools.iter().all(is_sound) || request.get("response_format").is_some())
        .then_some("a malformed tool")
}

impl Model {
    pub fn serving(script: impl Fn(&Turn) -> Reply + Send + Sync + 'static) -> Model {
        let requests = Arc::new(Mutex::new(Vec::new()));
        let seen = requests.clone();
        let url = http::listen(move |incoming, body| {
            let Ok(mut request) = serde_json::from_slice::<Value>(&body) else {
                return http::reply(400, "", &[]);
            };
            request["authorization"] = http::header(incoming, "authorization").into();
            let mut seen = seen.lock().unwrap();
            seen.push(request.clone());
            let turn = Turn {
                request,
                number: seen.len() - 1,
            };
            drop(seen);
            refusal(&turn.request).map_or_else(
                || script(&turn),
                |why| {
                    http::reply(
                        400,
                        json!({"message": why, "code": "wrong_api_format"}).to_string(),
                        &[],
                    )
                },
            )
        });
        Model { url, requests }
    }

    pub fn saying(script: impl Fn(&Turn) -> Value + Send + Sync + 'static) -> Model {
        Model::serving(move |turn| completion(script(turn)))
    }

    pub fn diligent(searches: usize) -> Model {
        Model::saying(move |turn| turn.diligent(searches))
    }

    pub fn requests(&self) -> Vec<Value> {
        self.requests.lock().unwrap().clone()
    }

    pub fn count(&self) -> usize {
        self.requests.lock().unwrap().len()
    }

    /// The manifest's line for this model, at `usd` a million tokens each way.
    pub fn at(&self, usd: f64, more: &str) -> String {
        let keys = format!(
            "base_url = \"{}/v1\", model = \"scripted\", price = {{ input = {usd:?}, output = {usd:?} }}",
            self.url
        );
        format!(
            "evaluator = {{ {keys}{}{more} }}\n",
            if more.is_empty() { "" } else { ", " }
        )
    }

    pub fn free(&self, more: &str) -> String {
        self.at(0.0, more)
    }
}
