//! What a number of rows can show, and how many rows a difference needs.
//!
//! Both run the real test on an ideal sample that is a little unlucky: four in five real ones would do better.

use super::accuracy::AccuracyTest;
use super::method::{Method, last_where};
use locarena_config::DecisionRules;

/// A standard normal value is above minus this with chance 80%.
const POWER_QUANTILE: f64 = 0.8416;
/// No public set has more rows, and past it the tests are as good as their normal limit.
const MAX_ROWS: usize = 20_000;

pub struct Power<'a> {
    pub rules: &'a DecisionRules,
    /// The chance of error on each side.
    pub level: f64,
    /// The standard deviation of the rows' differences.
    pub deviation: f64,
}

impl Power<'_> {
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
