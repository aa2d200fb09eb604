//! The replies of `resolve` to a program: the ranking as it is, without code.

use serde_json::{Value, json};

use super::policy::Ranking;
use super::query::Query;
use super::{signals, symbols};
use crate::within_budget;

const SYMBOLS_PER_FILE: usize = 3;

pub fn status(is_empty: bool, is_sure: bool) -> &'static str {
    if is_empty {
        "not_found: nothing matches; try a name or a message from the code"
    } else if is_sure {
        "sure: the first file stands out"
    } else {
        "ambiguous: check more than the first file"
    }
}

/// A line for each of `documents`, with its best symbols.
pub fn files(query: &Query<'_>, documents: &[usize], max_chars: usize) -> String {
    let lines = documents
        .iter()
        .zip(1..)
        .map(|(&document, rank)| result_line(query, document, rank));
    within_budget(lines, max_chars)
}

fn result_line(query: &Query<'_>, document: usize, rank: usize) -> String {
    let path = &query.index.documents[document].path;
    let symbols: Vec<String> = symbols::best_first(query, document)
        .into_iter()
        .take(SYMBOLS_PER_FILE)
        .map(|symbol| query.index.describe(symbol))
        .collect();
    let line = format!("{rank}. {path}  {}", symbols.join(", "));
    line.trim_end().to_string()
}

/// The signals of the best files, and of the symbols in the files `symbols_of`, as JSON.
pub fn explain(
    query: &Query<'_>,
    ranking: &Ranking,
    limit: usize,
    symbols_of: &[String],
) -> String {
    let index = query.index;
    let mut files = Vec::new();
    for &document in ranking.order.iter().take(limit) {
        let scores: Vec<f32> = ranking
            .signals
            .iter()
            .map(|signal| signal[document])
            .collect();
        files.push(json!({"path": index.documents[document].path, "signals": scores}));
    }
    let mut reply = json!({"signals": signals::names(), "files": files});
    if !symbols_of.is_empty() {
        reply["symbol_signals"] = json!(symbols::signal_names());
        reply["symbols"] = json!(explain_symbols(query, symbols_of));
    }
    reply.to_string()
}

fn explain_symbols(query: &Query<'_>, paths: &[String]) -> Vec<Value> {
    let mut explained = Vec::new();
    for (position, document) in query.index.documents.iter().enumerate() {
        if !paths.contains(&document.path) {
            continue;
        }
        for symbol in symbols::candidates(query, position) {
            explained.push(json!({
                "path": document.path,
                "name": symbol.definition.name,
                "lines": [symbol.definition.first_line, symbol.definition.last_line],
                "matches": symbol.matches(),
                "signals": symbol.signals(),
            }));
        }
    }
    explained
}
