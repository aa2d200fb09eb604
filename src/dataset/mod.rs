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
use crate::support::error::{bad_input, refuse, require};
use crate::support::{dates, digest, files, text};
pub use shape::repo_name;

#[derive(Debug, Clone)]
pub struct Rows {
    pub rows: Vec<Row>,
    pub record: DatasetRecord,
}

pub fn read_files(paths: &[PathBuf]) -> Result<Vec<Row>> {
    let mut all = table::Table::default();
    for path in paths {
        let table = table::read(path, shape::COLUMNS)?;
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
    let Some(hub) = Hub::of(&round.manifest.dataset) else {
        return load_local(round);
    };
    let (receipt, reused) = hub.shards().await?;
    let source = if reused {
        Source::HuggingfaceReuse
    } else {
        Source::Huggingface
    };
    from_hub(round, receipt, source)
}

/// The round's rows, if they can be had without the network.
pub fn load_offline(round: &Round) -> Result<Option<Rows>> {
    let Some(hub) = Hub::of(&round.manifest.dataset) else {
        return load_local(round).map(Some);
    };
    let Some(receipt) = hub.cached() else {
        return Ok(None);
    };
    from_hub(round, receipt, Source::HuggingfaceReuse).map(Some)
}

fn from_hub(round: &Round, receipt: hub::Receipt, source: Source) -> Result<Rows> {
    let dataset = &round.manifest.dataset;
    let shards: Vec<PathBuf> = receipt.shards.into_iter().map(|shard| shard.file).collect();
    let rows = read_files(&shards)?;
    let name = dataset.hub.clone().unwrap_or_default();
    select(rows, dataset, source, name, Some(receipt.commit))
}

fn load_local(round: &Round) -> Result<Rows> {
    let dataset = &round.manifest.dataset;
    let Some(paths) = &dataset.path else {
        let rows = demo::rows()?;
        return select(rows, dataset, Source::Embedded, "demo".into(), None);
    };
    let paths: Vec<PathBuf> = paths.all().iter().map(|path| round.path(path)).collect();
    if let Some(missing) = paths.iter().find(|path| !path.exists()) {
        let message = format!(
            "there is no file {}; paths start from the manifest's folder",
            missing.display()
        );
        return Err(bad_input(round.source.complaint("dataset.path", &message)));
    }
    let rows = read_files(&paths)?;
    let names: Vec<String> = paths.iter().map(|path| files::name_of(path)).collect();
    select(rows, dataset, Source::Local, names.join(", "), None)
}

fn select(
    mut rows: Vec<Row>,
    wanted: &Dataset,
    source: Source,
    name: String,
    revision: Option<String>,
) -> Result<Rows> {
    let total = rows.len();
    keep_ids(&mut rows, &wanted.ids)?;
    let undated_left_out = keep_date_range(&mut rows, wanted);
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

/// Keeps the rows that have these ids, or all rows if no id is given.
fn keep_ids(rows: &mut Vec<Row>, ids: &[String]) -> Result<()> {
    if ids.is_empty() {
        return Ok(());
    }
    for id in ids {
        if !rows.iter().any(|row| row.id == *id) {
            let known = rows.iter().map(|row| &*row.id);
            let nearest = text::nearest(id, known).unwrap_or_default();
            refuse!("no row has the id `{id}`; did you mean `{nearest}`?");
        }
    }
    rows.retain(|row| ids.contains(&row.id));
    Ok(())
}

/// Applies `since` and `until`, and returns how many rows were left out for having no date.
fn keep_date_range(rows: &mut Vec<Row>, wanted: &Dataset) -> usize {
    let since = wanted.since.as_deref().and_then(iso_day);
    let until = wanted.until.as_deref().and_then(iso_day);
    if since.is_none() && until.is_none() {
        return 0;
    }
    let undated = rows.iter().filter(|row| row.created_at.is_none()).count();
    let in_range = |day: &String| {
        since.as_ref().is_none_or(|since| day >= since)
            && until.as_ref().is_none_or(|until| day <= until)
    };
    rows.retain(|row| row.created_at.as_ref().is_some_and(in_range));
    undated
}

fn iso_day(text: &str) -> Option<String> {
    let day = dates::parse(text, None).ok()?;
    Some(day.to_string())
}

pub fn digest_of(rows: &[Row]) -> String {
    let mut digests: Vec<String> = rows.iter().map(digest::of_value).collect();
    digests.sort();
    digest::of(digests.concat())
}
