//! `matrix.json` and `judgments.json`: what a panel of models thought of the answers.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Approval, Bundle};
use crate::score::mean;
use locarena_base::record::Usage;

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
    #[serde(serialize_with = "Usage::as_stored")]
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

/// The one with the highest score, unless there is a tie.
fn sole_best<T>(scored: impl Iterator<Item = (T, f64)> + Clone) -> Option<T> {
    let best = scored.clone().map(|(_, score)| score).reduce(f64::max)?;
    let mut leaders = scored.filter(|(_, score)| *score == best);
    let (leader, _) = leaders.next()?;
    leaders.next().is_none().then_some(leader)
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
        let mut rows = Vec::new();
        for (row, record) in grid.rows.iter().enumerate() {
            let mut transcripts = BTreeMap::new();
            for (at, name) in grid.contestants.iter().enumerate() {
                transcripts.insert(name, &grid.attempts_of(row, at)[0].transcript_sha256);
            }
            rows.push(json!({"row": record.id, "attempt": 1, "transcript_sha256": transcripts}));
        }
        let metadata = bundle.metadata();
        json!({"parent": metadata.parent, "dataset_digest": metadata.dataset.digest, "rows": rows})
    }

    pub fn tallied<'a>(&'a self, contestants: &'a [String]) -> Tallied<'a> {
        let by_row = self.judgments.chunks(2 * self.judges.len());
        let rows: Vec<RowVotes<'_>> = by_row.map(|row| RowVotes::of(row, contestants)).collect();
        let mut mean_scores = BTreeMap::new();
        let mut wins = BTreeMap::new();
        for name in contestants.iter().map(String::as_str) {
            let scored = self.judgments.iter().flat_map(Judgment::scored);
            let own = scored.filter(|(contestant, _)| *contestant == name);
            mean_scores.insert(name, mean(own.map(|(_, score)| score)));
            wins.insert(
                name,
                rows.iter().filter(|row| row.winner == Some(name)).count(),
            );
        }
        Tallied {
            notice: NOTICE,
            mean_scores,
            wins,
            agreement: mean(rows.iter().flat_map(RowVotes::agreements).map(f64::from)),
            position_bias: self
                .judges
                .iter()
                .map(|judge| (&*judge.name, self.position_bias(judge)))
                .collect(),
            rows,
            judged: self,
        }
    }

    fn position_bias(&self, judge: &Judge) -> PositionBias {
        let own = || {
            self.judgments
                .chunks(2)
                .filter(|both| both[0].judge == judge.name)
        };
        let first_won = own()
            .flatten()
            .filter_map(|one| Some(one.winner()? == one.order[0]));
        let stayed = own().map(|both| both[0].winner() == both[1].winner());
        PositionBias {
            first_wins: mean(first_won.map(f64::from)),
            consistency: mean(stayed.map(f64::from)),
        }
    }
}

impl<'a> RowVotes<'a> {
    /// `judgments` are one row's: each judge's, in both orders.
    fn of(judgments: &'a [Judgment], contestants: &'a [String]) -> RowVotes<'a> {
        let mut votes = BTreeMap::new();
        for both in judgments.chunks(2) {
            let winner = both[0].winner();
            let vote = if winner == both[1].winner() {
                winner
            } else {
                None
            };
            votes.insert(both[0].judge.as_str(), vote);
        }
        let tallies = contestants.iter().map(|name| {
            let count = votes
                .values()
                .filter(|vote| **vote == Some(name.as_str()))
                .count();
            (name.as_str(), count as f64)
        });
        RowVotes {
            row: &judgments[0].row,
            winner: sole_best(tallies.filter(|(_, count)| *count > 0.0)),
            votes,
        }
    }

    /// For each pair of judges, whether they voted alike.
    fn agreements(&self) -> Vec<bool> {
        let votes: Vec<_> = self.votes.values().collect();
        let mut agreements = Vec::new();
        for (at, vote) in votes.iter().enumerate() {
            agreements.extend(votes[..at].iter().map(|earlier| earlier == vote));
        }
        agreements
    }
}
