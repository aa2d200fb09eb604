//! Makes rows from a repository's own bug-fix commits.

use std::collections::{BTreeMap, HashSet};

use anyhow::Result;
use git2::{Commit, Delta, Diff, DiffDelta, DiffFormat, Oid, Repository};
use jiff::civil::Date;

use crate::record::{Origin, Row};
use crate::support::error::OrRefuse;
use crate::support::paths;
use crate::support::text::{first_line, pattern};

/// Past these, a change is a refactoring or a sweep, and no report would lead to all of it.
const MAX_GOLD_FILES: usize = 5;
const MAX_CHANGED_FILES: usize = 25;
const MAX_CHANGED_LINES: usize = 400;
/// "Fix bug" gives a search nothing to go on.
const MIN_REPORT_WORDS: usize = 4;
const MAX_BRANCH_COMMITS: usize = 50;

/// Why a commit was passed over.
type SkipReason = &'static str;

#[derive(Default)]
pub struct Mined {
    pub rows: Vec<Row>,
    /// How many commits were passed over, by reason.
    pub skipped: BTreeMap<SkipReason, usize>,
}

/// Newest first. A merged pull request is one row, and its own commits are not mined again.
pub fn mine(repository: &Repository, name: &str, max: usize, since: Option<Date>) -> Result<Mined> {
    let mut history = repository.revwalk()?;
    history.set_sorting(git2::Sort::TOPOLOGICAL | git2::Sort::TIME)?;
    history
        .push_head()
        .or_refuse(|| "the repository has no commit at HEAD")?;
    let mut mined = Mined::default();
    let mut seen = Seen::default();
    for id in history {
        if mined.rows.len() >= max {
            break;
        }
        let commit = repository.find_commit(id?)?;
        let day = day_of(&commit)?;
        seen.note_reverts(&commit);
        let branch = branch_commits(repository, &commit)?;
        let outcome = if since.is_some_and(|since| day < since) {
            Err("before --since")
        } else {
            seen.mine_commit(repository, &commit, branch)
        };
        match outcome {
            Ok(row) => mined.rows.push(Row {
                id: format!("{name}@{}", &commit.id().to_string()[..12]),
                repo: name.to_string(),
                created_at: Some(day.to_string()),
                ..row
            }),
            Err(reason) => *mined.skipped.entry(reason).or_default() += 1,
        }
    }
    Ok(mined)
}

/// What the newer commits tell about the older ones.
#[derive(Default)]
struct Seen {
    in_mined_requests: HashSet<Oid>,
    reverted: HashSet<String>,
    reports: HashSet<String>,
}

impl Seen {
    fn note_reverts(&mut self, commit: &Commit<'_>) {
        let message = message_of(commit);
        for revert in pattern!("This reverts commit ([0-9a-f]{40})").captures_iter(&message) {
            self.reverted.insert(revert[1].to_string());
        }
    }

    /// The commit's row, still without its id, repository and date.
    fn mine_commit(
        &mut self,
        repository: &Repository,
        commit: &Commit<'_>,
        branch: Vec<Oid>,
    ) -> Result<Row, SkipReason> {
        if self.in_mined_requests.contains(&commit.id()) {
            return Err("part of a mined pull request");
        }
        if self.reverted.contains(&commit.id().to_string()) {
            return Err("reverted later");
        }
        let report = report_of(repository, commit, &branch)?;
        let row = row_of(repository, commit, &report)?;
        let is_new = self.reports.insert(row.issue.clone());
        if !is_new {
            return Err("a repeated message");
        }
        self.in_mined_requests.extend(branch);
        Ok(row)
    }
}

fn day_of(commit: &Commit<'_>) -> Result<Date> {
    let moment = jiff::Timestamp::from_second(commit.time().seconds())?;
    Ok(moment.to_zoned_datetime(jiff::tz::TimeZone::UTC).date())
}

