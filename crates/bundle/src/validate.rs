//! Checks a bundle offline: its digests, its grid of cells, and every number derived from them.

use super::archive;
use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use rayon::prelude::*;
use serde_json::Value;

use super::contents::Contents;
use super::grid::describe;
use super::json_difference::{first_difference, is_close};
use super::{Bundle, FORMAT_VERSION, Freshness, Judged, Metadata, Record, Wording};
use locarena_base::record::{Cell, Metric, ScoringVersion, seeded_rank};
use locarena_base::table::decimal;
use locarena_base::text;

/// `evidence.jsonl`, `metadata.json`, `resolved-round.json` and `report.txt`.
const FILES_NOT_DERIVED: usize = 4;

/// What a cell says of itself, taken out before it is worked out again.
struct Stated {
    metrics: BTreeMap<Metric, Option<f64>>,
    cost_usd: Option<f64>,
}

/// The bundle in `folder`, if all of it holds.
pub fn validate(folder: &Path) -> Result<Bundle> {
    let contents = Contents::read(folder)?;
    check_versions(&contents)?;
    let mut record = read_record(&contents)?;
    record.metadata.check_rescoring()?;
    check_round(&record)?;
    record.arrange()?;

    let take_stated = |cell: &mut Cell| Stated {
        metrics: std::mem::take(&mut cell.metrics),
        cost_usd: cell.usage.cost_usd,
    };
    let stated: Vec<Stated> = record.cells.iter_mut().map(take_stated).collect();
    let judged = read_judgments(&contents, &record.metadata)?;
    let bundle = Bundle::of(record, judged);
    for (cell, stated) in bundle.record.cells.iter().zip(stated) {
        check_scores(cell, &stated)?;
    }
    check_stop(&bundle)?;
    if let Some(judged) = &bundle.judged {
        judged.check(&bundle)?;
    }
    check_derived_files(&contents, &bundle)?;
    check_report(contents.text("report.txt")?, &bundle)?;
    Ok(bundle)
}

fn check_versions(contents: &Contents) -> Result<()> {
    #[derive(serde::Deserialize)]
    struct Versions {
        format_version: u32,
        scoring_version: u32,
    }
    let Versions {
        format_version,
        scoring_version,
    } = contents.json("metadata.json")?;
    let is_known = (1..=FORMAT_VERSION).contains(&format_version)
        && ScoringVersion::try_from(scoring_version).is_ok();
    ensure!(
        is_known,
        "it has format version {format_version} and scoring version {scoring_version}; \
         a newer locarena can read it"
    );
    ensure!(
        scoring_version <= format_version,
        "format version {format_version} has no scoring version {scoring_version}"
    );
    Ok(())
}

fn read_record(contents: &Contents) -> Result<Record> {
    let lines: Vec<&str> = contents.text("evidence.jsonl")?.lines().collect();
    let parse = |(at, line): (usize, &&str)| {
        serde_json::from_str(line)
            .with_context(|| format!("evidence.jsonl:{} is malformed", at + 1))
    };
    Ok(Record {
        cells: lines
            .par_iter()
            .enumerate()
            .map(parse)
            .collect::<Result<_>>()?,
        round: contents.json("resolved-round.json")?,
        metadata: contents.json("metadata.json")?,
    })
}

/// A child is judged, or rescored, or both.
fn read_judgments(contents: &Contents, metadata: &Metadata) -> Result<Option<Judged>> {
    let is_only_rescored = metadata.rescored.is_some() && !contents.has("judgments.json");
    if metadata.parent.is_none() || is_only_rescored {
        return Ok(None);
    }
    contents.json("judgments.json").map(Some)
}

