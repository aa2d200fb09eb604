//! The signals. Each gives every document a score from 0 to 1, and knows nothing of the others.

use rustc_hash::FxHashMap;

use super::index::Document;
use super::query::{FOR_CODE, Query, Weighted, dampened, words_of};
use crate::graph::EdgeKind;
use crate::graph::mentions::{Mention, MentionKind};
use crate::servers::bm25::{self, Bag, Tuning};
use crate::servers::terms;
use crate::support::paths;
use crate::support::text::pattern;

pub type Signal = fn(&Query<'_>) -> Vec<f32>;

/// How many of the best matches the graph is walked from.
const SEEDS: usize = 8;
/// Counts which words are there, and neither how often nor among how many others.
const PRESENCE: Tuning = Tuning { k1: 0.0, b: 0.0 };

/// `configs/policy.toml` says in a line what each is.
pub const SIGNALS: &[(&str, Signal)] = &[
    ("body", |q| scaled(q, q.by_body.clone())),
    ("pairs", pairs),
    ("inline_code", inline_code),
    ("symbol_code", |q| {
        best_passage(q, &q.index.code.scores(&q.all, bm25::USUAL))
    }),
    ("title_symbol", |q| best_passage(q, &q.passage_by_title)),
    ("title_coverage", |q| {
        best_passage(q, &q.index.code.scores(&q.title, PRESENCE))
    }),
    ("defined_words", |q| {
        scaled(q, q.index.names.scores(&q.all, bm25::USUAL))
    }),
    ("file_name", file_name),
    ("title_path", |q| {
        scaled_with_doubt(q, by_path(q, &q.title), 4.0)
    }),
    ("folder", folder),
    ("messages", messages),
    ("frames", frames),
    ("innermost_frame", |q| {
        strongest(q, |m| f32::from(m.kind == MentionKind::Frame(0)))
    }),
    ("named_paths", named_paths),
    ("definitions", |q| scaled(q, definitions(q))),
    ("callees", callees),
    ("under_tests", |q| {
        used_by_best(q, |document| document.is_test)
    }),
    ("under_matches", |q| {
        used_by_best(q, |document| !document.is_test)
    }),
    ("siblings", siblings),
    ("branching", |q| {
        each(q, |document| (5.0 * document.branching).min(1.0))
    }),
    ("test", |q| each(q, |document| f32::from(document.is_test))),
    ("peripheral", |q| {
        each(q, |document| f32::from(document.is_peripheral))
    }),
];

pub fn names() -> Vec<&'static str> {
    SIGNALS.iter().map(|(name, _)| *name).collect()
}

fn each(query: &Query<'_>, score: impl Fn(&Document) -> f32) -> Vec<f32> {
    query.index.documents.iter().map(score).collect()
}

/// As shares of the best score outside tests, which would otherwise flatten the rest.
fn scaled(query: &Query<'_>, scores: Vec<f32>) -> Vec<f32> {
    scaled_with_doubt(query, scores, 0.0)
}

/// The same, but a best score as low as `doubt` earns only a half.
fn scaled_with_doubt(query: &Query<'_>, scores: Vec<f32>, doubt: f32) -> Vec<f32> {
    let outside_tests = scores
        .iter()
        .zip(&query.index.documents)
        .filter(|(_, document)| !document.is_test);
    let best = outside_tests.map(|(score, _)| *score).fold(1e-6, f32::max) + doubt;
    scores
        .into_iter()
        .map(|score| (score / best).min(1.0))
        .collect()
}

fn pairs(query: &Query<'_>) -> Vec<f32> {
    let pairs = Bag::of(terms::pairs(&terms::stemmed(&query.report)).collect());
    scaled_with_doubt(
        query,
        query
            .index
            .pairs
            .scores(&pairs.weighted(dampened), bm25::USUAL),
        4.0,
    )
}

/// What a reporter puts in backticks is what they think matters.
fn inline_code(query: &Query<'_>) -> Vec<f32> {
    let spans: String = pattern!(r"`[^`\n]{2,80}`")
        .find_iter(&query.report)
        .map(|span| span.as_str())
        .collect();
    scaled(
        query,
        query
            .index
            .bodies
            .scores(&words_of(&spans).weighted(dampened), FOR_CODE),
    )
}

fn best_passage(query: &Query<'_>, by_passage: &[f32]) -> Vec<f32> {
    scaled(
        query,
        each(query, |document| {
            by_passage[document.passages.clone()]
                .iter()
                .copied()
                .fold(0.0, f32::max)
        }),
    )
}

/// How much of a file's name the words spell out, rare words counting more.
fn file_name(query: &Query<'_>) -> Vec<f32> {
    let coverage = |document: &Document| {
        let weights = document
            .name_terms
            .iter()
            .map(|term| (query.index.paths.rarity(*term), query.words.has(*term)));
        let (found, all) = weights.fold((0.0, 1e-6), |(found, all), (weight, has)| {
            (found + weight * f32::from(has), all + weight)
        });
        found * found / all
    };
    scaled(query, each(query, coverage))
}

/// A project's own name is rare in paths and common in code, and says nothing; so rarity in code counts too.
fn by_path(query: &Query<'_>, words: &Weighted) -> Vec<f32> {
    let telling = words
        .iter()
        .map(|(term, weight)| (*term, weight * query.index.bodies.rarity(*term)));
    query
        .index
        .paths
        .scores(&telling.collect::<Weighted>(), bm25::USUAL)
}

