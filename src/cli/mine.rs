//! `mine`: rows from a local repository, and the manifest lines that use them.

use crate::config::Round;
use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use git2::Repository;
use serde_json::{Value, json};

use super::Output;
use super::args::Mine;
use crate::dataset;
use crate::dataset::mine::giveaways::Giveaways;
use crate::dataset::mine::issues::Tracker;
use crate::dataset::mine::{Mined, Wanted};
use crate::record::{Origin, Row};
use crate::runner::{self, Request};
use crate::support::error::{Exit, OrRefuse, refuse, require};
use crate::support::table::dollars;
use crate::support::text::{count, pattern, slug};
use crate::support::{dates, files, note, secrets};

pub fn open(path: &Path) -> Result<Repository> {
    require!(
        path.is_dir(),
        "{} is not a folder; clone the repository first",
        path.display()
    );
    Repository::discover(path).or_refuse(|| format!("{} is not a git repository", path.display()))
}

fn folder_of(repository: &Repository) -> PathBuf {
    let folder = match repository.workdir() {
        Some(work_tree) if work_tree.join(".git").exists() => work_tree,
        _ => repository.path(),
    };
    without_trailing_slash(folder)
}

fn without_trailing_slash(path: &Path) -> PathBuf {
    path.components().collect()
}

/// Empty if it has none.
fn remote_of(repository: &Repository) -> String {
    repository
        .config()
        .and_then(|config| config.get_string("remote.origin.url"))
        .unwrap_or_default()
}

/// `owner/name` as its remote has it, or else `local/` and its folder's name.
pub fn name_of(repository: &Repository) -> String {
    let remote = remote_of(repository);
    let hosted = pattern!(r"^(?:\w+://[^/]+/|[^/]+:)(?:.*/)?([^/]+/[^/]+)/?$");
    if let Some(groups) = hosted.captures(&remote)
        && let Ok(name) = dataset::repo_name(&groups[1])
    {
        return name;
    }
    let folder_name = files::name_of(&folder_of(repository));
    let name = slug(folder_name.trim_end_matches(".git"));
    if name.is_empty() {
        return "local/repository".into();
    }
    format!("local/{name}")
}

/// The tables of a manifest in `manifest_folder` that runs `rows` on `repository`.
pub fn manifest_lines(repository: &Repository, rows: &Path, manifest_folder: &Path) -> String {
    let mirror = as_seen_from(manifest_folder, &folder_of(repository));
    let quoted = |text: &str| toml::Value::from(text).to_string();
    let rows = quoted(&rows.to_string_lossy());
    let name = quoted(&name_of(repository));
    let mirror = quoted(&mirror.to_string_lossy());
    format!("[dataset]\npath = {rows}\n\n[repos]\nmirrors = {{ {name} = {mirror} }}\n")
}

/// `folder` as a relative path if it lies below `base` or its parent, and otherwise as it is.
fn as_seen_from(base: &Path, folder: &Path) -> PathBuf {
    let base = base.canonicalize().unwrap_or_default();
    if let Ok(below) = folder.strip_prefix(&base) {
        return without_trailing_slash(&Path::new(".").join(below));
    }
    if let Some(parent) = base.parent()
        && let Ok(below) = folder.strip_prefix(parent)
    {
        return without_trailing_slash(&Path::new("..").join(below));
    }
    folder.to_path_buf()
}

/// Refuses to write over something that this mining can't make again.
fn check_output(arguments: &Mine) -> Result<()> {
    let output = &arguments.output;

    let has_content = output
        .metadata()
        .is_ok_and(|metadata| metadata.is_file() && metadata.len() > 0);
    if !has_content {
        return Ok(());
    }
    let rows = dataset::read_files(std::slice::from_ref(output)).unwrap_or_default();
    let is_mined = |row: &Row| !matches!(row.origin, None | Some(Origin::Synthetic));
    require!(
        !rows.is_empty() && rows.iter().all(is_mined),
        "{} exists, and was not written by `mine`; give another --output, so that it isn't \
         overwritten",
        output.display()
    );
    require!(
        arguments.rewrite.is_some() || count_from(&rows, Origin::ModelWritten) == 0,
        "{} holds model-written rows, which may have been paid for; give another --output",
        output.display()
    );
    Ok(())
}

fn count_from(rows: &[Row], origin: Origin) -> usize {
    rows.iter().filter(|row| row.origin == Some(origin)).count()
}

