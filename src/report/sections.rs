//! The tables of a report, which text, Markdown and HTML share.

use std::collections::BTreeMap;

use super::findings;
use super::summary::{interval, p_value};
use crate::bundle::Bundle;
use crate::bundle::judgments::{Judged, Tallied};
use crate::record::{Metric, Miss};
use crate::score;
use crate::support::table::{
    ABSENT, Section, Table, decimal, dollars, grouped, out_of, percent, signed,
};
use crate::support::text::word;
use crate::verdict::{Group, PASS_METRIC, Standing};

pub fn of(bundle: &Bundle) -> Vec<Section> {
    let findings = &bundle.findings;
    let mut sections = match findings::section(bundle) {
        Some(section) => vec![
            section.brief(true),
            standings(bundle).brief(true),
            effort(bundle).brief(true),
        ],
        None => vec![
            standings(bundle).brief(true),
            comparisons(bundle).brief(findings.comparisons.len() > 1),
        ],
    };
    if let Some(section) = findings::without_remembered_rows(bundle) {
        sections.insert(1, section.brief(true));
    }
    if let Some(section) = stability(bundle) {
        sections.push(section.brief(true));
    }
    if bundle.settings().attempts > 1 {
        let is_probe = findings.stability.is_some();
        sections.push(attempts(bundle).brief(!is_probe));
    }
    if let Some(judged) = &bundle.judged {
        let tallied = judged.tallied(&bundle.contestants);
        sections.push(judgments(bundle, &tallied).brief(true));
        sections.push(judges(judged, &tallied).brief(true));
    }
    sections.extend([
        cached_tokens(bundle),
        misses(bundle),
        regressions(bundle),
        grouped_by(bundle, "category", &findings.groups.by_category),
        grouped_by(bundle, "language", &findings.groups.by_language),
        grouped_by(bundle, "repository", &findings.groups.by_repository),
        tools(bundle),
        metrics(bundle),
        unevaluable(bundle),
    ]);
    sections.retain(|section| !section.table.rows.is_empty());
    sections
}

pub fn rate(standing: &Standing, metric: Metric) -> String {
    let fraction = &standing.metrics[&metric].fraction;
    out_of(fraction.sum, fraction.rows)
}

fn standings(bundle: &Bundle) -> Section {
    let rows = bundle.findings.standings.iter().map(|standing| {
        vec![
            standing.name.clone(),
            decimal(standing.mean(Metric::Objective)),
            decimal(standing.mean(Metric::AveragePrecision)),
            decimal(standing.mean(Metric::Proximity)),
            rate(standing, Metric::FileAccAt1),
            rate(standing, Metric::FileAccAt5),
            grouped(standing.usage.tokens()),
            dollars(standing.usage.cost_usd),
            out_of(standing.server_failures() as f64, standing.cells),
            out_of(standing.tool_errors as f64, standing.tool_calls as usize),
        ]
    });
    let header = [
        "contestant",
        "objective",
        "AP",
        "proximity",
        "acc@1",
        "acc@5",
        "tokens",
        "cost",
        "failed",
        "tool errors",
    ];
    let mut note =
        "The first is the incumbent. AP is average_precision, and acc is file_acc.".to_string();
    if let Some(random) = bundle.random_proximity() {
        note += &format!(" Random files would score {random:.3} in proximity.");
    }
    Section::new("Standings", note, Table::new(header, rows))
}

/// It has no rows unless the provider's prompt cache was used.
fn cached_tokens(bundle: &Bundle) -> Section {
    let standings = &bundle.findings.standings;
    let mut rows = Vec::new();
    if standings.iter().any(|each| each.usage.has_used_cache()) {
        for standing in standings {
            rows.push(vec![
                standing.name.clone(),
                grouped(standing.usage.input_tokens),
                grouped(standing.usage.cached_input_tokens),
                grouped(standing.usage.cache_write_tokens),
                grouped(standing.usage.output_tokens),
            ]);
        }
    }
    let header = ["contestant", "input", "cached", "cache writes", "output"];
    let note = "The input includes the tokens that were read from the provider's prompt cache, and those written to it.";
    Section::new("Cached tokens", note, Table::new(header, rows))
}

