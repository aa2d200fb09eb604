//! Renders a [`Bundle`]. Text from rows, servers and models stays text in every format.

mod accounts;
mod campaign;
pub mod compare;
mod costs;
mod exports;
mod findings;
mod glossary;
mod html;
pub mod leaderboard;
pub mod misses;
mod one_call;
mod opening;
pub mod pairing;
mod rescored;
mod reuse;
mod sections;
pub mod show;
pub mod summary;
mod terms;
mod tuning;
mod turns;
mod warnings;

use anyhow::Result;

pub use html::html;
use locarena_base::files;
use locarena_base::table::{escape_markdown, wrap};
use locarena_base::text::{one_line, word};
use locarena_bundle::transcripts::Transcripts;
use locarena_bundle::{Bundle, Wording};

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
        warnings: warnings::of(bundle),
        text: text(bundle),
    }
}

/// `report.json`.
pub fn json(bundle: &Bundle) -> serde_json::Value {
    bundle.report_json(&wording(bundle))
}

/// The advice, with the caveats that must never be parted from it.
fn headline(bundle: &Bundle) -> String {
    let advice = opening::advice(bundle);
    let labels = warnings::in_brief(bundle);
    if labels.is_empty() {
        return advice + ".";
    }
    format!("{advice}. [{}]", labels.join("; "))
}

/// `report.txt`: the top of the report, and its main tables.
pub fn text(bundle: &Bundle) -> String {
    let paragraph = |text: &str| wrap(&one_line(text));
    let mut blocks = vec![paragraph(&headline(bundle))];
    for account in accounts::of(bundle) {
        // Validation looks for the first decision that starts a line.
        let decision = word(&account.decision);
        let mut block = paragraph(&format!(
            "{decision} for {}: {}.",
            account.title, account.meaning
        ));
        for (label, text) in &account.lines {
            block += &paragraph(&format!("- {label}: {text}"));
        }
        blocks.push(block);
    }

    let mut caveats = String::new();
    for warning in warnings::of(bundle) {
        caveats += &paragraph(&format!("Warning: {warning}"));
    }
    blocks.push(caveats + &paragraph(&summary::setting(bundle)));

    for section in sections::of(bundle) {
        if section.is_brief {
            blocks.push(section.table.text());
        }
    }

    let mut notes = String::new();
    for term in glossary::scores(bundle) {
        notes += &paragraph(&format!("{}: {}", term.name, term.meaning));
    }
    for note in summary::notes(bundle) {
        notes += &paragraph(&note);
    }
    blocks.push(notes);
    blocks.join("\n")
}

fn markdown(bundle: &Bundle) -> String {
    let paragraph = |text: &str| escape_markdown(text) + "\n\n";
    let mut page = format!("## {}", paragraph(&headline(bundle)));
    page += &paragraph(&summary::question(bundle));
    for account in accounts::of(bundle) {
        page += &format!(
            "**{} for {}: {}.**\n\n",
            word(&account.decision),
            escape_markdown(&account.title),
            escape_markdown(&account.meaning)
        );
        for (label, text) in &account.lines {
            page += &format!("- {label}: {}\n", escape_markdown(text));
        }
        page += "\n";
    }
    for warning in warnings::of(bundle) {
        page += &format!("> Warning: {}", paragraph(&warning));
    }
    page += &paragraph(&summary::setting(bundle));
    for mut section in sections::of(bundle) {
        let left_out = section.table.rows.len().saturating_sub(MAX_MARKDOWN_ROWS);
        section.table.rows.truncate(MAX_MARKDOWN_ROWS);
        page += &section.markdown("###");
        if left_out > 0 {
            page += &format!("{left_out} more are in the HTML report.\n\n");
        }
    }
    page.trim_end().to_string() + "\n"
}
