//! `doctor`: finds, for free, what would waste a paid run.

use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::checks::{Checks, Status};
use super::trial::{self, Search};
use super::{Output, agent_trial, unset};
use crate::config::{Contestant, Evaluator, Round};
use crate::contestant::{Sandbox, Tool};
use crate::dataset::{self, Rows, predictions};
use crate::evaluator::Offered;
use crate::record::{Row, SandboxKind, Work};
use crate::runner::{Options, Plan, Request};
use crate::snapshot::Repositories;
use crate::support::cache;
use crate::support::files;
use crate::support::table::grouped;
use crate::support::text::{count, word};
use crate::{estimate, provider};

/// Room for a few copies of a large repository, with their indexes.
const MIN_FREE_MIB: u64 = 1024;

pub async fn doctor(path: &Path) -> Result<Output> {
    let round = Round::load(path)?;
    let manifest = &round.manifest;
    let mut checks = Checks::default();

    let mut rows = Vec::new();
    match dataset::load(&round).await {
        Ok(loaded) => {
            rows = loaded.rows.clone();
            checks.add("rows", with_gold(&rows));
            check_plan(round.clone(), loaded, &mut checks);
        }
        Err(error) => checks.add("rows", Err(error)),
    }
    check_repositories(&round, &rows, &mut checks);
    check_sandbox(&round, &rows, &mut checks);

    for (key, contestant) in manifest.keyed_contestants() {
        if contestant.predictions.is_some() {
            let name = format!("{}: predictions", contestant.name);
            checks.add(name, answers(&round, contestant, &rows));
        } else if !contestant.offers_no_tools() {
            check_server(&round, &key, contestant, &mut checks).await;
        }
        for companion in round.companions_of(contestant) {
            if manifest
                .all_contestants()
                .all(|entered| entered.name != companion.name)
            {
                check_server(&round, &key, companion, &mut checks).await;
            }
        }
    }
    if let Some(agent) = round.agent() {
        agent_trial::check(&round, agent, &mut checks).await;
    }
    for model in round.model().into_iter().chain(&manifest.judges) {
        let label = model.label();
        checks.add(format!("{label}: key and price"), key_and_price(model));
        checks.note(
            format!("{label}: provider"),
            Status::Skipped,
            "no request is sent; `locarena live-smoke` tries the key on one row",
        );
    }
    checks.add("disk: output folder", disk(Path::new(".")));
    checks.add("disk: temporary folder", disk(&std::env::temp_dir()));
    checks.add("disk: cache folder", disk(&cache::folder()));
    Ok(checks.output())
}

/// A problem fails its check only if it would spoil this round's run.
fn severity(is_fatal: bool) -> Status {
    if is_fatal {
        Status::Failed
    } else {
        Status::Warning
    }
}

fn check_plan(round: Round, rows: Rows, checks: &mut Checks) {
    let request = Request::new(round, Work::RUN, Options::default());
    let plan = match request.and_then(|request| Plan::new(request, rows)) {
        Ok(plan) => plan,
        Err(error) => return checks.add("plan", Err(error)),
    };
    if let Some(sensitivity) = estimate::sensitivity(&plan.workload()) {
        let status = if sensitivity.is_weak() {
            Status::Warning
        } else {
            Status::Passed
        };
        checks.note("what the rows can show", status, sensitivity.describe());
    }
}

fn with_gold(rows: &[Row]) -> Result<String> {
    let usable = rows.iter().filter(|row| !row.gold_files.is_empty()).count();
    ensure!(
        usable > 0,
        "no row says which files its fix changed; give the rows `gold_files`, or a patch that \
         changes source files"
    );
    Ok(format!("{usable} of {} have gold files", rows.len()))
}

fn check_repositories(round: &Round, rows: &[Row], checks: &mut Checks) {
    let repositories = match Repositories::of(round) {
        Ok(repositories) => repositories,
        Err(error) => return checks.add("repositories", Err(error)),
    };
    let mut absent = Vec::new();
    let mut to_fetch = 0;
    for row in rows {
        match repositories.has_locally(row) {
            Some(true) => {}
            Some(false) => absent.push(row),
            None => to_fetch += 1,
        }
    }
    let name = "repositories";
    if let Some(first) = absent.first() {
        let detail = format!(
            "the clones in [repos] mirrors lack the commit of {}, such as `{}`; run `git fetch` \
             in them",
            count(absent.len(), "row"),
            first.id
        );
        checks.note(name, severity(absent.len() == rows.len()), detail);
    } else if to_fetch > 0 {
        let detail = format!(
            "{} will be fetched during the run; to avoid that, list local clones under [repos] \
             mirrors",
            count(to_fetch, "commit")
        );
        checks.note(name, Status::Skipped, detail);
    } else if rows.is_empty() {
        checks.note(name, Status::Skipped, "there are no rows to check");
    } else {
        checks.note(
            name,
            Status::Passed,
            "every row's commit is on this machine",
        );
    }
    let has_history = !round.manifest.repos.history.is_none();
    check_git(to_fetch > 0 || has_history, checks);
}

fn check_sandbox(round: &Round, rows: &[Row], checks: &mut Checks) {
    let name = "sandbox";
    let sandbox = match Sandbox::of(round, rows, Path::new(".")) {
        Ok(sandbox) => sandbox,
        Err(error) => return checks.add(name, Err(error)),
    };
    if sandbox.kind() == SandboxKind::Bubblewrap {
        checks.note(name, Status::Passed, "servers run in bubblewrap");
    } else if let Some(absence) = sandbox.absence {
        checks.note(name, Status::Warning, absence);
    } else {
        checks.note(name, Status::Skipped, "the manifest turns it off");
    }
    for warning in sandbox.warnings {
        checks.note(name, Status::Warning, warning);
    }
}

