//! The decision: accuracy and cost are judged apart.
//!
//! [`PairedRows`] holds what two contestants did on the same rows, and says what that shows. Both findings
//! rest on the one test in `method`.

mod accuracy;
pub mod campaign;
#[cfg(test)]
mod campaign_simulation;
mod cost;
mod gaffke;
mod gates;
mod method;
mod odds;
mod paired;
mod power;
#[cfg(test)]
mod simulation;

use std::cmp::Ordering;

pub use cost::{RowCost, TENTH};
pub use method::{Method, last_where};
pub use paired::{PairedRows, Test};
pub use power::{CostPower, Power};

use super::comparison::{
    Accuracy, AccuracyFinding, Comparison, Cost, CostBasis, Decision, Gate, SequentialPath,
};
use super::{Grid, Terms, rows};
use crate::score::mean;
use locarena_base::record::{Cell, RowRecord};

pub fn compare(grid: Grid<'_>, at: usize, terms: &Terms<'_>) -> Comparison {
    let rules = terms.rules;
    let mut paired = PairedRows::new(terms.test, rules, grid.contestants.len() - 1);
    let mut stopped_at = None;
    for row in 0..grid.rows.len() {
        paired.add_row(grid, row, at, terms.cost_basis);
        if rules.sequential && paired.is_settled() {
            stopped_at = Some(paired.rows());
            break;
        }
    }
    let mut comparison = conclude(grid, at, &paired, stopped_at, terms);
    if terms.may_decide {
        comparison.odds = (terms.test.odds)(&paired);
    }
    if comparison.decision == Decision::Review && comparison.failed_gates.is_empty() {
        comparison.rows_to_promote = (terms.test.rows_to_promote)(&paired);
    }
    comparison
}

/// The grid's second contestant against its first, for rows that are all there already: no test stops early.
pub fn compare_on_all_rows(grid: Grid<'_>, terms: &Terms<'_>) -> Comparison {
    conclude(grid, 1, &pair_all_rows(grid, terms), None, terms)
}

/// Whether those rows show the second to be less or more accurate, by any amount. It is the same test, without
/// the search for an interval, which repeats it eighty times.
pub fn shown_order(grid: Grid<'_>, terms: &Terms<'_>) -> Option<Ordering> {
    let paired = pair_all_rows(grid, terms);
    let accuracy = paired.accuracy();
    if accuracy.shows_below(0.0) {
        return Some(Ordering::Less);
    }
    accuracy.shows_above(0.0).then_some(Ordering::Greater)
}

fn pair_all_rows(grid: Grid<'_>, terms: &Terms<'_>) -> PairedRows {
    let mut paired = PairedRows::new(terms.test, terms.rules, 1);
    for row in 0..grid.rows.len() {
        paired.add_row(grid, row, 1, terms.cost_basis);
    }
    paired
}

fn conclude(
    grid: Grid<'_>,
    at: usize,
    paired: &PairedRows,
    stopped_at: Option<usize>,
    terms: &Terms<'_>,
) -> Comparison {
    let rules = terms.rules;
    let all_rows = grid.rows.len();
    // A run goes on for the other challengers, but this one's verdict stands on the rows that settled it.
    let grid = grid.first_rows(paired.rows());

    let accuracy = accuracy_of(paired, terms);
    let cost = paired.cost(terms.cost_basis);
    let failed_gates = gates::failed(grid, all_rows, at, paired, terms);
    let rows_to_settle = if terms.may_decide && accuracy.finding == AccuracyFinding::Unsettled {
        power::rows_to_settle(paired)
    } else {
        None
    };
    let (decision, reason) = decide(paired, accuracy.finding, &failed_gates, terms);
    let answers: Vec<f64> = (0..paired.rows())
        .filter(|row| paired.repeats.binary_search(row).is_err())
        .filter_map(|row| rows::difference(grid, row, at, terms))
        .collect();
    let wins = answers
        .iter()
        .filter(|difference| **difference > 0.0)
        .count();
    let losses = answers
        .iter()
        .filter(|difference| **difference < 0.0)
        .count();
    let test = paired.accuracy();
    let path = || SequentialPath {
        threshold: 1.0 / test.level,
        stopped_at,
        wealth: test.wealth(rules.margin),
    };
    Comparison {
        incumbent: grid.contestants[0].clone(),
        challenger: grid.contestants[at].clone(),
        decision,
        reason,
        method: paired.method().name(),
        method_version: terms.test.version,
        alpha: paired.alpha,
        margin: rules.margin,
        rows: answers.len(),
        repeated_rows: paired.repeats.len(),
        wins,
        losses,
        ties: answers.len() - wins - losses,
        mean_difference: accuracy.difference,
        interval: accuracy.interval,
        p_value: test.p_value(),
        rows_to_settle,
        cost_ratio: cost::total_ratio(&paired.costs),
        failed_gates,
        sequential: rules.sequential.then(path),
        accuracy: Some(accuracy),
        cost,
        odds: None,
        rows_to_promote: None,
    }
}

