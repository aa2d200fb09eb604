//! The `read` tool: lines of a file, or one symbol and perhaps its callers.

use anyhow::{Context, Result};
use rustc_hash::FxHashMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::anchor::Anchor;
use super::index::Index;
use super::{GraphSearch, expand};
use crate::workspace::{ReadArguments, Workspace};
use locarena_base::paths;
use locarena_base::text::pattern;
use locarena_graph::facts::Definition;
use locarena_graph::{Graph, SymbolId};

/// Which of the symbols of one name `resolve` last put first: its first line, by `path:name`.
#[derive(Default)]
pub struct Overloads(FxHashMap<String, u32>);

impl Overloads {
    /// `listed` is best first.
    pub fn remember(&mut self, graph: &Graph, listed: &[SymbolId]) {
        for &symbol in listed.iter().rev() {
            let name = Anchor::of_symbol(symbol).describe(graph);
            self.0.insert(name, graph.definition(symbol).first_line);
        }
    }
}

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    #[serde(flatten)]
    lines: ReadArguments,
    #[serde(default)]
    callers: bool,
}

pub fn read(state: &mut GraphSearch, arguments: Arguments) -> Result<String> {
    let mut wanted = arguments.lines;
    let workspace = &state.workspace;
    if workspace.inside(&wanted.path).is_ok() {
        return workspace.read(&wanted);
    }
    let Some((path, name)) = wanted.path.split_once(':') else {
        wanted.path = completed(workspace, &wanted.path);
        return workspace.read(&wanted);
    };
    // A symbol may be copied from a reply with its lines.
    let mut name = name.to_string();
    let mut line = wanted.start_line;
    if let Some(found) = pattern!(r"^(.*) L([0-9]+)-[0-9]+$").captures(&name) {
        line = line.max(found[2].parse().unwrap_or(0));
        name = found[1].to_string();
    }
    let written = format!("{}:{name}", completed(workspace, path));

    let index = state.index.get(workspace, Index::build);
    let graph = &index.graph;
    let anchor = Anchor::find(index, workspace, &written)?;
    let file = graph.file(anchor.file);
    let mut overloads: Vec<&Definition> = anchor
        .overloads(graph)
        .iter()
        .filter_map(|overload| Some(&file.facts.definitions[overload.symbol? as usize]))
        .collect();
    let listed = state.overloads.0.get(&anchor.describe(graph));
    // The sort is stable, so with nothing to go by the first stays first.
    overloads.sort_by_key(|overload| {
        let holds_line = u32::try_from(line).is_ok_and(|line| overload.holds(line));
        (!holds_line, Some(&overload.first_line) != listed)
    });
    let (chosen, others) = overloads
        .split_first()
        .context("name a symbol after the `:`")?;
    let mut reply = workspace.read(&ReadArguments {
        path: file.path.clone(),
        start_line: wanted.start_line.max(chosen.first_line as usize),
        end_line: chosen.last_line as usize,
    })?;
    if !others.is_empty() {
        let places: Vec<String> = others
            .iter()
            .map(|other| format!("L{}-{}", other.first_line, other.last_line))
            .collect();
        reply += &format!("[{} is also at {}]\n", chosen.name, places.join(", "));
    }
    if arguments.callers
        && let Some(callers) = expand::callers(index, &workspace.root, anchor)
    {
        reply += &format!("[{callers}]\n");
    }
    Ok(reply)
}

/// The whole path of the one file whose path ends as `written`. Else `written`, for the caller to refuse.
fn completed(workspace: &Workspace, written: &str) -> String {
    if workspace.inside(written).is_ok() {
        return written.to_string();
    }
    let ending = format!("/{}", paths::tidy(written));
    let mut fitting = locarena_graph::list_files(&workspace.root);
    fitting.retain(|path| path.ends_with(&ending));
    match fitting.as_slice() {
        [only] => only.clone(),
        _ => written.to_string(),
    }
}
