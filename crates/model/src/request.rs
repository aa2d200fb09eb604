//! What a model is asked. It has the shape of a chat completion's request, and `wire` writes it for each API.

use std::collections::BTreeMap;

use serde_json::Value;

use locarena_base::record::RequestBytes;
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
    pub(super) fn bytes_by_part(&self) -> RequestBytes {
        let (opening, later) = self.messages.split_at(self.opening);
        let mut bytes = RequestBytes {
            tool_definitions: text::json_bytes(&self.tools),
            prompt: opening.iter().map(text_bytes).sum(),
            ..RequestBytes::default()
        };
        for message in later {
            let part = match message["role"].as_str() {
                Some("assistant") => &mut bytes.output,
                Some("tool") => &mut bytes.replies,
                _ => &mut bytes.prompt,
            };
            *part += text_bytes(message);
        }
        bytes
    }

    /// Without the reasoning that is carried over, whose encrypted size says nothing of its tokens.
    pub(super) fn plain_bytes(&self) -> usize {
        text::json_bytes(&[self.messages, self.tools])
    }
}

/// Calls `visit` with each string that a model reads. Sealed reasoning is left out, since its size says nothing of its tokens.
pub(super) fn for_each_text(value: &Value, visit: &mut impl FnMut(&str)) {
    const SEALED: [&str; 3] = ["signature", "encrypted_content", "thoughtSignature"];
    match value {
        Value::String(text) => visit(text),
        Value::Array(items) => items.iter().for_each(|item| for_each_text(item, visit)),
        Value::Object(fields) => {
            let read = fields
                .iter()
                .filter(|(key, _)| !SEALED.contains(&key.as_str()));
            read.for_each(|(_, field)| for_each_text(field, visit));
        }
        _ => {}
    }
}

pub(super) fn text_bytes(value: &Value) -> usize {
    let mut bytes = 0;
    for_each_text(value, &mut |text| bytes += text.len());
    bytes
}
