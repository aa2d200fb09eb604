//! From an answer and the gold to numbers. Nothing here does I/O or knows which server it judges.
//!
//! [`Gold`] places an [`Answer`] in the snapshot and the graph, which gives a [`Placed`] answer. That is all
//! that a bundle records, and all that [`score_row`] needs, so any bundle can be scored again offline.

mod answer;
mod gold;
mod metrics;

pub use answer::normalize;
pub use gold::{Gold, changed_symbols};
pub use metrics::{METRICS, Scale, Scoring, score_row, weighable_metrics};

/// Raise this whenever the same answer could get another score. Rankings never mix versions.
pub const VERSION: u32 = 1;

/// The mean, or none of nothing.
pub fn mean(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    let (sum, count) = values
        .into_iter()
        .fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    (count > 0.0).then(|| sum / count)
}
