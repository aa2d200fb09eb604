//! Merges the files, or the symbols, of several search calls into one ranking, by reciprocal rank fusion.

use std::collections::HashMap;

/// The customary constant. With it, a file that two calls found comes before one that a single call put first.
const RANK_OFFSET: f64 = 60.0;

pub struct CallResult {
    pub entries: Vec<String>,
    pub is_ranked: bool,
}

impl CallResult {
    /// Where the order means nothing, every file counts as the middle one.
    fn weight_at(&self, position: usize) -> f64 {
        let rank = if self.is_ranked {
            position as f64 + 1.0
        } else {
            (self.entries.len() as f64 + 1.0) / 2.0
        };
        1.0 / (RANK_OFFSET + rank)
    }
}

/// Entries of equal weight stay in the order in which they came, so a single call keeps its own order.
pub fn merge(results: &[CallResult]) -> Vec<String> {
    let mut merged = Vec::new();
    let mut weights = HashMap::new();
    for result in results {
        for (position, entry) in result.entries.iter().enumerate() {
            if !weights.contains_key(entry) {
                merged.push(entry.clone());
            }
            *weights.entry(entry).or_insert(0.0) += result.weight_at(position);
        }
    }
    merged.sort_by(|left, right| weights[right].total_cmp(&weights[left]));
    merged
}

#[cfg(test)]
mod tests {
    use super::*;

    fn merged(calls: &[(&str, bool)]) -> String {
        let result = |(files, is_ranked): &(&str, bool)| CallResult {
            entries: files.split_whitespace().map(String::from).collect(),
            is_ranked: *is_ranked,
        };
        merge(&calls.iter().map(result).collect::<Vec<_>>()).join(" ")
    }

    #[test]
    fn one_call_keeps_its_order() {
        assert_eq!(merged(&[("c a b", true)]), "c a b");
        assert_eq!(merged(&[("c a b", false)]), "c a b");
    }

    #[test]
    fn calls_take_turns_and_agreement_comes_first() {
        assert_eq!(merged(&[("a b", true), ("c d", true)]), "a c b d");
        assert_eq!(merged(&[("a b e", true), ("c d e", true)]), "e a c b d");
    }

    #[test]
    fn an_unranked_order_moves_nothing() {
        assert_eq!(merged(&[("a b z", false), ("z b a", true)]), "z b a");
    }
}
