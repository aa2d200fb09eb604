//! `list`: what is here to use.

use locarena_config::Round;
use std::path::Path;

use anyhow::Result;
use serde_json::{Map, Value, json};

use super::Output;
use super::args::Listing;
use locarena_base::files;
use locarena_base::table::Table;
use locarena_base::text::{first_line, word};
use locarena_config::presets::Presets;
use locarena_report::leaderboard::Catalog;
use locarena_report::summary;

/// One of the tables that `list` prints.
struct Inventory {
    name: &'static str,
    columns: &'static [&'static str],
    lines: Vec<Vec<String>>,
}

impl Inventory {
    fn json(&self) -> Value {
        let mut objects = Vec::new();
        for line in &self.lines {
            let mut object = Map::new();
            for (column, cell) in self.columns.iter().zip(line) {
                object.insert(column.to_string(), json!(cell));
            }
            objects.push(object);
        }
        objects.into()
    }

    fn into_text(self) -> String {
        if self.lines.is_empty() {
            return format!("There are no {} here.\n", self.name);
        }
        Table::new(self.columns.iter().copied(), self.lines).text()
    }
}

fn rounds() -> Inventory {
    let mut lines = Vec::new();
    for folder in ["rounds", "."] {
        for path in files::children(Path::new(folder)) {
            if path.extension().is_none_or(|extension| extension != "toml") {
                continue;
            }
            let about = match Round::load(&path) {
                Ok(round) => {
                    let contestants = round.manifest.all_contestants();
                    let names: Vec<&str> =
                        contestants.map(|contestant| &*contestant.name).collect();
                    names.join(", ")
                }
                Err(error) if folder == "rounds" => {
                    format!("invalid: {}", first_line(&error.to_string()))
                }
                Err(_) => continue,
            };
            let shown_path = path.strip_prefix(".").unwrap_or(&path);
            lines.push(vec![shown_path.display().to_string(), about]);
        }
    }
    Inventory {
        name: "rounds",
        columns: &["round", "contestants"],
        lines,
    }
}

fn presets() -> Result<Inventory> {
    let mut lines = Vec::new();
    for (presets, kind) in [
        (Presets::Servers, "server"),
        (Presets::Evaluators, "evaluator"),
    ] {
        for name in presets.names() {
            let preset = presets.get(name)?;
            let description = preset
                .get("description")
                .and_then(|text| text.as_str())
                .unwrap_or_default();
            lines.push(vec![name.into(), kind.into(), description.into()]);
        }
    }
    Ok(Inventory {
        name: "presets",
        columns: &["preset", "kind", "description"],
        lines,
    })
}

fn datasets() -> Result<Inventory> {
    let catalog = match Catalog::under(Path::new(""))? {
        Some(catalog) => catalog,
        None => toml::from_str(include_str!("../configs/datasets.toml"))?,
    };
    let lines = catalog
        .datasets
        .into_iter()
        .map(|dataset| vec![dataset.name, dataset.description])
        .collect();
    Ok(Inventory {
        name: "datasets",
        columns: &["dataset", "description"],
        lines,
    })
}

fn bundles() -> Inventory {
    let mut lines = Vec::new();
    for folder in locarena_bundle::find(Path::new("bundles")) {
        let path = folder.display().to_string();
        let line = match locarena_bundle::validate(&folder) {
            Ok(bundle) => vec![
                path,
                word(&bundle.findings.decision()),
                bundle.metadata().rows.len().to_string(),
                summary::labels(&bundle).join(", "),
            ],
            Err(error) => vec![path, "INVALID".into(), "-".into(), error.to_string()],
        };
        lines.push(line);
    }
    Inventory {
        name: "bundles",
        columns: &["bundle", "decision", "rows", "freshness"],
        lines,
    }
}

pub fn list(what: Option<Listing>) -> Result<Output> {
    let inventories = match what {
        Some(Listing::Rounds) => vec![rounds()],
        Some(Listing::Presets) => vec![presets()?],
        Some(Listing::Datasets) => vec![datasets()?],
        Some(Listing::Bundles) => vec![bundles()],
        None => vec![rounds(), presets()?, datasets()?, bundles()],
    };
    let mut json = json!({});
    let mut tables = Vec::new();
    for inventory in inventories {
        json[inventory.name] = inventory.json();
        tables.push(inventory.into_text());
    }
    Ok(Output::new(json, tables.join("\n")))
}
