//! Gives a snapshot a `.git` that holds its commit's ancestors, and nothing else.
//!
//! The new repository starts empty, and borrows the source's objects only while it packs those that the commit
//! reaches. It never reads the source's refs, settings, grafts or replacements, so none of them can lead to the fix.

use std::collections::HashSet;
use std::io::{BufRead, BufReader, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result};
use git2::{Oid, Repository};

use locarena_base::error::Exit;
use locarena_base::files;

const SETTINGS: &str = "[core]\n\trepositoryformatversion = 0\n\tbare = false\n[gc]\n\tauto = 0\n";

/// What the source lacked of the commit's past.
pub struct Gaps {
    pub is_shallow: bool,
    pub missing_objects: usize,
}

/// Where a commit's objects are.
#[derive(Clone, Copy, PartialEq)]
pub enum Store {
    Disk,
    /// An embedded repository has one commit, and no path.
    Memory,
}

pub fn write(source: &Repository, store: Store, commit: &str, root: &Path) -> Result<Gaps> {
    let past = Past {
        folder: root.join(".git"),
    };
    for part in ["objects/pack", "objects/info", "refs/heads", "refs/tags"] {
        files::create_dir(&past.folder.join(part))?;
    }
    files::write(&past.folder.join("config"), SETTINGS)?;
    files::write(&past.folder.join("HEAD"), format!("{commit}\n"))?;

    let gaps = match store {
        Store::Disk => past.pack_from(source.commondir())?,
        Store::Memory => past.pack_from_memory(source, commit)?,
    };
    past.write_index()?;
    Ok(gaps)
}

struct Past {
    folder: PathBuf,
}

impl Past {
    /// Git with none of the user's settings or variables, which could name other objects or add to the pack.
    fn git(&self, arguments: &[&str]) -> Command {
        let mut git = Command::new("git");
        git.env_clear()
            .envs(std::env::var_os("PATH").map(|path| ("PATH", path)))
            .env("GIT_DIR", &self.folder)
            .env("GIT_CONFIG_NOSYSTEM", "1")
            .current_dir(files::parent(&self.folder))
            .args(["-c", "core.commitGraph=false"])
            .args(arguments)
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        git
    }

    fn pack_from(&self, git_folder: &Path) -> Result<Gaps> {
        let objects = git_folder.join("objects");
        let alternates = self.folder.join("objects/info/alternates");
        files::write(&alternates, objects.as_os_str().as_encoded_bytes())?;
        let is_shallow = self.copy_boundary(&git_folder.join("shallow"))?;
        let missing_objects = self.pack()?;
        std::fs::remove_file(alternates)?;
        Ok(Gaps {
            is_shallow,
            missing_objects,
        })
    }

    /// A shallow clone lists the commits whose parents it lacks. Those of them that are no ancestors must not be named.
    fn copy_boundary(&self, boundary: &Path) -> Result<bool> {
        if !boundary.exists() {
            return Ok(false);
        }
        let listed = files::read_text(boundary, 64 * files::MIB)?;
        let own = self.folder.join("shallow");
        files::write(&own, &listed)?;
        let oldest = finish(start(&mut self.git(&[
            "rev-list",
            "--max-parents=0",
            "HEAD",
        ]))?)?;
        let oldest: HashSet<&str> = oldest.lines().collect();
        let kept: Vec<&str> = listed.lines().filter(|id| oldest.contains(id)).collect();
        if kept.is_empty() {
            std::fs::remove_file(own)?;
            return Ok(false);
        }
        files::write(&own, kept.join("\n") + "\n")?;
        Ok(true)
    }

    /// Packs all that `HEAD` reaches, and counts the objects that a partial clone lacks.
    fn pack(&self) -> Result<usize> {
        let listing = ["rev-list", "--objects", "--missing=print", "HEAD"];
        let mut lister = start(&mut self.git(&listing))?;
        let packing = [
            "pack-objects",
            "--quiet",
            "--delta-base-offset",
            ".git/objects/pack/pack",
        ];
        let mut packer = start(self.git(&packing).stdin(Stdio::piped()))?;
        let missing = pass_on_present(&mut lister, &mut packer);
        // If the packer has failed, the lister only has a broken pipe to tell of.
        let listed = finish(lister);
        finish(packer)?;
        listed?;
        missing
    }

    fn pack_from_memory(&self, source: &Repository, commit: &str) -> Result<Gaps> {
        let mut pack = source.packbuilder()?;
        pack.insert_commit(Oid::from_str(commit)?)?;
        pack.write(&self.folder.join("objects/pack"), 0)?;
        Ok(Gaps {
            is_shallow: false,
            missing_objects: 0,
        })
    }

    /// Without an index, every file would look untracked. `read-tree` would refuse a whole tree for one bad name.
    fn write_index(&self) -> Result<()> {
        let mut lister = start(&mut self.git(&["ls-tree", "-r", "-z", "HEAD"]))?;
        let entries = lister.stdout.take().context("git has no output")?;
        let adding = ["update-index", "-z", "--index-info"];
        let added = finish(start(self.git(&adding).stdin(entries))?);
        finish(lister)?;
        added.map(drop)
    }
}

/// `rev-list` puts a `?` before an object that is missing. Returns how many are.
fn pass_on_present(lister: &mut Child, packer: &mut Child) -> Result<usize> {
    let listed = BufReader::new(lister.stdout.take().context("git has no output")?);
    let mut wanted = BufWriter::new(packer.stdin.take().context("git has no input")?);
    let mut missing = 0;
    for line in listed.split(b'\n') {
        let line = line?;
        if line.starts_with(b"?") {
            missing += 1;
            continue;
        }
        wanted.write_all(&line)?;
        wanted.write_all(b"\n")?;
    }
    wanted.flush()?;
    Ok(missing)
}

fn start(git: &mut Command) -> Result<Child> {
    git.spawn().map_err(|error| {
        Exit::Incomplete.because(format!(
            "can't run `git`, which `history = \"past\"` needs: {error}; install it, and run again"
        ))
    })
}

/// What git printed, if it succeeded.
fn finish(git: Child) -> Result<String> {
    let output = git.wait_with_output()?;
    if !output.status.success() {
        return Err(Exit::Incomplete.because(format!(
            "can't copy the repository's history: {}; check the disk and `git fsck`, and run again",
            String::from_utf8_lossy(&output.stderr).trim()
        )));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
