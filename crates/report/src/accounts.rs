//! The top of a report: for each challenger, how accurate it was, how sure that is, and what it cost.

use serde::Serialize;

use super::{costs, opening};
use locarena_base::record::Metric;
use locarena_base::table::{decimal, percent};
use locarena_base::text::count;
use locarena_bundle::verdict::{AccuracyFinding, Comparison, Decision, GateKind, Standing};
use locarena_bundle::{Bundle, Entrant};

#[derive(Serialize)]
pub struct Account {
    /// The challenger, and what it ran beside.
    pub title: String,
    pub decision: Decision,
    /// The decision in plain words.
    pub meaning: String,
    /// Each is a label and its sentences.
    pub lines: Vec<(&'static str, String)>,
}

/// In the manifest's order, so the first has the round's own decision.
pub fn of(bundle: &Bundle) -> Vec<Account> {
    let findings = &bundle.findings;
    if findings.comparisons.is_empty() {
        return vec![alone(&findings.standings[0])];
    }
    let mut accounts = Vec::new();
    let challengers = bundle.settings().entrants().enumerate().skip(1);
    for ((at, entrant), comparison) in challengers.zip(&findings.comparisons) {
        accounts.push(Account {
            title: title(bundle, at, entrant),
            decision: comparison.decision,
            meaning: meaning(comparison),
            lines: vec![
                ("Accuracy", accuracy(bundle, at, comparison)),
                ("How sure", certainty(bundle, comparison)),
                ("Cost", costs::in_words(bundle, at, comparison)),
            ],
        });
    }
    accounts
}

fn alone(standing: &Standing) -> Account {
    let score = decimal(standing.mean(Metric::Objective));
    Account {
        title: standing.name.clone(),
        decision: Decision::Withheld,
        meaning: "it had no challenger".into(),
        lines: vec![("Accuracy", format!("It scores {score}."))],
    }
}

fn title(bundle: &Bundle, at: usize, entrant: &Entrant) -> String {
    if bundle.settings().controls().contains(&at) {
        return format!("{} (the model alone)", entrant.name);
    }
    if entrant.with.is_empty() {
        return entrant.name.clone();
    }
    format!("{} (beside {})", entrant.name, entrant.with.join(" and "))
}

fn meaning(comparison: &Comparison) -> String {
    let incumbent = &comparison.incumbent;
    match comparison.decision {
        Decision::PromoteChallenger => format!("a better choice than {incumbent}"),
        Decision::Reject => format!("a worse choice than {incumbent}"),
        Decision::Review => format!("not shown to be a better choice than {incumbent}"),
        Decision::Withheld => "this kind of run is only a trial".into(),
    }
}

fn accuracy(bundle: &Bundle, at: usize, comparison: &Comparison) -> String {
    let standings = &bundle.findings.standings;
    let incumbent = &comparison.incumbent;
    let scores = [&standings[at], &standings[0]].map(|standing| standing.mean(Metric::Objective));
    let [Some(_), Some(_)] = scores else {
        return "Unknown: no row has an objective.".into();
    };
    let [own, theirs] = scores.map(decimal);
    let scores = format!("It scores {own}, and {incumbent} {theirs}.");
    // The losses of a server that one call can't judge say nothing of it.
    if opening::one_call_flaw(bundle, comparison).is_some() {
        return scores;
    }
    let tally = opening::tally(comparison, incumbent);
    let Some(accuracy) = &comparison.accuracy else {
        // Under scoring version 1, tokens win and lose rows too.
        return format!("{scores} It scored {tally}.");
    };
    let finding = match accuracy.finding {
        AccuracyFinding::Better => "Better",
        AccuracyFinding::Worse => "Worse",
        AccuracyFinding::Same => "The same",
        AccuracyFinding::Unsettled => "Unsettled",
    };
    format!("{finding}. {scores} It answered {tally}.")
}

fn certainty(bundle: &Bundle, comparison: &Comparison) -> String {
    if !comparison.failed_gates.is_empty() {
        let gates = comparison.failed_gates.iter();
        let reasons: Vec<&str> = gates.map(|gate| gate.reason.as_str()).collect();
        let mut text = format!("Not at all, since {}.", reasons.join("; "));
        let mut gates = comparison.failed_gates.iter();
        if gates.any(|gate| gate.gate == GateKind::ServerFailures) {
            text += " A cell is one attempt at one row.";
        }
        return text;
    }
    if let Some(one_call_flaw) = opening::one_call_flaw(bundle, comparison) {
        return format!("Not at all, since {one_call_flaw}.");
    }
    let mut sentences = Vec::new();
    if comparison.rows < bundle.metadata().rows.len() {
        let rows = count(comparison.rows, "row");
        sentences.push(format!("Its test ended after {rows}"));
    }
    sentences.extend(what_the_rows_show(comparison));
    if bundle.findings.withheld.contains(&comparison.challenger) {
        sentences.push("A new run under these rules could promote it".into());
    }
    sentences.join(". ") + "."
}

fn what_the_rows_show(comparison: &Comparison) -> Vec<String> {
    let level = percent(Some(1.0 - comparison.alpha));
    let confidence = |interval| format!("With {level} confidence, it is {}", range(interval));
    let Some(accuracy) = &comparison.accuracy else {
        return vec![confidence(comparison.interval)];
    };
    let doubt = opening::doubt(comparison, accuracy);
    // That doubt gives the interval itself.
    let is_open = accuracy.finding == AccuracyFinding::Unsettled && accuracy.interval[0] <= 0.0;
    if is_open && doubt.is_some() {
        return Vec::from_iter(doubt);
    }
    let mut sentences = vec![confidence(accuracy.interval)];
    sentences.extend(doubt);
    sentences
}

fn range([low, high]: [f64; 2]) -> String {
    if low > 0.0 {
        return format!("{low:.2} to {high:.2} better");
    }
    if high < 0.0 {
        return format!("{:.2} to {:.2} worse", -high, -low);
    }
    format!("from {:.2} worse to {high:.2} better", low.abs())
}

#[cfg(test)]
mod tests {
    use super::range;

    #[test]
    fn an_interval_in_words_keeps_its_sides() {
        assert_eq!(range([0.1, 0.39]), "0.10 to 0.39 better");
        assert_eq!(range([-0.3, -0.02]), "0.02 to 0.30 worse");
        assert_eq!(range([-0.03, 0.04]), "from 0.03 worse to 0.04 better");
    }
}
