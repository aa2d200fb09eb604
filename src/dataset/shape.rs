//! The three shapes of row, each with its own rule for the gold files.

use std::collections::HashSet;

use crate::record::{Origin, Row, Screening};
use serde_json::Value;

use super::patch;
use super::table::Record;
use crate::support::dates::{self, DayOrder};
use crate::support::paths;
use crate::support::text::{head, pattern};

const MAX_REPORT_BYTES: usize = 8 << 20;

pub const COLUMNS: &[&str] = &[
    "id",
    "repo",
    "base_sha",
    "issue",
    "gold_files",
    "gold_spans",
    "patch",
    "category",
    "created_at",
    "origin",
    "screened",
    "synthetic",
    "instance_id",
    "base_commit",
    "problem_statement",
    "text_id",
    "repo_owner",
    "repo_name",
    "issue_title",
    "issue_body",
    "changed_files",
    "diff",
    "pull_create_at",
];

/// What a shape calls each part of a row.
struct Shape {
    id: &'static str,
    repo: &'static [&'static str],
    base_sha: &'static str,
    report: &'static [&'static str],
    listed_files: &'static str,
    patch: &'static str,
    date: &'static str,
    /// Whether a listed file counts as gold.
    keeps: fn(&str) -> bool,
}

const LCA: Shape = Shape {
    id: "text_id",
    repo: &["repo_owner", "repo_name"],
    base_sha: "base_sha",
    report: &["issue_title", "issue_body"],
    listed_files: "changed_files",
    patch: "diff",
    date: "pull_create_at",
    keeps: is_lca_gold,
};
const NATIVE: Shape = Shape {
    id: "id",
    repo: &["repo"],
    base_sha: "base_sha",
    report: &["issue"],
    listed_files: "gold_files",
    patch: "patch",
    date: "created_at",
    keeps: |_| true,
};
const SWE_BENCH: Shape = Shape {
    id: "instance_id",
    base_sha: "base_commit",
    report: &["problem_statement"],
    ..NATIVE
};

/// The benchmark's own rule, kept to the letter so that scores compare with published ones.
fn is_lca_gold(path: &str) -> bool {
    let path = path.to_lowercase();
    !path.contains("test/") && !path.contains("tests/")
}

fn shape_of(record: &Record) -> &'static Shape {
    let fit = |shape: &&Shape| {
        let columns = [shape.id, shape.base_sha, shape.report[0], shape.repo[0]];
        columns
            .iter()
            .filter(|column| record.has_column(column))
            .count()
    };
    [&LCA, &SWE_BENCH, &NATIVE]
        .into_iter()
        .max_by_key(fit)
        .unwrap_or(&NATIVE)
}

/// The record's date, as it is written.
pub fn written_date(record: &Record) -> Option<String> {
    record.text(shape_of(record).date)
}

/// What is wrong with one record. Every field is read, so that the user learns of all faults at once.
#[derive(Default)]
struct Faults(Vec<String>);

impl Faults {
    /// The field's value, or a blank one after noting its fault.
    fn check<T: Default>(&mut self, field: Result<T, String>) -> T {
        match field {
            Ok(value) => value,
            Err(fault) => {
                self.0.push(fault);
                T::default()
            }
        }
    }
}

pub fn row(record: &Record, order: Option<DayOrder>) -> Result<Row, Vec<String>> {
    let shape = shape_of(record);
    let patch = record.raw(shape.patch);
    let mut faults = Faults::default();
    let real_day = record.text(LCA.date).and_then(|text| unshrunk_day(&text));
    let row = Row {
        id: faults.check(required(record, shape.id)),
        repo: faults.check(repo(record, shape)),
        base_sha: faults.check(commit_id(record, shape.base_sha)),
        issue: faults.check(report(record, shape)),
        gold_files: faults.check(gold_files(record, shape, patch.as_deref())),
        gold_spans: faults.check(record.spans("gold_spans")),
        patch,
        category: record.text("category"),
        is_redated: real_day.is_some(),
        created_at: real_day.or_else(|| faults.check(created_at(record, shape, order))),
        origin: origin(record),
        screened: faults.check(screening(record)),
    };
    if !faults.0.is_empty() {
        return Err(faults.0);
    }
    Ok(row)
}

fn screening(record: &Record) -> Result<Option<Screening>, String> {
    let fault = "`screened` is not as `locarena screen` wrote it; screen the rows again";
    let Some(given) = record.structure("screened").filter(Value::is_object) else {
        // A file's own column of this name may hold a plain yes or no.
        let is_damaged = record
            .text("screened")
            .is_some_and(|text| text.starts_with('{'));
        return if is_damaged {
            Err(fault.into())
        } else {
            Ok(None)
        };
    };
    let mut screening: Screening = serde_json::from_value(given).map_err(|_| fault)?;
    // These go into the bundle.
    screening.by = head(&screening.by, 100).to_string();
    screening.model = screening.model.map(|model| head(&model, 100).to_string());
    Ok(Some(screening))
}

