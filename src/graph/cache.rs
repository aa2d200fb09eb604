//! Facts by blob id, so that another commit of a repository costs only its changed files.

use std::path::PathBuf;

use anyhow::{Context, Result};
use git2::Oid;

use super::Grammar;
use super::facts::Facts;
use crate::support::error::is_shortage;
use crate::support::{digest, files};

/// Raise this whenever the same bytes would give other facts. An entry also has its grammar in its name, which
/// keeps apart the scoring versions that read a language differently.
const VERSION: u32 = 3;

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

    /// A read-only cache only costs time. A machine that is out of disk or file handles is an error.
    pub fn put(&self, blob: Oid, grammar: Grammar, facts: &Facts) -> Result<()> {
        let body = postcard::to_stdvec(facts)?;
        let path = self.path(blob, grammar);
        let entry = [&digest::raw(&body)[..], &body].concat();
        // The first entry of a folder has to create it.
        let written = std::fs::write(&path, &entry).or_else(|_| {
            std::fs::create_dir_all(files::parent(&path))?;
            std::fs::write(&path, &entry)
        });
        match written {
            Err(error) if is_shortage(&error) => {
                Err(error).with_context(|| format!("can't write {}", path.display()))
            }
            _ => Ok(()),
        }
    }
}
