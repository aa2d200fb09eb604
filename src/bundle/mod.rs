//! The immutable record of a finished run. `docs/bundle.md` specifies the format.
//!
//! A [`Record`] is the three files that hold facts: the resolved round, the metadata and the cells. Every
//! other file is derived from them by [`Bundle`], so [`validate`] can derive it again and compare.

mod derived;
pub mod judgments;
mod metadata;
mod resolved;
mod seal;
pub mod transcripts;
mod validate;

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::record::Cell;
use crate::support::files;
use crate::verdict::{Findings, Grid, Terms};
pub use judgments::Judged;
pub use metadata::{
    Approval, Freshness, GitState, Metadata, Mode, ModelRecord, Parent, Provenance, ServerRecord,
    Spend,
};
pub use resolved::{Resolved, Settings};
pub use seal::seal;
pub use validate::{digest_of, validate};

/// Raise this when a file's meaning changes, and keep reading every earlier version.
pub const FORMAT_VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
pub struct Record {
    pub round: Resolved,
    pub metadata: Metadata,
    /// By row as in `metadata.rows`, then contestant, then attempt.
    pub cells: Vec<Cell>,
}

/// A record with all that follows from it. Every report renders this one value.
pub struct Bundle {
    pub record: Record,
    pub contestants: Vec<String>,
    pub findings: Findings,
    pub judged: Option<Judged>,
}

impl Record {
    fn grid<'a>(&'a self, contestants: &'a [String]) -> Grid<'a> {
        Grid {
            rows: &self.metadata.rows,
            contestants,
            attempts: self.round.settings.attempts as usize,
            cells: &self.cells,
        }
    }
}

impl Bundle {
    /// Scores the cells, which must be the exact cross-product, and judges them.
    pub fn of(mut record: Record, judged: Option<Judged>) -> Bundle {
        let settings = &record.round.settings;
        let mode = record.metadata.mode;
        let contestants = settings.contestant_names();
        for row in record
            .cells
            .chunks_mut(contestants.len() * settings.attempts as usize)
        {
            settings.score_row(record.metadata.scoring_version, row);
        }
        let terms = Terms {
            version: record.metadata.scoring_version,
            rules: &settings.decision,
            seed: settings.seed,
            may_decide: mode.may_decide(),
            is_probe: mode == Mode::StabilityProbe,
        };
        Bundle {
            findings: Findings::of(record.grid(&contestants), &terms),
            record,
            contestants,
            judged,
        }
    }

    pub fn grid(&self) -> Grid<'_> {
        self.record.grid(&self.contestants)
    }

    pub fn settings(&self) -> &Settings {
        &self.record.round.settings
    }

    pub fn metadata(&self) -> &Metadata {
        &self.record.metadata
    }
}

/// The folders at or below `root` that are bundles, or were before they were damaged.
pub fn find(root: &Path) -> Vec<PathBuf> {
    const MAX_DEPTH: usize = 8;
    fn search(folder: &Path, depth: usize) -> Vec<PathBuf> {
        if ["COMPLETE", "SHA256SUMS", "evidence.jsonl"]
            .iter()
            .any(|name| folder.join(name).exists())
        {
            return vec![folder.to_path_buf()];
        }
        let inner = files::children(folder).into_iter().filter(|path| {
            depth < MAX_DEPTH && !files::name_of(path).starts_with('.') && path.is_dir()
        });
        inner.flat_map(|path| search(&path, depth + 1)).collect()
    }
    search(root, 0)
}
