//! A run's record under other rules than it ran with.

use super::archive;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{FORMAT_VERSION, Freshness, Metadata, Parent, Record};
use locarena_base::record::ScoringVersion;
use locarena_config::{Manifest, default_objective};

/// What a rescored bundle remembers of its run.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Rescored {
    /// The version whose prompt, gold and graph made the cells.
    pub ran_under: ScoringVersion,
    pub freshness: Freshness,
}

impl Metadata {
    /// The scoring version that the cells were made under, whichever scores them now.
    pub fn ran_under(&self) -> ScoringVersion {
        self.rescored
            .map_or(self.scoring_version, |rescored| rescored.ran_under)
    }

    /// The freshness that the run itself had.
    pub fn run_freshness(&self) -> Freshness {
        self.rescored
            .map_or(self.freshness, |rescored| rescored.freshness)
    }

    /// A sequential test ended the run before its last row.
    pub fn stopped_early(&self) -> bool {
        self.rows.len() + self.unevaluable.len() < self.dataset.rows_selected
    }

    pub(super) fn check_rescoring(&self) -> Result<()> {
        if self.rescored.is_none() {
            return Ok(());
        }
        ensure!(
            self.format_version >= 2 && self.parent.is_some(),
            "it is rescored, but names no parent or has format version 1"
        );
        ensure!(
            self.freshness == Freshness::Archive,
            "it is rescored, so its freshness must be `archive`"
        );
        ensure!(
            self.ran_under() <= self.scoring_version,
            "it is rescored by an older version than it ran under"
        );
        Ok(())
    }
}

impl Record {
    /// The same cells under today's scoring, and under the manifest's objective and decision if there is one.
    /// All else stays as it was run.
    pub fn rescored(mut self, manifest: Option<&Manifest>, parent: Parent) -> Result<Record> {
        let own = &self.round.settings;
        let kind = own.evaluator.kind;
        let (objective, mut rules) = match manifest {
            Some(manifest) => (
                json!(manifest.objective_for(kind)),
                manifest.decision.clone(),
            ),
            None if archive::has_old_default_objective(&self) => {
                (json!(default_objective(kind)), own.decision.clone())
            }
            None => (json!(own.objective), own.decision.clone()),
        };
        let metadata = &mut self.metadata;
        // Rows that end where a test chose to stop would mislead a test for a fixed number of them.
        rules.sequential |= metadata.stopped_early();
        rules.sequential &= metadata.mode.may_decide();

        let mut settings = self.round.json;
        settings["scoring"] = json!(ScoringVersion::LATEST);
        settings["objective"] = objective;
        settings["decision"] = json!(rules);
        self.round = settings.try_into()?;

        metadata.rescored = Some(Rescored {
            ran_under: metadata.ran_under(),
            freshness: metadata.run_freshness(),
        });
        metadata.parent = Some(parent);
        metadata.freshness = Freshness::Archive;
        metadata.format_version = FORMAT_VERSION;
        metadata.scoring_version = ScoringVersion::LATEST;
        metadata.provenance.config_sha256 = self.round.digest();
        let ran_under = metadata.ran_under();
        archive::complete_cells(&mut self, ran_under);
        self.drop_symbols_of_paths_only_servers();
        Ok(self)
    }
}
