//! What a number of rows can show, and how many rows a difference needs.
//!
//! All run the real test on an ideal sample that is a little unlucky: four in five real ones would do better.

use super::accuracy::AccuracyTest;
use super::cost::{TENTH, is_a_saving};
use super::method::{Method, last_where};
use super::paired::PairedRows;
use crate::score::mean;
use crate::verdict::variance;
use locarena_config::DecisionRules;

/// A standard normal value is above minus this with chance 80%.
const POWER_QUANTILE: f64 = 0.8416;
/// No public set has more rows, and past it the tests are as good as their normal limit.
const MAX_ROWS: usize = 20_000;
/// No two tools differ in cost by more.
const MAX_FACTOR: f64 = 100.0;

pub struct Power<'a> {
    pub rules: &'a DecisionRules,
    /// The chance of error on each side.
    pub level: f64,
    /// The standard deviation of the rows' differences.
    pub deviation: f64,
}

impl Power<'_> {
    fn of(paired: &PairedRows, level: f64) -> Power<'_> {
        Power {
            rules: &paired.rules,
            level,
            deviation: variance(&paired.differences).unwrap_or(0.0).sqrt(),
        }
    }

    /// Whether `rows` rows with this true mean would probably show it to be above `null`.
    fn shows(&self, rows: usize, mean: f64, null: f64) -> bool {
        // Differences end at 1, so a large mean leaves little room to vary.
        let deviation = self.deviation.min((1.0 - mean * mean).sqrt());
        let seen = mean - POWER_QUANTILE * deviation / (rows as f64).sqrt();
        let mut differences = [seen + deviation, (seen - deviation).max(-1.0)].repeat(rows / 2);
        differences.resize(rows, seen);
        let test = AccuracyTest {
            differences: &differences,
            method: Method::of(self.rules.sequential),
            level: self.level,
        };
        test.shows_above(null)
    }

    /// The smallest true difference that would probably be found `better`. None if not even 1 would.
    pub fn smallest_difference(&self, rows: usize) -> Option<f64> {
        let shows = |mean: f64| self.shows(rows.min(MAX_ROWS), mean, self.rules.margin);
        shows(1.0).then(|| last_where(1.0, self.rules.margin, shows))
    }

    /// The rows that would probably show an equal challenger to be at most `tolerance` worse.
    pub fn rows_to_show_no_worse(&self) -> Option<usize> {
        fewest_rows(|rows| self.shows(rows, 0.0, -self.rules.tolerance))
    }

    /// The rows that would probably settle the accuracy finding, if `mean` is the true difference.
    pub fn rows_to_settle(&self, mean: f64) -> Option<usize> {
        fewest_rows(|rows| {
            let is_better = self.shows(rows, mean, self.rules.margin);
            let is_worse = self.shows(rows, -mean, 0.0);
            let is_same = self.shows(rows, -mean.abs(), -self.rules.tolerance);
            is_better || is_worse || is_same
        })
    }
}

pub struct CostPower {
    pub is_sequential: bool,
    /// The chance of error on each side.
    pub level: f64,
    /// The standard deviation of the logarithms of the rows' ratios.
    pub deviation: f64,
}

impl CostPower {
    /// Whether `rows` rows would probably show that the typical ratio is beyond a bar, which it passes by this factor.
    fn shows(&self, rows: usize, factor: f64) -> bool {
        let deviations = libm::log(factor) / self.deviation.max(f64::EPSILON);
        let share = libm::erfc(-deviations / std::f64::consts::SQRT_2) / 2.0;
        let expected = rows as f64 * share;
        let beyond = expected - POWER_QUANTILE * (expected * (1.0 - share)).sqrt();
        let mut signs = vec![1.0; beyond.round() as usize];
        signs.resize(rows, -1.0);
        Method::of(self.is_sequential).p_value(&signs) <= self.level
    }

    /// The factor nearest to 1 by which one side would probably be found dearer. None if the rows are too few for any.
    pub fn smallest_factor(&self, rows: usize) -> Option<f64> {
        let shows = |factor: f64| self.shows(rows.min(MAX_ROWS), factor);
        shows(MAX_FACTOR).then(|| last_where(MAX_FACTOR, 1.0, shows))
    }
}

/// The rows that would probably settle its accuracy, if it is just as these rows have it.
pub fn rows_to_settle(paired: &PairedRows) -> Option<usize> {
    let difference = mean(paired.differences.iter().copied())?;
    let enough = Power::of(paired, paired.accuracy().level).rows_to_settle(difference)?;
    Some(enough.max(paired.counted.len() + 1))
}

/// The rows that would probably promote the challenger, by either way, if it is just as these rows have it.
pub fn rows_to_promote(paired: &PairedRows) -> Option<usize> {
    let rules = &paired.rules;
    let difference = mean(paired.differences.iter().copied())?;
    let better = Power::of(paired, paired.promotion_level());
    let no_worse = Power::of(paired, paired.finding_level());

    let cost = paired.cost_at(paired.promotion_level());
    let logarithms = Vec::from_iter(cost.ratios.iter().copied().map(libm::log));
    let saving = CostPower {
        is_sequential: rules.sequential,
        level: paired.promotion_level(),
        deviation: variance(&logarithms).unwrap_or(0.0).sqrt(),
    };
    let saves_in_total = cost.total_ratio.is_some_and(is_a_saving);
    let typical = if saves_in_total { cost.median() } else { None };

    let enough = fewest_rows(|rows| {
        let saves = typical.is_some_and(|ratio| saving.shows(rows, (1.0 - TENTH) / ratio));
        better.shows(rows, difference, rules.margin)
            || saves && no_worse.shows(rows, difference, -rules.tolerance)
    })?;
    Some(enough.max(paired.counted.len() + 1))
}

/// To within a twentieth, which is closer than the deviation is ever known.
fn fewest_rows(are_enough: impl Fn(usize) -> bool) -> Option<usize> {
    let mut too_few = 0;
    let mut enough = 1;
    while !are_enough(enough) {
        if enough == MAX_ROWS {
            return None;
        }
        too_few = enough;
        enough = MAX_ROWS.min(2 * enough);
    }
    while enough - too_few > (enough / 20).max(1) {
        let middle = (too_few + enough) / 2;
        if are_enough(middle) {
            enough = middle;
        } else {
            too_few = middle;
        }
    }
    Some(enough)
}
