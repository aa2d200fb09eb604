//! Scoring 2, as it differs from today's. Bundles are checked against this, so no number here may change.

mod cost;

use crate::Rules;
use crate::score::Measures;
use crate::verdict::decision::{PairedRows, TENTH, Test};
use crate::verdict::{Cost, CostBasis, CostFinding, Decision, Findings, Stopping, Terms};
use cost::CostTest;
use locarena_base::record::Metric;

/// The share of the error rate that goes to showing a saving. Accuracy has the rest.
const SAVING_SHARE: f64 = 0.01;

pub const DEFAULT_OBJECTIVE: [(Metric, f64); 2] =
    [(Metric::AveragePrecision, 0.8), (Metric::Proximity, 0.2)];

pub const RULES: Rules = Rules {
    measures: Measures::TODAY,
    findings: |grid, terms| Findings::of(grid, &own_terms(terms)),
    stop: |grid, terms| Stopping::row_of(grid, &own_terms(terms)),
    promotes_on_reuse: true,
};

const TEST: Test = Test {
    version: 2,
    counts_a_bug_once: false,
    accuracy_level,
    cost,
    decision,
    rules_out_a_saving,
    odds: |_| None,
    rows_to_promote: |_| None,
};

fn own_terms<'a>(terms: &Terms<'a>) -> Terms<'a> {
    Terms {
        test: &TEST,
        flaws: Vec::new(),
        ..terms.clone()
    }
}

fn accuracy_level(paired: &PairedRows) -> f64 {
    if paired.costs.is_empty() {
        return paired.alpha / 2.0;
    }
    paired.alpha / 2.0 * (1.0 - SAVING_SHARE)
}

/// With this share of the error rate.
fn cost_test(paired: &PairedRows, share: f64) -> CostTest<'_> {
    CostTest {
        rows: &paired.costs,
        method: paired.method(),
        level: paired.alpha / 2.0 * share,
    }
}

fn cost(paired: &PairedRows, basis: CostBasis) -> Cost {
    let test = cost_test(paired, 1.0);
    let ends = test.lowest_ratio().zip(test.highest_ratio());
    Cost {
        finding: test.finding(),
        ratio: test.ratio(),
        interval: ends.map(<[f64; 2]>::from),
        basis,
        ratio_at_most: cost_test(paired, SAVING_SHARE).highest_ratio(),
        total_ratio: None,
        runaway_one_in: None,
    }
}

fn decision(paired: &PairedRows) -> Decision {
    let accuracy = paired.accuracy();
    if accuracy.shows_below(0.0) {
        return Decision::Reject;
    }
    if accuracy.shows_above(paired.rules.margin) {
        return Decision::PromoteChallenger;
    }
    let saves_a_tenth = cost_test(paired, SAVING_SHARE).shows_below(1.0 - TENTH);
    if saves_a_tenth && accuracy.shows_above(-paired.rules.tolerance) {
        return Decision::PromoteChallenger;
    }
    Decision::Review
}

fn rules_out_a_saving(paired: &PairedRows) -> bool {
    let cost = cost_test(paired, 1.0);
    cost.shows_above(1.0 - TENTH) && cost.finding() != CostFinding::Unsettled
}
