//! Runs a [`Plan`]: rows are prepared ahead, cells run concurrently, and all that happens is an [`Event`].
//!
//! Everything that waits runs on one thread, and disk and CPU work goes to others. So the arena's own work
//! never eats a server's deadline.

mod cell;
mod journal;
pub mod judge;
mod plan;
mod progress;
mod provenance;
mod record;
pub mod row;
mod run;
pub mod shard;
mod stop;
pub mod transcripts;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use anyhow::Result;
use futures::{StreamExt, stream};
use tokio::sync::Semaphore;
use tokio_util::task::AbortOnDropHandle;

use crate::bundle::{Bundle, Mode};
use crate::contestant::{self, WorkArea};
use crate::cost::{self, Meter};
use crate::dataset::predictions;
use crate::evaluator::model::{self, Model};
use crate::record::{Answer, Unevaluable};
use crate::snapshot::{Repositories, Unavailable};
use crate::support::error::Exit;
use crate::support::{self, locked, note};
use journal::{CellKey, Event};
pub use plan::{Options, Plan};
use row::PreparedRow;
use run::Run;
use stop::Frontier;

pub enum Finished {
    Sealed {
        bundle: Box<Bundle>,
        path: PathBuf,
        page: PathBuf,
    },
    /// A shard's folder, which waits for `merge`.
    Shard(PathBuf),
}

/// What all the cells of a run share.
struct Arena {
    plan: Plan,
    run: Arc<Run>,
    work_area: Arc<WorkArea>,
    repositories: Repositories,
    model: Option<Model>,
    meter: Arc<Meter>,
    /// By contestant.
    predictions: HashMap<String, HashMap<String, Answer>>,
    /// Bounds CPU-heavy preparation apart from `concurrency`, which is mostly waiting.
    turns: Semaphore,
    frontier: Frontier,
    failure: Mutex<Option<anyhow::Error>>,
}

/// Cells that run one after another in one folder: a single one, or a contestant's attempts on one index.
struct Job {
    row: Arc<PreparedRow>,
    contestant: usize,
    attempts: Vec<u32>,
}

pub async fn run(plan: Plan) -> Result<Finished> {
    // All that can be wrong for free is found before anything is spent.
    let (round, mut predictions) = (&plan.round, HashMap::new());
    for (key, contestant) in round.manifest.keyed_contestants() {
        contestant::check_launchable(round, &key, contestant)?;
        if let Some(path) = &contestant.predictions {
            predictions.insert(
                contestant.name.clone(),
                predictions::read(&round.path(path))?,
            );
        }
    }
    let repositories = Repositories::of(round)?;
    let approval = cost::require_approval(&plan)?;
    plan.models()
        .into_iter()
        .try_for_each(|model| model::api_key(model).map(drop))?;
    let run = Arc::new(Run::open(&plan, approval, "")?);
    let meter = run.meter(&plan);
    let arena = Arc::new(Arena {
        model: plan
            .models()
            .first()
            .map(|settings| Model::new(settings, meter.clone()))
            .transpose()?,
        turns: Semaphore::new(plan.max_preparing()),
        frontier: Frontier::new(&plan)?,
        work_area: WorkArea::open()?,
        failure: Mutex::default(),
        plan,
        run,
        repositories,
        meter,
        predictions,
    });
    let played = until_interrupted(arena.clone().play()).await;
    arena.run.progress.finish();
    arena.work_area.close();
    played
        .and_then(|()| record::finish(&arena))
        .map_err(|error| arena.run.with_advice(error))
}

/// Dropping `work` kills its servers, and the journal has all that it did.
async fn until_interrupted<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    use tokio::signal::unix::{SignalKind, signal};
    let (mut interrupt, mut terminate) = (
        signal(SignalKind::interrupt())?,
        signal(SignalKind::terminate())?,
    );
    tokio::select! {
        done = work => done,
        _ = interrupt.recv() => Err(Exit::Interrupted.because("interrupted")),
        _ = terminate.recv() => Err(Exit::Interrupted.because("terminated")),
    }
}

