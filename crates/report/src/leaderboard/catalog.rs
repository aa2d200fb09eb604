//! Which bundles the leaderboard shows, and under which dataset.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::terms;
use locarena_base::error::Exit;
use locarena_base::files;
use locarena_bundle::Bundle;
use locarena_config::TomlSource;

/// `configs/datasets.toml`.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Catalog {
    pub datasets: Vec<Dataset>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Dataset {
    pub name: String,
    pub description: String,
    /// Folders in `bundles/`.
    pub active: Vec<PathBuf>,
    pub superseded: Vec<PathBuf>,
}

/// A validated bundle, with its place in the catalog.
pub(super) struct ListedBundle<'c> {
    pub name: String,
    folder: PathBuf,
    pub dataset: &'c Dataset,
    pub status: Status,
    pub digest: String,
    pub bundle: Bundle,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Status {
    Active,
    NeverDecides,
    /// Another bundle of the same run is ranked in its place.
    SameRun,
    Superseded,
}

impl Status {
    pub fn label(self) -> &'static str {
        match self {
            Status::Active => "active",
            Status::NeverDecides => "not ranked: its mode never decides",
            Status::SameRun => "not ranked: another bundle has the same run",
            Status::Superseded => "superseded",
        }
    }
}

impl Catalog {
    pub fn under(root: &Path) -> Result<Option<Catalog>> {
        let path = root.join("configs/datasets.toml");
        if !path.exists() {
            return Ok(None);
        }
        Ok(Some(TomlSource::read(&path)?.parse()?))
    }

    /// One unnamed dataset, with all that is in `root`'s `bundles/`.
    pub(super) fn of_all_bundles(root: &Path) -> Catalog {
        let active = locarena_bundle::find(&root.join("bundles"))
            .iter()
            .filter_map(|path| path.strip_prefix(root).ok())
            .map(PathBuf::from)
            .collect();
        let dataset = Dataset {
            active,
            ..Dataset::default()
        };
        Catalog {
            datasets: vec![dataset],
        }
    }

    pub(super) fn load_entries(&self, root: &Path) -> Result<Vec<ListedBundle<'_>>> {
        let mut entries = Vec::new();
        for dataset in &self.datasets {
            for listed in &dataset.active {
                let mut entry = ListedBundle::load(root, listed, dataset, Status::Active)?;
                if !entry.bundle.metadata().mode.may_decide() {
                    entry.status = Status::NeverDecides;
                }
                entries.push(entry);
            }
            for listed in &dataset.superseded {
                entries.push(ListedBundle::load(
                    root,
                    listed,
                    dataset,
                    Status::Superseded,
                )?);
            }
        }
        Ok(entries)
    }
}

/// A run and its judged or rescored children hold the same cells, so only one of them stays active: the one with
/// the newest scoring, then the one that can be ranked with the most other runs, then one that isn't rescored.
pub(super) fn rank_each_run_once(entries: &mut [ListedBundle<'_>]) {
    let mut active: Vec<&mut ListedBundle<'_>> = entries
        .iter_mut()
        .filter(|entry| entry.status == Status::Active)
        .collect();
    let runs: Vec<_> = active
        .iter()
        .map(|entry| {
            (
                entry.bundle.metadata().run_id.clone(),
                terms::of(&entry.bundle),
            )
        })
        .collect();
    let merit = |at: usize| {
        let (run, terms) = &runs[at];
        let rivals: HashSet<&String> = runs
            .iter()
            .filter(|(other, other_terms)| other != run && other_terms == terms)
            .map(|(other, _)| other)
            .collect();
        let metadata = active[at].bundle.metadata();
        (
            metadata.scoring_version,
            rivals.len(),
            metadata.rescored.is_none(),
            &metadata.created_at,
        )
    };
    let mut best_first: Vec<usize> = (0..runs.len()).collect();
    best_first.sort_by_cached_key(|at| Reverse((merit(*at), *at)));

    let mut ranked = HashSet::new();
    for at in best_first {
        let (run, _) = &runs[at];
        if !ranked.insert(run) {
            active[at].status = Status::SameRun;
        }
    }
}

impl<'c> ListedBundle<'c> {
    fn load(root: &Path, listed: &Path, dataset: &'c Dataset, status: Status) -> Result<Self> {
        let mut folder = root.join("bundles").join(listed);
        if !folder.exists() {
            folder = root.join(listed);
        }
        let bundle = locarena_bundle::validate(&folder).map_err(|error| {
            Exit::CheckFailed.because(format!(
                "{} is not a valid bundle: {error:#}; fix configs/datasets.toml, or move the \
                 bundle away",
                folder.display()
            ))
        })?;
        Ok(ListedBundle {
            name: files::name_of(&folder),
            dataset,
            status,
            digest: locarena_bundle::digest_of(&folder)?,
            bundle,
            folder,
        })
    }

    /// For a page that is published, so it tells nothing of this machine's folders.
    pub fn path_for_readers(&self) -> String {
        if self.folder.is_absolute() {
            return format!("bundles/{}", self.name);
        }
        self.folder.display().to_string()
    }
}
