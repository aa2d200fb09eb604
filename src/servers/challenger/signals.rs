//! The signals. Each gives every document a score from 0 to 1, and knows nothing of the others.

use super::index::Document;
use super::query::{FOR_CODE, Query, dampened, words_of};
use crate::graph::mentions::{Mention, MentionKind};
use crate::graph::{EdgeKind, paths};
use crate::servers::bm25::{self, Bag, Tuning};
use crate::servers::terms;
use crate::support::text::{head, pattern};

pub type Signal = fn(&Query<'_>) -> Vec<f32>;

/// How many of the best matches the graph is walked from.
const SEEDS: usize = 8;
const PRESENCE: Tuning = Tuning { k1: 0.0, b: 0.0 };

pub const SIGNALS: &[(&str, Signal)] = &[
    ("body", |q| scaled(q, q.by_body.clone())),
    ("title", |q| scaled(q, q.by_title.clone())),
    ("opening", opening),
    ("prose", prose),
    ("compounds", compounds),
    ("passage", |q| best_passage(q, &q.by_passage)),
    ("title_passage", |q| best_passage(q, &q.passage_by_title)),
    ("names", |q| scaled(q, q.index.names.scores(&q.all, bm25::USUAL))),
    ("title_names", |q| scaled(q, q.index.names.scores(&q.title, bm25::USUAL))),
    ("title_symbol", |q| best_passage(q, &q.index.passage_names.scores(&q.title, bm25::USUAL))),
    ("symbol", |q| best_passage(q, &q.index.passage_names.scores(&q.all, bm25::USUAL))),
    ("path", |q| scaled(q, q.index.paths.scores(&q.all, bm25::USUAL))),
    ("title_path", |q| scaled(q, q.index.paths.scores(&q.title, bm25::USUAL))),
    ("file_name", |q| file_name(q, &q.words)),
    ("title_file_name", |q| file_name(q, &q.title_words)),
    ("strings", |q| scaled(q, q.index.strings.scores(&q.all, bm25::USUAL))),
    ("title_strings", |q| scaled(q, q.index.strings.scores(&q.title, bm25::USUAL))),
    ("messages", messages),
    ("frames", |q| {
        strongest(q, |m| {
            if let MentionKind::Frame(depth) = m.kind { 1.0 / (1.0 + depth as f32 / 2.0) } else { 0.0 }
        })
    }),
    ("named_paths", |q| strongest(q, |m| f32::from(m.kind == MentionKind::Path))),
    ("named_modules", |q| strongest(q, |m| f32::from(m.kind == MentionKind::Module))),
    ("definitions", |q| scaled(q, definitions(q))),
    ("title_definitions", |q| {
        strongest(q, |m| f32::from(m.offset < q.title_length && m.kind != MentionKind::Word))
    }),
    ("title_word_definitions", |q| {
        strongest(q, |m| f32::from(m.offset < q.title_length && m.kind == MentionKind::Word))
    }),
    ("callees", callees),
    ("under_tests", under_tests),
    ("tested", tested),
    ("under_matches", |q| used_by_best(q, &lexical(q), |d| !d.is_test)),
    ("above_matches", above_matches),
    ("size", |q| scaled(q, each(q, |d| (d.lines as f32).ln_1p()))),
    ("users", |q| scaled(q, each(q, |d| (d.users as f32).ln_1p()))),
    ("uses", |q| scaled(q, each(q, |d| (d.uses.len() as f32).ln_1p()))),
    ("test", |q| each(q, |d| f32::from(d.is_test))),
    ("peripheral", |q| each(q, |d| f32::from(d.is_peripheral))),
    ("foreign", |q| each(q, |d| f32::from(d.node.is_none()))),
];

pub fn names() -> Vec<&'static str> {
    SIGNALS.iter().map(|(name, _)| *name).collect()
}

fn each(query: &Query<'_>, score: impl Fn(&Document) -> f32) -> Vec<f32> {
    query.index.documents.iter().map(score).collect()
}

/// As shares of the best score outside tests, which would otherwise flatten the rest.
fn scaled(query: &Query<'_>, scores: Vec<f32>) -> Vec<f32> {
    let outside_tests = scores.iter().zip(&query.index.documents).filter(|(_, document)| !document.is_test);
    let best = outside_tests.map(|(score, _)| *score).fold(1e-6, f32::max);
    scores.into_iter().map(|score| (score / best).min(1.0)).collect()
}

fn matching(query: &Query<'_>, text: &str) -> Vec<f32> {
    scaled(query, query.index.bodies.scores(&words_of(text).weighted(dampened), FOR_CODE))
}

/// A report says what is wrong first, and lists versions and logs last.
fn opening(query: &Query<'_>) -> Vec<f32> {
    matching(query, head(&query.report, 500))
}

/// The reporter's own words, without pasted code and output.
fn prose(query: &Query<'_>) -> Vec<f32> {
    matching(
        query,
        &pattern!(r"(?s)```.*?(```|\z)|https?://\S+|<details>.*?</details>").replace_all(&query.report, " "),
    )
}

/// Identifiers of several words, which a report can only have from the code.
fn compounds(query: &Query<'_>) -> Vec<f32> {
    let names =
        pattern!(r"\w+(?:-\w+)*").find_iter(&query.report).filter_map(|name| terms::compound(name.as_str()));
    scaled(query, query.index.bodies.scores(&Bag::of(names.collect()).weighted(dampened), bm25::USUAL))
}

