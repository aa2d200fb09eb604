//! Seeded simulations of both tests. `docs/statistics.md` shows the table that the ignored test prints.

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::is_better;
use super::sequential::Test;
use super::sign_flips::{DRAWS, SignFlips};

type Difference = fn(&mut ChaCha8Rng) -> f64;

const BINARY: Difference = |rng| f64::from(rng.random_bool(0.6)) - f64::from(rng.random_bool(0.6));
const CONTINUOUS: Difference = |rng| rng.random::<f64>() - rng.random::<f64>();
/// Mean zero: many small wins, and a rare large loss.
const SKEWED: Difference = |rng| if rng.random_bool(0.1) { -0.9 } else { 0.1 };
/// Better by exactly the margin of 0.1.
const AT_MARGIN: Difference = |rng| 0.1 + 0.9 * (rng.random::<f64>() - rng.random::<f64>());
const BINARY_AT_MARGIN: Difference =
    |rng| f64::from(rng.random_bool(0.7)) - f64::from(rng.random_bool(0.6));
/// The challenger alone is right on 35% of rows, and the incumbent alone on 5%.
const BETTER: Difference = |rng| match rng.random_range(0..100) {
    0..35 => 1.0,
    35..40 => -1.0,
    _ => 0.0,
};

fn sequential(differences: &[f64], margin: f64) -> Test {
    let mut test = Test::new(0.05, margin);
    for difference in differences {
        test.add(*difference);
    }
    test
}

fn rounds(draw: Difference, rows: usize, count: u64) -> impl Iterator<Item = (u64, Vec<f64>)> {
    (0..count).map(move |seed| {
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        (seed, (0..rows).map(|_| draw(&mut rng)).collect())
    })
}

/// The shares of rounds that the fixed and the sequential test promote.
fn promoted(draw: Difference, rows: usize, margin: f64, count: u64, draws: usize) -> [f64; 2] {
    let mut fixed_share = 0.0;
    let mut sequential_share = 0.0;
    for (seed, differences) in rounds(draw, rows, count) {
        let interval = SignFlips::new(&differences, seed, draws).interval(0.05);
        if is_better(interval, margin) == Some(true) {
            fixed_share += 1.0 / count as f64;
        }
        if sequential(&differences, margin).is_better() == Some(true) {
            sequential_share += 1.0 / count as f64;
        }
    }
    [fixed_share, sequential_share]
}

fn median_stop(count: u64) -> usize {
    let mut stops: Vec<usize> = rounds(BETTER, 300, count)
        .map(|(_, differences)| sequential(&differences, 0.0).path.len())
        .collect();
    stops.sort_unstable();
    stops[stops.len() / 2]
}

#[test]
fn equal_contestants_are_rarely_promoted() {
    // Fewer draws keep this quick, and the test's level is exact at any number of them.
    let count = 1000;
    let three_errors = 0.015;
    for draw in [BINARY, CONTINUOUS] {
        for rows in [5, 50, 300] {
            let rates = promoted(draw, rows, 0.0, count, 199);
            assert!(
                rates.iter().all(|rate| *rate <= 0.025 + three_errors),
                "{rows} rows: {rates:?}"
            );
        }
    }
}

#[test]
fn a_better_challenger_is_promoted_and_soon() {
    let rates = promoted(BETTER, 100, 0.0, 200, 199);
    assert!(rates.iter().all(|rate| *rate > 0.9));
    assert!(median_stop(500) <= 45);
}

#[test]
fn the_interval_holds_after_stopping() {
    let mut covered = 0;
    for (_, differences) in rounds(BETTER, 300, 300) {
        let [low, high] = sequential(&differences, 0.0).interval();
        if low <= 0.3 && 0.3 <= high {
            covered += 1;
        }
    }
    assert!(covered >= 285);
}

#[test]
#[ignore = "a benchmark: cargo test --release --bins -- --ignored --nocapture"]
fn print_promotion_rates() {
    for (name, draw, margin) in [
        ("Equal, binary", BINARY, 0.0),
        ("Equal, continuous", CONTINUOUS, 0.0),
        ("Skewed, mean zero", SKEWED, 0.0),
        ("At a margin of 0.1, continuous", AT_MARGIN, 0.1),
        ("At a margin of 0.1, binary", BINARY_AT_MARGIN, 0.1),
        ("Better: 35% against 5%", BETTER, 0.0),
    ] {
        let rates = [5, 50, 300].map(|rows| promoted(draw, rows, margin, 4000, DRAWS));
        let cells = rates.map(|[fixed, sequential]| {
            format!("{:.1}% / {:.1}%", 100.0 * fixed, 100.0 * sequential)
        });
        println!("| {name} | {} |", cells.join(" | "));
    }
    println!("median rows to decide: {}", median_stop(4000));
}
