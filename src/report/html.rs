//! The HTML report: one file that needs no network. Its script builds the charts and the grid from embedded JSON.

use anyhow::Result;
use include_dir::{Dir, include_dir};
use serde::Serialize;
use serde_json::{Value, json};

use super::{sections, summary, warnings};
use crate::bundle::Bundle;
use crate::bundle::transcripts::{StoredTranscript, Transcripts};
use crate::provider::chat::Message;
use crate::record::{Cell, Metric, ModelStep, ScoringVersion, Step};
use crate::score;
use crate::support::text::{cut, map_strings, printable, word};
use crate::verdict::Standing;

static TEMPLATES: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/src/report/page");

/// Shared among the cells, so that the page opens quickly however many there are.
const TRANSCRIPT_CHARS: usize = 5 << 20;
const MIN_CELL_CHARS: usize = 2000;
const MAX_STEP_CHARS: usize = 12_000;

/// Templates named `.html` and `.xml` escape every value.
pub fn render(template: &str, context: impl Serialize) -> Result<String> {
    let mut templates = minijinja::Environment::new();
    templates.set_loader(|name| {
        Ok(TEMPLATES
            .get_file(name)
            .and_then(|file| file.contents_utf8())
            .map(String::from))
    });
    let template = templates.get_template(template)?;
    let rendered = template.render(minijinja::value::Serde(&context))?;
    Ok(visible(&rendered) + "\n")
}

/// Text without the characters that reorder a page, or that move the cursor of a terminal that prints it.
fn visible(text: &str) -> String {
    let direction_marks = ['\u{061C}', '\u{200E}', '\u{200F}'];
    printable(&text.replace("\r\n", "\n")).replace(direction_marks, "\u{FFFD}")
}

