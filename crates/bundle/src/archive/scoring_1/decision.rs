//! One finding, on the whole objective, by a sign-flip test or a sequential one.

use super::sequential;
use super::sign_flips::{DRAWS, SignFlips};
use crate::score::mean;
use crate::verdict::{
    Comparison, Decision, Gate, GateKind, Grid, SequentialPath, Standing, TIE, Terms, fewest_rows,
    normal_quantile, variance,
};

/// Past this, a difference says more about a crash than about search.
const MAX_FAILED_SHARE: f64 = 0.1;
/// The chance of settling that `rows_to_settle` aims for is 80%.
const POWER_QUANTILE: f64 = 0.8416;

struct Tested {
    method: &'static str,
    interval: [f64; 2],
    p_value: f64,
    /// None where the test can't tell.
    is_better: Option<bool>,
    path: Option<SequentialPath>,
}

pub fn compare(grid: Grid<'_>, at: usize, standings: &[Standing], terms: &Terms<'_>) -> Comparison {
    let incumbent = &standings[0];
    let challenger = &standings[at];
    let margin = terms.rules.margin;
    let alpha = terms.rules.alpha / (standings.len() - 1) as f64;

    let mut by_row = Vec::new();
    for (row, record) in grid.rows.iter().enumerate() {
        if let Some(difference) = grid.difference(row, at) {
            by_row.push((record.id.as_str(), difference));
        }
    }
    let mut differences: Vec<f64> = by_row.iter().map(|(_, difference)| *difference).collect();
    let tested = if terms.rules.sequential {
        test_row_by_row(&differences, alpha, margin)
    } else {
        test_all_rows(by_row, alpha, terms)
    };
    // A run goes on for the other challengers, but this one's verdict stands on the rows that decided it.
    if let Some(path) = &tested.path {
        differences.truncate(path.wealth.len());
    }

    let cost_ratio = cost_ratio(incumbent, challenger);
    let failed_gates = failed_gates(incumbent, challenger, cost_ratio, terms);
    let rows_to_settle = if terms.may_decide && tested.is_better.is_none() {
        rows_to_settle(&differences, alpha, terms)
    } else {
        None
    };
    let (decision, reason) = decide(tested.is_better, &failed_gates, rows_to_settle, terms);
    let wins = differences
        .iter()
        .filter(|difference| **difference > 0.0)
        .count();
    let losses = differences
        .iter()
        .filter(|difference| **difference < 0.0)
        .count();
    Comparison {
        incumbent: incumbent.name.clone(),
        challenger: challenger.name.clone(),
        decision,
        reason,
        method: tested.method,
        method_version: 1,
        alpha,
        margin,
        rows: differences.len(),
        repeated_rows: 0,
        wins,
        losses,
        ties: differences.len() - wins - losses,
        mean_difference: mean(differences),
        interval: tested.interval,
        p_value: tested.p_value,
        rows_to_settle,
        cost_ratio,
        failed_gates,
        sequential: tested.path,
        accuracy: None,
        cost: None,
        odds: None,
        rows_to_promote: None,
    }
}

fn decide(
    is_better: Option<bool>,
    failed_gates: &[Gate],
    rows_to_settle: Option<usize>,
    terms: &Terms<'_>,
) -> (Decision, String) {
    if !terms.may_decide {
        return (Decision::Withheld, "this mode never decides".into());
    }
    if !failed_gates.is_empty() {
        let reasons: Vec<&str> = failed_gates.iter().map(|gate| &*gate.reason).collect();
        return (Decision::Review, reasons.join("; "));
    }
    let margin = terms.rules.margin;
    match (is_better, rows_to_settle) {
        (Some(true), _) => (
            Decision::PromoteChallenger,
            format!("the paired test puts the difference above the margin of {margin}"),
        ),
        (Some(false), _) => (
            Decision::Reject,
            "the paired test puts the difference below zero".into(),
        ),
        (None, Some(rows)) => (
            Decision::Review,
            format!(
                "the test can't tell yet; about {rows} rows would settle a difference of this size"
            ),
        ),
        (None, None) => (
            Decision::Review,
            "the difference is from zero to the margin, which no number of rows would settle"
                .into(),
        ),
    }
}

