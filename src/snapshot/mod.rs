//! A repository's files at one commit, with nothing of its history or future.
//!
//! A snapshot is a plain folder without `.git`, written from git objects. Servers never see it: each cell
//! gets its own copy.

mod export;
mod remote;
mod shelf;

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};
use git2::{Oid, Repository};

use crate::config::Round;
use crate::demo;
use crate::hub::Hub;
use crate::record::Row;
use crate::support::error::bad_input;
use crate::support::{self, blocking, files, paths};
use remote::CachedClone;

/// Where a snapshot's files are, for as long as this is kept.
pub struct Folder {
    pub path: PathBuf,
    slot: Option<shelf::Slot>,
}

impl Drop for Folder {
    fn drop(&mut self) {
        if self.slot.is_none() {
            files::remove_tree(&self.path);
        }
    }
}

pub struct Snapshot {
    pub folder: Folder,
    /// The commit and tree that were really read.
    pub commit: String,
    pub tree: String,
    /// Every file with its blob id; a link has none.
    pub files: BTreeMap<String, Option<Oid>>,
    /// Files whose content a partial clone lacks.
    pub missing: Vec<String>,
    /// Links that lead outside or nowhere, and names that git itself would refuse.
    pub left_out: Vec<String>,
}

/// A lasting reason why a row can't be run. Only `reason` goes into the bundle.
#[derive(Debug)]
pub struct Unavailable {
    pub reason: String,
    detail: String,
}

impl Unavailable {
    pub fn new(reason: impl Into<String>, detail: impl ToString) -> Self {
        Unavailable {
            reason: reason.into(),
            detail: detail.to_string(),
        }
    }
}

impl fmt::Display for Unavailable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match support::text::first_line(&self.detail) {
            "" => f.write_str(&self.reason),
            detail => write!(f, "{} ({detail})", self.reason),
        }
    }
}

impl std::error::Error for Unavailable {}

/// Where a round's repositories are found.
#[derive(Clone, Default)]
pub struct Repositories {
    url: String,
    mirrors: BTreeMap<String, PathBuf>,
    hub: Option<Hub>,
    last_opened: Arc<Mutex<Option<(PathBuf, Repository)>>>,
}

impl Repositories {
    pub fn of(round: &Round) -> Result<Self> {
        let repos = &round.manifest.repos;
        let mut mirrors = BTreeMap::new();
        for (name, path) in &repos.mirrors {
            let path = round.path(path);
            if let Err(error) = Repository::open(&path) {
                let message = format!(
                    "the mirror of {name} is not a git repository: {}",
                    error.message()
                );
                return Err(bad_input(
                    round
                        .source
                        .complaint(&format!("repos.mirrors.{name}"), &message),
                ));
            }
            mirrors.insert(name.to_lowercase(), path);
        }
        let is_local = !repos.url.contains(':');
        let url = if is_local {
            round.path(Path::new(&repos.url)).display().to_string()
        } else {
            repos.url.clone()
        };
        Ok(Repositories {
            url,
            mirrors,
            hub: Hub::of(&round.manifest.dataset),
            last_opened: Arc::default(),
        })
    }

    /// Whether the row's commit is in its mirror or in the binary; none if it is to be fetched.
    pub fn has_locally(&self, row: &Row) -> Option<bool> {
        let mirror = self
            .mirrors
            .get(&row.repo.to_lowercase())
            .and_then(|path| Repository::open(path).ok());
        Some(
            mirror
                .or_else(|| demo::repository(row).ok()?)?
                .find_commit_by_prefix(&row.base_sha)
                .is_ok(),
        )
    }

    /// The row's snapshot, for which `root` is free to use. An [`Unavailable`] error makes the row unevaluable.
    pub async fn snapshot(&self, row: &Row, root: &Path) -> Result<Snapshot> {
        let (repositories, own_row, own_root) = (self.clone(), row.clone(), root.to_path_buf());
        let taken = blocking(move || repositories.take(&own_row, &own_root)).await;
        let (Some(hub), Err(error)) = (&self.hub, &taken) else {
            return taken;
        };
        if !error.is::<Unavailable>() || self.mirrors.contains_key(&row.repo.to_lowercase()) {
            return taken;
        }
        let Some(archive) = hub.repository_archive(&row.repo).await? else {
            return taken;
        };
        let (row, root) = (row.clone(), root.to_path_buf());
        blocking(move || {
            let from_archive = || {
                export_whole(
                    &Repository::open(remote::unpack_archive(&archive)?)?,
                    &row,
                    &root,
                )
            };
            from_archive().or_else(|_| {
                files::remove_tree(&remote::unpack_archive(&archive)?);
                from_archive()
            })
        })
        .await
    }

    fn take(&self, row: &Row, root: &Path) -> Result<Snapshot> {
        if let Some(mirror) = self.mirrors.get(&row.repo.to_lowercase()) {
            // Opening a repository costs more than reading a small tree, and the next row is often from the same one.
            let last = support::locked(&self.last_opened)
                .take()
                .filter(|(path, _)| path == mirror);
            let repository = last.map_or_else(
                || Repository::open(mirror),
                |(_, repository)| Ok(repository),
            )?;
            let snapshot = export_whole(&repository, row, root);
            *support::locked(&self.last_opened) = Some((mirror.clone(), repository));
            return snapshot;
        }
        if let Some(embedded) = demo::repository(row)? {
            return export_whole(&embedded, row, root);
        }
        let (owner, name) = row
            .repo
            .split_once('/')
            .context("a repository is named owner/name")?;
        let clone = CachedClone::of(
            &row.repo,
            self.url.replace("{owner}", owner).replace("{name}", name),
        );
        let _lock = clone.lock()?;
        let read = || export::export(&Repository::open_bare(&clone.folder)?, &row.base_sha, root);
        let was_fetched = clone
            .folder
            .join("refs/locarena")
            .join(&row.base_sha)
            .exists()
            || Repository::open_bare(&clone.folder)
                .is_ok_and(|cached| cached.find_commit_by_prefix(&row.base_sha).is_ok());
        if was_fetched {
            match read() {
                Ok(snapshot) if snapshot.missing.is_empty() => return Ok(snapshot),
                Err(error) if error.is::<std::io::Error>() => return Err(error),
                _ => {
                    support::note(format!(
                        "warning: the cached clone of {} is damaged; fetching it again",
                        row.repo
                    ));
                    files::remove_tree(&clone.folder);
                }
            }
        }
        let had_objects = clone.folder.exists();
        let fetched = || {
            clone
                .fetch(&row.base_sha)
                .and_then(|()| export_whole(&Repository::open_bare(&clone.folder)?, row, root))
        };
        match fetched() {
            // Damage to another commit's objects can spoil this fetch too, since git builds on what it has.
            Err(_) if had_objects && !clone.is_sound() => {
                files::remove_tree(&clone.folder);
                fetched()
            }
            result => result,
        }
    }
}

/// Exports the row's commit, unless a file that matters is missing from a partial clone.
fn export_whole(repository: &Repository, row: &Row, root: &Path) -> Result<Snapshot> {
    let snapshot = export::export(repository, &row.base_sha, root)?;
    match snapshot
        .missing
        .iter()
        .find(|path| paths::is_source(path) || row.gold_files.contains(path))
    {
        Some(path) => Err(Unavailable::new(
            format!("the clone lacks the content of {path}"),
            "use a full clone",
        )
        .into()),
        None => Ok(snapshot),
    }
}
