//! How much one contestant's attempts at one input differ, and whose doing that is.

use serde::Serialize;

use super::TIE;
use super::statistics::Spread;
use crate::record::{Cell, Metric, Replay};
use crate::score::mean;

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
        let pairs = || {
            cells.iter().enumerate().flat_map(|(at, a)| {
                cells[..at]
                    .iter()
                    .map(|b| (&a.placed.files, &b.placed.files))
            })
        };
        let distinct_answers = cells
            .iter()
            .map(|cell| &cell.placed.files)
            .collect::<std::collections::BTreeSet<_>>()
            .len();
        let replay =
            cells
                .iter()
                .filter_map(|cell| cell.replay)
                .fold(Replay::default(), |all, one| Replay {
                    calls: all.calls + one.calls,
                    different_text: all.different_text + one.different_text,
                    different_paths: all.different_paths + one.different_paths,
                });
        let answers_vary = distinct_answers > 1;
        let has_model = cells.iter().any(|cell| cell.has_model);
        let variation_source = match (replay.different_paths > 0, answers_vary) {
            (_, true) if !has_model => "server",
            (true, true) => "server_and_maybe_model",
            (true, false) => "server",
            (false, true) => "model",
            (false, false) => "none",
        };
        let objective = Spread::of(
            cells
                .iter()
                .filter_map(|cell| cell.metric(Metric::Objective)),
        );
        let enough =
            ((objective.deviation.unwrap_or(0.0) / TOLERABLE_NOISE).powi(2) - TIE).ceil() as usize;
        Stability {
            attempts: cells.len(),
            distinct_answers,
            agreement: mean(pairs().map(|(a, b)| f64::from(a == b))),
            first_file_agreement: mean(pairs().map(|(a, b)| f64::from(a.first() == b.first()))),
            objective,
            tokens: Spread::of(cells.iter().map(|cell| cell.usage.tokens() as f64)),
            millis: Spread::of(
                cells
                    .iter()
                    .map(|cell| cell.timings.tool_ms as f64 + cell.timings.model_ms as f64),
            ),
            replay,
            server_deterministic: (replay.calls > 0).then_some(replay.different_text == 0),
            variation_source,
            advised_attempts: enough.clamp(1 + usize::from(answers_vary), MAX_ADVISED_ATTEMPTS),
        }
    }
}
