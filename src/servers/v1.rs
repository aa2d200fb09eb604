//! The first release's `grep`, and its limits on `read`. Rounds of scoring version 1 get these, so none may change.

use std::path::Path;

use anyhow::Result;
use grep_regex::RegexMatcher;
use grep_searcher::{BinaryDetection, SearcherBuilder, sinks};
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::Deserialize;

use super::grep::{matcher, sort_sources_first};
use super::workspace::Workspace;
use crate::graph;
use crate::support::text;

pub const MAX_READ_CHARS: usize = 11_000;
pub const MAX_READ_LINE_CHARS: usize = 300;
const MAX_MATCHES_PER_FILE: usize = 10;
const MAX_MATCH_CHARS: usize = 200;

#[derive(Deserialize, JsonSchema)]
pub struct GrepArguments {
    /// A regular expression. It ignores case unless it has a capital letter.
    pattern: String,
    /// Search only this folder or file.
    #[serde(default)]
    path: String,
}

/// Each matching line, as `path:number: text`.
pub fn grep(workspace: &Workspace, arguments: &GrepArguments) -> Result<Vec<String>> {
    let below = workspace.inside(&arguments.path)?;
    let matcher = matcher(&arguments.pattern)?;
    let mut listed = graph::list_files(&workspace.root);
    listed.retain(|path| Path::new(path).starts_with(&below));
    sort_sources_first(&mut listed);
    let lines = listed
        .par_iter()
        .flat_map_iter(|path| grep_file(&matcher, &workspace.root, path));
    Ok(lines.collect())
}

fn grep_file(matcher: &RegexMatcher, root: &Path, path: &str) -> Vec<String> {
    let mut lines = Vec::new();
    let sink = sinks::Lossy(|number, line| {
        let has_room = lines.len() < MAX_MATCHES_PER_FILE;
        let shown = if has_room {
            text::head(line.trim(), MAX_MATCH_CHARS)
        } else {
            "[cut: more here]"
        };
        lines.push(format!("{path}:{number}: {shown}"));
        Ok(has_room)
    });
    let mut searcher = SearcherBuilder::new()
        .binary_detection(BinaryDetection::quit(0))
        .build();
    // A file that can't be read has no matches.
    let _ = searcher.search_path(matcher, root.join(path), sink);
    lines
}
