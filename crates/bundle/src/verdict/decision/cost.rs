//! Does the challenger cost less on a typical row? The test is the sign test on each row's ratio of costs.
//!
//! It needs no bound on a cost, and says nothing of the mean, which a rare runaway can decide. So a finding stands only
//! if the totals that were paid agree with it.

use super::method::Method;
use crate::verdict::TIE;
use crate::verdict::comparison::CostFinding;

/// Costs within this share of each other are the same, and a promotion must save at least as much.
pub const TENTH: f64 = 0.1;

/// What one row cost each of the two, over all its attempts.
#[derive(Clone, Copy)]
pub struct RowCost {
    pub incumbent: f64,
    pub challenger: f64,
}

impl RowCost {
    /// None if either side spent nothing, which means that it never ran.
    pub fn ratio(&self) -> Option<f64> {
        (self.incumbent > 0.0 && self.challenger > 0.0).then(|| self.challenger / self.incumbent)
    }
}

pub fn total_ratio(rows: &[RowCost]) -> Option<f64> {
    let total = RowCost {
        incumbent: rows.iter().map(|row| row.incumbent).sum(),
        challenger: rows.iter().map(|row| row.challenger).sum(),
    };
    total.ratio()
}

pub struct CostTest {
    /// In the order of the rows.
    pub ratios: Vec<f64>,
    pub total_ratio: Option<f64>,
    method: Method,
    /// The chance of error on each side.
    level: f64,
}

impl CostTest {
    pub fn new(rows: &[RowCost], method: Method, level: f64) -> CostTest {
        CostTest {
            ratios: rows.iter().filter_map(RowCost::ratio).collect(),
            total_ratio: total_ratio(rows),
            method,
            level,
        }
    }

    pub fn median(&self) -> Option<f64> {
        let sorted = self.sorted();
        let above = sorted.get(sorted.len() / 2)?;
        let below = sorted[(sorted.len() - 1) / 2];
        Some((below + above) / 2.0)
    }

    fn sorted(&self) -> Vec<f64> {
        let mut sorted = self.ratios.clone();
        sorted.sort_by(f64::total_cmp);
        sorted
    }

    /// Whether the rows show that `holds` does of more than half of all such rows.
    fn shows_mostly(&self, holds: impl Fn(f64) -> bool) -> bool {
        let sign = |ratio: &f64| if holds(*ratio) { 1.0 } else { -1.0 };
        let signs: Vec<f64> = self.ratios.iter().map(sign).collect();
        self.method.p_value(&signs) <= self.level
    }

    /// Whether `holds` is shown of the typical row, and is true of the totals.
    fn finds(&self, holds: impl Fn(f64) -> bool) -> bool {
        self.total_ratio.is_some_and(&holds) && self.shows_mostly(holds)
    }

    pub fn finding(&self) -> CostFinding {
        if self.rules_out_a_saving() && self.finds(|ratio| ratio < 1.0 + TENTH) {
            return CostFinding::Same;
        }
        if self.finds(|ratio| ratio < 1.0) {
            return CostFinding::Cheaper;
        }
        if self.finds(|ratio| ratio > 1.0) {
            return CostFinding::Dearer;
        }
        CostFinding::Unsettled
    }

    pub fn shows_a_saving(&self) -> bool {
        self.finds(is_a_saving)
    }

    pub fn rules_out_a_saving(&self) -> bool {
        self.finds(|ratio| !is_a_saving(ratio))
    }

    /// The two rows' ratios that the true median lies between. None if the rows are too few for any two.
    pub fn interval(&self) -> Option<[f64; 2]> {
        let sorted = self.sorted();
        let high = sorted.partition_point(|end| !self.shows_mostly(|ratio| ratio <= *end));
        let past_low = sorted.partition_point(|end| self.shows_mostly(|ratio| ratio >= *end));
        Some([sorted[past_low.checked_sub(1)?], *sorted.get(high)?])
    }

    /// Whatever strikes one row in this many, or fewer, is absent from so many rows once in twenty rounds, or more often.
    pub fn could_miss_one_in(&self) -> Option<u64> {
        let rows = self.ratios.len() as f64;
        let share = 1.0 - libm::pow(0.05, 1.0 / rows);
        (rows > 0.0).then(|| (1.0 / share - TIE).ceil() as u64)
    }
}

pub fn is_a_saving(ratio: f64) -> bool {
    ratio <= 1.0 - TENTH + TIE
}

#[cfg(test)]
mod tests {
    use super::*;

    fn test_of(challenger_costs: &[f64]) -> CostTest {
        let row = |challenger: &f64| RowCost {
            incumbent: 1.0,
            challenger: *challenger,
        };
        let rows: Vec<RowCost> = challenger_costs.iter().map(row).collect();
        CostTest::new(&rows, Method::Gaffke, 0.025)
    }

    #[test]
    fn the_interval_of_twelve_rows_runs_from_the_third_to_the_tenth() {
        let test = test_of(&[
            12.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0, 9.0, 10.0, 11.0, 0.5,
        ]);
        assert_eq!(test.interval(), Some([3.0, 10.0]));
        assert_eq!(test.median(), Some(6.5));
        assert_eq!(test.finding(), CostFinding::Dearer);
        assert_eq!(test.could_miss_one_in(), Some(5));
        assert_eq!(test_of(&[2.0; 5]).interval(), None);
        assert_eq!(test_of(&[2.0; 6]).interval(), Some([2.0, 2.0]));
    }

    #[test]
    fn one_runaway_that_outweighs_the_savings_leaves_no_finding() {
        let mut costs = [0.5; 20];
        assert!(test_of(&costs).shows_a_saving());
        costs[0] = 50.0;
        assert_eq!(test_of(&costs).median(), Some(0.5));
        assert_eq!(test_of(&costs).finding(), CostFinding::Unsettled);
        assert!(!test_of(&costs).shows_a_saving());
    }

    #[test]
    fn a_cell_that_never_ran_is_no_saving() {
        let test = test_of(&[0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 1.0]);
        assert_eq!(test.median(), Some(1.0));
        assert_eq!(test.finding(), CostFinding::Unsettled);
    }
}
