//! `serve graph`: ranks files and symbols for a whole bug report, then walks the graph from them.
//!
//! A [`Query`] is a report read against the [`Index`]. Each of the `signals` scores every file, and the
//! [`Policy`] weighs them.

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

use super::workspace::{Fresh, ReadArguments, Workspace};
use super::{Server, offer, within_budget};
use crate::graph::SymbolId;
use index::Index;
pub use policy::Policy;
use query::Query;

const INSTRUCTIONS: &str = "Start with `resolve`, passing the whole bug report: it ranks the files and symbols to fix. \
Check the best ones with `read`. `expand` shows what a file or symbol calls and is called by.";
const DEFAULT_CHARS: usize = 4000;
const MAX_CHARS: usize = 100_000;
const SYMBOLS_PER_FILE: usize = 3;

pub struct Challenger {
    workspace: Workspace,
    index: Fresh<Index>,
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

pub fn server(workspace: Workspace, policy: Policy) -> Server<Challenger> {
    let offers = vec![
        offer(
            "resolve",
            "Rank the files and symbols that a bug report, message or name points to.",
            resolve,
        ),
        offer(
            "expand",
            "List the callers, callees, bases and imports of a file or symbol, best first.",
            expand,
        ),
        offer(
            "resolve_and_expand",
            "`resolve`, then `expand` from the best result.",
            resolve_and_expand,
        ),
        offer(
            "read",
            "Read lines of a file, or one symbol given as `path:Class.method`.",
            read,
        ),
    ];
    Server::new(
        "locarena-graph",
        INSTRUCTIONS,
        offers,
        Challenger {
            workspace,
            index: Fresh::new(),
            policy,
        },
    )
}

fn budget(max_chars: usize) -> usize {
    if max_chars == 0 {
        DEFAULT_CHARS
    } else {
        max_chars.min(MAX_CHARS)
    }
}

fn resolve(challenger: &mut Challenger, arguments: ResolveArguments) -> Result<String> {
    let index = challenger.index.get(&challenger.workspace, Index::build);
    let (query, limit) = (
        Query::new(index, &arguments.query),
        if arguments.limit == 0 {
            10
        } else {
            arguments.limit
        },
    );
    let ranking = challenger.policy.rank(&query);
    if arguments.explain {
        let files = ranking.order.iter().take(limit).map(|&at| {
            json!({"path": index.documents[at].path, "signals": ranking.signals.iter().map(|s| s[at]).collect::<Vec<_>>()})
        });
        return Ok(
            json!({"signals": signals::names(), "files": files.collect::<Vec<_>>()}).to_string(),
        );
    }
    let status = match ranking.order.len() {
        0 => "not_found: nothing matches; try a name or a message from the code",
        _ if ranking.confidence >= challenger.policy.sure_above => {
            "sure: the first file stands out"
        }
        _ => "ambiguous: check more than the first file",
    };
    let files = ranking
        .order
        .iter()
        .take(limit)
        .zip(1..)
        .map(|(&at, rank)| {
            let symbols = query
                .best_symbols(at)
                .into_iter()
                .take(SYMBOLS_PER_FILE)
                .map(|symbol| index.describe(symbol));
            format!(
                "{rank}. {}  {}",
                index.documents[at].path,
                symbols.collect::<Vec<_>>().join(", ")
            )
            .trim_end()
            .to_string()
        });
    Ok(format!(
        "{status}\n{}",
        within_budget(
            files,
            budget(arguments.max_chars).saturating_sub(status.len())
        )
    ))
}

fn expand(challenger: &mut Challenger, arguments: ExpandArguments) -> Result<String> {
    let index = challenger.index.get(&challenger.workspace, Index::build);
    let anchor = index.anchor(&challenger.workspace, &arguments.anchor)?;
    let ranking = challenger.policy.rank(&Query::new(index, &arguments.query));
    Ok(expand::neighbours(
        index,
        anchor,
        &ranking.chances,
        budget(arguments.max_chars),
    ))
}

fn resolve_and_expand(challenger: &mut Challenger, arguments: ResolveArguments) -> Result<String> {
    let (max_chars, text) = (budget(arguments.max_chars), arguments.query.clone());
    let resolved = resolve(
        challenger,
        ResolveArguments {
            max_chars: max_chars * 2 / 3 + 1,
            ..arguments
        },
    )?;
    let index = challenger.index.get(&challenger.workspace, Index::build);
    let ranking = challenger.policy.rank(&Query::new(index, &text));
    let Some(file) = ranking
        .order
        .first()
        .and_then(|best| index.documents[*best].node)
    else {
        return Ok(resolved);
    };
    Ok(format!(
        "{resolved}\n{}",
        expand::neighbours(
            index,
            (file, None),
            &ranking.chances,
            max_chars.saturating_sub(resolved.len())
        )
    ))
}

fn read(challenger: &mut Challenger, wanted: ReadArguments) -> Result<String> {
    let workspace = &challenger.workspace;
    if !wanted.path.contains(':') || workspace.inside(&wanted.path).is_ok() {
        return workspace.read(&wanted);
    }
    let index = challenger.index.get(workspace, Index::build);
    let (file, symbol) = index.anchor(workspace, &wanted.path)?;
    let definition = index.graph.definition(SymbolId {
        file,
        index: symbol.context("name a symbol after the `:`")?,
    });
    let (start_line, end_line) = (
        wanted.start_line.max(definition.first_line as usize),
        definition.last_line as usize,
    );
    workspace.read(&ReadArguments {
        path: index.graph.file(file).path.clone(),
        start_line,
        end_line,
    })
}
