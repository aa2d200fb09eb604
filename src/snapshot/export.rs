//! Writes a commit's files into a folder, byte for byte, and nothing outside it.

use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use anyhow::{Context, Result};
use git2::{Oid, Repository};
use rayon::prelude::*;

use super::shelf::Slot;
use super::{Folder, Snapshot, Unavailable};
use crate::support::{files, paths};

const MAX_FILES: usize = 1_000_000;
const MAX_PATH_BYTES: usize = 3000;
/// Opening a repository for another thread pays only on a larger tree.
const FILES_PER_THREAD: usize = 400;
/// A smaller tree is written about as fast as it is checked.
const MIN_FILES_TO_SHELVE: usize = 1000;
const LINK: i32 = 0o120000;

pub struct Entry {
    pub path: String,
    pub blob: Oid,
    pub mode: i32,
}

#[derive(Default)]
struct Listing {
    folders: Vec<String>,
    entries: Vec<Entry>,
    left_out: Vec<String>,
}

/// A small tree goes to `scratch`, and a large one to the shelf.
pub fn export(repository: &Repository, sha: &str, scratch: &Path) -> Result<Snapshot> {
    // By prefix and never by name: a branch called like a commit must not stand in for it.
    let commit = repository
        .find_commit_by_prefix(sha)
        .map_err(|e| Unavailable::new("the commit is not in the repository", e))?;
    let listing = list(repository, commit.tree_id())?;
    let (links, regular): (Vec<&Entry>, Vec<&Entry>) =
        listing.entries.iter().partition(|entry| entry.mode == LINK);
    files::remove_tree(scratch);
    // The demo's repositories are small, and in memory, where they have no path.
    let slot = (regular.len() >= MIN_FILES_TO_SHELVE)
        .then(|| repository.path())
        .and_then(Slot::take);
    let root = &slot.as_ref().map_or(scratch.to_path_buf(), Slot::root);
    let kept = slot
        .as_ref()
        .map(|slot| slot.clear_for(&listing.folders, &regular))
        .transpose()?
        .unwrap_or_default();
    files::create_dir(root)?;
    for folder in listing
        .folders
        .iter()
        .filter(|folder| !kept.contains(*folder))
    {
        files::create_dir(&root.join(folder))?;
    }
    let due: Vec<&Entry> = regular
        .iter()
        .copied()
        .filter(|entry| !kept.contains(&entry.path))
        .collect();
    let mut missing = if due.len() > FILES_PER_THREAD {
        let (git_dir, share) = (
            repository.path(),
            due.len().div_ceil(crate::support::cores()),
        );
        let parts = due
            .par_chunks(share)
            .map(|part| write_files(&Repository::open(git_dir)?, part, root));
        parts.collect::<Result<Vec<_>>>()?.concat()
    } else {
        write_files(repository, &due, root)?
    };
    slot.iter().try_for_each(|slot| slot.note(&regular))?;
    // Links come last, so that nothing is ever written through one.
    let mut left_out = listing.left_out;
    left_out.extend(write_links(repository, &links, root)?);
    missing.sort();
    let absent: HashSet<&String> = missing.iter().chain(&left_out).collect();
    let present = listing
        .entries
        .iter()
        .filter(|entry| !absent.contains(&entry.path));
    let files: BTreeMap<_, _> = present
        .map(|e| (e.path.clone(), (e.mode != LINK).then_some(e.blob)))
        .collect();
    let (commit, tree) = (commit.id().to_string(), commit.tree_id().to_string());
    Ok(Snapshot {
        folder: Folder {
            path: root.clone(),
            slot,
        },
        commit,
        tree,
        files,
        missing,
        left_out,
    })
}

fn list(repository: &Repository, tree: Oid) -> Result<Listing> {
    let mut listing = Listing::default();
    let mut pending = vec![(String::new(), tree)];
    while let Some((folder, tree)) = pending.pop() {
        let tree = repository
            .find_tree(tree)
            .map_err(|e| Unavailable::new("the commit's tree can't be read", e))?;
        for entry in &tree {
            let name = String::from_utf8_lossy(entry.name_bytes()).into_owned();
            let path = paths::join(&folder, &name);
            let forbidden =
                matches!(&*name.to_lowercase(), "" | "." | ".." | ".git") || name.contains('/');
            if forbidden || name.len() > 255 || path.len() > MAX_PATH_BYTES {
                listing.left_out.push(path);
                continue;
            }
            match entry.kind() {
                Some(git2::ObjectType::Blob) => listing.entries.push(Entry {
                    path,
                    blob: entry.id(),
                    mode: entry.filemode(),
                }),
                Some(git2::ObjectType::Tree) => {
                    listing.folders.push(path.clone());
                    pending.push((path, entry.id()));
                }
                // A submodule is an empty folder, as in a plain checkout.
                _ => listing.folders.push(path),
            }
        }
        if listing.entries.len() + listing.folders.len() > MAX_FILES {
            return Err(
                Unavailable::new("the tree is over the limit of a million files", "").into(),
            );
        }
    }
    Ok(listing)
}

/// Returns the paths whose content the repository lacks.
fn write_files(repository: &Repository, entries: &[&Entry], root: &Path) -> Result<Vec<String>> {
    let mut missing = Vec::new();
    for entry in entries {
        let Ok(blob) = repository.find_blob(entry.blob) else {
            missing.push(entry.path.clone());
            continue;
        };
        let (target, mode) = (
            root.join(&entry.path),
            if entry.mode & 0o100 == 0 {
                0o644
            } else {
                0o755
            },
        );
        let file = fs::File::options()
            .write(true)
            .create(true)
            .truncate(true)
            .mode(mode)
            .open(&target);
        file.and_then(|mut file| file.write_all(blob.content()))
            .with_context(|| format!("can't write {}", target.display()))?;
    }
    Ok(missing)
}

/// Returns the links left out, which are all that don't lead to something inside `root`.
fn write_links(repository: &Repository, links: &[&Entry], root: &Path) -> Result<Vec<String>> {
    if links.is_empty() {
        return Ok(Vec::new());
    }
    let mut made = Vec::new();
    for link in links {
        let Ok(blob) = repository.find_blob(link.blob) else {
            continue;
        };
        let target = String::from_utf8_lossy(blob.content()).into_owned();
        let stays_inside = !target.starts_with('/')
            && paths::resolve(paths::folder(&link.path), &target).is_some();
        if stays_inside && std::os::unix::fs::symlink(&target, root.join(&link.path)).is_ok() {
            made.push(&link.path);
        }
    }
    // Links that each look harmless can still lead outside together.
    let real_root = root.canonicalize()?;
    let leads_inside = |path: &&&String| {
        root.join(path)
            .canonicalize()
            .is_ok_and(|real| real.starts_with(&real_root))
    };
    let kept: HashSet<&String> = made.iter().filter(leads_inside).copied().collect();
    for path in made.iter().filter(|path| !kept.contains(**path)) {
        fs::remove_file(root.join(path))?;
    }
    Ok(links
        .iter()
        .map(|link| &link.path)
        .filter(|path| !kept.contains(path))
        .cloned()
        .collect())
}