/// What the model wrote, then a line for each of its calls.
fn model_text(reply: &ModelStep) -> String {
    let message = Message::read(reply, ScoringVersion::LATEST, &mut Vec::new());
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

/// A title and a text for each step, and for how the server ended.
fn transcript_json(transcript: &StoredTranscript, cell_chars: usize) -> Value {
    let log = &transcript.log;
    let step_chars = (cell_chars / log.steps.len().max(1)).min(MAX_STEP_CHARS);
    let mut entries = Vec::new();
    for step in &log.steps {
        match step {
            Step::Model(reply) => {
                let title = format!("model, {} tokens", reply.usage.tokens());
                entries.push([title, cut(&model_text(reply), step_chars)]);
            }
            Step::Tool(call) => {
                let failed = if call.is_error { " failed" } else { "" };
                let title = if call.by_agent {
                    format!("the agent's own {}{failed}", call.tool)
                } else {
                    format!("{}{failed}, {} ms", call.tool, call.millis)
                };
                entries.push([title, cut(&call.reply, step_chars)]);
            }
        }
    }
    let fault = log.fault.as_deref().unwrap_or_default();
    let endnotes = [
        ("server fault", fault),
        ("stderr", &log.stderr),
        ("the agent's output", &log.agent_output),
    ];
    for (title, text) in endnotes {
        if !text.is_empty() {
            entries.push([title.into(), cut(text, step_chars)]);
        }
    }
    json!(entries)
}

fn cell_json(
    bundle: &Bundle,
    cell: &Cell,
    transcript: Option<&StoredTranscript>,
    cell_chars: usize,
) -> Value {
    let placed = &cell.placed;
    let hops_to_nearest_gold: Option<Vec<_>> = placed
        .hops
        .as_ref()
        .map(|hops| hops.iter().map(|to_each| to_each.iter().min()).collect());
    json!({
        "outcome": cell.outcome,
        "cause": cell.cause,
        "objective": cell.metric(Metric::Objective),
        "tokens": cell.usage.tokens(),
        "files": placed.files,
        "symbols": placed.symbols,
        "exists": placed.exists,
        "path": placed.graph_path,
        "hops": hops_to_nearest_gold,
        "misses": score::misses(bundle.metadata().scoring_version, cell),
        "transcript": transcript.map(|transcript| transcript_json(transcript, cell_chars)),
    })
}

/// One row's JSON. Rows are written one by one, since a tree of all of them would be the run's peak in memory.
fn row_json(
    bundle: &Bundle,
    at: usize,
    transcripts: Option<&Transcripts>,
    cell_chars: usize,
) -> String {
    let grid = bundle.grid();
    let mut report = None;
    let mut cells = Vec::new();
    for contestant in 0..grid.contestants.len() {
        let mut attempts = Vec::new();
        for cell in grid.attempts_of(at, contestant) {
            let transcript = transcripts.and_then(|transcripts| transcripts.of(cell));
            if report.is_none()
                && let Some(transcript) = &transcript
            {
                report = Some(cut(&transcript.report, cell_chars.min(MAX_STEP_CHARS)));
            }
            attempts.push(cell_json(bundle, cell, transcript.as_ref(), cell_chars));
        }
        cells.push(attempts);
    }

    let row = &grid.rows[at];
    let gold = &grid.attempts_of(at, 0)[0].placed;
    let result = &bundle.findings.rows[at];
    let gains: Vec<_> = grid
        .contestants
        .iter()
        .map(|name| bundle.findings.rows[at].contestants[name].difference)
        .collect();
    let scores: Vec<_> = grid
        .contestants
        .iter()
        .map(|name| result.contestants[name].objective)
        .collect();
    script_safe(json!({
        "id": row.id,
        "repo": row.repo,
        "language": row.language,
        "category": row.category,
        "report": report,
        "gold": gold.gold_files,
        "goldSymbols": gold.gold_symbols,
        "scores": scores,
        "gains": gains,
        "cells": cells,
    }))
}

/// JSON that can't close the script element that holds it, and whose text is safe for the script to show.
fn script_safe(mut value: Value) -> String {
    map_strings(&mut value, &visible);
    value
        .to_string()
        .replace('<', "\\u003c")
        .replace('>', "\\u003e")
}

fn contestant_json(standing: &Standing, is_imported: bool) -> Value {
    // What an imported answer took is unknown, and must not be drawn as nothing.
    let per_cell = |total: f64| (!is_imported).then(|| total / standing.cells as f64);
    let objective = &standing.metrics[&Metric::Objective];
    let reply_tokens: f64 = standing
        .tools
        .values()
        .map(|used| used.reply_tokens as f64)
        .sum();
    let millis = standing.timings.prepare_ms as f64 + standing.timings.tool_ms as f64;
    json!({
        "name": standing.name,
        "objective": objective.fraction.mean,
        "interval": objective.interval,
        "tokens": per_cell(standing.usage.tokens() as f64),
        "usd": standing.usage.cost_usd.and_then(per_cell),
        "replyTokens": per_cell(reply_tokens),
        "seconds": per_cell(millis / 1e3),
    })
}

/// What the charts are drawn from.
fn overview_json(bundle: &Bundle) -> Value {
    let standings = bundle.findings.standings.iter();
    let contestants: Value = standings
        .zip(bundle.settings().entrants())
        .map(|(standing, entrant)| contestant_json(standing, entrant.predictions.is_some()))
        .collect();
    json!({
        "hasModel": bundle.metadata().model.is_some(),
        "contestants": contestants,
        "comparisons": bundle.findings.comparisons,
    })
}

pub fn html(bundle: &Bundle, transcripts: &Transcripts) -> Result<String> {
    let grid = bundle.grid();
    let cell_chars = (TRANSCRIPT_CHARS / grid.cells.len()).max(MIN_CELL_CHARS);
    let rows_with_transcripts = TRANSCRIPT_CHARS / cell_chars * grid.rows.len() / grid.cells.len();
    let mut rows = Vec::new();
    for at in 0..grid.rows.len() {
        let transcripts = (at < rows_with_transcripts).then_some(transcripts);
        rows.push(row_json(bundle, at, transcripts, cell_chars));
    }
    let context = json!({
        "title": bundle.settings().id,
        "decision": word(&bundle.findings.decision()),
        "verdict": summary::verdict(bundle),
        "setting": summary::setting(bundle),
        "warnings": warnings::of(bundle),
        "sections": sections::of(bundle),
        "overview": script_safe(overview_json(bundle)),
        "rows": Value::from(rows),
    });
    render("report.html", context)
}
