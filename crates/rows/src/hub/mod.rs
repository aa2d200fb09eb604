//! Files of rows and repository archives from the Hugging Face hub.
//!
//! Each download is checked against the listing, and noted with its digest in a receipt. The receipt is also
//! what lets a later run go without the network, which a listing never can.

mod client;
mod failure;
mod listing;
mod pick;

use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use client::Client;
use listing::Listed;
use locarena_base::cache;
use locarena_base::error::{Exit, refuse};
use locarena_base::row_fault::MayBeTheRow;
use locarena_base::{blocking, digest, files, secrets, text};
use locarena_config::Dataset;

const DOWNLOAD_ATTEMPTS: usize = 3;

pub fn is_offline() -> bool {
    is_on("HF_HUB_OFFLINE")
}

/// Whether a variable is true, as huggingface_hub reads it.
fn is_on(name: &str) -> bool {
    let value = secrets::var(name).unwrap_or_default();
    matches!(&*value.to_uppercase(), "1" | "ON" | "YES" | "TRUE")
}

#[derive(Debug, Clone)]
pub struct Hub {
    id: String,
    revision: String,
    config: Option<String>,
    split: String,
}

/// Shards on disk, and the commit that they are from.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Receipt {
    pub commit: String,
    pub shards: Vec<Shard>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Shard {
    pub file: PathBuf,
    sha256: String,
}

impl Receipt {
    /// Whether this receipt notes another digest for `file`.
    fn contradicts(&self, file: &Path, sha256: &str) -> bool {
        self.shards
            .iter()
            .any(|shard| file.ends_with(&shard.file) && shard.sha256 != sha256)
    }
}

impl Hub {
    pub fn of(dataset: &Dataset) -> Option<Hub> {
        let id = dataset.hub.clone()?;
        cache::start_using();
        Some(Hub {
            id,
            revision: dataset.revision.clone().unwrap_or_else(|| "main".into()),
            config: dataset.config.clone(),
            split: dataset.split.clone().unwrap_or_else(|| "test".into()),
        })
    }

    fn receipt_path(&self) -> PathBuf {
        let key = digest::of_value(&(&self.id, &self.revision, &self.config, &self.split));
        cache::folder()
            .join("hub/receipts")
            .join(format!("{}.json", &key[..24]))
    }

    /// The shards of an earlier download, if they are still whole.
    pub fn cached(&self) -> Option<Receipt> {
        let mut receipt: Receipt = files::read_json(&self.receipt_path()).ok()?;
        for shard in &mut receipt.shards {
            shard.file = cache::folder().join(&shard.file);
            let sha256 = digest::of_file(&shard.file).ok()?;
            if sha256 != shard.sha256 {
                return None;
            }
        }
        Some(receipt)
    }

    /// The split's shards, and whether they were reused from the cache.
    pub async fn shards(&self) -> Result<(Receipt, bool)> {
        let _lock = files::wait_for_lock(&self.receipt_path().with_extension("lock"))?;
        let cached = self.cached();
        let pinned = text::pattern!("^[0-9a-f]{40}$").is_match(&self.revision);
        let offline = is_offline();
        let cached = match cached {
            Some(receipt) if pinned || offline => return Ok((receipt, true)),
            None if offline => {
                refuse!(
                    "{} is not in the cache, and HF_HUB_OFFLINE is set; unset it for one run, \
                     to download the rows",
                    self.id
                )
            }
            other => other,
        };
        match (self.download_shards().await, cached) {
            (Ok(fresh), cached) => {
                let reused = cached.as_ref() == Some(&fresh);
                Ok((fresh, reused))
            }
            (Err(error), Some(cached)) if Exit::of(&error) == Exit::Incomplete => {
                locarena_base::note(format!(
                    "warning: the hub can't be reached; using the cached rows of {}",
                    cached.commit
                ));
                Ok((cached, true))
            }
            (Err(error), _) => Err(error),
        }
    }

    async fn download_shards(&self) -> Result<Receipt> {
        let client = Client::new(&self.id, &self.revision)?;
        let listing = client.list().await?;
        let mut receipt = Receipt {
            commit: self.revision.clone(),
            shards: Vec::new(),
        };
        for listed in pick::shards(self, &listing)? {
            let commit = client.commit_of(&listed.path).await?;
            if !receipt.shards.is_empty() && commit != receipt.commit {
                return Err(Exit::Incomplete.because(format!(
                    "{} changed during the download; run again",
                    self.id
                )));
            }
            let magic: &[u8] = if listed.is_parquet() { b"PAR1" } else { b"" };
            let shard = self.download(&client, listed, &commit, magic).await?;
            receipt.commit = commit;
            receipt.shards.push(shard);
        }
        self.save_receipt(&receipt)?;
        Ok(receipt)
    }