/// The two findings on some of the rows.
pub fn findings_on(
    grid: Grid<'_>,
    rows: &[usize],
    at: usize,
    terms: &Terms<'_>,
) -> (Accuracy, Option<Cost>) {
    let mut paired = PairedRows::new(terms.test, terms.rules, grid.contestants.len() - 1);
    for row in rows {
        paired.add_row(grid, *row, at, terms.cost_basis);
    }
    (accuracy_of(&paired, terms), paired.cost(terms.cost_basis))
}

fn accuracy_of(paired: &PairedRows, terms: &Terms<'_>) -> Accuracy {
    let test = paired.accuracy();
    Accuracy {
        finding: test.finding(terms.rules),
        difference: mean(paired.differences.iter().copied()),
        interval: test.interval(),
    }
}

fn decide(
    paired: &PairedRows,
    accuracy: AccuracyFinding,
    failed_gates: &[Gate],
    terms: &Terms<'_>,
) -> (Decision, String) {
    if !terms.may_decide {
        return (Decision::Withheld, "this mode never decides".into());
    }
    if !failed_gates.is_empty() {
        let reasons: Vec<&str> = failed_gates.iter().map(|gate| &*gate.reason).collect();
        return (Decision::Review, reasons.join("; "));
    }
    let decision = paired.decision();
    let reason = match (decision, accuracy) {
        (_, AccuracyFinding::Worse) => "it is less accurate",
        (Decision::PromoteChallenger, AccuracyFinding::Better) => "it is more accurate",
        (_, AccuracyFinding::Better) => {
            "it is more accurate, but a promotion takes stronger evidence"
        }
        (Decision::PromoteChallenger, _) => {
            "it is no worse within the tolerance, and saves a tenth or more"
        }
        (_, AccuracyFinding::Same) => "it is as accurate, and is not shown to save a tenth",
        (_, AccuracyFinding::Unsettled) => "these rows don't settle whether it is as accurate",
    };
    (decision, reason.into())
}

/// Tells a run when every challenger's test has ended.
pub struct Stopping {
    cost_basis: CostBasis,
    /// By challenger. None once its test has ended.
    tests: Vec<Option<PairedRows>>,
}

impl Stopping {
    pub fn new(terms: &Terms<'_>, contestants: usize) -> Stopping {
        let challengers = contestants.saturating_sub(1);
        Stopping {
            cost_basis: terms.cost_basis,
            tests: vec![Some(PairedRows::new(terms.test, terms.rules, challengers)); challengers],
        }
    }

    /// The row of a finished grid after which the run ends, if one does.
    pub fn row_of(grid: Grid<'_>, terms: &Terms<'_>) -> Option<usize> {
        let mut stopping = Stopping::new(terms, grid.contestants.len());
        let mut rows = grid.rows.iter().zip(grid.whole_rows());
        rows.position(|(row, cells)| stopping.stops_after(row, cells))
    }

    /// Takes the next row's scored cells, in the grid's order, and says whether to stop after it.
    pub fn stops_after(&mut self, row: &RowRecord, cells: &[Cell]) -> bool {
        let mut contestants = cells.chunks(cells.len() / (self.tests.len() + 1));
        let incumbent = contestants.next().unwrap_or_default();
        for (test, challenger) in self.tests.iter_mut().zip(contestants) {
            let Some(paired) = test else { continue };
            paired.add(row, incumbent, challenger, self.cost_basis);
            if paired.is_settled() {
                *test = None;
            }
        }
        !self.tests.is_empty() && self.tests.iter().all(Option::is_none)
    }
}
