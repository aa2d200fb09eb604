//! All that a cell's result depends on, as one digest. Two cells with the same are draws of the same experiment.
//!
//! The objective, the decision's terms and the price are not in it, since a cell is scored when it is sealed.

use std::collections::{BTreeMap, HashMap};

use anyhow::Result;
use serde_json::json;

use super::Plan;
use super::identity::FREE_MODEL_KEYS;
use super::journal::CellKey;
use super::provenance::FileDigests;
use super::source_folder::SourceFolder;
use crate::bundle::Mode;
use crate::config::{Contestant, StableSettings};
use crate::contestant::program_files;
use crate::support::{digest, secrets};

#[derive(Default)]
pub struct Inputs {
    /// The evaluator, its prompt and the limits, with the model's seed at each attempt.
    by_attempt: Vec<String>,
    by_contestant: HashMap<String, String>,
    by_row: HashMap<String, String>,
}

impl Inputs {
    pub fn of(plan: &Plan, file_digests: &mut FileDigests) -> Result<Inputs> {
        // A probe's cells are not like a round's, and the other two have none.
        if matches!(
            plan.mode,
            Mode::StabilityProbe | Mode::Judge | Mode::Rewrite
        ) {
            return Ok(Inputs::default());
        }
        let setting = setting(plan, file_digests);
        let of_attempt = |attempt: u32| {
            let seed = plan.round.model().map(|_| plan.seed_of(attempt));
            digest::of_value(&(&setting, attempt, seed))
        };
        let mut by_contestant = HashMap::new();
        // Reading a file of answers again is free.
        for contestant in plan
            .contestants
            .iter()
            .filter(|one| one.predictions.is_none())
        {
            let digest = match plan.identity_of(&contestant.name) {
                Some(identity) => identity.clone(),
                None => of_contestant(plan, contestant, file_digests)?,
            };
            by_contestant.insert(contestant.name.clone(), digest);
        }
        let rows = plan.rows.iter();
        Ok(Inputs {
            by_attempt: (1..=plan.round.manifest.attempts).map(of_attempt).collect(),
            by_contestant,
            by_row: rows
                .map(|row| (row.id.clone(), digest::of_value(row)))
                .collect(),
        })
    }

    /// None for a cell that is never reused.
    pub fn of_cell(&self, key: &CellKey) -> Option<String> {
        let attempt = self.by_attempt.get(key.attempt as usize - 1)?;
        let contestant = self.by_contestant.get(&key.contestant)?;
        let row = self.by_row.get(&key.row)?;
        Some(digest::of(format!("{attempt}{contestant}{row}")))
    }
}

fn setting(plan: &Plan, file_digests: &mut FileDigests) -> String {
    let round = &plan.round;
    let limits = &round.manifest.limits;
    let agent_programs = round
        .agent()
        .map(|agent| file_digests.of(program_files(round, &agent.program())));
    digest::of_value(&json!({
        "locarena": env!("CARGO_PKG_VERSION"),
        "scoring": crate::record::ScoringVersion::LATEST,
        "evaluator": round.manifest.evaluator.stable_digest(FREE_MODEL_KEYS),
        "agent": agent_programs,
        "prompt": plan.prompt_digest(),
        "timeouts_s": [limits.tool_timeout_s, limits.start_timeout_s, limits.setup_timeout_s],
        "history": round.manifest.repos.history,
    }))
}

/// Of its server and its companions.
pub fn of_contestant(
    plan: &Plan,
    contestant: &Contestant,
    file_digests: &mut FileDigests,
) -> Result<String> {
    let round = &plan.round;
    let mut servers = Vec::new();
    for server in std::iter::once(contestant).chain(round.companions_of(contestant)) {
        let mut source = None;
        if let Some(folder) = &server.source
            && round.path(folder).is_dir()
        {
            source = Some(
                SourceFolder::new(&round.path(folder), round, &plan.rows, &plan.out)?.digest(),
            );
        }
        servers.push(json!({
            "settings": server.stable_digest(&["flavour_of"]),
            "programs": file_digests.of(program_files(round, server)),
            "source": source,
            "variables": variables(server),
        }));
    }
    Ok(digest::of_value(&servers))
}

/// Those that it takes from the environment. A new key doesn't make it another server.
fn variables(server: &Contestant) -> BTreeMap<String, Option<String>> {
    let mut names = server.variables_read();
    names.extend(server.pass_env.iter().cloned());
    names.retain(|name| !secrets::is_secret_name(name));
    let with_value = |name: String| {
        let value = secrets::var(&name);
        (name, value)
    };
    names.into_iter().map(with_value).collect()
}