pub async fn mine(arguments: Mine) -> Result<Output> {
    let repository = open(&arguments.repo)?;
    let output = &arguments.output;
    let since = match &arguments.since {
        Some(day) => Some(dates::parse(day, None).or_refuse(|| "--since")?),
        None => None,
    };
    check_output(&arguments)?;
    let rewriter = match &arguments.rewrite {
        Some(round) => Some(Rewriter::of(round, arguments.out.clone())?),
        None => None,
    };
    let mut tracker = None;
    if let Some(source) = &arguments.issues {
        secrets::load_dotenv(Path::new("."))?;
        tracker = Some(Tracker::open(source.as_deref(), &remote_of(&repository)).await?);
    }

    let name = name_of(&repository);
    let wanted = Wanted {
        name: &name,
        max: arguments.max.get(),
        since,
        takes_messages: tracker.is_none() || rewriter.is_some(),
    };
    let mut mined = dataset::mine::mine(&repository, &wanted, tracker.as_mut()).await?;
    if let Some(tracker) = tracker {
        tracker.finish();
    }
    if mined.rows.is_empty() {
        let remedy = remedy_for_no_rows(&repository, &wanted);
        refuse!(
            "no bug-fix commit was found ({}); {remedy}",
            skipped(&mined)
        );
    }
    let mut spend = Value::Null;
    if let Some(rewriter) = rewriter {
        spend = rewriter.rewrite(&repository, &mut mined).await?;
    }
    files::write(output, files::json_lines(&mined.rows)?)?;
    note(summary(&mined, output));

    let lines = manifest_lines(&repository, output, Path::new("."));
    let json = json!({
        "rows": mined.rows.len(),
        "from_issues": count_from(&mined.rows, Origin::Issue),
        "model_written": count_from(&mined.rows, Origin::ModelWritten),
        "spend": spend,
        "repo": name,
        "output": output.display().to_string(),
        "skipped": mined.skipped,
        "manifest": lines,
    });
    Ok(Output::new(json, lines))
}

fn remedy_for_no_rows(repository: &Repository, wanted: &Wanted<'_>) -> &'static str {
    if repository.is_shallow() {
        return "this clone is shallow, so run `git fetch --unshallow`";
    }
    if wanted.takes_messages {
        return "a commit counts as a fix only if its subject has a word such as fix or bug";
    }
    "a commit or its pull request must say `Fixes #12` or the like, and an export needs \
     `--state closed` and a high `--limit`. With --rewrite, a fix needs no issue"
}

fn skipped(mined: &Mined) -> String {
    if mined.skipped.is_empty() {
        return "none".into();
    }
    let reasons: Vec<String> = mined
        .skipped
        .iter()
        .map(|(reason, commits)| format!("{reason}: {commits}"))
        .collect();
    reasons.join("; ")
}

fn summary(mined: &Mined, output: &Path) -> String {
    let mut text = format!(
        "Mined {} into {}. Commits skipped: {}.\n",
        count(mined.rows.len(), "row"),
        output.display(),
        skipped(mined)
    );
    if count_from(&mined.rows, Origin::Mined) > 0 {
        text += "A commit message is easier than a bug report; --issues and --rewrite give better ones.";
    } else {
        text += &format!(
            "Reports from issues: {}; model-written: {}.",
            count_from(&mined.rows, Origin::Issue),
            count_from(&mined.rows, Origin::ModelWritten)
        );
    }
    text + " A manifest in this folder uses the rows with:\n"
}

/// The round of `--rewrite`.
struct Rewriter {
    request: Request,
    leave_out: Vec<String>,
}

impl Rewriter {
    fn of(round: &Path, out: Option<PathBuf>) -> Result<Rewriter> {
        let round = Round::load(round)?;
        Ok(Rewriter {
            leave_out: round.manifest.dataset.leave_out.clone(),
            request: runner::rewrite::request(round, out)?,
        })
    }

    /// Replaces each commit message by the model's report, or drops its row. Returns what that cost.
    async fn rewrite(self, repository: &Repository, mined: &mut Mined) -> Result<Value> {
        let has_message = |row: &Row| row.origin == Some(Origin::Mined);
        let mut waiting = Vec::new();
        let mut giveaways = HashMap::new();
        for row in &mined.rows {
            if has_message(row) && !self.leave_out.contains(&row.id) {
                giveaways.insert(row.id.clone(), Giveaways::of(repository, row)?);
                waiting.push(row);
            }
        }
        let mut done = runner::rewrite::Rewritten::default();
        if !waiting.is_empty() {
            done = runner::rewrite::rewrite(self.request, &waiting, &giveaways).await?;
        }
        note(format!(
            "Sent {} to the model, for {}.",
            count(done.requests as usize, "new request"),
            dollars(Some(done.spent_usd))
        ));

        for row in std::mem::take(&mut mined.rows) {
            match done.reports.remove(&row.id) {
                Some(Ok(issue)) => mined.rows.push(Row {
                    issue,
                    origin: Some(Origin::ModelWritten),
                    written_by: Some(done.writer.clone()),
                    ..row
                }),
                Some(Err(reason)) => mined.skip(reason),
                None if has_message(&row) => mined.skip("named by leave_out"),
                None => mined.rows.push(row),
            }
        }
        if mined.rows.is_empty() {
            return Err(Exit::CheckFailed.because(format!(
                "the model wrote no usable report ({}); change its settings, or pick another",
                skipped(mined)
            )));
        }
        Ok(json!({"requests": done.requests, "cost_usd": done.spent_usd}))
    }
}
