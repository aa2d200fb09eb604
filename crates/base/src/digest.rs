//! SHA-256 of bytes, values and files, as lower-case hex.

use std::io::{BufRead, BufReader};
use std::path::Path;

use anyhow::{Context, Result};
use serde::Serialize;
use sha2::{Digest, Sha256};

pub fn raw(bytes: impl AsRef<[u8]>) -> [u8; 32] {
    Sha256::digest(bytes).into()
}

pub fn of(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(raw(bytes))
}

/// Enough of a digest to name a file after text that can't be trusted as a path.
pub fn short(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(&raw(bytes)[..6])
}

/// The digest of a value's JSON with sorted keys, so that the order of a table's keys is no change.
pub fn of_value(value: &impl Serialize) -> String {
    let mut value = serde_json::json!(value);
    value.sort_all_objects();
    of(value.to_string())
}

pub fn of_file(path: &Path) -> Result<String> {
    let read = || -> std::io::Result<String> {
        let mut reader = BufReader::with_capacity(1 << 16, std::fs::File::open(path)?);
        let mut hasher = Sha256::new();
        while let chunk @ [_, ..] = reader.fill_buf()? {
            hasher.update(chunk);
            let length = chunk.len();
            reader.consume(length);
        }
        Ok(hex::encode(hasher.finalize()))
    };
    read().with_context(|| format!("can't read {}", path.display()))
}
