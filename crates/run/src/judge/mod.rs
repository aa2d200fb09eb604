//! Runs a panel of judges over a bundle, and seals their opinions in a new one.

pub(crate) mod question;

use std::collections::HashMap;
use std::path::Path;

use anyhow::Result;

use super::journal::WorkKey;
use super::questions::Questioner;
use super::{Finished, Plan, finish};
use crate::evaluator::Transcript;
use locarena_base::error::{OrRefuse, require};
use locarena_base::record::{Cell, Row, SpecPart, Usage, seeded_rank};
use locarena_base::{digest, files};
use locarena_bundle::judgments::{Judge, Judgment};
use locarena_bundle::{Bundle, Judged, Parent};
use locarena_config::Evaluator;
use locarena_model::Model;

/// One judge's look at one row, in one order.
struct Question<'a> {
    model: &'a Model,
    row: &'a Row,
    answers: Vec<&'a Cell>,
}

pub async fn judge(mut plan: Plan, folder: &Path, bundle: Bundle) -> Result<Finished> {
    require!(
        bundle.contestants.len() > 1,
        "judges compare answers, and this bundle has one contestant; give a bundle with two or \
         more"
    );
    let parent = Parent {
        bundle: files::name_of(&folder.canonicalize()?),
        sha256: locarena_bundle::digest_of(folder)?,
    };
    plan.spec
        .parts
        .insert(SpecPart::JudgedBundle, parent.sha256.clone());
    let rows = rows_of(&plan, &bundle)?;
    let questioner = Questioner::open(&plan)?;
    let seed = plan.round.manifest.seed;
    let questions = questions(&questioner.models, &rows, &bundle, seed);
    let answered = questioner
        .ask_all(questions, async |question, transcript| {
            ask(question, seed, transcript).await
        })
        .await?;
    let run = &questioner.session.run;

    let judges = &plan.round.manifest.judges;
    let prompts: Vec<&str> = judges.iter().map(question::prompt).collect();
    let judged = Judged {
        judges: judges
            .iter()
            .map(|judge| describe(judge, &answered))
            .collect(),
        cost_approval: run.approval,
        prompt_sha256: digest::of_value(&prompts),
        judgments: answered.into_iter().map(|(judgment, _)| judgment).collect(),
    };
    let mut record = bundle.record;
    record.metadata.parent = Some(parent);
    record.metadata.created_at = run.created_at.clone();
    let bundle = Bundle::of(record, Some(judged));
    finish::publish(bundle, &plan.out, std::slice::from_ref(&run.folder))
}

/// The round's rows that the bundle is about, in the bundle's order.
fn rows_of<'p>(plan: &'p Plan, bundle: &Bundle) -> Result<Vec<&'p Row>> {
    let metadata = bundle.metadata();
    let other_rows = "--round must have the rows that the bundle was run on";
    // Another release may have read the same file of rows in another way.
    let has_changed = metadata.locarena_version == env!("CARGO_PKG_VERSION")
        && plan.rows.len() == metadata.dataset.rows_selected
        && plan.dataset.digest != metadata.dataset.digest;
    require!(!has_changed, "{other_rows}, but they have changed since");
    let by_id: HashMap<&String, &Row> = plan.rows.iter().map(|row| (&row.id, row)).collect();
    let mut rows = Vec::new();
    for record in &metadata.rows {
        let same = by_id.get(&record.id).filter(|row| record.is_of(row));
        rows.push(*same.or_refuse(|| format!("{other_rows}, but lacks `{}`", record.id))?);
    }
    Ok(rows)
}

/// Each judge sees each row's answers in a seeded order, and in its reverse.
fn questions<'a>(
    models: &'a [Model],
    rows: &[&'a Row],
    bundle: &'a Bundle,
    seed: u64,
) -> Vec<(WorkKey, Question<'a>)> {
    let grid = bundle.grid();
    let mut questions = Vec::new();
    for (at, row) in rows.iter().enumerate() {
        let mut answers: Vec<&Cell> = (0..grid.contestants.len())
            .map(|contestant| &grid.attempts_of(at, contestant)[0])
            .collect();
        answers.sort_by_cached_key(|cell| {
            seeded_rank(seed, &format!("{}:{}", cell.row, cell.contestant))
        });
        let reversed: Vec<&Cell> = answers.iter().rev().copied().collect();
        for model in models {
            for (answers, pass) in [(answers.clone(), 1), (reversed.clone(), 2)] {
                let key = question_key(&row.id, model.settings.label(), pass);
                questions.push((
                    key,
                    Question {
                        model,
                        row,
                        answers,
                    },
                ));
            }
        }
    }
    questions
}

pub(super) fn question_key(row: &str, judge: &str, pass: u32) -> WorkKey {
    WorkKey::Question {
        row: row.into(),
        name: format!("{judge}, pass {pass}"),
    }
}

async fn ask(
    question: Question<'_>,
    seed: u64,
    transcript: &mut Transcript<'_>,
) -> Result<(Judgment, Usage)> {
    let Question {
        model,
        row,
        answers,
    } = question;
    let opinion = question::ask(model, seed, row, &answers, transcript).await?;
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
