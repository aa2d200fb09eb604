//! The formats that other programs read: long-form CSV, and JUnit XML.

use anyhow::Result;
use serde_json::{Value, json};

use super::{html, summary};
use crate::bundle::Bundle;
use crate::record::Outcome;
use crate::support::text::{one_line, word};

/// A spreadsheet would run a field that starts like a formula.
fn inert(text: &str) -> String {
    format!(
        "{}{}",
        if text.trim_start().starts_with(['=', '+', '-', '@']) {
            "'"
        } else {
            ""
        },
        one_line(text)
    )
}

pub fn csv(bundle: &Bundle) -> Result<String> {
    let (grid, labels) = (bundle.grid(), summary::labels(bundle).join(" / "));
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record([
        "row",
        "repo",
        "language",
        "category",
        "contestant",
        "attempt",
        "outcome",
        "labels",
        "metric",
        "value",
    ])?;
    for (row, cells) in grid
        .rows
        .iter()
        .zip(grid.cells.chunks(grid.contestants.len() * grid.attempts))
    {
        for cell in cells {
            let keys = [
                &row.id,
                &row.repo,
                &row.language,
                &row.category,
                &cell.contestant,
                &cell.attempt.to_string(),
                &word(&cell.outcome),
                &labels,
            ]
            .map(|key| inert(key));
            let counts = [
                ("input_tokens", cell.usage.input_tokens),
                ("output_tokens", cell.usage.output_tokens),
                ("tool_calls", cell.tool_calls),
                ("tool_errors", cell.tool_errors),
            ];
            let spent = counts
                .map(|(name, count)| (name, Some(count as f64)))
                .into_iter()
                .chain([("cost_usd", cell.usage.cost_usd)]);
            for (metric, value) in cell
                .metrics
                .iter()
                .map(|(name, value)| (name.name(), *value))
                .chain(spent)
            {
                writer.write_record(keys.iter().map(String::as_str).chain([
                    metric,
                    &value.map(|value| value.to_string()).unwrap_or_default(),
                ]))?;
            }
        }
    }
    Ok(String::from_utf8(writer.into_inner()?)?)
}

/// A suite of the decisions, which fail as `--fail-on-regression` does, then a suite of rows for each contestant.
pub fn junit(bundle: &Bundle) -> Result<String> {
    let case = |name: &str, problem: Option<(&str, String)>| json!({"name": one_line(name), "problem": problem.map(|(kind, said)| json!({"kind": kind, "message": one_line(&said)}))});
    let decisions = bundle.findings.comparisons.iter().map(|comparison| {
        let fails = comparison.is_regression();
        let message = format!("{}: {}", word(&comparison.decision), comparison.reason);
        case(
            &format!("{} against {}", comparison.challenger, comparison.incumbent),
            fails.then_some(("failure", message)),
        )
    });
    let rows_of = |(at, name): (usize, &String)| {
        let cases = bundle
            .findings
            .rows
            .iter()
            .zip(bundle.grid().by_row(at))
            .map(|(row, attempts)| {
                let crashed = attempts
                    .iter()
                    .find(|cell| cell.outcome == Outcome::ServerFailed)
                    .map(|cell| ("error", word(&cell.cause)));
                let regressed = row.contestants[name]
                    .difference
                    .filter(|_| row.regressed(name))
                    .map(|by| ("failure", format!("regressed by {:.3}", -by)));
                case(&row.row, crashed.or(regressed))
            });
        (one_line(name), cases.collect::<Vec<Value>>())
    };
    let suites: Vec<_> = std::iter::once(("decision".to_string(), decisions.collect()))
        .chain(bundle.contestants.iter().enumerate().map(rows_of))
        .collect();
    html::render(
        "junit.xml",
        json!({"id": bundle.settings().id, "verdict": one_line(&summary::verdict(bundle)), "suites": suites}),
    )
}
