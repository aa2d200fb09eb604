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
        let has_server_tools = self.request["tools"][0]["function"]["name"] != "submit";
        if has_server_tools && self.step() < searches {
            return call("search", json!({"query": self.messages("user")[0]}));
        }
        let paths: Vec<&str> = self
            .messages("tool")
            .into_iter()
            .flat_map(|reply| reply.split(['\n', ' ', '"']))
            .filter(|word| word.ends_with(".py"))
            .collect();
        call("submit", json!({"files": paths}))
    }
}

pub fn call(name: &str, arguments: Value) -> Value {
    let function = json!({"name": name, "arguments": arguments.to_string()});
    json!({"tool_calls": [{"id": "same", "type": "function", "function": function}]})
}

pub fn completion(message: Value) -> Reply {
    let usage = json!({"prompt_tokens": INPUT_TOKENS, "completion_tokens": OUTPUT_TOKENS});
    let body = json!({"model": "scripted-1", "choices": [{"message": message}], "usage": usage});
    http::reply(200, body.to_string(), &[])
}

fn is_portable(name: &Value) -> bool {
    let portable = regex::Regex::new("^[A-Za-z0-9_-]{1,64}$").unwrap();
    portable.is_match(name.as_str().unwrap())
}

fn is_sound_call(call: &Value) -> bool {
    let arguments = call["function"]["arguments"].as_str().unwrap_or_default();
    let is_json = serde_json::from_str::<Value>(arguments).is_ok();
    call["id"] != "" && is_json && is_portable(&call["function"]["name"])
}

fn is_sound_tool(tool: &Value) -> bool {
    let parameters = &tool["parameters"];
    is_portable(&tool["name"])
        && parameters["properties"].is_object()
        && parameters.get("$schema").is_none()
}

/// Why a strict provider would refuse this request, if it would.
fn refusal(request: &Value) -> Option<&'static str> {
    // Replies must come in the order of their calls, so the next one due is on top.
    let mut due_ids = Vec::new();
    let mut used_ids = Vec::new();
    for message in request["messages"].as_array()? {
        let due_id = due_ids.pop();
        if due_id != message.get("tool_call_id") || message.get("reasoning_content").is_some() {
            return Some("a call without its reply, an orphan reply, or reasoning_content");
        }
        let Some(calls) = message["tool_calls"].as_array() else {
            continue;
        };
        for call in calls.iter().rev() {
            let id = &call["id"];
            if used_ids.contains(&id) || !is_sound_call(call) {
                return Some("a malformed call in the history");
            }
            due_ids.push(id);
            used_ids.push(id);
        }
    }
    let mut names = Vec::new();
    for tool in request["tools"].as_array()? {
        let function = &tool["function"];
        let name = &function["name"];
        if names.contains(&name) || !is_sound_tool(function) {
            return Some("a malformed tool");
        }
        names.push(name);
    }
    if !due_ids.is_empty() || request.get("response_format").is_some() {
        return Some("a malformed tool");
    }
    None
}

impl Model {
    pub fn serving(script: impl Fn(&Turn) -> Reply + Send + Sync + 'static) -> Model {
        Model::unchecked(move |turn| {
            if let Some(why) = refusal(&turn.request) {
                let error = json!({"message": why, "code": "wrong_api_format"});
                return http::reply(400, error.to_string(), &[]);
            }
            script(turn)
        })
    }

    /// It refuses only what its script does.
    pub fn unchecked(script: impl Fn(&Turn) -> Reply + Send + Sync + 'static) -> Model {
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
            script(&turn)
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
        let mut keys = vec![
            format!("base_url = \"{}/v1\"", self.url),
            "model = \"scripted\"".to_string(),
            format!("price = {{ input = {usd:?}, output = {usd:?} }}"),
        ];
        if !more.is_empty() {
            keys.push(more.to_string());
        }
        format!("evaluator = {{ {} }}\n", keys.join(", "))
    }

    pub fn free(&self, more: &str) -> String {
        self.at(0.0, more)
    }
}
