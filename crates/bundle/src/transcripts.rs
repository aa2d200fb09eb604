//! The record of each cell under `evidence/`, with all that a bundle must not hold.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use serde_json::json;

use locarena_base::record::{Cell, Step};
use locarena_base::{digest, files, secrets, text};

/// Only a `retrieval` reply is longer: a model's tool replies were cut before it saw them.
const MAX_REPLY_CHARS: usize = 200_000;

#[derive(Default, Serialize, Deserialize)]
pub struct CellLog {
    pub steps: Vec<Step>,
    /// Why the server failed, in its own words.
    pub fault: Option<String>,
    /// The end of it.
    pub stderr: String,
    /// The end of what an agent printed.
    #[serde(default)]
    pub agent_output: String,
}

#[derive(Deserialize)]
pub struct StoredTranscript {
    pub report: String,
    #[serde(flatten)]
    pub log: CellLog,
}

/// Ids and names are any text, so they name files only through a slug and a digest.
fn path_of(run: &Path, cell: &Cell) -> PathBuf {
    let name = |text: &str| format!("{}-{}", text::slug(text), digest::short(text));
    run.join("cells").join(name(&cell.row)).join(format!(
        "{}-{}.json",
        name(&cell.contestant),
        cell.attempt
    ))
}

/// Returns the digest of what was written.
pub fn write(run: &Path, cell: &Cell, report: &str, mut log: CellLog) -> Result<String> {
    let scrubbed = |step: Step| step.with_text(secrets::scrub);
    log.steps = log.steps.into_iter().map(scrubbed).collect();
    for step in &mut log.steps {
        if let Step::Tool(call) = step {
            call.reply = text::cut(&call.reply, MAX_REPLY_CHARS);
        }
    }
    let mut content = json!({
        "row": cell.row,
        "contestant": cell.contestant,
        "attempt": cell.attempt,
        "outcome": cell.outcome,
        "cause": cell.cause,
        "files": cell.placed.files,
        "symbols": cell.placed.symbols,
        "usage": cell.usage,
        "report": text::cut(report, MAX_REPLY_CHARS),
        "steps": log.steps,
        "fault": log.fault,
        "stderr": log.stderr,
    });
    if !log.agent_output.is_empty() {
        content["agent_output"] = log.agent_output.into();
    }
    let content = files::pretty_json(&content)?;
    let path = path_of(run, cell);
    files::create_dir(files::parent(&path))?;
    std::fs::write(&path, &content).with_context(|| format!("can't write {}", path.display()))?;
    Ok(digest::of(content))
}

/// Gives the run `to` the transcript that `from` has. It may have been deleted, and the cell is whole without it.
pub fn carry_over(cell: &Cell, from: &Path, to: &Path) -> Result<()> {
    let original = path_of(from, cell);
    if !original.is_file() {
        return Ok(());
    }
    let copy = path_of(to, cell);
    files::create_dir(files::parent(&copy))?;
    std::fs::copy(&original, &copy).with_context(|| format!("can't write {}", copy.display()))?;
    Ok(())
}

/// The transcripts that a round's `evidence/` folder still has.
pub struct Transcripts(Vec<PathBuf>);

impl Transcripts {
    pub fn under(evidence: &Path) -> Transcripts {
        let mut runs = files::children(&evidence.join("runs"));
        runs.reverse();
        Transcripts(runs)
    }

    /// Only a file with the cell's own digest counts, so another run's can't stand in for it.
    pub fn of(&self, cell: &Cell) -> Option<StoredTranscript> {
        let mut contents = self
            .0
            .iter()
            .filter_map(|run| std::fs::read(path_of(run, cell)).ok());
        serde_json::from_slice(
            &contents.find(|content| digest::of(content) == cell.transcript_sha256)?,
        )
        .ok()
    }
}
