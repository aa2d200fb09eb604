//! Makes rows from a repository's own bug-fix commits.

use std::collections::{BTreeMap, HashSet};

use anyhow::Result;
use git2::{Commit, Delta, DiffFormat, Oid, Repository};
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

#[derive(Default)]
pub struct Mined {
    pub rows: Vec<Row>,
    /// How many commits were passed over, by reason.
    pub skipped: BTreeMap<&'static str, usize>,
}

/// Newest first. A merged pull request is one row, and its own commits are not mined again.
pub fn mine(repository: &Repository, name: &str, max: usize, since: Option<Date>) -> Result<Mined> {
    let mut history = repository.revwalk()?;
    history.set_sorting(git2::Sort::TOPOLOGICAL | git2::Sort::TIME)?;
    history
        .push_head()
        .or_refuse(|| "the repository has no commit at HEAD")?;
    let mut mined = Mined::default();
    let (mut covered, mut reverted, mut reports) = (HashSet::new(), HashSet::new(), HashSet::new());
    for id in history {
        if mined.rows.len() >= max {
            break;
        }
        let commit = repository.find_commit(id?)?;
        let day = jiff::Timestamp::from_second(commit.time().seconds())?
            .to_zoned_datetime(jiff::tz::TimeZone::UTC)
            .date();
        let message = message_of(&commit);
        let undone = pattern!("This reverts commit ([0-9a-f]{40})").captures_iter(&message);
        reverted.extend(undone.map(|found| found[1].to_string()));
        let branch = branch_commits(repository, &commit)?;
        let row = match () {
            () if since.is_some_and(|since| day < since) => Err("before --since"),
            () if covered.contains(&commit.id()) => Err("part of a mined pull request"),
            () if reverted.contains(&commit.id().to_string()) => Err("reverted later"),
            () => report_of(repository, &commit, &branch)
                .and_then(|report| row_of(repository, &commit, &report)),
        };
        match row.and_then(|row| {
            if reports.insert(row.issue.clone()) {
                Ok(row)
            } else {
                Err("a repeated message")
            }
        }) {
            Ok(row) => {
                covered.extend(branch);
                let id = format!("{name}@{}", &commit.id().to_string()[..12]);
                mined.rows.push(Row {
                    id,
                    repo: name.to_string(),
                    created_at: Some(day.to_string()),
                    ..row
                });
            }
            Err(reason) => *mined.skipped.entry(reason).or_default() += 1,
        }
    }
    Ok(mined)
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
) -> Result<String, &'static str> {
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
            (branch_name, message) = (
                subject.replace(['-', '_', '/'], " "),
                title.trim().to_string(),
            );
        }
        for own in branch
            .iter()
            .filter_map(|id| repository.find_commit(*id).ok())
            .filter(|c| c.parent_count() == 1)
        {
            let text = message_of(&own);
            if !message.contains(text.trim()) {
                message = format!("{message}\n\n{}", text.trim());
            }
        }
    }
    let subject = first_line(&message);
    let fix = pattern!(
        r"(?i)\b(fix(e[sd]|ing)?|(hot|bug)fix|bugs?|crash(es)?|regression|panics?|incorrect(ly)?|broken|wrong(ly)?|deadlock|leak)\b"
    );
    let closes_issue = pattern!(r"(?i)\b(fix(e[sd])?):? +(\S*#|https?://\S+/issues/)\d+");
    let no_bug = pattern!(
        r"(?i)^(docs?|chore|ci|style|tests?|build|refactor|feat|perf)\b[(:!]|^(bump|release)\b|\b(typos?|spelling|lint(er|ing)?|clippy|rustfmt|gofmt|docstrings?|readme|changelog)\b"
    );
    match () {
        () if pattern!(r"(?i)^\W*revert\b").is_match(subject)
            || message.contains("This reverts commit") =>
        {
            Err("a revert")
        }
        () if no_bug.is_match(subject) => Err("not a bug fix"),
        () if fix.is_match(subject)
            || fix.is_match(&branch_name)
            || closes_issue.is_match(&message) =>
        {
            Ok(message)
        }
        () => Err("not a bug fix"),
    }
}

