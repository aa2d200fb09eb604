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

const MAX_SLOTS_PER_REPOSITORY: usize = 2048;
/// Past this many, a slot that is not in use is removed.
const MAX_IDLE_SLOTS: usize = 4;

/// By path: a digest of the blob that was written there, and of the file that it became.
type Stamps = HashMap<String, [u8; 32]>;

/// A slot that is ours until it is dropped.
pub struct Slot {
    folder: PathBuf,
    _lock: File,
}

fn stamp(entry: &Entry, metadata: &fs::Metadata) -> [u8; 32] {
    digest::raw(format!(
        "{} {} {} {} {} {}",
        entry.blob,
        entry.mode,
        metadata.ino(),
        metadata.len(),
        metadata.ctime(),
        metadata.ctime_nsec()
    ))
}

impl Slot {
    /// A free slot that last held `repository`, or else a new one. None if the cache can't be written.
    pub fn take(repository: &Path) -> Option<Slot> {
        let shelf = files::cache_dir().join("trees");
        let slot = Slot::first_free(&shelf, repository)?;
        remove_idle_slots(&shelf);
        files::create_dir(&slot.root()).ok()?;
        Some(slot)
    }

    fn first_free(shelf: &Path, repository: &Path) -> Option<Slot> {
        let key = digest::short(repository.as_os_str().as_encoded_bytes());
        for number in 0..MAX_SLOTS_PER_REPOSITORY {
            match Slot::claim(shelf.join(format!("{key}-{number}"))) {
                Ok(Some(slot)) => return Some(slot),
                Ok(None) => continue,
                Err(_) => return None,
            }
        }
        None
    }

    /// None if the slot is in use.
    fn claim(folder: PathBuf) -> Result<Option<Slot>> {
        let lock = files::lock_file(&folder.with_extension("lock"))?;
        if lock.try_lock().is_err() {
            return Ok(None);
        }
        Ok(Some(Slot {
            folder,
            _lock: lock,
        }))
    }

    pub fn root(&self) -> PathBuf {
        self.folder.join("files")
    }

    /// Removes all that the commit doesn't have as it is here, and returns the paths that are left.
    pub fn clear_for(&self, folders: &[String], entries: &[&Entry]) -> Result<HashSet<String>> {
        let stamps = self.load_stamps().unwrap_or_default();
        let folders: HashSet<&String> = folders.iter().collect();
        let entries: HashMap<&String, &Entry> =
            entries.iter().map(|entry| (&entry.path, *entry)).collect();
        let is_current = |path: &String, file: &fs::DirEntry| {
            let Some(entry) = entries.get(path) else {
                return false;
            };
            let Ok(metadata) = file.metadata() else {
                return false;
            };
            stamps.get(path) == Some(&stamp(entry, &metadata))
        };

        let root = self.root();
        let mut kept = HashSet::new();
        let mut pending = vec![String::new()];
        while let Some(folder) = pending.pop() {
            for child in fs::read_dir(root.join(&folder))? {
                let child = child?;
                let path = paths::join(&folder, &child.file_name().to_string_lossy());
                let kind = child.file_type()?;
                if kind.is_dir() && folders.contains(&path) {
                    pending.push(path.clone());
                    kept.insert(path);
                } else if kind.is_dir() {
                    fs::remove_dir_all(child.path())?;
                } else if kind.is_file() && is_current(&path, &child) {
                    kept.insert(path);
                } else {
                    fs::remove_file(child.path())?;
                }
            }
        }
        Ok(kept)
    }

    fn load_stamps(&self) -> Option<Stamps> {
        let bytes = fs::read(self.folder.join("stamps")).ok()?;
        postcard::from_bytes(&bytes).ok()
    }

    pub fn save_stamps(&self, entries: &[&Entry]) -> Result<()> {
        let root = self.root();
        let mut stamps = Stamps::new();
        for entry in entries {
            if let Ok(metadata) = root.join(&entry.path).symlink_metadata() {
                stamps.insert(entry.path.clone(), stamp(entry, &metadata));
            }
        }
        files::write(&self.folder.join("stamps"), postcard::to_stdvec(&stamps)?)
    }
}

/// Removes the slots that are not in use, but for the newest few.
fn remove_idle_slots(shelf: &Path) {
    let mut folders = files::children(shelf);
    folders.retain(|path| path.is_dir());
    folders.sort_by_cached_key(|folder| {
        let modified = folder.metadata().and_then(|metadata| metadata.modified());
        std::cmp::Reverse(modified.ok())
    });
    let idle_slots = folders
        .into_iter()
        .filter_map(|folder| Slot::claim(folder).ok().flatten());
    for slot in idle_slots.skip(MAX_IDLE_SLOTS) {
        files::remove_tree(&slot.folder);
    }
}
