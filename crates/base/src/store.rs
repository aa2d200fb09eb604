//! Records on disk, a file each, up to a limit. Any number of processes may share them.
//!
//! Each file ends with a checksum of its key and its record, so a torn, damaged or misplaced one is simply
//! absent. A cache that can't be written only costs time.

use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Condvar, LazyLock, Mutex, PoisonError};

use anyhow::Result;

use crate::cache;
use crate::text::pattern;
use crate::{digest, files, locked, note, secrets};

const LIMIT_VARIABLE: &str = "LOCARENA_GRAPH_CACHE_MIB";
const DEFAULT_LIMIT_MIB: u32 = 2048;
const MAX_FILE_BYTES: u64 = 256 * files::MIB;
/// The least that a file takes on most disks.
const BLOCK_BYTES: u64 = 4096;
const CHECKSUM_BYTES: usize = 4;

/// How much the records may take together.
pub fn limit_in_bytes() -> u64 {
    static MIB: LazyLock<u32> = LazyLock::new(|| {
        let Some(given) = secrets::var(LIMIT_VARIABLE) else {
            return DEFAULT_LIMIT_MIB;
        };
        given.trim().parse().unwrap_or_else(|_| {
            note(format!(
                "warning: {LIMIT_VARIABLE} must be a whole number of MiB; using {DEFAULT_LIMIT_MIB}"
            ));
            DEFAULT_LIMIT_MIB
        })
    });
    u64::from(*MIB) * files::MIB
}

/// Names the program's own file. Records are no use to any other, so no change to the code, to a grammar or
/// to the compiler can meet a stale one.
pub static BUILD: LazyLock<String> = LazyLock::new(|| {
    // The first still leads to the running program after an upgrade has replaced it.
    let program = std::fs::metadata("/proc/self/exe")
        .or_else(|_| std::env::current_exe().and_then(std::fs::metadata));
    match program {
        Ok(file) => format!(
            "{}-{}-{}.{}",
            file.ino(),
            file.len(),
            file.mtime(),
            file.mtime_nsec()
        ),
        Err(_) => rand::random::<u128>().to_string(),
    }
});

/// A digest of all that a record depends on.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Key(pub [u8; 20]);

impl Key {
    pub fn new(name: &str, variant: &str, content: &[u8]) -> Key {
        let parts = [
            BUILD.as_bytes(),
            name.as_bytes(),
            variant.as_bytes(),
            content,
        ];
        let digest = digest::raw(parts.join(&0));
        Key(std::array::from_fn(|at| digest[at]))
    }
}

pub struct Store {
    folder: PathBuf,
    /// Written, and not yet added to the total.
    uncounted_bytes: AtomicU64,
}

fn checksum(key: Key, record: &[u8]) -> [u8; CHECKSUM_BYTES] {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(&key.0);
    hasher.update(record);
    hasher.finalize().to_le_bytes()
}

impl Store {
    pub fn open() -> Store {
        Store {
            folder: cache::folder().join("graph"),
            uncounted_bytes: AtomicU64::new(0),
        }
    }

    fn path(&self, key: Key) -> PathBuf {
        let name = hex::encode(key.0);
        self.folder.join([&name[..2], "/", &name[2..]].concat())
    }

    pub fn get(&self, key: Key) -> Option<Vec<u8>> {
        let mut file = File::open(self.path(key)).ok()?;
        let length = file.metadata().ok()?.len();
        if length > MAX_FILE_BYTES {
            return None;
        }
        let mut record = vec![0; length as usize];
        file.read_exact(&mut record).ok()?;
        let stored_checksum = *record.last_chunk()?;
        record.truncate(record.len() - CHECKSUM_BYTES);
        (checksum(key, &record) == stored_checksum).then_some(record)
    }

    pub fn put(&self, key: Key, record: &[u8]) {
        if (record.len() + CHECKSUM_BYTES) as u64 > MAX_FILE_BYTES {
            return;
        }
        let path = self.path(key);
        let entry = [record, &checksum(key, record)].concat();
        // The first entry of a folder has to create it.
        let written = fs::write(&path, &entry).or_else(|_| {
            fs::create_dir_all(files::parent(&path))?;
            fs::write(&path, &entry)
        });
        if written.is_ok() {
            let size = (entry.len() as u64).next_multiple_of(BLOCK_BYTES);
            self.uncounted_bytes.fetch_add(size, Relaxed);
        }
    }

    /// To be called after a series of writes.
    pub fn keep_within_limit(&self) {
        let added = self.uncounted_bytes.swap(0, Relaxed);
        if added > 0 {
            let _ = self.add_to_total(added);
        }
    }

    /// The total is kept in a file, since measuring it takes a look at every record.
    fn add_to_total(&self, added: u64) -> Result<()> {
        let _lock = files::wait_for_lock(&self.folder.join("total.lock"))?;
        let path = self.folder.join("total");
        let limit = limit_in_bytes();
        let before = files::read_json::<u64>(&path).ok();
        let total = match before.map(|before| before.saturating_add(added)) {
            Some(total) if total <= limit => total,
            // The room that is left puts off the next time.
            _ => trim(&self.folder, limit / 4 * 3),
        };
        // Replacing a file would make some file systems wait for the disk.
        let _ = fs::remove_file(&path);
        Ok(fs::write(&path, total.to_string())?)
    }
}

impl Drop for Store {
    fn drop(&mut self) {
        self.keep_within_limit();
    }
}

/// Keeps the records that were used last, of any release, up to `room` bytes. Returns their size.
fn trim(folder: &Path, room: u64) -> u64 {
    let record_name = pattern!(r"^[0-9a-f]{38}(\.\w+)?$");
    let mut records = Vec::new();
    for entry in files::walk(folder) {
        if record_name.is_match(&entry.file_name().to_string_lossy())
            && let Ok(metadata) = entry.metadata()
        {
            let last_used = metadata.atime().max(metadata.mtime());
            let size = metadata.len().next_multiple_of(BLOCK_BYTES);
            records.push((last_used, size, entry.into_path()));
        }
    }
    records.sort_unstable();

    let mut total: u64 = records.iter().map(|(_, size, _)| size).sum();
    for (_, size, path) in records {
        if total <= room {
            break;
        }
        let _ = fs::remove_file(path);
        total -= size;
    }
    total
}

static CLAIMED: Mutex<Vec<Key>> = Mutex::new(Vec::new());
static RELEASED: Condvar = Condvar::new();

/// This thread's turn to work out a record. Rows that are prepared side by side lack the same ones.
pub struct Claim(Key);

impl Claim {
    pub fn wait_for(key: Key) -> Claim {
        let waited = RELEASED.wait_while(locked(&CLAIMED), |claimed| claimed.contains(&key));
        waited.unwrap_or_else(PoisonError::into_inner).push(key);
        Claim(key)
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        locked(&CLAIMED).retain(|key| *key != self.0);
        RELEASED.notify_all();
    }
}
