//! From a finished run's state to its record, and from there to a sealed bundle.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::journal::{CellKey, State};
use super::transcripts::Transcripts;
use super::{Arena, Finished, Plan, run, shard};
use crate::bundle::{
    self, Bundle, FORMAT_VERSION, Freshness, Metadata, ModelRecord, Record, Spend,
};
use crate::record::{Cell, ScoringVersion, Usage};
use crate::report;
use crate::support::error::Exit;
use crate::support::files;

/// A row's cells in the grid's order, if all are done.
pub(super) fn cells_of(plan: &Plan, state: &State, row: &str) -> Option<Vec<Cell>> {
    let attempts = || 1..=plan.round.manifest.attempts;
    let keys = plan.contestants.iter().flat_map(|contestant| {
        attempts().map(|attempt| CellKey::new(row, &contestant.name, attempt))
    });
    let cells: Vec<&Cell> = keys
        .map(|key| state.cells.get(&key))
        .collect::<Option<_>>()?;
    Some(cells.into_iter().cloned().collect())
}

fn spend(plan: &Plan, state: &State, kept: usize) -> Spend {
    let priced = |usage: Usage| {
        let cost_usd = plan
            .round
            .manifest
            .evaluator
            .price
            .map(|price| price.usd(usage.input_tokens, usage.output_tokens));
        Usage {
            cost_usd: cost_usd.or((usage.requests == 0).then_some(0.0)),
            ..usage
        }
    };
    Spend {
        total: priced(state.usage_by_row.values().copied().sum()),
        past_stop: priced(
            plan.rows[kept..]
                .iter()
                .filter_map(|row| state.usage_by_row.get(&row.id))
                .copied()
                .sum(),
        ),
        unanswered_requests: state.unanswered.max(0) as u64,
        unanswered_usd_at_most: state.unanswered_usd.max(0.0),
    }
}

fn record(arena: &Arena) -> Result<Record> {
    let (plan, run, state) = (
        &arena.plan,
        &arena.run,
        std::mem::take(&mut *arena.run.state()),
    );
    let (kept, evaluator) = (
        arena.frontier.stop().unwrap_or(plan.rows.len()),
        &plan.round.manifest.evaluator,
    );
    let (mut rows, mut unevaluable, mut cells) = (Vec::new(), Vec::new(), Vec::new());
    for id in plan
        .own_rows()
        .into_iter()
        .filter(|at| *at < kept)
        .map(|at| &plan.rows[at].id)
    {
        if let Some(left_out) = state.unevaluable.get(id) {
            unevaluable.push(left_out.clone());
            continue;
        }
        let (row, own) = state
            .rows
            .get(id)
            .zip(cells_of(plan, &state, id))
            .with_context(|| format!("row `{id}` is not finished"))?;
        rows.push(row.clone());
        cells.extend(own);
    }
    let metadata = Metadata {
        format_version: FORMAT_VERSION,
        scoring_version: ScoringVersion::LATEST,
        locarena_version: env!("CARGO_PKG_VERSION").into(),
        run_id: run.identity.run_id.clone(),
        created_at: run.identity.created_at.clone(),
        mode: plan.mode,
        freshness: Freshness::of(!arena.predictions.is_empty(), evaluator.has_model()),
        dataset: plan.dataset.clone(),
        spend: spend(plan, &state, kept),
        model: evaluator.has_model().then(|| ModelRecord {
            name: evaluator.model.clone(),
            stand_in: evaluator.stand_in,
            served_as: state.served_as,
        }),
        servers: state.servers,
        provenance: run.provenance.clone(),
        cost_approval: run.identity.approval,
        shards: plan.shard.map(|shard| shard.count),
        parent: None,
        unevaluable,
        rows,
    };
    Ok(Record {
        round: plan.resolved()?,
        metadata,
        cells,
    })
}

pub(super) fn finish(arena: &Arena) -> Result<Finished> {
    let (record, folder) = (record(arena)?, &arena.run.folder);
    if arena.plan.shard.is_some() {
        return shard::save(folder, &record).map(|()| Finished::Shard(folder.clone()));
    }
    publish(
        bundle_of(record)?,
        &arena.plan.out,
        std::slice::from_ref(folder),
    )
}

pub(super) fn bundle_of(mut record: Record) -> Result<Bundle> {
    if let (None, Some(first)) = (
        record.metadata.rows.first(),
        record.metadata.unevaluable.first(),
    ) {
        let remedy = "check the rows' commits and gold files, and [repos]";
        return Err(Exit::BadInput.because(format!(
            "every row is unevaluable, such as `{}`: {}; {remedy}",
            first.id, first.reason
        )));
    }
    record.arrange()?;
    Ok(Bundle::of(record, None))
}

/// Seals the bundle of the `runs`, and leaves its page in `evidence/`.
pub(super) fn publish(bundle: Bundle, out: &Path, runs: &[PathBuf]) -> Result<Finished> {
    let (path, evidence) = (
        bundle::seal(&bundle, out)?,
        out.join("evidence").join(&bundle.settings().id),
    );
    let page = evidence.join(format!("{}.html", files::name_of(&path)));
    files::write(
        &page,
        report::html(&bundle, &Transcripts::under(&evidence))?,
    )?;
    runs.iter()
        .try_for_each(|folder| run::mark_sealed(folder, &path))?;
    Ok(Finished::Sealed {
        bundle: Box::new(bundle),
        path,
        page,
    })
}
