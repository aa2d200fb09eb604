//! The JSON files that follow from a bundle's record.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use super::Bundle;
use crate::record::{Metric, Outcome, Usage};
use crate::report::summary;
use crate::score::mean;
use crate::verdict::{Comparison, PASS_METRIC, Standing};

/// These hold sentences, which a later release may word otherwise. Validation passes over them.
pub const WORDED_FIELDS: [&str; 3] = ["reason", "verdict", "warnings"];

impl Bundle {
    pub(super) fn derived_files(&self) -> Vec<(&'static str, Value)> {
        let mut derived = vec![
            ("report.json", self.report_json()),
            ("round-report.json", self.round_report()),
            ("aggregate-report.json", self.aggregate_report()),
            ("objective.json", self.objective()),
            ("decision.json", self.decision()),
        ];
        if let Some(judged) = &self.judged {
            derived.extend([
                ("matrix.json", judged.matrix(self)),
                ("judgments.json", json!(judged.tallied(&self.contestants))),
            ]);
        }
        derived
    }

    fn per_contestant(&self, value: impl Fn(&Standing) -> Value) -> Map<String, Value> {
        self.findings
            .standings
            .iter()
            .map(|standing| (standing.name.clone(), value(standing)))
            .collect()
    }

    fn per_challenger(&self, value: impl Fn(&Comparison) -> Value) -> Map<String, Value> {
        self.findings
            .comparisons
            .iter()
            .map(|comparison| (comparison.challenger.clone(), value(comparison)))
            .collect()
    }

    pub fn random_proximity(&self) -> Option<f64> {
        mean(
            self.metadata()
                .rows
                .iter()
                .filter_map(|row| row.random_proximity),
        )
    }

    pub fn report_json(&self) -> Value {
        let metadata = self.metadata();
        let brief = |comparison: &Comparison| {
            let mut brief = json!(comparison);
            brief["sequential"]
                .as_object_mut()
                .map(|path| path.remove("wealth"));
            brief
        };
        json!({
            "id": self.settings().id,
            "mode": metadata.mode,
            "freshness": metadata.freshness,
            "decision": self.findings.decision(),
            "verdict": summary::verdict(self),
            "warnings": summary::warnings(self),
            "incumbent": self.contestants.first(),
            "challenger": self.contestants.get(1),
            "model": metadata.model,
            "rows": metadata.rows.len(),
            "synthetic_rows": summary::rows_from(self, crate::record::Origin::Synthetic),
            "mined_rows": summary::rows_from(self, crate::record::Origin::Mined),
            "unevaluable_rows": metadata.unevaluable.len(),
            "undated_left_out": metadata.dataset.undated_left_out,
            "attempts": self.settings().attempts,
            "decisions": self.per_challenger(|comparison| json!(comparison.decision)),
            "comparisons": self.per_challenger(brief),
            "usage": self.findings.standings.iter().map(|standing| standing.usage).sum::<Usage>(),
            "spend": metadata.spend,
            "cost_approval": metadata.cost_approval,
            "random_proximity": self.random_proximity(),
            "stability": self.findings.stability,
            "contestants": self.per_contestant(|standing| json!(standing)),
        })
    }

    fn round_report(&self) -> Value {
        let rows = &self.findings.rows;
        let record = |comparison: &Comparison| json!({"wins": comparison.wins, "losses": comparison.losses, "ties": comparison.ties});
        let regressions = |comparison: &Comparison| {
            rows.iter()
                .filter(|row| row.regressed(&comparison.challenger))
                .map(|row| &*row.row)
                .collect()
        };
        let failed = self
            .record
            .cells
            .iter()
            .filter(|cell| cell.outcome != Outcome::Answered);
        let failures = failed.map(|c| json!({"row": c.row, "contestant": c.contestant, "attempt": c.attempt, "outcome": c.outcome, "cause": c.cause}));
        json!({
            "challengers": self.per_challenger(record),
            "regressions": self.per_challenger(regressions),
            "failures": failures.collect::<Value>(),
            "rows": rows,
        })
    }

    fn aggregate_report(&self) -> Value {
        let (findings, metadata) = (&self.findings, self.metadata());
        json!({
            "rows": metadata.rows.len(),
            "attempts": self.settings().attempts,
            "pass_metric": PASS_METRIC,
            "random_proximity": self.random_proximity(),
            "unevaluable": metadata.unevaluable,
            "contestants": self.per_contestant(|standing| json!(standing)),
            "rankings": findings.rankings,
            "by_category": findings.groups.by_category,
            "by_language": findings.groups.by_language,
            "by_repository": findings.groups.by_repository,
            "stability": findings.stability,
        })
    }

    fn objective(&self) -> Value {
        let weights = &self.settings().objective;
        let parts = |standing: &Standing| {
            let means: BTreeMap<_, _> = weights
                .keys()
                .map(|metric| (metric, standing.mean(*metric)))
                .collect();
            let coverage: BTreeMap<_, _> = weights
                .keys()
                .map(|metric| (metric, standing.metrics.get(metric).map(|m| m.coverage)))
                .collect();
            json!({"objective": standing.mean(Metric::Objective), "means": means, "coverage": coverage})
        };
        json!({"weights": weights, "contestants": self.per_contestant(parts)})
    }

    fn decision(&self) -> Value {
        let alone =
            || json!({"decision": self.findings.decision(), "reason": "there is one contestant"});
        let mut decision = self
            .findings
            .comparisons
            .first()
            .map_or_else(alone, |comparison| json!(comparison));
        decision["freshness"] = json!(self.metadata().freshness);
        decision["seed"] = json!(self.settings().seed);
        decision["rules"] = json!(self.settings().decision);
        decision["decisions"] = self
            .per_challenger(|comparison| json!(comparison.decision))
            .into();
        decision["comparisons"] = self.per_challenger(|comparison| json!(comparison)).into();
        decision
    }
}
