//! Rows: where they come from, their shapes, and which of them a round runs.

pub mod mine;
pub mod patch;
pub mod predictions;
#[cfg(test)]
mod properties;
mod shape;
mod table;

use std::path::PathBuf;

use anyhow::Result;

use crate::config::{Dataset, Round};
use crate::demo;
use crate::hub::{self, Hub};
use crate::record::{DatasetRecord, Row, Source};
use crate::support::error::{bad_input, require};
use crate::support::{dates, digest, text};
pub use shape::repo_name;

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
    require!(!rows.is_empty(), "{} holds no rows", names.join(", "));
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
        return Err(bad_input(round.source.complaint("dataset.path", &message)));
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
        require!(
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
    require!(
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