/// What an answer took, and how finely it pointed. A measure that nobody has is left out.
fn effort(bundle: &Bundle) -> Section {
    let standings = &bundle.findings.standings;
    let mut header = vec!["contestant", "search ms", "preparation ms"];
    let mut rows: Vec<Vec<String>> = Vec::new();
    for standing in standings {
        let per_cell = |total: u64| grouped(total / standing.cells as u64);
        rows.push(vec![
            standing.name.clone(),
            per_cell(standing.timings.tool_ms),
            per_cell(standing.timings.prepare_ms),
        ]);
    }
    let whole =
        |tokens: Option<f64>| tokens.map_or(ABSENT.into(), |tokens| grouped(tokens.round() as u64));
    let mut add = |title: &'static str, metric: Metric, show: fn(Option<f64>) -> String| {
        if standings
            .iter()
            .all(|standing| standing.mean(metric).is_none())
        {
            return;
        }
        header.push(title);
        for (row, standing) in rows.iter_mut().zip(standings) {
            row.push(show(standing.mean(metric)));
        }
    };
    add("adoption", Metric::Adoption, percent);
    add("tokens to gold", Metric::TokensToGold, whole);
    add("symbol AP", Metric::SymbolAveragePrecision, decimal);
    add("line F1", Metric::LineF1, decimal);
    let note = "Means for one attempt at one row. Adoption is how often the model called the contestant's own \
                server. Tokens to gold counts only attempts in which a reply showed a file of the fix.";
    Section::new("Time and finer measures", note, Table::new(header, rows))
}

fn comparisons(bundle: &Bundle) -> Section {
    let comparisons = &bundle.findings.comparisons;
    let rows = comparisons.iter().map(|comparison| {
        vec![
            comparison.challenger.clone(),
            comparison.mean_difference.map_or(ABSENT.into(), signed),
            interval(comparison),
            p_value(comparison),
            format!(
                "{}/{}/{}",
                comparison.wins, comparison.losses, comparison.ties
            ),
            word(&comparison.decision),
        ]
    });
    let header = [
        "challenger",
        "difference",
        "interval",
        "p",
        "won/lost/tied",
        "decision",
    ];
    let level = percent(comparisons.first().map(|comparison| 1.0 - comparison.alpha));
    let note = format!(
        "Each challenger's objective less the incumbent's, row by row, with its {level} interval. \
         The challengers share alpha."
    );
    Section::new("Paired tests", note, Table::new(header, rows))
}

fn attempts(bundle: &Bundle) -> Section {
    let most = bundle.settings().attempts as usize;
    let rows = bundle.findings.standings.iter().map(|standing| {
        let one_passes = &standing.pass_at_k[&1];
        let any_passes = &standing.pass_at_k[&most];
        let all_pass = &standing.all_attempts_pass;
        let variance = standing.metrics[&Metric::Objective].attempt_variance;
        vec![
            standing.name.clone(),
            out_of(one_passes.sum, one_passes.rows),
            out_of(any_passes.sum, any_passes.rows),
            out_of(all_pass.sum, all_pass.rows),
            variance.map_or(ABSENT.into(), |variance| format!("{variance:.4}")),
        ]
    });
    let header = [
        "contestant".into(),
        "pass@1".into(),
        format!("pass@{most}"),
        "all attempts pass".into(),
        "variance between attempts".into(),
    ];
    Section::new(
        "Attempts",
        format!("An attempt passes when {PASS_METRIC} is 1. The variance is the objective's."),
        Table::new(header, rows),
    )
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
    Some(Section::new("Stability", note, Table::new(header, rows)))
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
    let note = "Their reasons, in judgments.json, may quote code.";
    Section::new("Judges", note, Table::new(header, rows))
}

fn misses(bundle: &Bundle) -> Section {
    let kinds = score::kinds_of_miss(bundle.metadata().scoring_version);
    let has_model = bundle.metadata().model.is_some();
    let mut header = vec!["contestant"];
    header.extend(kinds.iter().map(|kind| match kind {
        Miss::NeverShown => "never shown (the server's miss)",
        Miss::PassedOver if has_model => "passed over (the model's miss)",
        Miss::PassedOver => "ranked past the tenth",
        Miss::CutShort => "a limit or failure came first",
        Miss::Unknown => "unknown (imported)",
        Miss::NotAsked => "its server was not asked",
    }));
    let rows = bundle.findings.standings.iter().map(|standing| {
        let mut row = vec![standing.name.clone()];
        row.extend(kinds.iter().map(|kind| standing.misses[kind].to_string()));
        row
    });
    Section::new("Why gold files were missed", "", Table::new(header, rows))
}

