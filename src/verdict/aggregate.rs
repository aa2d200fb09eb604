//! Each contestant's means, and the rankings and groups built from them.

use std::collections::BTreeMap;

use serde::Serialize;

use super::statistics::{student, variance, wilson};
use super::{Grid, TIE, row_mean};
use crate::record::{Cell, Miss, Outcome, RowRecord, Timings, ToolUse, Usage};
use crate::score::{METRICS, Scale, mean};

/// An attempt passes when this is 1.
pub const PASS_METRIC: &str = "file_acc@5";
const GROUP_METRICS: [&str; 4] = ["objective", "average_precision", "file_acc@1", "file_acc@5"];

/// A mean over rows, with its numerator and denominator.
#[derive(Serialize)]
pub struct Fraction {
    pub mean: Option<f64>,
    pub sum: f64,
    pub rows: usize,
}

impl Fraction {
    fn of(values: &[f64]) -> Fraction {
        Fraction {
            mean: mean(values.iter().copied()),
            sum: values.iter().fold(0.0, |sum, value| sum + value),
            rows: values.len(),
        }
    }
}

#[derive(Serialize)]
pub struct Summary {
    #[serde(flatten)]
    pub fraction: Fraction,
    /// The share of rows on which the metric is not null.
    pub coverage: f64,
    pub interval: Option<[f64; 2]>,
    /// Between attempts at one row, averaged over rows.
    pub attempt_variance: Option<f64>,
}

#[derive(Serialize)]
pub struct Standing {
    #[serde(skip)]
    pub name: String,
    pub cells: usize,
    pub metrics: BTreeMap<&'static str, Summary>,
    pub outcomes: BTreeMap<Outcome, usize>,
    pub causes: BTreeMap<String, usize>,
    pub usage: Usage,
    pub tool_calls: u64,
    pub tool_errors: u64,
    pub tools: BTreeMap<String, ToolUse>,
    /// Sums over the cells.
    pub timings: Timings,
    /// Gold files that weren't in an answer, by the reason.
    pub misses: BTreeMap<Miss, usize>,
    /// The mean objective of the first attempts, of the second, and so on.
    pub attempt_means: Vec<Option<f64>>,
    /// By k: the chance that one of k attempts passes.
    pub pass_at_k: BTreeMap<usize, Fraction>,
    pub all_attempts_pass: Fraction,
}

fn tally<K: Ord>(
    keys: impl Iterator<Item = K>,
    mut counts: BTreeMap<K, usize>,
) -> BTreeMap<K, usize> {
    keys.for_each(|key| *counts.entry(key).or_default() += 1);
    counts
}

fn summary(rows: &[&[Cell]], metric: &str, scale: Scale) -> Summary {
    let means: Vec<f64> = rows
        .iter()
        .filter_map(|attempts| row_mean(attempts, metric))
        .collect();
    let spread = |attempts: &&[Cell]| {
        variance(
            &attempts
                .iter()
                .filter_map(|cell| cell.metric(metric))
                .collect::<Vec<_>>(),
        )
    };
    let fraction = Fraction::of(&means);
    let interval = match scale {
        Scale::Rate => fraction.mean.map(|rate| wilson(rate, means.len())),
        Scale::Share => student(&means, 1.0),
        Scale::Distance | Scale::Count => student(&means, f64::MAX),
    };
    let attempt_variance = mean(
        rows.iter()
            .filter(|attempts| attempts.len() > 1)
            .filter_map(spread),
    );
    Summary {
        fraction,
        coverage: means.len() as f64 / rows.len() as f64,
        interval,
        attempt_variance,
    }
}

