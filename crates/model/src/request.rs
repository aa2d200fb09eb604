//! What a model is asked. It has the shape of a chat completion's request, and `wire` writes it for each API.

use std::collections::BTreeMap;

use serde_json::Value;

use locarena_base::text;

#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub messages: &'a [Value],
    /// How many of `messages` set the task: the prompt, any worked examples, and then the task itself.
    pub opening: usize,
    /// The model's messages as it sent them, by their place in `messages`.
    pub originals: &'a BTreeMap<usize, Value>,
    pub tools: &'a [Value],
    pub seed: u64,
    pub max_output_tokens: u64,
    /// The provider's count for the conversation's previous request.
    pub earlier_input_tokens: Option<u64>,
    /// Whether a further request is likely. If not, writing this one to a cache would only cost more.
    pub goes_on: bool,
}

impl Request<'_> {
    /// Without the reasoning that is carried over, whose encrypted size says nothing of its tokens.
    pub(super) fn plain_bytes(&self) -> usize {
        text::json_bytes(&[self.messages, self.tools])
    }
}
