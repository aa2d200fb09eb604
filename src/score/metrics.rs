//! The metrics.

use std::collections::BTreeMap;

use super::mean;
use crate::record::{Cell, HOP_CAP, MAX_RANK, Placed};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Scale {
    /// 0 or 1 in each cell.
    Rate,
    /// From 0 to 1.
    Share,
    /// Lower is better.
    Distance,
    /// Describes an answer, and is neither better nor worse.
    Count,
}

use Scale::{Count, Distance, Rate, Share};

#[rustfmt::skip]
pub const METRICS: [(&str, Scale); 28] = [
    ("objective", Share), ("average_precision", Share), ("proximity", Share), ("efficiency", Share),
    ("file_acc@1", Rate), ("file_acc@3", Rate), ("file_acc@5", Rate), ("file_acc@10", Rate),
    ("symbol_acc@1", Rate), ("symbol_acc@3", Rate), ("symbol_acc@5", Rate), ("symbol_acc@10", Rate),
    ("file_hit@1", Rate), ("file_hit@3", Rate), ("file_hit@5", Rate), ("file_hit@10", Rate),
    ("file_recall@1", Share), ("file_recall@3", Share), ("file_recall@5", Share), ("file_recall@10", Share),
    ("mrr", Share), ("ndcg@10", Share), ("precision", Share), ("recall", Share), ("f1", Share),
    ("gold_hop", Distance), ("files_returned", Count), ("missing_paths", Count),
];

pub fn weighable_metrics() -> Vec<&'static str> {
    METRICS
        .iter()
        .filter(|(name, scale)| matches!(scale, Rate | Share) && *name != "objective")
        .map(|(name, _)| *name)
        .collect()
}

/// The settings that scores depend on.
pub struct Scoring<'a> {
    pub objective: &'a BTreeMap<String, f64>,
    pub max_cell_tokens: u64,
}

/// Fills in the metrics of all the cells of one row. They go together because a metric that is null for one
/// of them leaves the objective of all.
pub fn score_row(cells: &mut [Cell], scoring: &Scoring<'_>) {
    for cell in cells.iter_mut() {
        let unused = cell.has_model.then(|| {
            (1.0 - cell.usage.tokens() as f64 / scoring.max_cell_tokens.max(1) as f64).max(0.0)
        });
        cell.metrics = METRICS
            .iter()
            .map(|(name, _)| (name.to_string(), measure(name, &cell.placed, unused)))
            .collect();
    }
    let shared = |name: &str| cells.iter().all(|cell| cell.metric(name).is_some());
    let weights: Vec<(&String, &f64)> = scoring
        .objective
        .iter()
        .filter(|(name, _)| shared(name))
        .collect();
    let total: f64 = weights.iter().map(|(_, weight)| **weight).sum();
    for cell in cells {
        let weighted: f64 = weights
            .iter()
            .filter_map(|(name, weight)| Some(cell.metric(name)? * **weight))
            .sum();
        cell.metrics
            .insert("objective".into(), (total > 0.0).then(|| weighted / total));
    }
}

/// The ranks, from 1, at which gold stands among the first `k`.
fn gold_ranks<'a>(
    answer: &'a [String],
    gold: &'a [String],
    k: usize,
) -> impl Iterator<Item = f64> + 'a {
    answer
        .iter()
        .take(k)
        .zip(1..)
        .filter(|(item, _)| gold.contains(item))
        .map(|(_, rank)| f64::from(rank))
}

/// LocAgent's Acc@k.
fn accuracy(answer: &[String], gold: &[String], k: usize) -> f64 {
    f64::from(gold_ranks(answer, gold, k).count() >= k.min(gold.len()))
}

/// For each gold file, the fewest hops from as many top answers as there are gold files.
fn nearest_hops(placed: &Placed) -> Option<impl Iterator<Item = u8>> {
    let (hops, count) = (placed.hops.as_ref()?, placed.gold_files.len());
    Some((0..count).map(move |gold| {
        hops.iter()
            .take(count)
            .filter_map(|to| to.get(gold).copied())
            .min()
            .unwrap_or(HOP_CAP)
    }))
}

