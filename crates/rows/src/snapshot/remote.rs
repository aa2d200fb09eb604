//! The cache of fetched commits: one bare repository for each remote.
//!
//! Fetching goes through the `git` program, which has the user's credentials and proxies.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result};

use super::objects::require_spare_handles;
use locarena_base::cache;
use locarena_base::{digest, files, secrets, text};
use locarena_config::History;

pub struct CachedClone {
    url: String,
    history: History,
    pub folder: PathBuf,
}

impl CachedClone {
    pub fn of(repo: &str, url: String, history: History) -> Self {
        // A fetch of one commit would cut the history of those that were fetched with theirs.
        let suffix = match history {
            History::None => "",
            History::Past => "-past",
        };
        let name = format!(
            "{}-{}{suffix}",
            text::slug(&repo.to_lowercase()),
            digest::short(url.to_lowercase())
        );
        CachedClone {
            url,
            history,
            folder: cache::folder().join("repos").join(name),
        }
    }

    /// Held while fetching or reading, since a repair replaces the whole folder.
    pub fn lock(&self) -> Result<std::fs::File> {
        files::wait_for_lock(&self.folder.with_extension("lock"))
    }

    pub fn open(&self) -> Result<git2::Repository> {
        Ok(git2::Repository::open_bare(&self.folder)?)
    }

    /// Whether the commit was fetched before, even if its objects have been damaged since.
    pub fn has_fetched(&self, sha: &str) -> bool {
        if self.folder.join("refs/locarena").join(sha).exists() {
            return true;
        }
        self.open()
            .is_ok_and(|repository| repository.find_commit_by_prefix(sha).is_ok())
    }

    pub fn fetch(&self, sha: &str) -> Result<()> {
        if self.open().is_err() {
            require_spare_handles()?;
            files::remove_tree(&self.folder);
            git2::Repository::init_bare(&self.folder)?;
        }
        // A fetch that was killed leaves this behind, and our own lock says that none is running.
        let _ = std::fs::remove_file(self.folder.join("shallow.lock"));
        let mut refusal = String::new();
        let depth = match self.history {
            History::None => "--depth=1",
            // The remote may itself be shallow.
            History::Past => "--update-shallow",
        };
        if sha.len() == 40 {
            match self.git_fetch(&[depth], &format!("{sha}:refs/locarena/{sha}"))? {
                None => return Ok(()),
                Some(stderr) => refusal = stderr,
            }
        }
        // A short id can't be asked for, and some servers give out only what a branch points at.
        if sha.len() < 40
            || refusal.contains("unadvertised")
            || refusal.contains("not our ref")
            || refusal.contains("dumb http")
        {
            let deepen: &[&str] = if self.folder.join("shallow").exists() {
                &["--unshallow"]
            } else if self.history == History::Past {
                &[depth]
            } else {
                &[]
            };
            match self.git_fetch(deepen, "+refs/heads/*:refs/heads/*")? {
                None => return Ok(()),
                Some(stderr) => refusal = stderr,
            }
        }
        Err(super::refusal::explain(&self.url, &refusal))
    }

    fn git(&self) -> Command {
        let mut git = Command::new("git");
        git.arg("--git-dir").arg(&self.folder).stdin(Stdio::null());
        git
    }

    /// Whether git ran, and found damage.
    pub fn is_damaged(&self) -> bool {
        self.git()
            .args(["fsck", "--no-dangling", "--no-progress"])
            .output()
            .is_ok_and(|output| output.status.code().is_some_and(|code| code != 0))
    }

    /// Gives what git said, if it was refused.
    fn git_fetch(&self, flags: &[&str], refspec: &str) -> Result<Option<String>> {
        let output = self
            .git()
            .args(["-c", "gc.auto=0"])
            .args(["-c", "maintenance.auto=false"])
            .args(["-c", "fetch.unpackLimit=1"])
            .args(["-c", "http.lowSpeedLimit=100"])
            .args(["-c", "http.lowSpeedTime=120"])
            .args(["fetch", "--quiet", "--no-tags"])
            .args(["--no-write-fetch-head", "--update-head-ok"])
            .args(flags)
            .args(["--", &self.url, refspec])
            .env("GIT_TERMINAL_PROMPT", "0")
            .env("LC_ALL", "C")
            .output()
            .context("can't run `git`, which fetches repositories; install it")?;
        if output.status.success() {
            return Ok(None);
        }
        let stderr = String::from_utf8_lossy(&output.stderr);
        Ok(Some(secrets::scrub(stderr.trim())))
    }
}

/// Unpacks the git objects of a zipped clone, and nothing else: its hooks and settings are a stranger's.
pub fn unpack_archive(archive: &Path) -> Result<PathBuf> {
    let name = format!("archive-{}", &digest::of_file(archive)?[..16]);
    let folder = cache::folder().join("repos").join(name);
    let _lock = files::wait_for_lock(&folder.with_extension("lock"))?;
    if git2::Repository::open_bare(&folder).is_ok() {
        return Ok(folder);
    }
    let aside = folder.with_extension("part");
    files::remove_tree(&aside);
    git2::Repository::init_bare(&aside)?;
    let mut zip = zip::ZipArchive::new(std::fs::File::open(archive)?)
        .context("the repository archive is damaged")?;
    let object = text::pattern!(
        r"^(?:[^/]+/)?\.git/(objects/(?:[0-9a-f]{2}/[0-9a-f]+|pack/pack-[0-9a-f]+\.(?:pack|idx)))$"
    );
    for index in 0..zip.len() {
        let mut entry = zip.by_index(index)?;
        let name = String::from_utf8_lossy(entry.name_raw()).into_owned();
        if let Some(groups) = object.captures(&name) {
            let target = aside.join(&groups[1]);
            files::create_dir(files::parent(&target))?;
            std::io::copy(&mut entry, &mut std::fs::File::create(target)?)?;
        }
    }
    files::remove_tree(&folder);
    std::fs::rename(&aside, &folder)?;
    Ok(folder)
}
