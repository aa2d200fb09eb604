//! Seeded simulations of the real decision. `docs/statistics.md` shows the tables that the ignored test prints.

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;

use super::cost::RowCost;
use super::paired::{PairedRows, Test};
use super::power::Power;
use crate::verdict::Decision;
use locarena_config::DecisionRules;

type Draw = fn(&mut ChaCha8Rng) -> f64;

fn normal(rng: &mut ChaCha8Rng) -> f64 {
    let radius = (-2.0 * (1.0 - rng.random::<f64>()).ln()).sqrt();
    radius * (std::f64::consts::TAU * rng.random::<f64>()).cos()
}

/// With a mean of 1.
fn lognormal(rng: &mut ChaCha8Rng, sigma: f64) -> f64 {
    (sigma * normal(rng) - sigma * sigma / 2.0).exp()
}

fn either(rng: &mut ChaCha8Rng, chance: f64, then: f64, otherwise: f64) -> f64 {
    if rng.random_bool(chance) {
        then
    } else {
        otherwise
    }
}

// Differences in objective.
const TIES: Draw = |_| 0.0;
const BINARY: Draw = |rng| either(rng, 0.6, 1.0, 0.0) - either(rng, 0.6, 1.0, 0.0);
const CONTINUOUS: Draw = |rng| rng.random::<f64>() - rng.random::<f64>();
const SKEWED: Draw = |rng| either(rng, 0.1, -0.9, 0.1);
const VERY_SKEWED: Draw = |rng| either(rng, 0.01, -0.99, 0.01);
const AT_MARGIN: Draw = |rng| 0.1 + 0.9 * CONTINUOUS(rng);
const BINARY_AT_MARGIN: Draw = |rng| either(rng, 0.7, 1.0, 0.0) - either(rng, 0.6, 1.0, 0.0);
const RARE_LOSS_AT_TOLERANCE: Draw = |rng| either(rng, 0.05, -1.0, 0.0);
const CONTINUOUS_AT_TOLERANCE: Draw = |rng| 0.9 * CONTINUOUS(rng) - 0.05;
const MOSTLY_TIES: Draw = |rng| either(rng, 0.1, 1.0, 0.0) * either(rng, 0.5, 0.5, -0.5);
const NORMAL_GAIN: Draw = |rng| (0.1 + 0.3 * normal(rng)).clamp(-1.0, 1.0);
/// The challenger alone is right on 35% of rows, and the incumbent alone on 5%.
const BETTER: Draw = |rng| either(rng, 0.4, 1.0, 0.0) * either(rng, 0.875, 1.0, -1.0);
/// Equal contestants with a new attempt each, on a row that was kept because an earlier attempt missed it.
const SCREENED: Draw = |rng| {
    loop {
        let ease = rng.random::<f64>();
        if !rng.random_bool(ease) {
            return either(rng, ease, 1.0, 0.0) - either(rng, ease, 1.0, 0.0);
        }
    }
};

// What a cell costs, around a mean of 1.
const MILD: Draw = |rng| lognormal(rng, 0.4);
const LOGNORMAL: Draw = |rng| lognormal(rng, 1.5);
/// A Pareto law of shape 1.5, which has no variance.
const PARETO: Draw = |rng| (1.0 - rng.random::<f64>()).powf(-1.0 / 1.5) / 3.0;
/// One cell in twenty runs away, to ten times the usual cost.
const RUNAWAY: Draw = |rng| either(rng, 0.05, 10.0, 1.0) / 1.45;
const RARE_RUNAWAY: Draw = |rng| either(rng, 0.01, 50.0, 1.0) / 1.49;

#[derive(Clone, Copy)]
struct Scenario {
    difference: Draw,
    /// The true ratio, and the spread of the challenger's cells. None without a model.
    cost: Option<(f64, Draw)>,
    margin: f64,
    challengers: usize,
}

