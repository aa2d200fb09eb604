//! Rows: where they come from, their shapes, and which of them a round runs.

pub mod dates;
pub mod demo;
pub mod hub;
pub mod mine;
pub mod patch;
pub mod predictions;
#[cfg(test)]
mod properties;
mod shape;
mod table;

use std::path::PathBuf;

use anyhow::{Result, anyhow, ensure};
use serde::{Deserialize, Serialize};

use crate::config::{Dataset, Round};
use crate::support::{digest, text};
use hub::Hub;
pub use shape::repo_name;

/// One bug report with its fix, in the native shape.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Row {
    pub id: String,
    pub repo: String,
    pub base_sha: String,
    pub issue: String,
    pub gold_files: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub patch: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub category: Option<String>,
    /// `YYYY-MM-DD`, which sorts as text.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub created_at: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub origin: Option<Origin>,
}

/// Marks a row that is not a real person's bug report.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    Synthetic,
    Mined,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    Huggingface,
    HuggingfaceReuse,
    Local,
    Embedded,
}

/// What a bundle says of its rows' source.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct DatasetRecord {
    pub source: Source,
    /// The hub id or the files' names.
    pub name: String,
    pub revision: Option<String>,
    /// Of the selected rows, whatever their order and file format.
    pub digest: String,
    pub rows_selected: usize,
    pub undated_left_out: usize,
}

#[derive(Debug, Clone)]
pub struct Rows {
    pub rows: Vec<Row>,
    pub record: DatasetRecord,
}

pub fn read_files(paths: &[PathBuf]) -> Result<Vec<Row>> {
    let mut all = table::Table::default();
    for path in paths {
        let table = table::read(path, &shape::COLUMNS)?;
        all.records.extend(table.records);
        all.faults.extend(table.faults);
    }
    let rows = shape::rows(all)?;
    let names: Vec<String> = paths
        .iter()
        .map(|path| path.display().to_string())
        .collect();
    ensure!(!rows.is_empty(), "{} holds no rows", names.join(", "));
    Ok(rows)
}

/// The round's rows, downloading them if need be.
pub async fn load(round: &Round) -> Result<Rows> {
    match Hub::of(&round.manifest.dataset) {
        Some(hub) => {
            let (receipt, reused) = hub.shards().await?;
            from_hub(
                round,
                receipt,
                if reused {
                    Source::HuggingfaceReuse
                } else {
                    Source::Huggingface
                },
            )
        }
        None => load_local(round),
    }
}

/// The round's rows, if they can be had without the network.
pub fn load_offline(round: &Round) -> Result<Option<Rows>> {
    match Hub::of(&round.manifest.dataset) {
        Some(hub) => hub
            .cached()
            .map(|receipt| from_hub(round, receipt, Source::HuggingfaceReuse))
            .transpose(),
        None => load_local(round).map(Some),
    }
}

fn from_hub(round: &Round, receipt: hub::Receipt, source: Source) -> Result<Rows> {
    let dataset = &round.manifest.dataset;
    let shards: Vec<PathBuf> = receipt.shards.into_iter().map(|shard| shard.file).collect();
    select(
        read_files(&shards)?,
        dataset,
        source,
        dataset.hub.clone().unwrap_or_default(),
        Some(receipt.commit),
    )
}

fn load_local(round: &Round) -> Result<Rows> {
    let dataset = &round.manifest.dataset;
    let Some(paths) = &dataset.path else {
        return select(
            demo::rows()?,
            dataset,
            Source::Embedded,
            "demo".into(),
            None,
        );
    };
    let paths: Vec<PathBuf> = paths.all().iter().map(|path| round.path(path)).collect();
    if let Some(missing) = paths.iter().find(|path| !path.exists()) {
        let message = format!(
            "there is no file {}; paths start from the manifest's folder",
            missing.display()
        );
        return Err(anyhow!(round.source.complaint("dataset.path", &message)));
    }
    let names: Vec<String> = paths
        .iter()
        .map(|path| crate::support::files::name_of(path))
        .collect();
    select(
        read_files(&paths)?,
        dataset,
        Source::Local,
        names.join(", "),
        None,
    )
}

fn select(
    mut rows: Vec<Row>,
    wanted: &Dataset,
    source: Source,
    name: String,
    revision: Option<String>,
) -> Result<Rows> {
    let total = rows.len();
    for id in &wanted.ids {
        let nearest = || text::nearest(id, rows.iter().map(|row| &*row.id)).unwrap_or_default();
        ensure!(
            rows.iter().any(|row| row.id == *id),
            "no row has the id `{id}`; did you mean `{}`?",
            nearest()
        );
    }
    rows.retain(|row| wanted.ids.is_empty() || wanted.ids.contains(&row.id));
    let day = |text: &Option<String>| {
        text.as_ref()
            .and_then(|text| Some(dates::parse(text, None).ok()?.to_string()))
    };
    let (since, until) = (day(&wanted.since), day(&wanted.until));
    let mut undated_left_out = 0;
    if since.is_some() || until.is_some() {
        undated_left_out = rows.iter().filter(|row| row.created_at.is_none()).count();
        let in_range = |day: &String| {
            since.iter().all(|since| day >= since) && until.iter().all(|until| day <= until)
        };
        rows.retain(|row| row.created_at.as_ref().is_some_and(in_range));
    }
    let rows: Vec<Row> = rows
        .into_iter()
        .skip(wanted.skip)
        .take(wanted.max.unwrap_or(usize::MAX))
        .collect();
    ensure!(
        !rows.is_empty(),
        "none of the {total} rows is left ({undated_left_out} have no date); loosen `since`, `until`, `skip` or `ids`"
    );
    let record = DatasetRecord {
        source,
        name,
        revision,
        digest: digest_of(&rows),
        rows_selected: rows.len(),
        undated_left_out,
    };
    Ok(Rows { rows, record })
}

pub fn digest_of(rows: &[Row]) -> String {
    let mut digests: Vec<String> = rows.iter().map(digest::of_value).collect();
    digests.sort();
    digest::of(digests.concat())
}

/// A row's place in the seeded order. It depends on no other row, so shards and subsets agree on it.
pub fn seeded_rank(seed: u64, id: &str) -> [u8; 32] {
    digest::raw(format!("{seed}:{id}"))
}
