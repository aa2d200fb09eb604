//! What sets a campaign's runs apart from ordinary ones. They share its approval and its cap.

use std::collections::HashMap;
use std::path::Path;

use anyhow::Result;

use super::journal::{self, Event, State};
use super::reuse::Earlier;
use super::run::all_runs;
use super::{Options, Plan};
use crate::bundle::{Approval, CampaignTest, Mode};
use crate::config::Round;
use crate::dataset;
use crate::record::{DatasetRecord, Row};

pub struct Part {
    /// The campaign's id.
    pub campaign: String,
    pub approval: Approval,
    /// By contestant, the digest that stands for its server. Its settings won't do, since they name a passing copy.
    pub identities: HashMap<String, String>,
    /// None for a trial on training rows, which reuses what it can and is never sealed.
    pub test: Option<CampaignTest>,
}

impl Plan {
    /// The plan of `round` on some of this plan's rows.
    pub(super) fn of_part(&self, round: Round, rows: Vec<Row>, part: Part) -> Result<Plan> {
        let mut plan = Plan {
            contestants: round.manifest.all_contestants().cloned().collect(),
            dataset: DatasetRecord {
                digest: dataset::digest_of(&rows),
                rows_selected: rows.len(),
                ..self.dataset.clone()
            },
            options: Options {
                reuse: part.test.is_none(),
                ..self.options.clone()
            },
            round,
            mode: Mode::EvaluateN,
            rows,
            shard: None,
            out: self.out.clone(),
            earlier: Earlier::default(),
            part: Some(part),
        };
        if plan.options.reuse {
            plan.earlier = Earlier::find(&plan)?;
        }
        Ok(plan)
    }

    pub(super) fn campaign(&self) -> Option<&String> {
        Some(&self.part.as_ref()?.campaign)
    }

    pub(super) fn identity_of(&self, contestant: &str) -> Option<&String> {
        self.part.as_ref()?.identities.get(contestant)
    }
}

/// The spending of all of a campaign's runs.
pub fn spending(evidence: &Path, campaign: &str) -> Result<State> {
    let mut state = State::default();
    for (folder, run) in all_runs(evidence)? {
        if run.campaign.as_deref() != Some(campaign) {
            continue;
        }
        for event in journal::events_in(&folder) {
            if matches!(event, Event::Charge(_) | Event::Step { .. }) {
                state.apply(event);
            }
        }
    }
    Ok(state)
}
