//! `matrix.json` and `judgments.json`: what a panel of models thought of the answers.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Approval, Bundle};
use crate::record::Usage;
use crate::score::mean;

const NOTICE: &str = "These are the opinions of models. They never move the decision. The reasons may quote code and report text.";

#[derive(Clone, Serialize, Deserialize)]
pub struct Judged {
    pub judges: Vec<Judge>,
    pub cost_approval: Approval,
    pub prompt_sha256: String,
    /// By row, then judge, then order.
    pub judgments: Vec<Judgment>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Judge {
    pub name: String,
    pub model: String,
    pub stand_in: bool,
    pub usage: Usage,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Judgment {
    pub row: String,
    pub judge: String,
    /// The contestants behind answers A, B and so on.
    pub order: Vec<String>,
    /// From 0 to 10, in that order.
    pub scores: Vec<f64>,
    pub reason: String,
}

#[derive(Serialize)]
pub struct Tallied<'a> {
    notice: &'static str,
    pub mean_scores: BTreeMap<&'a str, Option<f64>>,
    /// Rows won, by the panel's majority.
    pub wins: BTreeMap<&'a str, usize>,
    /// The share of pairs of judges that voted alike on a row.
    pub agreement: Option<f64>,
    pub position_bias: BTreeMap<&'a str, PositionBias>,
    rows: Vec<RowVotes<'a>>,
    #[serde(flatten)]
    judged: &'a Judged,
}

#[derive(Serialize)]
pub struct PositionBias {
    /// How often the first answer won where any did. Without bias, and with two answers, it is a half.
    pub first_wins: Option<f64>,
    /// The share of rows whose winner stayed when the order was reversed.
    pub consistency: Option<f64>,
}

#[derive(Serialize)]
struct RowVotes<'a> {
    row: &'a str,
    /// By judge. A judge who prefers another answer in each order votes for none.
    votes: BTreeMap<&'a str, Option<&'a str>>,
    winner: Option<&'a str>,
}

fn sole_best<T>(scored: impl Iterator<Item = (T, f64)> + Clone) -> Option<T> {
    let best = scored.clone().map(|(_, score)| score).reduce(f64::max)?;
    let mut leaders = scored.filter(|(_, score)| *score == best);
    leaders
        .next()
        .filter(|_| leaders.next().is_none())
        .map(|(leader, _)| leader)
}

impl Judgment {
    fn scored(&self) -> impl Iterator<Item = (&str, f64)> + Clone {
        self.order
            .iter()
            .map(String::as_str)
            .zip(self.scores.iter().copied())
    }

    fn winner(&self) -> Option<&str> {
        sole_best(self.scored())
    }
}

impl Judged {
    /// Every judge must have seen every row in both orders.
    pub(super) fn check(&self, bundle: &Bundle) -> Result<()> {
        let due = bundle.metadata().rows.iter().flat_map(|row| {
            self.judges
                .iter()
                .flat_map(move |judge| [(&row.id, &judge.name); 2])
        });
        let whole = !self.judges.is_empty()
            && self
                .judgments
                .iter()
                .map(|judgment| (&judgment.row, &judgment.judge))
                .eq(due);
        ensure!(
            whole,
            "judgments.json doesn't cover every row by every judge in both orders"
        );
        let everyone: BTreeSet<&String> = bundle.contestants.iter().collect();
        let is_full = |judgment: &Judgment| {
            judgment.scores.len() == everyone.len()
                && judgment.order.iter().collect::<BTreeSet<_>>() == everyone
        };
        let is_mirrored = |both: &[Judgment]| {
            both.iter().all(is_full) && both[0].order.iter().eq(both[1].order.iter().rev())
        };
        ensure!(
            self.judgments.chunks(2).all(is_mirrored),
            "judgments.json has a judgment that doesn't score every answer in both orders"
        );
        Ok(())
    }

    /// The panel's input, by reference: the report and the fix stay in the dataset.
    pub(super) fn matrix(&self, bundle: &Bundle) -> Value {
        let grid = bundle.grid();
        let rows = grid.rows.iter().enumerate().map(|(row, record)| {
            let answer = |(at, name)| (name, &grid.attempts_of(row, at)[0].transcript_sha256);
            json!({"row": record.id, "attempt": 1, "transcript_sha256": grid.contestants.iter().enumerate().map(answer).collect::<BTreeMap<_, _>>()})
        });
        json!({"parent": bundle.metadata().parent, "dataset_digest": bundle.metadata().dataset.digest, "rows": rows.collect::<Value>()})
    }

    pub fn tallied<'a>(&'a self, contestants: &'a [String]) -> Tallied<'a> {
        let names = || contestants.iter().map(String::as_str);
        let rows: Vec<RowVotes<'_>> = self
            .judgments
            .chunks(2 * self.judges.len())
            .map(|row| {
                let vote = |both: &'a [Judgment]| {
                    (
                        &*both[0].judge,
                        both[0]
                            .winner()
                            .filter(|winner| both[1].winner() == Some(winner)),
                    )
                };
                let votes: BTreeMap<_, _> = row.chunks(2).map(vote).collect();
                let tallies = names().map(|name| {
                    (
                        name,
                        votes.values().filter(|vote| **vote == Some(name)).count() as f64,
                    )
                });
                RowVotes {
                    row: &row[0].row,
                    winner: sole_best(tallies.filter(|(_, count)| *count > 0.0)),
                    votes,
                }
            })
            .collect();
        let alike = rows.iter().flat_map(|row| {
            row.votes
                .values()
                .enumerate()
                .flat_map(|(at, a)| row.votes.values().take(at).map(move |b| f64::from(a == b)))
        });
        let bias = |judge: &'a Judge| {
            let own = || {
                self.judgments
                    .chunks(2)
                    .filter(|both| both[0].judge == judge.name)
            };
            let first_wins = mean(
                own()
                    .flatten()
                    .filter_map(|one| Some(f64::from(one.winner()? == one.order[0]))),
            );
            (
                &*judge.name,
                PositionBias {
                    first_wins,
                    consistency: mean(
                        own().map(|both| f64::from(both[0].winner() == both[1].winner())),
                    ),
                },
            )
        };
        let scores_of = |name: &'a str| {
            self.judgments
                .iter()
                .flat_map(Judgment::scored)
                .filter(move |(scored, _)| *scored == name)
        };
        Tallied {
            notice: NOTICE,
            mean_scores: names()
                .map(|name| (name, mean(scores_of(name).map(|(_, score)| score))))
                .collect(),
            wins: names()
                .map(|name| {
                    (
                        name,
                        rows.iter().filter(|row| row.winner == Some(name)).count(),
                    )
                })
                .collect(),
            agreement: mean(alike),
            position_bias: self.judges.iter().map(bias).collect(),
            rows,
            judged: self,
        }
    }
}