fn message_of(commit: &Commit<'_>) -> String {
    String::from_utf8_lossy(commit.message_bytes()).replace("\r\n", "\n")
}

/// The commits that a merge brings in, oldest first.
fn branch_commits(repository: &Repository, commit: &Commit<'_>) -> Result<Vec<Oid>> {
    let [base, tip] = commit.parent_ids().collect::<Vec<_>>()[..] else {
        return Ok(Vec::new());
    };
    let mut walk = repository.revwalk()?;
    walk.push(tip)?;
    walk.hide(base)?;
    let mut commits: Vec<Oid> = walk.flatten().take(MAX_BRANCH_COMMITS).collect();
    commits.reverse();
    Ok(commits)
}

/// The text that stands for the report, if the commit is a fix.
fn report_of(
    repository: &Repository,
    commit: &Commit<'_>,
    branch: &[Oid],
) -> Result<String, SkipReason> {
    let mut message = message_of(commit);
    let mut branch_name = String::new();
    if commit.parent_count() > 1 {
        let is_request =
            pattern!(r"(?im)\AMerge(d)? (pull request|PR) |^See merge request |\A.*\(#\d+\)$");
        if !is_request.is_match(&message) {
            return Err("a merge that is no pull request");
        }
        // The subject names only a branch. The title follows it, and the commits say the rest.
        if message.starts_with("Merge") {
            let (subject, title) = message.split_once('\n').unwrap_or((&message, ""));
            branch_name = subject.replace(['-', '_', '/'], " ");
            message = title.trim().to_string();
        }
        append_branch_messages(&mut message, repository, branch);
    }
    if is_revert(&message) {
        return Err("a revert");
    }
    if !is_bug_fix(&message, &branch_name) {
        return Err("not a bug fix");
    }
    Ok(message)
}

fn append_branch_messages(message: &mut String, repository: &Repository, branch: &[Oid]) {
    for id in branch {
        let Ok(commit) = repository.find_commit(*id) else {
            continue;
        };
        if commit.parent_count() != 1 {
            continue;
        }
        let addition = message_of(&commit);
        if !message.contains(addition.trim()) {
            message.push_str("\n\n");
            message.push_str(addition.trim());
        }
    }
}

fn is_revert(message: &str) -> bool {
    let subject = first_line(message);
    pattern!(r"(?i)^\W*revert\b").is_match(subject) || message.contains("This reverts commit")
}

fn is_bug_fix(message: &str, branch_name: &str) -> bool {
    let fix = pattern!(
        r"(?i)\b(fix(e[sd]|ing)?|(hot|bug)fix|bugs?|crash(es)?|regression|panics?|incorrect(ly)?|broken|wrong(ly)?|deadlock|leak)\b"
    );
    let closes_issue = pattern!(r"(?i)\b(fix(e[sd])?):? +(\S*#|https?://\S+/issues/)\d+");
    let no_bug = pattern!(
        r"(?i)^(docs?|chore|ci|style|tests?|build|refactor|feat|perf)\b[(:!]|^(bump|release)\b|\b(typos?|spelling|lint(er|ing)?|clippy|rustfmt|gofmt|docstrings?|readme|changelog)\b"
    );
    let subject = first_line(message);
    if no_bug.is_match(subject) {
        return false;
    }
    fix.is_match(subject) || fix.is_match(branch_name) || closes_issue.is_match(message)
}

