//! A run's folder under `evidence/`: finding the one to resume, or making a new one.

use std::collections::BTreeSet;
use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};

use anyhow::{Context, Result};

use super::identity::{Fingerprint, Identity};
use super::inputs::Inputs;
use super::journal::{self, CellKey, Event, Journal, State};
use super::progress::Progress;
use super::provenance::{self, FileDigests};
use super::{Plan, part};
use crate::bundle::{Approval, Mode, Provenance};
use crate::provider::Meter;
use crate::record::{SandboxKind, Step};
use crate::support::error::{Exit, refuse};
use crate::support::{files, locked, note, secrets};

/// Written into a run's folder once its work is in a bundle. It holds that bundle's name.
const SEALED: &str = "SEALED";

pub struct Run {
    pub folder: PathBuf,
    pub identity: Identity,
    pub provenance: Provenance,
    pub inputs: Inputs,
    pub progress: Progress,
    journal: Mutex<Journal>,
    state: Mutex<State>,
    _lock: File,
}

/// The runs under a round's `evidence/` folder, oldest first.
pub fn all_runs(evidence: &Path) -> Result<Vec<(PathBuf, Identity)>> {
    let mut folders = files::children(&evidence.join("runs"));
    // So that 1000 comes after 999.
    folders.sort_by_key(|folder| files::name_of(folder).len());
    let mut runs = Vec::new();
    for folder in folders {
        if let Some(identity) = Identity::read(&folder)? {
            runs.push((folder, identity));
        }
    }
    Ok(runs)
}

/// The runs of the plan's kind that are in no bundle yet, oldest first.
fn unsealed_runs(plan: &Plan) -> Result<Vec<(PathBuf, Identity)>> {
    let mut runs = all_runs(&plan.evidence())?;
    runs.retain(|(folder, run)| {
        let is_same_kind =
            plan.mode.same_plan().contains(&run.mode) && run.campaign.as_ref() == plan.campaign();
        is_same_kind && sealed_as(folder).is_none()
    });
    Ok(runs)
}

/// The unfinished run that is this very plan. If there is only another, the user is told what changed.
fn run_to_resume(
    plan: &Plan,
    mut unfinished: Vec<(PathBuf, Identity)>,
    fingerprint: &Fingerprint,
) -> Option<(PathBuf, Identity)> {
    unfinished.retain(|(_, run)| run.shard == plan.shard);
    if let Some(same) = unfinished
        .iter()
        .rfind(|(_, run)| run.fingerprint == *fingerprint)
    {
        return Some(same.clone());
    }
    // A campaign's trials are never sealed.
    if plan.part.is_some() {
        return None;
    }
    let (folder, latest) = unfinished.last()?;
    let changes = fingerprint.changes_from(&latest.fingerprint).join(" and ");
    note(format!(
        "Starting a new run: {changes} changed since the unfinished one in {}.",
        folder.display()
    ));
    None
}

/// The next numbered folder in `parent`.
pub fn next_folder(parent: &Path) -> PathBuf {
    let runs = files::children(parent);
    let numbers = runs
        .iter()
        .filter_map(|run| files::name_of(run).parse::<u32>().ok());
    let next = numbers.max().unwrap_or(0).saturating_add(1);
    parent.join(format!("{next:03}"))
}

pub fn lock(folder: &Path) -> Result<File> {
    let lock = files::lock_file(&folder.join("lock"))?;
    match lock.try_lock() {
        Ok(()) => Ok(lock),
        Err(TryLockError::WouldBlock) => refuse!(
            "another run is using the journal in {}; wait for it, or give this one its own --out",
            folder.display()
        ),
        Err(error) => Err(error).with_context(|| format!("can't lock {}", folder.display())),
    }
}

pub fn mark_sealed(folder: &Path, bundle: &Path) -> Result<()> {
    files::write(&folder.join(SEALED), files::name_of(bundle) + "\n")
}

/// The name of the bundle that the run in `folder` became.
pub fn sealed_as(folder: &Path) -> Option<String> {
    let name = std::fs::read_to_string(folder.join(SEALED)).ok()?;
    Some(name.trim().into())
}

