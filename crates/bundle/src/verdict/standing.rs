//! One contestant's means and totals.

use crate::score::Measures;
use std::collections::BTreeMap;

use serde::Serialize;

use super::statistics::{student, variance, wilson};
use super::{Grid, row_mean};
use crate::score::{mean, sum};
use locarena_base::record::{Cause, Cell, Metric, Miss, Outcome, Scale, Timings, ToolUse, Usage};

/// An attempt passes when this is 1.
pub const PASS_METRIC: Metric = Metric::FileAccAt5;

/// A mean over rows, with its numerator and denominator.
#[derive(Serialize)]
pub struct Fraction {
    pub mean: Option<f64>,
    pub sum: f64,
    pub rows: usize,
}

impl Fraction {
    pub fn of(values: impl IntoIterator<Item = f64>) -> Fraction {
        let values: Vec<f64> = values.into_iter().collect();
        Fraction {
            mean: mean(values.iter().copied()),
            sum: sum(values.iter().copied()),
            rows: values.len(),
        }
    }
}

#[derive(Serialize)]
pub struct Summary {
    #[serde(flatten)]
    pub fraction: Fraction,
    /// The share of rows on which the metric is not null.
    pub coverage: f64,
    pub interval: Option<[f64; 2]>,
    /// Between attempts at one row, averaged over rows.
    pub attempt_variance: Option<f64>,
}

#[derive(Serialize)]
pub struct Standing {
    #[serde(skip)]
    pub name: String,
    pub cells: usize,
    pub metrics: BTreeMap<Metric, Summary>,
    pub outcomes: BTreeMap<Outcome, usize>,
    pub causes: BTreeMap<Cause, usize>,
    #[serde(serialize_with = "Usage::as_stored")]
    pub usage: Usage,
    pub tool_calls: u64,
    pub tool_errors: u64,
    pub tools: BTreeMap<String, ToolUse>,
    /// Sums over the cells.
    pub timings: Timings,
    /// Gold files that weren't in an answer, by the reason.
    pub misses: BTreeMap<Miss, usize>,
    /// The mean objective of the first attempts, of the second, and so on.
    pub attempt_means: Vec<Option<f64>>,
    /// By k: the chance that one of k attempts passes.
    pub pass_at_k: BTreeMap<usize, Fraction>,
    pub all_attempts_pass: Fraction,
}

impl Standing {
    pub fn of(grid: Grid<'_>, at: usize, measures: &Measures) -> Standing {
        let rows: Vec<&[Cell]> = grid.by_row(at).collect();
        let cells = || rows.iter().copied().flatten();
        let total = |part: fn(&Cell) -> u64| cells().map(part).fold(0, u64::saturating_add);
        let failed_attempts: Vec<usize> = rows
            .iter()
            .map(|row| row.len() - attempts_passed(row))
            .collect();

        let mut tools = BTreeMap::<String, ToolUse>::new();
        for (name, used) in cells().flat_map(|cell| &cell.tools) {
            tools.entry(name.clone()).or_default().add(*used);
        }
        let attempt_mean = |attempt: usize| {
            mean(
                rows.iter()
                    .filter_map(|row| row[attempt].metric(Metric::Objective)),
            )
        };
        let misses = cells()
            .flat_map(|cell| measures.missed_in(cell))
            .map(|(_, miss)| miss);
        let outcomes = [Outcome::Answered, Outcome::NoAnswer, Outcome::ServerFailed];
        Standing {
            name: grid.contestants[at].clone(),
            cells: cells().count(),
            metrics: measures
                .metrics
                .iter()
                .map(|metric| (*metric, summarize(&rows, *metric)))
                .collect(),
            outcomes: tally(cells().map(|cell| cell.outcome), &outcomes),
            causes: tally(cells().filter_map(|cell| cell.cause), &[]),
            usage: cells().map(|cell| cell.usage).sum(),
            tool_calls: total(|cell| cell.tool_calls),
            tool_errors: total(|cell| cell.tool_errors),
            tools,
            timings: Timings {
                prepare_ms: total(|cell| cell.timings.prepare_ms),
                tool_ms: total(|cell| cell.timings.tool_ms),
                model_ms: total(|cell| cell.timings.model_ms),
            },
            misses: tally(misses, measures.misses),
            attempt_means: (0..grid.attempts).map(attempt_mean).collect(),
            pass_at_k: pass_at_k(&failed_attempts, grid.attempts),
            all_attempts_pass: Fraction::of(
                failed_attempts.iter().map(|failed| f64::from(*failed == 0)),
            ),
        }
    }

    pub fn mean(&self, metric: Metric) -> Option<f64> {
        self.metrics.get(&metric)?.fraction.mean
    }

    pub fn server_failures(&self) -> usize {
        self.outcomes[&Outcome::ServerFailed]
    }
}

pub fn attempts_passed(attempts: &[Cell]) -> usize {
    attempts
        .iter()
        .filter(|cell| cell.metric(PASS_METRIC) == Some(1.0))
        .count()
}

/// How often each key comes. Those in `always` are listed even if they never do.
fn tally<K: Ord + Clone>(keys: impl Iterator<Item = K>, always: &[K]) -> BTreeMap<K, usize> {
    let mut counts: BTreeMap<K, usize> = always.iter().map(|key| (key.clone(), 0)).collect();
    for key in keys {
        *counts.entry(key).or_default() += 1;
    }
    counts
}

fn summarize(rows: &[&[Cell]], metric: Metric) -> Summary {
    let means: Vec<f64> = rows
        .iter()
        .filter_map(|attempts| row_mean(attempts, metric))
        .collect();
    let spread = |attempts: &&[Cell]| {
        let values: Vec<f64> = attempts
            .iter()
            .filter_map(|cell| cell.metric(metric))
            .collect();
        variance(&values)
    };
    let fraction = Fraction::of(means.iter().copied());
    let interval = match metric.scale() {
        Scale::Rate => fraction.mean.map(|rate| wilson(rate, means.len())),
        Scale::Share => student(&means, 1.0),
        Scale::Distance | Scale::Count => student(&means, f64::MAX),
    };
    Summary {
        fraction,
        coverage: means.len() as f64 / rows.len() as f64,
        interval,
        attempt_variance: mean(
            rows.iter()
                .filter(|attempts| attempts.len() > 1)
                .filter_map(spread),
        ),
    }
}

/// The unbiased estimate: the chance that k of a row's attempts, drawn without replacement, don't all fail.
fn pass_at_k(failed_attempts: &[usize], attempts: usize) -> BTreeMap<usize, Fraction> {
    let all_fail = |failed: usize, k: usize| -> f64 {
        (0..k)
            .map(|drawn| failed.saturating_sub(drawn) as f64 / (attempts - drawn) as f64)
            .product()
    };
    let over_rows = |k: usize| {
        Fraction::of(
            failed_attempts
                .iter()
                .map(|failed| 1.0 - all_fail(*failed, k)),
        )
    };
    (1..=attempts)
        .filter(|k| *k <= 10 || *k == attempts)
        .map(|k| (k, over_rows(k)))
        .collect()
}
