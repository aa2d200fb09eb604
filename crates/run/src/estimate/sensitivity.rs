//! What a number of rows can show, said before anything is spent.

use serde::Serialize;

use super::Workload;
use super::history::{History, Pair};
use locarena_base::table::grouped;
use locarena_base::text::count;
use locarena_bundle::verdict::{CostPower, Power, variance};

/// Of the differences in objective between two servers, row by row, where no earlier run tells.
const USUAL_DEVIATION_IN_ONE_CALL: f64 = 0.3;
/// A model finds much the same with either.
const USUAL_DEVIATION_WITH_A_MODEL: f64 = 0.12;
/// Of the logarithms of the rows' ratios of cost.
const USUAL_COST_DEVIATION: f64 = 0.35;
/// A deviation from fewer rows than this is more luck than measure.
const MIN_DEGREES_OF_FREEDOM: usize = 5;
/// Servers seldom differ by more.
const LARGE_DIFFERENCE: f64 = 0.25;
const LARGE_COST_RATIO: f64 = 1.6;

#[derive(Serialize)]
pub struct Sensitivity {
    rows: usize,
    /// In objective, with a chance of 80% to be found. None if these rows can show no difference at all.
    pub smallest_difference: Option<f64>,
    /// Likewise, the dearer side's typical cost over the other's. None without a model too.
    smallest_cost_ratio: Option<f64>,
    /// The rows that a promotion on cost needs, to show that accuracy is no worse.
    rows_to_show_no_worse: Option<usize>,
    deviation: f64,
    /// The runs that `deviation` is from. With none, it is assumed.
    historical_runs: Vec<String>,
}

impl Sensitivity {
    pub fn of(workload: &Workload<'_>, history: &History) -> Option<Sensitivity> {
        let scorable = workload
            .rows
            .iter()
            .filter(|row| !row.gold_files.is_empty());
        Sensitivity::of_rows(scorable.count(), workload, history)
    }

    /// None where nothing is to be decided.
    pub fn of_rows(rows: usize, workload: &Workload<'_>, history: &History) -> Option<Sensitivity> {
        let manifest = &workload.round.manifest;
        let names: Vec<&String> = manifest
            .all_contestants()
            .map(|contestant| &contestant.name)
            .collect();
        if !workload.may_decide || names.len() < 2 {
            return None;
        }
        let measured = |values: fn(&Pair) -> &[f64]| {
            let pairs = || history.pairs.iter();
            let same_contestants =
                pairs().filter(|pair| pair.names.iter().all(|name| names.contains(&name)));
            pooled(same_contestants, values).or_else(|| pooled(pairs(), values))
        };
        let has_costs = !workload.models.is_empty();
        let usual = if has_costs {
            USUAL_DEVIATION_WITH_A_MODEL
        } else {
            USUAL_DEVIATION_IN_ONE_CALL
        };
        let (deviation, historical_runs) =
            measured(|pair| &pair.differences).unwrap_or((usual, Vec::new()));
        let level = manifest.decision.alpha / (names.len() - 1) as f64 / 2.0;
        let power = Power {
            rules: &manifest.decision,
            level,
            deviation,
        };
        let cost_power = CostPower {
            is_sequential: manifest.decision.sequential,
            level,
            deviation: measured(|pair| &pair.cost_logs)
                .map_or(USUAL_COST_DEVIATION, |(deviation, _)| deviation),
        };
        let mut smallest_cost_ratio = None;
        let mut rows_to_show_no_worse = None;
        if has_costs {
            smallest_cost_ratio = cost_power.smallest_factor(rows);
            rows_to_show_no_worse = power.rows_to_show_no_worse();
        }
        Some(Sensitivity {
            rows,
            smallest_difference: power.smallest_difference(rows),
            smallest_cost_ratio,
            rows_to_show_no_worse,
            deviation,
            historical_runs,
        })
    }

    /// Whether no likely difference would show, of either kind.
    pub fn is_weak(&self) -> bool {
        self.smallest_difference
            .is_none_or(|difference| difference > LARGE_DIFFERENCE)
            && self
                .smallest_cost_ratio
                .is_none_or(|ratio| ratio > LARGE_COST_RATIO)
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
        let mut text = format!("{rows} can detect ");
        if let Some(ratio) = self.smallest_cost_ratio {
            text += &format!("a cost of {ratio:.2} times the other's, and ");
        }
        text += &format!(
            "a difference in accuracy of {difference:.2} or more, on a scale of 0 to 1, if rows vary {basis}"
        );
        if self.is_weak() {
            text += ". Servers seldom differ that much, so add rows";
        }
        if let Some(needed) = self.rows_to_show_no_worse
            && needed > self.rows
        {
            text += &format!(
                ". You get a best bet with its odds; proof that a cheaper tool is no worse takes about {} rows",
                grouped(needed as u64)
            );
        }
        text
    }
}

/// The deviation of the `values` within the pairs, and the runs that they are from.
fn pooled<'a>(
    pairs: impl Iterator<Item = &'a Pair>,
    values: fn(&Pair) -> &[f64],
) -> Option<(f64, Vec<String>)> {
    let mut squares = 0.0;
    let mut freedom = 0;
    let mut runs = Vec::new();
    for pair in pairs {
        let values = values(pair);
        let Some(variance) = variance(values) else {
            continue;
        };
        squares += variance * (values.len() - 1) as f64;
        freedom += values.len() - 1;
        runs.push(pair.run.clone());
    }
    runs.dedup();
    (freedom >= MIN_DEGREES_OF_FREEDOM).then(|| ((squares / freedom as f64).sqrt(), runs))
}
