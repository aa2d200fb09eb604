//! A bundle's files, each checked against its digest.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;
use serde::de::DeserializeOwned;

use locarena_base::{digest, files, text};

const MAX_FILE_BYTES: u64 = 2048 * files::MIB;
/// A file browser leaves the last two in any folder that it shows.
const UNLISTED: [&str; 4] = ["SHA256SUMS", "COMPLETE", ".DS_Store", "Thumbs.db"];

/// The digest that stands for a whole bundle.
pub fn digest_of(folder: &Path) -> Result<String> {
    let complete = folder.join("COMPLETE");
    ensure!(
        complete.is_file(),
        "there is no COMPLETE file, so this is no finished bundle"
    );
    Ok(files::read_text(&complete, files::MIB)?
        .split_whitespace()
        .next()
        .unwrap_or_default()
        .to_string())
}

pub struct Contents(BTreeMap<String, Vec<u8>>);

impl Contents {
    pub fn read(folder: &Path) -> Result<Contents> {
        let sealed = digest_of(folder)?;
        let sums = files::read_bytes(&folder.join("SHA256SUMS"), files::MIB)?;
        let converted = if sums.contains(&b'\r') {
            "; its line ends were converted, so mark bundles `-text` in .gitattributes"
        } else {
            ""
        };
        ensure!(
            digest::of(&sums) == sealed,
            "COMPLETE doesn't hold the digest of SHA256SUMS{converted}"
        );
        let sums = String::from_utf8_lossy(&sums);
        let listed: BTreeMap<_, _> = sums
            .par_lines()
            .map(|line| read_listed(folder, line))
            .collect::<Result<_>>()?;
        for path in files::children(folder) {
            let name = files::name_of(&path);
            let is_known = listed.contains_key(&name) || UNLISTED.contains(&name.as_str());
            ensure!(
                is_known,
                "{name} is not listed in SHA256SUMS; keep other files outside a bundle"
            );
        }
        Ok(Contents(listed))
    }

    pub fn file_count(&self) -> usize {
        self.0.len()
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    pub fn text(&self, name: &str) -> Result<&str> {
        let bytes = self
            .0
            .get(name)
            .with_context(|| format!("{name} is missing from SHA256SUMS"))?;
        str::from_utf8(bytes).with_context(|| format!("{name} is not UTF-8"))
    }

    pub fn json<T: DeserializeOwned>(&self, name: &str) -> Result<T> {
        serde_json::from_str(self.text(name)?).with_context(|| format!("{name} is malformed"))
    }
}

/// The name and content of the file on one line of `SHA256SUMS`.
fn read_listed(folder: &Path, line: &str) -> Result<(String, Vec<u8>)> {
    let parts = text::pattern!(r"^([0-9a-f]{64}) [ *](?:\./)?(\w[\w.-]*)$").captures(line);
    let (_, [sum, name]) = parts.context("SHA256SUMS has a malformed line")?.extract();
    let path = folder.join(name);
    ensure!(path.is_file(), "{name} is missing");
    let content = files::read_bytes(&path, MAX_FILE_BYTES)?;
    ensure!(
        digest::of(&content) == sum,
        "{name} doesn't match its digest in SHA256SUMS"
    );
    Ok((name.to_string(), content))
}
