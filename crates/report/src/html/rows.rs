//! Each row with its answers and transcripts, as JSON for the page's script.

use serde_json::{Value, json};

use super::script_safe;
use super::transcript::{self, MAX_ENTRY_CHARS};
use locarena_base::record::{Cell, Metric};
use locarena_base::text::cut;
use locarena_bundle::Bundle;
use locarena_bundle::transcripts::{StoredTranscript, Transcripts};

/// Shared among the cells, so that the page opens quickly however many there are.
const TRANSCRIPT_CHARS: usize = 5 << 20;
const MIN_CELL_CHARS: usize = 2000;

/// Rows are written one by one, since a tree of all of them would be the run's peak in memory.
pub fn of(bundle: &Bundle, transcripts: &Transcripts) -> Vec<String> {
    let grid = bundle.grid();
    let cell_chars = (TRANSCRIPT_CHARS / grid.cells.len()).max(MIN_CELL_CHARS);
    let rows_with_transcripts = TRANSCRIPT_CHARS / cell_chars * grid.rows.len() / grid.cells.len();
    let mut rows = Vec::new();
    for at in 0..grid.rows.len() {
        let transcripts = (at < rows_with_transcripts).then_some(transcripts);
        rows.push(script_safe(row_json(bundle, at, transcripts, cell_chars)));
    }
    rows
}

fn row_json(
    bundle: &Bundle,
    at: usize,
    transcripts: Option<&Transcripts>,
    cell_chars: usize,
) -> Value {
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
                report = Some(cut(&transcript.report, cell_chars.min(MAX_ENTRY_CHARS)));
            }
            attempts.push(cell_json(bundle, cell, transcript.as_ref(), cell_chars));
        }
        cells.push(attempts);
    }

    let row = &grid.rows[at];
    let gold = &grid.attempts_of(at, 0)[0].placed;
    let results = &bundle.findings.rows[at].contestants;
    let in_order = || grid.contestants.iter().map(|name| &results[name]);
    json!({
        "id": row.id,
        "repository": row.repo.to_lowercase(),
        "language": row.language,
        "category": row.category,
        "hasGraph": row.random_proximity.is_some(),
        "issueHop": row.issue_hop,
        "report": report,
        "gold": gold.gold_files,
        "goldSymbols": gold.gold_symbols,
        "scores": Vec::from_iter(in_order().map(|result| result.objective)),
        "gains": Vec::from_iter(in_order().map(|result| result.difference)),
        "cells": cells,
    })
}

fn cell_json(
    bundle: &Bundle,
    cell: &Cell,
    transcript: Option<&StoredTranscript>,
    cell_chars: usize,
) -> Value {
    let measures = bundle.measures();
    let placed = &cell.placed;
    let hops_to_nearest_gold: Option<Vec<_>> = placed
        .hops
        .as_ref()
        .map(|hops| hops.iter().map(|to_each| to_each.iter().min()).collect());
    let entries =
        transcript.map(|stored| transcript::entries(measures, cell, &stored.log, cell_chars));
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
        "misses": measures.missed_in(cell),
        "transcript": entries,
    })
}
