//! When a preset's own API gives way to chat completions.
//!
//! The first release spoke only chat. A manifest that was written for that must mean what it meant then.

use serde_json::Value;

use super::{Api, Evaluator, EvaluatorKind, Manifest};
use crate::record::ScoringVersion;

/// Neither Messages nor Responses takes these.
const CHAT_FIELDS: &[&str] = &[
    "frequency_penalty",
    "logit_bias",
    "logprobs",
    "modalities",
    "prediction",
    "presence_penalty",
    "response_format",
    "seed",
    "stop",
    "web_search_options",
];
/// Anthropic's chat endpoint takes these too, and Messages doesn't.
const OPENAI_FIELDS: &[&str] = &[
    "parallel_tool_calls",
    "prompt_cache_key",
    "reasoning_effort",
    "store",
    "top_logprobs",
    "user",
    "verbosity",
];

/// `written` is the same manifest, without its presets.
pub fn settle(manifest: &mut Manifest, written: &Manifest) {
    let as_written = std::iter::once(&written.evaluator).chain(&written.judges);
    for (evaluator, written) in manifest.models_mut().zip(as_written) {
        // An agent speaks one API, wherever it is sent.
        if evaluator.kind() == EvaluatorKind::Agent {
            continue;
        }
        // Naming the default must not make another run of it.
        evaluator.api.take_if(|api| *api == Api::Chat);
        if written.api.is_none() {
            evaluator
                .api
                .take_if(|api| is_written_for_chat(written, *api));
            evaluator.api_of_preset = evaluator.api;
        }
    }
}

/// Version 1's results are those of chat completions.
pub fn follow_scoring(manifest: &mut Manifest, scoring: ScoringVersion) {
    for evaluator in manifest.models_mut() {
        if let Some(api) = evaluator.api_of_preset {
            evaluator.api = (scoring > ScoringVersion::V1).then_some(api);
        }
    }
}

fn is_written_for_chat(written: &Evaluator, api: Api) -> bool {
    let mut extra = written.extra_body.iter();
    !written.base_url.is_empty() || extra.any(|(field, value)| needs_chat(api, field, value))
}

fn needs_chat(api: Api, field: &str, value: &Value) -> bool {
    if field == "tool_choice" {
        return value.get("function").is_some() || api == Api::Messages && value.is_string();
    }
    CHAT_FIELDS.contains(&field) || api == Api::Messages && OPENAI_FIELDS.contains(&field)
}
