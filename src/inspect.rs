//! The commands that look at a manifest or its rows, and run nothing.

use locarena_run::checks::{self, Status};
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::{Value, json};

use super::Output;
use locarena_base::files;
use locarena_base::record::{Origin, Row};
use locarena_base::text::{count, one_line};
use locarena_config::Round;
use locarena_rows::dataset::{self};

struct Description {
    json: Value,
    text: String,
}

fn describe(rows: &[Row]) -> Description {
    let repositories: BTreeSet<String> = rows.iter().map(|row| row.repo.to_lowercase()).collect();
    let count_rows = |test: fn(&Row) -> bool| rows.iter().filter(|row| test(row)).count();
    let patched = count_rows(|row| row.patch.is_some());
    let dated = count_rows(|row| row.created_at.is_some());
    let synthetic = count_rows(|row| row.origin == Some(Origin::Synthetic));
    let model_written = count_rows(|row| row.origin == Some(Origin::ModelWritten));
    let without_gold: Vec<&str> = rows
        .iter()
        .filter(|row| row.gold_files.is_empty())
        .map(|row| row.id.as_str())
        .collect();

    let mut text = format!(
        "{}; repositories: {}; with a patch: {patched}; dated: {dated}; synthetic: {synthetic}",
        count(rows.len(), "row"),
        repositories.len()
    );
    if model_written > 0 {
        text += &format!("; model-written: {model_written}");
    }
    text += ".\n";
    for id in &without_gold {
        let id = one_line(id);
        text += &format!(
            "warning: row `{id}` has no gold file (a source file that its fix changed), so it \
             will be left out\n"
        );
    }
    let json = json!({
        "valid": true,
        "rows": rows.len(),
        "repositories": repositories.len(),
        "with_patch": patched,
        "dated": dated,
        "synthetic": synthetic,
        "model_written": model_written,
        "without_gold": without_gold,
        "digest": dataset::digest_of(rows),
    });
    Description { json, text }
}

fn describe_unchecked() -> Description {
    let text = "The rows are not downloaded yet, so they were not checked; `locarena \
                materialize-dataset` downloads them.\n";
    Description {
        json: json!({"valid": true, "rows": null}),
        text: text.into(),
    }
}

pub fn validate_dataset(paths: &[PathBuf]) -> Result<Output> {
    let Description { json, text } = describe(&dataset::read_files(paths)?);
    Ok(Output::new(json, format!("Valid: {text}")))
}

pub fn validate(path: &Path) -> Result<Output> {
    let round = Round::load(path)?;

    let rows = dataset::load_offline(&round)?.map(|loaded| loaded.rows);
    let mut checks = checks::validate(&round, rows.as_deref().unwrap_or_default());
    if let Some(error) = checks.take_first_error() {
        return Err(error);
    }
    let Description { mut json, mut text } = match &rows {
        Some(rows) => describe(rows),
        None => describe_unchecked(),
    };
    for check in checks
        .0
        .iter()
        .filter(|check| check.status != Status::Passed)
    {
        text += &format!("warning: {}\n", check.detail);
    }

    let manifest = &round.manifest;
    let names: Vec<&str> = manifest
        .all_contestants()
        .map(|contestant| contestant.name.as_str())
        .collect();
    json["id"] = json!(manifest.id);
    json["contestants"] = json!(names);
    let text = format!("Valid: {} has {}.\n{text}", manifest.id, names.join(", "));
    Ok(Output::new(json, text))
}

pub async fn materialize(path: &Path, output: Option<&Path>) -> Result<Output> {
    let round = Round::load(path)?;
    if let Some(output) = output {
        super::destination::refuse_inputs_of(&round, output)?;
    }
    let loaded = dataset::load(&round).await?;
    let json = json!({
        "rows": loaded.rows.len(),
        "dataset": loaded.record,
        "items": output.is_none().then_some(&loaded.rows),
    });
    Output::document(files::json_lines(&loaded.rows)?, json, output)
}
