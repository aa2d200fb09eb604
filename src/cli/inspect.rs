//! The commands that look at a manifest, its rows or a folder, and run nothing.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::{Value, json};

use super::Output;
use crate::dataset::{self, predictions};
use crate::graph::{self, EdgeKind, Graph};
use crate::record::{Origin, Row};
use crate::runner;
use crate::snapshot::Repositories;
use crate::support::error::require;
use crate::support::files;
use crate::support::table::{Table, percent};
use crate::support::text::{count, one_line};

fn describe(rows: &[Row]) -> (Value, String) {
    let repositories: BTreeSet<String> = rows.iter().map(|row| row.repo.to_lowercase()).collect();
    let having = |test: &dyn Fn(&Row) -> bool| rows.iter().filter(|row| test(row)).count();
    let without_gold: Vec<&str> = rows
        .iter()
        .filter(|row| row.gold_files.is_empty())
        .map(|row| &*row.id)
        .collect();
    let (patched, dated, synthetic) = (
        having(&|row| row.patch.is_some()),
        having(&|row| row.created_at.is_some()),
        having(&|row| row.origin == Some(Origin::Synthetic)),
    );
    let mut text = format!(
        "{}; repositories: {}; with a patch: {patched}; dated: {dated}; synthetic: {synthetic}.\n",
        count(rows.len(), "row"),
        repositories.len()
    );
    text.extend(without_gold.iter().map(|id| {
        format!(
            "warning: row `{}` has no gold file, and will be unevaluable\n",
            one_line(id)
        )
    }));
    let json = json!({
        "valid": true, "rows": rows.len(), "repositories": repositories.len(), "with_patch": patched, "dated": dated,
        "synthetic": synthetic, "without_gold": without_gold, "digest": dataset::digest_of(rows),
    });
    (json, text)
}

pub fn validate_dataset(paths: &[PathBuf]) -> Result<Output> {
    let (json, text) = describe(&dataset::read_files(paths)?);
    Ok(Output::new(json, format!("Valid: {text}")))
}

pub fn validate(path: &Path) -> Result<Output> {
    let round = runner::load_round(path)?;
    Repositories::of(&round)?;
    let (rows, manifest) = (dataset::load_offline(&round)?, &round.manifest);
    let unchecked = || {
        (
            json!({"valid": true, "rows": null}),
            "The hub's rows are not in the cache, so they are unchecked; `materialize-dataset` gets them.\n"
                .into(),
        )
    };
    let (mut json, mut text) = rows
        .as_ref()
        .map_or_else(unchecked, |loaded| describe(&loaded.rows));
    for (name, path) in manifest
        .all_contestants()
        .filter_map(|contestant| Some((&contestant.name, contestant.predictions.as_ref()?)))
    {
        let answers = predictions::read(&round.path(path))?;
        let lacking = rows
            .iter()
            .flat_map(|loaded| &loaded.rows)
            .filter(|row| !answers.contains_key(&row.id))
            .count();
        text.extend((lacking > 0).then(|| {
            format!(
                "warning: {name} has no prediction for {}, which will score 0\n",
                count(lacking, "row")
            )
        }));
    }
    let names: Vec<&str> = manifest
        .all_contestants()
        .map(|contestant| &*contestant.name)
        .collect();
    (json["id"], json["contestants"]) = (json!(manifest.id), json!(names));
    Ok(Output::new(
        json,
        format!("Valid: {} has {}.\n{text}", manifest.id, names.join(", ")),
    ))
}

pub async fn materialize(path: &Path, output: Option<&Path>) -> Result<Output> {
    let (round, input) = (
        runner::load_round(path)?,
        output.and_then(|path| path.canonicalize().ok()),
    );
    let sources = round
        .manifest
        .dataset
        .path
        .iter()
        .flat_map(|paths| paths.all());
    require!(
        input.is_none()
            || sources
                .into_iter()
                .all(|source| round.path(source).canonicalize().ok() != input),
        "--output is the round's own file of rows; give another"
    );
    let loaded = dataset::load(&round).await?;
    let json = json!({"rows": loaded.rows.len(), "dataset": loaded.record, "items": output.is_none().then_some(&loaded.rows)});
    Output::document(files::json_lines(&loaded.rows)?, json, output)
}

