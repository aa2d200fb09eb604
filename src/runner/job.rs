//! Gives each attempt its own copy of the snapshot, sharing what a server prepared where it may.

use std::sync::Arc;

use anyhow::Result;

use super::attempt::{self, Attempt};
use super::journal::CellKey;
use super::row::PreparedRow;
use super::{Arena, cell};
use crate::config::Contestant;
use crate::contestant::{CellFolder, IndexSharing, Launch};
use crate::support::blocking;

/// Copying a snapshot of fewer files is not worth waiting behind a server that is indexing.
const MIN_FILES_FOR_A_TURN: usize = 100;

/// Cells that run one after another in one folder: a single one, or a contestant's attempts on one index.
pub struct Job {
    pub row: Arc<PreparedRow>,
    pub contestant: usize,
    pub attempts: Vec<u32>,
}

impl Job {
    pub(super) async fn run(self, arena: &Arena) -> Result<()> {
        let row = &*self.row;
        let contestant = &arena.plan.contestants[self.contestant];
        let key_of = |attempt: u32| CellKey::new(&row.record.id, &contestant.name, attempt);
        if let Some(predictions) = arena.predictions.get(&contestant.name) {
            for attempt in &self.attempts {
                let imported = Attempt::imported(predictions, &row.record.id);
                cell::record(arena, row, key_of(*attempt), imported)?;
            }
            return Ok(());
        }

        let stop = arena.stopper.signal();
        let mut folder = stop
            .unless_stopped(new_folder(arena, row, contestant))
            .await??;
        let mut is_saved = false;
        for (done, attempt) in self.attempts.iter().enumerate() {
            if is_saved {
                stop.unless_stopped(folder.restore()).await??;
            } else if done > 0 {
                folder.remove().await;
                folder = new_folder(arena, row, contestant).await?;
            }
            let is_last = done + 1 == self.attempts.len();
            let index = if is_saved {
                IndexSharing::Reuse
            } else if is_last {
                IndexSharing::Private
            } else {
                IndexSharing::Keep
            };
            let launch = Launch {
                round: &arena.plan.round,
                contestant,
                folder: &folder,
                turns: &arena.turns,
                index,
                number: 0,
            };
            let finished = attempt::make(arena, row, &key_of(*attempt), launch).await?;
            is_saved |= finished.kept_index;
            cell::record(arena, row, key_of(*attempt), finished)?;
        }
        // The last job of a row takes the row's snapshot with it, and removing either is slow.
        blocking(move || {
            drop(folder);
            drop(self);
            Ok(())
        })
        .await
    }
}

pub(super) async fn new_folder(
    arena: &Arena,
    row: &PreparedRow,
    contestant: &Contestant,
) -> Result<CellFolder> {
    let mut _turn = None;
    if row.files.len() >= MIN_FILES_FOR_A_TURN {
        _turn = Some(arena.turns.acquire().await);
    }
    let snapshot = (!contestant.offers_no_tools()).then_some(row.folder.path.as_path());
    arena
        .work_area
        .cell_folder(&row.folder_name(), snapshot)
        .await
}
