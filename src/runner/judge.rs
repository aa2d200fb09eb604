//! Runs a panel of judges over a bundle, and seals their opinions in a new one.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use futures::{StreamExt, stream};

use super::journal::CellKey;
use super::run::Run;
use super::stop::{Stopper, until_interrupted};
use super::{Finished, Plan, approval, finish};
use crate::bundle::judgments::{Judge, Judgment};
use crate::bundle::{self, Bundle, Judged, Parent};
use crate::config::Evaluator;
use crate::evaluator::Transcript;
use crate::judge;
use crate::provider::Model;
use crate::record::{Cell, Row, Step, Usage, seeded_rank};
use crate::support::error::{OrRefuse, require};
use crate::support::{digest, files};

/// One judge's look at one row, in one order.
struct Question<'a> {
    model: &'a Model,
    row: &'a Row,
    answers: Vec<&'a Cell>,
    /// 1 for the seeded order, and 2 for its reverse.
    pass: u32,
}

pub async fn judge(plan: Plan, folder: &Path, bundle: Bundle) -> Result<Finished> {
    require!(
        bundle.contestants.len() > 1,
        "judges compare answers, and this bundle has one contestant; give a bundle with two or \
         more"
    );
    let parent = Parent {
        bundle: files::name_of(&folder.canonicalize()?),
        sha256: bundle::digest_of(folder)?,
    };
    let rows = rows_of(&plan, &bundle)?;
    let approval = approval::require(&plan)?;
    plan.check_keys()?;

    let run = Arc::new(Run::open(&plan, approval, &parent.sha256)?);
    let answered = until_interrupted(ask_all(&run, &plan, &rows, &bundle)).await;
    run.progress.finish();
    let answered = answered.map_err(|error| run.with_advice(error))?;

    let judges = &plan.round.manifest.judges;
    let prompts: Vec<&str> = judges.iter().map(judge::prompt).collect();
    let judged = Judged {
        judges: judges
            .iter()
            .map(|judge| describe(judge, &answered))
            .collect(),
        cost_approval: run.identity.approval,
        prompt_sha256: digest::of_value(&prompts),
        judgments: answered.into_iter().map(|(judgment, _)| judgment).collect(),
    };
    let mut record = bundle.record;
    record.metadata.parent = Some(parent);
    record.metadata.created_at = run.identity.created_at.clone();
    let bundle = Bundle::of(record, Some(judged));
    finish::publish(bundle, &plan.out, std::slice::from_ref(&run.folder))
}

/// The round's rows that the bundle is about, in the bundle's order.
fn rows_of<'p>(plan: &'p Plan, bundle: &Bundle) -> Result<Vec<&'p Row>> {
    let metadata = bundle.metadata();
    let other_rows = "--round must have the rows that the bundle was run on";
    let has_changed = plan.rows.len() == metadata.dataset.rows_selected
        && plan.dataset.digest != metadata.dataset.digest;
    require!(!has_changed, "{other_rows}, but they have changed since");
    let by_id: HashMap<&String, &Row> = plan.rows.iter().map(|row| (&row.id, row)).collect();
    let mut rows = Vec::new();
    for record in &metadata.rows {
        let same = by_id
            .get(&record.id)
            .filter(|row| row.base_sha == record.base_sha);
        rows.push(*same.or_refuse(|| format!("{other_rows}, but lacks `{}`", record.id))?);
    }
    Ok(rows)
}

async fn ask_all(
    run: &Arc<Run>,
    plan: &Plan,
    rows: &[&Row],
    bundle: &Bundle,
) -> Result<Vec<(Judgment, Usage)>> {
    let manifest = &plan.round.manifest;
    let meter = run.meter(plan)?;
    let stopper = Stopper::default();
    let mut models = Vec::new();
    for judge in &manifest.judges {
        models.push(Model::new(judge, meter.clone(), stopper.signal())?);
    }

    let grid = bundle.grid();
    let mut questions = Vec::new();
    for (at, row) in rows.iter().enumerate() {
        let mut answers: Vec<&Cell> = (0..grid.contestants.len())
            .map(|contestant| &grid.attempts_of(at, contestant)[0])
            .collect();
        answers.sort_by_cached_key(|cell| {
            seeded_rank(manifest.seed, &format!("{}:{}", cell.row, cell.contestant))
        });
        let reversed: Vec<&Cell> = answers.iter().rev().copied().collect();
        for model in &models {
            questions.push(Question {
                model,
                row,
                answers: answers.clone(),
                pass: 1,
            });
            questions.push(Question {
                model,
                row,
                answers: reversed.clone(),
                pass: 2,
            });
        }
    }

    let answered: Vec<_> = stream::iter(questions)
        .map(|question| async { stopper.stop_on_error(ask(run, question, manifest.seed).await) })
        .buffered(manifest.concurrency)
        .collect()
        .await;
    stopper.result()?;
    Ok(answered.into_iter().flatten().collect())
}

async fn ask(run: &Run, question: Question<'_>, seed: u64) -> Result<(Judgment, Usage)> {
    let Question {
        model,
        row,
        answers,
        pass,
    } = question;
    let key = CellKey::new(&row.id, model.settings.label(), pass);
    let save = |index, step: &Step| run.save_step(&key, index, step);
    let mut transcript = Transcript::new(run.take_steps(&key), "", &save);
    let opinion = judge::ask(model, seed, row, &answers, &mut transcript).await?;
    run.progress.advance(run.state().spent_usd);
    let judgment = Judgment {
        row: row.id.clone(),
        judge: model.settings.label().into(),
        order: answers.iter().map(|cell| cell.contestant.clone()).collect(),
        scores: opinion.scores,
        reason: opinion.reason,
    };
    Ok((judgment, opinion.usage))
}

fn describe(judge: &Evaluator, answered: &[(Judgment, Usage)]) -> Judge {
    let own = answered
        .iter()
        .filter(|(judgment, _)| judgment.judge == judge.label());
    Judge {
        name: judge.label().into(),
        model: judge.model.clone(),
        stand_in: judge.stand_in,
        usage: own.map(|(_, usage)| *usage).sum(),
    }
}
