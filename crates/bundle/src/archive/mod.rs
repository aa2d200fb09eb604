//! Opens the bundles of earlier releases. Nothing else knows that there were other rules or formats.
//!
//! `tests/fixtures` holds bundles of each version, so a change that would move one of their numbers fails a test.

mod scoring_1;
mod scoring_2;

use serde_json::Value;

use super::{Metadata, Record, Rules, TODAYS_RULES};
use locarena_base::record::{Metric, ScoringVersion};

/// The fields that format 1 lacks, by file. A `*` stands for every key or item.
const SINCE_FORMAT_2: [(&str, &[&str]); 2] = [
    (
        "report.json",
        &[
            "scoring_version",
            "memory",
            "model_written_rows",
            "screened",
            "recommendation",
        ],
    ),
    ("decision.json", &["recommendation", "rules/tolerance"]),
];
const USAGES: [&str; 4] = ["usage", "spend/*", "contestants/*/usage", "judges/*/usage"];
const FINDINGS_SINCE_SCORING_2: [&str; 3] = ["tolerance", "accuracy", "cost"];
/// Where a file has a challenger's findings. `decision.json` has the first one's at its top.
const FINDINGS: [&str; 3] = ["", "comparisons/*/", "memory/rest/*/"];
const FINDINGS_SINCE_SCORING_3: &[&str] = &[
    "best_bet",
    "odds",
    "repeated_rows",
    "rows_to_promote",
    "cost/total_ratio",
    "cost/runaway_one_in",
];

pub(super) fn rules_of(version: ScoringVersion) -> &'static Rules {
    match version {
        ScoringVersion::V1 => &scoring_1::RULES,
        ScoringVersion::V2 => &scoring_2::RULES,
        ScoringVersion::V3 => &TODAYS_RULES,
    }
}

/// Takes from one of today's files all that the bundle's own release did not write.
pub(super) fn as_released(name: &str, file: &mut Value, metadata: &Metadata) {
    let mut lacked = Vec::new();
    if metadata.scoring_version < ScoringVersion::V2 {
        lacked.extend(FINDINGS_SINCE_SCORING_2);
    }
    if metadata.scoring_version < ScoringVersion::V3 {
        lacked.extend(FINDINGS_SINCE_SCORING_3);
        remove(file, "contestants/*/per_task");
        remove(file, "contestants/*/cost_parts");
    }
    for field in lacked {
        for place in FINDINGS {
            remove(file, &format!("{place}{field}"));
        }
    }
    if metadata.format_version > 1 {
        return;
    }
    for (_, paths) in SINCE_FORMAT_2.iter().filter(|(own, _)| *own == name) {
        paths.iter().for_each(|path| remove(file, path));
    }
    for usage in USAGES {
        remove(file, &format!("{usage}/cached_input_tokens"));
        remove(file, &format!("{usage}/cache_write_tokens"));
    }
}

fn remove(value: &mut Value, path: &str) {
    match (value, path.split_once('/')) {
        (Value::Object(fields), None) => _ = fields.shift_remove(path),
        (Value::Object(fields), Some((key, rest))) => {
            let named = fields
                .iter_mut()
                .filter(|(own, _)| key == "*" || *own == key);
            named.for_each(|(_, field)| remove(field, rest));
        }
        (Value::Array(items), Some((_, rest))) => {
            items.iter_mut().for_each(|item| remove(item, rest))
        }
        _ => {}
    }
}

/// Fills in what cells that were made under `scoring` lack, for today's rules.
pub fn complete_cells(record: &mut Record, scoring: ScoringVersion) {
    if scoring == ScoringVersion::V1 {
        scoring_1::count_own_calls(record);
    }
}

/// Whether its weights are just what its release gave a manifest that named none.
pub fn has_old_default_objective(record: &Record) -> bool {
    let default: &[(Metric, f64)] = match record.metadata.scoring_version {
        ScoringVersion::V1 => &scoring_1::DEFAULT_OBJECTIVE,
        ScoringVersion::V2 => &scoring_2::DEFAULT_OBJECTIVE,
        ScoringVersion::V3 => return false,
    };
    record.round.settings.objective == default.iter().copied().collect()
}

/// Whether its run recorded the lines of answers and fixes.
pub fn has_spans(metadata: &Metadata) -> bool {
    metadata.ran_under() > ScoringVersion::V1
}

/// What the reader of a rescored bundle must know of the rules that its run was made under.
pub fn what_the_run_lacks(metadata: &Metadata) -> Option<String> {
    if metadata.ran_under() != ScoringVersion::V1 {
        return None;
    }
    let mut warning = "the run was made under scoring version 1. Its gold and hops stand as recorded, \
        by that version's graph, which reads fewer languages. It recorded no lines, so the `line_` metrics are null".to_string();
    if metadata.model.is_some() {
        warning += ", and so is `tokens_to_gold`. The model had that version's prompt and tools";
        if !metadata.spend.total.has_used_cache() {
            warning += ", and no token is recorded as cached";
        }
    }
    Some(warning + ".")
}
