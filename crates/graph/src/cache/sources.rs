//! The source and build files of a snapshot or a folder, each with its blob id, and their records.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::SystemTime;

use anyhow::{Result, anyhow};
use git2::Oid;
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Analysis, Blob, Reply, SnapshotListing, blob_of, decode, encode, socket};
use crate::{MIN_BATCH, link, reading};
use locarena_base::paths;
use locarena_base::stamp::Stamp;
use locarena_base::store::{Claim, Key, Store};

/// The name of the record that gives files' blob ids by their stamps, so that they need not be read.
const STAMPS: &str = "stamps";
/// How many files' records the runner holds at once for a server.
const FILES_PER_SENDING: usize = 256;

type BlobsByStamp = FxHashMap<Stamp, Blob>;

pub struct Source {
    pub path: String,
    /// None if it is too large, or can't be read.
    blob: Option<Blob>,
    /// What a folder's file was like when its blob id was found.
    stamp: Option<Stamp>,
}

/// Where records come from.
enum Origin {
    Disk(Store),
    /// Its socket.
    Runner(PathBuf),
}

pub struct Sources {
    root: PathBuf,
    /// Sorted by path.
    pub files: Vec<Source>,
    origin: Origin,
    opened: SystemTime,
    /// Why some file was not what its blob id says. From then on, no record is kept or sent.
    fault: OnceLock<anyhow::Error>,
}

fn is_wanted(path: &str) -> bool {
    paths::is_source(path) || link::is_build_file(path)
}

fn hash(bytes: &[u8]) -> Option<Blob> {
    blob_of(Oid::hash_object(git2::ObjectType::Blob, bytes).ok()?)
}

impl Source {
    fn of_snapshot(path: &str, blob: Option<Blob>) -> Source {
        Source {
            path: path.to_string(),
            blob,
            stamp: None,
        }
    }

    /// Reads the file only if its stamp is not among the `known` ones.
    fn identify(root: &Path, path: &str, known: &BlobsByStamp) -> Source {
        let location = root.join(path);
        let stamp = location.metadata().ok().as_ref().map(Stamp::of);
        let blob = stamp.and_then(|stamp| known.get(&stamp).copied());
        Source {
            path: path.to_string(),
            blob: blob.or_else(|| hash(&reading::content(&location).ok()??.bytes)),
            stamp,
        }
    }

    fn key<A: Analysis>(&self, analysis: &A) -> Option<Key> {
        let variant = analysis.variant(&self.path)?;
        Some(Key::new(A::NAME, &variant, &self.blob?))
    }
}

impl Sources {
    /// `listed` is sorted by path.
    pub fn of_snapshot(root: &Path, listed: &[(String, Blob)]) -> Sources {
        let mut sources = Sources::new(root, Origin::Disk(Store::open()));
        for (path, blob) in listed.iter().filter(|(path, _)| is_wanted(path)) {
            sources.files.push(Source::of_snapshot(path, Some(*blob)));
        }
        sources
    }

    /// Of a folder that someone works in. `listed` is sorted.
    pub fn of_folder(root: &Path, listed: &[String]) -> Sources {
        let origin = match socket::of_this_cell() {
            Some(socket) => Origin::Runner(socket),
            None => Origin::Disk(Store::open()),
        };
        let mut sources = Sources::new(root, origin);
        let wanted = listed.iter().filter(|path| is_wanted(path));
        match SnapshotListing::at(root) {
            Some(snapshot) => {
                let files = wanted.map(|path| Source::of_snapshot(path, snapshot.blob_of(path)));
                sources.files = files.collect();
            }
            None => sources.files = sources.identify(wanted.collect()),
        }
        sources
    }

    /// Of a few files, which are read to find their blob ids. `listed` is sorted.
    pub fn of_few_files(root: &Path, listed: &[String]) -> Sources {
        let mut sources = Sources::new(root, Origin::Disk(Store::open()));
        let known = BlobsByStamp::default();
        for path in listed.iter().filter(|path| is_wanted(path)) {
            sources.files.push(Source::identify(root, path, &known));
        }
        sources
    }

    /// Finds the files' blob ids, and keeps them for the next time.
    fn identify(&self, paths: Vec<&String>) -> Vec<Source> {
        let folder = self.root.canonicalize().unwrap_or_default();
        let key = Key::new(STAMPS, "", folder.as_os_str().as_encoded_bytes());
        let stored = self.on_disk(key).and_then(|bytes| decode(&bytes));
        let known: BlobsByStamp = stored.unwrap_or_default();
        let files: Vec<Source> = paths
            .into_par_iter()
            .with_min_len(MIN_BATCH)
            .map(|path| Source::identify(&self.root, path, &known))
            .collect();

        let current: BlobsByStamp = files
            .iter()
            .filter_map(|file| Some((file.stamp?, file.blob?)))
            .filter(|(stamp, _)| stamp.is_settled_at(self.opened))
            .collect();
        if current != known {
            self.keep(key, &current);
            self.keep_within_limit();
        }
        files
    }

    fn new(root: &Path, origin: Origin) -> Sources {
        Sources {
            root: root.to_path_buf(),
            files: Vec::new(),
            origin,
            opened: SystemTime::now(),
            fault: OnceLock::new(),
        }
    }

    /// Fails if a file could not be read as its blob id has it.
    pub fn require_sound(&mut self) -> Result<()> {
        self.fault.take().map_or(Ok(()), Err)
    }