fn regressions(bundle: &Bundle) -> Section {
    let incumbent = &bundle.contestants[0];
    let mut rows = Vec::new();
    for challenger in &bundle.contestants[1..] {
        for row in &bundle.findings.rows {
            if row.regressed(challenger) {
                rows.push(vec![
                    row.row.clone(),
                    challenger.clone(),
                    decimal(row.contestants[incumbent].objective),
                    decimal(row.contestants[challenger].objective),
                ]);
            }
        }
    }
    let header = [
        "row",
        "challenger",
        "incumbent's objective",
        "its objective",
    ];
    Section::new("Rows that regressed", "", Table::new(header, rows))
}

fn grouped_by(bundle: &Bundle, by: &str, groups: &BTreeMap<String, Group>) -> Section {
    let mut rows = Vec::new();
    for (name, group) in groups {
        let mut row = vec![name.clone(), group.rows.to_string()];
        for contestant in &bundle.contestants {
            let metrics = &group.contestants[contestant];
            let objective = decimal(metrics[&Metric::Objective].mean);
            let accuracy = &metrics[&Metric::FileAccAt1];
            row.push(format!(
                "{objective} ({})",
                out_of(accuracy.sum, accuracy.rows)
            ));
        }
        rows.push(row);
    }
    let mut header = vec![by, "rows"];
    header.extend(bundle.contestants.iter().map(String::as_str));
    let note = "The objective, and in brackets file_acc@1.";
    Section::new(format!("By {by}"), note, Table::new(header, rows))
}

fn tools(bundle: &Bundle) -> Section {
    let mut rows = Vec::new();
    for standing in &bundle.findings.standings {
        for (tool, used) in &standing.tools {
            rows.push(vec![
                standing.name.clone(),
                tool.clone(),
                grouped(used.calls),
                grouped(used.errors),
                grouped(used.millis / used.calls.max(1)),
                grouped(used.reply_tokens),
                grouped(standing.timings.prepare_ms / standing.cells as u64),
            ]);
        }
    }
    let header = [
        "contestant",
        "tool",
        "calls",
        "errors",
        "mean latency, ms",
        "reply tokens",
        "preparation a cell, ms",
    ];
    let note = "Reply tokens are estimated at four bytes each. \
                Preparation is the contestant's, and is timed apart.";
    Section::new("Tools", note, Table::new(header, rows))
}

fn metrics(bundle: &Bundle) -> Section {
    let standings = &bundle.findings.standings;
    let mut rows = Vec::new();
    for &metric in score::metrics(bundle.metadata().scoring_version) {
        if standings
            .iter()
            .all(|standing| standing.mean(metric).is_none())
        {
            continue;
        }
        let mut row = vec![metric.to_string()];
        for standing in standings {
            row.push(mean_with_interval(standing, metric));
        }
        rows.push(row);
    }
    let mut header = vec!["metric"];
    header.extend(bundle.contestants.iter().map(String::as_str));
    let note = "Means over rows, with 95% intervals. \
                Compare contestants by the paired test, not by these.";
    Section::new("All metrics", note, Table::new(header, rows))
}

fn mean_with_interval(standing: &Standing, metric: Metric) -> String {
    let summary = &standing.metrics[&metric];
    let mut text = decimal(summary.fraction.mean);
    if let Some([low, high]) = summary.interval {
        text += &format!(" ({low:.2} to {high:.2})");
    }
    if summary.coverage > 0.0 && summary.coverage < 1.0 {
        text += &format!(", {} rows", summary.fraction.rows);
    }
    text
}

fn unevaluable(bundle: &Bundle) -> Section {
    let rows = bundle
        .metadata()
        .unevaluable
        .iter()
        .map(|row| vec![row.id.clone(), row.reason.clone()]);
    Section::new(
        "Unevaluable rows",
        "Left out for every contestant.",
        Table::new(["row", "reason"], rows),
    )
}
