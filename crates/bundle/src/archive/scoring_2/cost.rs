//! The test of the ratio of the total costs.
//!
//! The ratio is below r when the mean of r times the incumbent's cost, less the challenger's, is above zero.
//! That test needs a worst case, and a cost has none that is of any use. So it goes by the dearest row seen.

use crate::verdict::CostFinding;
use crate::verdict::decision::{Method, RowCost, TENTH, last_where};

/// The worst case is this many times the dearest row, since a heavy tail holds dearer rows than a round meets.
const HEADROOM: f64 = 1.5;
/// An interval's ends are sought within this factor of the ratio.
const WIDEST: f64 = 1e6;

#[derive(Clone, Copy)]
pub struct CostTest<'a> {
    pub rows: &'a [RowCost],
    pub method: Method,
    /// The chance of error on each side.
    pub level: f64,
}

impl CostTest<'_> {
    /// None if either side spent nothing, which means that it never ran.
    pub fn ratio(&self) -> Option<f64> {
        let incumbent: f64 = self.rows.iter().map(|row| row.incumbent).sum();
        let challenger: f64 = self.rows.iter().map(|row| row.challenger).sum();
        (incumbent > 0.0 && challenger > 0.0).then(|| challenger / incumbent)
    }

    pub fn shows_below(&self, ratio: f64) -> bool {
        self.shows_less(|row| row.challenger, |row| ratio * row.incumbent)
    }

    pub fn shows_above(&self, ratio: f64) -> bool {
        self.shows_less(|row| ratio * row.incumbent, |row| row.challenger)
    }

    fn shows_less(&self, less: impl Fn(&RowCost) -> f64, more: impl Fn(&RowCost) -> f64) -> bool {
        if self.ratio().is_none() {
            return false;
        }
        let dearest = self.rows.iter().map(&less).fold(0.0, f64::max);
        let worst_case = HEADROOM * dearest;
        let gains: Vec<f64> = self
            .rows
            .iter()
            .map(|row| (more(row) - less(row)) / worst_case)
            .collect();
        self.method.p_value(&gains) <= self.level
    }

    pub fn finding(&self) -> CostFinding {
        if self.shows_above(1.0 - TENTH) && self.shows_below(1.0 + TENTH) {
            return CostFinding::Same;
        }
        if self.shows_below(1.0) {
            return CostFinding::Cheaper;
        }
        if self.shows_above(1.0) {
            return CostFinding::Dearer;
        }
        CostFinding::Unsettled
    }

    pub fn lowest_ratio(&self) -> Option<f64> {
        self.bound(1.0 / WIDEST, |ratio| self.shows_above(ratio))
    }

    pub fn highest_ratio(&self) -> Option<f64> {
        self.bound(WIDEST, |ratio| self.shows_below(ratio))
    }

    /// The nearest ratio to the observed one that is ruled out, starting from `factor` times that.
    fn bound(&self, factor: f64, is_ruled_out: impl Fn(f64) -> bool) -> Option<f64> {
        let observed = self.ratio()?;
        let scaled = |power: f64| observed * libm::pow(factor, power);
        Some(scaled(last_where(1.0, 0.0, |power| {
            is_ruled_out(scaled(power))
        })))
    }
}
