//! How much one contestant's attempts at one input differ, and whose doing that is.

use std::collections::BTreeSet;

use serde::Serialize;

use super::TIE;
use super::statistics::Spread;
use crate::score::mean;
use locarena_base::record::{Cell, Metric, Replay};

/// Rows differ from each other by about 0.3 in objective. Noise of a third of that adds little to it.
const TOLERABLE_NOISE: f64 = 0.1;
const MAX_ADVISED_ATTEMPTS: usize = 10;

#[derive(Serialize)]
pub struct Stability {
    pub attempts: usize,
    pub distinct_answers: usize,
    /// Shares of the pairs of attempts with the same ranked files, and with the same first file.
    pub agreement: Option<f64>,
    pub first_file_agreement: Option<f64>,
    pub objective: Spread,
    pub tokens: Spread,
    pub millis: Spread,
    pub replay: Replay,
    /// Null where no call could be sent again.
    pub server_deterministic: Option<bool>,
    /// `none`, `server`, `model`, or `server_and_maybe_model`, since a varying server hides the model's share.
    pub variation_source: &'static str,
    pub advised_attempts: usize,
}

impl Stability {
    pub fn of(cells: &[&Cell]) -> Stability {
        let answers: BTreeSet<_> = cells.iter().map(|cell| &cell.placed.files).collect();
        let answers_vary = answers.len() > 1;
        let has_model = cells.iter().any(|cell| cell.has_model);
        let replay = total_replay(cells);
        let objectives = cells
            .iter()
            .filter_map(|cell| cell.metric(Metric::Objective));
        let objective = Spread::of(objectives);
        let advised_attempts = advised_attempts(&objective, answers_vary);
        let millis = cells.iter().map(|cell| cell.timings.searching_ms());
        Stability {
            attempts: cells.len(),
            distinct_answers: answers.len(),
            agreement: share_of_pairs(cells, |one, other| one == other),
            first_file_agreement: share_of_pairs(cells, |one, other| one.first() == other.first()),
            objective,
            tokens: Spread::of(cells.iter().map(|cell| cell.usage.tokens() as f64)),
            millis: Spread::of(millis),
            replay,
            server_deterministic: (replay.calls > 0).then_some(replay.different_text == 0),
            variation_source: variation_source(replay, answers_vary, has_model),
            advised_attempts,
        }
    }
}

/// The share of the pairs of attempts whose ranked files agree.
fn share_of_pairs(cells: &[&Cell], agree: fn(&[String], &[String]) -> bool) -> Option<f64> {
    let agreements = cells.iter().enumerate().flat_map(|(at, cell)| {
        cells[..at]
            .iter()
            .map(move |earlier| agree(&cell.placed.files, &earlier.placed.files))
    });
    mean(agreements.map(f64::from))
}

fn total_replay(cells: &[&Cell]) -> Replay {
    let mut total = Replay::default();
    for replay in cells.iter().filter_map(|cell| cell.replay) {
        total.calls += replay.calls;
        total.different_text += replay.different_text;
        total.different_paths += replay.different_paths;
    }
    total
}

fn variation_source(replay: Replay, answers_vary: bool, has_model: bool) -> &'static str {
    let server_varies = replay.different_paths > 0;
    if !answers_vary {
        return if server_varies { "server" } else { "none" };
    }
    if !has_model {
        "server"
    } else if server_varies {
        "server_and_maybe_model"
    } else {
        "model"
    }
}

fn advised_attempts(objective: &Spread, answers_vary: bool) -> usize {
    let noise_ratio = objective.deviation.unwrap_or(0.0) / TOLERABLE_NOISE;
    let enough = (noise_ratio.powi(2) - TIE).ceil() as usize;
    let fewest = if answers_vary { 2 } else { 1 };
    enough.clamp(fewest, MAX_ADVISED_ATTEMPTS)
}