impl Standing {
    pub fn of(grid: Grid<'_>, at: usize) -> Standing {
        let rows: Vec<&[Cell]> = grid.by_row(at).collect();
        let cells = || rows.iter().copied().flatten();
        let total = |part: fn(&Cell) -> u64| cells().map(part).fold(0, u64::saturating_add);
        let failures: Vec<usize> = rows
            .iter()
            .map(|row| {
                row.iter()
                    .filter(|cell| cell.metric(PASS_METRIC) != Some(1.0))
                    .count()
            })
            .collect();
        let over_rows = |value: &dyn Fn(usize) -> f64| {
            Fraction::of(
                &failures
                    .iter()
                    .map(|failed| value(*failed))
                    .collect::<Vec<_>>(),
            )
        };
        let all_fail = |failed: usize, k: usize| {
            (0..k)
                .map(|drawn| failed.saturating_sub(drawn) as f64 / (grid.attempts - drawn) as f64)
                .product::<f64>()
        };
        let mut tools = BTreeMap::<String, ToolUse>::new();
        cells()
            .flat_map(|cell| &cell.tools)
            .for_each(|(name, used)| tools.entry(name.clone()).or_default().add(*used));
        Standing {
            name: grid.contestants[at].clone(),
            cells: cells().count(),
            metrics: METRICS
                .iter()
                .map(|(name, scale)| (*name, summary(&rows, name, *scale)))
                .collect(),
            outcomes: tally(
                cells().map(|cell| cell.outcome),
                [Outcome::Answered, Outcome::NoAnswer, Outcome::ServerFailed]
                    .map(|o| (o, 0))
                    .into(),
            ),
            causes: tally(
                cells().filter_map(|cell| cell.cause.clone()),
                BTreeMap::new(),
            ),
            usage: cells().map(|cell| cell.usage).sum(),
            tool_calls: total(|cell| cell.tool_calls),
            tool_errors: total(|cell| cell.tool_errors),
            tools,
            timings: Timings {
                prepare_ms: total(|cell| cell.timings.prepare_ms),
                tool_ms: total(|cell| cell.timings.tool_ms),
                model_ms: total(|cell| cell.timings.model_ms),
            },
            misses: tally(
                cells().flat_map(Cell::misses).map(|(_, miss)| miss),
                [
                    Miss::NeverShown,
                    Miss::PassedOver,
                    Miss::CutShort,
                    Miss::Unknown,
                ]
                .map(|m| (m, 0))
                .into(),
            ),
            attempt_means: (0..grid.attempts)
                .map(|attempt| {
                    mean(
                        rows.iter()
                            .filter_map(|row| row[attempt].metric("objective")),
                    )
                })
                .collect(),
            pass_at_k: (1..=grid.attempts)
                .filter(|k| *k <= 10 || *k == grid.attempts)
                .map(|k| (k, over_rows(&|failed| 1.0 - all_fail(failed, k))))
                .collect(),
            all_attempts_pass: over_rows(&|failed| f64::from(failed == 0)),
        }
    }

    pub fn mean(&self, metric: &str) -> Option<f64> {
        self.metrics.get(metric)?.fraction.mean
    }
}

#[derive(Serialize)]
pub struct Rank {
    /// Equal means share a rank. None where the metric is null on every row.
    pub rank: Option<usize>,
    pub contestant: String,
    pub mean: Option<f64>,
    pub tied: bool,
    pub coverage: f64,
    pub failures: usize,
}

pub fn rankings(standings: &[Standing]) -> BTreeMap<&'static str, Vec<Rank>> {
    let ranking = |metric: &str, sign: f64| {
        let leads = |own: f64| {
            standings
                .iter()
                .filter_map(move |other| Some(sign * (other.mean(metric)? - own)))
        };
        let rank = |standing: &Standing| Rank {
            rank: standing
                .mean(metric)
                .map(|own| 1 + leads(own).filter(|lead| *lead > TIE).count()),
            contestant: standing.name.clone(),
            mean: standing.mean(metric),
            tied: standing
                .mean(metric)
                .is_some_and(|own| leads(own).filter(|lead| lead.abs() <= TIE).count() > 1),
            coverage: standing.metrics[metric].coverage,
            failures: standing.outcomes[&Outcome::ServerFailed],
        };
        let mut ranks: Vec<Rank> = standings.iter().map(rank).collect();
        ranks.sort_by_key(|rank| rank.rank.unwrap_or(usize::MAX));
        ranks
    };
    let ranked = METRICS.iter().filter(|(_, scale)| *scale != Scale::Count);
    ranked
        .map(|(metric, scale)| {
            (
                *metric,
                ranking(metric, if *scale == Scale::Distance { -1.0 } else { 1.0 }),
            )
        })
        .collect()
}

/// The rows that share a category, language or repository.
#[derive(Serialize)]
pub struct Group {
    pub rows: usize,
    pub contestants: BTreeMap<String, BTreeMap<&'static str, Fraction>>,
}

pub fn groups(grid: Grid<'_>) -> BTreeMap<&'static str, BTreeMap<String, Group>> {
    let group = |rows: &[usize]| {
        let fraction = |at, metric| {
            Fraction::of(
                &rows
                    .iter()
                    .filter_map(|row| row_mean(grid.attempts_of(*row, at), metric))
                    .collect::<Vec<_>>(),
            )
        };
        let of_contestant = |(at, name): (usize, &String)| {
            (
                name.clone(),
                GROUP_METRICS
                    .map(|metric| (metric, fraction(at, metric)))
                    .into(),
            )
        };
        Group {
            rows: rows.len(),
            contestants: grid
                .contestants
                .iter()
                .enumerate()
                .map(of_contestant)
                .collect(),
        }
    };
    let by = |key: fn(&RowRecord) -> String| {
        let mut members = BTreeMap::<String, Vec<usize>>::new();
        grid.rows
            .iter()
            .enumerate()
            .for_each(|(row, record)| members.entry(key(record)).or_default().push(row));
        members
            .into_iter()
            .map(|(name, rows)| (name, group(&rows)))
            .collect()
    };
    [
        ("category", by(|row| row.category.clone())),
        ("language", by(|row| row.language.clone())),
        ("repository", by(|row| row.repo.to_lowercase())),
    ]
    .into()
}
