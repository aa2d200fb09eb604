//! Checks a bundle offline: its digests, its grid of cells, and every number derived from them.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use rayon::prelude::*;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::derived::WORDED_FIELDS;
use super::{Bundle, FORMAT_VERSION, Freshness, Record};
use crate::record::{Cell, HOP_CAP, MAX_RANK, Metric, Outcome, ScoringVersion};
use crate::support::table::decimal;
use crate::support::{digest, files, text};
use crate::verdict::Stopping;

const MAX_FILE_BYTES: u64 = 2048 * files::MIB;
/// Past any real count, and small enough that no sum of them overflows.
const MAX_COUNT: u64 = 1 << 40;
const TOLERANCE: f64 = 1e-9;

/// The digest that stands for a whole bundle.
pub fn digest_of(folder: &Path) -> Result<String> {
    let complete = folder.join("COMPLETE");
    ensure!(
        complete.is_file(),
        "there is no COMPLETE file, so this is no finished bundle"
    );
    Ok(files::read_text(&complete, files::MIB)?
        .split_whitespace()
        .next()
        .unwrap_or_default()
        .to_string())
}

struct Contents(BTreeMap<String, Vec<u8>>);

impl Contents {
    fn read(folder: &Path) -> Result<Contents> {
        let (sealed, sums) = (
            digest_of(folder)?,
            files::read_bytes(&folder.join("SHA256SUMS"), files::MIB)?,
        );
        let converted = if sums.contains(&b'\r') {
            "; its line ends were converted, so mark bundles `-text` in .gitattributes"
        } else {
            ""
        };
        ensure!(
            digest::of(&sums) == sealed,
            "COMPLETE doesn't hold the digest of SHA256SUMS{converted}"
        );
        let sums = String::from_utf8_lossy(&sums);
        let read = sums.par_lines().map(|line| {
            let found = text::pattern!(r"^([0-9a-f]{64}) [ *](?:\./)?(\w[\w.-]*)$")
                .captures(line)
                .context("SHA256SUMS has a malformed line")?;
            let (name, path) = (&found[2], folder.join(&found[2]));
            ensure!(path.is_file(), "{name} is missing");
            let content = files::read_bytes(&path, MAX_FILE_BYTES)?;
            ensure!(
                digest::of(&content) == found[1],
                "{name} doesn't match its digest in SHA256SUMS"
            );
            Ok((name.to_string(), content))
        });
        let contents = Contents(read.collect::<Result<_>>()?);
        // A file browser leaves these in any folder that it shows.
        let is_known = |name: &String| {
            contents.0.contains_key(name)
                || ["SHA256SUMS", "COMPLETE", ".DS_Store", "Thumbs.db"].contains(&&**name)
        };
        match files::children(folder)
            .iter()
            .map(|path| files::name_of(path))
            .find(|name| !is_known(name))
        {
            Some(extra) => {
                bail!("{extra} is not listed in SHA256SUMS; keep other files outside a bundle")
            }
            None => Ok(contents),
        }
    }

    fn text(&self, name: &str) -> Result<&str> {
        let bytes = self
            .0
            .get(name)
            .with_context(|| format!("{name} is missing from SHA256SUMS"))?;
        str::from_utf8(bytes).with_context(|| format!("{name} is not UTF-8"))
    }

    fn json<T: DeserializeOwned>(&self, name: &str) -> Result<T> {
        serde_json::from_str(self.text(name)?).with_context(|| format!("{name} is malformed"))
    }
}

/// The bundle in `folder`, if all of it holds.
pub fn validate(folder: &Path) -> Result<Bundle> {
    #[derive(serde::Deserialize)]
    struct Versions {
        format_version: u32,
        scoring_version: u32,
    }
    let contents = Contents::read(folder)?;
    let Versions {
        format_version,
        scoring_version,
    } = contents.json("metadata.json")?;
    let is_known = (1..=FORMAT_VERSION).contains(&format_version)
        && ScoringVersion::try_from(scoring_version).is_ok();
    ensure!(
        is_known,
        "it has format version {format_version} and scoring version {scoring_version}; a newer locarena can read it"
    );
    let lines: Vec<&str> = contents.text("evidence.jsonl")?.lines().collect();
    let parse = |(at, line): (usize, &&str)| {
        serde_json::from_str(line)
            .with_context(|| format!("evidence.jsonl:{} is malformed", at + 1))
    };
    let cells = lines
        .par_iter()
        .enumerate()
        .map(parse)
        .collect::<Result<_>>()?;
    let mut record = Record {
        round: contents.json("resolved-round.json")?,
        metadata: contents.json("metadata.json")?,
        cells,
    };
    check_round(&record)?;
    record.arrange()?;
    let stated: Vec<_> = record
        .cells
        .iter_mut()
        .map(|cell| (std::mem::take(&mut cell.metrics), cell.usage.cost_usd))
        .collect();
    let judged = record
        .metadata
        .parent
        .is_some()
        .then(|| contents.json("judgments.json"))
        .transpose()?;
    let bundle = Bundle::of(record, judged);
    for (cell, (metrics, cost)) in bundle.record.cells.iter().zip(stated) {
        ensure!(
            metrics.keys().eq(cell.metrics.keys()),
            "{} has other metrics than its scoring version",
            describe(cell)
        );
        let recomputed = cell
            .metrics
            .iter()
            .map(|(name, value)| (name.name(), *value))
            .chain([("cost_usd", cell.usage.cost_usd)]);
        if let Some(((name, due), found)) = recomputed
            .zip(metrics.into_values().chain([cost]))
            .find(|((_, due), found)| !is_close(*due, *found))
        {
            bail!(
                "{} states {name} as {}, but it recomputes to {}",
                describe(cell),
                Value::from(found),
                Value::from(due)
            );
        }
    }
    check_stop(&bundle)?;
    bundle
        .judged
        .iter()
        .try_for_each(|judged| judged.check(&bundle))?;
    let derived = bundle.derived_files();
    ensure!(
        contents.0.len() <= derived.len() + 4,
        "SHA256SUMS lists a file that is no part of a bundle"
    );
    derived.into_par_iter().try_for_each(|(name, due)| {
        match first_difference(&contents.json(name)?, &due) {
            Some(difference) => bail!("{name}: {difference}"),
            None => Ok(()),
        }
    })?;
    check_report(contents.text("report.txt")?, &bundle)?;
    Ok(bundle)
}

