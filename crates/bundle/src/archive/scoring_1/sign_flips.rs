//! The sign-flip permutation test on a mean difference, and the interval that inverts it.
//!
//! Flipping the signs of a subset of the shifted differences leaves their sum at least as large exactly when
//! that subset's mean is at most the shift. So the subsets' means answer the test at every shift at once, and
//! the interval's ends are two of them.

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::verdict::TIE;

const MAX_EXACT_ROWS: usize = 16;
/// With the observed signs, that makes 20,000.
pub const DRAWS: usize = 19_999;

pub struct SignFlips {
    /// Of the subsets that aren't empty.
    subset_means: Vec<f64>,
    /// The sign patterns in all. Each without a subset mean equals the observed one.
    patterns: usize,
    pub exact: bool,
}

impl SignFlips {
    /// The result doesn't depend on the order of `differences` unless it is sampled, so callers fix that order.
    pub fn new(differences: &[f64], seed: u64, draws: usize) -> SignFlips {
        // One byte picks among eight rows, so each subset costs an eighth of the additions.
        let tables: Vec<SubsetTable> = differences.chunks(8).map(subset_table).collect();
        if differences.len() <= MAX_EXACT_ROWS {
            let patterns = 1usize << differences.len();
            let subset_means = (0..patterns)
                .filter_map(|picks| subset_mean(&tables, &picks.to_le_bytes()))
                .collect();
            return SignFlips {
                subset_means,
                patterns,
                exact: true,
            };
        }
        // ChaCha8 with a spelled-out key is a fixed stream, which later releases must draw again.
        let mut key = [0; 32];
        key[..8].copy_from_slice(&seed.to_le_bytes());
        let mut stream = ChaCha8Rng::from_seed(key);
        let mut picks = vec![0; tables.len().next_multiple_of(4)];
        let subset_means = (0..draws).filter_map(|_| {
            stream.fill_bytes(&mut picks);
            subset_mean(&tables, &picks)
        });
        SignFlips {
            subset_means: subset_means.collect(),
            patterns: draws + 1,
            exact: false,
        }
    }

    /// The two-sided p-value of "no difference".
    pub fn p_value(&self) -> f64 {
        let beyond = |side: f64| {
            self.subset_means
                .iter()
                .filter(|mean| side * **mean > TIE)
                .count()
        };
        let as_extreme = self.patterns - beyond(1.0).max(beyond(-1.0));
        (2.0 * as_extreme as f64 / self.patterns as f64).min(1.0)
    }

    /// The shifts that a two-sided test at `alpha` can't refute. On very few rows that is all of them.
    pub fn interval(mut self, alpha: f64) -> [f64; 2] {
        let tail = (alpha / 2.0 * self.patterns as f64 + TIE) as usize;
        let means = self.subset_means.len();
        let Some(rank) = tail.checked_sub(self.patterns - means) else {
            return [-1.0, 1.0];
        };
        let low = self.mean_at_rank(rank);
        let high = self.mean_at_rank(means - 1 - rank);
        [low, high]
    }

    fn mean_at_rank(&mut self, rank: usize) -> f64 {
        let (_, mean, _) = self
            .subset_means
            .select_nth_unstable_by(rank, f64::total_cmp);
        *mean
    }
}

#[derive(Clone, Copy, Default)]
struct Subset {
    sum: f64,
    rows: u32,
}

/// Every subset of up to eight rows, by the byte whose bits pick it.
type SubsetTable = [Subset; 256];

fn subset_table(differences: &[f64]) -> SubsetTable {
    let mut table = [Subset::default(); 256];
    for picks in 1..256usize {
        let without_lowest_bit = picks & (picks - 1);
        let mut subset = table[without_lowest_bit];
        if let Some(difference) = differences.get(picks.trailing_zeros() as usize) {
            subset.sum += difference;
            subset.rows += 1;
        }
        table[picks] = subset;
    }
    table
}

/// `picks` has a byte for each table. The empty subset has no mean.
fn subset_mean(tables: &[SubsetTable], picks: &[u8]) -> Option<f64> {
    let mut sum = 0.0;
    let mut rows = 0;
    for (table, pick) in tables.iter().zip(picks) {
        let part = table[usize::from(*pick)];
        sum += part.sum;
        rows += part.rows;
    }
    (rows > 0).then(|| sum / f64::from(rows))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The sum of the shifted differences, with the sign flipped wherever `flips` has a bit set.
    fn flipped_sum(differences: &[f64], shift: f64, flips: u32) -> f64 {
        let mut sum = 0.0;
        for (at, difference) in differences.iter().enumerate() {
            if flips >> at & 1 == 1 {
                sum += shift - difference;
            } else {
                sum += difference - shift;
            }
        }
        sum
    }

    #[test]
    fn it_agrees_with_flipping_every_sign() {
        let differences = [0.5, -0.25, 0.75, 0.0, 0.25, 1.0, 0.125, 0.5, -0.125, 0.375];
        let one_sided = |shift: f64| {
            let observed = flipped_sum(&differences, shift, 0);
            let as_large = (0..1024)
                .filter(|flips| flipped_sum(&differences, shift, *flips) >= observed - 1e-12)
                .count();
            as_large as f64 / 1024.0
        };
        let flips = SignFlips::new(&differences, 1, DRAWS);
        assert_eq!(flips.p_value(), 2.0 * one_sided(0.0));
        let [low, _] = flips.interval(0.05);
        assert!(one_sided(low - 1e-6) <= 0.025 && one_sided(low) > 0.025);
    }

    #[test]
    fn five_rows_can_never_decide_and_six_can() {
        assert_eq!(
            SignFlips::new(&[1.0; 5], 1, DRAWS).interval(0.05),
            [-1.0, 1.0]
        );
        assert_eq!(
            SignFlips::new(&[1.0; 6], 1, DRAWS).interval(0.05),
            [1.0, 1.0]
        );
    }
}
