//! Fits the weights of a policy: a softmax regression of the gold files on the signals of `resolve`.

use std::collections::HashMap;

use rayon::prelude::*;

/// How strongly the weights are held to their prior, unless the rows choose.
pub const USUAL_RIDGE: f64 = 0.3;
const RIDGES: [f64; 5] = [0.1, 0.3, 1.0, 3.0, 10.0];
const FOLDS: usize = 5;
const MAX_STEPS: usize = 50;
/// Weights are written with two decimals.
const SMALL_STEP: f64 = 1e-3;
/// A file this unlikely has no bearing on the curvature, and most are.
const NEGLIGIBLE_CHANCE: f64 = 1e-5;

/// One query: the files, or the symbols, that the server ranked highest for it.
#[derive(serde::Deserialize)]
pub struct Example {
    pub repo: String,
    /// How much it counts, where a row's whole report is 1.
    pub weight: f64,
    pub files: Vec<Candidate>,
}

#[derive(serde::Deserialize)]
pub struct Candidate {
    pub path: String,
    pub signals: Vec<f64>,
    pub is_gold: bool,
}

#[derive(Clone, Copy)]
pub struct Fit<'a> {
    /// The weights that hold where the rows say nothing.
    pub prior: &'a [f64],
    /// A signal that is not free keeps its prior.
    pub is_free: &'a [bool],
    pub ridge: f64,
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

impl Example {
    pub fn ranked_by(&self, weights: &[f64]) -> Vec<&Candidate> {
        let score = |file: &Candidate| dot(&file.signals, weights);
        let mut files = Vec::from_iter(&self.files);
        files.sort_by(|a, b| score(b).total_cmp(&score(a)));
        files
    }

    pub fn gold_count(&self) -> usize {
        self.files.iter().filter(|file| file.is_gold).count()
    }

    fn log_chances(&self, weights: &[f64]) -> Vec<f64> {
        let files = self.files.iter();
        let scores: Vec<f64> = files.map(|file| dot(&file.signals, weights)).collect();
        let best = scores.iter().copied().fold(f64::MIN, f64::max);
        let total: f64 = scores.iter().map(|score| (score - best).exp()).sum();
        scores
            .iter()
            .map(|score| score - best - total.ln())
            .collect()
    }

    fn loss(&self, weights: &[f64]) -> f64 {
        let mut loss = 0.0;
        for (file, log_chance) in self.files.iter().zip(self.log_chances(weights)) {
            if file.is_gold {
                loss -= log_chance / self.gold_count() as f64;
            }
        }
        loss
    }

    fn add_derivatives(
        &self,
        weights: &[f64],
        share: f64,
        slope: &mut [f64],
        curvature: &mut [Vec<f64>],
    ) {
        let chances: Vec<f64> = self
            .log_chances(weights)
            .into_iter()
            .map(f64::exp)
            .collect();
        let mut expected = vec![0.0; weights.len()];
        for (file, chance) in self.files.iter().zip(&chances) {
            add_times(&mut expected, &file.signals, *chance);
        }
        for (file, chance) in self.files.iter().zip(chances) {
            let mut centred = file.signals.clone();
            add_times(&mut centred, &expected, -1.0);
            if file.is_gold {
                add_times(slope, &centred, -share / self.gold_count() as f64);
            }
            if chance > NEGLIGIBLE_CHANCE {
                for (line, signal) in curvature.iter_mut().zip(&centred) {
                    add_times(line, &centred, share * chance * signal);
                }
            }
        }
    }
}

fn add_times(sums: &mut [f64], values: &[f64], times: f64) {
    for (sum, value) in sums.iter_mut().zip(values) {
        *sum += times * value;
    }
}

/// The examples that can teach something, each with its share. A repository with many rows counts for less than
/// their number.
fn with_shares<'a>(examples: &[&'a Example]) -> Vec<(&'a Example, f64)> {
    let mut sizes = HashMap::<&String, f64>::new();
    for example in examples {
        *sizes.entry(&example.repo).or_default() += 1.0;
    }
    let share = |example: &Example| 1.0 / sizes[&example.repo].sqrt();
    let mean_share =
        examples.iter().map(|example| share(example)).sum::<f64>() / examples.len() as f64;
    let useful = examples.iter().filter(|example| example.gold_count() > 0);
    useful
        .map(|example| (*example, example.weight * share(example) / mean_share))
        .collect()
}

/// From nothing, on all but one repository's examples. A signal that is not free weighs zero.
pub fn without_repository<'a>(
    examples: impl IntoIterator<Item = &'a Example>,
    is_free: &[bool],
    left_out: Option<&String>,
) -> Vec<f64> {
    let mut examples = Vec::from_iter(examples);
    examples.retain(|example| Some(&example.repo) != left_out);
    let fit = Fit {
        prior: &vec![0.0; is_free.len()],
        is_free,
        ridge: USUAL_RIDGE,
    };
    fit.weights(&examples)
}

