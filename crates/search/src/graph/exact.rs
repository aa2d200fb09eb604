//! The parts of a query that are sought letter for letter, in resource files as well as in code.

use std::path::Path;

use rayon::prelude::*;
use regex::Regex;

use crate::terms;
use locarena_base::paths;
use locarena_base::text::pattern;

/// A longer query is a report, whose quotes and names are mostly the reporter's own.
const MAX_SHORT_QUERY_BYTES: usize = 300;
const MAX_TEXTS: usize = 16;
/// Fewer words in a row meet by chance.
const MIN_PHRASE_WORDS: usize = 3;
const RUN_WORDS: usize = 4;
/// A name that more files have says little of any one.
pub const MAX_HOLDERS_OF_RARE_TEXT: usize = 8;

#[derive(Clone, Copy, PartialEq)]
pub enum TextKind {
    Quoted,
    /// The query itself, which may be a message.
    WholeQuery,
    /// A name, a key or an option.
    Name,
    /// Some words in a row.
    Run,
}

pub struct ExactText {
    pub written: String,
    pub kind: TextKind,
    pub pattern: Regex,
    /// The searched files that have it.
    pub holders: Vec<String>,
}

impl ExactText {
    /// Whether a file that has it comes before those that only have its words.
    pub fn is_decisive(&self) -> bool {
        matches!(self.kind, TextKind::Quoted | TextKind::WholeQuery)
    }

    /// Whether few source files have it, tests aside.
    pub fn is_rare(&self) -> bool {
        let is_main = |path: &&String| paths::is_source(path) && !paths::is_test(path);
        self.holders.iter().filter(is_main).count() <= MAX_HOLDERS_OF_RARE_TEXT
    }

    pub fn is_in(&self, path: &str) -> bool {
        self.holders.iter().any(|holder| holder == path)
    }
}

pub fn is_short(query: &str) -> bool {
    query.len() <= MAX_SHORT_QUERY_BYTES
}

/// The exact texts of `query`, each with those of `files` that have it. A report has none.
pub fn search(query: &str, root: &Path, files: &[String]) -> Vec<ExactText> {
    let mut texts = texts_of(query);
    if texts.is_empty() {
        return texts;
    }
    let patterns: Vec<&str> = texts.iter().map(|text| text.pattern.as_str()).collect();
    let any = Regex::new(&patterns.join("|")).ok();
    let held_by = |path: &String| -> Vec<usize> {
        let source = locarena_graph::read_source(&root.join(path)).unwrap_or_default();
        if source.contains('\0') || any.as_ref().is_some_and(|any| !any.is_match(&source)) {
            return Vec::new();
        }
        (0..texts.len())
            .filter(|&at| texts[at].pattern.is_match(&source))
            .collect()
    };
    let held: Vec<Vec<usize>> = files.par_iter().map(held_by).collect();
    for (path, positions) in files.iter().zip(held) {
        for at in positions {
            texts[at].holders.push(path.clone());
        }
    }
    texts
}

fn texts_of(query: &str) -> Vec<ExactText> {
    if !is_short(query) {
        return Vec::new();
    }
    let mut texts: Vec<ExactText> = Vec::new();
    for (written, kind) in candidates(query) {
        let is_new = texts.iter().all(|text| text.written != written);
        if is_new
            && texts.len() < MAX_TEXTS
            && let Some(pattern) = pattern_of(&written)
        {
            texts.push(ExactText {
                written,
                kind,
                pattern,
                holders: Vec::new(),
            });
        }
    }
    texts
}

fn candidates(query: &str) -> Vec<(String, TextKind)> {
    let mut found = Vec::new();
    let quoted = pattern!(r#""([^"\n]+)""#);
    for quote in quoted.captures_iter(query) {
        found.push((quote[1].to_string(), TextKind::Quoted));
    }
    let rest = quoted.replace_all(query, " ");
    let words: Vec<&str> = rest.split_whitespace().collect();
    if found.is_empty()
        && words
            .iter()
            .any(|word| word.contains(char::is_alphanumeric))
    {
        let kind = if words.len() >= MIN_PHRASE_WORDS {
            TextKind::WholeQuery
        } else {
            TextKind::Name
        };
        found.push((words.join(" "), kind));
    }
    for name in pattern!(r"-{0,2}\w+(?:(?:[.-]|::)\w+)*").find_iter(&rest) {
        let name = name.as_str();
        let has_parts = name.starts_with('-') || name.contains(['.', '-', ':']);
        if has_parts || pattern!(r"^[A-Z]{4,}$").is_match(name) {
            found.push((name.to_string(), TextKind::Name));
        }
        for identifier in terms::identifiers(name) {
            if identifier.contains('_') || terms::compound(identifier).is_some() {
                found.push((identifier.to_string(), TextKind::Name));
            }
        }
    }
    for run in words.windows(RUN_WORDS) {
        found.push((run.join(" "), TextKind::Run));
    }
    found
}

/// As in `grep`, letter case counts only in a text that has a capital. Any white space stands for any other.
fn pattern_of(written: &str) -> Option<Regex> {
    let words: Vec<String> = written.split_whitespace().map(regex::escape).collect();
    if words.is_empty() {
        return None;
    }
    let flags = if written.contains(char::is_uppercase) {
        ""
    } else {
        "i"
    };
    Regex::new(&format!("(?{flags}:{})", words.join(r"[ \t]+"))).ok()
}
