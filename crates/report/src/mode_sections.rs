//! The tables that a stability probe or `judge` was run for.

use locarena_base::table::{Section, Table, Term, decimal, dollars, out_of, percent};
use locarena_bundle::Bundle;
use locarena_bundle::judgments::{Judged, Tallied};

pub fn of(bundle: &Bundle) -> Vec<Section> {
    let mut sections = Vec::from_iter(stability(bundle));
    if let Some(judged) = &bundle.judged {
        let tallied = judged.tallied(&bundle.contestants);
        sections.extend([judgments(bundle, &tallied), judges(judged, &tallied)]);
    }
    sections
        .into_iter()
        .map(|section| section.brief(true))
        .collect()
}

fn stability(bundle: &Bundle) -> Option<Section> {
    let probes = bundle.findings.stability.as_ref()?;
    let rows = bundle.findings.standings.iter().map(|standing| {
        let probe = &probes[&standing.name];
        let replay = probe.replay;
        vec![
            standing.name.clone(),
            percent(probe.agreement),
            decimal(probe.objective.deviation),
            format!("{:.0}", probe.tokens.deviation.unwrap_or(0.0)),
            format!("{:.0}", probe.millis.deviation.unwrap_or(0.0)),
            out_of(replay.different_text as f64, replay.calls as usize),
            probe.variation_source.into(),
            probe.advised_attempts.to_string(),
        ]
    });
    let header = [
        "contestant",
        "agreement",
        "sd score",
        "sd tokens",
        "sd ms",
        "replays differ",
        "varies by",
        "attempts advised",
    ];
    let note = "A replay sends the same call to a fresh server, \
                so what differs there is the server's own doing.";
    let terms = [
        Term::new("agreement", "How often two attempts gave the same answer."),
        Term::new("sd", "The standard deviation between attempts."),
    ];
    Some(Section::new("Stability", note, Table::new(header, rows)).explaining(terms))
}

fn judgments(bundle: &Bundle, tallied: &Tallied<'_>) -> Section {
    let rows = bundle.findings.standings.iter().map(|standing| {
        let name = standing.name.as_str();
        vec![
            name.to_string(),
            decimal(tallied.mean_scores[name]),
            out_of(tallied.wins[name] as f64, bundle.metadata().rows.len()),
        ]
    });
    let header = [
        "contestant",
        "model-judged score of 10 (never moves the decision)",
        "rows won",
    ];
    let note = format!(
        "Opinions of models, which never move the decision. Agreement between judges: {}.",
        percent(tallied.agreement)
    );
    Section::new("Model judgments", note, Table::new(header, rows))
}

fn judges(judged: &Judged, tallied: &Tallied<'_>) -> Section {
    let rows = judged.judges.iter().map(|judge| {
        let bias = &tallied.position_bias[judge.name.as_str()];
        let stand_in = if judge.stand_in { " (stand-in)" } else { "" };
        vec![
            judge.name.clone(),
            format!("{}{stand_in}", judge.model),
            percent(bias.first_wins),
            percent(bias.consistency),
            dollars(judge.usage.cost_usd),
        ]
    });
    let header = [
        "judge",
        "model",
        "first answer wins",
        "same in both orders",
        "cost",
    ];
    let note = "Each sees the answers without names, in two orders. \
                Their reasons, in judgments.json, may quote code.";
    Section::new("Judges", note, Table::new(header, rows)).explaining([
        Term::new(
            "first answer wins",
            "How often it chose the one shown first. Of two, 50% is fair.",
        ),
        Term::new(
            "same in both orders",
            "How often its choice held when the order was reversed.",
        ),
    ])
}
