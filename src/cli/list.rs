//! `list`: what is here to use.

use std::path::Path;

use anyhow::Result;
use serde_json::{Map, Value, json};

use super::Output;
use super::args::Listing;
use crate::bundle;
use crate::config::presets::Presets;
use crate::report::leaderboard::Catalog;
use crate::report::summary;
use crate::runner;
use crate::support::files;
use crate::support::table::Table;
use crate::support::text::{first_line, word};

type Lines = Vec<Vec<String>>;

fn rounds() -> Result<Lines> {
    let manifests = ["rounds", "."].into_iter().flat_map(|folder| {
        files::children(Path::new(folder))
            .into_iter()
            .map(move |path| (folder, path))
    });
    let described = manifests
        .filter(|(_, path)| {
            path.extension()
                .is_some_and(|extension| extension == "toml")
        })
        .filter_map(|(folder, path)| {
            let about = match runner::load_round(&path) {
                Ok(round) => round
                    .manifest
                    .all_contestants()
                    .map(|contestant| &*contestant.name)
                    .collect::<Vec<_>>()
                    .join(", "),
                Err(error) if folder == "rounds" => {
                    format!("invalid: {}", first_line(&error.to_string()))
                }
                Err(_) => return None,
            };
            Some(vec![
                path.strip_prefix(".")
                    .unwrap_or(&path)
                    .display()
                    .to_string(),
                about,
            ])
        });
    Ok(described.collect())
}

fn presets() -> Result<Lines> {
    let all = [
        (Presets::Servers, "server"),
        (Presets::Evaluators, "evaluator"),
    ]
    .into_iter()
    .flat_map(|(presets, kind)| {
        presets.names().into_iter().map(move |name| {
            let preset = presets.get(name)?;
            Ok(vec![
                name.into(),
                kind.into(),
                preset
                    .get("description")
                    .and_then(|text| text.as_str())
                    .unwrap_or_default()
                    .into(),
            ])
        })
    });
    all.collect()
}

fn datasets() -> Result<Lines> {
    let built_in = || toml::from_str::<Catalog>(include_str!("../../configs/datasets.toml"));
    let catalog = Catalog::under(Path::new(""))?.map_or_else(built_in, Ok)?;
    Ok(catalog
        .datasets
        .into_iter()
        .map(|dataset| vec![dataset.name, dataset.description])
        .collect())
}

fn bundles() -> Result<Lines> {
    let describe = |folder: &Path| match bundle::validate(folder) {
        Ok(bundle) => [
            word(&bundle.findings.decision()),
            bundle.metadata().rows.len().to_string(),
            summary::labels(&bundle).join(", "),
        ],
        Err(error) => ["INVALID".into(), "-".into(), error.to_string()],
    };
    Ok(bundle::find(Path::new("bundles"))
        .iter()
        .map(|folder| [&[folder.display().to_string()], &describe(folder)[..]].concat())
        .collect())
}

pub fn list(what: Option<Listing>) -> Result<Output> {
    type Part = (
        Listing,
        &'static str,
        &'static [&'static str],
        fn() -> Result<Lines>,
    );
    let parts: [Part; 4] = [
        (Listing::Rounds, "rounds", &["round", "contestants"], rounds),
        (
            Listing::Presets,
            "presets",
            &["preset", "kind", "description"],
            presets,
        ),
        (
            Listing::Datasets,
            "datasets",
            &["dataset", "description"],
            datasets,
        ),
        (
            Listing::Bundles,
            "bundles",
            &["bundle", "decision", "rows", "freshness"],
            bundles,
        ),
    ];
    let (mut json, mut tables) = (json!({}), Vec::new());
    for (_, name, columns, lines) in parts
        .into_iter()
        .filter(|(listing, ..)| what.is_none_or(|what| what == *listing))
    {
        let lines = lines()?;
        let object = |line: &Vec<String>| {
            columns
                .iter()
                .zip(line)
                .map(|(column, cell)| (column.to_string(), json!(cell)))
                .collect::<Map<_, _>>()
        };
        json[name] = lines.iter().map(object).collect::<Value>();
        tables.push(if lines.is_empty() {
            format!("There are no {name} here.\n")
        } else {
            Table::new(columns.iter().copied(), lines).text()
        });
    }
    Ok(Output::new(json, tables.join("\n")))
}