    /// The record of each file that has one.
    pub fn records<A: Analysis>(&self, analysis: &A) -> Vec<(&Source, A::Record)> {
        let files = self.files_for(analysis);
        let mut records: Vec<Option<A::Record>> = files.iter().map(|_| None).collect();
        if let Origin::Runner(socket) = &self.origin {
            let mut positions = FxHashMap::<Key, Vec<usize>>::default();
            for (position, file) in files.iter().enumerate() {
                if let Some(key) = file.key(analysis) {
                    positions.entry(key).or_default().push(position);
                }
            }
            socket::ask(socket, A::NAME, |key, bytes| {
                for position in positions.remove(&key).unwrap_or_default() {
                    records[position] = decode(bytes);
                }
            });
        }
        let completed = files
            .into_par_iter()
            .zip(records)
            .with_min_len(MIN_BATCH)
            .with_max_len(2 * MIN_BATCH)
            .map(|(file, record)| (file, record.unwrap_or_else(|| self.record(analysis, file))))
            .collect();
        self.keep_within_limit();
        completed
    }

    /// The record of one file.
    pub fn record<A: Analysis>(&self, analysis: &A, file: &Source) -> A::Record {
        let analyse = || analysis.analyse(file, self.text(file).as_deref());
        let (Some(key), Origin::Disk(disk)) = (file.key(analysis), &self.origin) else {
            return analyse();
        };
        let stored = || decode(&disk.get(key)?);
        if let Some(record) = stored() {
            return record;
        }
        let _claim = Claim::wait_for(key);
        stored().unwrap_or_else(|| {
            let record = analyse();
            self.keep(key, &record);
            record
        })
    }

    /// A record that depends on all the files, and on their paths.
    pub fn joint_record<T: Serialize + DeserializeOwned>(
        &self,
        name: &str,
        work_out: impl FnOnce() -> T,
    ) -> T {
        let key = self.joint_key(name);
        self.stored(name, key).unwrap_or_else(|| {
            let record = work_out();
            self.keep(key, &record);
            self.keep_within_limit();
            record
        })
    }

    /// None if the file is too large, or can't be read.
    pub fn text(&self, file: &Source) -> Option<String> {
        let blob = file.blob?;
        let content = match reading::content(&self.root.join(&file.path)) {
            Ok(Some(content)) => content,
            // A snapshot's file has a blob id however large it is.
            Ok(None) if file.stamp.is_none() => return None,
            Ok(None) => return self.fail(anyhow!("{} has grown", file.path)),
            Err(error) => return self.fail(error),
        };
        let is_untouched = content.stamp.is_settled_at(self.opened)
            && file.stamp.is_none_or(|stamp| stamp == content.stamp);
        if !is_untouched && hash(&content.bytes) != Some(blob) {
            self.fail(anyhow!("{} changed while it was read", file.path));
        }
        Some(content.into_text())
    }

    fn fail(&self, fault: anyhow::Error) -> Option<String> {
        let _ = self.fault.set(fault);
        None
    }

    fn files_for<A: Analysis>(&self, analysis: &A) -> Vec<&Source> {
        let has_record = |file: &&Source| analysis.variant(&file.path).is_some();
        self.files.iter().filter(has_record).collect()
    }

    fn joint_key(&self, name: &str) -> Key {
        let mut content = Vec::new();
        for file in &self.files {
            content.extend(file.path.as_bytes());
            content.push(0);
            content.extend(file.blob.unwrap_or_default());
        }
        Key::new(name, "", &content)
    }

    fn on_disk(&self, key: Key) -> Option<Vec<u8>> {
        match &self.origin {
            Origin::Disk(disk) => disk.get(key),
            Origin::Runner(_) => None,
        }
    }

    fn stored<T: DeserializeOwned>(&self, name: &str, key: Key) -> Option<T> {
        let Origin::Runner(socket) = &self.origin else {
            return decode(&self.on_disk(key)?);
        };
        let mut record = None;
        socket::ask(socket, name, |sent_key, bytes| {
            if sent_key == key {
                record = decode(bytes);
            }
        });
        record
    }

    fn keep(&self, key: Key, record: &impl Serialize) {
        if let Origin::Disk(disk) = &self.origin
            && self.fault.get().is_none()
            && let Some(bytes) = encode(record)
        {
            disk.put(key, &bytes);
        }
    }

    fn keep_within_limit(&self) {
        if let Origin::Disk(disk) = &self.origin {
            disk.keep_within_limit();
        }
    }
}

/// The runner's replies. What they leave out, a server works out for itself.
impl Sources {
    pub fn send_joint_record(&self, reply: &mut Reply) -> io::Result<()> {
        let key = self.joint_key(&reply.wanted);
        match self.on_disk(key) {
            Some(bytes) => reply.send(key, &bytes),
            None => Ok(()),
        }
    }

    /// They go in the order of their paths. Any other could tell which files differ in another row's commit.
    pub fn send_records<A: Analysis>(&self, analysis: &A, reply: &mut Reply) -> io::Result<()> {
        for files in self.files_for(analysis).chunks(FILES_PER_SENDING) {
            let records = self.encoded_records(analysis, files);
            if self.fault.get().is_some() {
                break;
            }
            for (key, bytes) in records {
                reply.send(key, &bytes.unwrap_or_default())?;
            }
        }
        Ok(())
    }

    fn encoded_records<A: Analysis>(
        &self,
        analysis: &A,
        files: &[&Source],
    ) -> Vec<(Key, Option<Vec<u8>>)> {
        let mut records: Vec<_> = files
            .iter()
            .filter_map(|file| Some((file, file.key(analysis)?)))
            .map(|(file, key)| (file, key, self.on_disk(key)))
            .collect();
        let missing: Vec<_> = records
            .iter_mut()
            .filter(|(.., bytes)| bytes.is_none())
            .collect();
        missing
            .into_par_iter()
            .for_each(|(file, _, bytes)| *bytes = encode(&self.record(analysis, file)));
        self.keep_within_limit();
        let records = records.into_iter();
        records.map(|(_, key, bytes)| (key, bytes)).collect()
    }
}