pub fn graph(folder: &Path, list_edges: bool) -> Result<Output> {
    require!(folder.is_dir(), "{} is not a folder", folder.display());
    let graph = Graph::of_folder(folder, &graph::list_files(folder));
    let edges = graph.file_edges();
    if list_edges {
        let edges: Vec<[&str; 3]> = edges
            .into_iter()
            .map(|(kind, from, to)| [kind.name(), &graph.file(from).path, &graph.file(to).path])
            .collect();
        return Ok(Output::new(
            json!({"edges": edges}),
            edges
                .iter()
                .map(|edge| edge.map(one_line).join("\t") + "\n")
                .collect::<String>(),
        ));
    }
    let summary = |ids: &[graph::FileId]| {
        let own = || ids.iter().map(|id| graph.file(*id));
        let total = |part: fn(&graph::ImportCounts) -> usize| {
            ids.iter()
                .map(|id| part(&graph.imports[*id as usize]))
                .sum::<usize>()
        };
        let (resolved, external, unresolved) = (
            total(|i| i.resolved),
            total(|i| i.external),
            total(|i| i.unresolved),
        );
        let (coverage, symbols) = (
            graph::coverage_of(own()),
            own()
                .flat_map(|file| &file.facts.definitions)
                .filter(|d| d.is_symbol())
                .count(),
        );
        let unresolved_share =
            (resolved + unresolved > 0).then(|| unresolved as f64 / (resolved + unresolved) as f64);
        let mut json = json!(coverage);
        (json["symbols"], json["imports"]) = (
            json!(symbols),
            json!({"resolved": resolved, "external": external, "unresolved": unresolved, "unresolved_share": unresolved_share}),
        );
        let counts = [symbols, resolved, external].map(|count| count.to_string());
        (
            json,
            [
                &[coverage.files.to_string(), percent(coverage.coverage)],
                &counts[..],
                &[percent(unresolved_share)],
            ]
            .concat(),
        )
    };
    let languages: BTreeMap<_, _> = graph
        .by_language()
        .into_iter()
        .map(|(language, ids)| (language, summary(&ids)))
        .collect();
    let kinds = [EdgeKind::Imports, EdgeKind::Calls, EdgeKind::Inherits].map(|kind| {
        (
            kind.name(),
            edges.iter().filter(|edge| edge.0 == kind).count(),
        )
    });
    let unparsed: Vec<&str> = graph
        .files
        .iter()
        .filter(|file| !file.facts.clean)
        .map(|file| &*file.path)
        .collect();
    let mut json = summary(&(0..graph.files.len() as graph::FileId).collect::<Vec<_>>()).0;
    (json["edges"], json["unparsed"]) = (json!(BTreeMap::from(kinds)), json!(unparsed));
    json["languages"] = languages
        .iter()
        .map(|(language, (json, _))| (language.to_string(), json.clone()))
        .collect::<serde_json::Map<_, _>>()
        .into();
    let header = [
        "language",
        "files",
        "coverage",
        "symbols",
        "imports resolved",
        "external",
        "unresolved",
    ];
    let table = Table::new(
        header,
        languages
            .into_iter()
            .map(|(language, (_, cells))| [vec![language.to_string()], cells].concat()),
    );
    let mut text = format!(
        "{}\nFile edges: {}.\n",
        table.text(),
        kinds
            .map(|(kind, count)| format!("{count} {kind}"))
            .join(", ")
    );
    text.extend(unparsed.first().map(|first| {
        format!(
            "Not parsed cleanly: {}, such as {}.\n",
            count(unparsed.len(), "file"),
            one_line(first)
        )
    }));
    Ok(Output::new(json, text))
}
