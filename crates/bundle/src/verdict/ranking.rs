//! The contestants in order, by each metric.

use std::collections::BTreeMap;

use serde::Serialize;

use super::{Standing, TIE};
use locarena_base::record::{Metric, Scale};

#[derive(Serialize)]
pub struct Rank {
    /// Equal means share a rank. None where the metric is null on every row.
    pub rank: Option<usize>,
    pub contestant: String,
    pub mean: Option<f64>,
    pub tied: bool,
    pub coverage: f64,
    pub failures: usize,
}

pub fn rankings(standings: &[Standing], metrics: &[Metric]) -> BTreeMap<Metric, Vec<Rank>> {
    let ranked = metrics
        .iter()
        .filter(|metric| metric.scale() != Scale::Count);
    ranked
        .map(|metric| (*metric, ranking(standings, *metric)))
        .collect()
}

fn ranking(standings: &[Standing], metric: Metric) -> Vec<Rank> {
    let sign = if metric.scale() == Scale::Distance {
        -1.0
    } else {
        1.0
    };
    let mut ranks = Vec::new();
    for standing in standings {
        let own = standing.mean(metric);
        // How far each contestant, this one included, is ahead of this one.
        let leads: Vec<f64> = standings
            .iter()
            .filter_map(|other| Some(sign * (other.mean(metric)? - own?)))
            .collect();
        let ahead = leads.iter().filter(|lead| **lead > TIE).count();
        let level = leads.iter().filter(|lead| lead.abs() <= TIE).count();
        ranks.push(Rank {
            rank: own.is_some().then_some(ahead + 1),
            contestant: standing.name.clone(),
            mean: own,
            tied: level > 1,
            coverage: standing.metrics[&metric].coverage,
            failures: standing.server_failures(),
        });
    }
    ranks.sort_by_key(|rank| rank.rank.unwrap_or(usize::MAX));
    ranks
}
