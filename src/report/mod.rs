//! Renders a [`Bundle`]. Text from rows, servers and models stays text in every format.

mod exports;
mod html;
pub mod leaderboard;
mod sections;
pub mod summary;

use anyhow::Result;

use crate::bundle::transcripts::Transcripts;
use crate::bundle::{Bundle, Wording};
use crate::support::files;
use crate::support::table::{escape_markdown, wrap};
use crate::support::text::{one_line, word};
pub use html::html;

/// A pull request's comment holds 65,536 characters.
const MAX_MARKDOWN_ROWS: usize = 25;

#[derive(Debug, Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Format {
    #[value(alias = "txt")]
    Text,
    #[value(alias = "markdown")]
    Md,
    Html,
    Csv,
    #[value(alias = "xml")]
    Junit,
    Json,
}

pub fn render(bundle: &Bundle, format: Format, transcripts: &Transcripts) -> Result<String> {
    match format {
        Format::Text => Ok(text(bundle)),
        Format::Md => Ok(markdown(bundle)),
        Format::Html => html(bundle, transcripts),
        Format::Csv => exports::csv(bundle),
        Format::Junit => exports::junit(bundle),
        Format::Json => files::pretty_json(&json(bundle)),
    }
}

pub fn wording(bundle: &Bundle) -> Wording {
    Wording {
        verdict: summary::verdict(bundle),
        warnings: summary::warnings(bundle),
        text: text(bundle),
    }
}

/// `report.json`.
pub fn json(bundle: &Bundle) -> serde_json::Value {
    bundle.report_json(&wording(bundle))
}

/// `report.txt`: one screen.
pub fn text(bundle: &Bundle) -> String {
    let verdict = format!(
        "{}: {}",
        word(&bundle.findings.decision()),
        summary::verdict(bundle)
    );
    let tables = sections::of(bundle)
        .into_iter()
        .filter(|section| section.is_brief)
        .map(|section| section.table.text());
    let notes = summary::notes(bundle).into_iter().chain(
        summary::warnings(bundle)
            .into_iter()
            .map(|warning| format!("Warning: {warning}")),
    );
    let notes: String = notes.map(|note| wrap(&one_line(&note))).collect();
    [wrap(&one_line(&verdict)) + &wrap(&one_line(&summary::setting(bundle)))]
        .into_iter()
        .chain(tables)
        .chain([notes])
        .collect::<Vec<_>>()
        .join("\n")
}

fn markdown(bundle: &Bundle) -> String {
    let mut page = format!(
        "## {}: {}\n\n",
        escape_markdown(&bundle.settings().id),
        word(&bundle.findings.decision())
    );
    page += &format!(
        "**{}**\n\n{}\n\n",
        escape_markdown(&summary::verdict(bundle)),
        escape_markdown(&summary::setting(bundle))
    );
    page.extend(
        summary::warnings(bundle)
            .iter()
            .map(|warning| format!("> Warning: {}\n\n", escape_markdown(warning))),
    );
    for mut section in sections::of(bundle) {
        let left_out = section
            .table
            .rows
            .drain(MAX_MARKDOWN_ROWS.min(section.table.rows.len())..)
            .count();
        page += &section.markdown("###");
        page.extend((left_out > 0).then(|| format!("{left_out} more are in the HTML report.\n\n")));
    }
    page.trim_end().to_string() + "\n"
}