fn test_all_rows(mut by_row: Vec<(&str, f64)>, alpha: f64, terms: &Terms<'_>) -> Tested {
    by_row.sort_by_key(|(id, _)| *id);
    let differences: Vec<f64> = by_row.iter().map(|(_, difference)| *difference).collect();
    let flips = SignFlips::new(&differences, terms.seed, DRAWS);
    let method = if flips.exact {
        "sign_flip_exact"
    } else {
        "sign_flip_sampled"
    };
    let p_value = flips.p_value();
    let interval = flips.interval(alpha);
    Tested {
        method,
        interval,
        p_value,
        is_better: is_better(interval, terms.rules.margin),
        path: None,
    }
}

fn is_better([low, high]: [f64; 2], margin: f64) -> Option<bool> {
    if low > margin + TIE {
        return Some(true);
    }
    if high < -TIE {
        return Some(false);
    }
    None
}

fn test_row_by_row(differences: &[f64], alpha: f64, margin: f64) -> Tested {
    let mut test = sequential::Test::new(alpha, margin);
    for difference in differences {
        test.add(*difference);
    }
    let is_better = test.is_better();
    let peak_wealth = test.path.iter().flatten().copied().fold(2.0, f64::max);
    Tested {
        method: "betting_martingale",
        interval: test.interval(),
        p_value: 2.0 / peak_wealth,
        is_better,
        path: Some(SequentialPath {
            threshold: test.threshold,
            stopped_at: is_better.is_some().then_some(test.path.len()),
            wealth: test.path,
        }),
    }
}

fn cost_ratio(incumbent: &Standing, challenger: &Standing) -> Option<f64> {
    if let Some(theirs) = incumbent.usage.cost_usd
        && let Some(ours) = challenger.usage.cost_usd
        && theirs > 0.0
    {
        return Some(ours / theirs);
    }
    let theirs = incumbent.usage.tokens();
    let ours = challenger.usage.tokens();
    (theirs > 0 && ours > 0).then(|| ours as f64 / theirs as f64)
}

fn failed_gates(
    incumbent: &Standing,
    challenger: &Standing,
    cost_ratio: Option<f64>,
    terms: &Terms<'_>,
) -> Vec<Gate> {
    let mut gates = Vec::new();
    for standing in [incumbent, challenger] {
        let name = &standing.name;
        let failed = standing.server_failures();
        let cells = standing.cells;
        if failed as f64 > MAX_FAILED_SHARE * cells as f64 + TIE {
            gates.push(Gate {
                gate: GateKind::ServerFailures,
                contestant: name.clone(),
                reason: format!(
                    "{name}'s server failed in {failed} of {cells} cells, which is over 10%"
                ),
            });
        }
    }
    if let Some(ratio) = cost_ratio
        && let Some(most) = terms.rules.max_cost_ratio
        && ratio > most + TIE
    {
        let name = &challenger.name;
        gates.push(Gate {
            gate: GateKind::CostRatio,
            contestant: name.clone(),
            reason: format!("{name} costs {ratio:.2} times as much, and max_cost_ratio is {most}"),
        });
    }
    gates
}

/// A rough size for the next round, if the difference and its spread stay as they are.
fn rows_to_settle(differences: &[f64], alpha: f64, terms: &Terms<'_>) -> Option<usize> {
    let centre = mean(differences.iter().copied())?;
    let gap = (centre - terms.rules.margin).max(-centre);
    if gap <= TIE {
        return None;
    }
    let spread = variance(differences).unwrap_or(0.0);
    let mut rows = (normal_quantile(alpha / 2.0) + POWER_QUANTILE).powi(2) * spread / (gap * gap);
    if terms.rules.sequential {
        // Looking at every row costs rows, and no stake gains more than the gap in one.
        rows = (1.5 * rows).max(1.5 * (2.0 / alpha).ln() / gap);
    }
    let rows = (rows - TIE).ceil() as usize;
    Some(rows.max(fewest_rows(alpha)).max(differences.len() + 1))
}
