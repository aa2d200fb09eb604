//! Facts by blob id, so that another commit of a repository costs only its changed files.

use std::path::PathBuf;

use git2::Oid;

use super::Grammar;
use super::facts::Facts;
use crate::support::{digest, files};

/// Raise this whenever the same bytes would give other facts.
const VERSION: u32 = 1;

pub struct FactsCache {
    folder: PathBuf,
}

impl FactsCache {
    pub fn open() -> Self {
        let folder = files::cache_dir().join(format!("graph/v{VERSION}"));
        FactsCache { folder }
    }

    fn path(&self, blob: Oid, grammar: Grammar) -> PathBuf {
        let name = blob.to_string();
        self.folder
            .join(&name[..2])
            .join(format!("{}.{grammar:?}", &name[2..]))
    }

    /// Each entry starts with its own digest, so a torn or damaged one is simply absent.
    pub fn get(&self, blob: Oid, grammar: Grammar) -> Option<Facts> {
        let entry = std::fs::read(self.path(blob, grammar)).ok()?;
        let (checksum, body) = entry.split_first_chunk::<32>()?;
        if digest::raw(body) != *checksum {
            return None;
        }
        postcard::from_bytes(body).ok()
    }

    /// A cache that can't be written only costs time.
    pub fn put(&self, blob: Oid, grammar: Grammar, facts: &Facts) {
        let Ok(body) = postcard::to_stdvec(facts) else {
            return;
        };
        let path = self.path(blob, grammar);
        let entry = [&digest::raw(&body)[..], &body].concat();
        if std::fs::write(&path, &entry).is_ok() {
            return;
        }
        // The first entry of a folder has to create it.
        if files::create_dir(files::parent(&path)).is_ok() {
            let _ = std::fs::write(&path, &entry);
        }
    }
}
