//! The `grep` tool. It is the control that servers are judged against, so it does what an agent's own does.

use std::path::Path;

use anyhow::{Context, Result};
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{BinaryDetection, Searcher, SearcherBuilder, Sink, SinkContext, SinkMatch};
use ignore::gitignore::{Gitignore, GitignoreBuilder};
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};

use super::workspace::{Workspace, shown_line};
use locarena_base::paths;
use locarena_base::text::count;

const MAX_REPLY_CHARS: usize = 8000;
/// So that one file can't crowd out the rest. A search that matches in one file alone shows all that fit.
const MATCHES_PER_FILE: usize = 10;
const MAX_CONTEXT_LINES: usize = 50;

#[derive(Deserialize, JsonSchema)]
pub struct GrepArguments {
    /// A regular expression. It ignores case unless it has a capital letter.
    pattern: String,
    /// Search only this folder or file.
    #[serde(default)]
    path: String,
    /// Only files that match these globs, such as "*.py src/**/*.{c,h}".
    #[serde(default, alias = "include", deserialize_with = "one_or_many")]
    glob: String,
    /// Leave out files that match these globs, such as "tests/ *.md".
    #[serde(default, deserialize_with = "one_or_many")]
    exclude: String,
    /// Lines to show before and after each match, up to 50.
    #[serde(default)]
    context: usize,
    /// List only the files, each with its number of matches.
    #[serde(default)]
    files_only: bool,
    /// Files to skip, to go on after a cut reply.
    #[serde(default)]
    offset: usize,
}

/// Models also send globs as a list.
pub fn one_or_many<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "globs, as text")]
    enum Globs {
        One(String),
        Many(Vec<String>),
    }
    Ok(match Globs::deserialize(deserializer)? {
        Globs::One(globs) => globs,
        Globs::Many(globs) => globs.join(" "),
    })
}

pub fn grep(workspace: &Workspace, arguments: &GrepArguments) -> Result<String> {
    let matcher = matcher(&arguments.pattern)?;
    let listed = files_to_search(workspace, arguments)?;
    let search = |path: &str, context: usize, most_shown: usize| {
        Matches::find(&matcher, &workspace.root.join(path), context, most_shown)
    };
    let counted = listed
        .par_iter()
        .map(|path| (path.as_str(), search(path, 0, 0).count));
    let matching: Vec<(&str, usize)> = counted.filter(|(_, count)| *count > 0).collect();
    if matching.is_empty() {
        return Ok("No line matches.".to_string());
    }

    let most_shown = if arguments.files_only {
        0
    } else if matching.len() == 1 {
        usize::MAX
    } else {
        MATCHES_PER_FILE
    };
    let mut reply = format!("{}:\n", totals(&matching));
    for (at, (path, _)) in matching.iter().enumerate().skip(arguments.offset) {
        let block = search(path, arguments.context.min(MAX_CONTEXT_LINES), most_shown).block(path);
        if at > arguments.offset && reply.len() + block.len() > MAX_REPLY_CHARS {
            reply += &format!(
                "[cut: {} more; go on with offset {at}, or narrow the search]\n",
                totals(&matching[at..])
            );
            break;
        }
        reply += &block;
    }
    Ok(reply)
}

pub fn matcher(pattern: &str) -> Result<RegexMatcher> {
    RegexMatcherBuilder::new()
        .case_smart(true)
        .line_terminator(Some(b'\n'))
        .build(pattern)
        .context("`pattern` is no regular expression; put \\ before brackets")
}

/// A cut reply should lose tests and docs first.
pub fn sort_sources_first(listed: &mut [String]) {
    listed.sort_by_cached_key(|path| (!paths::is_source(path), paths::is_test(path)));
}

fn totals(files: &[(&str, usize)]) -> String {
    let lines = files.iter().map(|(_, count)| count).sum();
    format!("{} in {}", count(lines, "line"), count(files.len(), "file"))
}

