//! `show`: one row of a bundle in full, or the rows that are worth a look.

use std::num::NonZeroU32;
use std::path::PathBuf;

use anyhow::Result;
use serde_json::{Value, json};

use super::{Output, destination, reports};
use locarena_base::error::{refuse, require};
use locarena_base::text::{self, count};
use locarena_base::{files, note};
use locarena_bundle::Bundle;
use locarena_report::show::{Losses, RowView, Selection};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  locarena show bundles/round-001                  the rows that the challenger lost
  locarena show bundles/round-001 app-142          that row's answers, misses and transcripts
  locarena show bundles/round-001 app-142 --contestant mine --format atif --output app-142.json")]
pub struct Arguments {
    bundle: PathBuf,
    /// A row's id [default: list the rows that the contestant lost]
    row: Option<String>,
    /// Only this contestant [default: all for a row, and the challenger for the list]
    #[arg(long, short, alias = "only", value_name = "NAME")]
    contestant: Option<String>,
    /// Only this attempt, from 1
    #[arg(long, value_name = "N", requires = "row")]
    attempt: Option<NonZeroU32>,
    /// Cut no text and no list short
    #[arg(long)]
    full: bool,
    /// [default: by the extension of --output, else text]
    #[arg(long, short, ignore_case = true)]
    format: Option<Format>,
    /// [default: stdout]
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// The `evidence/` folder with the transcripts [default: the one beside the bundle's `bundles/`]
    #[arg(long, value_name = "DIR")]
    evidence: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    #[value(alias = "txt")]
    Text,
    Json,
    /// A row's transcripts in Harbor's Agent Trajectory Interchange Format
    Atif,
}

pub fn show(mut arguments: Arguments) -> Result<Output> {
    let bundle = reports::open(&arguments.bundle)?;
    arguments.format = destination::format_of(arguments.format, arguments.output.as_deref())?;
    let contestant = match &arguments.contestant {
        Some(name) => Some(reports::contestant_named(&bundle, name)?),
        None => None,
    };
    let (json, text) = match &arguments.row {
        Some(id) => one_row(&arguments, &bundle, id, contestant)?,
        None => losses(&arguments, &bundle, contestant)?,
    };
    let content = match arguments.format.unwrap_or(Format::Text) {
        Format::Text => text::printable(&text),
        Format::Json | Format::Atif => text::printable_json(&files::pretty_json(&json)?),
    };
    Output::document(content, json, arguments.output.as_deref())
}

fn losses(
    arguments: &Arguments,
    bundle: &Bundle,
    contestant: Option<usize>,
) -> Result<(Value, String)> {
    require!(
        arguments.format != Some(Format::Atif),
        "--format atif exports one row's transcripts; give a ROW"
    );
    let losses = Losses::of(bundle, contestant);
    let mut text = losses.text(arguments.full);
    if let Some(row) = losses.worst_row() {
        let folder = arguments.bundle.display().to_string();
        let command = shlex::try_join(["locarena", "show", &folder, row]).unwrap_or_default();
        text += &format!("\nTo see why: {}\n", text::one_line(&command));
    }
    Ok((json!(losses), text))
}

fn one_row(
    arguments: &Arguments,
    bundle: &Bundle,
    id: &str,
    contestant: Option<usize>,
) -> Result<(Value, String)> {
    let attempt = arguments.attempt.map(NonZeroU32::get);
    let attempts = bundle.settings().attempts;
    require!(
        attempt.is_none_or(|attempt| attempt <= attempts),
        "this run made {} at each row; give a lower --attempt",
        count(attempts as usize, "attempt")
    );
    let selection = Selection {
        row: row_named(bundle, id)?,
        contestant,
        attempt,
    };
    let transcripts =
        reports::transcripts_of(&arguments.bundle, bundle, arguments.evidence.clone());
    let view = RowView::of(bundle, selection, &transcripts);
    if arguments.format != Some(Format::Atif) {
        return Ok((view.json(), view.text(arguments.full)));
    }
    let lacking = view.lack_of_transcripts();
    let Some(trajectory) = view.atif() else {
        let why = lacking.unwrap_or("imported answers have no transcript.".into());
        refuse!("there is nothing to export: {why}");
    };
    if let Some(lacking) = lacking {
        note(format!("warning: {lacking}"));
    }
    Ok((trajectory, String::new()))
}

fn row_named(bundle: &Bundle, id: &str) -> Result<usize> {
    let metadata = bundle.metadata();
    let ids = || metadata.rows.iter().map(|row| row.id.as_str());
    if let Some(position) = ids().position(|known| known == id) {
        return Ok(position);
    }
    if let Some(left_out) = metadata.unevaluable.iter().find(|row| row.id == id) {
        refuse!(
            "row `{id}` was left out for everyone, and has no answers: {}",
            left_out.reason
        );
    }
    // Ids are long and begin alike, so people often give only a part.
    let part = id.to_lowercase();
    let holding_it = ids().filter(|known| known.to_lowercase().contains(&part));
    let nearest = holding_it.min_by_key(|known| known.len()).or_else(|| {
        ids().min_by_key(|known| strsim::damerau_levenshtein(text::head(id, 200), known))
    });
    refuse!(
        "the bundle has no row `{id}`; did you mean `{}`? Without a ROW, `show` lists the rows that were lost",
        nearest.unwrap_or_default()
    )
}
