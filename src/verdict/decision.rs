//! One challenger against the incumbent.

use serde::Serialize;

use super::permutation::{DRAWS, SignFlips};
use super::statistics::{normal_quantile, variance};
use super::{Grid, Standing, TIE, Terms, sequential};
use crate::record::Outcome;
use crate::score::mean;

const METHOD_VERSION: u32 = 1;
/// Past this, a difference says more about a crash than about search.
const MAX_FAILED_SHARE: f64 = 0.1;
/// The chance of settling that `rows_to_settle` aims for is 80%.
const POWER_QUANTILE: f64 = 0.8416;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Decision {
    #[serde(rename = "NO_DECISION")]
    Withheld,
    Review,
    PromoteChallenger,
    Reject,
}

#[derive(Serialize)]
pub struct Comparison {
    pub incumbent: String,
    pub challenger: String,
    pub decision: Decision,
    pub reason: String,
    pub method: &'static str,
    pub method_version: u32,
    /// This challenger's share of the round's `alpha`.
    pub alpha: f64,
    pub margin: f64,
    pub rows: usize,
    pub wins: usize,
    pub losses: usize,
    pub ties: usize,
    pub mean_difference: Option<f64>,
    pub interval: [f64; 2],
    pub p_value: f64,
    pub rows_to_settle: Option<usize>,
    /// The challenger's cost over the incumbent's; of tokens, where the price is 0 or unknown.
    pub cost_ratio: Option<f64>,
    pub failed_gates: Vec<Gate>,
    pub sequential: Option<SequentialPath>,
}

#[derive(Serialize)]
pub struct Gate {
    pub gate: &'static str,
    pub contestant: String,
    pub reason: String,
}

#[derive(Serialize)]
pub struct SequentialPath {
    pub threshold: f64,
    /// The number of rows that decided it, if they did.
    pub stopped_at: Option<usize>,
    /// After each row, the wealth from betting on "better" and on "worse".
    pub wealth: Vec<[f64; 2]>,
}

struct Tested {
    method: &'static str,
    interval: [f64; 2],
    p_value: f64,
    is_better: Option<bool>,
    path: Option<SequentialPath>,
}

fn fixed_size(mut differences: Vec<(&str, f64)>, alpha: f64, terms: &Terms<'_>) -> Tested {
    differences.sort_by_key(|(id, _)| *id);
    let flips = SignFlips::new(
        &differences
            .iter()
            .map(|(_, difference)| *difference)
            .collect::<Vec<_>>(),
        terms.seed,
        DRAWS,
    );
    let (method, p_value) = (
        if flips.exact {
            "sign_flip_exact"
        } else {
            "sign_flip_sampled"
        },
        flips.p_value(),
    );
    let interval = flips.interval(alpha);
    Tested {
        method,
        interval,
        p_value,
        is_better: is_better(interval, terms.rules.margin),
        path: None,
    }
}

pub fn is_better([low, high]: [f64; 2], margin: f64) -> Option<bool> {
    (low > margin + TIE || high < -TIE).then_some(low > margin + TIE)
}

fn anytime(differences: &[f64], alpha: f64, margin: f64) -> Tested {
    let mut test = sequential::Test::new(alpha, margin);
    differences
        .iter()
        .for_each(|difference| test.add(*difference));
    let (interval, is_better) = (test.interval(), test.is_better());
    let p_value = 2.0 / test.path.iter().flatten().copied().fold(2.0, f64::max);
    let path = SequentialPath {
        threshold: test.threshold,
        stopped_at: is_better.map(|_| test.path.len()),
        wealth: test.path,
    };
    Tested {
        method: "betting_martingale",
        interval,
        p_value,
        is_better,
        path: Some(path),
    }
}

