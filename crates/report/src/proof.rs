//! What the rows prove of a challenger, and what would prove more.

use locarena_base::table::grouped;
use locarena_base::text::{count, word};
use locarena_bundle::Bundle;
use locarena_bundle::verdict::{
    Accuracy, AccuracyFinding, Comparison, Cost, CostFinding, Decision,
};

/// The decision in plain words, without a full stop.
pub fn meaning(bundle: &Bundle, comparison: &Comparison) -> String {
    let Comparison {
        challenger, reason, ..
    } = comparison;
    let is_worth_it = comparison.odds.map(|odds| odds.worth_it > 0.5);
    match comparison.decision {
        Decision::Withheld => "this kind of run is only a trial".into(),
        // A test finds a gap of any size, and the bet asks whether it matters.
        Decision::PromoteChallenger if is_worth_it == Some(false) => {
            format!("proven, since {reason}, though probably by too little to matter")
        }
        Decision::Reject if is_worth_it == Some(true) => {
            format!(
                "proven, since {reason}, though probably within the `tolerance` that you allow a cheaper tool"
            )
        }
        Decision::PromoteChallenger | Decision::Reject => format!("proven, since {reason}"),
        Decision::Review if !comparison.failed_gates.is_empty() => {
            format!("not proven, since {reason}")
        }
        Decision::Review if bundle.findings.withheld.contains(challenger) => {
            format!("not proven: {reason}. A fresh run could prove it")
        }
        Decision::Review => match one_call_flaw(bundle, comparison) {
            Some(flaw) => format!("not proven, since {flaw}"),
            None => format!("not proven{}", what_would_prove_it(bundle, comparison)),
        },
    }
}

fn what_would_prove_it(bundle: &Bundle, comparison: &Comparison) -> String {
    let is_known = bundle.metadata().rescored.is_some() || !bundle.reused_runs().is_empty();
    let fresh = if is_known { " fresh" } else { "" };
    let about = |rows: usize| format!(". About {}{fresh} rows would", grouped(rows as u64));
    let is_likely = comparison.odds.is_some_and(|odds| odds.worth_it > 0.5);
    match (comparison.rows_to_promote, comparison.rows_to_settle) {
        (Some(rows), settle) if is_likely || settle.is_none() => {
            format!("{} prove it, if it is as good as it seems", about(rows))
        }
        (_, Some(rows)) => format!("{} settle whether it is as accurate", about(rows)),
        (_, None) => format!(": {}", comparison.reason),
    }
}

/// Its losses say nothing of a challenger that one call can't judge, and more rows would settle nothing.
pub fn one_call_flaw(bundle: &Bundle, comparison: &Comparison) -> Option<String> {
    let challenger = &comparison.challenger;
    let is_open =
        comparison.decision == Decision::Review && !bundle.findings.withheld.contains(challenger);
    let flaw = bundle.findings.one_call_flaws.get(challenger)?;
    (is_open && comparison.failed_gates.is_empty()).then(|| flaw.describe(challenger))
}

/// Such as "as well as grep on 17 of 20 rows, better on 1 and worse on 2". The commonest comes first.
pub fn tally(comparison: &Comparison, incumbent: &str) -> String {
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

/// What the rows show of accuracy and cost, whatever the gates say.
pub fn findings(comparison: &Comparison, accuracy: &Accuracy) -> String {
    let Comparison {
        challenger,
        incumbent,
        ..
    } = comparison;
    let found = |how: &str| {
        format!(
            "{challenger} is {how} {incumbent}: it answered {}",
            tally(comparison, "")
        )
    };
    let mut result = match accuracy.finding {
        AccuracyFinding::Better => found("more accurate than"),
        AccuracyFinding::Worse => found("less accurate than"),
        AccuracyFinding::Same => found("as accurate as"),
        AccuracyFinding::Unsettled => {
            format!("{challenger} answered {}", tally(comparison, incumbent))
        }
    };
    if let Some(spent) = comparison.cost.as_ref().and_then(spent) {
        result += &format!(", for {spent}");
    }
    result
}

fn spent(cost: &Cost) -> Option<String> {
    let times = format!(
        "typically {:.2} times the {}",
        cost.ratio?,
        cost.basis.noun()
    );
    Some(match cost.finding {
        CostFinding::Cheaper | CostFinding::Dearer => times,
        CostFinding::Same => format!("{times}, which is about the same"),
        CostFinding::Unsettled => format!("{times}, a gap that may be chance"),
    })
}

/// The finding on cost, with its figures.
pub fn cost(cost: &Cost) -> Option<String> {
    let finding = word(&cost.finding);
    let mut times = format!("{:.2} times the {}", cost.ratio?, cost.basis.noun());
    if let Some([low, high]) = cost.interval {
        times += &format!(" (probably {low:.2} to {high:.2})");
    }
    Some(match cost.total_ratio {
        Some(total) => format!("{finding}. Typically {times}, and {total:.2} in total"),
        None => format!("{finding}. {times}"),
    })
}

pub fn runaway(cost: &Cost) -> Option<String> {
    let tasks = cost.runaway_one_in?;
    Some(format!(
        "These rows could have missed a runaway cost that strikes 1 task in {tasks}"
    ))
}

/// The differences in accuracy that the rows leave open.
pub fn range(comparison: &Comparison) -> String {
    let [low, high] = comparison.interval;
    if low > 0.0 {
        return format!("{low:.2} to {high:.2} better");
    }
    if high < 0.0 {
        return format!("{:.2} to {:.2} worse", -high, -low);
    }
    format!("from {:.2} worse to {high:.2} better", low.abs())
}
