//! Each metric of an answer, and the reason for each miss. Bundles are checked against these numbers.

use super::constructors::with_classes_for_constructors;
use super::lines::Agreement;
use super::{mean, sum};
use locarena_base::record::{Cell, HOP_CAP, MAX_RANK, Metric, Miss, Outcome, Placed};

/// `unused_tokens` is the share of the cell's limit that is left; none without a model.
pub fn measure(metric: Metric, cell: &Cell, unused_tokens: Option<f64>) -> Option<f64> {
    let placed = &cell.placed;
    match metric {
        Metric::SymbolAccAt1 => of_symbols(placed, |symbols| symbols.accuracy(1)),
        Metric::SymbolAccAt3 => of_symbols(placed, |symbols| symbols.accuracy(3)),
        Metric::SymbolAccAt5 => of_symbols(placed, |symbols| symbols.accuracy(5)),
        Metric::SymbolAccAt10 => of_symbols(placed, |symbols| symbols.accuracy(10)),
        Metric::SymbolAveragePrecision => of_symbols(placed, |symbols| symbols.average_precision()),
        Metric::LineRecall => Agreement::of(placed).map(|lines| lines.shared / lines.gold),
        Metric::LinePrecision => {
            Agreement::of(placed).map(|lines| lines.shared / lines.named.max(1.0))
        }
        Metric::LineF1 => {
            Agreement::of(placed).map(|lines| 2.0 * lines.shared / (lines.named + lines.gold))
        }
        Metric::Adoption => cell.own_calls.map(|calls| f64::from(calls > 0)),
        Metric::TokensToGold => cell.tokens_to_gold.map(|tokens| tokens as f64),
        _ => of_files(metric, placed, unused_tokens),
    }
}

fn of_symbols(placed: &Placed, measure: fn(Ranking<'_>) -> f64) -> Option<f64> {
    let answer = with_classes_for_constructors(placed.symbols.as_ref()?);
    let gold = with_classes_for_constructors(placed.gold_symbols.as_ref()?);
    Ranking::of_symbols(&answer, &gold).map(measure)
}

fn of_files(metric: Metric, placed: &Placed, unused_tokens: Option<f64>) -> Option<f64> {
    let files = Ranking {
        answer: &placed.files,
        gold: &placed.gold_files,
    };
    Some(match metric {
        Metric::AveragePrecision => files.average_precision(),
        Metric::Proximity => mean(nearest_hops(placed)?.into_iter().map(closeness))?,
        Metric::Efficiency => files.average_precision() * unused_tokens?,
        Metric::FileAccAt1 => files.accuracy(1),
        Metric::FileAccAt3 => files.accuracy(3),
        Metric::FileAccAt5 => files.accuracy(5),
        Metric::FileAccAt10 => files.accuracy(10),
        Metric::FileHitAt1 => files.any_hit(1),
        Metric::FileHitAt3 => files.any_hit(3),
        Metric::FileHitAt5 => files.any_hit(5),
        Metric::FileHitAt10 => files.any_hit(10),
        Metric::FileRecallAt1 => files.recall(1),
        Metric::FileRecallAt3 => files.recall(3),
        Metric::FileRecallAt5 => files.recall(5),
        Metric::FileRecallAt10 => files.recall(10),
        Metric::Mrr => files
            .gold_ranks(MAX_RANK)
            .next()
            .map_or(0.0, |rank| 1.0 / rank),
        Metric::NdcgAt10 => files.ndcg(),
        Metric::Precision => files.hits(MAX_RANK) / files.answer.len().max(1) as f64,
        Metric::Recall => files.recall(MAX_RANK),
        Metric::F1 => 2.0 * files.hits(MAX_RANK) / (files.answer.len() + files.gold.len()) as f64,
        Metric::GoldHop => mean(nearest_hops(placed)?.into_iter().map(f64::from))?,
        Metric::FilesReturned => placed.files.len() as f64,
        Metric::MissingPaths => placed.exists.iter().filter(|exists| !**exists).count() as f64,
        // The objective is made of the others.
        _ => return None,
    })
}

/// Why the gold file at `gold` is not in the cell's answer.
pub fn miss(cell: &Cell, gold: usize) -> Miss {
    if cell.outcome != Outcome::Answered {
        return Miss::CutShort;
    }
    // A miss is the server's only if the server was asked.
    let was_asked = !cell.has_model || cell.own_calls.is_some_and(|calls| calls > 0);
    match cell.gold_seen.as_ref().and_then(|seen| seen.get(gold)) {
        Some(true) => Miss::PassedOver,
        Some(false) if was_asked => Miss::NeverShown,
        Some(false) => Miss::NotAsked,
        None => Miss::Unknown,
    }
}

/// Files or symbols, best first, beside the right ones.
#[derive(Clone, Copy)]
pub struct Ranking<'a> {
    answer: &'a [String],
    gold: &'a [String],
}

impl<'a> Ranking<'a> {
    /// None if the fix touches no symbol.
    pub fn of_symbols(answer: &'a [String], gold: &'a [String]) -> Option<Ranking<'a>> {
        (!gold.is_empty()).then_some(Ranking { answer, gold })
    }

    /// The ranks, from 1, at which gold stands among the first `k`.
    fn gold_ranks(self, k: usize) -> impl Iterator<Item = f64> + 'a {
        let ranked = self.answer.iter().take(k).zip(1..);
        ranked
            .filter(move |(item, _)| self.gold.contains(item))
            .map(|(_, rank)| f64::from(rank))
    }

    fn hits(self, k: usize) -> f64 {
        self.gold_ranks(k).count() as f64
    }

    fn any_hit(self, k: usize) -> f64 {
        f64::from(self.hits(k) > 0.0)
    }

    fn recall(self, k: usize) -> f64 {
        self.hits(k) / self.gold.len() as f64
    }

    /// LocAgent's Acc@k.
    pub fn accuracy(self, k: usize) -> f64 {
        f64::from(self.gold_ranks(k).count() >= k.min(self.gold.len()))
    }

    /// How many gold items an answer has room for.
    fn reachable(self) -> usize {
        self.gold.len().min(MAX_RANK)
    }

    pub fn average_precision(self) -> f64 {
        let precisions = self
            .gold_ranks(MAX_RANK)
            .zip(1..)
            .map(|(rank, found)| f64::from(found) / rank);
        sum(precisions) / self.reachable() as f64
    }

    fn ndcg(self) -> f64 {
        let gain = |rank: f64| 1.0 / (rank + 1.0).log2();
        let best = sum((1..=self.reachable()).map(|rank| gain(rank as f64)));
        sum(self.gold_ranks(MAX_RANK).map(gain)) / best
    }
}

/// For each gold file, the fewest hops from as many top answers as there are gold files.
fn nearest_hops(placed: &Placed) -> Option<Vec<u8>> {
    let count = placed.gold_files.len();
    let hops = placed.hops.as_ref()?;
    let nearest = |gold: usize| {
        let from_top_answers = hops.iter().take(count).filter_map(|to| to.get(gold));
        from_top_answers.copied().min().unwrap_or(HOP_CAP)
    };
    Some((0..count).map(nearest).collect())
}

pub fn closeness(hops: u8) -> f64 {
    if hops >= HOP_CAP {
        return 0.0;
    }
    0.5f64.powi(hops.into())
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
                (of_files(Metric::named(name).unwrap(), &placed, Some(0.75)).unwrap() - expected)
                    .abs()
                    < 1e-12,
                "{name}"
            );
        }
        assert_eq!(of_files(Metric::Efficiency, &placed, None), None);
    }
}
