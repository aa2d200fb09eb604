//! The three shapes of row, each with its own rule for the gold files.

use super::patch;
use super::table::{Record, Table};
use crate::record::{Origin, Row};
use crate::support::dates::{self, DayOrder};
use crate::support::paths;
use crate::support::text::{head, pattern};

const MAX_REPORT_BYTES: usize = 8 << 20;

pub const COLUMNS: [&str; 21] = [
    "id",
    "repo",
    "base_sha",
    "issue",
    "gold_files",
    "patch",
    "category",
    "created_at",
    "origin",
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
    // The benchmark's own rule, kept to the letter so that scores compare with published ones.
    keeps: |path| {
        !["test/", "tests/"]
            .iter()
            .any(|part| path.to_lowercase().contains(part))
    },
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

pub fn rows(table: Table) -> anyhow::Result<Vec<Row>> {
    let days: Vec<String> = table
        .records
        .iter()
        .filter_map(|record| record.text(shape_of(record).date))
        .collect();
    let order = dates::order_of(days.iter().map(String::as_str));
    table.convert(|record| row(record, order), |row| &row.id)
}

fn row(record: &Record, order: Option<DayOrder>) -> Result<Row, Vec<String>> {
    let shape = shape_of(record);
    let mut faults = Vec::new();
    let required = |name: &str| {
        record
            .text(name)
            .ok_or_else(|| format!("`{name}` is missing or empty"))
    };
    let mut or_note = |field: Result<String, String>| {
        field
            .map_err(|fault| faults.push(fault))
            .unwrap_or_default()
    };

    let id = or_note(required(shape.id));
    let repo_parts: Result<Vec<_>, _> = shape.repo.iter().map(|name| required(name)).collect();
    let repo = or_note(repo_parts.and_then(|parts| repo_name(&parts.join("/"))));
    let base_sha =
        or_note(required(shape.base_sha).and_then(|sha| commit_id(shape.base_sha, &sha)));
    let report: Vec<String> = shape
        .report
        .iter()
        .filter_map(|name| record.text(name))
        .collect();
    let issue = or_note(match report.join("\n\n") {
        issue if issue.is_empty() => required(shape.report[0]),
        issue if issue.len() > MAX_REPORT_BYTES => {
            Err("the report is over the limit of 8 MiB".into())
        }
        issue => Ok(issue),
    });
    let patch = record.raw(shape.patch);
    let gold_files =
        gold_files(record, shape, patch.as_deref()).map_err(|fault| faults.push(fault));
    let created_at = record
        .text(shape.date)
        .map(|day| dates::parse(&day, order))
        .transpose();
    let created_at = created_at.map_err(|fault| faults.push(fault));
    let (Ok(gold_files), Ok(created_at), true) = (gold_files, created_at, faults.is_empty()) else {
        return Err(faults);
    };
    let said = |name: &str, value: &str| {
        record
            .text(name)
            .is_some_and(|text| text.eq_ignore_ascii_case(value))
    };
    let origin = match () {
        () if said("origin", "synthetic") || said("synthetic", "true") => Some(Origin::Synthetic),
        () if said("origin", "mined") => Some(Origin::Mined),
        () => None,
    };
    let (category, created_at) = (
        record.text("category"),
        created_at.map(|day| day.to_string()),
    );
    Ok(Row {
        id,
        repo,
        base_sha,
        issue,
        gold_files,
        patch,
        category,
        created_at,
        origin,
    })
}

fn gold_files(record: &Record, shape: &Shape, diff: Option<&str>) -> Result<Vec<String>, String> {
    let mut gold: Vec<String> = match (record.list(shape.listed_files)?, diff.map(patch::parse)) {
        (Some(listed), _) => listed
            .iter()
            .map(|path| paths::tidy(path))
            .filter(|path| (shape.keeps)(path))
            .collect(),
        (None, Some(changes)) if changes.is_empty() => {
            return Err(format!("`{}` is not a unified diff", shape.patch));
        }
        (None, Some(changes)) => {
            let changed = changes.into_iter().filter_map(|change| change.old_path);
            changed
                .filter(|path| paths::is_source(path) && (shape.keeps)(path))
                .collect()
        }
        (None, None) => {
            return Err(format!(
                "give the fix as `{}` or `{}`",
                shape.listed_files, shape.patch
            ));
        }
    };
    let mut seen = std::collections::HashSet::new();
    gold.retain(|path| seen.insert(path.clone()));
    Ok(gold)
}

/// A name that is safe in a URL, in a path and on git's command line.
pub fn repo_name(text: &str) -> Result<String, String> {
    let name = pattern!(r"(?i)^(https?://|git@)?(www\.)?github\.com[/:]").replace(text, "");
    let name = name.trim_end_matches('/').trim_end_matches(".git");
    let plain = pattern!(r"^[A-Za-z0-9_][A-Za-z0-9_.-]{0,99}/\.?[A-Za-z0-9_][A-Za-z0-9_.-]{0,99}$")
        .is_match(name);
    plain
        .then(|| name.to_string())
        .ok_or_else(|| format!("the repository `{}` is not `owner/name`", head(text, 80)))
}

fn commit_id(column: &str, text: &str) -> Result<String, String> {
    let is_sha = pattern!("^[0-9a-fA-F]{7,40}$").is_match(text);
    let fault = || {
        format!(
            "`{column}` must be a commit's 7 to 40 hex digits, not `{}`",
            head(text, 60)
        )
    };
    is_sha.then(|| text.to_lowercase()).ok_or_else(fault)
}