impl Scenario {
    fn of(difference: Draw) -> Scenario {
        Scenario {
            difference,
            cost: None,
            margin: 0.0,
            challengers: 1,
        }
    }

    fn costing(self, ratio: f64, spread: Draw) -> Scenario {
        Scenario {
            cost: Some((ratio, spread)),
            ..self
        }
    }

    fn with_margin(self, margin: f64) -> Scenario {
        Scenario { margin, ..self }
    }

    fn times(self, challengers: usize) -> Scenario {
        Scenario {
            challengers,
            ..self
        }
    }

    fn play(self, rng: &mut ChaCha8Rng, rows: usize, sequential: bool) -> PairedRows {
        let rules = DecisionRules {
            margin: self.margin,
            sequential,
            ..DecisionRules::default()
        };
        let mut paired = PairedRows::new(Test::TODAY, &rules, self.challengers);
        for _ in 0..rows {
            // Some rows are dear for everyone.
            let size = lognormal(rng, 0.5);
            let cost = self.cost.map(|(ratio, spread)| RowCost {
                incumbent: size * MILD(rng),
                challenger: size * ratio * spread(rng),
            });
            paired.add_figures(Some((self.difference)(rng)), cost);
            if sequential && paired.is_settled() {
                break;
            }
        }
        paired
    }

