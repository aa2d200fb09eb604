//! A run's folder under `evidence/`: finding the one to resume, or making a new one.

use std::collections::BTreeMap;
use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::journal::{Event, Journal, State};
use super::progress::Progress;
use super::shard::Shard;
use super::{Plan, provenance};
use crate::bundle::{Approval, FORMAT_VERSION, Mode, Provenance};
use crate::provider::Meter;
use crate::record::ScoringVersion;
use crate::support::error::{Exit, refuse, require};
use crate::support::{digest, files, locked, note};

/// Written into a run's folder once its work is in a bundle. It holds that bundle's name.
const SEALED: &str = "SEALED";

/// `run.json`.
#[derive(Clone, Serialize, Deserialize)]
pub struct Identity {
    format_version: u32,
    pub run_id: String,
    pub created_at: String,
    pub mode: Mode,
    pub shard: Option<Shard>,
    /// A digest for each thing whose change would change the answers.
    pub fingerprint: BTreeMap<String, String>,
    pub approval: Approval,
}

pub struct Run {
    pub folder: PathBuf,
    pub identity: Identity,
    pub provenance: Provenance,
    pub progress: Progress,
    journal: Mutex<Journal>,
    state: Mutex<State>,
    _lock: File,
}

/// The budget, the price, the pace and the concurrency may all change in the middle of a run.
fn fingerprint(plan: &Plan, provenance: &Provenance, parent: &str) -> BTreeMap<String, String> {
    let manifest = &plan.round.manifest;
    let model = |model: &&crate::config::Evaluator| {
        let free = [
            "use",
            "description",
            "api_key_env",
            "price",
            "max_retries",
            "request_timeout_s",
            "requests_per_minute",
            "tokens_per_minute",
        ];
        let mut settings = json!(model);
        settings.as_object_mut().into_iter().for_each(|all| {
            all.retain(|key, _| {
                !free.contains(&&**key) && !key.starts_with("prompt") && key != "examples"
            })
        });
        digest::of_settings(&settings)
    };
    let limits = &manifest.limits;
    let parts = [
        ("the dataset", json!([plan.dataset.digest, parent])),
        (
            "the model or its limits",
            plan.models().iter().map(model).collect(),
        ),
        (
            "the prompt",
            json!([
                plan.prompt_digest(),
                plan.models()
                    .iter()
                    .map(|model| &model.prompt)
                    .collect::<Vec<_>>()
            ]),
        ),
        (
            "the time limits",
            json!([
                limits.tool_timeout_s,
                limits.start_timeout_s,
                limits.setup_timeout_s
            ]),
        ),
        (
            "the attempts or the seed",
            json!([manifest.attempts, manifest.seed]),
        ),
        (
            "the decision's terms",
            json!([
                manifest.objective,
                manifest.decision,
                ScoringVersion::LATEST
            ]),
        ),
        (
            "the contestants",
            plan.contestants
                .iter()
                .map(|contestant| &*contestant.name)
                .collect(),
        ),
    ];
    let servers = provenance
        .contestant_sha256
        .iter()
        .filter(|_| plan.mode != Mode::Judge)
        .map(|(name, digest)| (format!("the server {name}"), digest.clone()));
    parts
        .into_iter()
        .map(|(part, value)| (part.to_string(), digest::of_value(&value)))
        .chain(servers)
        .collect()
}

impl Identity {
    pub fn read(folder: &Path) -> Option<Identity> {
        files::read_json(&folder.join("run.json")).ok()
    }

    /// What differs from `other`, in words.
    pub fn changes_from(&self, other: &Identity) -> Vec<String> {
        self.fingerprint
            .iter()
            .filter(|(part, digest)| other.fingerprint.get(*part) != Some(digest))
            .map(|(part, _)| part.clone())
            .collect()
    }
}

/// The runs under a round's `evidence/` folder, oldest first.
pub fn all_runs(evidence: &Path) -> Vec<(PathBuf, Identity)> {
    let mut folders = files::children(&evidence.join("runs"));
    folders.sort_by_key(|folder| files::name_of(folder).len());
    folders
        .into_iter()
        .filter_map(|folder| {
            Some((
                folder.clone(),
                files::read_json(&folder.join("run.json")).ok()?,
            ))
        })
        .collect()
}