fn required(record: &Record, column: &str) -> Result<String, String> {
    record
        .text(column)
        .ok_or_else(|| format!("`{column}` is missing or empty"))
}

fn repo(record: &Record, shape: &Shape) -> Result<String, String> {
    let mut parts = Vec::new();
    for column in shape.repo {
        parts.push(required(record, column)?);
    }
    repo_name(&parts.join("/"))
}

fn report(record: &Record, shape: &Shape) -> Result<String, String> {
    let parts: Vec<String> = shape
        .report
        .iter()
        .filter_map(|column| record.text(column))
        .collect();
    let report = parts.join("\n\n");
    if report.is_empty() {
        return required(record, shape.report[0]);
    }
    if report.len() > MAX_REPORT_BYTES {
        return Err("the report is over the limit of 8 MiB".into());
    }
    Ok(report)
}

fn created_at(
    record: &Record,
    shape: &Shape,
    order: Option<DayOrder>,
) -> Result<Option<String>, String> {
    let Some(text) = record.text(shape.date) else {
        return Ok(None);
    };
    let day = dates::parse(&text, order)?;
    Ok(Some(day.to_string()))
}

/// Copies of LCA hold `pull_create_at` a million times too small: 2014-12-19 reads 1970-01-01 00:23:39.
fn unshrunk_day(text: &str) -> Option<String> {
    let time = pattern!(r"^1970-01-01[T ](0[01]):([0-9]{2}):([0-9]{2}(?:\.[0-9]+)?)");
    let shrunk_seconds = match time.captures(text) {
        Some(parts) => {
            let number = |at: usize| parts[at].parse::<f64>().ok();
            number(1)? * 3600.0 + number(2)? * 60.0 + number(3)?
        }
        // A frame that is saved as JSON has its times in milliseconds.
        None => text.parse::<f64>().ok()? / 1e3,
    };
    // From 2001 to 2096.
    if !(1e3..4e3).contains(&shrunk_seconds) {
        return None;
    }
    let seconds = (shrunk_seconds * 1e6).round();
    Some(dates::parse(&seconds.to_string(), None).ok()?.to_string())
}

fn origin(record: &Record) -> Option<Origin> {
    let column_is = |column: &str, value: &str| {
        record
            .text(column)
            .is_some_and(|text| text.eq_ignore_ascii_case(value))
    };
    if column_is("origin", "synthetic") || column_is("synthetic", "true") {
        Some(Origin::Synthetic)
    } else if column_is("origin", "mined") {
        Some(Origin::Mined)
    } else {
        None
    }
}

fn gold_files(record: &Record, shape: &Shape, diff: Option<&str>) -> Result<Vec<String>, String> {
    let mut gold: Vec<String> = if let Some(listed) = record.list(shape.listed_files)? {
        listed.iter().map(|path| paths::tidy(path)).collect()
    } else if let Some(diff) = diff {
        changed_source_files(diff, shape.patch)?
    } else {
        return Err(format!(
            "give the fix as `{}` or `{}`",
            shape.listed_files, shape.patch
        ));
    };
    gold.retain(|path| (shape.keeps)(path));
    let mut seen = HashSet::new();
    gold.retain(|path| seen.insert(path.clone()));
    Ok(gold)
}

fn changed_source_files(diff: &str, column: &str) -> Result<Vec<String>, String> {
    let changes = patch::parse(diff);
    if changes.is_empty() {
        return Err(format!("`{column}` is not a unified diff"));
    }
    let old_paths = changes.into_iter().filter_map(|change| change.old_path);
    Ok(old_paths.filter(|path| paths::is_source(path)).collect())
}

/// A name that is safe in a URL, in a path and on git's command line.
pub fn repo_name(text: &str) -> Result<String, String> {
    let name = pattern!(r"(?i)^(https?://|git@)?(www\.)?github\.com[/:]").replace(text, "");
    let name = name.trim_end_matches('/').trim_end_matches(".git");
    let plain = pattern!(r"^[A-Za-z0-9_][A-Za-z0-9_.-]{0,99}/\.?[A-Za-z0-9_][A-Za-z0-9_.-]{0,99}$");
    if !plain.is_match(name) {
        let shown = head(text, 80);
        return Err(format!("the repository `{shown}` is not `owner/name`"));
    }
    Ok(name.to_string())
}

fn commit_id(record: &Record, column: &str) -> Result<String, String> {
    let text = required(record, column)?;
    if !pattern!("^[0-9a-fA-F]{7,40}$").is_match(&text) {
        let shown = head(&text, 60);
        return Err(format!(
            "`{column}` must be a commit's 7 to 40 hex digits, not `{shown}`"
        ));
    }
    Ok(text.to_lowercase())
}
