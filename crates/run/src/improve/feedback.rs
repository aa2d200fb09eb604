//! The file that tells a proposer how the best version did on the training rows. `docs/campaigns.md` specifies it.

use locarena_bundle::score::Measures;
use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::{Value, json};

use super::Campaign;
use super::trial::{Played, rows_with_ids};
use locarena_base::record::{Cause, Cell, Metric, Miss, Outcome, Row, Step};
use locarena_base::text;
use locarena_bundle::transcripts::{CellLog, Transcripts};
use locarena_bundle::verdict::row_mean;
use locarena_report::misses::{GoldFile, gold_files};

const FORMAT_VERSION: u32 = 1;
const MAX_REPORT_CHARS: usize = 8000;
const MAX_REPLY_CHARS: usize = 2000;
/// In the sentences. The lists beside them are whole.
const MAX_FILES_NAMED: usize = 3;

#[derive(Serialize)]
struct RowFeedback {
    id: String,
    repo: String,
    report: String,
    score: Option<f64>,
    /// The first attempt, in sentences.
    feedback: String,
    gold_files: Vec<String>,
    gold_symbols: Option<Vec<String>>,
    attempts: Vec<Attempt>,
}

#[derive(Serialize)]
struct Attempt {
    outcome: Outcome,
    cause: Option<Cause>,
    files: Vec<String>,
    symbols: Option<Vec<String>>,
    metrics: BTreeMap<Metric, Option<f64>>,
    tokens: u64,
    /// The gold files that the answer lacks, or has below a wrong one.
    misses: Vec<GoldFile>,
    calls: Vec<Value>,
    fault: Option<String>,
    stderr: String,
}

impl Campaign {
    pub(super) fn feedback(&self, generation: u32, best: &Played) -> Value {
        let transcripts = Transcripts::under(&self.plan.evidence());
        let mut rows = Vec::new();
        for row in rows_with_ids(&self.plan, &self.record.split.training) {
            if let Some(cells) = best.0.get(&row.id) {
                rows.push(RowFeedback::of(row, cells, &transcripts));
            }
        }
        rows.sort_by(|a, b| a.score.unwrap_or(1.0).total_cmp(&b.score.unwrap_or(1.0)));
        let manifest = &self.plan.round.manifest;
        json!({
            "format_version": FORMAT_VERSION,
            "generation": generation,
            "generations": manifest.improve.generations_to_run(),
            "objective": manifest.weights(),
            "score": best.score(),
            "history": self.record.generations,
            "rows": rows,
        })
    }
}

impl RowFeedback {
    fn of(row: Row, cells: &[Cell], transcripts: &Transcripts) -> RowFeedback {
        let attempt = |cell: &Cell| {
            let log = transcripts.of(cell).map(|transcript| transcript.log);
            Attempt::of(cell, log.unwrap_or_default())
        };
        let attempts: Vec<Attempt> = cells.iter().map(attempt).collect();
        RowFeedback {
            id: row.id,
            repo: row.repo,
            report: text::cut(&row.issue, MAX_REPORT_CHARS),
            score: row_mean(cells, Metric::Objective),
            feedback: attempts[0].in_words(),
            gold_files: cells[0].placed.gold_files.clone(),
            gold_symbols: cells[0].placed.gold_symbols.clone(),
            attempts,
        }
    }
}

impl Attempt {
    fn of(cell: &Cell, log: CellLog) -> Attempt {
        let mut misses = gold_files(Measures::TODAY, cell, Some(&log.steps));
        misses.retain(|gold| gold.rank.is_none() || !gold.outranked_by.is_empty());
        let mut calls = Vec::new();
        for call in log.steps.iter().filter_map(Step::as_call) {
            let mut arguments = call.arguments.clone();
            text::map_strings(&mut arguments, &|value| text::cut(value, MAX_REPLY_CHARS));
            calls.push(json!({
                "tool": call.tool,
                "arguments": arguments,
                "reply": text::cut(&call.reply, MAX_REPLY_CHARS),
                "is_error": call.is_error,
            }));
        }
        Attempt {
            outcome: cell.outcome,
            cause: cell.cause,
            files: cell.placed.files.clone(),
            symbols: cell.placed.symbols.clone(),
            metrics: cell.metrics.clone(),
            tokens: cell.usage.tokens(),
            misses,
            calls,
            fault: log.fault,
            stderr: text::cut(&log.stderr, MAX_REPLY_CHARS),
        }
    }

    fn in_words(&self) -> String {
        let mut sentences = Vec::new();
        if let Some(cause) = self.cause {
            sentences.push(format!("There was no answer ({cause})."));
        } else if self.misses.is_empty() {
            sentences.push("The files to fix came first.".into());
        }
        sentences.extend(self.misses.iter().take(MAX_FILES_NAMED).map(describe));
        if self.tokens > 0 {
            let calls = text::count(self.calls.len(), "call");
            sentences.push(format!(
                "The model made {calls}, and used {} tokens.",
                self.tokens
            ));
        }
        sentences.join(" ")
    }
}

fn describe(gold: &GoldFile) -> String {
    let path = &gold.path;
    let mut sentence = match (gold.rank, gold.reason) {
        (Some(rank), _) => format!("{path} had to be fixed, and was at rank {rank}"),
        (None, Some(Miss::PassedOver)) => {
            format!("{path} had to be fixed; a reply showed it, but the answer lacks it")
        }
        (None, Some(Miss::NotAsked)) => {
            format!("{path} had to be fixed, and the model never called this server")
        }
        (None, Some(Miss::NeverShown)) => format!("{path} had to be fixed, and no reply showed it"),
        (None, _) => format!("{path} had to be fixed"),
    };
    let wrong = gold.outranked_by.iter().take(MAX_FILES_NAMED);
    let wrong: Vec<&str> = wrong.map(|file| file.path.as_str()).collect();
    if !wrong.is_empty() {
        sentence += &format!("; ahead of it were {}", wrong.join(", "));
    }
    sentence + "."
}
