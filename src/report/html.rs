//! The HTML report: one file that needs no network. Its script builds the charts and the grid from embedded JSON.

use anyhow::Result;
use include_dir::{Dir, include_dir};
use serde::Serialize;
use serde_json::{Value, json};

use super::{sections, summary};
use crate::bundle::Bundle;
use crate::bundle::transcripts::{StoredTranscript, Transcripts};
use crate::provider::chat::Message;
use crate::record::{Cell, Metric, Step};
use crate::score;
use crate::support::text::{cut, word};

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
    Ok(templates
        .get_template(template)?
        .render(minijinja::value::Serde(&context))?
        + "\n")
}

fn transcript(found: &StoredTranscript, max_chars: usize) -> Value {
    let (saved, max_chars) = (
        &found.log,
        (max_chars / found.log.steps.len().max(1)).min(MAX_STEP_CHARS),
    );
    let steps = saved.steps.iter().map(|step| match step {
        Step::Model(reply) => {
            let message = Message::read(&reply.message, &mut Vec::new());
            let calls = message
                .calls
                .iter()
                .map(|call| format!("{} {}", call.name, json!(call.arguments.as_ref().ok())));
            let said: Vec<String> = std::iter::once(message.content.clone())
                .chain(calls)
                .filter(|part| !part.is_empty())
                .collect();
            [
                format!("model, {} tokens", reply.usage.tokens()),
                cut(&said.join("\n"), max_chars),
            ]
        }
        Step::Tool(call) => [
            format!(
                "{}{}, {} ms",
                call.tool,
                if call.is_error { " failed" } else { "" },
                call.millis
            ),
            cut(&call.reply, max_chars),
        ],
    });
    let endings = [
        ("server fault", saved.fault.as_deref().unwrap_or_default()),
        ("stderr", &saved.stderr),
    ];
    json!(
        steps
            .chain(
                endings
                    .into_iter()
                    .filter(|(_, text)| !text.is_empty())
                    .map(|(title, text)| [title.into(), cut(text, max_chars)])
            )
            .collect::<Vec<_>>()
    )
}

/// One row's JSON. Rows are written one by one, since a tree of all of them would be the run's peak in memory.
fn row_json(
    bundle: &Bundle,
    at: usize,
    transcripts: Option<&Transcripts>,
    cell_chars: usize,
) -> String {
    let (grid, mut report) = (bundle.grid(), None);
    let mut cell_json = |cell: &Cell| {
        let (placed, found) = (&cell.placed, transcripts.and_then(|all| all.of(cell)));
        report = report.take().or(found
            .as_ref()
            .map(|found| cut(&found.report, cell_chars.min(MAX_STEP_CHARS))));
        json!({
            "outcome": cell.outcome, "cause": cell.cause, "objective": cell.metric(Metric::Objective), "tokens": cell.usage.tokens(),
            "files": placed.files, "symbols": placed.symbols, "exists": placed.exists, "path": placed.graph_path,
            "hops": placed.hops.as_ref().map(|hops| hops.iter().map(|to| to.iter().min()).collect::<Vec<_>>()),
            "misses": score::misses(bundle.metadata().scoring_version, cell),
            "transcript": found.map(|found| transcript(&found, cell_chars)),
        })
    };
    let cells: Vec<Vec<Value>> = (0..grid.contestants.len())
        .map(|c| grid.attempts_of(at, c).iter().map(&mut cell_json).collect())
        .collect();
    let (row, gold, result) = (
        &grid.rows[at],
        &grid.attempts_of(at, 0)[0].placed,
        &bundle.findings.rows[at],
    );
    let scores: Vec<_> = grid
        .contestants
        .iter()
        .map(|name| result.contestants[name].objective)
        .collect();
    script_safe(&json!({
        "id": row.id, "repo": row.repo, "language": row.language, "category": row.category, "report": report,
        "gold": gold.gold_files, "goldSymbols": gold.gold_symbols, "scores": scores, "cells": cells,
    }))
}

/// JSON that can't close the script element that holds it.
fn script_safe(value: &Value) -> String {
    value
        .to_string()
        .replace('<', "\\u003c")
        .replace('>', "\\u003e")
}

pub fn html(bundle: &Bundle, transcripts: &Transcripts) -> Result<String> {
    let (grid, findings) = (bundle.grid(), &bundle.findings);
    let cell_chars = (TRANSCRIPT_CHARS / grid.cells.len()).max(MIN_CELL_CHARS);
    let rows_with_transcripts = TRANSCRIPT_CHARS / cell_chars * grid.rows.len() / grid.cells.len();
    let rows: Vec<String> = (0..grid.rows.len())
        .map(|at| {
            row_json(
                bundle,
                at,
                Some(transcripts).filter(|_| at < rows_with_transcripts),
                cell_chars,
            )
        })
        .collect();
    let contestants = findings.standings.iter().zip(bundle.settings().entrants()).map(|(standing, entrant)| {
        // What an imported answer took is unknown, and must not be drawn as nothing.
        let per_cell = |total: f64| entrant.predictions.is_none().then(|| total / standing.cells as f64);
        let (objective, timings) = (&standing.metrics[&Metric::Objective], standing.timings);
        json!({
            "name": standing.name, "objective": objective.fraction.mean, "interval": objective.interval,
            "tokens": per_cell(standing.usage.tokens() as f64), "usd": standing.usage.cost_usd.and_then(per_cell),
            "replyTokens": per_cell(standing.tools.values().map(|used| used.reply_tokens as f64).sum()),
            "seconds": per_cell((timings.prepare_ms as f64 + timings.tool_ms as f64) / 1e3),
        })
    });
    let overview = json!({"hasModel": bundle.metadata().model.is_some(), "contestants": contestants.collect::<Value>(), "comparisons": findings.comparisons});
    let context = json!({
        "title": bundle.settings().id,
        "decision": word(&findings.decision()),
        "verdict": summary::verdict(bundle),
        "setting": summary::setting(bundle),
        "warnings": summary::warnings(bundle),
        "sections": sections::of(bundle),
        "overview": script_safe(&overview),
        "rows": Value::from(rows),
    });
    render("report.html", context)
}