fn row_of(repository: &Repository, commit: &Commit<'_>, report: &str) -> Result<Row, SkipReason> {
    let unreadable = |_| "its parent or files are missing";
    let parent = commit.parent(0).map_err(unreadable)?;
    let before = parent.tree().map_err(unreadable)?;
    let after = commit.tree().map_err(unreadable)?;
    let mut diff = repository
        .diff_tree_to_tree(Some(&before), Some(&after), None)
        .map_err(unreadable)?;
    if diff.deltas().len() > MAX_CHANGED_FILES {
        return Err("a bulk change");
    }
    diff.find_similar(None).map_err(unreadable)?;

    let gold_files = edited_source_files(&diff);
    let (patch, changed_lines) = patch_of(&diff, &gold_files).map_err(unreadable)?;
    if gold_files.is_empty() {
        return Err("no source file outside tests changed");
    }
    if gold_files.len() > MAX_GOLD_FILES || changed_lines > MAX_CHANGED_LINES {
        return Err("a bulk change");
    }
    let issue = without_giveaways(report, &gold_files);
    if issue.split_whitespace().count() < MIN_REPORT_WORDS {
        return Err("too short a message");
    }
    Ok(Row {
        base_sha: parent.id().to_string(),
        issue,
        gold_files,
        patch: Some(patch),
        origin: Some(Origin::Mined),
        ..Row::default()
    })
}

fn old_path(delta: &DiffDelta<'_>) -> Option<String> {
    let path = delta.old_file().path()?;
    path.to_str().map(String::from)
}

/// The source files outside tests that existed before, and whose content changed.
fn edited_source_files(diff: &Diff<'_>) -> Vec<String> {
    diff.deltas()
        .filter(|delta| delta.status() != Delta::Added)
        .filter(|delta| delta.old_file().id() != delta.new_file().id())
        .filter_map(|delta| old_path(&delta))
        .filter(|path| super::roles::is_product(path))
        .collect()
}

/// The part of `diff` that is about `files`, and how many lines it adds or removes.
fn patch_of(diff: &Diff<'_>, files: &[String]) -> Result<(String, usize), git2::Error> {
    let mut patch = String::new();
    let mut changed_lines = 0;
    diff.print(DiffFormat::Patch, |delta, _, line| {
        if old_path(&delta).is_some_and(|path| files.contains(&path)) {
            let mark = line.origin();
            if matches!(mark, '+' | '-') {
                changed_lines += 1;
            }
            if matches!(mark, '+' | '-' | ' ') {
                patch.push(mark);
            }
            patch.push_str(&String::from_utf8_lossy(line.content()));
        }
        true
    })?;
    Ok((patch, changed_lines))
}

/// The message less its trailers, and less the gold files' names as paths, modules or a subject's scope.
fn without_giveaways(message: &str, gold_files: &[String]) -> String {
    let trailer = pattern!(
        r"(?im)^([a-z-]+-by|change-id|cc):.*$|^See merge request .*$|^\(cherry picked from .*$"
    );
    let mut report = trailer.replace_all(message, "").trim().to_string();
    for path in gold_files {
        for (spelling, replacement) in giveaways(path) {
            if let Ok(spelling) = regex::Regex::new(&spelling) {
                report = spelling.replace_all(&report, replacement).into_owned();
            }
        }
    }
    report.trim().to_string()
}

/// A pattern for each way to name the file at `path`, with what replaces it.
fn giveaways(path: &str) -> Vec<(String, &'static str)> {
    let name = regex::escape(paths::file_name(path));
    let stem = regex::escape(paths::stem(path));
    let parent = regex::escape(paths::file_name(paths::folder(path)));

    let as_path = format!(r"(?i)[\w./\\-]*\b{name}\b");
    let mut spellings = vec![(as_path, "[file]")];
    if !parent.is_empty() {
        let as_module = format!(r"(?i)[\w./:-]*\b{parent}(/|\.|::){stem}\b");
        spellings.push((as_module, "[file]"));
    }
    // In Java and Kotlin a class's name is its file's.
    if pattern!("^[A-Z][a-z0-9]+[A-Z]").is_match(&stem) {
        spellings.push((format!(r"\b{stem}\b"), "[file]"));
    }
    let as_scope = format!(r"(?im)^(\w+)\({stem}\)");
    spellings.push((as_scope, "$1"));
    let as_prefix = format!(r"(?im)^(\[{stem}\]|{stem}:) +");
    spellings.push((as_prefix, ""));
    spellings
}
