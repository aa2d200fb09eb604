//! The anytime-valid test: a gambler who bets on each row's difference.
//!
//! If the mean difference is at most `m`, no betting gains on average, so wealth reaches `2 / alpha` with
//! chance at most `alpha / 2`, however often one looks (Ville's inequality). The same holds the other way.

use crate::verdict::{Grid, Terms};

/// The shares of wealth staked. Starting with a part on each is nearly as good as knowing the best one.
const STAKES: [f64; 10] = [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95];

/// Bets that the mean of values in [-1, 1] is above `null`.
#[derive(Clone)]
struct Gambler {
    null: f64,
    purses: [f64; STAKES.len()],
}

impl Gambler {
    fn against(null: f64) -> Gambler {
        Gambler {
            null,
            purses: [1.0; STAKES.len()],
        }
    }

    fn bet(&mut self, value: f64) -> f64 {
        let gain = (value - self.null) / (1.0 + self.null);
        for (purse, stake) in self.purses.iter_mut().zip(STAKES) {
            *purse *= 1.0 + stake * gain;
        }
        self.purses.iter().sum::<f64>() / STAKES.len() as f64
    }
}

/// The test of one challenger. It takes no more rows once it has decided.
#[derive(Clone)]
pub struct Test {
    better: Gambler,
    worse: Gambler,
    pub threshold: f64,
    differences: Vec<f64>,
    /// After each row, the wealth from betting on "better" and on "worse".
    pub path: Vec<[f64; 2]>,
}

impl Test {
    pub fn new(alpha: f64, margin: f64) -> Test {
        Test {
            better: Gambler::against(margin),
            worse: Gambler::against(0.0),
            threshold: 2.0 / alpha,
            differences: Vec::new(),
            path: Vec::new(),
        }
    }

    pub fn add(&mut self, difference: f64) {
        if self.is_better().is_none() {
            self.path
                .push([self.better.bet(difference), self.worse.bet(-difference)]);
            self.differences.push(difference);
        }
    }

    pub fn is_better(&self) -> Option<bool> {
        self.path
            .last()?
            .iter()
            .position(|wealth| *wealth >= self.threshold)
            .map(|side| side == 0)
    }

    /// The means that no gambler has refuted at any row so far.
    pub fn interval(&self) -> [f64; 2] {
        [self.lowest_mean(1.0), -self.lowest_mean(-1.0)]
    }

    /// The lower end of the interval for the differences times `sign`, found by halving.
    fn lowest_mean(&self, sign: f64) -> f64 {
        let mut low = -1.0;
        let mut high = 1.0;
        for _ in 0..40 {
            let middle = (low + high) / 2.0;
            let mut gambler = Gambler::against(middle);
            let is_refuted = self
                .differences
                .iter()
                .any(|difference| gambler.bet(sign * difference) >= self.threshold);
            if is_refuted {
                low = middle;
            } else {
                high = middle;
            }
        }
        low
    }
}

/// The row after which every challenger's test has decided.
pub fn stop(grid: Grid<'_>, terms: &Terms<'_>) -> Option<usize> {
    let challengers = grid.contestants.len() - 1;
    let decided_at = |challenger: usize| {
        let mut test = Test::new(terms.rules.alpha / challengers as f64, terms.rules.margin);
        (0..grid.rows.len()).find(|row| {
            if let Some(difference) = grid.difference(*row, challenger) {
                test.add(difference);
            }
            test.is_better().is_some()
        })
    };
    let rows: Option<Vec<usize>> = (1..=challengers).map(decided_at).collect();
    rows?.into_iter().max()
}
