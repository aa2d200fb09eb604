//! One question, which both findings are made of: is the mean of these values above zero?
//!
//! The values must be -1 or more. Nothing else is assumed of their shape.

use super::gaffke;

/// The shares of wealth staked. Starting with a part on each is nearly as good as knowing the best one.
const STAKES: [f64; 10] = [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95];

#[derive(Clone, Copy, PartialEq)]
pub enum Method {
    /// For a number of rows that was fixed beforehand.
    Gaffke,
    /// For looking after every row. If the mean is at most zero, no bet on the next value gains on average,
    /// so wealth reaches 1/p with chance at most p, however often one looks (Ville's inequality).
    Betting,
}

impl Method {
    pub fn of(is_sequential: bool) -> Method {
        if is_sequential {
            Method::Betting
        } else {
            Method::Gaffke
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Method::Gaffke => "gaffke",
            Method::Betting => "betting_martingale",
        }
    }

    /// One-sided.
    pub fn p_value(self, values: &[f64]) -> f64 {
        match self {
            Method::Gaffke => gaffke::p_value(values),
            Method::Betting => 1.0 / wealth(values).last().unwrap_or(1.0).max(1.0),
        }
    }
}

/// The gambler's wealth after each value, from 1.
pub fn wealth(values: &[f64]) -> impl Iterator<Item = f64> {
    let mut purses = [1.0; STAKES.len()];
    values.iter().map(move |value| {
        for (purse, stake) in purses.iter_mut().zip(STAKES) {
            // JSON has no infinity.
            *purse = f64::min(*purse * (1.0 + stake * value), 1e300);
        }
        purses.iter().sum::<f64>() / STAKES.len() as f64
    })
}

/// The last point from `from` towards `to` at which `holds` does, found by halving. It must hold at `from`.
pub fn last_where(mut from: f64, mut to: f64, holds: impl Fn(f64) -> bool) -> f64 {
    for _ in 0..40 {
        let middle = (from + to) / 2.0;
        if holds(middle) {
            from = middle;
        } else {
            to = middle;
        }
    }
    from
}