/// The match that all the files of a folder share.
fn folder(query: &Query<'_>) -> Vec<f32> {
    let mut least = FxHashMap::<&str, f32>::default();
    for (document, score) in query.index.documents.iter().zip(by_path(query, &query.all)) {
        least
            .entry(paths::folder(&document.path))
            .and_modify(|least| *least = least.min(score))
            .or_insert(score);
    }
    scaled_with_doubt(
        query,
        each(query, |document| least[paths::folder(&document.path)]),
        2.0,
    )
}

/// Runs of words that stand in a file's string literals, such as an error message.
fn messages(query: &Query<'_>) -> Vec<f32> {
    // Three rare runs are convincing, whatever the best file has.
    let convincing = 3.0 * (query.index.documents.len() as f32).ln_1p();
    let scores = query.index.phrases.scores(
        &Bag::of(terms::phrases(&query.report)).weighted(|_| 1.0),
        PRESENCE,
    );
    scores
        .into_iter()
        .map(|score| score / (score + convincing))
        .collect()
}

/// Each file's strongest mention, shared among the files that the mention may mean.
fn strongest(query: &Query<'_>, strength: impl Fn(&Mention) -> f32) -> Vec<f32> {
    let mut scores = each(query, |_| 0.0);
    for mention in &query.mentions {
        for file in &mention.files {
            let score = &mut scores[query.index.document_of[*file as usize]];
            *score = score.max(strength(mention) / mention.files.len() as f32);
        }
    }
    scores
}

fn frames(query: &Query<'_>) -> Vec<f32> {
    strongest(query, |mention| match mention.kind {
        MentionKind::Frame(depth) => 1.0 / (1.0 + depth as f32 / 2.0),
        _ => 0.0,
    })
}

/// A dotted module is mostly just what an example imports.
fn named_paths(query: &Query<'_>) -> Vec<f32> {
    strongest(query, |mention| match mention.kind {
        MentionKind::Path => 1.0,
        MentionKind::Module => 0.2,
        _ => 0.0,
    })
}

fn definitions(query: &Query<'_>) -> Vec<f32> {
    let mut scores = each(query, |_| 0.0);
    for mention in query
        .mentions
        .iter()
        .filter(|mention| mention.kind == MentionKind::Name)
    {
        for file in &mention.files {
            scores[query.index.document_of[*file as usize]] += 1.0 / mention.files.len() as f32;
        }
    }
    scores.into_iter().map(f32::ln_1p).collect()
}

/// A report names the function that was called, and the fault is often in what that calls.
fn callees(query: &Query<'_>) -> Vec<f32> {
    let (index, mut scores) = (query.index, each(query, |_| 0.0));
    for mention in query
        .mentions
        .iter()
        .filter(|mention| mention.kind != MentionKind::Word)
    {
        for symbol in &mention.symbols {
            let edges = &index.graph.edges[index
                .graph
                .edges
                .partition_point(|edge| edge.from < symbol.file)..];
            let own = edges
                .iter()
                .take_while(|edge| edge.from == symbol.file)
                .filter(|edge| edge.from_symbol == Some(symbol.index));
            for edge in own.filter(|edge| edge.kind != EdgeKind::Imports && edge.to != edge.from) {
                scores[index.document_of[edge.to as usize]] += 1.0 / mention.symbols.len() as f32;
            }
        }
    }
    scaled(query, scores.into_iter().map(f32::ln_1p).collect())
}

/// The documents that match best in words among those that `is_seed` accepts, with weights that fall by rank.
fn seeds(query: &Query<'_>, is_seed: fn(&Document) -> bool) -> Vec<(usize, f32)> {
    let best = |scores: &[f32]| scores.iter().copied().fold(1e-6, f32::max);
    let by_passage = each(query, |document| {
        best(&query.by_passage[document.passages.clone()])
    });
    let parts = [&query.by_body, &query.by_title, &by_passage].map(|scores| (scores, best(scores)));
    let overall = |at: usize| {
        parts
            .iter()
            .map(|(scores, best)| scores[at] / best)
            .sum::<f32>()
            / 3.0
    };
    let matches: Vec<f32> = (0..by_passage.len()).map(overall).collect();
    let ranked = bm25::best_first(&matches)
        .into_iter()
        .filter(|at| is_seed(&query.index.documents[*at]));
    ranked
        .take(SEEDS)
        .zip(1u8..)
        .map(|(at, rank)| (at, matches[at] / f32::from(rank)))
        .collect()
}

/// What the best matches use. Tests speak the user's language, and lead to the code under them. A file that
/// everything uses says little.
fn used_by_best(query: &Query<'_>, is_seed: fn(&Document) -> bool) -> Vec<f32> {
    let (documents, mut scores) = (&query.index.documents, each(query, |_| 0.0));
    for (seed, weight) in seeds(query, is_seed) {
        let spread = (documents[seed].uses.len() as f32).sqrt();
        for &(used, strength) in &documents[seed].uses {
            scores[used] +=
                weight * strength.ln_1p() / spread / (documents[used].users as f32).sqrt();
        }
    }
    scaled(query, scores)
}

fn siblings(query: &Query<'_>) -> Vec<f32> {
    let (documents, seeds) = (
        &query.index.documents,
        seeds(query, |document| !document.is_test),
    );
    let beside = |a: &str, b: &str| a != b && paths::folder(a) == paths::folder(b);
    let pull = |own: &Document| {
        seeds
            .iter()
            .filter(|(seed, _)| beside(&documents[*seed].path, &own.path))
            .map(|seed| seed.1)
            .sum()
    };
    scaled(query, each(query, pull))
}
