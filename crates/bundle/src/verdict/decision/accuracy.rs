//! Does the challenger answer better? The test is on each row's difference in objective, from -1 to 1.

use super::method::{self, Method, last_where};
use crate::verdict::comparison::AccuracyFinding;
use locarena_config::DecisionRules;

pub struct AccuracyTest<'a> {
    pub differences: &'a [f64],
    pub method: Method,
    /// The chance of error on each side.
    pub level: f64,
}

impl AccuracyTest<'_> {
    /// The differences times `sign`, less `null`, scaled so that the worst possible one is -1.
    fn gains(&self, sign: f64, null: f64) -> Vec<f64> {
        let gain = |difference: &f64| (sign * difference - null) / (1.0 + null);
        self.differences.iter().map(gain).collect()
    }

    pub fn shows_above(&self, value: f64) -> bool {
        self.method.p_value(&self.gains(1.0, value)) <= self.level
    }

    pub fn shows_below(&self, value: f64) -> bool {
        self.method.p_value(&self.gains(-1.0, -value)) <= self.level
    }

    pub fn finding(&self, rules: &DecisionRules) -> AccuracyFinding {
        if self.shows_above(rules.margin) {
            return AccuracyFinding::Better;
        }
        if self.shows_below(0.0) {
            return AccuracyFinding::Worse;
        }
        if self.shows_above(-rules.tolerance) && self.shows_below(rules.tolerance) {
            return AccuracyFinding::Same;
        }
        AccuracyFinding::Unsettled
    }

    /// The mean differences that the rows can't rule out.
    pub fn interval(&self) -> [f64; 2] {
        [
            last_where(-1.0, 1.0, |value| self.shows_above(value)),
            last_where(1.0, -1.0, |value| self.shows_below(value)),
        ]
    }

    /// The two-sided p-value of "no difference".
    pub fn p_value(&self) -> f64 {
        let above = self.method.p_value(&self.gains(1.0, 0.0));
        let below = self.method.p_value(&self.gains(-1.0, 0.0));
        (2.0 * above.min(below)).min(1.0)
    }

    /// After each row, the wealth from betting on "better" and on "worse".
    pub fn wealth(&self, margin: f64) -> Vec<[f64; 2]> {
        let better = self.gains(1.0, margin);
        let worse = self.gains(-1.0, 0.0);
        method::wealth(&better)
            .zip(method::wealth(&worse))
            .map(<[f64; 2]>::from)
            .collect()
    }
}
