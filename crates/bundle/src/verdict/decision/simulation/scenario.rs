//! Made-up and resampled rounds, played through the real tests.

use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;

use crate::verdict::decision::paired::PairedRow;
use crate::verdict::decision::{PairedRows, RowCost, Test};
use locarena_config::DecisionRules;

pub type Draw = fn(&mut ChaCha8Rng) -> f64;

pub fn normal(rng: &mut ChaCha8Rng) -> f64 {
    let radius = (-2.0 * (1.0 - rng.random::<f64>()).ln()).sqrt();
    radius * (std::f64::consts::TAU * rng.random::<f64>()).cos()
}

/// With a median of 1.
pub fn lognormal(rng: &mut ChaCha8Rng, sigma: f64) -> f64 {
    (sigma * normal(rng)).exp()
}

fn either(rng: &mut ChaCha8Rng, chance: f64, then: f64, otherwise: f64) -> f64 {
    if rng.random_bool(chance) {
        then
    } else {
        otherwise
    }
}

// Differences in objective.
pub const TIES: Draw = |_| 0.0;
pub const BINARY: Draw = |rng| either(rng, 0.6, 1.0, 0.0) - either(rng, 0.6, 1.0, 0.0);
pub const CONTINUOUS: Draw = |rng| rng.random::<f64>() - rng.random::<f64>();
pub const SKEWED: Draw = |rng| either(rng, 0.1, -0.9, 0.1);
pub const VERY_SKEWED: Draw = |rng| either(rng, 0.01, -0.99, 0.01);
pub const AT_MARGIN: Draw = |rng| 0.1 + 0.9 * CONTINUOUS(rng);
pub const BINARY_AT_MARGIN: Draw = |rng| either(rng, 0.7, 1.0, 0.0) - either(rng, 0.6, 1.0, 0.0);
pub const RARE_LOSS_AT_TOLERANCE: Draw = |rng| either(rng, 0.05, -1.0, 0.0);
pub const CONTINUOUS_AT_TOLERANCE: Draw = |rng| 0.9 * CONTINUOUS(rng) - 0.05;
pub const MOSTLY_TIES: Draw = |rng| either(rng, 0.1, 1.0, 0.0) * either(rng, 0.5, 0.5, -0.5);
pub const NORMAL_GAIN: Draw = |rng| (0.1 + 0.3 * normal(rng)).clamp(-1.0, 1.0);
/// The challenger alone is right on 35% of rows, and the incumbent alone on 5%.
pub const BETTER: Draw = |rng| either(rng, 0.4, 1.0, 0.0) * either(rng, 0.875, 1.0, -1.0);
/// Equal contestants with a new attempt each, on a row that was kept because an earlier attempt missed it.
pub const SCREENED: Draw = |rng| {
    loop {
        let ease = rng.random::<f64>();
        if !rng.random_bool(ease) {
            return either(rng, ease, 1.0, 0.0) - either(rng, ease, 1.0, 0.0);
        }
    }
};

pub const CLOSE: Draw = |rng| 0.12 * normal(rng);

// What a row's ratio of costs is multiplied by. Each has a median of 1.
pub const MILD: Draw = |rng| lognormal(rng, 0.35);
pub const LOGNORMAL: Draw = |rng| lognormal(rng, 1.5);
/// A Pareto law of shape 1.5, which has no variance.
pub const PARETO: Draw = |rng| (2.0 * (1.0 - rng.random::<f64>())).powf(-1.0 / 1.5);
pub const RUNAWAY: Draw = |rng| with_runaways(rng, 0.05, 10.0);
pub const RARE_RUNAWAY: Draw = |rng| with_runaways(rng, 0.01, 50.0);

/// Runaways strike only rows above the median, and so leave it where it is.
fn with_runaways(rng: &mut ChaCha8Rng, chance: f64, times: f64) -> f64 {
    let usual = MILD(rng);
    if usual > 1.0 && rng.random_bool(2.0 * chance) {
        usual * times
    } else {
        usual
    }
}

#[derive(Clone)]
pub enum Rows {
    /// The differences; and with a model, the true typical ratio of costs and its spread.
    Drawn(Draw, Option<(f64, Draw)>),
    /// Picked from these, with replacement.
    Resampled(Vec<PairedRow>),
}

#[derive(Clone)]
pub struct Scenario {
    pub rows: Rows,
    pub margin: f64,
    pub challengers: usize,
}

impl Scenario {
    pub fn of(rows: Rows) -> Scenario {
        Scenario {
            rows,
            margin: 0.0,
            challengers: 1,
        }
    }

    pub fn free(difference: Draw) -> Scenario {
        Scenario::of(Rows::Drawn(difference, None))
    }

    pub fn costing(difference: Draw, ratio: f64, spread: Draw) -> Scenario {
        Scenario::of(Rows::Drawn(difference, Some((ratio, spread))))
    }

    fn row(&self, rng: &mut ChaCha8Rng) -> PairedRow {
        let (difference, cost) = match &self.rows {
            Rows::Resampled(rows) => return *rows.choose(rng).unwrap(),
            Rows::Drawn(difference, cost) => (difference, cost),
        };
        // Some rows are dear for everyone.
        let size = lognormal(rng, 0.5);
        PairedRow {
            difference: Some(difference(rng)),
            cost: cost.map(|(ratio, spread)| RowCost {
                incumbent: size,
                challenger: size * ratio * spread(rng),
            }),
        }
    }

    pub fn play(&self, rng: &mut ChaCha8Rng, rows: usize, sequential: bool) -> PairedRows {
        let rules = DecisionRules {
            margin: self.margin,
            sequential,
            ..DecisionRules::default()
        };
        let mut paired = PairedRows::new(Test::TODAY, &rules, self.challengers);
        for _ in 0..rows {
            let row = self.row(rng);
            paired.add_figures(row.difference, row.cost);
            if sequential && paired.is_settled() {
                break;
            }
        }
        paired
    }

    /// The share of rounds in which `holds` does for any challenger.
    pub fn share(
        &self,
        rows: usize,
        sequential: bool,
        rounds: u64,
        holds: impl Fn(&PairedRows) -> bool + Sync,
    ) -> f64 {
        let holds_in_round = |seed: &u64| {
            let mut rng = ChaCha8Rng::seed_from_u64(*seed);
            (0..self.challengers).any(|_| holds(&self.play(&mut rng, rows, sequential)))
        };
        (0..rounds).into_par_iter().filter(holds_in_round).count() as f64 / rounds as f64
    }
}
