//! Format version 1, as released: the JSON files that follow from a bundle's record.
//!
//! Every field is named here, so one that is added to a struct elsewhere stays out of this format.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::{Map, Value, json};

use super::{Bundle, Wording};
use crate::record::{Metric, Origin, Outcome, Usage};
use crate::verdict::{Comparison, Group, PASS_METRIC, RowResult, Stability, Standing};

const USAGE: &[&str] = &[
    "input_tokens",
    "output_tokens",
    "cost_usd",
    "requests",
    "estimated_requests",
];
const TOOL_USE: &[&str] = &["calls", "errors", "millis", "reply_tokens"];
const TIMINGS: &[&str] = &["prepare_ms", "tool_ms", "model_ms"];
const FRACTION: &[&str] = &["mean", "sum", "rows"];
const SUMMARY: &[&str] = &[
    "mean",
    "sum",
    "rows",
    "coverage",
    "interval",
    "attempt_variance",
];
const RANK: &[&str] = &["rank", "contestant", "mean", "tied", "coverage", "failures"];
const ROW_SCORE: &[&str] = &[
    "objective",
    "difference",
    "attempts_passed",
    "server_failures",
];
const STANDING: &[&str] = &[
    "cells",
    "metrics",
    "outcomes",
    "causes",
    "usage",
    "tool_calls",
    "tool_errors",
    "tools",
    "timings",
    "misses",
    "attempt_means",
    "pass_at_k",
    "all_attempts_pass",
];
const COMPARISON: &[&str] = &[
    "incumbent",
    "challenger",
    "decision",
    "reason",
    "method",
    "method_version",
    "alpha",
    "margin",
    "rows",
    "wins",
    "losses",
    "ties",
    "mean_difference",
    "interval",
    "p_value",
    "rows_to_settle",
    "cost_ratio",
    "failed_gates",
    "sequential",
];
const STABILITY: &[&str] = &[
    "attempts",
    "distinct_answers",
    "agreement",
    "first_file_agreement",
    "objective",
    "tokens",
    "millis",
    "replay",
    "server_deterministic",
    "variation_source",
    "advised_attempts",
];

pub fn files(bundle: &Bundle, wording: &Wording) -> BTreeMap<&'static str, Value> {
    let mut files = BTreeMap::from([
        ("report.json", report(bundle, wording)),
        ("round-report.json", round_report(bundle)),
        ("aggregate-report.json", aggregate_report(bundle)),
        ("objective.json", objective(bundle)),
        ("decision.json", decision(bundle)),
    ]);
    if let Some(judged) = &bundle.judged {
        let mut judgments = json!(judged.tallied(&bundle.contestants));
        for (at, judge) in judged.judges.iter().enumerate() {
            judgments["judges"][at]["usage"] = only(&judge.usage, USAGE);
        }
        files.insert("matrix.json", judged.matrix(bundle));
        files.insert("judgments.json", judgments);
    }
    files
}

pub fn report(bundle: &Bundle, wording: &Wording) -> Value {
    let metadata = bundle.metadata();
    let usage: Usage = bundle
        .findings
        .standings
        .iter()
        .map(|standing| standing.usage)
        .sum();
    let model = metadata
        .model
        .as_ref()
        .map(|model| only(model, &["name", "stand_in", "served_as"]));
    let spend = json!({
        "total": only(&metadata.spend.total, USAGE),
        "past_stop": only(&metadata.spend.past_stop, USAGE),
        "unanswered_requests": metadata.spend.unanswered_requests,
        "unanswered_usd_at_most": metadata.spend.unanswered_usd_at_most,
    });
    json!({
        "id": bundle.settings().id,
        "mode": metadata.mode,
        "freshness": metadata.freshness,
        "decision": bundle.findings.decision(),
        "verdict": wording.verdict,
        "warnings": wording.warnings,
        "incumbent": bundle.contestants.first(),
        "challenger": bundle.contestants.get(1),
        "model": model,
        "rows": metadata.rows.len(),
        "synthetic_rows": bundle.rows_from(Origin::Synthetic),
        "mined_rows": bundle.rows_from(Origin::Mined),
        "unevaluable_rows": metadata.unevaluable.len(),
        "undated_left_out": metadata.dataset.undated_left_out,
        "attempts": bundle.settings().attempts,
        "decisions": decisions(bundle),
        "comparisons": per_challenger(bundle, brief_comparison),
        "usage": only(&usage, USAGE),
        "spend": spend,
        "cost_approval": metadata.cost_approval,
        "random_proximity": bundle.random_proximity(),
        "stability": stability(bundle),
        "contestants": per_contestant(bundle, standing),
    })
}

fn round_report(bundle: &Bundle) -> Value {
    let rows = &bundle.findings.rows;
    let regressions = |comparison: &Comparison| {
        let regressed = rows
            .iter()
            .filter(|row| row.regressed(&comparison.challenger));
        regressed.map(|row| row.row.as_str()).collect()
    };
    let unanswered = bundle
        .record
        .cells
        .iter()
        .filter(|cell| cell.outcome != Outcome::Answered);
    let failures: Value = unanswered
        .map(|cell| only(cell, &["row", "contestant", "attempt", "outcome", "cause"]))
        .collect();
    json!({
        "challengers": per_challenger(bundle, |one| only(one, &["wins", "losses", "ties"])),
        "regressions": per_challenger(bundle, regressions),
        "failures": failures,
        "rows": rows.iter().map(row_result).collect::<Value>(),
    })
}

