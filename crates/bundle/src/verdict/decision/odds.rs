//! How likely a challenger is to be better, no worse, cheaper and worth having: the Bayesian bootstrap.
//!
//! Each draw gives the rows random Dirichlet weights, and is one guess at how all such tasks would go. Half an
//! imaginary row at each extreme keeps a few rows from making anything certain.

use std::f64::consts::TAU;

use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::{Rng, SeedableRng};

use super::cost::{RowCost, is_a_saving};
use super::paired::{PairedRow, PairedRows};
use crate::score::mean;
use crate::verdict::Odds;

/// The odds are then right to about a hundredth.
const DRAWS: usize = 4000;

/// Weighted sums over the rows.
#[derive(Default)]
struct Guess {
    weight: f64,
    difference: f64,
    incumbent_cost: f64,
    challenger_cost: f64,
}

impl Guess {
    fn mean_difference(&self) -> f64 {
        self.difference / self.weight
    }

    fn cost_ratio(&self) -> Option<f64> {
        (self.incumbent_cost > 0.0).then(|| self.challenger_cost / self.incumbent_cost)
    }

    fn add(&mut self, row: &PairedRow, weight: f64) {
        if let Some(difference) = row.difference {
            self.weight += weight;
            self.difference += weight * difference;
        }
        if let Some(cost) = row.cost {
            self.incumbent_cost += weight * cost.incumbent;
            self.challenger_cost += weight * cost.challenger;
        }
    }
}

/// None if no row has an objective.
pub fn of(paired: &PairedRows) -> Option<Odds> {
    if paired.differences.is_empty() {
        return None;
    }
    let rules = &paired.rules;
    let both_costs = paired.costs.iter();
    let usual_bill = mean(both_costs.map(|cost| cost.incumbent + cost.challenger));
    let usual_bill = usual_bill.filter(|bill| *bill > 0.0);
    let [best, worst] = extremes(usual_bill);

    // A bundle must give the same odds for ever, so the seed and the arithmetic are fixed.
    let mut rng = ChaCha8Rng::seed_from_u64(0);
    let mut uniform = || ((rng.next_u64() >> 11) + 1) as f64 / (1u64 << 53) as f64;
    let mut guesses = Vec::with_capacity(DRAWS);
    for _ in 0..DRAWS {
        let mut guess = Guess::default();
        for row in &paired.counted {
            guess.add(row, -libm::log(uniform()));
        }
        // Two half rows are one whole row that is split by the arcsine law.
        let whole = -libm::log(uniform());
        let share = libm::cos(TAU * uniform()).powi(2);
        guess.add(&best, whole * share);
        guess.add(&worst, whole * (1.0 - share));
        guesses.push(guess);
    }

    let chance = |holds: &dyn Fn(&Guess) -> bool| {
        guesses.iter().filter(|guess| holds(guess)).count() as f64 / DRAWS as f64
    };
    let is_no_worse = |guess: &Guess| guess.mean_difference() >= -rules.tolerance;
    let is_worth_it = |guess: &Guess| {
        let is_much_better = guess.mean_difference() > rules.tolerance.max(rules.margin);
        is_much_better || is_no_worse(guess) && guess.cost_ratio().is_some_and(is_a_saving)
    };
    let is_cheaper = |guess: &Guess| guess.cost_ratio().is_some_and(|ratio| ratio < 1.0);
    Some(Odds {
        better: chance(&|guess| guess.mean_difference() > rules.margin),
        no_worse: chance(&is_no_worse),
        cheaper: usual_bill.is_some().then(|| chance(&is_cheaper)),
        worth_it: chance(&is_worth_it),
    })
}

/// A row that the challenger wins outright while the incumbent runs up the whole bill, and the reverse.
fn extremes(bill: Option<f64>) -> [PairedRow; 2] {
    let row = |difference: f64, challengers_share: f64| PairedRow {
        difference: Some(difference),
        cost: bill.map(|bill| RowCost {
            incumbent: bill * (1.0 - challengers_share),
            challenger: bill * challengers_share,
        }),
    };
    [row(1.0, 0.0), row(-1.0, 1.0)]
}
