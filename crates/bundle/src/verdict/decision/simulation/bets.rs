//! Are the odds honest? Each round draws a true effect, and then rows that have it.

use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;

use super::real_rounds::{self, RealPair};
use super::scenario::{Rows, Scenario, lognormal, normal};
use crate::verdict::decision::paired::PairedRow;
use crate::verdict::decision::{RowCost, odds};

/// Enough that a made-up population has the spread that it was drawn with.
const POPULATION: usize = 500;

/// The deviations of the true difference in accuracy around 0, and of the logarithm of the true ratio of costs.
#[derive(Clone, Copy)]
struct Effects {
    accuracy: f64,
    cost: f64,
}

const LIKE_REAL_TOOLS: Effects = Effects {
    accuracy: 0.05,
    cost: 0.3,
};

fn made_up_rows(rng: &mut ChaCha8Rng, difference: f64, ratio: f64) -> Vec<PairedRow> {
    let deviation = rng.random_range(0.06..0.3);
    let mut row = |_| {
        let size = lognormal(rng, 0.5);
        PairedRow {
            difference: Some((difference + deviation * normal(rng)).clamp(-1.0, 1.0)),
            cost: Some(RowCost {
                incumbent: size * lognormal(rng, 0.25),
                challenger: size * ratio * lognormal(rng, 0.25),
            }),
        }
    };
    (0..POPULATION).map(&mut row).collect()
}

fn is_worth_it(population: &[PairedRow]) -> bool {
    let sum = |part: fn(&PairedRow) -> f64| population.iter().map(part).sum::<f64>();
    let difference = sum(|row| row.difference.unwrap()) / population.len() as f64;
    let ratio = sum(|row| row.cost.unwrap().challenger) / sum(|row| row.cost.unwrap().incumbent);
    difference > 0.05 || difference >= -0.05 && ratio <= 0.9
}

/// Of the bets at odds of 80% or more, for and against the challenger: their share of all rounds, and how often they are right.
fn sure_bets(effects: Effects, real: &[RealPair], rows: usize, rounds: u64) -> [(f64, f64); 2] {
    let play = |seed| {
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        let difference = effects.accuracy * normal(&mut rng);
        let ratio = lognormal(&mut rng, effects.cost);
        let population = match real.choose(&mut rng) {
            Some(pair) => pair.with_total(difference, ratio),
            None => made_up_rows(&mut rng, difference, ratio),
        };
        let truth = is_worth_it(&population);
        let paired = Scenario::of(Rows::Resampled(population)).play(&mut rng, rows, false);
        (odds::of(&paired).unwrap().worth_it, truth)
    };
    let outcomes: Vec<(f64, bool)> = (0..rounds).into_par_iter().map(play).collect();
    [true, false].map(|bet| {
        let is_sure = |odds: f64| if bet { odds >= 0.8 } else { odds <= 0.2 };
        let sure = Vec::from_iter(outcomes.iter().filter(|(odds, _)| is_sure(*odds)));
        let right = sure.iter().filter(|(_, truth)| *truth == bet).count();
        (
            sure.len() as f64 / rounds as f64,
            right as f64 / sure.len() as f64,
        )
    })
}

#[test]
fn bets_at_four_in_five_are_right_that_often() {
    for (share, right) in sure_bets(LIKE_REAL_TOOLS, &[], 12, 200) {
        assert!(
            share > 0.02 && right >= 0.8,
            "{share} of the rounds, {right} right"
        );
    }
}

#[test]
#[ignore = "a benchmark, like `print_rates`"]
fn print_bets() {
    let real = real_rounds::all();
    let small = Effects {
        accuracy: 0.02,
        cost: 0.15,
    };
    let large = Effects {
        accuracy: 0.15,
        cost: 0.6,
    };
    for (name, effects, real) in [
        ("Real rows", LIKE_REAL_TOOLS, real.as_slice()),
        ("Made-up rows", LIKE_REAL_TOOLS, &[]),
        ("Made-up rows", small, &[]),
        ("Made-up rows", large, &[]),
    ] {
        let cell = |rows| {
            let sides = sure_bets(effects, real, rows, 4000);
            let entry =
                |(share, right): (f64, f64)| format!("{:.0} ({:.0})", 100.0 * right, 100.0 * share);
            sides.map(entry).join(" / ")
        };
        let Effects { accuracy, cost } = effects;
        println!(
            "| {name}; {accuracy} and {cost} | {} |",
            [12, 30, 100].map(cell).join(" | ")
        );
    }
}
