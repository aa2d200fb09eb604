//! A cell's transcript, as the page shows it. Steps have the numbers that `show` gives them.

use locarena_bundle::score::Measures;
use serde::Serialize;
use serde_json::json;

use crate::misses::{self, Appearance};
use crate::turns::turns;
use locarena_base::record::{Cell, ModelStep, ToolStep};
use locarena_base::table::grouped;
use locarena_base::text::cut;
use locarena_bundle::transcripts::CellLog;
use locarena_model::chat::Message;

pub const MAX_ENTRY_CHARS: usize = 12_000;

/// A reply of the model, a tool's reply, or a note on how the server ended.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct TranscriptItem {
    title: String,
    text: String,
    /// The gold files that no earlier reply showed, and this one did, though maybe past its cut.
    first_shows: Vec<String>,
}

/// The entries share `cell_chars`.
pub fn entries(
    measures: &Measures,
    cell: &Cell,
    log: &CellLog,
    cell_chars: usize,
) -> Vec<TranscriptItem> {
    let entry_chars = (cell_chars / log.steps.len().max(1)).min(MAX_ENTRY_CHARS);
    let entry = |title: String, text: &str| TranscriptItem {
        title,
        text: cut(text, entry_chars),
        first_shows: Vec::new(),
    };
    let gold = misses::gold_files(measures, cell, Some(&log.steps));

    let mut entries = Vec::new();
    for turn in turns(&log.steps) {
        let step = turn.number;
        if let Some(reply) = turn.reply {
            let tokens = grouped(reply.usage.tokens());
            let title = format!("Step {step}: the model, {tokens} tokens");
            entries.push(entry(title, &model_text(reply)));
        }
        for (at, call) in turn.calls.iter().enumerate() {
            let title = format!("Step {step}: {}", call_title(call));
            let is_here = |first: &Appearance| first.step == step && first.call == at;
            let first_shows = gold
                .iter()
                .filter(|file| file.first_appeared.as_ref().is_some_and(is_here))
                .map(|file| file.path.clone());
            entries.push(TranscriptItem {
                first_shows: first_shows.collect(),
                ..entry(title, &call.reply)
            });
        }
    }

    let endnotes = [
        ("Why the server failed", log.fault.as_deref().unwrap_or("")),
        ("The server's stderr", &log.stderr),
        ("The agent's output", &log.agent_output),
    ];
    for (title, text) in endnotes {
        if !text.is_empty() {
            entries.push(entry(title.into(), text));
        }
    }
    entries
}

fn call_title(call: &ToolStep) -> String {
    let ending = if call.is_error { "failed" } else { "replied" };
    if call.by_agent {
        return format!("the agent's own {} {ending}", call.tool);
    }
    format!("{} {ending} in {} ms", call.tool, grouped(call.millis))
}

/// What the model wrote, then a line for each of its calls.
fn model_text(reply: &ModelStep) -> String {
    let message = Message::read(reply, &mut Vec::new());
    let mut lines = Vec::new();
    if !message.content.is_empty() {
        lines.push(message.content);
    }
    for call in &message.calls {
        let arguments = json!(call.arguments.as_ref().ok());
        lines.push(format!("{} {arguments}", call.name));
    }
    lines.join("\n")
}
