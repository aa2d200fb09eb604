//! A bug report, read against an index.

use super::index::Index;
use crate::graph::SymbolId;
use crate::graph::mentions::{Mention, MentionKind};
use crate::servers::bm25::{self, Bag, Tuning};
use crate::servers::terms::{self, Term};
use crate::support::text::{self, pattern};

/// Past this a report is a pasted log, and the rest adds only time.
const MAX_QUERY_CHARS: usize = 40_000;
/// A file that keeps using a word is about it, more so than in prose.
pub const FOR_CODE: Tuning = Tuning { k1: 1.6, b: 0.75 };

pub type Weighted = Vec<(Term, f32)>;

pub struct Query<'i> {
    pub index: &'i Index,
    pub report: String,
    pub words: Bag,
    pub all: Weighted,
    pub title: Weighted,
    pub mentions: Vec<Mention>,
    /// Scores that several signals start from.
    pub by_body: Vec<f32>,
    pub by_title: Vec<f32>,
    pub by_passage: Vec<f32>,
    pub passage_by_title: Vec<f32>,
}

/// The words of `text`, with `--long-options` also as one name.
pub fn words_of(text: &str) -> Bag {
    Bag::of(
        terms::stemmed(text)
            .into_iter()
            .chain(terms::options(text))
            .collect(),
    )
}

pub fn dampened(count: f32) -> f32 {
    1.0 + count.ln()
}

impl<'i> Query<'i> {
    pub fn new(index: &'i Index, text: &str) -> Self {
        // An issue template's instructions are the same in every report.
        let report = pattern!(r"(?s)<!--.*?-->")
            .replace_all(text::head(text.trim(), MAX_QUERY_CHARS), "")
            .into_owned();
        let title = report.lines().next().unwrap_or_default();
        let words = words_of(&report);
        let (all, title) = (words.weighted(dampened), words_of(title).weighted(|_| 1.0));
        Query {
            mentions: index.directory.mentions(&index.graph, &report),
            by_body: index.bodies.scores(&all, FOR_CODE),
            by_title: index.bodies.scores(&title, FOR_CODE),
            by_passage: index.passages.scores(&all, bm25::USUAL),
            passage_by_title: index.passages.scores(&title, bm25::USUAL),
            index,
            report,
            words,
            all,
            title,
        }
    }

    /// The documents that the query names, if it is nothing but a path or a name.
    pub fn named_outright(&self) -> Vec<usize> {
        let is_one_name = pattern!(r"^`?[\w./:#-]+(\(\))?`?$").is_match(&self.report);
        let is_place = |mention: &&Mention| {
            !matches!(
                mention.kind,
                MentionKind::Name | MentionKind::Word | MentionKind::Module
            )
        };
        let mention = self
            .mentions
            .iter()
            .find(is_place)
            .or(self.mentions.last())
            .filter(|_| is_one_name);
        mention
            .iter()
            .flat_map(|mention| &mention.files)
            .map(|file| self.index.document_of[*file as usize])
            .collect()
    }

    /// A document's symbols that match at all, best first.
    pub fn best_symbols(&self, document: usize) -> Vec<SymbolId> {
        let (index, document) = (self.index, &self.index.documents[document]);
        let Some(file) = document.node else {
            return Vec::new();
        };
        let share = |scores: &[f32], at: usize| {
            scores[at]
                / scores[document.passages.clone()]
                    .iter()
                    .copied()
                    .fold(1e-6, f32::max)
        };
        let symbols: Vec<_> = document
            .passages
            .clone()
            .filter_map(|at| {
                Some((
                    at,
                    SymbolId {
                        file,
                        index: index.passage_symbols[at]?,
                    },
                ))
            })
            .collect();
        let score = |(at, symbol): &(usize, SymbolId)| {
            let named = self
                .mentions
                .iter()
                .any(|m| m.kind != MentionKind::Word && m.symbols.contains(symbol));
            share(&self.by_passage, *at)
                + 0.5 * share(&self.passage_by_title, *at)
                + 0.5 * f32::from(named)
        };
        bm25::best_first(&symbols.iter().map(score).collect::<Vec<_>>())
            .into_iter()
            .map(|at| symbols[at].1)
            .collect()
    }
}
