//! What the model knew without looking, as a no-tools control shows it.

use std::collections::BTreeMap;

use serde::Serialize;

use super::comparison::{Accuracy, Cost};
use super::{Grid, Terms, decision, row_mean};
use locarena_base::record::{Cell, Metric};

#[derive(Serialize)]
pub struct Memory {
    pub control: String,
    /// The rows that the control got right, and their share of all.
    pub remembered: usize,
    pub share: f64,
    /// By challenger: the findings on the other rows. They never move the decision.
    pub rest: BTreeMap<String, OnTheRest>,
}

#[derive(Serialize)]
pub struct OnTheRest {
    pub rows: usize,
    pub accuracy: Accuracy,
    pub cost: Option<Cost>,
}

/// Whether the first file was a gold one, in half of the attempts or more.
pub fn is_found(attempts: &[Cell]) -> bool {
    row_mean(attempts, Metric::FileHitAt1).is_some_and(|share| share >= 0.5)
}

impl Memory {
    /// None without a control.
    pub fn of(grid: Grid<'_>, terms: &Terms<'_>) -> Option<Memory> {
        let control = *terms.controls.first()?;
        let others: Vec<usize> = (0..grid.rows.len())
            .filter(|row| !is_found(grid.attempts_of(*row, control)))
            .collect();
        let mut rest = BTreeMap::new();
        for (at, name) in grid.contestants.iter().enumerate().skip(1) {
            // The control's own misses chose these rows, so they say nothing fair of it.
            if others.is_empty() || control == 0 || control == at {
                continue;
            }
            let (accuracy, cost) = decision::findings_on(grid, &others, at, terms);
            rest.insert(
                name.clone(),
                OnTheRest {
                    rows: others.len(),
                    accuracy,
                    cost,
                },
            );
        }
        let remembered = grid.rows.len() - others.len();
        Some(Memory {
            control: grid.contestants[control].clone(),
            remembered,
            share: remembered as f64 / grid.rows.len() as f64,
            rest,
        })
    }
}
