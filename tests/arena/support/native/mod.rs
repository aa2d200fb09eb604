//! A scripted model behind Messages or Responses. It reasons, keeps a prompt cache, and refuses what the real API does.
//!
//! A script is shown the conversation, and answers, in the shape of chat completions. Its message may also have
//! `stop`, the reason why it ends; `reasons = false`; or `instead`, a status and a body to send in its place.

mod messages;
mod responses;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::http;
use super::model::Turn;

pub const APIS: [&str; 2] = ["messages", "responses"];
pub const OUTPUT_TOKENS: u64 = 50;

/// A status, and the provider's words.
type Refusal = (u16, String);

pub struct Native {
    api: &'static str,
    pub url: String,
    provider: Arc<Mutex<Provider>>,
}

#[derive(Default)]
pub struct Provider {
    /// Those that it took, each with the key that it came with, as `key`.
    pub requests: Vec<Value>,
    pub refusals: Vec<String>,
    pub billed: Billed,
    /// Reasoning is bound to it.
    pub account: u32,
    /// It is a model that doesn't reason, and refuses to be asked for encrypted reasoning.
    pub is_plain_model: bool,
    /// The tokens of each cached prefix, by its digest.
    cache: HashMap<String, u64>,
}

#[derive(Debug, Default, Clone, Copy)]
pub struct Billed {
    pub plain: u64,
    pub read: u64,
    pub written: u64,
    pub output: u64,
}

impl Provider {
    fn sign(&self, signed: &Value) -> String {
        digest(&json!([self.account, signed]))
    }

    fn bill(&mut self, total: u64, read: u64, written: u64) {
        self.billed.plain += total - read - written;
        self.billed.read += read;
        self.billed.written += written;
        self.billed.output += OUTPUT_TOKENS;
    }
}

fn digest(value: &Value) -> String {
    hex::encode(Sha256::digest(value.to_string()))
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn word(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn require(holds: bool, words: &str) -> Result<(), Refusal> {
    if holds {
        return Ok(());
    }
    Err((400, words.to_string()))
}

/// `known` are the names of the fields, between spaces.
fn only_fields(object: &Value, known: &str) -> Result<(), Refusal> {
    for field in object.as_object().unwrap().keys() {
        let is_known = known.split_whitespace().any(|each| each == field);
        require(is_known, &format!("Unknown parameter: '{field}'."))?;
    }
    Ok(())
}

fn is_name(name: &Value) -> bool {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
    (1..=64).contains(&word(name).len()) && word(name).chars().all(is_plain)
}

/// The digest and the tokens of each prefix of a prompt.
fn prefixes(prompt: &[Value]) -> Vec<(String, u64)> {
    let prefix = |end: usize| {
        let prefix = json!(prompt[..end]);
        (digest(&prefix), prefix.to_string().len() as u64 / 4)
    };
    (1..=prompt.len()).map(prefix).collect()
}

impl Native {
    pub fn saying(
        api: &'static str,
        script: impl Fn(&Turn) -> Value + Send + Sync + 'static,
    ) -> Native {
        let provider = Arc::new(Mutex::new(Provider::default()));
        let shared = provider.clone();
        let url = http::listen(move |incoming, body| {
            if incoming.url() != format!("/v1/{api}") {
                return http::reply(404, "", &[]);
            }
            let request: Value = serde_json::from_slice(&body).unwrap();
            let mut provider = shared.lock().unwrap();
            let read = match api {
                "messages" => messages::read(&provider, incoming, &request),
                _ => responses::read(&provider, &request),
            };
            let conversation = match read {
                Ok(conversation) => conversation,
                Err((status, words)) => {
                    let error = json!({"type": "invalid_request_error", "message": words});
                    provider.refusals.push(words);
                    return http::reply(status, json!({"error": error}).to_string(), &[]);
                }
            };
            let tools = list(&request["tools"]).iter();
            let tools: Value = tools.map(|tool| json!({"function": tool})).collect();
            let said = script(&Turn {
                request: json!({"messages": conversation, "tools": tools}),
                number: provider.requests.len(),
            });
            let mut seen = request.clone();
            seen["key"] = json!([
                http::header(incoming, "x-api-key"),
                http::header(incoming, "authorization")
            ]);
            provider.requests.push(seen);
            if let Some(status) = said["instead"][0].as_u64() {
                return http::reply(status as u16, said["instead"][1].to_string(), &[]);
            }
            let reply = match api {
                "messages" => messages::reply(&mut provider, &request, &said),
                _ => responses::reply(&mut provider, &request, &said),
            };
            http::reply(200, reply.to_string(), &[])
        });
        Native { api, url, provider }
    }

    pub fn diligent(api: &'static str, searches: usize) -> Native {
        Native::saying(api, move |turn| turn.diligent(searches))
    }

    pub fn provider(&self) -> MutexGuard<'_, Provider> {
        self.provider.lock().unwrap()
    }

    /// For each request that it took, how many pieces of reasoning came back in it.
    pub fn reasoning_sent_back(&self) -> Vec<usize> {
        let count = |request: &Value| {
            let text = request.to_string();
            text.matches("\"signature\":").count() + text.matches("\"encrypted_content\":").count()
        };
        self.provider().requests.iter().map(count).collect()
    }

    /// A manifest's inline table for this model. It is free, unless `more` has a price.
    pub fn table(&self, more: &str) -> String {
        let mut keys = vec![
            format!("api = \"{}\"", self.api),
            format!("base_url = \"{}/v1\"", self.url),
            "model = \"scripted\"".to_string(),
        ];
        if !more.contains("price") {
            keys.push("price = { input = 0.0, output = 0.0 }".into());
        }
        if !more.is_empty() {
            keys.push(more.to_string());
        }
        format!("{{ {} }}", keys.join(", "))
    }

    /// The manifest's lines for a round of this model, with one request at a time.
    pub fn evaluator(&self, more: &str) -> String {
        format!("concurrency = 1\nevaluator = {}\n", self.table(more))
    }
}