    /// The share of rounds in which `holds` does for any challenger.
    fn share(
        self,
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

    fn promoted(self, rows: usize, sequential: bool, rounds: u64) -> f64 {
        self.share(rows, sequential, rounds, |paired| {
            paired.decision() == Decision::PromoteChallenger
        })
    }

    fn cost_covered(self, rows: usize, sequential: bool, rounds: u64) -> f64 {
        let (ratio, _) = self.cost.unwrap();
        self.share(rows, sequential, rounds, |paired| {
            let [low, high] = paired.cost_at(paired.finding_level()).interval().unwrap();
            (low..=high).contains(&ratio)
        })
    }
}

/// Challengers that deserve no promotion. Those that cost 0.9 times as much are on the edge of both ways to one.
fn nulls() -> Vec<(&'static str, Scenario)> {
    let of = Scenario::of;
    vec![
        ("Equal, all or nothing", of(BINARY)),
        ("Equal, continuous", of(CONTINUOUS)),
        ("Wins 0.1 on 9 rows in 10, else loses 0.9", of(SKEWED)),
        (
            "Wins 0.01 on 99 rows in 100, else loses 0.99",
            of(VERY_SKEWED),
        ),
        (
            "Ahead by a `margin` of 0.1, continuous",
            of(AT_MARGIN).with_margin(0.1),
        ),
        (
            "Ahead by a `margin` of 0.1, all or nothing",
            of(BINARY_AT_MARGIN).with_margin(0.1),
        ),
        (
            "Equal, on rows that `screen` kept",
            of(SCREENED).costing(1.0, MILD),
        ),
        (
            "Half the cost; loses 1 row in 20 outright",
            of(RARE_LOSS_AT_TOLERANCE).costing(0.5, MILD),
        ),
        (
            "Half the cost; behind by 0.05, continuous",
            of(CONTINUOUS_AT_TOLERANCE).costing(0.5, MILD),
        ),
        (
            "Equal, continuous; 0.9 times the cost",
            of(CONTINUOUS).costing(0.9, MILD),
        ),
        (
            "Mostly ties; 0.9 times the cost",
            of(MOSTLY_TIES).costing(0.9, MILD),
        ),
        (
            "Ties; 0.9 times the cost, log-normal",
            of(TIES).costing(0.9, LOGNORMAL),
        ),
        (
            "Ties; 0.9 times the cost, Pareto",
            of(TIES).costing(0.9, PARETO),
        ),
        (
            "Ties; 0.9 times the cost, with runaways",
            of(TIES).costing(0.9, RUNAWAY),
        ),
        (
            "Five equal challengers at 0.9 times the cost",
            of(BINARY).costing(0.9, LOGNORMAL).times(5),
        ),
    ]
}

/// The bound of 2.5%, and three standard errors of so many rounds.
fn most_by_chance(rounds: u64) -> f64 {
    0.025 + 3.0 * (0.025 * 0.975 / rounds as f64).sqrt()
}

#[test]
fn no_null_is_promoted_beyond_the_bound() {
    for (name, scenario) in nulls() {
        for (sequential, rounds) in [(false, 600), (true, 40)] {
            let rate = scenario.promoted(100, sequential, rounds);
            assert!(rate <= most_by_chance(rounds), "{name}: {rate}");
        }
    }
}

#[test]
fn a_better_or_cheaper_challenger_is_promoted() {
    // The exact power is 93.9%.
    assert!(
        Scenario::of(BETTER)
            .costing(1.0, MILD)
            .promoted(50, false, 4000)
            > 0.93
    );
    assert!(Scenario::of(BETTER).promoted(150, true, 100) > 0.95);
    for sequential in [false, true] {
        assert!(
            Scenario::of(TIES)
                .costing(0.5, MILD)
                .promoted(150, sequential, 40)
                > 0.8
        );
    }
}

#[test]
fn the_cost_interval_covers() {
    for spread in [MILD, LOGNORMAL, RUNAWAY] {
        let covered = Scenario::of(TIES)
            .costing(1.3, spread)
            .cost_covered(100, false, 600);
        assert!(covered >= 0.95, "{covered}");
    }
}

#[test]
fn the_smallest_difference_is_found_about_four_times_in_five() {
    let rules = DecisionRules::default();
    let power = Power {
        rules: &rules,
        level: rules.alpha / 2.0,
        deviation: 0.3,
    };
    assert_eq!(power.smallest_difference(5), None);
    let rows = (6..300)
        .find(|rows| power.smallest_difference(*rows) <= Some(0.1))
        .unwrap();
    let found = Scenario::of(NORMAL_GAIN).promoted(rows, false, 1000);
    assert!((0.75..0.87).contains(&found), "{rows} rows: {found}");
}

fn print_line(name: &str, share: impl Fn(usize, bool, u64) -> f64) {
    let cell = |rows| {
        let [fixed, sequential] =
            [false, true].map(|sequential| 100.0 * share(rows, sequential, 4000));
        format!("{fixed:.1} / {sequential:.1}")
    };
    println!("| {name} | {} |", [20, 50, 100, 300].map(cell).join(" | "));
}

#[test]
#[ignore = "a benchmark: cargo test --release -p locarena-bundle decision::simulation -- --ignored --nocapture"]
fn print_rates() {
    let of = Scenario::of;
    let others = [
        (
            "Alone right on 35% of rows, against 5%",
            of(BETTER).costing(1.0, MILD),
        ),
        ("Ahead by 0.1, with a deviation of 0.3", of(NORMAL_GAIN)),
        ("Ties; half the cost", of(TIES).costing(0.5, MILD)),
        (
            "Mostly ties; 0.7 times the cost",
            of(MOSTLY_TIES).costing(0.7, MILD),
        ),
        (
            "Ties; 0.9 times the cost, with rare runaways",
            of(TIES).costing(0.9, RARE_RUNAWAY),
        ),
    ];
    for (name, scenario) in nulls().into_iter().chain(others) {
        print_line(name, |rows, sequential, rounds| {
            scenario.promoted(rows, sequential, rounds)
        });
    }
    println!("The cost interval covers:");
    let spreads = [
        ("Mild", MILD),
        ("Log-normal", LOGNORMAL),
        ("Pareto", PARETO),
        ("Runaways", RUNAWAY),
        ("Rare runaways", RARE_RUNAWAY),
    ];
    for (name, spread) in spreads {
        let scenario = of(TIES).costing(1.3, spread);
        print_line(name, |rows, sequential, rounds| {
            scenario.cost_covered(rows, sequential, rounds)
        });
    }
}
