//! What is worked out from a file is kept under its blob id, so that another commit costs only its changed files.
//!
//! An [`Analysis`] turns one file into a record, and [`Sources`] applies it to a snapshot or a folder. Records
//! are kept in the `store`, which a cell can't see: a server there gets the records of its own snapshot
//! from the runner, through a `socket`. Whatever is missing or damaged is worked out again.

mod listing;
mod socket;
mod sources;

use serde::Serialize;
use serde::de::DeserializeOwned;

pub use listing::{SNAPSHOT, SnapshotListing};
pub use socket::{Reply, VARIABLE as SOCKET_VARIABLE};
pub use sources::{Source, Sources};

/// The bytes of a git blob's id.
pub type Blob = [u8; 20];

pub fn blob_of(id: git2::Oid) -> Option<Blob> {
    id.as_bytes().try_into().ok()
}

/// Something that depends on one file alone.
pub trait Analysis: Sync {
    /// What a server asks the runner for.
    const NAME: &'static str;
    type Record: Serialize + DeserializeOwned + Send;

    /// All that the record depends on beside the file's content. None if the file has no record.
    fn variant(&self, path: &str) -> Option<String>;

    /// There is no `text` if the file is too large, or can't be read.
    fn analyse(&self, file: &Source, text: Option<&str>) -> Self::Record;
}

fn encode(record: &impl Serialize) -> Option<Vec<u8>> {
    postcard::to_stdvec(record).ok()
}

fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Option<T> {
    postcard::from_bytes(bytes).ok()
}