    fn save_receipt(&self, receipt: &Receipt) -> Result<()> {
        // Relative paths survive a cache that CI restores elsewhere.
        let mut stored = serde_json::to_value(receipt)?;
        let cache = format!("{}/", cache::folder().display());
        text::map_strings(&mut stored, &|path| {
            path.strip_prefix(&cache).unwrap_or(path).to_string()
        });
        files::write_json(&self.receipt_path(), &stored)
    }

    /// Holds a folder for each commit, with the files downloaded from it.
    fn downloads(&self) -> PathBuf {
        let name = format!("datasets--{}", self.id.replace('/', "--"));
        cache::folder().join("hub").join(name).join("snapshots")
    }

    /// The dataset's own zipped clone of `repo`, if an earlier run downloaded it.
    pub fn cached_archive(&self, repo: &str) -> Option<PathBuf> {
        let name = archive_name(repo);
        files::walk(&self.downloads())
            .map(ignore::DirEntry::into_path)
            .find(|path| files::name_of(path).to_lowercase() == name && path.is_file())
    }

    /// The dataset's own zipped clone of `repo`, if it has one.
    pub async fn repository_archive(&self, repo: &str) -> Result<Option<PathBuf>> {
        let cached = self.cached_archive(repo);
        if is_offline() && cached.is_none() {
            let message = format!(
                "git can't get this commit of {repo}, and HF_HUB_OFFLINE forbids looking for a \
                 copy in {}; unset it for one run",
                self.id
            );
            return Err(MayBeTheRow(message).into());
        }
        if is_offline() {
            return Ok(cached);
        }
        match self.download_archive(repo).await {
            Err(_) if cached.is_some() => Ok(cached),
            // The run has begun, so this is no longer a fault of its manifest.
            Err(error) if Exit::stated(&error).is_some() => {
                Err(Exit::Incomplete.because(format!("{error:#}")))
            }
            other => other,
        }
    }

    async fn download_archive(&self, repo: &str) -> Result<Option<PathBuf>> {
        let client = Client::new(&self.id, &self.revision)?;
        let name = format!("/{}", archive_name(repo));
        let listing = client.list().await?;
        let is_archive = |file: &&Listed| file.path.to_lowercase().ends_with(&name);
        let Some(listed) = listing.iter().find(is_archive) else {
            return Ok(None);
        };
        let commit = client.commit_of(&listed.path).await?;
        let archive = self.download(&client, listed, &commit, b"PK").await?;
        Ok(Some(archive.file))
    }

    /// The file from the cache if it is whole, and else from the hub. No unchecked bytes get its name.
    async fn download(
        &self,
        client: &Client,
        listed: &Listed,
        commit: &str,
        magic: &[u8],
    ) -> Result<Shard> {
        let file = self.downloads().join(commit).join(&listed.path);
        let lock = PathBuf::from(format!("{}.lock", file.display()));
        let _lock = blocking(move || files::wait_for_lock(&lock)).await?;
        let warn = || {
            let path = &listed.path;
            locarena_base::note(format!("warning: {path} is damaged; fetching it again"));
        };

        if file.exists() {
            let receipt: Option<Receipt> = files::read_json(&self.receipt_path()).ok();
            if let Some(sha256) = digest_if_whole(&file, listed, magic).await?
                && !receipt.is_some_and(|receipt| receipt.contradicts(&file, &sha256))
            {
                return Ok(Shard { file, sha256 });
            }
            warn();
            std::fs::remove_file(&file)?;
        }
        let aside = PathBuf::from(format!("{}.part", file.display()));
        for _ in 0..DOWNLOAD_ATTEMPTS {
            client.download(&listed.path, &aside).await?;
            if let Some(sha256) = digest_if_whole(&aside, listed, magic).await? {
                std::fs::rename(&aside, &file)?;
                return Ok(Shard { file, sha256 });
            }
            warn();
            std::fs::remove_file(&aside)?;
        }
        Err(Exit::Incomplete.because(format!(
            "{} keeps arriving damaged from the hub; try again later",
            listed.path
        )))
    }
}

fn archive_name(repo: &str) -> String {
    format!("{}.zip", repo.replace('/', "__").to_lowercase())
}

/// The digest of `file`, if it is as listed and starts with `magic`.
async fn digest_if_whole(file: &Path, listed: &Listed, magic: &[u8]) -> Result<Option<String>> {
    if file.metadata()?.len() != listed.size || !starts_with(file, magic)? {
        return Ok(None);
    }
    let file = file.to_path_buf();
    let sha256 = blocking(move || digest::of_file(&file)).await?;
    let is_as_listed = listed
        .sha256()
        .is_none_or(|listed| listed.eq_ignore_ascii_case(&sha256));
    Ok(is_as_listed.then_some(sha256))
}

fn starts_with(path: &Path, magic: &[u8]) -> Result<bool> {
    let mut start = Vec::new();
    let file = std::fs::File::open(path)?;
    file.take(magic.len() as u64).read_to_end(&mut start)?;
    Ok(start == magic)
}
