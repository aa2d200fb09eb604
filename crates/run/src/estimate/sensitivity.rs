//! What a round's rows can show, said before anything is spent.

use serde::Serialize;

use super::Workload;
use super::history::{History, Pair};
use locarena_base::table::grouped;
use locarena_base::text::count;
use locarena_bundle::verdict::{Power, variance};

/// Of the differences in objective between two servers, row by row, where no earlier run tells.
const USUAL_DEVIATION: f64 = 0.3;
/// A deviation from fewer rows than this is more luck than measure.
const MIN_DEGREES_OF_FREEDOM: usize = 5;
/// Servers seldom differ by more.
const LARGE_DIFFERENCE: f64 = 0.25;

#[derive(Serialize)]
pub struct Sensitivity {
    rows: usize,
    /// In objective, with a chance of 80% to be found. None if these rows can show no difference at all.
    pub smallest_difference: Option<f64>,
    /// The rows that a promotion on cost needs, to show that accuracy is no worse.
    rows_to_show_no_worse: Option<usize>,
    deviation: f64,
    /// The runs that `deviation` is from. With none, it is assumed.
    historical_runs: Vec<String>,
}

impl Sensitivity {
    /// None where nothing is to be decided.
    pub fn of(workload: &Workload<'_>, history: &History) -> Option<Sensitivity> {
        let manifest = &workload.round.manifest;
        let names: Vec<&String> = manifest
            .all_contestants()
            .map(|contestant| &contestant.name)
            .collect();
        if !workload.may_decide || names.len() < 2 {
            return None;
        }
        let same_contestants = history
            .pairs
            .iter()
            .filter(|pair| pair.names.iter().all(|name| names.contains(&name)));
        let (deviation, historical_runs) = pooled(same_contestants)
            .or_else(|| pooled(history.pairs.iter()))
            .unwrap_or((USUAL_DEVIATION, Vec::new()));
        let has_costs = !workload.models.is_empty();
        let power = Power {
            rules: &manifest.decision,
            level: manifest.decision.alpha / (names.len() - 1) as f64 / 2.0,
            deviation,
        };
        let rows = workload
            .rows
            .iter()
            .filter(|row| !row.gold_files.is_empty())
            .count();
        Some(Sensitivity {
            rows,
            smallest_difference: power.smallest_difference(rows),
            rows_to_show_no_worse: has_costs.then(|| power.rows_to_show_no_worse()).flatten(),
            deviation,
            historical_runs,
        })
    }

    pub fn is_weak(&self) -> bool {
        self.smallest_difference
            .is_none_or(|difference| difference > LARGE_DIFFERENCE)
    }

    pub fn describe(&self) -> String {
        let rows = count(self.rows, "row");
        let Some(difference) = self.smallest_difference else {
            return format!("{rows}: too few for any verdict. Add rows, not attempts");
        };
        let basis = match self.historical_runs.len() {
            0 => "as is usual".to_string(),
            runs => format!("as in {}", count(runs, "earlier run")),
        };
        let mut text = format!(
            "{rows} can detect a difference in accuracy of {difference:.2} or more, on a scale of 0 to 1, \
             if rows vary {basis}"
        );
        if self.is_weak() {
            text += ". Servers seldom differ that much, so add rows";
        }
        if let Some(needed) = self.rows_to_show_no_worse
            && needed > self.rows
        {
            text += &format!(
                ". A promotion for being cheaper and no worse needs about {} rows",
                grouped(needed as u64)
            );
        }
        text
    }
}

/// The deviation within the pairs, and the runs that they are from.
fn pooled<'a>(pairs: impl Iterator<Item = &'a Pair>) -> Option<(f64, Vec<String>)> {
    let mut squares = 0.0;
    let mut freedom = 0;
    let mut runs = Vec::new();
    for pair in pairs {
        let Some(variance) = variance(&pair.differences) else {
            continue;
        };
        squares += variance * (pair.differences.len() - 1) as f64;
        freedom += pair.differences.len() - 1;
        runs.push(pair.run.clone());
    }
    runs.dedup();
    (freedom >= MIN_DEGREES_OF_FREEDOM).then(|| ((squares / freedom as f64).sqrt(), runs))
}
