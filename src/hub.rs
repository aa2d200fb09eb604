//! Parquet shards and repository archives from the Hugging Face hub.
//!
//! The hub's client checksums nothing, and can cache an error page as the file. So each download is
//! checked against the listing, and noted with its digest in a receipt. The receipt is also what lets a
//! later run go without the network, which a listing never can.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use futures::TryStreamExt;
use hf_hub::repository::RepoTreeEntry;
use hf_hub::{HFClient, HFError};
use serde::{Deserialize, Serialize};

use crate::config::Dataset;
use crate::support::error::{Exit, OrRefuse, bad_input, refuse, require};
use crate::support::{self, digest, files, paths, secrets, text};

const DOWNLOAD_ATTEMPTS: usize = 3;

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

/// A file as the hub's listing describes it.
struct Listed {
    path: String,
    size: u64,
    sha256: Option<String>,
}

impl Receipt {
    /// Whether this receipt notes another digest for `file`.
    fn contradicts(&self, file: &Path, sha256: &str) -> bool {
        self.shards
            .iter()
            .any(|shard| file.ends_with(&shard.file) && shard.sha256 != sha256)
    }
}

impl Listed {
    /// The folders around the file, innermost first.
    fn folders(&self) -> Vec<&str> {
        self.path.rsplit('/').skip(1).collect()
    }

    fn is_in_split(&self, split: &str) -> bool {
        let first_word = paths::file_name(&self.path).split(['-', '.']).next();
        first_word == Some(split) || self.folders().contains(&split)
    }

    fn is_in_config(&self, config: Option<&str>) -> bool {
        match config {
            None | Some("default") => true,
            Some(config) => self.folders().contains(&config),
        }
    }

    fn leads_outside(&self) -> bool {
        self.path.starts_with('/') || self.path.split('/').any(|part| part == "..")
    }
}

impl Hub {
    pub fn of(dataset: &Dataset) -> Option<Hub> {
        Some(Hub {
            id: dataset.hub.clone()?,
            revision: dataset.revision.clone().unwrap_or_else(|| "main".into()),
            config: dataset.config.clone(),
            split: dataset.split.clone().unwrap_or_else(|| "test".into()),
        })
    }

    fn receipt_path(&self) -> PathBuf {
        let key = digest::of_value(&(&self.id, &self.revision, &self.config, &self.split));
        files::cache_dir()
            .join("hub/receipts")
            .join(format!("{}.json", &key[..24]))
    }

    /// The shards of an earlier download, if they are still whole.
    pub fn cached(&self) -> Option<Receipt> {
        let mut receipt: Receipt = files::read_json(&self.receipt_path()).ok()?;
        for shard in &mut receipt.shards {
            shard.file = files::cache_dir().join(&shard.file);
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
        let offline =
            secrets::var("HF_HUB_OFFLINE").is_some_and(|value| !matches!(&*value, "0" | "false"));
        let cached = match cached {
            Some(receipt) if pinned || offline => return Ok((receipt, true)),
            None if offline => {
                refuse!(
                    "{} is not in the cache, and HF_HUB_OFFLINE is set; unset it once",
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
                support::note(format!(
                    "warning: the hub can't be reached; using the cached rows of {}",
                    cached.commit
                ));
                Ok((cached, true))
            }
            (Err(error), _) => Err(error),
        }
    }

    async fn download_shards(&self) -> Result<Receipt> {
        let client = client()?;
        let listing = self.list(&client).await?;
        let mut receipt = Receipt {
            commit: self.revision.clone(),
            shards: Vec::new(),
        };
        for listed in self.pick_shards(&listing)? {
            let (file, sha256) = self.download(&client, listed, b"PAR1").await?;
            let commit = commit_of(&file).unwrap_or_else(|| self.revision.clone());
            if !receipt.shards.is_empty() && commit != receipt.commit {
                return Err(Exit::Incomplete.because(format!(
                    "{} changed during the download; run again",
                    self.id
                )));
            }
            receipt.commit = commit;
            receipt.shards.push(Shard { file, sha256 });
        }
        self.save_receipt(&receipt)?;
        Ok(receipt)
    }

    fn save_receipt(&self, receipt: &Receipt) -> Result<()> {
        // Relative paths survive a cache that CI restores elsewhere.
        let mut stored = serde_json::to_value(receipt)?;
        let cache = format!("{}/", files::cache_dir().display());
        text::map_strings(&mut stored, &|path| {
            path.strip_prefix(&cache).unwrap_or(path).to_string()
        });
        files::write_json(&self.receipt_path(), &stored)
    }

    fn pick_shards<'a>(&self, listing: &'a [Listed]) -> Result<Vec<&'a Listed>> {
        let parquet: Vec<&Listed> = listing
            .iter()
            .filter(|file| file.path.ends_with(".parquet"))
            .collect();
        let mut shards: Vec<&Listed> = parquet
            .iter()
            .copied()
            .filter(|file| file.is_in_split(&self.split))
            .filter(|file| file.is_in_config(self.config.as_deref()))
            .collect();
        shards.sort_by_key(|shard| &shard.path);

        let examples: Vec<&str> = parquet.iter().take(20).map(|file| &*file.path).collect();
        let examples = examples.join(", ");
        require!(
            !shards.is_empty(),
            "{} has no Parquet shard for that `config` and `split`; it has: {examples}",
            self.id
        );
        let one_config = shards
            .iter()
            .all(|shard| shard.folders() == shards[0].folders());
        require!(
            one_config,
            "{} has several configurations; set `config` under [dataset]. It has: {examples}",
            self.id
        );
        Ok(shards)
    }

