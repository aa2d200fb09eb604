//! The commands that plan, price or run a round.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::json;

use super::args::{Cost, Gates, Run};
use super::{Output, reports};
use crate::bundle::{Bundle, Mode};
use crate::config::{Round, TomlSource};
use crate::estimate::Status;
use crate::report;
use crate::runner::{self, Finished, Options, Plan, Request, approval, merge};
use crate::support::text::word;
use crate::verdict::{Comparison, Decision};
use crate::{dataset, evaluator};

const DEMO: &str = "id = \"demo\"\ndataset.embedded = true\nincumbent.use = \"text\"\nchallenger.use = \"graph\"\n";

/// A round that is written here and not in a file, as if it stood in the current folder.
pub fn inline(text: &str) -> Result<Round> {
    let source = TomlSource {
        path: "<built in>".into(),
        text: text.into(),
    };
    Round::from_source(source, evaluator::abilities)
}

/// Loads the rows that a command needs, which may mean a download, and plans their run.
async fn plan(round: Round, mode: Mode, options: Options) -> Result<Plan> {
    let request = Request::new(round, mode, options)?;
    let rows = dataset::load(&request.round).await?;
    Plan::new(request, rows)
}

pub async fn demo(out: Option<PathBuf>, gates: Gates) -> Result<Output> {
    let plan = plan(
        inline(DEMO)?,
        Mode::Demo,
        Options {
            out,
            ..Options::default()
        },
    )
    .await?;
    Ok(conclude(runner::run(plan).await?, gates))
}

pub async fn run(run: Run, mode: Mode) -> Result<Output> {
    let plan = plan(runner::load_round(&run.round)?, mode, run.options).await?;
    Ok(conclude(runner::run(plan).await?, run.gates))
}

pub fn merge(shards: &[PathBuf], out: Option<PathBuf>, gates: Gates) -> Result<Output> {
    Ok(conclude(
        merge::merge(shards, &out.unwrap_or_default())?,
        gates,
    ))
}

pub async fn judge(folder: &Path, round: &Path, out: Option<PathBuf>) -> Result<Output> {
    let bundle = reports::open(folder)?;
    let round = runner::load_round(round)?;
    let plan = plan(
        round,
        Mode::Judge,
        Options {
            out,
            ..Options::default()
        },
    )
    .await?;
    let mut output = conclude(
        runner::judge::judge(plan, folder, bundle).await?,
        Gates::default(),
    );
    output.text += "The judges' reasons in judgments.json may quote code; read them before you publish this bundle.\n";
    Ok(output)
}

pub async fn estimate(cost: Cost, approve: bool) -> Result<Output> {
    let plan = plan(
        runner::load_round(&cost.run.round)?,
        cost.mode,
        cost.run.options,
    )
    .await?;
    let estimate = approval::estimate(&plan)?;
    let mut json = json!(estimate);
    let mut text = estimate.report();
    if estimate.status == Status::Block {
        return Ok(Output::new(json, text).failing(Some(format!("BLOCK: {}", estimate.reason))));
    }
    if approve {
        json["approval"] = approval::approve(&plan, &estimate)?;
        text += &format!(
            "Approved in {}\n",
            plan.evidence().join("approval.json").display()
        );
    } else if approval::is_needed(&plan) {
        text += &format!("To approve it: {}\n", approval::command_for(&plan));
    }
    Ok(Output::new(json, text))
}

fn unmet(bundle: &Bundle, gates: Gates) -> Option<String> {
    let (decision, comparison) = (
        bundle.findings.decision(),
        bundle.findings.comparisons.first(),
    );
    let why = format!(
        "the decision is {}{}",
        word(&decision),
        comparison.map_or(String::new(), |one| format!(": {}", one.reason))
    );
    let regressed = comparison.is_some_and(Comparison::is_regression);
    let broken = bundle
        .findings
        .standings
        .iter()
        .find(|standing| standing.server_failures() > 0);
    match broken.filter(|_| bundle.metadata().mode.is_smoke()) {
        Some(standing) => Some(format!(
            "the smoke test failed, since {}'s server did; `locarena doctor` helps to find out why",
            standing.name
        )),
        None if gates.require_promotion && decision != Decision::PromoteChallenger => {
            Some(format!("--require-promotion is unmet; {why}"))
        }
        None if gates.fail_on_regression && regressed => {
            Some(format!("--fail-on-regression is unmet; {why}"))
        }
        None => None,
    }
}

fn conclude(finished: Finished, gates: Gates) -> Output {
    match finished {
        Finished::Shard(folder) => {
            let text = format!(
                "This shard is done: {}\nWhen all are, `locarena merge` seals the bundle.\n",
                folder.display()
            );
            Output::new(
                json!({"bundle": null, "decision": null, "shard": folder.display().to_string()}),
                text,
            )
        }
        Finished::Sealed { bundle, path, page } => {
            let (path, page, mut json) = (
                path.display().to_string(),
                page.display().to_string(),
                report::json(&bundle),
            );
            let text = format!(
                "{}\nBundle: {path}\nReport: {page}\n",
                report::text(&bundle)
            );
            (json["bundle"], json["html"]) = (path.into(), page.into());
            Output::new(json, text).failing(unmet(&bundle, gates))
        }
    }
}
