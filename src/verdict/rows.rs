//! Who did best on each row.

use std::collections::BTreeMap;

use serde::Serialize;

use super::standing::attempts_passed;
use super::{Grid, TIE, row_mean};
use crate::record::{Metric, Outcome};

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
    pub fn of(grid: Grid<'_>, row: usize) -> RowResult {
        let score = |(at, name): (usize, &String)| {
            let attempts = grid.attempts_of(row, at);
            let score = RowScore {
                objective: row_mean(attempts, Metric::Objective),
                difference: if at == 0 {
                    None
                } else {
                    grid.difference(row, at)
                },
                attempts_passed: attempts_passed(attempts),
                server_failures: attempts
                    .iter()
                    .filter(|cell| cell.outcome == Outcome::ServerFailed)
                    .count(),
            };
            (name.clone(), score)
        };
        let contestants: BTreeMap<String, RowScore> =
            grid.contestants.iter().enumerate().map(score).collect();
        let best = contestants
            .values()
            .filter_map(|score| score.objective)
            .fold(0.0, f64::max);
        let winners = contestants
            .iter()
            .filter(|(_, score)| score.objective.is_some_and(|own| own > best - TIE));
        RowResult {
            row: grid.rows[row].id.clone(),
            winners: winners.map(|(name, _)| name.clone()).collect(),
            contestants,
        }
    }

    pub fn regressed(&self, challenger: &str) -> bool {
        self.contestants[challenger]
            .difference
            .is_some_and(|difference| difference < 0.0)
    }
}
