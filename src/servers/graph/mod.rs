//! `serve graph`: ranks files and symbols for a whole bug report, then walks the graph from them.
//!
//! A [`Query`] is a report read against the [`Index`]. Each of the `signals` scores every file, and the
//! [`Policy`] weighs them.

mod anchor;
mod expand;
mod index;
mod policy;
mod query;
mod signals;
mod words;

use anyhow::{Context, Result};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::workspace::{CachedIndex, ReadArguments, Workspace};
use super::{Server, limit_or_default, served_tool, within_budget};
use crate::graph::SymbolId;
use anchor::Anchor;
use index::Index;
pub use policy::Policy;
use policy::Ranking;
use query::Query;

const INSTRUCTIONS: &str = "Start with `resolve`, passing the whole bug report: it ranks the files and symbols to fix. \
Check the best ones with `read`. `expand` shows what a file or symbol calls and is called by.";
const DEFAULT_CHARS: usize = 4000;
const MAX_CHARS: usize = 100_000;
const SYMBOLS_PER_FILE: usize = 3;

pub struct GraphSearch {
    workspace: Workspace,
    index: CachedIndex<Index>,
    policy: Policy,
}

#[derive(Deserialize, JsonSchema)]
struct ResolveArguments {
    /// A whole bug report, an error message, a path or a name.
    query: String,
    /// How many files to return. Default 10.
    #[serde(default)]
    limit: usize,
    /// The reply's size. Default 4000.
    #[serde(default)]
    max_chars: usize,
    /// Replies with each file's signals as JSON, for tuning a policy. Models aren't shown it.
    #[serde(default)]
    #[schemars(skip)]
    explain: bool,
}

#[derive(Deserialize, JsonSchema)]
struct ExpandArguments {
    /// A path, `path:Class.method`, or a name.
    anchor: String,
    /// Ranks the neighbours by this text.
    #[serde(default)]
    query: String,
    /// The reply's size. Default 4000.
    #[serde(default)]
    max_chars: usize,
}

pub fn server(workspace: Workspace, policy: Policy) -> Server<GraphSearch> {
    let tools = vec![
        served_tool(
            "resolve",
            "Rank the files and symbols that a bug report, message or name points to.",
            resolve,
        ),
        served_tool(
            "expand",
            "List the callers, callees, bases and imports of a file or symbol, best first.",
            expand,
        ),
        served_tool(
            "resolve_and_expand",
            "`resolve`, then `expand` from the best result.",
            resolve_and_expand,
        ),
        served_tool(
            "read",
            "Read lines of a file, or one symbol given as `path:Class.method`.",
            read,
        ),
    ];
    let state = GraphSearch {
        workspace,
        index: CachedIndex::new(),
        policy,
    };
    Server::new("locarena-graph", INSTRUCTIONS, tools, state)
}

fn budget(max_chars: usize) -> usize {
    if max_chars == 0 {
        DEFAULT_CHARS
    } else {
        max_chars.min(MAX_CHARS)
    }
}

fn resolve(state: &mut GraphSearch, arguments: ResolveArguments) -> Result<String> {
    let index = state.index.get(&state.workspace, Index::build);
    let query = Query::new(index, &arguments.query);
    let ranking = state.policy.rank(&query);
    let limit = limit_or_default(arguments.limit);
    if arguments.explain {
        return Ok(explain(index, &ranking, limit));
    }

    let status = if ranking.order.is_empty() {
        "not_found: nothing matches; try a name or a message from the code"
    } else if ranking.confidence >= state.policy.sure_above {
        "sure: the first file stands out"
    } else {
        "ambiguous: check more than the first file"
    };
    let best = ranking.order.iter().take(limit);
    let lines = best
        .zip(1..)
        .map(|(&document, rank)| result_line(&query, document, rank));
    let room = budget(arguments.max_chars).saturating_sub(status.len());
    Ok(format!("{status}\n{}", within_budget(lines, room)))
}

fn result_line(query: &Query<'_>, document: usize, rank: usize) -> String {
    let path = &query.index.documents[document].path;
    let symbols: Vec<String> = query
        .best_symbols(document)
        .into_iter()
        .take(SYMBOLS_PER_FILE)
        .map(|symbol| query.index.describe(symbol))
        .collect();
    let line = format!("{rank}. {path}  {}", symbols.join(", "));
    line.trim_end().to_string()
}

/// The signals of the best files, as JSON.
fn explain(index: &Index, ranking: &Ranking, limit: usize) -> String {
    let mut files = Vec::new();
    for &document in ranking.order.iter().take(limit) {
        let scores: Vec<f32> = ranking
            .signals
            .iter()
            .map(|signal| signal[document])
            .collect();
        files.push(json!({"path": index.documents[document].path, "signals": scores}));
    }
    json!({"signals": signals::names(), "files": files}).to_string()
}

fn expand(state: &mut GraphSearch, arguments: ExpandArguments) -> Result<String> {
    let index = state.index.get(&state.workspace, Index::build);
    let anchor = Anchor::find(index, &state.workspace, &arguments.anchor)?;
    let ranking = state.policy.rank(&Query::new(index, &arguments.query));
    let room = budget(arguments.max_chars);
    Ok(expand::neighbours(index, anchor, &ranking.chances, room))
}

fn resolve_and_expand(state: &mut GraphSearch, mut arguments: ResolveArguments) -> Result<String> {
    let max_chars = budget(arguments.max_chars);
    let report = arguments.query.clone();
    arguments.max_chars = max_chars * 2 / 3 + 1;
    let resolved = resolve(state, arguments)?;

    let index = state.index.get(&state.workspace, Index::build);
    let ranking = state.policy.rank(&Query::new(index, &report));
    let Some(&best) = ranking.order.first() else {
        return Ok(resolved);
    };
    let Some(file) = index.documents[best].node else {
        return Ok(resolved);
    };
    let anchor = Anchor { file, symbol: None };
    let room = max_chars.saturating_sub(resolved.len());
    let expanded = expand::neighbours(index, anchor, &ranking.chances, room);
    Ok(format!("{resolved}\n{expanded}"))
}

fn read(state: &mut GraphSearch, wanted: ReadArguments) -> Result<String> {
    let workspace = &state.workspace;
    if !wanted.path.contains(':') || workspace.inside(&wanted.path).is_ok() {
        return workspace.read(&wanted);
    }
    let index = state.index.get(workspace, Index::build);
    let anchor = Anchor::find(index, workspace, &wanted.path)?;
    let symbol = SymbolId {
        file: anchor.file,
        index: anchor.symbol.context("name a symbol after the `:`")?,
    };
    let definition = index.graph.definition(symbol);
    workspace.read(&ReadArguments {
        path: index.graph.file(anchor.file).path.clone(),
        start_line: wanted.start_line.max(definition.first_line as usize),
        end_line: definition.last_line as usize,
    })
}
