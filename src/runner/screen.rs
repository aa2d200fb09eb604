//! `screen`: a run of one contestant, which keeps the rows that it misses.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::Plan;
use crate::bundle::Bundle;
use crate::config::{Contestant, Round};
use crate::record::{Keep, Outcome, Row, Screening};
use crate::support::error::require;
use crate::support::files;
use crate::verdict;

/// Flipped in the model's seed, so that no later round repeats the very attempt that chose its rows.
pub const SEED_BIT: u64 = 1 << 30;

#[derive(Debug, Clone, Default)]
pub struct Screen {
    pub keep: Keep,
    /// None while it is only estimated.
    pub output: Option<PathBuf>,
}

impl Screen {
    /// Leaves in the round only the contestant whose misses are kept.
    pub(super) fn narrow(&self, round: &mut Round) -> Result<()> {
        if self.keep == Keep::Unremembered {
            require!(
                round.model().is_some(),
                "only a model can remember rows, and this round has none; set [evaluator], or use --keep hard"
            );
            round.manifest.incumbent = Some(Contestant {
                name: "no-tools".into(),
                tools: Some(Vec::new()),
                ..Contestant::default()
            });
        }
        round.manifest.challenger = None;
        round.manifest.contestants.clear();
        Ok(())
    }
}

/// The rows that the one contestant missed. A failure of its server says nothing of a row.
pub fn missed_rows(bundle: &Bundle) -> HashSet<&str> {
    let mut missed = HashSet::new();
    for attempts in bundle.grid().by_row(0) {
        let has_failed = attempts
            .iter()
            .any(|cell| cell.outcome == Outcome::ServerFailed);
        if !has_failed && !verdict::is_found(attempts) {
            missed.insert(attempts[0].row.as_str());
        }
    }
    missed
}

pub(super) fn write_rows(plan: &Plan, keep: Keep, bundle: &Bundle, output: &Path) -> Result<()> {
    let model = plan.round.model();
    let chooser = &plan.contestants[0];
    let screening = Screening {
        keep,
        by: chooser.name.clone(),
        model: model.map(|model| model.model.clone()),
        repeatable: chooser.predictions.is_some()
            || model.is_none_or(|model| model.temperature == Some(0.0)),
    };
    let missed = missed_rows(bundle);
    let kept = plan
        .rows
        .iter()
        .filter(|row| missed.contains(row.id.as_str()));
    let marked = kept.map(|row| Row {
        screened: Some(screening.clone()),
        ..row.clone()
    });
    files::write(output, files::json_lines(marked)?)
}
