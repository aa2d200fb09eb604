//! The verdict as one paragraph: what to use, why, and how sure that is. `accounts` lays the same out by challenger.

use super::summary;
use locarena_base::table::grouped;
use locarena_base::text::count;
use locarena_bundle::Bundle;
use locarena_bundle::verdict::{
    Accuracy, AccuracyFinding, Comparison, Cost, CostFinding, Decision, GateKind,
};

/// None under scoring version 1, which has no findings to tell of.
pub fn of(bundle: &Bundle) -> Option<String> {
    let comparisons = &bundle.findings.comparisons;
    comparisons.first()?.accuracy.as_ref()?;
    let mut sentences = vec![advice(bundle)];
    let mut doubts = Vec::new();
    let memory = bundle.findings.memory.as_ref();
    for comparison in comparisons {
        // A control is there to check the rows, and the last sentence tells what it showed.
        let is_control = memory.is_some_and(|memory| memory.control == comparison.challenger);
        let is_news = comparison.decision == Decision::PromoteChallenger
            || !comparison.failed_gates.is_empty();
        if is_control && comparisons.len() > 1 && !is_news {
            continue;
        }
        if let Some(one_call_flaw) = one_call_flaw(bundle, comparison) {
            sentences.push(one_call_flaw);
            continue;
        }
        let accuracy = comparison.accuracy.as_ref()?;
        sentences.push(result(comparison, accuracy));
        if bundle.findings.withheld.contains(&comparison.challenger) {
            sentences.push(format!(
                "A new run under these rules could promote {}",
                comparison.challenger
            ));
            continue;
        }
        doubts.extend(doubt(comparison, accuracy));
    }
    if let Some(memory) = memory
        && memory.remembered > 0
    {
        let rows = count(bundle.metadata().rows.len(), "row");
        let the = if doubts.is_empty() { "The" } else { "the" };
        doubts.push(format!(
            "{the} model named a right file first on {} of the {rows} with no tools at all",
            memory.remembered
        ));
    }
    if !doubts.is_empty() {
        sentences.push(doubts.join("; "));
    }
    let mut opening = sentences.join(". ");
    let marks = summary::marks(bundle);
    if !marks.is_empty() {
        opening += &format!(" [{}]", marks.join(", "));
    }
    Some(opening + ".")
}

/// What to use, or why this run can't say.
pub(super) fn advice(bundle: &Bundle) -> String {
    let findings = &bundle.findings;
    if !bundle.metadata().mode.may_decide() {
        return "This kind of run decides nothing".into();
    }
    if bundle.metadata().rescored.is_some() {
        return super::rescored::NEVER_PROMOTES.into();
    }
    let name = findings.recommendation();
    if findings.best_promoted().is_some() {
        return format!("Use {name}");
    }
    if findings
        .comparisons
        .iter()
        .any(|comparison| !comparison.failed_gates.is_empty())
    {
        return format!("Keep {name} for now");
    }
    format!("Keep {name}")
}

fn result(comparison: &Comparison, accuracy: &Accuracy) -> String {
    let Comparison {
        challenger, reason, ..
    } = comparison;
    if let [gate] = comparison.failed_gates.as_slice()
        && gate.gate == GateKind::OneCall
    {
        return reason.clone();
    }
    if !comparison.failed_gates.is_empty() {
        return format!("{challenger} can't be promoted, since {reason}");
    }
    findings(comparison, accuracy)
}

/// What the rows show of accuracy and cost, whatever the gates say.
pub(super) fn findings(comparison: &Comparison, accuracy: &Accuracy) -> String {
    let Comparison {
        challenger,
        incumbent,
        ..
    } = comparison;
    let mut result = match accuracy.finding {
        AccuracyFinding::Better => format!(
            "{challenger} is more accurate than {incumbent}: it answered {}",
            tally(comparison, "")
        ),
        AccuracyFinding::Worse => format!(
            "{challenger} is less accurate than {incumbent}: it answered {}",
            tally(comparison, "")
        ),
        AccuracyFinding::Same => format!(
            "{challenger} is as accurate as {incumbent}: it answered {}",
            tally(comparison, "")
        ),
        AccuracyFinding::Unsettled => {
            format!("{challenger} answered {}", tally(comparison, incumbent))
        }
    };
    if let Some(spent) = comparison.cost.as_ref().and_then(spent) {
        result += &format!(", for {spent}");
    }
    result
}

