//! Brings the unfinished work of formats 1 and 2 into today's: runs, approvals and campaigns.
//!
//! What they stored are digests, which can't be converted. So each is migrated once, by the first plan whose settings
//! give those digests by the old recipe. A run keeps its approval, its finished rows and all its charges.

mod journals;
mod recipe;

use locarena_bundle::archive;
use std::path::Path;

use anyhow::Result;
use serde_json::{Map, Value, json};

use super::approval::{self, Approved};
use super::improve::CampaignRecord;
use super::runs::{self, StoredRun};
use super::{Plan, campaign_run};
use locarena_base::record::{ScoringVersion, SpecPart};
use locarena_base::{digest, files};
use locarena_bundle::{FORMAT_VERSION, Record};

/// An old approval waits here for its plan, out of the way of newer ones.
const OLD_APPROVAL: &str = "approval-to-migrate.json";

fn is_old(stored: &Value) -> bool {
    matches!(stored["format_version"].as_u64(), Some(1 | 2))
}

/// Gives an old `run.json` or `campaign.json` today's keys. Its version and its digests stay the old ones.
pub fn reshape(stored: &mut Value) {
    let Some(fingerprint) = stored["fingerprint"].as_object().filter(|_| is_old(stored)) else {
        return;
    };
    let mut parts = Map::new();
    let mut servers = Map::new();
    for (key, value) in fingerprint {
        if let Some(part) = recipe::part_named(key) {
            parts.insert(part.into(), value.clone());
        } else if let Some(name) = key.strip_prefix("the server ") {
            servers.insert(name.into(), value.clone());
        } else if let Some(by_name) = value.as_object() {
            servers.clone_from(by_name);
        }
    }
    stored["start_identity"] = json!(servers.values().next());
    stored["begun_under"] = json!(stored["scoring_version"].as_u64().unwrap_or(1));
    stored["spec"] = json!({"parts": parts, "servers": servers});
}

/// What keeps `run` from being the plan's own, in words, whichever release began it.
pub fn changes_from(plan: &Plan, run: &StoredRun) -> Result<Vec<String>> {
    let Some(scoring) = run
        .begun_under
        .filter(|_| run.format_version < FORMAT_VERSION)
    else {
        return Ok(plan.changes_from(&run.spec));
    };
    let mut spec = recipe::spec(plan, scoring, &run.spec)?;
    // Scoring 1 read files of rows in its own way, so only the rows that it ran can be checked.
    if scoring == ScoringVersion::V1 && journals::has_only_rows_of(&run.folder, plan) {
        recipe::take_on_trust(&mut spec, &run.spec, SpecPart::Rows);
    }
    Ok(spec.changes_from(&run.spec, SpecPart::RESUME))
}

/// Migrates the plan's unsealed runs, with their sibling shards.
pub fn runs(plan: &Plan) -> Result<()> {
    for mut run in StoredRun::unsealed(plan)? {
        if run.format_version < FORMAT_VERSION && changes_from(plan, &run)?.is_empty() {
            let _lock = runs::lock(&run.folder)?;
            journals::migrate(&run, plan.cells_per_row())?;
            run.format_version = FORMAT_VERSION;
            run.spec = plan.spec.clone();
            run.write()?;
        }
    }
    Ok(())
}

/// Of two shards, the one that is not migrated yet while the other is.
pub fn left_behind<'a>(one: &'a StoredRun, other: &'a StoredRun) -> Option<&'a StoredRun> {
    let mut old = vec![one, other];
    old.retain(|run| run.format_version < FORMAT_VERSION);
    (old.len() == 1).then(|| old[0])
}

/// Fills in what the cells of an earlier release lack.
pub fn complete_cells(record: &mut Record) {
    if let Some(scoring) = record.metadata.begun_under {
        archive::complete_cells(record, scoring);
    }
}

/// Each of its trials is migrated when it is played again. What they spent counts from the start.
pub fn campaign(plan: &Plan, folder: &Path, record: &mut CampaignRecord) -> Result<()> {
    if record.format_version == FORMAT_VERSION {
        return Ok(());
    }
    let spec = recipe::spec(plan, ScoringVersion::V2, &record.spec)?;
    if !spec.changes_from(&record.spec, SpecPart::RESUME).is_empty() {
        return Ok(());
    }
    let _lock = runs::lock(folder)?;
    for run in campaign_run::runs_of(&plan.evidence(), &record.id)? {
        journals::migrate(&run, plan.cells_per_row())?;
    }
    record.format_version = FORMAT_VERSION;
    record.spec = plan.spec.clone();
    record.write(folder)
}

pub fn approval(plan: &Plan) -> Result<()> {
    let path = approval::path(plan);
    let waiting = path.with_file_name(OLD_APPROVAL);
    if let Some(mut stored) = files::read_stored(&path, FORMAT_VERSION)?.filter(is_old) {
        // The next estimate replaces that file.
        let cost_plan: Result<Value> = files::read_json(&path.with_file_name("cost-plan.json"));
        stored["rows_sha256"] = cost_plan.unwrap_or_default()["rows_sha256"].clone();
        files::write_json(&waiting, &stored)?;
        std::fs::remove_file(&path)?;
    }
    let Some(mut stored) = files::read_stored(&waiting, FORMAT_VERSION)?.filter(is_old) else {
        return Ok(());
    };
    if recipe::is_approval_of(&stored, plan) && approval::find(plan)?.is_none() {
        stored["digest"] = digest::of_value(&approval::cost_plan(plan)).into();
        stored["parts"] = json!(plan.spec.only(SpecPart::APPROVAL).parts);
        let approved: Approved = files::from_stored(&waiting, stored)?;
        approval::store(plan, approved)?;
        std::fs::remove_file(&waiting)?;
    }
    Ok(())
}