fn best_passage(query: &Query<'_>, by_passage: &[f32]) -> Vec<f32> {
    scaled(
        query,
        each(query, |document| by_passage[document.passages.clone()].iter().copied().fold(0.0, f32::max)),
    )
}

/// How much of a file's name the words spell out, rare words counting more.
fn file_name(query: &Query<'_>, words: &Bag) -> Vec<f32> {
    let coverage = |document: &Document| {
        let weights =
            document.name_terms.iter().map(|term| (query.index.paths.rarity(*term), words.has(*term)));
        let (found, all) = weights
            .fold((0.0, 1e-6), |(found, all), (weight, has)| (found + weight * f32::from(has), all + weight));
        found * found / all
    };
    scaled(query, each(query, coverage))
}

/// Runs of words that stand in a file's string literals, such as an error message.
fn messages(query: &Query<'_>) -> Vec<f32> {
    // Three rare runs are convincing, whatever the best file has.
    let convincing = 3.0 * (query.index.documents.len() as f32).ln_1p();
    let scores =
        query.index.phrases.scores(&Bag::of(terms::phrases(&query.report)).weighted(|_| 1.0), PRESENCE);
    scores.into_iter().map(|score| score / (score + convincing)).collect()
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

fn definitions(query: &Query<'_>) -> Vec<f32> {
    let mut scores = each(query, |_| 0.0);
    for mention in query.mentions.iter().filter(|mention| mention.kind == MentionKind::Name) {
        for file in &mention.files {
            scores[query.index.document_of[*file as usize]] += 1.0 / mention.files.len() as f32;
        }
    }
    scores.into_iter().map(f32::ln_1p).collect()
}

/// A report names the function that was called, and the fault is often in what that calls.
fn callees(query: &Query<'_>) -> Vec<f32> {
    let (index, mut scores) = (query.index, each(query, |_| 0.0));
    for mention in query.mentions.iter().filter(|mention| mention.kind != MentionKind::Word) {
        for symbol in &mention.symbols {
            let edges =
                &index.graph.edges[index.graph.edges.partition_point(|edge| edge.from < symbol.file)..];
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

/// How well each document matches in words, tests on a par with the rest.
fn lexical(query: &Query<'_>) -> Vec<f32> {
    let by_passage = each(query, |document| {
        query.by_passage[document.passages.clone()].iter().copied().fold(0.0, f32::max)
    });
    let parts = [&query.by_body, &query.by_title, &by_passage]
        .map(|scores| (scores, scores.iter().copied().fold(1e-6, f32::max)));
    (0..by_passage.len())
        .map(|at| parts.iter().map(|(scores, best)| scores[at] / best).sum::<f32>() / 3.0)
        .collect()
}

/// The best matches that `is_seed` accepts, with weights that fall off by rank.
fn seeds(query: &Query<'_>, matches: &[f32], is_seed: fn(&Document) -> bool) -> Vec<(usize, f32)> {
    let ranked = bm25::best_first(matches).into_iter().filter(|at| is_seed(&query.index.documents[*at]));
    ranked.take(SEEDS).zip(1u8..).map(|(at, rank)| (at, matches[at] / f32::from(rank))).collect()
}

/// What the best matches use. A file that everything uses says little.
fn used_by_best(query: &Query<'_>, matches: &[f32], is_seed: fn(&Document) -> bool) -> Vec<f32> {
    let (documents, mut scores) = (&query.index.documents, each(query, |_| 0.0));
    for (seed, weight) in seeds(query, matches, is_seed) {
        let spread = (documents[seed].uses.len() as f32).sqrt();
        for &(used, strength) in &documents[seed].uses {
            scores[used] += weight * strength.ln_1p() / spread / (documents[used].users as f32).sqrt();
        }
    }
    scaled(query, scores)
}

/// Tests speak the user's language, and lead to the code under them.
fn under_tests(query: &Query<'_>) -> Vec<f32> {
    used_by_best(query, &lexical(query), |document| document.is_test)
}

/// The files that the best-matching tests are named after.
fn tested(query: &Query<'_>) -> Vec<f32> {
    let (documents, mut scores) = (&query.index.documents, each(query, |_| 0.0));
    for (seed, weight) in seeds(query, &lexical(query), |document| document.is_test) {
        let subject = terms::stemmed(&terms::parts(paths::stem(&documents[seed].path)).join(" "));
        let named = |document: &Document| {
            !document.name_terms.is_empty() && document.name_terms.iter().all(|term| subject.contains(term))
        };
        for (score, document) in
            scores.iter_mut().zip(documents).filter(|(_, document)| !document.is_test && named(document))
        {
            *score += weight * document.name_terms.len() as f32 / subject.len() as f32;
        }
    }
    scaled(query, scores)
}

/// The files that use the best matches.
fn above_matches(query: &Query<'_>) -> Vec<f32> {
    let (documents, seeds) =
        (&query.index.documents, seeds(query, &lexical(query), |document| !document.is_test));
    let pull = |used: usize| {
        seeds
            .iter()
            .find(|(seed, _)| *seed == used)
            .map_or(0.0, |(_, weight)| weight / (documents[used].users as f32).sqrt())
    };
    scaled(
        query,
        each(query, |document| {
            document.uses.iter().map(|(used, strength)| pull(*used) * strength.ln_1p()).sum()
        }),
    )
}
