//! What must hold before a round's numbers may decide anything.

use std::collections::{BTreeMap, BTreeSet};

use super::cost::total_ratio;
use super::paired::PairedRows;
use crate::verdict::comparison::{Decision, Gate, GateKind};
use crate::verdict::{Grid, OneCallFlaw, TIE, Terms};
use locarena_base::record::{Cause, Keep, Outcome};

/// `grid` holds only the rows that this challenger's verdict stands on, of the round's `all_rows`.
pub fn failed(
    grid: Grid<'_>,
    all_rows: usize,
    at: usize,
    paired: &PairedRows,
    terms: &Terms<'_>,
) -> Vec<Gate> {
    let challenger = &grid.contestants[at];
    let mut gates = server_failures(grid, 0);
    gates.extend(server_failures(grid, at));
    for flaw in &terms.flaws {
        let whose = flaw.contestant.unwrap_or(at);
        if whose == 0 || whose == at {
            gates.push(Gate {
                gate: flaw.gate,
                contestant: grid.contestants[whose].clone(),
                reason: flaw.reason.clone(),
            });
        }
    }
    let mut fail = |gate: GateKind, reason: String| {
        gates.push(Gate {
            gate,
            contestant: challenger.clone(),
            reason,
        })
    };

    if let Some(ratio) = total_ratio(&paired.costs)
        && let Some(most) = terms.rules.max_cost_ratio
        && ratio > most + TIE
    {
        let what = terms.cost_basis.noun();
        fail(
            GateKind::CostRatio,
            format!("{challenger} took {ratio:.2} times the {what}, and max_cost_ratio is {most}"),
        );
    }
    if let Some(chooser) = unfair_chooser(grid, challenger) {
        let reason = format!(
            "the rows were kept because {chooser} missed them, and with no model, or at a temperature of 0, it misses them every time"
        );
        fail(GateKind::RowSelection, reason);
    }
    if let Some(name) = never_heard(grid, 0).or(never_heard(grid, at)) {
        let reason = format!(
            "no request for {name} fitted the model's context window, so nothing was measured"
        );
        fail(GateKind::NoReplies, reason);
    } else if never_answered(grid, 0) && never_answered(grid, at) {
        let incumbent = &grid.contestants[0];
        let reason = format!(
            "neither {incumbent} nor {challenger} gave any answer, so nothing was measured"
        );
        fail(GateKind::NoReplies, reason);
    }
    let selected = all_rows + grid.left_out;
    if is_over_a_tenth(grid.left_out, selected) {
        let reason = format!(
            "{} of {selected} rows were left out, which is over 10%",
            grid.left_out
        );
        fail(GateKind::RowsLeftOut, reason);
    }
    if paired.differences.is_empty() {
        fail(
            GateKind::NoObjective,
            "no row has any of the objective's metrics".into(),
        );
    }
    gates.extend(unjudged_loser(grid, at, paired.decision(), terms));
    gates
}

/// One call understates some servers. Such a server's win stands, but its loss decides nothing.
fn unjudged_loser(
    grid: Grid<'_>,
    at: usize,
    decision: Decision,
    terms: &Terms<'_>,
) -> Option<Gate> {
    let (loser, one_call_flaw) = match decision {
        Decision::Reject => (at, OneCallFlaw::of(grid, at, terms)?),
        // An incumbent that merely finds nothing may be broken, and its repair must be able to win.
        Decision::PromoteChallenger => (0, *terms.declared_one_call_flaws.get(&0)?),
        Decision::Review | Decision::Withheld => return None,
    };
    let name = &grid.contestants[loser];
    Some(Gate {
        gate: GateKind::OneCall,
        contestant: name.clone(),
        reason: one_call_flaw.describe(name),
    })
}

/// The contestant's name, if the model refused the very first request of all its cells.
fn never_heard(grid: Grid<'_>, at: usize) -> Option<&str> {
    let mut cells = grid.by_row(at).flatten().peekable();
    cells.peek()?;
    let all_refused =
        cells.all(|cell| cell.cause == Some(Cause::ContextLimit) && cell.usage.requests == 0);
    all_refused.then_some(&grid.contestants[at])
}

fn never_answered(grid: Grid<'_>, at: usize) -> bool {
    let mut cells = grid.by_row(at).flatten().peekable();
    cells.peek().is_some() && cells.all(|cell| cell.outcome == Outcome::NoAnswer)
}

/// A fresh attempt undoes the bad luck that got a row kept. It can't where every attempt is the same, and then
/// any server that merely differs would win.
fn unfair_chooser<'a>(grid: Grid<'a>, challenger: &str) -> Option<&'a str> {
    let mut screenings = grid.rows.iter().filter_map(|row| row.screened.as_ref());
    let unfair = screenings.find(|screening| {
        screening.keep == Keep::Hard && screening.repeatable && screening.by != challenger
    });
    Some(&unfair?.by)
}

/// Past a tenth, a result says more about what went wrong than about search.
pub fn is_over_a_tenth(part: usize, whole: usize) -> bool {
    10 * part > whole
}

/// Each server answers for its own failures, in whichever contestant's cells it ran.
fn server_failures(grid: Grid<'_>, at: usize) -> Vec<Gate> {
    let contestant = &grid.contestants[at];
    let mut failures = BTreeMap::<&String, usize>::new();
    let mut retried = BTreeSet::new();
    for cell in grid.by_row(at).flatten() {
        for server in cell.failed_servers() {
            *failures.entry(server).or_default() += 1;
        }
        retried.extend(&cell.failed_before);
    }
    let cells = grid.rows.len() * grid.attempts;
    let mut gates = Vec::new();
    for (name, failed) in failures {
        if is_over_a_tenth(failed, cells) {
            let whose = if name == contestant {
                ""
            } else {
                &format!(" beside {contestant}")
            };
            let when = if retried.contains(name) {
                ", in this run or an earlier one"
            } else {
                ""
            };
            gates.push(Gate {
                gate: GateKind::ServerFailures,
                contestant: name.clone(),
                reason: format!(
                    "{name}'s server failed in {failed} of {cells} cells{whose}{when}, which is over 10%"
                ),
            });
        }
    }
    gates
}
