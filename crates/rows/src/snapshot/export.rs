//! Writes a commit's files into a folder, byte for byte, and nothing outside it.

use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use anyhow::{Context, Result};
use git2::{Oid, Repository};
use rayon::prelude::*;

use super::contents::Contents;
use super::trees::CachedTree;
use super::{Folder, Snapshot, objects};
use locarena_base::error::is_shortage;
use locarena_base::row_fault::Unavailable;
use locarena_base::{files, paths};

const MAX_FILES: usize = 1_000_000;
const MAX_PATH_BYTES: usize = 3000;
/// Opening a repository for another thread pays only on a larger tree.
const FILES_PER_THREAD: usize = 400;
/// A smaller tree is written about as fast as it is checked.
const MIN_FILES_TO_CACHE: usize = 1000;
const LINK: i32 = 0o120000;

pub struct TreeFile {
    pub path: String,
    pub blob: Oid,
    pub mode: i32,
}

impl TreeFile {
    fn is_link(&self) -> bool {
        self.mode == LINK
    }

    fn blob_unless_link(&self) -> Option<Oid> {
        if self.is_link() {
            None
        } else {
            Some(self.blob)
        }
    }

    fn permissions(&self) -> u32 {
        let is_executable = self.mode & 0o100 != 0;
        if is_executable { 0o755 } else { 0o644 }
    }
}

#[derive(Default)]
struct Listing {
    folders: Vec<String>,
    entries: Vec<TreeFile>,
    left_out: Vec<String>,
}

/// A small tree goes to `scratch`, and a large one to the cache.
pub fn export(repository: &Repository, sha: &str, scratch: &Path) -> Result<Snapshot> {
    // By prefix and never by name: a branch called like a commit must not stand in for it.
    let commit = objects::find(|| repository.find_commit_by_prefix(sha))?
        .ok_or_else(|| Unavailable::new("the commit is not in the repository", sha))?;
    let listing = list(repository, commit.tree_id())?;
    let (links, mut regular): (Vec<&TreeFile>, Vec<&TreeFile>) =
        listing.entries.iter().partition(|entry| entry.is_link());
    files::remove_tree(scratch);

    // The demo's repositories are small, and in memory, where they have no path.
    let slot = if regular.len() >= MIN_FILES_TO_CACHE {
        CachedTree::take(repository.path())
    } else {
        None
    };
    let root = match &slot {
        Some(slot) => slot.root(),
        None => scratch.to_path_buf(),
    };
    let kept = match &slot {
        Some(slot) => slot.clear_for(&listing.folders, &regular)?,
        None => Default::default(),
    };

    files::create_dir(&root)?;
    for folder in &listing.folders {
        if !kept.contains(folder.as_str()) {
            files::create_dir(&root.join(folder))?;
        }
    }
    let to_write: Vec<&TreeFile> = regular
        .iter()
        .copied()
        .filter(|entry| !kept.contains(entry.path.as_str()))
        .collect();
    let mut missing = if to_write.len() > FILES_PER_THREAD {
        write_files_in_parallel(repository.path(), &to_write, &root, slot.is_some())?
    } else {
        write_files(repository, &to_write, &root, slot.is_some())?
    };
    missing.sort();

    // Links come last, so that nothing is ever written through one.
    let mut left_out = listing.left_out;
    left_out.extend(write_links(repository, &links, &root)?);

    let absent: HashSet<&String> = missing.iter().chain(&left_out).collect();
    if let Some(slot) = &slot {
        regular.retain(|entry| !absent.contains(&entry.path));
        slot.finish(&regular)?;
    }
    let files: BTreeMap<_, _> = listing
        .entries
        .iter()
        .filter(|entry| !absent.contains(&entry.path))
        .map(|entry| (entry.path.clone(), entry.blob_unless_link()))
        .collect();
    Ok(Snapshot {
        folder: Folder { path: root, slot },
        commit: commit.id().to_string(),
        tree: commit.tree_id().to_string(),
        files,
        missing,
        left_out,
    })
}

