//! Reads blobs. Unpacking one from git costs ten times as much as reading a file, and rows in flight each need
//! their own snapshot, so the larger blobs of a large repository are kept unpacked.

use anyhow::Result;
use git2::{Odb, Oid, Repository};

use super::objects;
use locarena_base::store::{Key, Store};

const MIN_BYTES_KEPT: usize = 4096;

pub struct Contents<'r> {
    repository: &'r Repository,
    objects: Odb<'r>,
    store: Option<Store>,
}

impl<'r> Contents<'r> {
    pub fn of(repository: &'r Repository, is_large: bool) -> Result<Self> {
        Ok(Contents {
            repository,
            objects: repository.odb()?,
            store: is_large.then(Store::open),
        })
    }

    /// None if the repository lacks it, whatever the cache has from another clone.
    pub fn read(&self, id: Oid) -> Result<Option<Vec<u8>>> {
        let key = || Key::new("content", "", id.as_bytes());
        if let Some(store) = &self.store
            && let Some(content) = store.get(key())
            && self.objects.exists(id)
        {
            return Ok(Some(content));
        }
        let Some(blob) = objects::find(|| self.repository.find_blob(id))? else {
            return Ok(None);
        };
        if let Some(store) = &self.store
            && blob.size() >= MIN_BYTES_KEPT
        {
            store.put(key(), blob.content());
        }
        Ok(Some(blob.content().to_vec()))
    }
}