/// Such as "as well as grep on 17 of 20 rows, better on 1 and worse on 2". The commonest comes first.
pub(super) fn tally(comparison: &Comparison, incumbent: &str) -> String {
    let mut parts = vec![
        (comparison.ties, "as well", "as"),
        (comparison.wins, "better", "than"),
        (comparison.losses, "worse", "than"),
    ];
    parts.sort_by_key(|(rows, ..)| std::cmp::Reverse(*rows));
    let (most, how, than) = parts.remove(0);
    let mut tally = how.to_string();
    if !incumbent.is_empty() {
        tally += &format!(" {than} {incumbent}");
    }
    tally += &format!(" on {most} of {}", count(comparison.rows, "row"));
    parts.retain(|(rows, ..)| *rows > 0);
    for (at, (rows, how, _)) in parts.iter().enumerate() {
        let joint = if at + 1 == parts.len() { " and" } else { "," };
        tally += &format!("{joint} {how} on {rows}");
    }
    tally
}

fn spent(cost: &Cost) -> Option<String> {
    let times = format!("{:.2} times the {}", cost.ratio?, cost.basis.noun());
    Some(match cost.finding {
        CostFinding::Cheaper | CostFinding::Dearer => times,
        CostFinding::Same => format!("{times}, which is about the same"),
        CostFinding::Unsettled => format!("{times}, a gap that may be chance"),
    })
}

/// Its losses say nothing of a challenger that one call can't judge, and more rows would settle nothing.
pub(super) fn one_call_flaw(bundle: &Bundle, comparison: &Comparison) -> Option<String> {
    if comparison.decision != Decision::Review || !comparison.failed_gates.is_empty() {
        return None;
    }
    let challenger = &comparison.challenger;
    if bundle.findings.withheld.contains(challenger) {
        return None;
    }
    Some(
        bundle
            .findings
            .one_call_flaws
            .get(challenger)?
            .describe(challenger),
    )
}

/// What the rows leave open, where that stands in the way of a decision.
pub(super) fn doubt(comparison: &Comparison, accuracy: &Accuracy) -> Option<String> {
    if !comparison.failed_gates.is_empty() {
        return None;
    }
    let challenger = &comparison.challenger;
    let rows = count(comparison.rows, "row");
    let [low, high] = accuracy.interval;
    let is_cheaper = comparison
        .cost
        .as_ref()
        .is_some_and(|cost| cost.finding == CostFinding::Cheaper);
    if comparison.decision == Decision::Review
        && accuracy.finding == AccuracyFinding::Same
        && is_cheaper
    {
        return Some(format!(
            "{rows} don't show that {challenger} saves a whole tenth"
        ));
    }
    if accuracy.finding != AccuracyFinding::Unsettled {
        return None;
    }
    if low > 0.0 {
        let margin = comparison.margin;
        return Some(format!(
            "{rows} show that {challenger} is ahead, but not by the margin of {margin}"
        ));
    }
    if comparison.decision == Decision::PromoteChallenger {
        return Some(format!(
            "{rows} show that {challenger} is at most {:.2} worse, on a scale of 0 to 1",
            -low
        ));
    }
    let mut doubt = format!(
        "{rows} can't rule out that {challenger} is {:.2} worse or {high:.2} better, on a scale of 0 to 1",
        -low
    );
    if let Some(needed) = comparison.rows_to_settle {
        doubt += &format!(" (about {} rows would settle it)", grouped(needed as u64));
    }
    Some(doubt)
}
