//! Ranks the symbols within one file. As for files, a score is a weighted sum of signals from 0 to 1.

use super::query::{Query, highest};
use super::report;
use crate::terms;
use locarena_graph::SymbolId;
use locarena_graph::facts::Definition;
use locarena_graph::mentions::{Mention, MentionKind};

/// A query that is one name asks for that symbol, whatever the weights say.
const OUTRIGHT: f32 = 20.0;
/// A best match by name this weak earns only a half.
const NAME_DOUBT: f32 = 2.0;

type Signal = fn(&Candidate<'_>) -> f32;

/// Each signal's name and weight. `bench/ranking.py` fits the weights.
const SIGNALS: &[(&str, f32, Signal)] = &[
    ("text", 1.49, text),
    ("prose", 1.06, prose),
    ("title_coverage", 0.24, title_coverage),
    ("title_in_name", 1.63, |symbol| symbol.title_in_name),
    ("named", 0.96, named),
    ("size", 3.42, size),
    ("constructor", -0.87, constructor),
];

pub fn signal_names() -> Vec<&'static str> {
    SIGNALS.iter().map(|(name, ..)| *name).collect()
}

pub struct Candidate<'q> {
    query: &'q Query<'q>,
    id: SymbolId,
    pub definition: &'q Definition,
    passage: usize,
    /// The passages of its file.
    passages: std::ops::Range<usize>,
    title_in_name: f32,
}

impl Candidate<'_> {
    pub fn signals(&self) -> Vec<f32> {
        SIGNALS.iter().map(|(.., signal)| signal(self)).collect()
    }

    /// Its size alone makes no symbol an answer.
    pub fn matches(&self) -> bool {
        self.query.by_passage[self.passage] > 0.0 || named(self) > 0.0
    }

    fn score(&self) -> f32 {
        SIGNALS
            .iter()
            .map(|(_, weight, signal)| weight * signal(self))
            .sum()
    }

    /// Its score as a share of the best in its file.
    fn share(&self, by_passage: &[f32]) -> f32 {
        by_passage[self.passage] / highest(&by_passage[self.passages.clone()])
    }
}

/// All of a document's symbols, in the order of their definitions.
pub fn candidates<'q>(query: &'q Query<'q>, document: usize) -> Vec<Candidate<'q>> {
    let index = query.index;
    let document = &index.documents[document];
    let Some(file) = document.node else {
        return Vec::new();
    };
    let mut candidates = Vec::new();
    for passage in document.passages.clone() {
        let Some(symbol) = index.passage_symbols[passage] else {
            continue;
        };
        let id = SymbolId {
            file,
            index: symbol,
        };
        let definition = index.graph.definition(id);
        candidates.push(Candidate {
            query,
            id,
            definition,
            passage,
            passages: document.passages.clone(),
            title_in_name: title_in_name(query, definition),
        });
    }
    let by_name = candidates.iter().map(|symbol| symbol.title_in_name);
    let best = by_name.fold(0.0, f32::max) + NAME_DOUBT;
    for symbol in &mut candidates {
        symbol.title_in_name /= best;
    }
    candidates
}

/// A document's symbols that match at all, best first.
pub fn best_first(query: &Query<'_>, document: usize) -> Vec<SymbolId> {
    let named = query.outright_mention().map(|mention| &mention.symbols);
    let mut scored = Vec::new();
    for symbol in candidates(query, document) {
        if named.is_some_and(|named| named.contains(&symbol.id)) {
            scored.push((symbol.id, symbol.score() + OUTRIGHT));
        } else if symbol.matches() {
            scored.push((symbol.id, symbol.score()));
        }
    }
    scored.sort_by(|(_, a), (_, b)| b.total_cmp(a));
    scored.into_iter().map(|(symbol, _)| symbol).collect()
}

/// The rarity of the title's words that stand in a symbol's name or its class's, less for a long name.
fn title_in_name(query: &Query<'_>, definition: &Definition) -> f32 {
    let name = terms::stemmed(&definition.name);
    let rarity: f32 = query
        .title
        .iter()
        .filter(|(term, _)| name.contains(term) && !report::is_filler(*term))
        .map(|(term, _)| query.index.passages.rarity(*term))
        .sum();
    rarity / (0.6 + 0.07 * name.len() as f32)
}

fn text(symbol: &Candidate<'_>) -> f32 {
    symbol.share(&symbol.query.by_passage)
}

fn prose(symbol: &Candidate<'_>) -> f32 {
    symbol.share(&symbol.query.passage_by_prose)
}

fn title_coverage(symbol: &Candidate<'_>) -> f32 {
    symbol.share(&symbol.query.title_coverage)
}

/// As code, or in a stack frame.
fn named(symbol: &Candidate<'_>) -> f32 {
    let names_it = |mention: &Mention| {
        mention.kind != MentionKind::Word && mention.symbols.contains(&symbol.id)
    };
    f32::from(symbol.query.mentions.iter().any(names_it))
}

/// How much code it has, on a scale that ends at about eighteen times the mean. BM25 counts length against a
/// symbol, yet more code holds more faults.
fn size(symbol: &Candidate<'_>) -> f32 {
    let length = symbol.query.index.code.length(symbol.passage);
    ((3.0 * length).ln_1p() / 4.0).min(1.0)
}

/// A constructor has its class's words, and so matches whenever the class does.
fn constructor(symbol: &Candidate<'_>) -> f32 {
    let name = symbol.definition.own_name();
    let class = symbol.definition.owner().unwrap_or_default();
    let has_class_name = class.rsplit('.').next() == Some(name);
    let is_customary = matches!(
        name,
        "__init__" | "new" | "constructor" | "initialize" | "__construct"
    );
    f32::from(has_class_name || is_customary)
}