fn list(repository: &Repository, tree: Oid) -> Result<Listing> {
    let mut listing = Listing::default();
    let mut pending = vec![(String::new(), tree)];
    while let Some((folder, tree)) = pending.pop() {
        let tree = objects::find(|| repository.find_tree(tree))?
            .ok_or_else(|| Unavailable::new("the commit's tree can't be read", tree))?;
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
                Some(git2::ObjectType::Blob) => listing.entries.push(TreeFile {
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
            let reason = "the tree is over the limit of a million files";
            return Err(Unavailable::new(reason, "").into());
        }
    }
    Ok(listing)
}

/// [`write_files`] on every core. A repository can't be shared between threads, so each opens its own.
fn write_files_in_parallel(
    git_dir: &Path,
    entries: &[&TreeFile],
    root: &Path,
    is_cached: bool,
) -> Result<Vec<String>> {
    let share = entries.len().div_ceil(locarena_base::cores());
    let missing: Vec<Vec<String>> = entries
        .par_chunks(share)
        .map(|part| write_files(&Repository::open(git_dir)?, part, root, is_cached))
        .collect::<Result<_>>()?;
    Ok(missing.concat())
}

/// Returns the paths whose content the repository lacks.
fn write_files(
    repository: &Repository,
    entries: &[&TreeFile],
    root: &Path,
    is_cached: bool,
) -> Result<Vec<String>> {
    let contents = Contents::of(repository, is_cached)?;
    let mut missing = Vec::new();
    for entry in entries {
        let target = root.join(&entry.path);
        let cant_write = || format!("can't write {}", target.display());
        let Some(content) = contents.read(entry.blob)? else {
            // The cache may have another commit's file here.
            if target.exists() {
                fs::remove_file(&target).with_context(cant_write)?;
            }
            missing.push(entry.path.clone());
            continue;
        };
        write_over(&target, &content, entry.permissions()).with_context(cant_write)?;
    }
    Ok(missing)
}

/// Emptying a file first would make some file systems wait for the disk.
fn write_over(path: &Path, content: &[u8], permissions: u32) -> std::io::Result<()> {
    let mut file = fs::File::options()
        .write(true)
        .create(true)
        .truncate(false)
        .mode(permissions)
        .open(path)?;
    file.write_all(content)?;
    if file.metadata()?.len() > content.len() as u64 {
        file.set_len(content.len() as u64)?;
    }
    Ok(())
}

/// Returns the links left out, which are all that don't lead to something inside `root`.
fn write_links(repository: &Repository, links: &[&TreeFile], root: &Path) -> Result<Vec<String>> {
    if links.is_empty() {
        return Ok(Vec::new());
    }
    let mut made = Vec::new();
    for link in links {
        let Some(blob) = objects::find(|| repository.find_blob(link.blob))? else {
            continue;
        };
        let target = String::from_utf8_lossy(blob.content()).into_owned();
        let stays_inside = !target.starts_with('/')
            && paths::resolve(paths::folder(&link.path), &target).is_some();
        if !stays_inside {
            continue;
        }
        let path = root.join(&link.path);
        match std::os::unix::fs::symlink(&target, &path) {
            Ok(()) => made.push(&link.path),
            Err(error) if is_shortage(&error) => {
                return Err(error).with_context(|| format!("can't write {}", path.display()));
            }
            // The target is empty or too long.
            Err(_) => {}
        }
    }
    // Links that each look harmless can still lead outside together.
    let real_root = root.canonicalize()?;
    let leads_inside = |path: &String| {
        let real_path = root.join(path).canonicalize();
        real_path.is_ok_and(|real_path| real_path.starts_with(&real_root))
    };
    // All are judged before any is removed, since one may lead through another.
    let kept: HashSet<&String> = made
        .iter()
        .copied()
        .filter(|path| leads_inside(path))
        .collect();
    for path in made {
        if !kept.contains(path) {
            fs::remove_file(root.join(path))?;
        }
    }
    let left_out = links.iter().filter(|link| !kept.contains(&link.path));
    Ok(left_out.map(|link| link.path.clone()).collect())
}
