//! An inverted index with BM25 scoring.

use rayon::prelude::*;

use super::terms::Term;

/// A document's terms, each once, with how often it has them.
pub struct Bag {
    counts: Vec<(Term, u32)>,
}

impl Bag {
    pub fn of(mut terms: Vec<Term>) -> Bag {
        terms.sort_unstable();
        let counts = terms
            .chunk_by(PartialEq::eq)
            .map(|same| (same[0], same.len() as u32))
            .collect();
        Bag { counts }
    }

    /// As a query, with `weight` of each term's count.
    pub fn weighted(&self, weight: fn(f32) -> f32) -> Vec<(Term, f32)> {
        self.counts
            .iter()
            .map(|(term, count)| (*term, weight(*count as f32)))
            .collect()
    }

    pub fn has(&self, term: Term) -> bool {
        self.counts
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

pub const STANDARD: Tuning = Tuning { k1: 1.2, b: 0.75 };

/// How often one document has one term.
struct Posting {
    term: Term,
    document: u32,
    count: u32,
}

pub struct Field {
    /// Sorted by term.
    postings: Vec<Posting>,
    /// Each document's length over the mean length.
    lengths: Vec<f32>,
}

impl Field {
    pub fn of(documents: Vec<Bag>) -> Field {
        let posting_count = documents.iter().map(|bag| bag.counts.len()).sum();
        let mut postings = Vec::with_capacity(posting_count);
        let mut lengths = Vec::new();
        for (bag, document) in documents.into_iter().zip(0..) {
            let length: f32 = bag.counts.iter().map(|(_, count)| *count as f32).sum();
            lengths.push(length);
            for (term, count) in bag.counts {
                postings.push(Posting {
                    term,
                    document,
                    count,
                });
            }
        }
        postings.par_sort_unstable_by_key(|posting| posting.term);

        let total_length: f32 = lengths.iter().sum();
        let mean_length = (total_length / lengths.len().max(1) as f32).max(1.0);
        for length in &mut lengths {
            *length /= mean_length;
        }
        Field { postings, lengths }
    }

    fn postings_of(&self, term: Term) -> &[Posting] {
        let start = self.postings.partition_point(|posting| posting.term < term);
        let rest = &self.postings[start..];
        let count = rest.partition_point(|posting| posting.term == term);
        &rest[..count]
    }

    /// The inverse document frequency (IDF).
    pub fn rarity(&self, term: Term) -> f32 {
        let documents = self.lengths.len() as f32;
        let with_term = self.postings_of(term).len() as f32;
        ((documents - with_term + 0.5) / (with_term + 0.5)).ln_1p()
    }

    pub fn scores(&self, query: &[(Term, f32)], Tuning { k1, b }: Tuning) -> Vec<f32> {
        let mut scores = vec![0.0; self.lengths.len()];
        for &(term, query_weight) in query {
            let weight = query_weight * self.rarity(term) * (k1 + 1.0);
            for posting in self.postings_of(term) {
                let document = posting.document as usize;
                let count = posting.count as f32;
                let length_factor = 1.0 - b + b * self.lengths[document];
                scores[document] += weight * count / (count + k1 * length_factor);
            }
        }
        scores
    }
}

/// The positions of the positive scores, best first; ties stay in order.
pub fn best_first(scores: &[f32]) -> Vec<usize> {
    let mut order: Vec<usize> = (0..scores.len())
        .filter(|position| scores[*position] > 0.0)
        .collect();
    order.sort_by(|a, b| scores[*b].total_cmp(&scores[*a]));
    order
}
