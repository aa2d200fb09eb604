//! From scored cells to aggregates and a decision. Pure: the same cells give the same [`Findings`] for ever.

mod comparison;
pub(crate) mod decision;
mod groups;
mod memory;
mod one_call;
mod ranking;
mod repeats;
mod rows;
mod stability;
mod standing;
mod statistics;

use crate::score::Measures;
use std::collections::{BTreeMap, BTreeSet};

pub use comparison::{
    Accuracy, AccuracyFinding, Comparison, Cost, CostBasis, CostFinding, Decision, Flaw, Gate,
    GateKind, Odds, SequentialPath, fewest_rows,
};
pub use decision::{CostPower, Power, Stopping, campaign, compare_on_all_rows, shown_order};
pub use groups::{Group, Groups};
pub use memory::{Memory, is_found};
pub use one_call::OneCallFlaw;
pub use ranking::Rank;
pub use rows::RowResult;
pub use stability::Stability;
pub use standing::{PASS_METRIC, Standing};
pub use statistics::{normal_quantile, student, variance};

use crate::score::mean;
use locarena_base::record::{Cell, Metric, RowRecord};
use locarena_config::DecisionRules;

/// Differences below this are rounding, and count as ties.
pub const TIE: f64 = 1e-9;

/// Every cell of a run, by row, then contestant, then attempt. The first contestant is the incumbent.
#[derive(Clone, Copy)]
pub struct Grid<'a> {
    pub rows: &'a [RowRecord],
    pub contestants: &'a [String],
    pub attempts: usize,
    /// How many more rows were selected, and left out for all.
    pub left_out: usize,
    pub cells: &'a [Cell],
}

impl<'a> Grid<'a> {
    pub fn attempts_of(self, row: usize, contestant: usize) -> &'a [Cell] {
        &self.cells[(row * self.contestants.len() + contestant) * self.attempts..][..self.attempts]
    }

    pub fn by_row(self, contestant: usize) -> impl Iterator<Item = &'a [Cell]> {
        (0..self.rows.len()).map(move |row| self.attempts_of(row, contestant))
    }

    /// Each row's cells, of all the contestants.
    pub fn whole_rows(self) -> impl Iterator<Item = &'a [Cell]> {
        self.cells.chunks(self.contestants.len() * self.attempts)
    }

    fn first_rows(self, count: usize) -> Grid<'a> {
        Grid {
            rows: &self.rows[..count],
            cells: &self.cells[..count * self.contestants.len() * self.attempts],
            ..self
        }
    }

    /// A challenger's objective less the incumbent's on one row.
    pub fn difference(self, row: usize, challenger: usize) -> Option<f64> {
        difference(self.attempts_of(row, 0), self.attempts_of(row, challenger))
    }
}

/// The row is the unit, so attempts are averaged before anything else.
pub fn row_mean(attempts: &[Cell], metric: Metric) -> Option<f64> {
    mean(attempts.iter().filter_map(|cell| cell.metric(metric)))
}

fn difference(incumbent: &[Cell], challenger: &[Cell]) -> Option<f64> {
    let difference =
        row_mean(challenger, Metric::Objective)? - row_mean(incumbent, Metric::Objective)?;
    Some(if difference.abs() < TIE {
        0.0
    } else {
        difference
    })
}

/// How a run is to be judged.
#[derive(Clone)]
pub struct Terms<'a> {
    pub measures: &'a Measures,
    pub(crate) test: &'static decision::Test,
    pub rules: &'a DecisionRules,
    pub objective: &'a BTreeMap<Metric, f64>,
    pub cost_basis: CostBasis,
    /// The contestants that are the model with no tools.
    pub controls: Vec<usize>,
    /// The contestants that are a file of answers.
    pub imported: Vec<usize>,
    /// By position: the contestants whose settings say that this round's one call can't judge them.
    pub declared_one_call_flaws: BTreeMap<usize, OneCallFlaw>,
    pub flaws: Vec<Flaw>,
    pub seed: u64,
    pub may_decide: bool,
    pub is_probe: bool,
}

pub struct Findings {
    /// In the grid's order.
    pub standings: Vec<Standing>,
    /// One for each challenger.
    pub comparisons: Vec<Comparison>,
    pub rankings: BTreeMap<Metric, Vec<Rank>>,
    pub groups: Groups,
    pub rows: Vec<RowResult>,
    pub memory: Option<Memory>,
    /// By contestant.
    pub one_call_flaws: BTreeMap<String, OneCallFlaw>,
    pub stability: Option<BTreeMap<String, Stability>>,
    /// The challengers that these rules would have promoted, had its answers all been fresh.
    pub withheld: BTreeSet<String>,
}

