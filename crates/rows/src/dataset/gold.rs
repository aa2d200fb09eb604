//! A row's gold as its columns give it: listed, marked by a benchmark's annotators, or read from the patch.

use std::collections::HashSet;

use super::patch::{self, Effect};
use super::roles;
use super::shape::Shape;
use super::table::Record;
use locarena_base::paths;
use locarena_base::record::Span;
use locarena_base::text::{head, pattern};

#[derive(Default)]
pub struct Gold {
    pub files: Vec<String>,
    pub symbols: Option<Vec<String>>,
    pub spans: Option<Vec<Span>>,
}

/// The error holds all that is wrong with the gold's columns.
pub fn read(record: &Record, shape: &Shape, diff: Option<&str>) -> Result<Gold, Vec<String>> {
    let mut faults = Vec::new();
    let mut gold = Gold::default();
    match symbols(record) {
        Ok(symbols) => gold.symbols = symbols,
        Err(fault) => faults.push(fault),
    }
    match context(record) {
        Ok(spans) => gold.spans = spans,
        Err(fault) => faults.push(fault),
    }
    let marked_files = files_of_marks(&gold);
    let is_unreadable = !faults.is_empty();
    match files(record, shape, marked_files, diff) {
        Ok(files) => gold.files = files,
        // The unreadable column may have named them.
        Err(_) if is_unreadable && diff.is_none() => {}
        Err(fault) => faults.push(fault),
    }
    match record.spans("gold_spans") {
        Ok(Some(spans)) => gold.spans = Some(spans),
        Ok(None) => {}
        Err(fault) => faults.push(fault),
    }
    if !faults.is_empty() {
        return Err(faults);
    }
    Ok(gold)
}

fn files(
    record: &Record,
    shape: &Shape,
    marked: Vec<String>,
    diff: Option<&str>,
) -> Result<Vec<String>, String> {
    let mut files = if let Some(listed) = record.list(shape.listed_files)? {
        listed.iter().map(|path| paths::tidy(path)).collect()
    } else if !marked.is_empty() {
        marked
    } else if let Some(diff) = diff {
        files_of_patch(diff).ok_or_else(|| format!("`{}` is not a unified diff", shape.patch))?
    } else {
        return Err(format!(
            "give the fix as `{}` or `{}`",
            shape.listed_files, shape.patch
        ));
    };
    files.retain(|path| (shape.keeps)(path));
    Ok(distinct(files))
}

/// None if `diff` is no diff.
fn files_of_patch(diff: &str) -> Option<Vec<String>> {
    let changes = patch::parse(diff);
    if changes.is_empty() {
        return None;
    }
    let mut fixed = Vec::new();
    // These are gold only where the fix is nowhere else.
    let mut beside_the_fix = Vec::new();
    for change in changes {
        let Some(path) = change.old_path.filter(|path| paths::is_source(path)) else {
            continue;
        };
        if matches!(change.effect, Effect::Untouched | Effect::Copied) || roles::is_manual(&path) {
            continue;
        }
        if change.effect == Effect::Moved
            || roles::is_illustration(&path)
            || roles::is_surely_test(&path)
        {
            beside_the_fix.push(path);
        } else {
            fixed.push(path);
        }
    }
    if fixed.is_empty() {
        return Some(beside_the_fix);
    }
    Some(fixed)
}

/// `gold_symbols`, or Loc-Bench's `edit_functions`.
fn symbols(record: &Record) -> Result<Option<Vec<String>>, String> {
    for column in ["gold_symbols", "edit_functions"] {
        let mut symbols = Vec::new();
        for given in record.list(column)?.unwrap_or_default() {
            // These go into the bundle, which holds no code.
            let Some(parts) = pattern!(r"^([^:\n]+)::?([\w$.:#<>~=?!-]{1,200})$").captures(&given)
            else {
                return Err(format!(
                    "`{column}` must list symbols such as \"src/a.py:Cart.total\", not `{}`",
                    head(&given, 80)
                ));
            };
            let name = parts[2].replace("::", ".");
            symbols.push(format!("{}:{name}", paths::tidy(&parts[1])));
        }
        if !symbols.is_empty() {
            return Ok(Some(distinct(symbols)));
        }
    }
    Ok(None)
}

/// ContextBench's `gold_context`, with paths from the repository's root.
fn context(record: &Record) -> Result<Option<Vec<Span>>, String> {
    let mut spans = record.spans("gold_context")?.unwrap_or_default();
    // Its annotators worked in containers.
    let checkout = pattern!("^/(workspace/[^/]+|testbed)/");
    for span in &mut spans {
        span.path = checkout.replace(&paths::tidy(&span.path), "").into_owned();
    }
    if spans.is_empty() {
        return Ok(None);
    }
    Ok(Some(spans))
}

fn files_of_marks(gold: &Gold) -> Vec<String> {
    let mut files = Vec::new();
    for symbol in gold.symbols.iter().flatten() {
        files.push(file_of_symbol(symbol).to_string());
    }
    for span in gold.spans.iter().flatten() {
        files.push(span.path.clone());
    }
    files
}

pub fn file_of_symbol(symbol: &str) -> &str {
    symbol.split_once(':').map_or(symbol, |(file, _)| file)
}

fn distinct(mut items: Vec<String>) -> Vec<String> {
    let mut seen = HashSet::new();
    items.retain(|item| seen.insert(item.clone()));
    items
}
