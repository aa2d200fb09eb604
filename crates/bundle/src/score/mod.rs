//! From an answer and the gold to numbers. Nothing here does I/O or knows which server it judges.
//!
//! [`Gold`] places an answer in the snapshot and the graph. The placed answer is all that a bundle records,
//! and all that [`Scoring`] needs, so any bundle can be scored again offline by the rules of its version.

mod answer;
mod constructors;
mod gold;
mod lines;
mod metrics;
mod path_finder;

use std::collections::BTreeMap;

pub use answer::normalize;
pub use gold::{Gold, changed_symbols};
pub use lines::GoldLines;
pub use metrics::Ranking;
pub use path_finder::{PathFinder, unescaped, without_colours};

use locarena_base::record::{Cell, Metric, Miss};

/// What a set of rules measures in a cell.
pub struct Measures {
    /// In the order that reports list them.
    pub metrics: &'static [Metric],
    /// The reasons for a miss that it tells apart.
    pub misses: &'static [Miss],
    /// Its last argument is the share of the cell's tokens that is left; none without a model.
    pub measure: fn(Metric, &Cell, Option<f64>) -> Option<f64>,
    /// Why the gold file at that position is not in the cell's answer.
    pub miss: fn(&Cell, usize) -> Miss,
}

impl Measures {
    pub const TODAY: &Measures = &Measures {
        metrics: Metric::ALL,
        misses: &[
            Miss::NeverShown,
            Miss::PassedOver,
            Miss::CutShort,
            Miss::Unknown,
            Miss::NotAsked,
        ],
        measure: metrics::measure,
        miss: metrics::miss,
    };

    /// The gold files that are not in the cell's answer, each with the reason.
    pub fn missed_in<'c>(&self, cell: &'c Cell) -> Vec<(&'c str, Miss)> {
        let mut missed = Vec::new();
        for (at, gold) in cell.placed.gold_files.iter().enumerate() {
            if !cell.placed.files.contains(gold) {
                missed.push((gold.as_str(), (self.miss)(cell, at)));
            }
        }
        missed
    }
}

/// All that scores depend on, besides the cells.
#[derive(Clone, Copy)]
pub struct Scoring<'a> {
    pub measures: &'a Measures,
    pub objective: &'a BTreeMap<Metric, f64>,
    pub max_cell_tokens: u64,
}

impl Scoring<'_> {
    /// Fills in the metrics of all the cells of one row. They go together because a metric that is null for
    /// one of them leaves the objective of all.
    pub fn score_row(self, cells: &mut [Cell]) {
        for cell in cells.iter_mut() {
            let measured = self
                .measures
                .metrics
                .iter()
                .map(|metric| (*metric, self.measure(*metric, cell)));
            cell.metrics = measured.collect();
        }
        let mut weights = self.objective.clone();
        weights.retain(|metric, _| cells.iter().all(|cell| cell.metric(*metric).is_some()));
        let total: f64 = weights.values().sum();
        for cell in cells {
            let parts = weights
                .iter()
                .filter_map(|(metric, weight)| Some(cell.metric(*metric)? * weight));
            let objective = (total > 0.0).then(|| sum(parts) / total);
            cell.metrics.insert(Metric::Objective, objective);
        }
    }

    fn measure(self, metric: Metric, cell: &Cell) -> Option<f64> {
        let used = cell.usage.tokens() as f64 / self.max_cell_tokens.max(1) as f64;
        let unused_tokens = cell.has_model.then_some((1.0 - used).max(0.0));
        (self.measures.measure)(metric, cell, unused_tokens)
    }
}

/// The standard sum of no floats is minus zero, which would be written as such.
pub fn sum(values: impl IntoIterator<Item = f64>) -> f64 {
    values.into_iter().fold(0.0, |sum, value| sum + value)
}

/// The mean, or none of nothing.
pub fn mean(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    let mut total = 0.0;
    let mut count = 0.0;
    for value in values {
        total += value;
        count += 1.0;
    }
    (count > 0.0).then(|| total / count)
}
