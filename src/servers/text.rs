//! The honest baseline: plain BM25, grep, list and read.

use std::path::Path;

use anyhow::{Context, Result};
use grep_searcher::{BinaryDetection, SearcherBuilder, sinks};
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::Deserialize;

use super::bm25::{self, Bag, Field};
use super::workspace::{Fresh, ReadArguments, Workspace};
use super::{Server, offer, terms, within_budget};
use crate::graph;
use crate::support::{files, paths, text};

const MAX_REPLY_CHARS: usize = 8000;
const MAX_MATCHES_PER_FILE: usize = 10;

pub struct Text {
    workspace: Workspace,
    index: Fresh<(Vec<String>, Field)>,
}

#[derive(Deserialize, JsonSchema)]
struct SearchArguments {
    /// Words, identifiers or a whole bug report.
    query: String,
    /// How many files to return. Default 10.
    #[serde(default)]
    limit: usize,
}

#[derive(Deserialize, JsonSchema)]
struct GrepArguments {
    /// A regular expression. It ignores case unless it has a capital letter.
    pattern: String,
    /// Search only this folder or file.
    #[serde(default)]
    path: String,
}

#[derive(Deserialize, JsonSchema)]
struct ListArguments {
    /// A folder. Default: the root.
    #[serde(default)]
    path: String,
}

pub fn server(workspace: Workspace) -> Server<Text> {
    let offers = vec![
        offer(
            "search",
            "Rank source files, tests aside, by how well their words match a query.",
            search,
        ),
        offer(
            "grep",
            "Find the lines that match a regular expression.",
            grep,
        ),
        offer("list", "List a folder.", list),
        offer(
            "read",
            "Read lines of a file.",
            |text: &mut Text, wanted: ReadArguments| text.workspace.read(&wanted),
        ),
    ];
    let instructions = "Text search over the repository. Paths are relative to its root.";
    Server::new(
        "locarena-text",
        instructions,
        offers,
        Text {
            workspace,
            index: Fresh::new(),
        },
    )
}

fn index(root: &Path, listed: &[String]) -> (Vec<String>, Field) {
    let sources: Vec<String> = listed
        .iter()
        .filter(|path| paths::is_source(path) && !paths::is_test(path))
        .cloned()
        .collect();
    let bag = |path: &String| {
        Bag::of(terms::plain(&format!(
            "{path}\n{}",
            graph::read_source(&root.join(path)).unwrap_or_default()
        )))
    };
    let field = Field::of(sources.par_iter().map(bag).collect::<Vec<_>>());
    (sources, field)
}

fn search(text: &mut Text, arguments: SearchArguments) -> Result<String> {
    let (sources, field) = text.index.get(&text.workspace, index);
    let scores = field.scores(
        &Bag::of(terms::plain(&arguments.query)).weighted(|count| count),
        bm25::USUAL,
    );
    let limit = if arguments.limit == 0 {
        10
    } else {
        arguments.limit
    };
    let hits = bm25::best_first(&scores)
        .into_iter()
        .take(limit)
        .map(|at| format!("{} ({:.1})", sources[at], scores[at]));
    Ok(or_else_say(
        within_budget(hits, MAX_REPLY_CHARS),
        "No file matches.",
    ))
}

fn grep(text: &mut Text, arguments: GrepArguments) -> Result<String> {
    let (root, below) = (
        &text.workspace.root,
        text.workspace.inside(&arguments.path)?,
    );
    let matcher = grep_regex::RegexMatcherBuilder::new()
        .case_smart(true)
        .line_terminator(Some(b'\n'))
        .build(&arguments.pattern);
    let matcher = matcher.context("`pattern` is no regular expression; put \\ before brackets")?;
    let mut listed = graph::list_files(root);
    listed.retain(|path| Path::new(path).starts_with(&below));
    // A cut reply should lose tests and docs first.
    listed.sort_by_cached_key(|path| (!paths::is_source(path), paths::is_test(path)));
    let matches = listed.par_iter().flat_map_iter(|path| {
        let mut lines = Vec::new();
        let keep = sinks::Lossy(|number, line| {
            let more = lines.len() < MAX_MATCHES_PER_FILE;
            lines.push(format!(
                "{path}:{number}: {}",
                if more {
                    text::head(line.trim(), 200)
                } else {
                    "[cut: more here]"
                }
            ));
            Ok(more)
        });
        let mut searcher = SearcherBuilder::new()
            .binary_detection(BinaryDetection::quit(0))
            .build();
        // A file that can't be read has no matches.
        let _ = searcher.search_path(&matcher, root.join(path), keep);
        lines
    });
    Ok(or_else_say(
        within_budget(matches.collect::<Vec<_>>(), MAX_REPLY_CHARS),
        "No line matches.",
    ))
}

fn list(text: &mut Text, arguments: ListArguments) -> Result<String> {
    let folder = text.workspace.inside(&arguments.path)?;
    let entries = files::children(&text.workspace.root.join(&folder))
        .into_iter()
        .map(|entry| {
            format!(
                "{}{}",
                paths::join(&folder, &files::name_of(&entry)),
                if entry.is_dir() { "/" } else { "" }
            )
        });
    Ok(or_else_say(
        within_budget(entries, MAX_REPLY_CHARS),
        "This is a file, or an empty folder.",
    ))
}

fn or_else_say(reply: String, nothing: &str) -> String {
    if reply.is_empty() {
        nothing.to_string()
    } else {
        reply
    }
}
