//! The commands that read bundles.

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::ValueEnum;
use serde_json::{Value, json};

use super::Output;
use super::args::Report;
use crate::bundle::transcripts::Transcripts;
use crate::bundle::{self, Bundle, Freshness};
use crate::report::leaderboard::Leaderboard;
use crate::report::{self, Format, summary};
use crate::support::error::{Exit, refuse, require};
use crate::support::files;
use crate::support::text::{count, one_line, word};

fn require_folder(folder: &Path) -> Result<()> {
    require!(
        folder.is_dir(),
        "{} is not a folder; `locarena list bundles` shows the bundles here",
        folder.display()
    );
    Ok(())
}

/// Nothing is ever reported from a bundle that doesn't validate.
pub fn open(folder: &Path) -> Result<Bundle> {
    require_folder(folder)?;
    bundle::validate(folder).map_err(|error| {
        Exit::CheckFailed.because(format!(
            "{} is not a valid bundle: {error:#}",
            folder.display()
        ))
    })
}

pub fn validate(folders: &[PathBuf]) -> Result<Output> {
    folders
        .iter()
        .try_for_each(|folder| require_folder(folder))?;
    let found = folders.iter().flat_map(|folder| {
        Some(bundle::find(folder))
            .filter(|inner| !inner.is_empty())
            .unwrap_or_else(|| vec![folder.clone()])
    });
    let (mut results, mut text, mut invalid) = (Vec::new(), String::new(), 0);
    for folder in found {
        let path = folder.display().to_string();
        let (result, line) = match bundle::validate(&folder) {
            Ok(bundle) => {
                let (decision, cells, labels) = (
                    bundle.findings.decision(),
                    bundle.record.cells.len(),
                    summary::labels(&bundle).join(", "),
                );
                let line = format!(
                    "valid    {path}: {} recomputed to {} (archive; recorded as {labels})",
                    count(cells, "cell"),
                    word(&decision)
                );
                (
                    json!({"path": path, "valid": true, "decision": decision, "cells": cells, "recorded_freshness": bundle.metadata().freshness}),
                    line,
                )
            }
            Err(error) => {
                invalid += 1;
                (
                    json!({"path": path, "valid": false, "error": format!("{error:#}")}),
                    format!("INVALID  {path}: {error:#}"),
                )
            }
        };
        results.push(result);
        text += &(one_line(&line) + "\n");
    }
    let failure = (invalid > 0).then(|| {
        format!(
            "{invalid} of {} failed validation",
            count(results.len(), "bundle")
        )
    });
    Ok(Output::new(
        json!({"valid": invalid == 0, "freshness": Freshness::Archive, "bundles": results}),
        text,
    )
    .failing(failure))
}

fn format_of(given: Option<Format>, output: Option<&Path>) -> Option<Format> {
    given.or_else(|| Format::from_str(output?.extension()?.to_str()?, true).ok())
}

fn refuse_inside_bundle(output: Option<&Path>) -> Result<()> {
    require!(
        output.is_none_or(|path| !files::parent(path).join("COMPLETE").exists()),
        "a bundle never changes; give an --output outside it"
    );
    Ok(())
}

pub fn report(arguments: Report) -> Result<Output> {
    let (bundle, output) = (open(&arguments.bundle)?, arguments.output.as_deref());
    refuse_inside_bundle(output)?;
    let evidence = arguments
        .evidence
        .unwrap_or_else(|| arguments.bundle.join("../../evidence"));
    let format = format_of(arguments.format, output).unwrap_or(Format::Text);
    let content = report::render(
        &bundle,
        format,
        &Transcripts::under(&evidence.join(&bundle.settings().id)),
    )?;
    Output::document(content, report::json(&bundle), output)
}

pub fn leaderboard(format: Option<Format>, output: Option<&Path>) -> Result<Output> {
    refuse_inside_bundle(output)?;
    let board = Leaderboard::under(Path::new(""))?;
    let json: Value = json!(board);
    let content = match format_of(format, output).unwrap_or(Format::Md) {
        Format::Md | Format::Text => board.markdown(),
        Format::Html => board.html()?,
        Format::Json => files::pretty_json(&json)?,
        Format::Csv | Format::Junit => refuse!("the leaderboard comes as md, html or json"),
    };
    Output::document(content, json, output)
}
