//! From scored cells to aggregates and a decision. Pure: the same cells give the same [`Findings`] for ever.

mod aggregate;
mod decision;
mod permutation;
mod rows;
mod sequential;
#[cfg(test)]
mod simulation;
mod stability;
mod statistics;

use std::collections::BTreeMap;

use crate::config::DecisionRules;
use crate::record::{Cell, RowRecord};
use crate::score::mean;
pub use aggregate::{Group, PASS_METRIC, Rank, Standing};
pub use decision::{Comparison, Decision};
pub use rows::RowResult;
pub use sequential::Stopping;
pub use stability::Stability;

/// Differences below this are rounding, and count as ties.
pub const TIE: f64 = 1e-9;

/// Every cell of a run, by row, then contestant, then attempt. The first contestant is the incumbent.
#[derive(Clone, Copy)]
pub struct Grid<'a> {
    pub rows: &'a [RowRecord],
    pub contestants: &'a [String],
    pub attempts: usize,
    pub cells: &'a [Cell],
}

impl<'a> Grid<'a> {
    pub fn attempts_of(self, row: usize, contestant: usize) -> &'a [Cell] {
        &self.cells[(row * self.contestants.len() + contestant) * self.attempts..][..self.attempts]
    }

    pub fn by_row(self, contestant: usize) -> impl Iterator<Item = &'a [Cell]> {
        (0..self.rows.len()).map(move |row| self.attempts_of(row, contestant))
    }

    /// A challenger's objective less the incumbent's on one row.
    fn difference(self, row: usize, challenger: usize) -> Option<f64> {
        difference(self.attempts_of(row, 0), self.attempts_of(row, challenger))
    }
}

/// The row is the unit, so attempts are averaged before anything else.
pub fn row_mean(attempts: &[Cell], metric: &str) -> Option<f64> {
    mean(attempts.iter().filter_map(|cell| cell.metric(metric)))
}

fn difference(incumbent: &[Cell], challenger: &[Cell]) -> Option<f64> {
    let difference = row_mean(challenger, "objective")? - row_mean(incumbent, "objective")?;
    Some(if difference.abs() < TIE {
        0.0
    } else {
        difference
    })
}

/// How a run is to be judged.
pub struct Terms<'a> {
    pub rules: &'a DecisionRules,
    pub seed: u64,
    pub may_decide: bool,
    pub is_probe: bool,
}

pub struct Findings {
    /// In the grid's order.
    pub standings: Vec<Standing>,
    /// One for each challenger.
    pub comparisons: Vec<Comparison>,
    pub rankings: BTreeMap<&'static str, Vec<Rank>>,
    /// By `category`, `language` and `repository`.
    pub groups: BTreeMap<&'static str, BTreeMap<String, Group>>,
    pub rows: Vec<RowResult>,
    pub stability: Option<BTreeMap<String, Stability>>,
}

impl Findings {
    pub fn of(grid: Grid<'_>, terms: &Terms<'_>) -> Findings {
        let standings: Vec<Standing> = (0..grid.contestants.len())
            .map(|at| Standing::of(grid, at))
            .collect();
        let probed = |(at, name): (usize, &String)| {
            (
                name.clone(),
                Stability::of(&grid.by_row(at).flatten().collect::<Vec<_>>()),
            )
        };
        Findings {
            comparisons: (1..standings.len())
                .map(|at| Comparison::of(grid, at, &standings, terms))
                .collect(),
            rankings: aggregate::rankings(&standings),
            groups: aggregate::groups(grid),
            rows: (0..grid.rows.len())
                .map(|row| RowResult::of(grid, row))
                .collect(),
            stability: terms
                .is_probe
                .then(|| grid.contestants.iter().enumerate().map(probed).collect()),
            standings,
        }
    }

    /// That of `[challenger]`.
    pub fn decision(&self) -> Decision {
        self.comparisons
            .first()
            .map_or(Decision::Withheld, |comparison| comparison.decision)
    }
}