fn files_to_search(workspace: &Workspace, arguments: &GrepArguments) -> Result<Vec<String>> {
    let below = workspace.inside(&arguments.path)?;
    let (negated, wanted): (Vec<&str>, Vec<&str>) =
        split_globs(&arguments.glob).partition(|glob| glob.starts_with('!'));
    let wanted = glob_set(wanted)?;
    let unwanted = negated.into_iter().chain(split_globs(&arguments.exclude));
    let unwanted = glob_set(unwanted.map(|glob| glob.trim_start_matches('!')))?;
    // A glob may start from the root, or from the folder that is searched.
    let matches = |globs: &Gitignore, path: &Path| {
        let spellings = [path, path.strip_prefix(&below).unwrap_or(path)];
        spellings
            .iter()
            .any(|path| globs.matched_path_or_any_parents(path, false).is_ignore())
    };

    let mut listed = locarena_graph::list_files(&workspace.root);
    listed.retain(|path| {
        let path = Path::new(path);
        path.starts_with(&below)
            && (wanted.is_empty() || matches(&wanted, path))
            && !matches(&unwanted, path)
    });
    sort_sources_first(&mut listed);
    Ok(listed)
}

/// At spaces, and at commas outside braces.
pub fn split_globs(globs: &str) -> impl Iterator<Item = &str> {
    let glob = locarena_base::text::pattern!(r"(?:\{[^}]*\}|[^\s,])+");
    glob.find_iter(globs)
        .map(|found| found.as_str().trim_start_matches("./"))
}

/// Globs mean what they do in a `.gitignore`, as in ripgrep.
pub fn glob_set<'a>(globs: impl IntoIterator<Item = &'a str>) -> Result<Gitignore> {
    let mut builder = GitignoreBuilder::new("");
    for glob in globs {
        builder
            .add_line(None, glob)
            .with_context(|| format!("`{glob}` is no glob"))?;
    }
    Ok(builder.build()?)
}

/// One file's matches. All are counted, and the first are shown.
#[derive(Default)]
struct Matches {
    count: usize,
    shown: usize,
    most_shown: usize,
    first_hidden_line: Option<u64>,
    lines: String,
}

impl Matches {
    fn find(matcher: &RegexMatcher, file: &Path, context: usize, most_shown: usize) -> Matches {
        let mut matches = Matches {
            most_shown,
            ..Matches::default()
        };
        let mut searcher = SearcherBuilder::new()
            .binary_detection(BinaryDetection::quit(0))
            .before_context(context)
            .after_context(context)
            .build();
        // A file that can't be read has no matches.
        let _ = searcher.search_path(matcher, file, &mut matches);
        matches
    }

    fn has_room(&self) -> bool {
        self.lines.len() < MAX_REPLY_CHARS
    }

    /// As in grep, `:` follows the number of a line that matches, and `-` that of a line around it.
    fn show(&mut self, number: Option<u64>, mark: char, line: &[u8]) {
        let line = String::from_utf8_lossy(line);
        self.lines += &format!(
            "{}{mark}{}\n",
            number.unwrap_or(0),
            shown_line(line.trim_end())
        );
    }

    fn block(&self, path: &str) -> String {
        if self.most_shown == 0 {
            return format!("{path} ({})\n", self.count);
        }
        let mut block = format!("{path}\n{}", self.lines);
        if let Some(line) = self.first_hidden_line {
            let more = self.count - self.shown;
            block += &format!("[{more} more in this file, from line {line}]\n");
        }
        block
    }
}

impl Sink for Matches {
    type Error = std::io::Error;

    fn matched(&mut self, _: &Searcher, line: &SinkMatch<'_>) -> std::io::Result<bool> {
        self.count += 1;
        if self.count <= self.most_shown && self.has_room() {
            self.shown += 1;
            self.show(line.line_number(), ':', line.bytes());
        } else if self.first_hidden_line.is_none() {
            self.first_hidden_line = line.line_number();
        }
        Ok(true)
    }

    fn context(&mut self, _: &Searcher, line: &SinkContext<'_>) -> std::io::Result<bool> {
        let is_before = *line.kind() == grep_searcher::SinkContextKind::Before;
        let its_match = self.count + usize::from(is_before);
        if its_match <= self.most_shown && self.has_room() {
            self.show(line.line_number(), '-', line.bytes());
        }
        Ok(true)
    }
}
