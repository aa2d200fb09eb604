//! Who did best on each row.

use std::collections::BTreeMap;

use serde::Serialize;

use super::standing::attempts_passed;
use super::{Grid, TIE, Terms, row_mean};
use locarena_base::record::{Metric, Outcome};

#[derive(Serialize)]
pub struct RowResult {
    pub row: String,
    /// Those with the highest objective; all of them in a tie.
    pub winners: Vec<String>,
    pub contestants: BTreeMap<String, RowScore>,
}

#[derive(Serialize)]
pub struct RowScore {
    pub objective: Option<f64>,
    /// From the incumbent's objective. Below zero is a regression.
    pub difference: Option<f64>,
    pub attempts_passed: usize,
    pub server_failures: usize,
}

impl RowResult {
    pub fn of(grid: Grid<'_>, row: usize, terms: &Terms<'_>) -> RowResult {
        let mut contestants = BTreeMap::new();
        let mut qualities = BTreeMap::new();
        for (at, name) in grid.contestants.iter().enumerate() {
            let attempts = grid.attempts_of(row, at);
            let score = RowScore {
                objective: row_mean(attempts, Metric::Objective),
                difference: if at == 0 {
                    None
                } else {
                    difference(grid, row, at, terms)
                },
                attempts_passed: attempts_passed(attempts),
                server_failures: attempts
                    .iter()
                    .filter(|cell| cell.outcome == Outcome::ServerFailed)
                    .count(),
            };
            contestants.insert(name.clone(), score);
            if let Some(quality) = quality(grid, row, at, terms) {
                qualities.insert(name.clone(), quality);
            }
        }
        let best = qualities.values().copied().fold(0.0, f64::max);
        qualities.retain(|_, quality| *quality > best - TIE);
        RowResult {
            row: grid.rows[row].id.clone(),
            winners: qualities.into_keys().collect(),
            contestants,
        }
    }

    pub fn regressed(&self, challenger: &str) -> bool {
        self.contestants[challenger]
            .difference
            .is_some_and(|difference| difference < 0.0)
    }
}

/// How much better a challenger's answer to a row is than the incumbent's.
pub fn difference(grid: Grid<'_>, row: usize, challenger: usize, terms: &Terms<'_>) -> Option<f64> {
    let difference = quality(grid, row, challenger, terms)? - quality(grid, row, 0, terms)?;
    Some(if difference.abs() < TIE {
        0.0
    } else {
        difference
    })
}

/// The objective. Tokens win or lose no row, so `efficiency` counts here without them.
fn quality(grid: Grid<'_>, row: usize, contestant: usize, terms: &Terms<'_>) -> Option<f64> {
    let attempts = grid.attempts_of(row, contestant);
    let objective = row_mean(attempts, Metric::Objective)?;
    let is_shared = |metric: Metric| {
        (0..grid.contestants.len()).all(|at| row_mean(grid.attempts_of(row, at), metric).is_some())
    };
    let weight = terms
        .objective
        .get(&Metric::Efficiency)
        .copied()
        .unwrap_or(0.0);
    if weight == 0.0 || !is_shared(Metric::Efficiency) {
        return Some(objective);
    }
    let shared_weights = terms
        .objective
        .iter()
        .filter(|(metric, _)| is_shared(**metric));
    let total: f64 = shared_weights.map(|(_, weight)| weight).sum();
    let lost_to_tokens =
        row_mean(attempts, Metric::AveragePrecision)? - row_mean(attempts, Metric::Efficiency)?;
    Some(objective + lost_to_tokens * weight / total)
}
