//! Gaffke's test that a mean is above zero, for any values of -1 or more.
//!
//! One value of -1 is added to those seen. The p-value is the chance that their mean is at most zero under
//! uniform Dirichlet weights (Learned-Miller and Thomas, arXiv 1905.06208). Such weights are independent
//! exponentials over their sum, so that is the chance that one weighted sum of exponentials outlasts another.
//! It is worked out, and not sampled, so it needs no seed and holds at any level.

/// Past this many steps of the exact method, the approximation is within 2% of it.
const MAX_EXACT_STEPS: usize = 100_000;

pub fn p_value(values: &[f64]) -> f64 {
    let mut gains: Vec<f64> = values
        .iter()
        .copied()
        .filter(|value| *value > 0.0)
        .collect();
    let mut losses: Vec<f64> = values
        .iter()
        .filter(|value| **value < 0.0)
        .map(|value| -value)
        .collect();
    losses.push(1.0);
    // Rounding must not depend on the order of the rows.
    gains.sort_by(f64::total_cmp);
    losses.sort_by(f64::total_cmp);
    if gains.len() * losses.len() <= MAX_EXACT_STEPS {
        return exact(&gains, &losses);
    }
    saddlepoint(&gains, &losses)
}

/// A race between two queues of exponential waits, with these means: the chance that the gains end first.
fn exact(gains: &[f64], losses: &[f64]) -> f64 {
    // The chance that each loss is the one running, as the next gain starts.
    let mut running = vec![0.0; losses.len()];
    running[0] = 1.0;
    for gain in gains {
        let mut carried = 0.0;
        for (chance, loss) in running.iter_mut().zip(losses) {
            let reached = *chance + carried;
            *chance = reached * (loss / (gain + loss));
            carried = reached * (gain / (gain + loss));
        }
    }
    running.iter().sum()
}

/// The approximation of Lugannani and Rice.
fn saddlepoint(gains: &[f64], losses: &[f64]) -> f64 {
    let values: Vec<f64> = gains
        .iter()
        .copied()
        .chain(losses.iter().map(|loss| -loss))
        .collect();
    let total =
        |term: &dyn Fn(f64) -> f64| -> f64 { values.iter().map(|value| term(*value)).sum() };
    // The tilt at which the sum's mean is zero lies between two poles.
    let mut low = -1.0 / losses[losses.len() - 1];
    let mut high = 1.0 / gains[gains.len() - 1];
    for _ in 0..60 {
        let tilt = (low + high) / 2.0;
        if total(&|value| value / (1.0 - tilt * value)) < 0.0 {
            low = tilt;
        } else {
            high = tilt;
        }
    }
    let tilt = (low + high) / 2.0;
    let log_likelihood = total(&|value| libm::log1p(-tilt * value));
    let variance = total(&|value| (value / (1.0 - tilt * value)).powi(2));
    let w = (2.0 * log_likelihood).max(0.0).sqrt().copysign(tilt);
    let u = tilt * variance.sqrt();
    let normal_tail = libm::erfc(-w / std::f64::consts::SQRT_2) / 2.0;
    // The correction is all rounding near the centre, where no test decides anything.
    if w.abs() < 0.05 {
        return normal_tail;
    }
    let density = libm::exp(-w * w / 2.0) / std::f64::consts::TAU.sqrt();
    (normal_tail + density * (1.0 / w - 1.0 / u)).clamp(0.0, 1.0)
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};
    use rand_chacha::ChaCha8Rng;

    use super::*;

    #[test]
    fn on_all_or_nothing_rows_it_is_the_sign_test() {
        assert_eq!(p_value(&[1.0; 6]), 1.0 / 64.0);
        let seven_to_one = [1.0, 1.0, 0.0, 1.0, -1.0, 1.0, 1.0, 0.0, 1.0, 1.0];
        assert_eq!(p_value(&seven_to_one), 9.0 / 256.0);
        assert_eq!(p_value(&[0.0; 9]), 1.0);
    }

    #[test]
    fn it_agrees_with_drawing_the_weights() {
        let values = [0.5, -0.25, 0.75, 0.0, 0.25, 3.0, 0.125, -0.9];
        let mut rng = ChaCha8Rng::seed_from_u64(1);
        let mut at_most_zero = 0.0;
        for _ in 0..100_000 {
            let weighted = values
                .iter()
                .chain(&[-1.0])
                .map(|value| -rng.random::<f64>().ln() * value);
            at_most_zero += f64::from(weighted.sum::<f64>() <= 0.0);
        }
        assert!((p_value(&values) - at_most_zero / 100_000.0).abs() < 0.004);
    }

    #[test]
    fn the_approximation_agrees_with_the_exact_method() {
        // Gains of one size, and losses of another, on the fewest rows that are ever approximated.
        for (gain, loss) in [(0.58, 0.5), (0.68, 0.5), (0.014, 0.001), (0.3, 0.31)] {
            let gains = vec![gain; 317];
            let mut losses = vec![loss; 316];
            losses.push(1.0);
            let ratio = saddlepoint(&gains, &losses) / exact(&gains, &losses);
            assert!((ratio - 1.0).abs() < 0.02, "{gain} against {loss}: {ratio}");
        }
    }
}
