//! Refuses an objective that no row of the round can have. Such a round would end in ties over no rows.

use anyhow::Result;

use locarena_base::error::refuse;
use locarena_base::record::{Answer, Metric, Row};
use locarena_config::Round;
use locarena_graph::Grammar;
use locarena_rows::dataset::predictions;

const EVERY_EVALUATOR_NAMES_SYMBOLS: bool = true;

pub fn check(round: &Round, rows: &[Row]) -> Result<()> {
    let mut reasons = Vec::new();
    let weights = round.manifest.weights();
    let weighed = weights.iter().filter(|(_, weight)| **weight > 0.0);
    let metrics: Vec<Metric> = weighed
        .filter_map(|(name, _)| Metric::named(name))
        .collect();
    for metric in metrics {
        let Some(reason) = what_is_lacking(metric, round, rows)? else {
            return Ok(());
        };
        reasons.push(format!("`{metric}` needs {reason}"));
    }
    let fault = format!(
        "this [objective] can't be measured on any row: {}. Add a metric of files, such as \
         `average_precision`",
        reasons.join("; ")
    );
    refuse!(round.source.complaint("objective", &fault))
}

/// What `metric` needs and the round lacks. A metric counts on a row only if every contestant has it.
fn what_is_lacking(metric: Metric, round: &Round, rows: &[Row]) -> Result<Option<&'static str>> {
    let is_in_graph = |row: &Row| {
        row.gold_files
            .iter()
            .any(|path| Grammar::of(path).is_some())
    };
    let has_imports = round
        .manifest
        .all_contestants()
        .any(|contestant| contestant.predictions.is_some());
    let (is_there, need) = match metric {
        Metric::Proximity => (
            rows.iter().any(is_in_graph),
            "a gold file in one of the graph's languages",
        ),
        Metric::Efficiency => (
            round.abilities().uses_model && !has_imports,
            "a model behind every contestant",
        ),
        _ if metric.is_of_symbols() => (
            rows.iter()
                .any(|row| row.gold_symbols.is_some() || (row.patch.is_some() && is_in_graph(row)))
                && can_all_name(round, EVERY_EVALUATOR_NAMES_SYMBOLS, |answer| {
                    answer.symbols.is_some()
                })?,
            "a row with a patch, and answers with symbols",
        ),
        Metric::LinePrecision | Metric::LineF1 => (
            rows.iter()
                .any(|row| row.patch.is_some() || row.gold_spans.is_some())
                && can_all_name(round, round.abilities().names_lines, |answer| {
                    answer.spans.is_some()
                })?,
            "a row with a patch or `gold_spans`, and answers with spans, which one search call doesn't give",
        ),
        _ => return Ok(None),
    };
    Ok((!is_there).then_some(need))
}

/// Whether every contestant can name something finer than a file. `names_it` tells that of an imported answer.
fn can_all_name(round: &Round, evaluator_can: bool, names_it: fn(&Answer) -> bool) -> Result<bool> {
    for contestant in round.manifest.all_contestants() {
        let can = match &contestant.predictions {
            Some(_) => predictions::read(round, contestant)?.values().any(names_it),
            None => evaluator_can,
        };
        if !can {
            return Ok(false);
        }
    }
    Ok(true)
}