fn describe(cell: &Cell) -> String {
    format!(
        "the cell of row `{}`, {}, attempt {}",
        cell.row, cell.contestant, cell.attempt
    )
}

fn is_close(a: Option<f64>, b: Option<f64>) -> bool {
    a.zip(b).map_or(a == b, |(a, b)| {
        (a - b).abs() <= TOLERANCE * a.abs().max(1.0)
    })
}

fn check_round(record: &Record) -> Result<()> {
    let (settings, metadata) = (&record.round.settings, &record.metadata);
    let rules = &settings.decision;
    ensure!(
        rules.alpha > 0.0 && rules.alpha <= 0.5 && (0.0..1.0).contains(&rules.margin),
        "its `alpha` or `margin` is out of range"
    );
    ensure!(
        digest::of_value(&record.round.json) == metadata.provenance.config_sha256,
        "resolved-round.json is not the configuration that was run"
    );
    ensure!(
        crate::config::is_round_id(&settings.id),
        "its `id` is no round's id"
    );
    let has_model = crate::evaluator::abilities(settings.evaluator.kind).uses_model;
    let imported: HashSet<&str> = settings
        .entrants()
        .filter(|e| e.predictions.is_some())
        .map(|e| &*e.name)
        .collect();
    ensure!(
        metadata.freshness == Freshness::of(!imported.is_empty(), has_model),
        "its freshness doesn't follow from its round"
    );
    let odd_one = record
        .cells
        .iter()
        .find(|cell| cell.has_model != (has_model && !imported.contains(&*cell.contestant)));
    ensure!(
        odd_one.is_none() && metadata.model.is_some() == has_model,
        "its cells and its round disagree on whether a model ran"
    );
    if let Some(row) = metadata
        .rows
        .iter()
        .find(|row| !row.commit.starts_with(&row.base_sha))
    {
        bail!(
            "row `{}` was read at another commit than its base_sha",
            row.id
        );
    }
    Ok(())
}

impl Record {
    /// Puts the cells in the grid's order, if they are exactly rows by contestants by attempts.
    pub fn arrange(&mut self) -> Result<()> {
        let (names, attempts) = (
            self.round.settings.contestant_names(),
            self.round.settings.attempts as usize,
        );
        let rows: HashMap<&str, usize> = self
            .metadata
            .rows
            .iter()
            .enumerate()
            .map(|(at, row)| (&*row.id, at))
            .collect();
        let due = self.metadata.rows.len() * names.len() * attempts;
        ensure!(
            due > 0 && self.cells.len() == due,
            "it has {} cells, but rows by contestants by attempts makes {due}",
            self.cells.len()
        );
        let slot = |cell: &Cell| {
            let attempt = (cell.attempt as usize)
                .checked_sub(1)
                .filter(|attempt| *attempt < attempts)?;
            Some(
                (rows.get(&*cell.row)? * names.len()
                    + names.iter().position(|name| *name == cell.contestant)?)
                    * attempts
                    + attempt,
            )
        };
        self.cells.sort_by_cached_key(slot);
        for (at, cell) in self.cells.iter().enumerate() {
            ensure!(
                slot(cell) == Some(at),
                "{} is repeated or unknown, or the one before it is missing",
                describe(cell)
            );
            let first = &self.cells[at - at % (names.len() * attempts)].placed;
            let same_gold = (&first.gold_files, &first.gold_symbols, first.hops.is_some())
                == (
                    &cell.placed.gold_files,
                    &cell.placed.gold_symbols,
                    cell.placed.hops.is_some(),
                );
            ensure!(
                same_gold,
                "{} has other gold than the rest of its row",
                describe(cell)
            );
            ensure!(is_coherent(cell), "{} contradicts itself", describe(cell));
        }
        Ok(())
    }
}

