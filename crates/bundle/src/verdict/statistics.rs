//! Intervals and spreads.

use serde::Serialize;

use crate::score::mean;

const Z_95: f64 = 1.959_963_984_540_054;

/// The sample variance; none of fewer than two values.
pub fn variance(values: &[f64]) -> Option<f64> {
    if values.len() < 2 {
        return None;
    }
    let centre = mean(values.iter().copied())?;
    let squares: f64 = values.iter().map(|value| (value - centre).powi(2)).sum();
    Some(squares / (values.len() - 1) as f64)
}

/// Wilson's 95% interval for a rate over `rows`.
pub fn wilson(rate: f64, rows: usize) -> [f64; 2] {
    let n = rows as f64;
    let z2 = Z_95 * Z_95;
    let centre = rate + z2 / (2.0 * n);
    let half = Z_95 * (rate * (1.0 - rate) / n + z2 / (4.0 * n * n)).sqrt();
    [centre - half, centre + half].map(|end| (end / (1.0 + z2 / n)).clamp(0.0, 1.0))
}

/// Student's 95% interval for a mean, kept from 0 to `most`.
pub fn student(values: &[f64], most: f64) -> Option<[f64; 2]> {
    let centre = mean(values.iter().copied())?;
    let spread = variance(values)?;
    let freedom = values.len() - 1;
    let z = Z_95;
    let f = freedom as f64;
    // The series is within 0.01 of the quantile from five degrees of freedom on.
    let series = z
        + (z.powi(3) + z) / (4.0 * f)
        + (5.0 * z.powi(5) + 16.0 * z.powi(3) + 3.0 * z) / (96.0 * f * f)
        + 2.56 / f.powi(3);
    let quantile = [12.706, 4.303, 3.182, 2.776]
        .get(freedom - 1)
        .copied()
        .unwrap_or(series);
    let half = quantile * (spread / values.len() as f64).sqrt();
    Some([centre - half, centre + half].map(|end| end.clamp(0.0, most)))
}

/// The point that a standard normal value passes with chance `tail`, to within 0.003.
pub fn normal_quantile(tail: f64) -> f64 {
    let t = (-2.0 * tail.ln()).sqrt();
    t - (2.307_53 + 0.270_61 * t) / (1.0 + 0.992_29 * t + 0.044_81 * t * t)
}

#[derive(Serialize)]
pub struct Spread {
    pub mean: Option<f64>,
    pub deviation: Option<f64>,
    pub min: Option<f64>,
    pub max: Option<f64>,
}

impl Spread {
    pub fn of(values: impl Iterator<Item = f64>) -> Spread {
        let values: Vec<f64> = values.collect();
        let all = || values.iter().copied();
        Spread {
            mean: mean(all()),
            deviation: variance(&values).map(f64::sqrt),
            min: all().reduce(f64::min),
            max: all().reduce(f64::max),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn intervals_match_known_values() {
        let near = |found: [f64; 2], known: [f64; 2]| {
            found.iter().zip(known).all(|(a, b)| (a - b).abs() < 2e-3)
        };
        assert!(near(wilson(0.8, 10), [0.4902, 0.9433]));
        assert!(near(
            student(&[0.2, 0.4, 0.4, 0.5, 0.6, 0.9], 1.0).unwrap(),
            [0.2517, 0.7483]
        ));
        assert!((normal_quantile(0.025) - Z_95).abs() < 3e-3);
    }
}
