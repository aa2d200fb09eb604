//! `mine --rewrite`: a model writes each mined row's report, under the round's approval and cap.
//!
//! Its run is never sealed. A reply is journalled under its question, so mining again pays only for new commits.

use std::collections::HashMap;
use std::path::PathBuf;

use anyhow::Result;
use futures::StreamExt;

use super::journal::WorkKey;
use super::questions::Questioner;
use super::{Options, Plan, Request, screen};
use crate::config::{Dataset, Round};
use crate::dataset::mine::giveaways::Giveaways;
use crate::dataset::{self, Rows};
use crate::record::{Row, Usage, Work};
use crate::rewrite::{Question, Written};
use crate::support::error::{OrRefuse, require};
use crate::support::files;
use crate::support::row_fault::MayBeTheRow;

#[derive(Default)]
pub struct Rewritten {
    /// By row id.
    pub reports: HashMap<String, Written>,
    /// The model, as rows name it.
    pub writer: String,
    /// By this command alone.
    pub requests: u64,
    pub spent_usd: f64,
}

/// Leaves in the round only its model. Its own rows and servers play no part.
pub(super) fn narrow(round: &mut Round, options: &Options) -> Result<()> {
    require!(
        round.model().is_some(),
        "--rewrite needs a model, and {} has none; set [evaluator], such as `use = \"cerebras\"`",
        round.source.path.display()
    );
    require!(
        options.attempts.is_none() && options.rows.is_none() && options.only.is_empty(),
        "--mode rewrite covers every commit that `mine` found, once; remove -n, --rows and --only"
    );
    screen::ask_the_model_alone(round)?;
    *round = round.with_contestants(Vec::new());
    let manifest = &mut round.manifest;
    manifest.attempts = 1;
    manifest.evaluator.prompt = None;
    manifest.evaluator.examples.clear();
    manifest.dataset = Dataset::default();
    Ok(())
}

/// Where `mine` leaves its rows for `approve-cost`, which has no repository to mine.
fn waiting_rows(request: &Request) -> PathBuf {
    request.evidence().join("rows-to-rewrite.jsonl")
}

pub fn load_waiting_rows(request: &Request) -> Result<Rows> {
    let path = waiting_rows(request);
    require!(
        path.is_file(),
        "there are no commits to rewrite in {}; run `locarena mine --rewrite` first, which \
         picks them and spends nothing without an approval",
        request.evidence().display()
    );
    dataset::load_file(&path)
}

/// Checks that the round can rewrite, before any mining is done.
pub fn request(round: Round, out: Option<PathBuf>) -> Result<Request> {
    let options = Options {
        out,
        ..Options::default()
    };
    Request::new(round, Work::Rewrite, options)
}

/// `giveaways` is by row id.
pub async fn rewrite(
    request: Request,
    rows: &[&Row],
    giveaways: &HashMap<String, Giveaways>,
) -> Result<Rewritten> {
    // They are read back, so that the plan is the very one that `approve-cost` sees.
    let turn = files::wait_for_lock(&request.evidence().join("runs.lock"))?;
    files::write(&waiting_rows(&request), files::json_lines(rows)?)?;
    let loaded = load_waiting_rows(&request)?;
    drop(turn);
    let plan = Plan::new(request, loaded)?;
    let questioner = Questioner::open(&plan)?;
    let model = &questioner.models[0];
    let mut questions = Vec::new();
    for row in &plan.rows {
        let own = giveaways
            .get(&row.id)
            .or_refuse(|| format!("row `{}` was not mined", row.id))?;
        let question = Question::new(&model.settings, row, own);
        let key = WorkKey::Question {
            row: row.id.clone(),
            name: question.digest(),
        };
        questions.push((key, question));
    }

    let usage = || -> Usage {
        questioner
            .session
            .state()
            .usage_by_row
            .values()
            .copied()
            .sum()
    };
    let before = usage();
    let seed = plan.round.manifest.seed;
    let reports = questioner
        .ask_all(questions, async |question, transcript| {
            let written = question.ask(model, seed, transcript).await;
            Ok((question.row.id.clone(), written.map_err(with_remedy)?))
        })
        .await?;
    let after = usage();

    let model = &model.settings;
    let mut writer = model.model.clone();
    if model.stand_in {
        writer += " (stand-in)";
    }
    Ok(Rewritten {
        reports: reports.into_iter().collect(),
        writer,
        requests: after.requests - before.requests,
        spent_usd: after.cost_usd.unwrap_or(0.0) - before.cost_usd.unwrap_or(0.0),
    })
}

fn with_remedy(error: anyhow::Error) -> anyhow::Error {
    if !error.is::<MayBeTheRow>() {
        return error;
    }
    anyhow::anyhow!(
        "{error:#}\nIf only this row fails, add its id to `leave_out` under [dataset] while you mine."
    )
}