fn check_git(is_needed: bool, checks: &mut Checks) {
    if let Ok(output) = std::process::Command::new("git").arg("--version").output()
        && output.status.success()
    {
        let version = String::from_utf8_lossy(&output.stdout);
        checks.note("git", Status::Passed, version);
    } else {
        let detail =
            "`git` is not on PATH; install it to fetch repositories, or to copy their history";
        checks.note("git", severity(is_needed), detail);
    }
}

fn answers(round: &Round, contestant: &Contestant, rows: &[Row]) -> Result<String> {
    let answers = predictions::read(round, contestant)?;
    let covered = rows
        .iter()
        .filter(|row| answers.contains_key(&row.id))
        .count();
    ensure!(
        covered > 0 || rows.is_empty(),
        "no id in the file of predictions matches a row's id; use the ids of the round's rows"
    );
    Ok(format!(
        "they cover {covered} of {}",
        count(rows.len(), "row")
    ))
}

async fn check_server(round: &Round, key: &str, contestant: &Contestant, checks: &mut Checks) {
    for fault in unset::in_settings(contestant) {
        checks.note(
            format!("{}: variables", contestant.name),
            Status::Warning,
            fault,
        );
    }
    let is_one_call = round.abilities().needs_retrieve;
    let is_unranked = contestant
        .retrieve
        .as_ref()
        .is_some_and(|calls| !calls.is_ranked());
    if is_one_call && (contestant.needs_model || is_unranked) {
        let detail = "this server is made for several searches in a row, or doesn't rank its \
                      results, so one call can't judge it; set [evaluator] to a model or an \
                      agent";
        checks.note(format!("{}: fit", contestant.name), Status::Warning, detail);
    }
    let name = format!("{}: start and setup", contestant.name);
    let trial = match trial::try_out(round, key, contestant).await {
        Ok(trial) => trial,
        Err(error) => return checks.add(name, Err(error)),
    };
    let tools = count(trial.tools.len(), "tool");
    let detail = format!("{tools} after {:.1} s", trial.seconds);
    checks.note(name, Status::Passed, detail);
    if trial.searches.is_empty() {
        let detail = "no tool looks like a search; set `retrieve` to have one tried";
        checks.note(
            format!("{}: search", contestant.name),
            Status::Skipped,
            detail,
        );
    }
    for search in trial.searches {
        check_search(contestant, search, checks);
    }
    check_schemas(round, contestant, &trial.tools, checks);
}

fn check_search(contestant: &Contestant, search: Search, checks: &mut Checks) {
    let name = format!("{}: search", contestant.name);
    let Search { tool, files_named } = search;
    match files_named {
        Err(error) => {
            let mut remedy = unset::in_complaint(contestant, &error.to_string()).join("\n");
            if remedy.is_empty() {
                remedy += "Fix the tool and arguments of `retrieve`, or add a `setup` call";
            }
            let detail = format!("`{tool}` failed: {error}\n{remedy}");
            checks.note(name, severity(contestant.retrieve.is_some()), detail);
        }
        Ok(0) => {
            let remedy = "check that the server looks at {repo} and is indexed, \
                          or try \"{title}\" as the query";
            let detail = format!("`{tool}` found no file in the sample repository; {remedy}");
            checks.note(name, Status::Warning, detail);
        }
        Ok(files) => {
            let files = count(files, "file");
            let detail = format!("`{tool}` named {files} in the sample repository");
            checks.note(name, Status::Passed, detail);
        }
    }
}

fn check_schemas(round: &Round, contestant: &Contestant, tools: &[Tool], checks: &mut Checks) {
    let name = format!("{}: schemas", contestant.name);
    let uses_model = round.abilities().uses_model;
    let offered = Offered::of(tools);
    let refusals = offered.refusals();
    if !refusals.is_empty() {
        let detail = format!(
            "model providers would refuse these tools: {}; fix the server's schemas, or list \
             only its other tools in `tools`",
            refusals.join("; ")
        );
        return checks.note(name, severity(uses_model), detail);
    }

    let evaluator = &round.manifest.evaluator;
    let tokens_per_turn = offered.tokens();
    let tokens_per_cell = tokens_per_turn * u64::from(evaluator.max_steps);
    let cost = format!("about {} tokens on every turn", grouped(tokens_per_turn));
    if 2 * tokens_per_cell <= evaluator.max_cell_tokens {
        return checks.note(name, Status::Passed, cost);
    }
    let leaves_no_room = tokens_per_turn >= evaluator.max_cell_tokens;
    let detail = format!(
        "the tool list takes {cost}, which can use over half of `max_cell_tokens`; list only \
         the useful tools in `tools`"
    );
    checks.note(name, severity(uses_model && leaves_no_room), detail);
}

fn key_and_price(model: &Evaluator) -> Result<String> {
    let key = match (provider::api_key(model)?, model.key_variable()) {
        (Some(_), Some(variable)) => format!("{variable} is set"),
        _ => "no key is needed".into(),
    };
    let price = model.price.context(
        "the price is unknown; set `price = { input = ..., output = ... }`, \
         in USD per million tokens",
    )?;
    Ok(format!(
        "{key}; ${} in and ${} out per million tokens; api = \"{}\"",
        price.input,
        price.output,
        word(&model.api())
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