impl Fit<'_> {
    /// By Newton's method, with each step halved until it helps.
    pub fn weights(self, examples: &[&Example]) -> Vec<f64> {
        let examples = with_shares(examples);
        let mut weights = self.prior.to_vec();
        for _ in 0..MAX_STEPS {
            let mut step = self.newton_step(&examples, &weights);
            let loss = self.loss(&examples, &weights);
            loop {
                if !step.iter().any(|change| change.abs() > SMALL_STEP) {
                    return weights;
                }
                let mut moved = weights.clone();
                add_times(&mut moved, &step, -1.0);
                if self.loss(&examples, &moved) < loss {
                    weights = moved;
                    break;
                }
                step.iter_mut().for_each(|change| *change /= 2.0);
            }
        }
        weights
    }

    fn loss(self, examples: &[(&Example, f64)], weights: &[f64]) -> f64 {
        let mut distance = weights.to_vec();
        add_times(&mut distance, self.prior, -1.0);
        let losses = examples
            .iter()
            .map(|(example, share)| share * example.loss(weights));
        losses.sum::<f64>() + self.ridge * dot(&distance, &distance)
    }

    fn newton_step(self, examples: &[(&Example, f64)], weights: &[f64]) -> Vec<f64> {
        let count = weights.len();
        let mut slope = vec![0.0; count];
        let mut curvature = vec![vec![0.0; count]; count];
        for (example, share) in examples {
            example.add_derivatives(weights, *share, &mut slope, &mut curvature);
        }
        for signal in 0..count {
            if !self.is_free[signal] {
                slope[signal] = 0.0;
                curvature[signal].fill(0.0);
            }
            slope[signal] += 2.0 * self.ridge * (weights[signal] - self.prior[signal]);
            curvature[signal][signal] += 2.0 * self.ridge;
        }
        solve(curvature, slope)
    }

    /// With the ridge under which rows that were left out of the fit are best predicted. Few rows need a strong one.
    pub fn with_best_ridge(self, examples: &[&Example]) -> Self {
        let loss_left_out = |ridge: &f64| {
            let fit = Fit {
                ridge: *ridge,
                ..self
            };
            let mut loss = 0.0;
            for fold in 0..FOLDS {
                let mut others = examples.iter().copied().enumerate().collect::<Vec<_>>();
                others.retain(|(at, _)| at % FOLDS != fold);
                let others: Vec<&Example> =
                    others.into_iter().map(|(_, example)| example).collect();
                let weights = fit.weights(&others);
                let left_out = examples.iter().skip(fold).step_by(FOLDS);
                loss += left_out.map(|example| example.loss(&weights)).sum::<f64>();
            }
            (loss, *ridge)
        };
        let losses: Vec<(f64, f64)> = RIDGES.par_iter().map(loss_left_out).collect();
        let least = losses.into_iter().min_by(|a, b| a.0.total_cmp(&b.0));
        Fit {
            ridge: least.map_or(USUAL_RIDGE, |(_, ridge)| ridge),
            ..self
        }
    }
}

/// Gauss-Jordan elimination. The ridge keeps every pivot positive.
fn solve(mut matrix: Vec<Vec<f64>>, mut values: Vec<f64>) -> Vec<f64> {
    for pivot in 0..values.len() {
        let pivot_line = matrix[pivot].clone();
        for line in (0..values.len()).filter(|line| *line != pivot) {
            let times = -matrix[line][pivot] / pivot_line[pivot];
            add_times(&mut matrix[line], &pivot_line, times);
            values[line] += times * values[pivot];
        }
    }
    (0..values.len())
        .map(|at| values[at] / matrix[at][at])
        .collect()
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};
    use rand_chacha::ChaCha8Rng;

    use super::*;

    const TRUE_WEIGHTS: [f64; 3] = [4.0, -2.0, 0.0];

    /// Its gold file is drawn by the chances that the true weights give.
    fn example(rng: &mut ChaCha8Rng) -> Example {
        let candidate = |_| Candidate {
            path: String::new(),
            signals: (0..3).map(|_| rng.random()).collect(),
            is_gold: false,
        };
        let mut example = Example {
            weight: 1.0,
            repo: "acme/app".into(),
            files: (0..8).map(candidate).collect(),
        };
        let mut rest: f64 = rng.random();
        let gold = example
            .log_chances(&TRUE_WEIGHTS)
            .iter()
            .position(|log_chance| {
                rest -= log_chance.exp();
                rest <= 0.0
            });
        example.files[gold.unwrap()].is_gold = true;
        example
    }

    #[test]
    fn it_finds_the_weights_that_made_the_rows_and_leaves_a_fixed_one() {
        let mut rng = ChaCha8Rng::seed_from_u64(1);
        let examples: Vec<Example> = (0..1500).map(|_| example(&mut rng)).collect();
        let examples = Vec::from_iter(&examples);
        let fit = Fit {
            prior: &[0.0, 30.0, 0.5],
            is_free: &[true, true, false],
            ridge: 0.01,
        };
        let weights = fit.weights(&examples);
        assert!((weights[0] - 4.0).abs() < 0.4, "{weights:?}");
        assert!((weights[1] + 2.0).abs() < 0.4, "{weights:?}");
        assert_eq!(weights[2], 0.5);
        assert_eq!(fit.weights(&[]), fit.prior);
    }

    #[test]
    fn a_good_prior_is_held_to_and_a_bad_one_is_not() {
        let mut rng = ChaCha8Rng::seed_from_u64(2);
        let examples: Vec<Example> = (0..40).map(|_| example(&mut rng)).collect();
        let ridge_from = |prior: &[f64]| {
            let fit = Fit {
                prior,
                is_free: &[true; 3],
                ridge: USUAL_RIDGE,
            };
            fit.with_best_ridge(&Vec::from_iter(&examples)).ridge
        };
        assert!(ridge_from(&TRUE_WEIGHTS) > ridge_from(&[-4.0, 4.0, 4.0]));
    }
}
