//! A few large snapshots kept in the cache, so that another commit costs only the files that differ.
//!
//! Nothing there is trusted. A file stays only if it is the very one that was written: its inode, size
//! and change time must be as noted, as in git's own index.
//!
//! Their times tell which files differ in a later commit, so only the built-in servers see them.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::Result;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use super::export::TreeFile;
use locarena_base::cache;
use locarena_base::stamp::Stamp;
use locarena_base::{digest, files, paths};

const MAX_SLOTS_PER_REPOSITORY: usize = 2048;
/// Past this many, a slot that is not in use is removed.
const MAX_IDLE_SLOTS: usize = 4;

/// What was written at a path, and the file that it became.
#[derive(Serialize, Deserialize)]
struct Written<'a> {
    blob: &'a [u8],
    mode: i32,
    stamp: Stamp,
}

type Stamps<'a> = FxHashMap<&'a str, Written<'a>>;

/// A slot that is ours until it is dropped.
pub struct CachedTree {
    folder: PathBuf,
    _lock: File,
}

impl CachedTree {
    /// A free slot that last held `repository`, or else a new one. None if the cache can't be written.
    pub fn take(repository: &Path) -> Option<CachedTree> {
        let cache = cache::folder().join("trees");
        let slot = CachedTree::first_free(&cache, repository)?;
        remove_idle_slots(&cache);
        files::create_dir(&slot.root()).ok()?;
        Some(slot)
    }

    fn first_free(cache: &Path, repository: &Path) -> Option<CachedTree> {
        let key = digest::short(repository.as_os_str().as_encoded_bytes());
        for number in 0..MAX_SLOTS_PER_REPOSITORY {
            match CachedTree::claim(cache.join(format!("{key}-{number}"))) {
                Ok(Some(slot)) => return Some(slot),
                Ok(None) => continue,
                Err(_) => return None,
            }
        }
        None
    }

    /// None if the slot is in use.
    fn claim(folder: PathBuf) -> Result<Option<CachedTree>> {
        let lock = files::lock_file(&folder.with_extension("lock"))?;
        if lock.try_lock().is_err() {
            return Ok(None);
        }
        Ok(Some(CachedTree {
            folder,
            _lock: lock,
        }))
    }

    pub fn root(&self) -> PathBuf {
        self.folder.join("files")
    }

    /// Removes all that the commit doesn't have, and returns the paths that are as it has them. A file with
    /// other content is left to be written over.
    pub fn clear_for<'a>(
        &self,
        folders: &'a [String],
        entries: &[&'a TreeFile],
    ) -> Result<FxHashSet<&'a str>> {
        let stored = fs::read(self.stamps_path()).unwrap_or_default();
        // If this export is cut short, they must not vouch for files that it has written over.
        let _ = fs::remove_file(self.stamps_path());
        let stamps = read_stamps(&stored).unwrap_or_default();
        let folders: FxHashSet<&str> = folders.iter().map(String::as_str).collect();
        let entries: FxHashMap<&str, &TreeFile> =
            entries.iter().map(|entry| (&*entry.path, *entry)).collect();
        let is_ours = |written: &Written<'_>, file: &fs::DirEntry| {
            let metadata = file.metadata();
            metadata.is_ok_and(|metadata| Stamp::of(&metadata) == written.stamp)
        };

        let root = self.root();
        let mut kept = FxHashSet::default();
        let mut pending = vec![""];
        while let Some(folder) = pending.pop() {
            for child in fs::read_dir(root.join(folder))? {
                let child = child?;
                let path = paths::join(folder, &child.file_name().to_string_lossy());
                let kind = child.file_type()?;
                if kind.is_dir()
                    && let Some(&path) = folders.get(&*path)
                {
                    pending.push(path);
                    kept.insert(path);
                } else if kind.is_dir() {
                    fs::remove_dir_all(child.path())?;
                } else if let Some(&entry) = entries.get(&*path)
                    && let Some(written) = stamps.get(&*path)
                    && written.mode == entry.mode
                    && is_ours(written, &child)
                {
                    if written.blob == entry.blob.as_bytes() {
                        kept.insert(&*entry.path);
                    }
                } else {
                    fs::remove_file(child.path())?;
                }
            }
        }
        Ok(kept)
    }

    fn stamps_path(&self) -> PathBuf {
        self.folder.join("stamps")
    }

    /// Notes what the files now are.
    pub fn finish(&self, entries: &[&TreeFile]) -> Result<()> {
        let root = self.root();
        let mut stamps = Stamps::default();
        for entry in entries {
            let written = Written {
                blob: entry.blob.as_bytes(),
                mode: entry.mode,
                stamp: Stamp::of(&root.join(&entry.path).symlink_metadata()?),
            };
            stamps.insert(&entry.path, written);
        }
        let mut stored = postcard::to_stdvec(&stamps)?;
        stored.extend(digest::raw(&stored));
        files::write(&self.stamps_path(), stored)
    }
}

fn read_stamps(stored: &[u8]) -> Option<Stamps<'_>> {
    let (body, checksum) = stored.split_last_chunk()?;
    if digest::raw(body) != *checksum {
        return None;
    }
    postcard::from_bytes(body).ok()
}

/// Removes the slots that are not in use, but for the newest few.
fn remove_idle_slots(cache: &Path) {
    let mut folders = files::children(cache);
    folders.retain(|path| path.is_dir());
    folders.sort_by_cached_key(|folder| {
        let modified = folder.metadata().and_then(|metadata| metadata.modified());
        std::cmp::Reverse(modified.ok())
    });
    let idle_slots = folders
        .into_iter()
        .filter_map(|folder| CachedTree::claim(folder).ok().flatten());
    for slot in idle_slots.skip(MAX_IDLE_SLOTS) {
        files::remove_tree(&slot.folder);
    }
}
