//! `doctor`: finds, for free, what would waste a paid run.

use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::checks::{Checks, Status};
use super::{Output, trial};
use crate::config::{Contestant, Evaluator, Round};
use crate::dataset::{self, predictions};
use crate::evaluator::Offered;
use crate::provider;
use crate::record::Row;
use crate::runner;
use crate::snapshot::Repositories;
use crate::support::files;
use crate::support::table::grouped;
use crate::support::text::count;

/// Room for a few copies of a large repository, with their indexes.
const MIN_FREE_MIB: u64 = 1024;

pub async fn doctor(path: &Path) -> Result<Output> {
    let (round, mut checks) = (runner::load_round(path)?, Checks::default());
    let manifest = &round.manifest;
    let loaded = dataset::load(&round).await;
    let rows = loaded
        .as_ref()
        .map(|loaded| loaded.rows.clone())
        .unwrap_or_default();
    checks.add("rows", loaded.and_then(|loaded| with_gold(&loaded.rows)));
    repositories(&round, &rows, &mut checks);
    for (key, contestant) in manifest.keyed_contestants() {
        match &contestant.predictions {
            Some(path) => checks.add(
                format!("{}: predictions", contestant.name),
                answers(&round.path(path), &rows),
            ),
            None if contestant.offers_no_tools() => {}
            None => server(&round, &key, contestant, &mut checks).await,
        }
    }
    for model in round.model().into_iter().chain(&manifest.judges) {
        checks.add(
            format!("{}: key and price", model.label()),
            key_and_price(model),
        );
        checks.note(
            format!("{}: provider", model.label()),
            Status::Skipped,
            "no request is sent; `locarena live-smoke` tries the key on one row",
        );
    }
    for (name, folder) in [
        ("output", Path::new(".").into()),
        ("temporary", std::env::temp_dir()),
        ("cache", files::cache_dir()),
    ] {
        checks.add(format!("disk: {name} folder"), disk(&folder));
    }
    Ok(checks.output())
}

fn with_gold(rows: &[Row]) -> Result<String> {
    let usable = rows.iter().filter(|row| !row.gold_files.is_empty()).count();
    ensure!(
        usable > 0,
        "no row has a gold file; give `gold_files`, or a patch that changes source files"
    );
    Ok(format!("{usable} of {} have gold files", rows.len()))
}

fn repositories(round: &Round, rows: &[Row], checks: &mut Checks) {
    let repositories = match Repositories::of(round) {
        Ok(repositories) => repositories,
        Err(error) => return checks.add("repositories", Err(error)),
    };
    let local: Vec<(&Row, bool)> = rows
        .iter()
        .filter_map(|row| Some((row, repositories.has_locally(row)?)))
        .collect();
    let (absent, remote) = (
        local.iter().filter(|(_, is_there)| !is_there).count(),
        rows.len() - local.len(),
    );
    match local.iter().find(|(_, is_there)| !is_there) {
        Some((row, _)) => {
            let status = if absent == rows.len() {
                Status::Failed
            } else {
                Status::Warning
            };
            checks.note(
                "repositories",
                status,
                format!(
                    "the mirrors lack the commit of {}, such as `{}`; run `git fetch` there",
                    count(absent, "row"),
                    row.id
                ),
            );
        }
        None if remote > 0 => checks.note(
            "repositories",
            Status::Skipped,
            format!(
                "{} will be fetched during the run; [repos] mirrors avoids that",
                count(remote, "commit")
            ),
        ),
        None if rows.is_empty() => checks.note(
            "repositories",
            Status::Skipped,
            "there are no rows to check",
        ),
        None => checks.note(
            "repositories",
            Status::Passed,
            "every row's commit is on this machine",
        ),
    }
    match std::process::Command::new("git").arg("--version").output() {
        Ok(said) if said.status.success() => {
            checks.note("git", Status::Passed, String::from_utf8_lossy(&said.stdout))
        }
        _ => checks.note(
            "git",
            if remote > 0 {
                Status::Failed
            } else {
                Status::Warning
            },
            "`git` is not on PATH; install it to fetch repositories",
        ),
    }
}

