//! Scoring 1, as it differs from today's. Bundles are checked against this, so no number here may change.

mod decision;
mod sequential;
mod sign_flips;

use std::collections::BTreeMap;

use crate::score::{Measures, Ranking};
use crate::verdict::{Findings, Grid, Terms};
use crate::{Record, Rules};
use locarena_base::record::{Cell, Metric, Miss};

/// Later metrics follow these in [`Metric::ALL`].
const METRIC_COUNT: usize = 28;

pub const DEFAULT_OBJECTIVE: [(Metric, f64); 3] = [
    (Metric::AveragePrecision, 0.7),
    (Metric::Proximity, 0.2),
    (Metric::Efficiency, 0.1),
];

pub const RULES: Rules = Rules {
    measures: &Measures {
        metrics: Metric::ALL.split_at(METRIC_COUNT).0,
        misses: &[
            Miss::NeverShown,
            Miss::PassedOver,
            Miss::CutShort,
            Miss::Unknown,
        ],
        measure,
        miss,
    },
    findings,
    stop: sequential::stop,
    promotes_on_reuse: true,
};

/// A constructor is not its class.
fn measure(metric: Metric, cell: &Cell, unused_tokens: Option<f64>) -> Option<f64> {
    let rank = match metric {
        Metric::SymbolAccAt1 => 1,
        Metric::SymbolAccAt3 => 3,
        Metric::SymbolAccAt5 => 5,
        Metric::SymbolAccAt10 => 10,
        _ => return (Measures::TODAY.measure)(metric, cell, unused_tokens),
    };
    let placed = &cell.placed;
    let symbols = Ranking::of_symbols(placed.symbols.as_ref()?, placed.gold_symbols.as_ref()?)?;
    Some(symbols.accuracy(rank))
}

/// A server misses even when it is not asked.
fn miss(cell: &Cell, gold: usize) -> Miss {
    match (Measures::TODAY.miss)(cell, gold) {
        Miss::NotAsked => Miss::NeverShown,
        other => other,
    }
}

/// Rows are won on the whole objective, tokens included, and no control shows what the model remembers.
fn findings(grid: Grid<'_>, terms: &Terms<'_>) -> Findings {
    let terms = Terms {
        objective: &BTreeMap::new(),
        controls: Vec::new(),
        ..terms.clone()
    };
    Findings::decided_by(grid, &terms, |at, standings| {
        decision::compare(grid, at, standings, &terms)
    })
}

/// There were no companions and no agents, so every valid call went to the contestant's own server.
pub fn count_own_calls(record: &mut Record) {
    let entrants = record.round.settings.entrants();
    for entrant in entrants.filter(|entrant| !entrant.offers_no_tools()) {
        for cell in &mut record.cells {
            if cell.has_model && cell.contestant == entrant.name {
                let valid_calls = cell.tool_calls.saturating_sub(cell.invalid_calls);
                cell.own_calls.get_or_insert(valid_calls);
            }
        }
    }
}
