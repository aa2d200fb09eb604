//! `mine --rewrite`: a model writes each mined row's report, under the round's approval and cap.
//!
//! Its run is never sealed. A reply is journalled under its question, so mining again pays only for new commits.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use futures::{StreamExt, stream};

use super::journal::CellKey;
use super::run::Run;
use super::stop::{Stopper, until_interrupted};
use super::{Options, Plan, Request, approval, screen};
use crate::bundle::Mode;
use crate::config::{Dataset, Round};
use crate::dataset::mine::giveaways::Giveaways;
use crate::dataset::{self, Rows};
use crate::evaluator::Transcript;
use crate::provider::Model;
use crate::record::{Row, Step};
use crate::rewrite::{self, Question, Written};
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

/// Leaves in the round only its model, with our prompt. Its own rows and servers play no part.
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
    screen::leave_only_the_model(round)?;
    let manifest = &mut round.manifest;
    manifest.attempts = 1;
    manifest.evaluator.prompt = Some(rewrite::PROMPT.into());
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
    Request::new(round, Mode::Rewrite, options)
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
    let approval = approval::require(&plan)?;
    plan.check_keys()?;

    let run = Arc::new(Run::open(&plan, approval, "")?);
    let requests = |run: &Run| -> u64 {
        let state = run.state();
        state
            .usage_by_row
            .values()
            .map(|usage| usage.requests)
            .sum()
    };
    let requests_before = requests(&run);
    let spent_before = run.state().spent_usd;
    let answered = until_interrupted(ask_all(&run, &plan, giveaways)).await;
    run.progress.finish();
    let reports = answered.map_err(|error| run.with_advice(error))?;

    let model = &plan.round.manifest.evaluator;
    let mut writer = model.model.clone();
    if model.stand_in {
        writer += " (stand-in)";
    }
    let spent_usd = run.state().spent_usd - spent_before;
    Ok(Rewritten {
        reports,
        writer,
        requests: requests(&run) - requests_before,
        spent_usd,
    })
}

async fn ask_all(
    run: &Arc<Run>,
    plan: &Plan,
    giveaways: &HashMap<String, Giveaways>,
) -> Result<HashMap<String, Written>> {
    let manifest = &plan.round.manifest;
    let stopper = Stopper::default();
    let model = Model::new(&manifest.evaluator, run.meter(plan)?, stopper.signal())?;
    let mut questions = Vec::new();
    for row in &plan.rows {
        let own = giveaways
            .get(&row.id)
            .or_refuse(|| format!("row `{}` was not mined", row.id))?;
        questions.push(Question::new(&model.settings, row, own));
    }
    let answered: Vec<_> = stream::iter(&questions)
        .map(|question| async {
            let written = stopper.stop_on_error(ask(run, &model, question, manifest.seed).await)?;
            Some((question.row.id.clone(), written))
        })
        .buffer_unordered(manifest.concurrency)
        .collect()
        .await;
    stopper.result()?;
    Ok(answered.into_iter().flatten().collect())
}

async fn ask(run: &Run, model: &Model, question: &Question<'_>, seed: u64) -> Result<Written> {
    let key = CellKey::new(&question.row.id, &question.digest(), 1);
    let save = |index, step: &Step| run.save_step(&key, index, step);
    let mut transcript = Transcript::new(run.take_steps(&key), "", &save);
    let written = question.ask(model, seed, &mut transcript).await;
    run.progress.advance(run.state().spent_usd);
    written.map_err(|error| {
        if !error.is::<MayBeTheRow>() {
            return error;
        }
        anyhow::anyhow!(
            "{error:#}\nIf only this row fails, add its id to `leave_out` under [dataset] while you mine."
        )
    })
}