fn answers(path: &Path, rows: &[Row]) -> Result<String> {
    let answers = predictions::read(path)?;
    let covered = rows
        .iter()
        .filter(|row| answers.contains_key(&row.id))
        .count();
    ensure!(
        covered > 0 || rows.is_empty(),
        "none of its ids is a row's; make them match"
    );
    Ok(format!(
        "they cover {covered} of {}",
        count(rows.len(), "row")
    ))
}

async fn server(round: &Round, key: &str, contestant: &Contestant, checks: &mut Checks) {
    let (evaluator, name) = (&round.manifest.evaluator, |check: &str| {
        format!("{}: {check}", contestant.name)
    });
    let trial = match trial::try_out(round, key, contestant).await {
        Ok(trial) => trial,
        Err(error) => return checks.add(name("start and setup"), Err(error)),
    };
    checks.note(
        name("start and setup"),
        Status::Passed,
        format!(
            "{} after {:.1} s",
            count(trial.tools.len(), "tool"),
            trial.seconds
        ),
    );
    let fatal = if contestant.retrieve.is_some() {
        Status::Failed
    } else {
        Status::Warning
    };
    match trial.search {
        None => checks.note(
            name("search"),
            Status::Skipped,
            "no tool looks like a search; set `retrieve` to have one tried",
        ),
        Some((tool, Err(said))) => checks.note(
            name("search"),
            fatal,
            format!(
                "`{tool}` failed: {said}\nMend the tool and arguments of `retrieve`, or add a `setup` call"
            ),
        ),
        Some((tool, Ok(0))) => {
            let remedy =
                "check that the server looks at {repo} and is indexed, or try \"{title}\" as the query";
            checks.note(
                name("search"),
                Status::Warning,
                format!("`{tool}` named no file of the embedded row; {remedy}"),
            );
        }
        Some((tool, Ok(found))) => checks.note(
            name("search"),
            Status::Passed,
            format!("`{tool}` named {} of the embedded row", count(found, "file")),
        ),
    }
    let offered = Offered::of(&trial.tools);
    let (refusals, tokens, problem) = (
        offered.refusals(),
        offered.tokens(),
        if round.abilities.uses_model {
            Status::Failed
        } else {
            Status::Warning
        },
    );
    let cost = format!("about {} tokens on every turn", grouped(tokens));
    match tokens * u64::from(evaluator.max_steps) {
        _ if !refusals.is_empty() => checks.note(
            name("schemas"),
            problem,
            format!(
                "providers refuse this: {}; mend it, or leave it out of `tools`",
                refusals.join("; ")
            ),
        ),
        total if 2 * total > evaluator.max_cell_tokens => {
            let status = if tokens >= evaluator.max_cell_tokens {
                problem
            } else {
                Status::Warning
            };
            checks.note(
                name("schemas"),
                status,
                format!(
                    "{cost} can use over half of `max_cell_tokens`; list the useful ones in `tools`"
                ),
            );
        }
        _ => checks.note(name("schemas"), Status::Passed, cost),
    }
}

fn key_and_price(model: &Evaluator) -> Result<String> {
    let key = provider::api_key(model)?
        .and(model.key_variable())
        .map_or("no key is needed".into(), |name| format!("{name} is set"));
    let price = model.price.context(
        "the price is unknown; set `price = { input = ..., output = ... }`, in USD per million tokens",
    )?;
    Ok(format!(
        "{key}; ${} in and ${} out per million tokens",
        price.input, price.output
    ))
}

fn disk(folder: &Path) -> Result<String> {
    let existing = folder
        .ancestors()
        .find(|above| above.exists())
        .unwrap_or(Path::new("."));
    let remedy = "free some space, or move it with --out, TMPDIR or LOCARENA_CACHE";
    tempfile::tempfile_in(existing)
        .with_context(|| format!("can't write in {}; {remedy}", existing.display()))?;
    let usage = rustix::fs::statvfs(existing)?;
    let free_mib = usage.f_bavail.saturating_mul(usage.f_frsize) / files::MIB;
    ensure!(
        free_mib >= MIN_FREE_MIB,
        "only {free_mib} MiB are free in {}; {remedy}",
        existing.display()
    );
    Ok(format!("{} MiB are free", grouped(free_mib)))
}
