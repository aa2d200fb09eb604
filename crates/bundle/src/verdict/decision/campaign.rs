//! How a campaign chooses among candidates, and how much error its one test may spend.
//!
//! The choosing is rough, and may be: it sees only training rows, and a promotion rests on the held-out ones alone.

use std::ops::Range;

use super::cost::TENTH;
use super::gates::is_over_a_tenth;
use crate::score::mean;
use crate::verdict::statistics::variance;
use crate::verdict::{CostBasis, TIE, row_mean};
use locarena_base::record::{Cell, Metric};
use locarena_config::DecisionRules;

/// Enough to tell a server that doesn't start.
const FIRST_SLICE: usize = 4;
/// Fewer differences say too little of their spread.
const MIN_ROWS_TO_DROP: usize = 8;
/// At each look, a candidate that is as good as the best is dropped about one time in twenty.
const STANDARD_ERRORS: f64 = 1.645;

/// What one version did on one row.
#[derive(Clone, Copy)]
pub struct RowScore {
    pub objective: Option<f64>,
    /// Zero without a model.
    pub cost: f64,
    pub cells: usize,
    pub failed_cells: usize,
}

impl RowScore {
    pub fn of(attempts: &[Cell], basis: CostBasis) -> RowScore {
        let has_failed = |cell: &&Cell| cell.failed_servers().contains(&cell.contestant);
        RowScore {
            objective: row_mean(attempts, Metric::Objective),
            cost: basis.total(attempts),
            cells: attempts.len(),
            failed_cells: attempts.iter().filter(has_failed).count(),
        }
    }
}

/// Why a candidate's other rows aren't worth paying for.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Hopeless {
    Fails,
    Behind,
}

/// A candidate beside the best version so far, on the training rows that it has played.
pub struct Contest<'a> {
    rules: &'a DecisionRules,
    /// Of all the training rows.
    cells_in_all: usize,
    differences: Vec<f64>,
    best_cost: f64,
    cost: f64,
    cells: usize,
    failed_cells: usize,
}

impl<'a> Contest<'a> {
    pub fn new(rules: &'a DecisionRules, cells_in_all: usize) -> Contest<'a> {
        Contest {
            rules,
            cells_in_all,
            differences: Vec::new(),
            best_cost: 0.0,
            cost: 0.0,
            cells: 0,
            failed_cells: 0,
        }
    }

    pub fn add(&mut self, best: RowScore, candidate: RowScore) {
        if let (Some(best), Some(candidate)) = (best.objective, candidate.objective) {
            self.differences.push(candidate - best);
        }
        self.best_cost += best.cost;
        self.cost += candidate.cost;
        self.cells += candidate.cells;
        self.failed_cells += candidate.failed_cells;
    }

    pub fn difference(&self) -> Option<f64> {
        mean(self.differences.iter().copied())
    }

    pub fn cost_ratio(&self) -> Option<f64> {
        (self.best_cost > 0.0).then(|| self.cost / self.best_cost)
    }

    /// The difference that it must pass. A cheaper one may be a little worse, but must leave the test room.
    fn bar(&self) -> f64 {
        let is_cheaper = self.cost_ratio().is_some_and(|ratio| ratio <= 1.0 - TENTH);
        if is_cheaper {
            return -self.rules.tolerance / 2.0 - TIE;
        }
        TIE
    }

    pub fn hopeless(&self) -> Option<Hopeless> {
        let always_fails = self.cells > 0 && self.failed_cells == self.cells;
        if always_fails || is_over_a_tenth(self.failed_cells, self.cells_in_all) {
            return Some(Hopeless::Fails);
        }
        let rows = self.differences.len();
        if rows < MIN_ROWS_TO_DROP {
            return None;
        }
        let standard_error = (variance(&self.differences)? / rows as f64).sqrt();
        let at_best = self.difference()? + STANDARD_ERRORS * standard_error;
        // Ties so far don't count against it, since an edit may bear on a few rows only.
        let is_behind = at_best < self.bar().min(-TIE);
        is_behind.then_some(Hopeless::Behind)
    }

    /// Whether the candidate is the new best, once it has played every row.
    pub fn is_won(&self) -> bool {
        let is_ahead = self.difference().is_some_and(|gain| gain > self.bar());
        is_ahead && self.hopeless().is_none()
    }
}

/// The training rows in parts that double in size. A candidate is looked at after each.
pub fn slices(rows: usize) -> Vec<Range<usize>> {
    let mut slices = Vec::new();
    let mut start = 0;
    while start < rows {
        let end = (2 * start).max(FIRST_SLICE).min(rows);
        slices.push(start..end);
        start = end;
    }
    slices
}

/// A half of `alpha` for the first test on some rows, then a sixth, a twelfth and so on. All together are `alpha`.
pub fn alpha_of_test(alpha: f64, number: usize) -> f64 {
    alpha / (number as f64 * (number as f64 + 1.0))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn row(objective: f64, cost: f64) -> RowScore {
        RowScore {
            objective: Some(objective),
            cost,
            cells: 1,
            failed_cells: 0,
        }
    }

    fn judged(rows: usize, candidate: RowScore) -> (Option<Hopeless>, bool) {
        let rules = DecisionRules::default();
        let mut contest = Contest::new(&rules, 100);
        for _ in 0..rows {
            contest.add(row(0.5, 10.0), candidate);
        }
        (contest.hopeless(), contest.is_won())
    }

    #[test]
    fn a_candidate_wins_by_accuracy_or_by_a_saving() {
        assert_eq!(judged(8, row(0.6, 20.0)), (None, true));
        assert_eq!(judged(8, row(0.5, 10.0)), (None, false));
        assert_eq!(judged(8, row(0.49, 8.0)), (None, true));
        assert_eq!(judged(8, row(0.49, 9.5)), (Some(Hopeless::Behind), false));
        assert_eq!(judged(8, row(0.4, 1.0)), (Some(Hopeless::Behind), false));
        assert_eq!(judged(7, row(0.0, 10.0)), (None, false));
    }

    #[test]
    fn one_that_never_starts_is_dropped_after_the_first_slice() {
        let broken = RowScore {
            failed_cells: 1,
            ..row(0.0, 0.0)
        };
        assert_eq!(judged(FIRST_SLICE, broken), (Some(Hopeless::Fails), false));
        assert_eq!(slices(19), [0..4, 4..8, 8..16, 16..19]);
    }

    #[test]
    fn endless_tests_spend_no_more_than_alpha() {
        let spent: f64 = (1..10_000).map(|number| alpha_of_test(0.05, number)).sum();
        assert!((0.0499..0.05).contains(&spent), "{spent}");
    }
}