impl Findings {
    pub fn of(grid: Grid<'_>, terms: &Terms<'_>) -> Findings {
        Findings::decided_by(grid, terms, |at, _| decision::compare(grid, at, terms))
    }

    /// `compare` is given a challenger's position, and everyone's standing.
    pub fn decided_by(
        grid: Grid<'_>,
        terms: &Terms<'_>,
        compare: impl Fn(usize, &[Standing]) -> Comparison,
    ) -> Findings {
        let standings: Vec<Standing> = (0..grid.contestants.len())
            .map(|at| Standing::of(grid, at, terms.measures))
            .collect();

        let probe = |(at, name): (usize, &String)| {
            let cells: Vec<&Cell> = grid.by_row(at).flatten().collect();
            (name.clone(), Stability::of(&cells))
        };
        let probes = grid.contestants.iter().enumerate().map(probe);
        let mut one_call_flaws = BTreeMap::new();
        for (at, name) in grid.contestants.iter().enumerate() {
            if let Some(one_call_flaw) = OneCallFlaw::of(grid, at, terms) {
                one_call_flaws.insert(name.clone(), one_call_flaw);
            }
        }
        Findings {
            one_call_flaws,
            comparisons: (1..standings.len())
                .map(|at| compare(at, &standings))
                .collect(),
            rankings: ranking::rankings(&standings, terms.measures.metrics),
            groups: Groups::of(grid),
            memory: Memory::of(grid, terms),
            rows: (0..grid.rows.len())
                .map(|row| RowResult::of(grid, row, terms))
                .collect(),
            stability: terms.is_probe.then(|| probes.collect()),
            withheld: BTreeSet::new(),
            standings,
        }
    }

    /// Whoever tries enough rules or rows on known answers finds some that promote.
    pub fn withhold_promotions(&mut self, why: &str) {
        for comparison in &mut self.comparisons {
            if comparison.decision == Decision::PromoteChallenger {
                comparison.decision = Decision::Review;
                comparison.reason += &format!(", but {why}");
                self.withheld.insert(comparison.challenger.clone());
            }
        }
    }

    /// The comparison of the best challenger that was promoted. One that is more accurate comes before one
    /// that is only cheaper.
    pub fn best_promoted(&self) -> Option<&Comparison> {
        let merit = |comparison: &Comparison| {
            let is_better = comparison
                .accuracy
                .as_ref()
                .is_none_or(|accuracy| accuracy.finding == AccuracyFinding::Better);
            let gain = if is_better {
                comparison.mean_difference
            } else {
                None
            };
            (gain, comparison.cost_ratio.map(|ratio| -ratio))
        };
        let promoted = self
            .comparisons
            .iter()
            .filter(|comparison| comparison.decision == Decision::PromoteChallenger);
        promoted.reduce(|best, other| {
            if merit(other) > merit(best) {
                other
            } else {
                best
            }
        })
    }

    /// The best challenger that is proven, or else the incumbent.
    pub fn recommendation(&self) -> &str {
        self.best_promoted()
            .map_or(&self.standings[0].name, |best| &best.challenger)
    }

    /// The challenger that is likeliest to be worth having. A failed gate leaves one out, whatever its odds.
    pub fn likeliest(&self) -> Option<(&Comparison, Odds)> {
        // Of equals, the last is taken.
        let backwards = self.comparisons.iter().rev();
        backwards
            .filter(|comparison| comparison.failed_gates.is_empty())
            .filter_map(|comparison| Some((comparison, comparison.odds?)))
            .max_by(|(_, one), (_, other)| one.worth_it.total_cmp(&other.worth_it))
    }

    /// What to use where nothing is proven.
    pub fn best_bet(&self) -> &str {
        match self.likeliest() {
            Some((comparison, odds)) if odds.worth_it > 0.5 => &comparison.challenger,
            _ => &self.standings[0].name,
        }
    }

    /// That of `[challenger]`.
    pub fn decision(&self) -> Decision {
        self.comparisons
            .first()
            .map_or(Decision::Withheld, |comparison| comparison.decision)
    }
}
