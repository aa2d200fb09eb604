//! An inverted index with BM25 scoring.

use rayon::prelude::*;

use super::terms::Term;

/// A document's terms, each once, with how often it has them.
pub struct Bag(Vec<(Term, u32)>);

impl Bag {
    pub fn of(mut terms: Vec<Term>) -> Bag {
        terms.sort_unstable();
        Bag(terms
            .chunk_by(PartialEq::eq)
            .map(|same| (same[0], same.len() as u32))
            .collect())
    }

    /// As a query, with `weight` of each term's count.
    pub fn weighted(&self, weight: fn(f32) -> f32) -> Vec<(Term, f32)> {
        self.0
            .iter()
            .map(|(term, count)| (*term, weight(*count as f32)))
            .collect()
    }

    pub fn has(&self, term: Term) -> bool {
        self.0
            .binary_search_by_key(&term, |(term, _)| *term)
            .is_ok()
    }
}

/// `k1`: how much a term's repeats count. `b`: how much a document's length counts against it.
#[derive(Clone, Copy)]
pub struct Tuning {
    pub k1: f32,
    pub b: f32,
}

pub const USUAL: Tuning = Tuning { k1: 1.2, b: 0.75 };

pub struct Field {
    /// Term, document and count, sorted.
    postings: Vec<(Term, u32, u32)>,
    /// Each document's length over the mean length.
    lengths: Vec<f32>,
}

impl Field {
    pub fn of(documents: Vec<Bag>) -> Field {
        let (mut postings, mut lengths) = (
            Vec::with_capacity(documents.iter().map(|bag| bag.0.len()).sum()),
            Vec::new(),
        );
        for (Bag(terms), document) in documents.into_iter().zip(0..) {
            lengths.push(terms.iter().map(|(_, count)| *count as f32).sum::<f32>());
            postings.extend(
                terms
                    .into_iter()
                    .map(|(term, count)| (term, document, count)),
            );
        }
        postings.par_sort_unstable_by_key(|(term, ..)| *term);
        let mean = (lengths.iter().sum::<f32>() / lengths.len().max(1) as f32).max(1.0);
        Field {
            postings,
            lengths: lengths.into_iter().map(|length| length / mean).collect(),
        }
    }

    fn having(&self, term: Term) -> &[(Term, u32, u32)] {
        let rest = &self.postings[self.postings.partition_point(|(other, ..)| *other < term)..];
        &rest[..rest.partition_point(|(other, ..)| *other == term)]
    }

    pub fn rarity(&self, term: Term) -> f32 {
        let (all, having) = (self.lengths.len() as f32, self.having(term).len() as f32);
        ((all - having + 0.5) / (having + 0.5)).ln_1p()
    }

    pub fn scores(&self, query: &[(Term, f32)], Tuning { k1, b }: Tuning) -> Vec<f32> {
        let mut scores = vec![0.0; self.lengths.len()];
        for &(term, weight) in query {
            let weight = weight * self.rarity(term) * (k1 + 1.0);
            for &(_, document, count) in self.having(term) {
                let (document, count) = (document as usize, count as f32);
                scores[document] +=
                    weight * count / (count + k1 * (1.0 - b + b * self.lengths[document]));
            }
        }
        scores
    }
}

/// The positions of the positive scores, best first; ties stay in order.
pub fn best_first(scores: &[f32]) -> Vec<usize> {
    let mut order: Vec<usize> = (0..scores.len()).filter(|at| scores[*at] > 0.0).collect();
    order.sort_by(|a, b| scores[*b].total_cmp(&scores[*a]));
    order
}