fn check_round(record: &Record) -> Result<()> {
    let settings = &record.round.settings;
    let metadata = &record.metadata;
    let rules = &settings.decision;
    ensure!(
        rules.alpha > 0.0 && rules.alpha <= 0.5 && (0.0..1.0).contains(&rules.margin),
        "its `alpha` or `margin` is out of range"
    );
    ensure!(
        (0.0..1.0).contains(&rules.tolerance),
        "its `tolerance` is out of range"
    );
    ensure!(
        record.round.digest() == metadata.provenance.config_sha256,
        "resolved-round.json is not the configuration that was run"
    );
    ensure!(
        locarena_config::is_round_id(&settings.id),
        "its `id` is no round's id"
    );

    let uses_model = settings.evaluator.kind.abilities().uses_model;
    let has_imports = settings
        .entrants()
        .any(|entrant| entrant.predictions.is_some());
    ensure!(
        metadata.run_freshness() == Freshness::of(has_imports, uses_model, &record.cells),
        "its freshness doesn't follow from its round"
    );
    let agrees =
        |cell: &Cell| cell.has_model == (uses_model && !settings.is_imported(&cell.contestant));
    ensure!(
        record.cells.iter().all(agrees) && metadata.model.is_some() == uses_model,
        "its cells and its round disagree on whether a model ran"
    );
    for row in &metadata.rows {
        ensure!(
            row.commit.starts_with(&row.base_sha),
            "row `{}` was read at another commit than its base_sha",
            row.id
        );
    }
    Ok(())
}

fn check_scores(cell: &Cell, stated: &Stated) -> Result<()> {
    ensure!(
        stated.metrics.keys().eq(cell.metrics.keys()),
        "{} has other metrics than its scoring version",
        describe(cell)
    );
    let check = |name: &str, found: Option<f64>, due: Option<f64>| {
        ensure!(
            is_close(due, found),
            "{} states {name} as {}, but it recomputes to {}",
            describe(cell),
            Value::from(found),
            Value::from(due)
        );
        Ok(())
    };
    for ((metric, due), found) in cell.metrics.iter().zip(stated.metrics.values()) {
        check(metric.name(), *found, *due)?;
    }
    check("cost_usd", stated.cost_usd, cell.usage.cost_usd)
}

/// Every selected row must be there, unless a sequential test stopped exactly at the last one.
fn check_stop(bundle: &Bundle) -> Result<()> {
    let settings = bundle.settings();
    let metadata = bundle.metadata();
    let rows = metadata.rows.len();
    let mut stop = None;
    if settings.decision.sequential && metadata.mode.may_decide() {
        let in_order = metadata
            .rows
            .is_sorted_by_key(|row| seeded_rank(settings.seed, &row.id));
        ensure!(in_order, "its rows are not in the seeded order");
        // A rescored run ended where its own rules said, and those are the parent's to check.
        if metadata.rescored.is_some() {
            ensure!(
                rows + metadata.unevaluable.len() <= metadata.dataset.rows_selected,
                "it holds more rows than were selected"
            );
            return Ok(());
        }
        let rules = archive::rules_of(metadata.scoring_version);
        let terms = settings.terms(rules.measures, metadata.mode);
        stop = (rules.stop)(bundle.grid(), &terms);
    }
    ensure!(
        stop.is_none_or(|at| at + 1 == rows),
        "it holds rows past the sequential test's stop"
    );
    let accounted = rows + metadata.unevaluable.len();
    let selected = metadata.dataset.rows_selected;
    ensure!(
        accounted == selected || stop.is_some() && accounted < selected,
        "it accounts for {accounted} of its {selected} rows"
    );
    Ok(())
}

fn check_derived_files(contents: &Contents, bundle: &Bundle) -> Result<()> {
    let derived = bundle.derived_files(&Wording::default());
    ensure!(
        contents.file_count() <= derived.len() + FILES_NOT_DERIVED,
        "SHA256SUMS lists a file that is no part of a bundle"
    );
    derived.into_par_iter().try_for_each(|(name, due)| {
        if let Some(difference) = first_difference(&contents.json(name)?, &due) {
            bail!("{name}: {difference}");
        }
        Ok(())
    })
}

/// The wording of `report.txt` is free, but it must give the decision and the means that decide it.
fn check_report(report: &str, bundle: &Bundle) -> Result<()> {
    let stated =
        text::pattern!(r"(?m)^(NO_DECISION|REVIEW|PROMOTE_CHALLENGER|REJECT)\b").find(report);
    let due = text::word(&bundle.findings.decision());
    ensure!(
        stated.is_some_and(|stated| stated.as_str() == due),
        "report.txt states another decision"
    );
    for standing in &bundle.findings.standings {
        let mean = decimal(standing.mean(Metric::Objective));
        ensure!(report.contains(&mean), "report.txt states other means");
    }
    Ok(())
}
