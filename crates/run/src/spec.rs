//! Works out a plan's [`Spec`], and from it the digest under which a cell can be reused.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;

use anyhow::Result;
use serde_json::{Value, json};

use super::Plan;
use super::journal::CellKey;
use super::source_folder::SourceFolder;
use locarena_base::error::require;
use locarena_base::record::{Mode, ScoringVersion, Spec, SpecPart, Work};
use locarena_base::{digest, secrets};
use locarena_config::{Contestant, Evaluator};
use locarena_host::program_files;

pub fn of(plan: &Plan) -> Result<Spec> {
    let round = &plan.round;
    let manifest = &round.manifest;
    let limits = &manifest.limits;
    let models = plan.models();
    let of_models = |part| -> Vec<_> {
        let settings = |model: &&Evaluator| model.settings_of(part);
        models.iter().map(settings).collect()
    };
    let mut programs = Programs::default();
    let mut spec = Spec::default();

    spec.set(SpecPart::Rows, &plan.dataset.digest);
    spec.set(SpecPart::Attempts, manifest.attempts);
    spec.set(SpecPart::Seed, manifest.seed);
    let agent = round.agent().map(|agent| agent.program());
    spec.set(
        SpecPart::Model,
        (of_models(SpecPart::Model), agent.as_ref().map(variables)),
    );
    spec.set(SpecPart::Endpoint, of_models(SpecPart::Endpoint));
    spec.set(
        SpecPart::Prompt,
        (plan.prompt(), of_models(SpecPart::Prompt)),
    );
    spec.set(SpecPart::Price, of_models(SpecPart::Price));
    spec.set(SpecPart::Cap, manifest.budget.max_usd);
    spec.set(SpecPart::TimeLimits, limits.timeouts());
    spec.set(SpecPart::History, manifest.repos.history);
    spec.set(
        SpecPart::Decision,
        (
            manifest.weights(),
            &manifest.decision,
            ScoringVersion::LATEST,
        ),
    );
    if plan.work == Work::Improve {
        spec.set(SpecPart::Improve, manifest.improve.digest());
    }
    let agent_programs = agent.map(|agent| programs.digests(program_files(round, &agent)));
    spec.set(
        SpecPart::Release,
        (env!("CARGO_PKG_VERSION"), agent_programs),
    );

    let mut settings = Vec::new();
    for (key, contestant) in manifest.keyed_contestants() {
        let name = &contestant.name;
        if plan.work.asks_questions() {
            // A judge reads an answer of each, and starts none.
            settings.push(json!(name));
        } else if let Some(identity) = plan.identity_of(name) {
            settings.push(json!([name, identity]));
            spec.servers.insert(name.clone(), identity.clone());
        } else if plan.work != Work::Improve || key == "challenger" {
            let mut digests = Vec::new();
            for server in round.servers_of(contestant) {
                settings.push(server.settings().into());
                digests.push(of_server(plan, &key, server, &mut programs)?);
            }
            spec.servers
                .insert(name.clone(), digest::of_value(&digests));
        }
    }
    spec.set(SpecPart::Contestants, settings);
    Ok(spec)
}

fn of_server(
    plan: &Plan,
    key: &str,
    server: &Contestant,
    programs: &mut Programs,
) -> Result<Value> {
    let round = &plan.round;
    let mut source = None;
    if let Some(folder) = &server.source {
        let folder = round.path(folder);
        require!(
            folder.is_dir(),
            round
                .source
                .complaint(&format!("{key}.source"), "`source` is not a folder")
        );
        source = Some(SourceFolder::new(&folder, round, &plan.rows, &plan.out)?.digest());
    }
    let mut files = program_files(round, server);
    files.extend(server.predictions.iter().map(|path| round.path(path)));
    Ok(json!({
    "settings": server.settings(),
    "programs": programs.digests(files),
    "source": source,
    "variables": variables(server),
    }))
}

/// Those that it takes from the environment. A new key doesn't make it another server.
fn variables(server: &Contestant) -> BTreeMap<String, String> {
    let mut variables = BTreeMap::new();
    for name in server.variables_read().iter().chain(&server.pass_env) {
        if let Some(value) = secrets::var(name)
            && !secrets::is_access_key(name, &value)
        {
            variables.insert(name.clone(), value);
        }
    }
    variables
}

/// Several contestants may run one large program, so each is read once.
#[derive(Default)]
pub struct Programs(HashMap<PathBuf, Option<String>>);

impl Programs {
    pub fn digests(&mut self, paths: Vec<PathBuf>) -> Vec<Option<String>> {
        let digest_of = |path| {
            let known = self.0.entry(path);
            known
                .or_insert_with_key(|path| digest::of_file(path).ok())
                .clone()
        };
        paths.into_iter().map(digest_of).collect()
    }
}

/// All that a cell's result depends on, as one digest. Two cells with the same are draws of the same experiment.
pub struct CellInputs {
    by_attempt: Vec<String>,
    by_contestant: BTreeMap<String, String>,
    by_row: HashMap<String, String>,
}

impl CellInputs {
    pub fn of(plan: &Plan) -> CellInputs {
        let shared = plan.spec.only(SpecPart::REUSE);
        let of_attempt = |attempt: u32| {
            let seed = plan.round.model().map(|_| plan.seed_of(attempt));
            digest::of_value(&(&shared, attempt, seed))
        };
        let mut by_contestant = plan.spec.servers.clone();
        for contestant in &plan.contestants {
            // Reading a file of answers again is free, and a probe's cells are not like a round's.
            if contestant.predictions.is_some() || plan.work.is(Mode::StabilityProbe) {
                by_contestant.remove(&contestant.name);
            }
        }
        let rows = plan.rows.iter();
        CellInputs {
            by_attempt: (1..=plan.round.manifest.attempts).map(of_attempt).collect(),
            by_contestant,
            by_row: rows
                .map(|row| (row.id.clone(), digest::of_value(row)))
                .collect(),
        }
    }

    /// None for a cell that is never reused.
    pub fn of_cell(&self, key: &CellKey) -> Option<String> {
        let attempt = self
            .by_attempt
            .get((key.attempt as usize).checked_sub(1)?)?;
        let contestant = self.by_contestant.get(&key.contestant)?;
        let row = self.by_row.get(&key.row)?;
        Some(digest::of(format!("{attempt}{contestant}{row}")))
    }
}
