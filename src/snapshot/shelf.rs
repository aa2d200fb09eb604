//! A few large snapshots kept in the cache, so that another commit costs only the files that differ.
//!
//! Nothing on the shelf is trusted. A file stays only if it is the very one that was written: its inode, size
//! and change time must be as noted, as in git's own index.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::export::Entry;
use crate::support::{digest, files, paths};

/// Past this many, a slot that is not in use is removed.
const MAX_IDLE_SLOTS: usize = 4;

/// By path: a digest of the blob that was written there, and of the file that it became.
type Stamps = HashMap<String, [u8; 32]>;

/// A slot that is ours until it is dropped.
pub struct Slot {
    folder: PathBuf,
    _lock: File,
}

fn stamp(entry: &Entry, found: &fs::Metadata) -> [u8; 32] {
    digest::raw(format!(
        "{} {} {} {} {} {}",
        entry.blob,
        entry.mode,
        found.ino(),
        found.len(),
        found.ctime(),
        found.ctime_nsec()
    ))
}

impl Slot {
    /// A free slot that last held `repository`, or else a new one. None if the cache can't be written.
    pub fn take(repository: &Path) -> Option<Slot> {
        let (shelf, key) = (
            files::cache_dir().join("trees"),
            digest::short(repository.as_os_str().as_encoded_bytes()),
        );
        let claim = |folder: PathBuf| {
            let lock = files::lock_file(&folder.with_extension("lock")).ok()?;
            Some(lock.try_lock().is_ok().then_some(Slot {
                folder,
                _lock: lock,
            }))
        };
        let slot = (0..2048)
            .map(|number| claim(shelf.join(format!("{key}-{number}"))))
            .find(|claimed| !matches!(claimed, Some(None)))???;
        let mut others: Vec<PathBuf> = files::children(&shelf)
            .into_iter()
            .filter(|path| path.is_dir())
            .collect();
        others.sort_by_cached_key(|folder| {
            std::cmp::Reverse(folder.metadata().and_then(|found| found.modified()).ok())
        });
        others
            .into_iter()
            .filter_map(|folder| claim(folder)?)
            .skip(MAX_IDLE_SLOTS)
            .for_each(|idle| files::remove_tree(&idle.folder));
        files::create_dir(&slot.root()).ok().map(|()| slot)
    }

    pub fn root(&self) -> PathBuf {
        self.folder.join("files")
    }

    /// Removes all that the commit doesn't have as it is here, and returns the paths that are left.
    pub fn clear_for(&self, folders: &[String], entries: &[&Entry]) -> Result<HashSet<String>> {
        let stamps: Stamps = fs::read(self.folder.join("stamps"))
            .ok()
            .and_then(|bytes| postcard::from_bytes(&bytes).ok())
            .unwrap_or_default();
        let (folders, entries): (HashSet<_>, HashMap<_, _>) = (
            folders.iter().collect(),
            entries.iter().map(|entry| (&entry.path, *entry)).collect(),
        );
        let (root, mut kept, mut pending) = (self.root(), HashSet::new(), vec![String::new()]);
        while let Some(folder) = pending.pop() {
            for found in fs::read_dir(root.join(&folder))? {
                let found = found?;
                let (path, kind) = (
                    paths::join(&folder, &found.file_name().to_string_lossy()),
                    found.file_type()?,
                );
                let is_current = || {
                    Some(
                        stamp(entries.get(&path)?, &found.metadata().ok()?)
                            == *stamps.get(&path)?,
                    )
                };
                match () {
                    () if kind.is_dir() && folders.contains(&path) => pending.push(path.clone()),
                    () if kind.is_file() && is_current() == Some(true) => {}
                    () if kind.is_dir() => {
                        fs::remove_dir_all(found.path())?;
                        continue;
                    }
                    () => {
                        fs::remove_file(found.path())?;
                        continue;
                    }
                }
                kept.insert(path);
            }
        }
        Ok(kept)
    }

    pub fn note(&self, entries: &[&Entry]) -> Result<()> {
        let root = self.root();
        let stamped = |entry: &&Entry| {
            Some((
                entry.path.clone(),
                stamp(entry, &root.join(&entry.path).symlink_metadata().ok()?),
            ))
        };
        files::write(
            &self.folder.join("stamps"),
            postcard::to_stdvec(&entries.iter().filter_map(stamped).collect::<Stamps>())?,
        )
    }
}