impl Run {
    /// `parent` is the digest of the bundle that is being judged, if one is.
    pub fn open(plan: &Plan, approval: Approval, parent: &str) -> Result<Run> {
        let evidence = plan.evidence();
        let mut file_digests = FileDigests::default();
        let provenance = provenance::of(plan, &mut file_digests)?;
        let inputs = Inputs::of(plan, &mut file_digests)?;
        let fingerprint = Fingerprint::of(plan, &provenance, parent);
        let _turn = files::wait_for_lock(&evidence.join("runs.lock"))?;

        let earlier = run_to_resume(plan, unsealed_runs(plan)?, &fingerprint);
        let is_resumed = earlier.is_some();
        let (folder, mut identity) = earlier.unwrap_or_else(|| {
            (
                next_folder(&evidence.join("runs")),
                Identity::new(plan, fingerprint, approval),
            )
        });
        identity.approval = identity.approval.max(approval);
        let lock = lock(&folder)?;
        identity
            .write(&folder)
            .map_err(|error| Exit::Incomplete.unless_stated(error))?;

        let (journal, state) = Journal::open(&folder.join(journal::FILE))?;
        let done = state.cells.len();
        // A rewrite has no cells, and says at its end how much it had to ask for.
        if is_resumed && plan.mode != Mode::Rewrite && plan.part.is_none() {
            note(format!(
                "Resuming {}: {done} cells are done.",
                folder.display()
            ));
        }
        Ok(Run {
            folder,
            identity,
            provenance,
            inputs,
            progress: Progress::new(plan.own_rows().len(), plan.cells_per_row(), done),
            journal: Mutex::new(journal),
            state: Mutex::new(state),
            _lock: lock,
        })
    }

    /// A run is only as confined as the least confined of its sittings, and of the runs that it takes cells from.
    pub fn record_sandbox(
        &mut self,
        kind: SandboxKind,
        could_see_fix: &BTreeSet<String>,
    ) -> Result<()> {
        let identity = &mut self.identity;
        if kind >= identity.sandbox && could_see_fix.is_subset(&identity.could_see_fix) {
            return Ok(());
        }
        identity.sandbox = identity.sandbox.min(kind);
        identity.could_see_fix.extend(could_see_fix.iter().cloned());
        identity
            .write(&self.folder)
            .map_err(|error| Exit::Incomplete.unless_stated(error))
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        locked(&self.state)
    }

    pub fn emit(&self, event: Event) -> Result<()> {
        locked(&self.journal).append(&event)?;
        self.progress.show(&event, self.state().spent_usd);
        self.state().apply(event);
        Ok(())
    }

    /// Journals a step of a question that is asked outside any cell.
    pub fn save_step(&self, key: &CellKey, index: usize, step: &Step) -> Result<()> {
        self.emit(Event::Step {
            cell: key.clone(),
            index,
            step: step.clone().with_text(secrets::mask),
        })
    }

    /// The steps of such a question that an earlier process paid for.
    pub fn take_steps(&self, key: &CellKey) -> Vec<Step> {
        let steps = self.state().steps.remove(key).unwrap_or_default();
        let unmask = |step: Step| step.with_text(secrets::unmask);
        steps.into_iter().map(unmask).collect()
    }

    /// A meter that starts from all that this run, or its whole campaign, may have spent so far.
    pub fn meter(self: &Arc<Self>, plan: &Plan) -> Result<Arc<Meter>> {
        let state = self.state();
        let mut spent = state.spent_usd + state.unanswered_usd;
        let mut billing = state.billing.clone();
        if let Some(campaign) = plan.campaign()
            && plan.own_cap().is_some()
        {
            let whole = part::spending(&plan.evidence(), campaign)?;
            spent = whole.spent_usd + whole.unanswered_usd;
            billing = whole.billing;
        }
        let run = self.clone();
        Ok(Arc::new(Meter::new(
            plan.own_cap(),
            spent,
            &billing,
            move |charge| run.emit(Event::Charge(charge)),
        )))
    }

    /// Says how to go on, where going on is what helps.
    pub fn with_advice(&self, error: anyhow::Error) -> anyhow::Error {
        let exit = Exit::stated(&error).unwrap_or(Exit::Incomplete);
        if !matches!(exit, Exit::Incomplete | Exit::Interrupted) {
            return error;
        }
        // A campaign gives its own advice.
        if self.identity.campaign.is_some() {
            return exit.unless_stated(error);
        }
        exit.because(format!(
            "{error:#}\nThe run is incomplete, and its work is saved in {}. \
             Run the same command again to resume.",
            self.folder.display()
        ))
    }
}
