//! One challenger's rows beside the incumbent's, and what they show.

use super::accuracy::AccuracyTest;
use super::cost::{CostTest, RowCost, TENTH};
use super::method::Method;
use crate::verdict::comparison::{AccuracyFinding, CostBasis, CostFinding, Decision};
use crate::verdict::difference;
use locarena_base::record::Cell;
use locarena_config::DecisionRules;

/// There are two ways to be promoted, and their errors add up. This share of the error rate goes to showing
/// a saving. It can be small, since showing that accuracy is no worse takes many rows anyway.
const SAVING_SHARE: f64 = 0.01;

#[derive(Clone)]
pub struct PairedRows {
    rules: DecisionRules,
    /// This challenger's share of the round's `alpha`.
    pub alpha: f64,
    pub rows: usize,
    /// Of the rows that have an objective.
    pub differences: Vec<f64>,
    /// Empty unless a model drove both.
    costs: Vec<RowCost>,
}

impl PairedRows {
    pub fn new(rules: &DecisionRules, challengers: usize) -> PairedRows {
        PairedRows {
            rules: rules.clone(),
            alpha: rules.alpha / challengers as f64,
            rows: 0,
            differences: Vec::new(),
            costs: Vec::new(),
        }
    }

    /// Takes the next row's attempts.
    pub fn add(&mut self, incumbent: &[Cell], challenger: &[Cell], basis: CostBasis) {
        let has_model = incumbent
            .iter()
            .chain(challenger)
            .all(|cell| cell.has_model);
        let cost = RowCost {
            incumbent: basis.total(incumbent),
            challenger: basis.total(challenger),
        };
        self.add_figures(difference(incumbent, challenger), has_model.then_some(cost));
    }

    pub fn add_figures(&mut self, difference: Option<f64>, cost: Option<RowCost>) {
        self.rows += 1;
        self.differences.extend(difference);
        self.costs.extend(cost);
    }

    pub fn method(&self) -> Method {
        Method::of(self.rules.sequential)
    }

    pub fn accuracy(&self) -> AccuracyTest<'_> {
        AccuracyTest {
            differences: &self.differences,
            method: self.method(),
            level: accuracy_level(self.alpha, !self.costs.is_empty()),
        }
    }

    pub fn cost(&self) -> Option<CostTest<'_>> {
        let test = CostTest {
            rows: &self.costs,
            method: self.method(),
            level: self.alpha / 2.0,
        };
        (!self.costs.is_empty()).then_some(test)
    }

    /// The stricter test of cost that a promotion rests on.
    pub fn saving(&self) -> Option<CostTest<'_>> {
        let test = self.cost()?;
        Some(CostTest {
            level: test.level * SAVING_SHARE,
            ..test
        })
    }

    /// The decision, where the mode decides and no gate failed.
    pub fn decision(&self) -> Decision {
        let accuracy = self.accuracy();
        if accuracy.shows_below(0.0) {
            return Decision::Reject;
        }
        if accuracy.shows_above(self.rules.margin) {
            return Decision::PromoteChallenger;
        }
        let saves_a_tenth = self
            .saving()
            .is_some_and(|saving| saving.shows_below(1.0 - TENTH));
        if saves_a_tenth && accuracy.shows_above(-self.rules.tolerance) {
            return Decision::PromoteChallenger;
        }
        Decision::Review
    }

    /// Whether a sequential test ends here: with a decision, or with the same accuracy and no saving.
    pub fn is_settled(&self) -> bool {
        // Each look reads every row again, so a long run looks only after each further hundredth.
        if !self.rows.is_multiple_of((self.rows / 100).max(1)) {
            return false;
        }
        if self.decision() != Decision::Review {
            return true;
        }
        if self.accuracy().finding(&self.rules) != AccuracyFinding::Same {
            return false;
        }
        self.cost().is_none_or(|cost| {
            cost.shows_above(1.0 - TENTH) && cost.finding() != CostFinding::Unsettled
        })
    }
}

/// The chance of error on each side of the accuracy test.
pub fn accuracy_level(alpha: f64, has_costs: bool) -> f64 {
    if has_costs {
        return alpha / 2.0 * (1.0 - SAVING_SHARE);
    }
    alpha / 2.0
}
