//! Lets a built-in server know its files without looking at each, where it reads the snapshot itself.
//!
//! It tells the snapshot from a copy, which may have been changed, by the entries at the top.

use std::path::Path;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::{Blob, socket};
use locarena_base::files;
use locarena_base::stamp::Stamp;

/// The name under which a server asks for it.
pub const SNAPSHOT: &str = "snapshot";

/// What the runner tells of a snapshot.
#[derive(Serialize, Deserialize)]
pub struct SnapshotListing {
    top: Vec<(String, Stamp)>,
    /// The regular files, sorted.
    pub files: Vec<(String, Blob)>,
}

fn top_of(root: &Path) -> Option<Vec<(String, Stamp)>> {
    let entries = files::children(root).into_iter().map(|path| {
        let stamp = Stamp::of(&path.symlink_metadata().ok()?);
        Some((files::name_of(&path), stamp))
    });
    entries.collect()
}

impl SnapshotListing {
    /// For the runner, before any cell has the snapshot. None if it is so new that a write might not show.
    pub fn new(root: &Path, files: Vec<(String, Blob)>) -> Option<SnapshotListing> {
        let now = SystemTime::now();
        let top = top_of(root)?;
        let is_settled = top.iter().all(|(_, stamp)| stamp.is_settled_at(now));
        is_settled.then_some(SnapshotListing { top, files })
    }

    /// For a server. None unless `root` is the cell's snapshot itself.
    pub fn at(root: &Path) -> Option<SnapshotListing> {
        let mut told: Option<SnapshotListing> = None;
        socket::ask(&socket::of_this_cell()?, SNAPSHOT, |_, bytes| {
            told = super::decode(bytes);
        });
        told.filter(|told| top_of(root).as_ref() == Some(&told.top))
    }

    pub fn names_at_top(&self) -> impl Iterator<Item = &str> {
        self.top.iter().map(|(name, _)| name.as_str())
    }

    pub fn blob_of(&self, path: &str) -> Option<Blob> {
        let found = self
            .files
            .binary_search_by(|(own, _)| own.as_str().cmp(path));
        Some(self.files[found.ok()?].1)
    }
}
