//! `run.json`: what a run is, so that the same command finds it again.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::shard::Shard;
use super::{Plan, journal};
use crate::bundle::{Approval, Mode, Provenance};
use crate::config::{History, StableSettings};
use crate::record::{SandboxKind, ScoringVersion};
use crate::support::error::require;
use crate::support::{digest, files};

/// Of `run.json` with its journal, and of `approval.json`.
pub const STORED_VERSION: u32 = 2;

/// These may change in the middle of a run. The prompt has a digest of its own.
pub const FREE_MODEL_KEYS: &[&str] = &[
    "use",
    "api_key_env",
    "price",
    "max_retries",
    "faults",
    "request_timeout_s",
    "requests_per_minute",
    "tokens_per_minute",
    "prompt",
    "prompt_file",
    "examples",
];

#[derive(Clone, Serialize, Deserialize)]
pub struct Identity {
    pub format_version: u32,
    pub scoring_version: ScoringVersion,
    pub run_id: String,
    pub created_at: String,
    pub mode: Mode,
    pub shard: Option<Shard>,
    pub fingerprint: Fingerprint,
    pub approval: Approval,
    /// The weakest that any of its servers has had so far.
    #[serde(default)]
    pub sandbox: SandboxKind,
    #[serde(default)]
    pub could_see_fix: BTreeSet<String>,
    /// The id of the campaign that it is a part of.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub campaign: Option<String>,
}

/// A digest for each thing whose change would change the answers.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Fingerprint {
    attempts_and_seed: String,
    contestants: String,
    dataset: String,
    decision: String,
    #[serde(default, skip_serializing_if = "History::is_none")]
    history: History,
    /// Only a campaign has it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    improve: Option<String>,
    model: String,
    prompt: String,
    /// By contestant.
    servers: BTreeMap<String, String>,
    time_limits: String,
}

impl Identity {
    pub fn new(plan: &Plan, fingerprint: Fingerprint, approval: Approval) -> Identity {
        Identity {
            format_version: STORED_VERSION,
            scoring_version: ScoringVersion::LATEST,
            run_id: hex::encode(rand::random::<[u8; 16]>()),
            created_at: format!("{:.0}", jiff::Timestamp::now()),
            mode: plan.mode,
            shard: plan.shard,
            fingerprint,
            approval,
            sandbox: SandboxKind::Bubblewrap,
            could_see_fix: BTreeSet::new(),
            campaign: plan.campaign().cloned(),
        }
    }

    /// None if `folder` holds no run. One that can't be read may have been paid for, so it is never passed over.
    pub fn read(folder: &Path) -> Result<Option<Identity>> {
        let path = folder.join("run.json");
        let Some(mut stored) = files::read_stored(&path, STORED_VERSION)? else {
            require!(
                !folder.join(journal::FILE).exists(),
                "{} is missing beside its journal; restore it, or delete that run's folder",
                path.display()
            );
            return Ok(None);
        };
        if stored["format_version"] == 1
            && let Some(old) = stored["fingerprint"].as_object()
        {
            stored["fingerprint"] = with_stable_keys(old);
            stored["format_version"] = 2.into();
            stored["scoring_version"] = 1.into();
        }
        files::from_stored(&path, stored).map(Some)
    }

    pub fn write(&self, folder: &Path) -> Result<()> {
        files::write_json(&folder.join("run.json"), self)
    }
}

/// Version 1 had the same digests, under the words that it showed for them.
fn with_stable_keys(old: &Map<String, Value>) -> Value {
    let mut servers = Map::new();
    for (key, digest) in old {
        if let Some(name) = key.strip_prefix("the server ") {
            servers.insert(name.into(), digest.clone());
        }
    }
    json!({
        "attempts_and_seed": old.get("the attempts or the seed"),
        "contestants": old.get("the contestants"),
        "dataset": old.get("the dataset"),
        "decision": old.get("the decision's terms"),
        "model": old.get("the model or its limits"),
        "prompt": old.get("the prompt"),
        "servers": servers,
        "time_limits": old.get("the time limits"),
    })
}

impl Fingerprint {
    /// `parent` is the digest of the bundle that is being judged, if one is.
    ///
    /// Stored runs are found by these digests, so what goes into each must never change.
    pub fn of(plan: &Plan, provenance: &Provenance, parent: &str) -> Fingerprint {
        let manifest = &plan.round.manifest;
        let limits = &manifest.limits;
        let models = plan.models();
        let settings: Vec<String> = models
            .iter()
            .map(|model| model.stable_digest(FREE_MODEL_KEYS))
            .collect();
        // Each of a rewrite's replies is kept under its own question, whatever the other rows are.
        if plan.mode == Mode::Rewrite {
            return Fingerprint {
                attempts_and_seed: digest::of_value(&manifest.seed),
                model: digest::of_value(&settings),
                ..Fingerprint::default()
            };
        }
        let prompts: Vec<_> = models.iter().map(|model| &model.prompt).collect();
        let names: Vec<&String> = plan
            .contestants
            .iter()
            .map(|contestant| &contestant.name)
            .collect();
        let mut servers = provenance.contestant_sha256.clone();
        if plan.mode == Mode::Judge {
            servers.clear();
        }
        Fingerprint {
            attempts_and_seed: digest::of_value(&(manifest.attempts, manifest.seed)),
            contestants: digest::of_value(&names),
            dataset: digest::of_value(&(&plan.dataset.digest, parent)),
            decision: digest::of_value(&(
                &manifest.objective,
                manifest.decision.stable_json(),
                ScoringVersion::LATEST,
            )),
            history: manifest.repos.history,
            improve: (plan.mode == Mode::Improve).then(|| manifest.improve.digest()),
            model: digest::of_value(&settings),
            prompt: digest::of_value(&(plan.prompt_digest(), prompts)),
            servers,
            time_limits: digest::of_value(&[
                limits.tool_timeout_s,
                limits.start_timeout_s,
                limits.setup_timeout_s,
            ]),
        }
    }

    /// What differs from `other`, in words.
    pub fn changes_from(&self, other: &Fingerprint) -> Vec<String> {
        let mut changes = Vec::new();
        let mut compare = |words: &str, own: &String, theirs: Option<&String>| {
            if Some(own) != theirs {
                changes.push(words.to_string());
            }
        };
        compare(
            "the attempts or the seed",
            &self.attempts_and_seed,
            Some(&other.attempts_and_seed),
        );
        compare(
            "the contestants",
            &self.contestants,
            Some(&other.contestants),
        );
        compare("the dataset", &self.dataset, Some(&other.dataset));
        compare(
            "the decision's terms",
            &self.decision,
            Some(&other.decision),
        );
        compare("the model or its limits", &self.model, Some(&other.model));
        compare("the prompt", &self.prompt, Some(&other.prompt));
        for (name, digest) in &self.servers {
            compare(
                &format!("the server {name}"),
                digest,
                other.servers.get(name),
            );
        }
        compare(
            "the time limits",
            &self.time_limits,
            Some(&other.time_limits),
        );
        if self.history != other.history {
            changes.push("the snapshots' history".into());
        }
        if self.improve != other.improve {
            changes.push("[improve]".into());
        }
        changes
    }
}