pub fn is_sealed(folder: &Path) -> bool {
    folder.join(SEALED).exists()
}

pub fn mark_sealed(folder: &Path, bundle: &Path) -> Result<()> {
    files::write(&folder.join(SEALED), files::name_of(bundle) + "\n")
}

impl Run {
    /// `parent` is the digest of the bundle that is being judged, if one is.
    pub fn open(plan: &Plan, approval: Approval, parent: &str) -> Result<Run> {
        let (evidence, provenance) = (plan.evidence(), provenance::of(plan)?);
        let _turn = files::wait_for_lock(&evidence.join("runs.lock"))?;
        let mut identity = Identity {
            format_version: FORMAT_VERSION,
            run_id: hex::encode(rand::random::<[u8; 16]>()),
            created_at: format!("{:.0}", jiff::Timestamp::now()),
            mode: plan.mode,
            shard: plan.shard,
            fingerprint: fingerprint(plan, &provenance, parent),
            approval,
        };
        let mut unfinished = all_runs(&evidence);
        unfinished.retain(|(folder, earlier)| {
            !is_sealed(folder)
                && plan.mode.same_plan().contains(&earlier.mode)
                && earlier.shard == plan.shard
        });
        let same = unfinished
            .iter()
            .rfind(|(_, earlier)| identity.changes_from(earlier).is_empty());
        let folder = match (same, unfinished.last()) {
            (Some((folder, earlier)), _) => {
                require!(
                    earlier.format_version <= FORMAT_VERSION,
                    "{} was begun by a newer locarena; go on with that one",
                    folder.display()
                );
                identity = Identity {
                    approval: approval.max(earlier.approval),
                    ..earlier.clone()
                };
                folder.clone()
            }
            (None, last) => {
                if let Some((folder, earlier)) = last {
                    note(format!(
                        "Starting a new run: {} changed since the unfinished one in {}.",
                        identity.changes_from(earlier).join(" and "),
                        folder.display()
                    ));
                }
                let numbers = files::children(&evidence.join("runs"))
                    .into_iter()
                    .filter_map(|run| files::name_of(&run).parse::<u32>().ok());
                evidence.join(format!(
                    "runs/{:03}",
                    numbers.max().unwrap_or(0).saturating_add(1)
                ))
            }
        };
        let lock = files::lock_file(&folder.join("lock"))?;
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) => refuse!(
                "another run is using the journal in {}; wait for it, or give this one its own --out",
                folder.display()
            ),
            locking => locking.with_context(|| format!("can't lock {}", folder.display()))?,
        }
        files::write_json(&folder.join("run.json"), &identity)
            .map_err(|error| Exit::Incomplete.unless_stated(error))?;
        let (journal, state) = Journal::open(&folder.join("journal.jsonl"))?;
        if same.is_some() {
            note(format!(
                "Resuming {}: {} cells are done.",
                folder.display(),
                state.cells.len()
            ));
        }
        let progress = Progress::new(
            plan.own_rows().len(),
            plan.cells_per_row(),
            state.cells.len(),
        );
        Ok(Run {
            folder,
            identity,
            provenance,
            progress,
            journal: Mutex::new(journal),
            state: Mutex::new(state),
            _lock: lock,
        })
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

    /// A meter that starts from all that this run may have spent so far.
    pub fn meter(self: &Arc<Self>, plan: &Plan) -> Arc<Meter> {
        let (run, state) = (self.clone(), self.state());
        Arc::new(Meter::new(
            plan.own_cap(),
            state.spent_usd + state.unanswered_usd,
            move |charge| run.emit(Event::Charge(charge)),
        ))
    }

    /// Says how to go on, where going on is what helps.
    pub fn with_advice(&self, error: anyhow::Error) -> anyhow::Error {
        let error = Exit::Incomplete.unless_stated(error);
        match Exit::of(&error) {
            exit @ (Exit::Incomplete | Exit::Interrupted) => {
                exit.because(format!("{error:#}\nThe run is incomplete, and its work is saved in {}. Run the same command again to resume.", self.folder.display()))
            }
            _ => error,
        }
    }
}
