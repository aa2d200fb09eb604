//! One challenger's rows beside the incumbent's, and what they show.

use super::accuracy::AccuracyTest;
use super::cost::{CostTest, RowCost};
use super::method::Method;
use super::{odds, power};
use crate::verdict::comparison::{AccuracyFinding, Cost, CostBasis, CostFinding, Decision, Odds};
use crate::verdict::repeats::SeenBugs;
use crate::verdict::{Grid, difference};
use locarena_base::record::{Cell, RowRecord};
use locarena_config::DecisionRules;

/// How a set of rules reads paired rows.
pub struct Test {
    pub version: u32,
    pub counts_a_bug_once: bool,
    /// The chance of error on each side of the accuracy finding.
    pub accuracy_level: fn(&PairedRows) -> f64,
    pub cost: fn(&PairedRows, CostBasis) -> Cost,
    /// The decision, where the mode decides and no gate failed.
    pub decision: fn(&PairedRows) -> Decision,
    /// Whether the cost has a finding, and it is no saving of a tenth.
    pub rules_out_a_saving: fn(&PairedRows) -> bool,
    pub odds: fn(&PairedRows) -> Option<Odds>,
    pub rows_to_promote: fn(&PairedRows) -> Option<usize>,
}

impl Test {
    pub const TODAY: &Test = &Test {
        version: 3,
        counts_a_bug_once: true,
        accuracy_level: PairedRows::finding_level,
        cost,
        decision,
        rules_out_a_saving: |paired| {
            let cost = paired.cost_at(paired.finding_level());
            cost.rules_out_a_saving() && cost.finding() != CostFinding::Unsettled
        },
        odds: odds::of,
        rows_to_promote: power::rows_to_promote,
    };
}

#[derive(Clone, Copy)]
pub struct PairedRow {
    /// None if it has no objective.
    pub difference: Option<f64>,
    pub cost: Option<RowCost>,
}

#[derive(Clone)]
pub struct PairedRows {
    pub test: &'static Test,
    pub rules: DecisionRules,
    /// This challenger's share of the round's `alpha`.
    pub alpha: f64,
    seen: SeenBugs,
    /// The positions of the rows that repeat a bug, and so don't count.
    pub repeats: Vec<usize>,
    pub counted: Vec<PairedRow>,
    /// Of the rows that have an objective.
    pub differences: Vec<f64>,
    /// Empty unless a model drove both.
    pub costs: Vec<RowCost>,
}

impl PairedRows {
    pub fn new(test: &'static Test, rules: &DecisionRules, challengers: usize) -> PairedRows {
        PairedRows {
            test,
            rules: rules.clone(),
            alpha: rules.alpha / challengers as f64,
            seen: SeenBugs::default(),
            repeats: Vec::new(),
            counted: Vec::new(),
            differences: Vec::new(),
            costs: Vec::new(),
        }
    }

    /// Takes the next row's attempts.
    pub fn add(
        &mut self,
        row: &RowRecord,
        incumbent: &[Cell],
        challenger: &[Cell],
        basis: CostBasis,
    ) {
        if self.test.counts_a_bug_once && self.seen.is_repeated_by(row) {
            self.repeats.push(self.rows());
            return;
        }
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

    pub fn add_row(&mut self, grid: Grid<'_>, row: usize, challenger: usize, basis: CostBasis) {
        let [incumbent, challenger] = [0, challenger].map(|at| grid.attempts_of(row, at));
        self.add(&grid.rows[row], incumbent, challenger, basis);
    }

    pub fn add_figures(&mut self, difference: Option<f64>, cost: Option<RowCost>) {
        self.counted.push(PairedRow { difference, cost });
        self.differences.extend(difference);
        self.costs.extend(cost);
    }

    /// How many it has taken, with the repeats.
    pub fn rows(&self) -> usize {
        self.counted.len() + self.repeats.len()
    }

    pub fn method(&self) -> Method {
        Method::of(self.rules.sequential)
    }

    /// The chance of error on each side of a finding.
    pub fn finding_level(&self) -> f64 {
        self.alpha / 2.0
    }

    /// With a cost there are two ways to be promoted, and their errors add up.
    pub fn promotion_level(&self) -> f64 {
        if self.costs.is_empty() {
            return self.finding_level();
        }
        self.finding_level() / 2.0
    }

    pub fn accuracy(&self) -> AccuracyTest<'_> {
        self.accuracy_at((self.test.accuracy_level)(self))
    }

    fn accuracy_at(&self, level: f64) -> AccuracyTest<'_> {
        AccuracyTest {
            differences: &self.differences,
            method: self.method(),
            level,
        }
    }

    pub fn cost(&self, basis: CostBasis) -> Option<Cost> {
        (!self.costs.is_empty()).then(|| (self.test.cost)(self, basis))
    }

    pub fn cost_at(&self, level: f64) -> CostTest {
        CostTest::new(&self.costs, self.method(), level)
    }

    pub fn decision(&self) -> Decision {
        (self.test.decision)(self)
    }

    /// Whether a sequential test ends here: with a decision, or with the same accuracy and no saving.
    pub fn is_settled(&self) -> bool {
        // Each look reads every row again, so a long run looks only after each further hundredth.
        if !self.rows().is_multiple_of((self.rows() / 100).max(1)) {
            return false;
        }
        if self.decision() != Decision::Review {
            return true;
        }
        if self.accuracy().finding(&self.rules) != AccuracyFinding::Same {
            return false;
        }
        self.costs.is_empty() || (self.test.rules_out_a_saving)(self)
    }
}

fn cost(paired: &PairedRows, basis: CostBasis) -> Cost {
    let test = paired.cost_at(paired.finding_level());
    let strict_interval = paired.cost_at(paired.promotion_level()).interval();
    Cost {
        finding: test.finding(),
        ratio: test.median(),
        interval: test.interval(),
        basis,
        ratio_at_most: strict_interval.map(|[_, high]| high),
        total_ratio: test.total_ratio,
        runaway_one_in: test.could_miss_one_in(),
    }
}

fn decision(paired: &PairedRows) -> Decision {
    let accuracy = paired.accuracy();
    if accuracy.shows_below(0.0) {
        return Decision::Reject;
    }
    let level = paired.promotion_level();
    if paired.accuracy_at(level).shows_above(paired.rules.margin) {
        return Decision::PromoteChallenger;
    }
    // Both ways to a promotion imply "no worse", so that needs no share of its own.
    if paired.cost_at(level).shows_a_saving() && accuracy.shows_above(-paired.rules.tolerance) {
        return Decision::PromoteChallenger;
    }
    Decision::Review
}
