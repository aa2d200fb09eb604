//! What earlier runs of a model really cost.

use std::collections::{BTreeMap, HashSet};

use crate::bundle::{self, Freshness};
use crate::record::Cell;
use crate::runner::Plan;
use crate::support::note;

/// Sums over earlier cells.
#[derive(Default, Clone, Copy)]
pub struct Billed {
    pub cells: f64,
    pub input_tokens: f64,
    pub output_tokens: f64,
    pub requests: f64,
    pub seconds: f64,
}

#[derive(Default)]
pub struct History {
    pub runs: Vec<String>,
    all: Billed,
    by_contestant: BTreeMap<String, Billed>,
}

impl Billed {
    /// `share` is how much of the cell today's limits would allow.
    fn add(&mut self, cell: &Cell, share: f64) {
        let millis = [
            cell.timings.prepare_ms,
            cell.timings.tool_ms,
            cell.timings.model_ms,
        ];
        self.cells += 1.0;
        self.input_tokens += share * cell.usage.input_tokens as f64;
        self.output_tokens += share * cell.usage.output_tokens as f64;
        self.requests += share * cell.usage.requests as f64;
        self.seconds += share
            * millis
                .iter()
                .map(|millis| *millis as f64 / 1e3)
                .sum::<f64>();
    }
}

impl History {
    /// The fresh live runs of the plan's model, each once however the folders nest.
    pub fn of(plan: &Plan) -> History {
        let (manifest, mut history, mut seen) =
            (&plan.round.manifest, History::default(), HashSet::new());
        let listed: Vec<_> = manifest
            .historical_sources
            .iter()
            .chain(&manifest.budget.historical_sources)
            .map(|path| plan.round.path(path))
            .collect();
        for missing in listed.iter().filter(|path| !path.is_dir()) {
            note(format!(
                "warning: the historical source {} is not a folder",
                missing.display()
            ));
        }
        for folder in std::iter::once(plan.out.join("bundles"))
            .chain(listed)
            .flat_map(|root| bundle::find(&root))
        {
            let Ok(bundle) = bundle::validate(&folder) else {
                note(format!(
                    "warning: {} is not a valid bundle, and is left out of the estimate",
                    folder.display()
                ));
                continue;
            };
            let (metadata, evaluator) = (bundle.metadata(), &manifest.evaluator);
            let same_model = metadata.model.as_ref().is_some_and(|model| {
                model.name == evaluator.model && model.stand_in == evaluator.stand_in
            });
            if metadata.freshness == Freshness::FreshLiveRun
                && same_model
                && seen.insert(metadata.run_id.clone())
            {
                history.runs.push(crate::support::files::name_of(&folder));
                // A server that never started says nothing of what one that does will cost.
                for cell in bundle
                    .record
                    .cells
                    .iter()
                    .filter(|cell| cell.usage.requests > 0)
                {
                    let is_tighter =
                        evaluator.max_cell_tokens < bundle.settings().evaluator.max_cell_tokens;
                    let by_tokens = if is_tighter {
                        evaluator.max_cell_tokens as f64 / cell.usage.tokens() as f64
                    } else {
                        1.0
                    };
                    let share = by_tokens
                        .min(f64::from(evaluator.max_steps) / cell.usage.requests as f64)
                        .min(1.0);
                    history.all.add(cell, share);
                    history
                        .by_contestant
                        .entry(cell.contestant.clone())
                        .or_default()
                        .add(cell, share);
                }
            }
        }
        history
    }

    /// This contestant's own cells, or else everyone's.
    pub fn for_contestant(&self, name: &str) -> Option<Billed> {
        self.by_contestant
            .get(name)
            .copied()
            .or(Some(self.all))
            .filter(|billed| billed.cells > 0.0)
    }
}
