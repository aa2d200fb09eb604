//! A run's temporary folder, and the reaper that clears up after it however it ends.
//!
//! The reaper is a child process that reads a pipe. The pipe closes when the runner dies, even of SIGKILL,
//! and then the reaper kills every server that is left and removes the folder.

use std::collections::HashSet;
use std::io::{BufRead, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};
use rustix::process::{Pid, Signal};
use tokio::signal::unix::{SignalKind, signal};

use crate::support::error::{OrRefuse, require};
use crate::support::{blocking, files, locked};

/// Set in every server's environment, so that one that left its process group can still be found.
pub const MARK: &str = "LOCARENA_RUN";
const PREFIX: &str = "locarena-run-";

pub struct WorkArea {
    pub root: PathBuf,
    reaper: Mutex<Child>,
    folders: AtomicUsize,
}

/// One cell's folders. Dropping it removes them.
pub struct CellFolder {
    pub(super) work_area: Arc<WorkArea>,
    folder: PathBuf,
    pub repo: PathBuf,
    pub scratch: PathBuf,
}

impl WorkArea {
    pub fn open() -> Result<Arc<WorkArea>> {
        // Inside a work tree, a server that runs git would find that repository's history.
        let candidates = [std::env::temp_dir(), "/tmp".into(), "/var/tmp".into()];
        let outside = candidates
            .iter()
            .find(|folder| folder.is_dir() && git2::Repository::discover(folder).is_err());
        let parent = outside
            .or_refuse(||
                "no temporary folder lies outside every git work tree; set TMPDIR to one that does",
            )?
            .canonicalize()?;
        let made = tempfile::Builder::new().prefix(PREFIX).tempdir_in(&parent);
        let folder =
            made.with_context(|| format!("can't write in {}; set TMPDIR", parent.display()))?;
        let mut reaper = Command::new(std::env::current_exe()?);
        reaper
            .arg("reap")
            .arg(folder.path())
            .env_clear()
            .current_dir("/")
            .process_group(0);
        let reaper = reaper
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .context("can't start a helper process")?;
        Ok(Arc::new(WorkArea {
            root: folder.keep(),
            reaper: Mutex::new(reaper),
            folders: AtomicUsize::new(0),
        }))
    }

    /// A path that nothing else uses. All are equally long, so none costs a model more tokens than another.
    pub fn unused_path(&self) -> PathBuf {
        self.root.join(format!(
            "{:07}",
            self.folders.fetch_add(1, Ordering::Relaxed)
        ))
    }

    /// A group that has started or, negated, one that has ended.
    pub(super) fn tell_reaper(&self, group: i32) {
        if let Some(pipe) = &mut locked(&self.reaper).stdin {
            let _ = pipe.write_all(format!("{group}\n").as_bytes());
        }
    }

    /// Lets the reaper do its work, and waits for it.
    pub fn close(&self) {
        let _ = locked(&self.reaper).wait();
    }

    /// A cell folder with its own copy of `snapshot`, or an empty one. Some servers key their cache by the folder's
    /// `name`, so it should tell repositories and commits apart.
    pub async fn cell_folder(
        self: &Arc<Self>,
        name: &str,
        snapshot: Option<&Path>,
    ) -> Result<CellFolder> {
        let folder = self.unused_path();
        let cell_folder = CellFolder {
            work_area: self.clone(),
            repo: folder.join(name),
            scratch: folder.join("scratch"),
            folder,
        };
        let snapshot = snapshot.map(Path::to_path_buf);
        blocking(move || {
            files::create_dir(&cell_folder.scratch)?;
            snapshot.map_or_else(
                || files::create_dir(&cell_folder.repo),
                |snapshot| files::copy_tree(&snapshot, &cell_folder.repo),
            )?;
            Ok(cell_folder)
        })
        .await
    }
}

impl Drop for WorkArea {
    fn drop(&mut self) {
        self.close();
    }
}

impl CellFolder {
    /// Keeps the folders as they are now, for [`CellFolder::restore`].
    pub async fn save(&self) -> Result<()> {
        let (folder, saved) = (self.folder.clone(), self.folder.with_extension("saved"));
        blocking(move || files::copy_tree(&folder, &saved)).await
    }

    /// Undoes all that happened since [`CellFolder::save`]. The paths stay, since indexes hold them.
    pub async fn restore(&self) -> Result<()> {
        let (folder, saved) = (self.folder.clone(), self.folder.with_extension("saved"));
        blocking(move || {
            files::remove_tree(&folder);
            files::copy_tree(&saved, &folder)
        })
        .await
    }

    /// Removes the folders without holding up the other cells.
    pub async fn remove(self) {
        let _ = tokio::task::spawn_blocking(|| drop(self)).await;
    }
}

impl Drop for CellFolder {
    fn drop(&mut self) {
        files::remove_tree(&self.folder);
        files::remove_tree(&self.folder.with_extension("saved"));
    }
}

pub(super) fn signal_group(leader: i32, signal: Signal) {
    // Group 1 would mean every process.
    if leader > 1
        && let Some(leader) = Pid::from_raw(leader)
    {
        let _ = rustix::process::kill_process_group(leader, signal);
    }
}

/// The reaper's whole life.
pub fn reap(root: &Path) -> Result<()> {
    require!(
        files::name_of(root).starts_with(PREFIX),
        "`reap` is for locarena's own use"
    );
    // A scheduler signals all of a job's processes at once, and the reaper must be the last to go.
    let _caught = [
        signal(SignalKind::terminate())?,
        signal(SignalKind::interrupt())?,
        signal(SignalKind::hangup())?,
    ];
    for group in groups_left_by_the_runner() {
        signal_group(group, Signal::KILL);
    }
    // A marked process can start another between the look and the kill.
    for _ in 0..20 {
        let marked = marked_processes(root);
        if marked.is_empty() {
            break;
        }
        for process in marked {
            let _ = rustix::process::kill_process(process, Signal::KILL);
        }
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
    files::remove_tree(root);
    Ok(())
}

/// Reads what the runner tells until its pipe closes.
fn groups_left_by_the_runner() -> HashSet<i32> {
    let mut groups = HashSet::new();
    for line in std::io::stdin().lock().lines().map_while(Result::ok) {
        let Ok(group) = line.parse::<i32>() else {
            continue;
        };
        if group > 0 {
            groups.insert(group);
        } else {
            groups.remove(&group.saturating_neg());
        }
    }
    groups
}

fn marked_processes(root: &Path) -> Vec<Pid> {
    let mark = [MARK.as_bytes(), b"=", root.as_os_str().as_bytes()].concat();
    let is_marked = |process: &PathBuf| {
        let environment = std::fs::read(process.join("environ")).unwrap_or_default();
        environment
            .split(|byte| *byte == 0)
            .any(|variable| variable == mark)
    };
    files::children(Path::new("/proc"))
        .into_iter()
        .filter(is_marked)
        .filter_map(|process| Pid::from_raw(files::name_of(&process).parse().ok()?))
        .collect()
}