    /// The dataset's own zipped clone of `repo`, if it has one.
    pub async fn repository_archive(&self, repo: &str) -> Result<Option<PathBuf>> {
        let client = client()?;
        let name = format!("/{}.zip", repo.replace('/', "__").to_lowercase());
        let listing = self.list(&client).await?;
        let is_archive = |file: &&Listed| file.path.to_lowercase().ends_with(&name);
        let Some(listed) = listing.iter().find(is_archive) else {
            return Ok(None);
        };
        let (archive, _) = self.download(&client, listed, b"PK").await?;
        Ok(Some(archive))
    }

    async fn list(&self, client: &HFClient) -> Result<Vec<Listed>> {
        let (owner, name) = hf_hub::split_id(&self.id);
        let dataset = client.dataset(owner, name);
        let stream = dataset
            .list_tree()
            .revision(self.revision.clone())
            .recursive(true)
            .send()
            .map_err(|error| self.explain(error))?;
        let entries: Vec<RepoTreeEntry> = stream
            .try_collect()
            .await
            .map_err(|error| self.explain(error))?;

        let mut files = Vec::new();
        for entry in entries {
            if let RepoTreeEntry::File {
                path, size, lfs, ..
            } = entry
            {
                let sha256 = lfs.and_then(|lfs| lfs.sha256);
                files.push(Listed { path, size, sha256 });
            }
        }
        // The client joins these paths onto its cache folder.
        require!(
            !files.iter().any(Listed::leads_outside),
            "the hub listed a path outside {}",
            self.id
        );
        Ok(files)
    }

    async fn download(
        &self,
        client: &HFClient,
        listed: &Listed,
        magic: &[u8],
    ) -> Result<(PathBuf, String)> {
        let (owner, name) = hf_hub::split_id(&self.id);
        let dataset = client.dataset(owner, name);
        let receipt: Option<Receipt> = files::read_json(&self.receipt_path()).ok();
        for attempt in 0..DOWNLOAD_ATTEMPTS {
            let is_retry = attempt > 0;
            let file = dataset
                .download_file()
                .filename(listed.path.clone())
                .revision(self.revision.clone())
                .force_download(is_retry)
                .send()
                .await
                .map_err(|error| self.explain(error))?;
            let sha256 = digest::of_file(&file)?;
            let changed_on_disk = !is_retry
                && receipt
                    .as_ref()
                    .is_some_and(|receipt| receipt.contradicts(&file, &sha256));
            let as_listed = file.metadata()?.len() == listed.size
                && listed.sha256.as_ref().is_none_or(|sum| *sum == sha256);
            if as_listed && !changed_on_disk && starts_with(&file, magic) {
                return Ok((file, sha256));
            }
            support::note(format!(
                "warning: {} is damaged; fetching it again",
                listed.path
            ));
            std::fs::remove_file(file.canonicalize()?)?;
            let _ = std::fs::remove_file(&file);
        }
        Err(Exit::Incomplete.because(format!(
            "{} keeps arriving damaged from the hub; try again later",
            listed.path
        )))
    }

    fn explain(&self, error: HFError) -> anyhow::Error {
        let id = &self.id;
        match error {
            HFError::AuthRequired { .. } | HFError::Forbidden { .. } => bad_input(format!(
                "the hub refused access to {id}; check its name, and set HF_TOKEN if it is private or gated"
            )),
            HFError::RepoNotFound { .. }
            | HFError::RevisionNotFound { .. }
            | HFError::EntryNotFound { .. } => bad_input(format!(
                "the hub has no dataset {id} at `{}`; check `hub` and `revision`",
                self.revision
            )),
            other => Exit::Incomplete.because(format!(
                "can't get {id} from the hub: {other}; check the network, and run again"
            )),
        }
    }
}

/// The client keeps a file under `snapshots/<commit>/`.
fn commit_of(file: &Path) -> Option<String> {
    for folder in file.ancestors() {
        if folder.parent()?.ends_with("snapshots") {
            return Some(files::name_of(folder));
        }
    }
    None
}

fn starts_with(path: &Path, magic: &[u8]) -> bool {
    let Ok(mut file) = std::fs::File::open(path) else {
        return false;
    };
    let mut start = vec![0; magic.len()];
    file.read_exact(&mut start).is_ok() && start == magic
}

fn client() -> Result<HFClient> {
    let endpoint = secrets::var("HF_ENDPOINT").unwrap_or_else(|| "https://huggingface.co".into());
    let http = support::http_client(&endpoint)
        .read_timeout(Duration::from_secs(60))
        .build()?;
    let mut builder = HFClient::builder()
        .endpoint(endpoint)
        .client(http)
        .retry_max_attempts(2)
        .cache_dir(files::cache_dir().join("hub"));
    if let Some(token) = secrets::secret("HF_TOKEN") {
        builder = builder.token(token);
    }
    builder
        .build()
        .or_refuse(|| "can't set up the hub client; check HF_ENDPOINT and HF_TOKEN")
}