fn aggregate_report(bundle: &Bundle) -> Value {
    let findings = &bundle.findings;
    let metadata = bundle.metadata();
    let unevaluable: Value = metadata
        .unevaluable
        .iter()
        .map(|row| only(row, &["id", "reason"]))
        .collect();
    let rankings = each(&findings.rankings, |ranks| {
        ranks.iter().map(|rank| only(rank, RANK)).collect()
    });
    json!({
        "rows": metadata.rows.len(),
        "attempts": bundle.settings().attempts,
        "pass_metric": PASS_METRIC,
        "random_proximity": bundle.random_proximity(),
        "unevaluable": unevaluable,
        "contestants": per_contestant(bundle, standing),
        "rankings": rankings,
        "by_category": each(&findings.groups.by_category, group),
        "by_language": each(&findings.groups.by_language, group),
        "by_repository": each(&findings.groups.by_repository, group),
        "stability": stability(bundle),
    })
}

fn objective(bundle: &Bundle) -> Value {
    let weights = &bundle.settings().objective;
    let parts = |standing: &Standing| {
        let mut means = BTreeMap::new();
        let mut coverage = BTreeMap::new();
        for metric in weights.keys() {
            means.insert(metric, standing.mean(*metric));
            coverage.insert(
                metric,
                standing.metrics.get(metric).map(|summary| summary.coverage),
            );
        }
        let objective = standing.mean(Metric::Objective);
        json!({"objective": objective, "means": means, "coverage": coverage})
    };
    json!({"weights": weights, "contestants": per_contestant(bundle, parts)})
}

fn decision(bundle: &Bundle) -> Value {
    let settings = bundle.settings();
    let mut decision = match bundle.findings.comparisons.first() {
        Some(first) => only(first, COMPARISON),
        None => {
            json!({"decision": bundle.findings.decision(), "reason": "there is one contestant"})
        }
    };
    decision["freshness"] = json!(bundle.metadata().freshness);
    decision["seed"] = json!(settings.seed);
    decision["rules"] = only(
        &settings.decision,
        &["alpha", "margin", "sequential", "max_cost_ratio"],
    );
    decision["decisions"] = decisions(bundle);
    decision["comparisons"] = per_challenger(bundle, |comparison| only(comparison, COMPARISON));
    decision
}

fn decisions(bundle: &Bundle) -> Value {
    per_challenger(bundle, |comparison| json!(comparison.decision))
}

/// Without the sequential test's whole path, which `decision.json` has.
fn brief_comparison(comparison: &Comparison) -> Value {
    let mut brief = only(comparison, COMPARISON);
    if let Some(path) = brief["sequential"].as_object_mut() {
        path.remove("wealth");
    }
    brief
}

fn standing(standing: &Standing) -> Value {
    let mut json = only(standing, STANDING);
    json["metrics"] = each(&standing.metrics, |summary| only(summary, SUMMARY));
    json["usage"] = only(&standing.usage, USAGE);
    json["tools"] = each(&standing.tools, |used| only(used, TOOL_USE));
    json["timings"] = only(&standing.timings, TIMINGS);
    json
}

fn stability(bundle: &Bundle) -> Option<Value> {
    let probes = bundle.findings.stability.as_ref()?;
    Some(each(probes, |probe: &Stability| only(probe, STABILITY)))
}

fn row_result(result: &RowResult) -> Value {
    let contestants = each(&result.contestants, |score| only(score, ROW_SCORE));
    json!({"row": result.row, "winners": result.winners, "contestants": contestants})
}

fn group(group: &Group) -> Value {
    let contestants = each(&group.contestants, |metrics| {
        each(metrics, |fraction| only(fraction, FRACTION))
    });
    json!({"rows": group.rows, "contestants": contestants})
}

fn per_contestant(bundle: &Bundle, value: impl Fn(&Standing) -> Value) -> Value {
    let standings = bundle.findings.standings.iter();
    standings
        .map(|standing| (standing.name.clone(), value(standing)))
        .collect()
}

fn per_challenger(bundle: &Bundle, value: impl Fn(&Comparison) -> Value) -> Value {
    let comparisons = bundle.findings.comparisons.iter();
    comparisons
        .map(|comparison| (comparison.challenger.clone(), value(comparison)))
        .collect()
}

fn each<K: ToString, V>(map: &BTreeMap<K, V>, value: impl Fn(&V) -> Value) -> Value {
    map.iter()
        .map(|(key, own)| (key.to_string(), value(own)))
        .collect()
}

/// The named fields of a struct.
fn only(value: &impl Serialize, fields: &[&str]) -> Value {
    let mut all = json!(value);
    let kept: Map<String, Value> = fields
        .iter()
        .map(|field| (field.to_string(), all[field].take()))
        .collect();
    kept.into()
}