fn is_coherent(cell: &Cell) -> bool {
    let (placed, gold) = (&cell.placed, &cell.placed.gold_files);
    let is_ranking = |items: &Vec<String>| {
        items.len() <= MAX_RANK
            && items
                .iter()
                .enumerate()
                .all(|(at, item)| !items[..at].contains(item))
    };
    let fits = |(file, hops): (&String, &Vec<u8>)| {
        hops.len() == gold.len()
            && gold
                .iter()
                .zip(hops)
                .all(|(gold, hops)| *hops <= HOP_CAP && (*hops == 0) == (gold == file))
    };
    let counts = cell
        .tools
        .values()
        .flat_map(|used| [used.calls, used.errors, used.millis, used.reply_tokens]);
    !gold.is_empty()
        && is_ranking(&placed.files)
        && placed.symbols.iter().all(is_ranking)
        && placed.exists.len() == placed.files.len()
        && placed
            .hops
            .iter()
            .all(|hops| hops.len() == placed.files.len() && placed.files.iter().zip(hops).all(fits))
        && (cell.outcome == Outcome::Answered
            || placed.files.is_empty() && placed.symbols.iter().all(Vec::is_empty))
        && counts
            .chain(
                cell.replay
                    .iter()
                    .flat_map(|r| [r.calls, r.different_text, r.different_paths]),
            )
            .all(|count| count < MAX_COUNT)
}

/// Every selected row must be there, unless a sequential test stopped exactly at the last one.
fn check_stop(bundle: &Bundle) -> Result<()> {
    let (settings, metadata, rows) = (
        bundle.settings(),
        bundle.metadata(),
        bundle.metadata().rows.len(),
    );
    let mut stop = None;
    if settings.decision.sequential && metadata.mode.may_decide() {
        let mut stopping = Stopping::new(
            metadata.scoring_version,
            &settings.decision,
            bundle.contestants.len(),
        );
        stop = bundle
            .record
            .cells
            .chunks(bundle.record.cells.len() / rows)
            .position(|row| stopping.stops_after(row));
        let in_order = metadata
            .rows
            .is_sorted_by_key(|row| crate::record::seeded_rank(settings.seed, &row.id));
        ensure!(in_order, "its rows are not in the seeded order");
    }
    ensure!(
        stop.is_none_or(|at| at + 1 == rows),
        "it holds rows past the sequential test's stop"
    );
    let (accounted, selected) = (
        rows + metadata.unevaluable.len(),
        metadata.dataset.rows_selected,
    );
    ensure!(
        accounted == selected || stop.is_some() && accounted < selected,
        "it accounts for {accounted} of its {selected} rows"
    );
    Ok(())
}

/// The wording of `report.txt` is free, but it must give the decision and the means that decide it.
fn check_report(report: &str, bundle: &Bundle) -> Result<()> {
    let stated = text::pattern!(r"(?m)^(NO_DECISION|REVIEW|PROMOTE_CHALLENGER|REJECT)\b")
        .find(report)
        .map(|found| found.as_str());
    ensure!(
        stated == Some(&text::word(&bundle.findings.decision())),
        "report.txt states another decision"
    );
    let has_mean = |standing: &crate::verdict::Standing| {
        report.contains(&decimal(standing.mean(Metric::Objective)))
    };
    ensure!(
        bundle.findings.standings.iter().all(has_mean),
        "report.txt states other means"
    );
    Ok(())
}

fn first_difference(found: &Value, due: &Value) -> Option<String> {
    let within = |key: &dyn std::fmt::Display, inner: String| format!("/{key}{inner}");
    match (found, due) {
        (Value::Object(found), Value::Object(due)) => {
            let differs = |(key, due): (&String, &Value)| match found.get(key) {
                Some(found)
                    if WORDED_FIELDS.contains(&&**key)
                        && (found.is_string() || found.is_array())
                        && !is_decision(due) =>
                {
                    None
                }
                Some(found) => first_difference(found, due).map(|inner| within(key, inner)),
                None => Some(within(key, " is missing".into())),
            };
            let extra = || {
                found
                    .keys()
                    .filter(|_| found.len() > due.len())
                    .find(|key| !due.contains_key(*key))
            };
            due.iter()
                .find_map(differs)
                .or_else(|| extra().map(|key| within(key, " doesn't belong".into())))
        }
        (Value::Array(found), Value::Array(due)) if found.len() == due.len() => found
            .iter()
            .zip(due)
            .enumerate()
            .find_map(|(at, (found, due))| Some(within(&at, first_difference(found, due)?))),
        (Value::Number(found), Value::Number(due)) if is_close(found.as_f64(), due.as_f64()) => {
            None
        }
        _ if found == due => None,
        _ => Some(format!(
            " is {}, but recomputes to {}",
            text::head(&found.to_string(), 60),
            text::head(&due.to_string(), 60)
        )),
    }
}

/// A contestant may be named `reason`, and its decision is no wording.
fn is_decision(value: &Value) -> bool {
    value.as_str().is_some_and(|text| !text.contains(' '))
}
