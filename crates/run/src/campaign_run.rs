//! What sets a campaign's runs apart from ordinary ones. They share its approval and its cap.

use std::collections::HashMap;
use std::path::Path;

use anyhow::Result;

use super::journal::{self, Event, State};
use super::runs::StoredRun;
use locarena_bundle::{Approval, CampaignTest};

pub struct CampaignRun {
    /// The campaign's.
    pub id: String,
    pub approval: Approval,
    /// By contestant, the digest that stands for its server. Its settings won't do, since they name a passing copy.
    pub identities: HashMap<String, String>,
    /// None for a trial on training rows, which reuses what it can and is never sealed.
    pub test: Option<CampaignTest>,
}

pub fn runs_of(evidence: &Path, campaign: &str) -> Result<Vec<StoredRun>> {
    let mut runs = StoredRun::all_in(evidence)?;
    runs.retain(|run| run.campaign.as_deref() == Some(campaign));
    Ok(runs)
}

/// The spending of all of a campaign's runs.
pub fn spending(evidence: &Path, campaign: &str) -> Result<State> {
    let mut state = State::default();
    for run in runs_of(evidence, campaign)? {
        for event in journal::events_in(&run.folder) {
            if matches!(event, Event::Charge(_) | Event::Step { .. }) {
                state.apply(event);
            }
        }
    }
    Ok(state)
}