fn row_of(repository: &Repository, commit: &Commit<'_>, report: &str) -> Result<Row, &'static str> {
    let unreadable = |_| "its parent or files are missing";
    let parent = commit.parent(0).map_err(unreadable)?;
    let (before, after) = (
        parent.tree().map_err(unreadable)?,
        commit.tree().map_err(unreadable)?,
    );
    let mut diff = repository
        .diff_tree_to_tree(Some(&before), Some(&after), None)
        .map_err(unreadable)?;
    if diff.deltas().len() > MAX_CHANGED_FILES {
        return Err("a bulk change");
    }
    diff.find_similar(None).map_err(unreadable)?;
    let old_path =
        |delta: &git2::DiffDelta<'_>| Some(delta.old_file().path()?.to_str()?.to_string());
    let edited = diff
        .deltas()
        .filter(|d| d.status() != Delta::Added && d.old_file().id() != d.new_file().id());
    let gold_files: Vec<String> = edited
        .filter_map(|d| old_path(&d))
        .filter(|path| paths::is_source(path) && !paths::is_test(path))
        .collect();
    let (mut patch, mut changed_lines) = (String::new(), 0);
    let printed = diff.print(DiffFormat::Patch, |delta, _, line| {
        if old_path(&delta).is_some_and(|path| gold_files.contains(&path)) {
            changed_lines += usize::from(matches!(line.origin(), '+' | '-'));
            patch.extend(Some(line.origin()).filter(|mark| matches!(mark, '+' | '-' | ' ')));
            patch.push_str(&String::from_utf8_lossy(line.content()));
        }
        true
    });
    printed.map_err(unreadable)?;
    let issue = without_giveaways(report, &gold_files);
    match () {
        () if gold_files.is_empty() => Err("no source file outside tests changed"),
        () if gold_files.len() > MAX_GOLD_FILES || changed_lines > MAX_CHANGED_LINES => {
            Err("a bulk change")
        }
        () if issue.split_whitespace().count() < MIN_REPORT_WORDS => Err("too short a message"),
        () => Ok(Row {
            id: String::new(),
            repo: String::new(),
            base_sha: parent.id().to_string(),
            issue,
            gold_files,
            patch: Some(patch),
            category: None,
            created_at: None,
            origin: Some(Origin::Mined),
        }),
    }
}

/// The message less its trailers, and less the gold files' names as paths, modules or a subject's scope.
fn without_giveaways(message: &str, gold_files: &[String]) -> String {
    let trailer = pattern!(
        r"(?im)^([a-z-]+-by|change-id|cc):.*$|^See merge request .*$|^\(cherry picked from .*$"
    );
    let mut report = trailer.replace_all(message, "").trim().to_string();
    for path in gold_files {
        let (name, stem) = (
            regex::escape(paths::file_name(path)),
            regex::escape(paths::stem(path)),
        );
        let parent = regex::escape(paths::file_name(paths::folder(path)));
        let mut spellings = vec![(format!(r"(?i)[\w./\\-]*\b{name}\b"), "[file]")];
        if !parent.is_empty() {
            spellings.push((
                format!(r"(?i)[\w./:-]*\b{parent}(/|\.|::){stem}\b"),
                "[file]",
            ));
        }
        // In Java and Kotlin a class's name is its file's.
        if pattern!("^[A-Z][a-z0-9]+[A-Z]").is_match(&stem) {
            spellings.push((format!(r"\b{stem}\b"), "[file]"));
        }
        spellings.push((format!(r"(?im)^(\w+)\({stem}\)"), "$1"));
        spellings.push((format!(r"(?im)^(\[{stem}\]|{stem}:) +"), ""));
        for (spelling, replacement) in spellings {
            if let Ok(spelling) = regex::Regex::new(&spelling) {
                report = spelling.replace_all(&report, replacement).into_owned();
            }
        }
    }
    report.trim().to_string()
}
