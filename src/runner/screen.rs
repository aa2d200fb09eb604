//! `screen`: a run of one contestant, which keeps the rows that it misses.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::Plan;
use crate::bundle::Bundle;
use crate::config::{Api, Contestant, EvaluatorKind, Round};
use crate::evaluator;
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
            if round.abilities.is_agent {
                ask_the_model_alone(round)?;
            }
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

/// An agent always has a search, so its model's memory is tried in our own loop.
fn ask_the_model_alone(round: &mut Round) -> Result<()> {
    let settings = &mut round.manifest.evaluator;
    require!(
        settings.api() != Api::Gemini,
        "only an agent speaks `api = \"gemini\"`, and an agent always has a search; \
         screen with a round that has `use = \"gemini\"` and the same `model`"
    );
    settings.kind = Some(EvaluatorKind::Llm);
    settings.agent = None;
    settings.prompt = None;
    round.abilities = evaluator::abilities(EvaluatorKind::Llm);
    Ok(())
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