pub fn closeness(hops: u8) -> f64 {
    if hops >= HOP_CAP {
        0.0
    } else {
        0.5f64.powi(hops.into())
    }
}

fn measure(name: &str, placed: &Placed, unused_tokens: Option<f64>) -> Option<f64> {
    let (name, k) = name.split_once('@').map_or((name, MAX_RANK), |(name, k)| {
        (name, k.parse().unwrap_or(MAX_RANK))
    });
    let (files, gold) = (&placed.files, &placed.gold_files);
    let ranks = || gold_ranks(files, gold, k);
    let (hits, reachable) = (|| ranks().count() as f64, gold.len().min(MAX_RANK));
    let gain = |rank: f64| 1.0 / (rank + 1.0).log2();
    // An empty sum of floats is minus zero, which would be written as such.
    let sum = |terms: &mut dyn Iterator<Item = f64>| terms.fold(0.0, |sum, term| sum + term);
    let average_precision = || {
        sum(&mut ranks()
            .zip(1..)
            .map(|(rank, found)| f64::from(found) / rank))
            / reachable as f64
    };
    Some(match name {
        "file_acc" => accuracy(files, gold, k),
        "symbol_acc" => accuracy(
            placed.symbols.as_ref()?,
            placed
                .gold_symbols
                .as_ref()
                .filter(|gold| !gold.is_empty())?,
            k,
        ),
        "file_hit" => f64::from(hits() > 0.0),
        "file_recall" | "recall" => hits() / gold.len() as f64,
        "mrr" => ranks().next().map_or(0.0, |rank| 1.0 / rank),
        "ndcg" => {
            sum(&mut ranks().map(gain)) / sum(&mut (1..=reachable).map(|rank| gain(rank as f64)))
        }
        "precision" => hits() / files.len().max(1) as f64,
        "f1" => 2.0 * hits() / (files.len() + gold.len()) as f64,
        "average_precision" => average_precision(),
        "gold_hop" => mean(nearest_hops(placed)?.map(f64::from))?,
        "proximity" => mean(nearest_hops(placed)?.map(closeness))?,
        "efficiency" => average_precision() * unused_tokens?,
        "files_returned" => files.len() as f64,
        "missing_paths" => placed.exists.iter().filter(|exists| !**exists).count() as f64,
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_worked_example() {
        let names = |names: &[&str]| {
            names
                .iter()
                .map(|name| name.to_string())
                .collect::<Vec<_>>()
        };
        let placed = Placed {
            files: names(&["x", "a", "ghost", "b"]),
            gold_files: names(&["a", "b"]),
            hops: Some(vec![vec![1, 2], vec![0, 3], vec![6, 6], vec![3, 0]]),
            exists: vec![true, true, false, true],
            ..Placed::default()
        };
        let ndcg = (1.0 / 3f64.log2() + 1.0 / 5f64.log2()) / (1.0 + 1.0 / 3f64.log2());
        for (name, expected) in [
            ("file_acc@1", 0.0),
            ("file_acc@3", 0.0),
            ("file_acc@5", 1.0),
            ("file_hit@3", 1.0),
            ("file_recall@3", 0.5),
            ("mrr", 0.5),
            ("ndcg@10", ndcg),
            ("precision", 0.5),
            ("recall", 1.0),
            ("f1", 2.0 / 3.0),
            ("average_precision", 0.5),
            ("efficiency", 0.375),
            ("missing_paths", 1.0),
            // Only the top two answers count, so the exact hit at rank 4 earns nothing here.
            ("gold_hop", 1.0),
            ("proximity", 0.625),
        ] {
            assert!(
                (measure(name, &placed, Some(0.75)).unwrap() - expected).abs() < 1e-12,
                "{name}"
            );
        }
        assert_eq!(measure("symbol_acc@1", &placed, None), None);
        assert_eq!(measure("efficiency", &placed, None), None);
    }
}