impl Arena {
    async fn play(self: Arc<Self>) -> Result<()> {
        self.note_progress();
        let own_rows = stream::iter(self.plan.own_rows())
            .take_while(|_| std::future::ready(!self.meter.halt.is_cancelled()));
        let prepared = own_rows
            .map(|at| AbortOnDropHandle::new(tokio::spawn(self.clone().jobs_of(at))))
            .buffered(self.plan.max_preparing() + 1);
        let jobs = prepared.flat_map(|jobs| {
            stream::iter(
                self.or_halt(jobs.map_err(anyhow::Error::from).flatten())
                    .unwrap_or_default(),
            )
        });
        let run_job = |job| async {
            self.or_halt(cell::run(&self, job).await)
                .unwrap_or_default()
        };
        jobs.for_each_concurrent(self.plan.round.manifest.concurrency, run_job)
            .await;
        match locked(&self.failure).take() {
            Some(failure) if self.frontier.stop().is_none() => Err(failure),
            _ => Ok(()),
        }
    }

    /// The first failure is the one to report: the others follow from the halt.
    fn halt(&self, error: &anyhow::Error) {
        locked(&self.failure).get_or_insert_with(|| {
            Exit::stated(error)
                .unwrap_or(Exit::Incomplete)
                .because(format!("{error:#}"))
        });
        self.meter.halt.cancel();
    }

    fn or_halt<T>(&self, result: Result<T>) -> Option<T> {
        result.inspect_err(|error| self.halt(error)).ok()
    }

    fn emit(&self, event: Event) -> Result<()> {
        let may_end_a_row = matches!(event, Event::CellDone { .. } | Event::Unevaluable(_));
        self.run.emit(event)?;
        if may_end_a_row {
            self.note_progress();
        }
        Ok(())
    }

    fn note_progress(&self) {
        if self.frontier.advance(&self.plan, &self.run.state()) {
            self.meter.halt.cancel();
        }
    }

    /// Prepares a row, and lists what is left to do on it.
    async fn jobs_of(self: Arc<Self>, at: usize) -> Result<Vec<Job>> {
        let (row, order) = (&self.plan.rows[at], self.plan.turn_order(at));
        let is_open = |(contestant, attempt): &(usize, u32)| {
            !self.run.state().cells.contains_key(&CellKey::new(
                &row.id,
                &self.plan.contestants[*contestant].name,
                *attempt,
            ))
        };
        let open: Vec<(usize, u32)> = order.into_iter().filter(is_open).collect();
        if open.is_empty() && self.run.state().rows.contains_key(&row.id) {
            return Ok(Vec::new());
        }
        let prepared = self.meter.unless_halted(async {
            self.frontier.wait_for_room(at).await;
            let _turn = self.turns.acquire().await;
            PreparedRow::of(
                row,
                &self.repositories,
                &self.work_area,
                self.plan.mode == Mode::RealLcaSmoke,
            )
            .await
        });
        let prepared = match prepared
            .await?
            .map_err(anyhow::Error::downcast::<Unavailable>)
        {
            Ok(prepared) => Arc::new(prepared),
            Err(Err(other)) => return Err(other),
            Err(Ok(unavailable)) => {
                self.run.progress.say(|| {
                    note(format!(
                        "warning: row `{}` is unevaluable: {unavailable}",
                        row.id
                    ))
                });
                return self
                    .emit(Event::Unevaluable(Unevaluable {
                        id: row.id.clone(),
                        reason: unavailable.reason,
                    }))
                    .map(|()| Vec::new());
            }
        };
        self.emit(Event::RowReady(prepared.record.clone()))?;
        let mut jobs: Vec<Job> = Vec::new();
        for (contestant, attempt) in open {
            let settings = &self.plan.contestants[contestant];
            // A probe is there to show what varies, and indexing may.
            let shares_index = (settings.reuse_setup || !settings.prepare.is_empty())
                && self.plan.mode != Mode::StabilityProbe;
            match jobs
                .iter_mut()
                .find(|job| shares_index && job.contestant == contestant)
            {
                Some(job) => job.attempts.push(attempt),
                None => jobs.push(Job {
                    row: prepared.clone(),
                    contestant,
                    attempts: vec![attempt],
                }),
            }
        }
        Ok(jobs)
    }
}

impl Plan {
    fn max_preparing(&self) -> usize {
        self.round
            .manifest
            .limits
            .max_preparing
            .unwrap_or_else(support::cores)
    }
}