impl Comparison {
    pub fn of(grid: Grid<'_>, at: usize, standings: &[Standing], terms: &Terms<'_>) -> Comparison {
        let (incumbent, challenger, margin) = (&standings[0], &standings[at], terms.rules.margin);
        let alpha = terms.rules.alpha / (standings.len() - 1) as f64;
        let by_row: Vec<(&str, f64)> = grid
            .rows
            .iter()
            .enumerate()
            .filter_map(|(row, record)| Some((&*record.id, grid.difference(row, at)?)))
            .collect();
        let mut differences: Vec<f64> = by_row.iter().map(|(_, difference)| *difference).collect();
        let tested = if terms.rules.sequential {
            anytime(&differences, alpha, margin)
        } else {
            fixed_size(by_row, alpha, terms)
        };
        // A run goes on for the other challengers, but this one's verdict stands on the rows that decided it.
        differences.truncate(
            tested
                .path
                .as_ref()
                .map_or(usize::MAX, |path| path.wealth.len()),
        );
        let cost_ratio = cost_ratio(incumbent, challenger);
        let failed_gates = failed_gates(incumbent, challenger, cost_ratio, terms);
        let rows_to_settle = rows_to_settle(&differences, alpha, terms)
            .filter(|_| tested.is_better.is_none() && terms.may_decide);
        let (decision, reason) = match (tested.is_better, rows_to_settle) {
            _ if !terms.may_decide => (Decision::Withheld, "this mode never decides".into()),
            _ if !failed_gates.is_empty() => (
                Decision::Review,
                failed_gates
                    .iter()
                    .map(|gate| &*gate.reason)
                    .collect::<Vec<_>>()
                    .join("; "),
            ),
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
        };
        let count = |sign: f64| {
            differences
                .iter()
                .filter(|difference| sign * **difference > 0.0)
                .count()
        };
        Comparison {
            incumbent: incumbent.name.clone(),
            challenger: challenger.name.clone(),
            decision,
            reason,
            method: tested.method,
            method_version: METHOD_VERSION,
            alpha,
            margin,
            rows: differences.len(),
            wins: count(1.0),
            losses: count(-1.0),
            ties: differences.len() - count(1.0) - count(-1.0),
            mean_difference: mean(differences.iter().copied()),
            interval: tested.interval,
            p_value: tested.p_value,
            rows_to_settle,
            cost_ratio,
            failed_gates,
            sequential: tested.path,
        }
    }

    /// The fewest rows on which any result could be significant.
    pub fn fewest_rows(&self) -> usize {
        fewest_rows(self.alpha)
    }
}

fn fewest_rows(alpha: f64) -> usize {
    (2.0 / alpha).log2().ceil() as usize
}

fn cost_ratio(incumbent: &Standing, challenger: &Standing) -> Option<f64> {
    match (incumbent.usage.cost_usd, challenger.usage.cost_usd) {
        (Some(theirs), Some(ours)) if theirs > 0.0 => Some(ours / theirs),
        _ => (incumbent.usage.tokens() > 0 && challenger.usage.tokens() > 0)
            .then(|| challenger.usage.tokens() as f64 / incumbent.usage.tokens() as f64),
    }
}

fn failed_gates(
    incumbent: &Standing,
    challenger: &Standing,
    cost_ratio: Option<f64>,
    terms: &Terms<'_>,
) -> Vec<Gate> {
    let crashed = [incumbent, challenger].into_iter().filter_map(|standing| {
        let (name, failed, cells) = (
            &standing.name,
            standing.outcomes[&Outcome::ServerFailed],
            standing.cells,
        );
        let reason =
            format!("{name}'s server failed in {failed} of {cells} cells, which is over 10%");
        (failed as f64 > MAX_FAILED_SHARE * cells as f64 + TIE).then(|| Gate {
            gate: "server_failures",
            contestant: name.clone(),
            reason,
        })
    });
    let dear = cost_ratio
        .zip(terms.rules.max_cost_ratio)
        .filter(|(ratio, most)| *ratio > most + TIE)
        .map(|(ratio, most)| {
            let reason = format!(
                "{} costs {ratio:.2} times as much, and max_cost_ratio is {most}",
                challenger.name
            );
            Gate {
                gate: "cost_ratio",
                contestant: challenger.name.clone(),
                reason,
            }
        });
    crashed.chain(dear).collect()
}

/// A rough size for the next round, if the difference and its spread stay as they are.
fn rows_to_settle(differences: &[f64], alpha: f64, terms: &Terms<'_>) -> Option<usize> {
    let centre = mean(differences.iter().copied())?;
    let gap = Some((centre - terms.rules.margin).max(-centre)).filter(|gap| *gap > TIE)?;
    let mut rows = (normal_quantile(alpha / 2.0) + POWER_QUANTILE).powi(2)
        * variance(differences).unwrap_or(0.0)
        / (gap * gap);
    if terms.rules.sequential {
        // Looking at every row costs rows, and no stake gains more than the gap in one.
        rows = (1.5 * rows).max(1.5 * (2.0 / alpha).ln() / gap);
    }
    Some(
        ((rows - TIE).ceil() as usize)
            .max(fewest_rows(alpha))
            .max(differences.len() + 1),
    )
}
