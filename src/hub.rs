//! Parquet shards and repository archives from the Hugging Face hub.
//!
//! The hub's client checksums nothing, and can cache an error page as the file. So each download is
//! checked against the listing, and noted with its digest in a receipt. The receipt is also what lets a
//! later run go without the network, which a listing never can.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use futures::TryStreamExt;
use hf_hub::repository::RepoTreeEntry;
use hf_hub::{HFClient, HFError};
use serde::{Deserialize, Serialize};

use crate::config::Dataset;
use crate::support::error::{Exit, OrRefuse, bad_input, refuse, require};
use crate::support::{self, digest, files, secrets, text};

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

struct Listed {
    path: String,
    size: u64,
    sha256: Option<String>,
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
        receipt
            .shards
            .iter_mut()
            .for_each(|shard| shard.file = files::cache_dir().join(&shard.file));
        let whole =
            |shard: &Shard| digest::of_file(&shard.file).is_ok_and(|found| found == shard.sha256);
        receipt.shards.iter().all(whole).then_some(receipt)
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
            let commit = file
                .ancestors()
                .find(|folder| folder.parent().is_some_and(|p| p.ends_with("snapshots")));
            let commit = commit.map_or_else(|| self.revision.clone(), files::name_of);
            if !receipt.shards.is_empty() && commit != receipt.commit {
                return Err(Exit::Incomplete.because(format!(
                    "{} changed during the download; run again",
                    self.id
                )));
            }
            receipt.commit = commit;
            receipt.shards.push(Shard { file, sha256 });
        }
        // Relative paths survive a cache that CI restores elsewhere.
        let mut stored = serde_json::to_value(&receipt)?;
        let cache = format!("{}/", files::cache_dir().display());
        text::map_strings(&mut stored, &|path| {
            path.strip_prefix(&cache).unwrap_or(path).to_string()
        });
        files::write_json(&self.receipt_path(), &stored)?;
        Ok(receipt)
    }

    fn pick_shards<'a>(&self, listing: &'a [Listed]) -> Result<Vec<&'a Listed>> {
        let parquet: Vec<&Listed> = listing
            .iter()
            .filter(|file| file.path.ends_with(".parquet"))
            .collect();
        let folders = |file: &Listed| {
            file.path
                .rsplit('/')
                .skip(1)
                .map(String::from)
                .collect::<Vec<_>>()
        };
        let in_split = |file: &Listed| {
            let name = file.path.rsplit('/').next().unwrap_or_default();
            name.split(['-', '.']).next() == Some(&self.split)
                || folders(file).contains(&self.split)
        };
        let in_config = |file: &Listed| {
            self.config
                .iter()
                .all(|c| c == "default" || folders(file).contains(c))
        };
        let mut shards: Vec<&Listed> = parquet
            .iter()
            .copied()
            .filter(|f| in_split(f) && in_config(f))
            .collect();
        shards.sort_by(|a, b| a.path.cmp(&b.path));
        let found = parquet
            .iter()
            .take(20)
            .map(|file| &*file.path)
            .collect::<Vec<_>>()
            .join(", ");
        require!(
            !shards.is_empty(),
            "{} has no Parquet shard for that `config` and `split`; it has: {found}",
            self.id
        );
        let one_config = shards
            .iter()
            .all(|shard| folders(shard) == folders(shards[0]));
        require!(
            one_config,
            "{} has several configurations; set `config` under [dataset]. It has: {found}",
            self.id
        );
        Ok(shards)
    }

    /// The dataset's own zipped clone of `repo`, if it has one.
    pub async fn repository_archive(&self, repo: &str) -> Result<Option<PathBuf>> {
        let client = client()?;
        let name = format!("/{}.zip", repo.replace('/', "__").to_lowercase());
        let listing = self.list(&client).await?;
        match listing
            .iter()
            .find(|file| file.path.to_lowercase().ends_with(&name))
        {
            Some(listed) => Ok(Some(self.download(&client, listed, b"PK").await?.0)),
            None => Ok(None),
        }
    }

    async fn list(&self, client: &HFClient) -> Result<Vec<Listed>> {
        let (owner, name) = hf_hub::split_id(&self.id);
        let dataset = client.dataset(owner, name);
        let entries = dataset
            .list_tree()
            .revision(self.revision.clone())
            .recursive(true)
            .send();
        let entries = entries
            .map_err(|error| self.explain(error))?
            .try_collect::<Vec<_>>()
            .await;
        let files = entries
            .map_err(|error| self.explain(error))?
            .into_iter()
            .filter_map(|entry| match entry {
                RepoTreeEntry::File {
                    path, size, lfs, ..
                } => Some(Listed {
                    path,
                    size,
                    sha256: lfs.and_then(|l| l.sha256),
                }),
                RepoTreeEntry::Directory { .. } => None,
            });
        let files: Vec<Listed> = files.collect();
        // The client joins these paths onto its cache folder.
        let escapes = |file: &Listed| {
            file.path.starts_with('/') || file.path.split('/').any(|part| part == "..")
        };
        require!(
            !files.iter().any(escapes),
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
        let noted: Option<Receipt> = files::read_json(&self.receipt_path()).ok();
        for again in [false, true, true] {
            let request = dataset
                .download_file()
                .filename(listed.path.clone())
                .revision(self.revision.clone());
            let file = request
                .force_download(again)
                .send()
                .await
                .map_err(|error| self.explain(error))?;
            let sha256 = digest::of_file(&file)?;
            let mut noted_shards = noted.iter().flat_map(|receipt| &receipt.shards);
            let changed_on_disk =
                !again && noted_shards.any(|s| file.ends_with(&s.file) && s.sha256 != sha256);
            let as_listed = file.metadata()?.len() == listed.size
                && listed.sha256.iter().all(|sum| *sum == sha256);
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

fn starts_with(file: &Path, magic: &[u8]) -> bool {
    use std::io::Read;
    let mut start = vec![0; magic.len()];
    std::fs::File::open(file)
        .and_then(|mut file| file.read_exact(&mut start))
        .is_ok()
        && start == magic
}

fn client() -> Result<HFClient> {
    let endpoint = secrets::var("HF_ENDPOINT").unwrap_or_else(|| "https://huggingface.co".into());
    let http = support::http_client(&endpoint)
        .read_timeout(Duration::from_secs(60))
        .build()?;
    let builder = HFClient::builder()
        .endpoint(endpoint)
        .client(http)
        .retry_max_attempts(2);
    let builder = builder.cache_dir(files::cache_dir().join("hub"));
    let builder = match secrets::secret("HF_TOKEN") {
        Some(token) => builder.token(token),
        None => builder,
    };
    builder
        .build()
        .or_refuse(|| "can't set up the hub client; check HF_ENDPOINT and HF_TOKEN")
}
