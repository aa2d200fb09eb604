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
    let mut words = terms::stemmed(text);
    words.extend(terms::options(text));
    Bag::of(words)
}

/// The highest score, but never zero, so that it can be divided by.
pub fn highest(scores: &[f32]) -> f32 {
    scores.iter().copied().fold(1e-6, f32::max)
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
        let first_line = report.lines().next().unwrap_or_default();
        let words = words_of(&report);
        let all = words.weighted(dampened);
        let title = words_of(first_line).weighted(|_| 1.0);
        Query {
            mentions: index.directory.mentions(&index.graph, &report),
            by_body: index.bodies.scores(&all, FOR_CODE),
            by_title: index.bodies.scores(&title, FOR_CODE),
            by_passage: index.passages.scores(&all, bm25::STANDARD),
            passage_by_title: index.passages.scores(&title, bm25::STANDARD),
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
        if !is_one_name {
            return Vec::new();
        }
        let location = self
            .mentions
            .iter()
            .find(|mention| matches!(mention.kind, MentionKind::Frame(_) | MentionKind::Path));
        let Some(mention) = location.or(self.mentions.last()) else {
            return Vec::new();
        };
        mention
            .files
            .iter()
            .map(|file| self.index.document_of[*file as usize])
            .collect()
    }

    /// A document's symbols that match at all, best first.
    pub fn best_symbols(&self, document: usize) -> Vec<SymbolId> {
        let document = &self.index.documents[document];
        let Some(file) = document.node else {
            return Vec::new();
        };
        let best_by_report = highest(&self.by_passage[document.passages.clone()]);
        let best_by_title = highest(&self.passage_by_title[document.passages.clone()]);
        let mut symbols = Vec::new();
        let mut scores = Vec::new();
        for passage in document.passages.clone() {
            let Some(index) = self.index.passage_symbols[passage] else {
                continue;
            };
            let symbol = SymbolId { file, index };
            let by_report = self.by_passage[passage] / best_by_report;
            let by_title = self.passage_by_title[passage] / best_by_title;
            let by_name = f32::from(self.names_symbol(symbol));
            symbols.push(symbol);
            scores.push(by_report + 0.5 * by_title + 0.5 * by_name);
        }
        bm25::best_first(&scores)
            .into_iter()
            .map(|position| symbols[position])
            .collect()
    }

    fn names_symbol(&self, symbol: SymbolId) -> bool {
        self.mentions
            .iter()
            .any(|mention| mention.kind != MentionKind::Word && mention.symbols.contains(&symbol))
    }
}
