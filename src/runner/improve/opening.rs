//! Finds the campaign to resume, or begins a new one. All that can be wrong for free is found here.

use std::collections::HashSet;
use std::path::PathBuf;

use anyhow::Result;

use super::Campaign;
use super::ledger::Ledger;
use super::propose::Proposer;
use super::record::CampaignRecord;
use super::split::Split;
use super::subject::Subject;
use super::versions::Versions;
use crate::config::Contestant;
use crate::contestant::{self, Sandbox};
use crate::estimate::Workload;
use crate::record::{Row, SandboxKind};
use crate::runner::identity::{Fingerprint, STORED_VERSION};
use crate::runner::provenance::{self, FileDigests};
use crate::runner::{Plan, approval, inputs, run};
use crate::support::text::{count, word};
use crate::support::{files, note};

/// What tells one campaign from another.
struct Identity {
    fingerprint: Fingerprint,
    /// Of the starting challenger, as an ordinary run has it, so that their cells are the same.
    start: String,
}

impl Identity {
    fn of(plan: &Plan, subject: &Subject) -> Result<Identity> {
        let mut file_digests = FileDigests::default();
        let start = inputs::of_contestant(plan, &subject.challenger, &mut file_digests)?;
        let mut provenance = provenance::of(plan, &mut file_digests)?;
        // The other contestants have no part in it.
        provenance.contestant_sha256 = [(subject.challenger.name.clone(), start.clone())].into();
        let fingerprint = Fingerprint::of(plan, &provenance, "");
        Ok(Identity { fingerprint, start })
    }

    fn unfinished_campaign(&self, plan: &Plan) -> Result<Option<(PathBuf, CampaignRecord)>> {
        let mut campaigns = unfinished_campaigns(plan)?.into_iter();
        Ok(campaigns.rfind(|(_, record)| record.fingerprint == self.fingerprint))
    }
}

fn unfinished_campaigns(plan: &Plan) -> Result<Vec<(PathBuf, CampaignRecord)>> {
    let mut campaigns = CampaignRecord::all_in(&plan.evidence())?;
    campaigns.retain(|(_, record)| record.conclusion.is_none());
    Ok(campaigns)
}

fn new_split(plan: &Plan, ledger: &Ledger) -> Result<Split> {
    let manifest = &plan.round.manifest;
    Split::new(&plan.rows, manifest.improve.held_out, manifest.seed, ledger)
}

/// The most that a campaign runs: no candidate is dropped, and no cell is reused.
pub fn workload(plan: &Plan) -> Result<Workload<'_>> {
    let subject = Subject::of(plan)?;
    let split = match Identity::of(plan, &subject)?.unfinished_campaign(plan)? {
        Some((_, record)) => record.split,
        None => new_split(plan, &Ledger::open(&plan.out)?)?,
    };
    let manifest = &plan.round.manifest;
    let attempts = manifest.attempts as usize;
    let on_training_row = attempts * (1 + manifest.improve.generations_to_run() as usize);
    let on_held_out_row = attempts * 2;
    let cells = split.training.len() * on_training_row + split.held_out.len() * on_held_out_row;
    let held_out: HashSet<String> = split.held_out.into_iter().collect();
    let cells_to_run = move |row: &Row, contestant: &Contestant| {
        if contestant.name != subject.challenger.name {
            return 0;
        }
        if held_out.contains(&row.id) {
            return on_held_out_row;
        }
        on_training_row
    };
    Ok(Workload {
        cells,
        cells_to_run: Box::new(cells_to_run),
        ..plan.workload()
    })
}

impl Campaign {
    pub(super) fn open(plan: Plan) -> Result<Campaign> {
        let subject = Subject::of(&plan)?;
        contestant::check_launchable(&plan.round, "challenger", &subject.challenger)?;
        contestant::check_agent_launchable(&plan.round)?;
        let proposer = Proposer::of(&plan, &subject)?;
        let approval = approval::require(&plan)?;
        plan.check_keys()?;
        let identity = Identity::of(&plan, &subject)?;

        let mut ledger = Ledger::open(&plan.out)?;
        let (folder, mut record) = match identity.unfinished_campaign(&plan)? {
            Some((folder, record)) => {
                let done = count(record.generations.len(), "generation");
                note(format!("Resuming {}, after {done}.", folder.display()));
                (folder, record)
            }
            None => begin(&plan, &subject, identity.fingerprint, &ledger)?,
        };
        let lock = run::lock(&folder)?;
        if let Some(sandbox) = proposer.sandbox() {
            // It is only as confined as in the least confined of its sittings.
            let so_far = record.proposer_sandbox.unwrap_or(sandbox);
            record.proposer_sandbox = Some(so_far.min(sandbox));
        }
        ledger.record_training(&record.id, &record.split.training)?;
        record.write(&folder)?;
        drop(ledger);

        let campaign = Campaign {
            versions: Versions::open(&folder)?,
            start_identity: identity.start,
            plan,
            subject,
            proposer,
            approval,
            folder,
            record,
            _lock: lock,
        };
        campaign.announce()?;
        Ok(campaign)
    }

    fn announce(&self) -> Result<()> {
        let split = &self.record.split;
        note(format!(
            "Split by {}: {} to train on, and {} held out.",
            word(&split.by),
            count(split.training.len(), "row"),
            split.held_out.len()
        ));
        let round = &self.plan.round;
        let start = self
            .subject
            .running_from(round, &self.versions.folder_of(0));
        let sandbox = Sandbox::of(
            &round.with_contestants(vec![start]),
            &self.plan.rows,
            &self.plan.out,
        )?;
        for notice in sandbox.notices() {
            note(format!("warning: {notice}"));
        }
        if self.proposer.sandbox() == Some(SandboxKind::None) {
            note(
                "warning: the proposer runs without a sandbox, so it can read the held-out rows and write to your \
                 source; set mode = \"require\" under [sandbox] to refuse such a campaign",
            );
        }
        self.warn_of_a_weak_test()
    }
}

fn begin(
    plan: &Plan,
    subject: &Subject,
    fingerprint: Fingerprint,
    ledger: &Ledger,
) -> Result<(PathBuf, CampaignRecord)> {
    let split = new_split(plan, ledger)?;
    if let Some((folder, latest)) = unfinished_campaigns(plan)?.last() {
        note(format!(
            "Starting a new campaign: {} changed since the unfinished one in {}.",
            fingerprint.changes_from(&latest.fingerprint).join(" and "),
            folder.display()
        ));
    }
    let folder = run::next_folder(&plan.evidence().join("campaigns"));
    let versions = Versions::open(&folder)?;
    let copied = versions.add(0, subject, &subject.root);
    copied.inspect_err(|_| files::remove_tree(&folder))?;
    let record = CampaignRecord {
        format_version: STORED_VERSION,
        id: hex::encode(rand::random::<[u8; 16]>()),
        created_at: format!("{:.0}", jiff::Timestamp::now()),
        fingerprint,
        challenger: subject.challenger.name.clone(),
        split,
        proposer_sandbox: None,
        start_tree: versions.tree_of(0, subject)?,
        start_score: None,
        generations: Vec::new(),
        conclusion: None,
    };
    Ok((folder, record))
}
