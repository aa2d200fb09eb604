//! A run's temporary folder, and each cell's part of it.

use locarena_base::cache;
use std::ffi::OsString;
use std::io::ErrorKind;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Context, Result};

use super::Role;
use super::reaper::{FOLDER_PREFIX, Reaper, home_of_runs};
use super::repo_view::RepoView;
use super::sandbox::{CellPaths, Sandbox};
use super::socket::{Answer, CellSocket};
use locarena_base::error::refuse;
use locarena_base::{blocking, files};
use locarena_config::Contestant;

pub struct WorkArea {
    pub root: PathBuf,
    pub(super) reaper: Reaper,
    pub sandbox: Sandbox,
    /// The folders of this run and of all others.
    all_areas: Vec<PathBuf>,
    paths_given: AtomicUsize,
}

/// One cell's folders. Dropping it removes them.
pub struct CellFolder {
    pub(super) work_area: Arc<WorkArea>,
    folder: PathBuf,
    pub repo: PathBuf,
    /// The commit that `repo` holds; empty if it holds none.
    pub base_sha: String,
    view: RepoView,
    pub(super) socket: Option<CellSocket>,
}

impl WorkArea {
    pub fn open(sandbox: Sandbox) -> Result<Arc<WorkArea>> {
        cache::start_using();
        let parent = temporary_folder_outside_git()?;
        let folder = new_run_folder(&parent)
            .with_context(|| format!("can't write in {}; set TMPDIR", parent.display()))?;
        let reaper = Reaper::start(folder.path())?;
        let all_areas = vec![folder.path().to_path_buf(), parent.join(home_of_runs())];
        Ok(Arc::new(WorkArea {
            root: folder.keep(),
            reaper,
            sandbox,
            all_areas,
            paths_given: AtomicUsize::new(0),
        }))
    }

    /// A path that nothing else uses. All are equally long, so none costs a model more tokens than another.
    pub fn unused_path(&self) -> PathBuf {
        let number = self.paths_given.fetch_add(1, Ordering::Relaxed);
        self.root.join(format!("{number:07}"))
    }

    /// Lets the reaper do its work, and waits for it.
    pub fn close(&self) {
        self.reaper.finish();
    }

    /// Some servers key their cache by the repository folder's `name`, so it should tell repositories and commits apart.
    pub async fn cell_folder(self: &Arc<Self>, name: &str, view: RepoView) -> Result<CellFolder> {
        // The level between keeps other cells and snapshots from being its neighbours.
        let folder = self.unused_path().join("c");
        let folder = CellFolder {
            work_area: self.clone(),
            repo: folder.join(name),
            base_sha: String::new(),
            view,
            socket: None,
            folder,
        };
        blocking(move || folder.filled()).await
    }
}

impl Drop for WorkArea {
    fn drop(&mut self) {
        self.close();
    }
}

fn new_run_folder(temporary: &Path) -> std::io::Result<tempfile::TempDir> {
    let home = temporary.join(home_of_runs());
    let mut builder = tempfile::Builder::new();
    builder.prefix(FOLDER_PREFIX);
    // A run that ends removes the home if it is empty, which may be just as this one begins.
    for _ in 0..5 {
        let _ = std::fs::DirBuilder::new().mode(0o700).create(&home);
        let Ok(metadata) = home.symlink_metadata() else {
            continue;
        };
        // Anyone can take a name in a shared folder.
        if !metadata.is_dir() || metadata.uid() != rustix::process::geteuid().as_raw() {
            break;
        }
        match builder.tempdir_in(&home) {
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            made => return made,
        }
    }
    builder.tempdir_in(temporary)
}

/// Inside a work tree, a server that runs git would find that repository's history.
fn temporary_folder_outside_git() -> Result<PathBuf> {
    for folder in [std::env::temp_dir(), "/tmp".into(), "/var/tmp".into()] {
        if folder.is_dir() && git2::Repository::discover(&folder).is_err() {
            return Ok(folder.canonicalize()?);
        }
    }
    refuse!(
        "the temporary folder is inside a git repository, whose history a server could read; \
         set TMPDIR to a folder outside any"
    )
}

impl CellFolder {
    fn filled(self) -> Result<CellFolder> {
        files::create_dir(&self.folder)?;
        match &self.view {
            RepoView::Copy(snapshot) => files::copy_tree(snapshot, &self.repo)?,
            RepoView::Link(snapshot) => std::os::unix::fs::symlink(snapshot, &self.repo)
                .with_context(|| format!("can't write {}", self.repo.display()))?,
            RepoView::Empty | RepoView::ReadOnly(_) => {
                files::create_dir(&self.repo)?;
            }
        }

        Ok(self)
    }

    /// Opens a socket to this cell's servers alone, and names it to them in `variable`.
    pub fn offer_socket(&mut self, variable: &'static str, answer: Answer) {
        // It lies outside what is saved and restored. Its name is short, since a socket's path must be.
        let path = self.folder.with_file_name("s");
        self.socket = CellSocket::open(path, variable, answer);
    }

    /// Where `path` is for the runner, which doesn't see the sandbox's mounts.
    pub(super) fn outside_sandbox(&self, path: &Path) -> PathBuf {
        match (&self.view, path.strip_prefix(&self.repo)) {
            (RepoView::ReadOnly(snapshot), Ok(relative)) => snapshot.join(relative),
            _ => path.to_path_buf(),
        }
    }

    /// The private state of one of the cell's programs.
    pub(super) fn scratch_of(&self, role: Role) -> PathBuf {
        match role {
            Role::Server => self.folder.join("scratch"),
            Role::Companion(number) => self.folder.join(format!("scratch-{number}")),
            Role::Agent => self.folder.join("home"),
        }
    }

    /// The words that confine a command of `contestant` to this cell; none without a sandbox.
    pub(super) fn sandbox_prefix(&self, contestant: &Contestant, role: Role) -> Vec<OsString> {
        let paths = CellPaths {
            work_areas: &self.work_area.all_areas,
            folder: &self.folder,
            repo: &self.repo,
            view: &self.view,
            socket: self.socket.as_ref().map(|socket| socket.path.as_path()),
        };
        self.work_area.sandbox.prefix(contestant, role, &paths)
    }

    fn saved_copy(&self) -> PathBuf {
        self.folder.with_extension("saved")
    }

    /// Keeps the folders as they are now, for [`CellFolder::restore`].
    pub async fn save(&self) -> Result<()> {
        let folder = self.folder.clone();
        let saved = self.saved_copy();
        blocking(move || {
            files::remove_tree(&saved);
            files::copy_tree(&folder, &saved)
        })
        .await
    }

    /// Undoes all that happened since [`CellFolder::save`]. The paths stay, since indexes hold them.
    pub async fn restore(&self) -> Result<()> {
        let folder = self.folder.clone();
        let saved = self.saved_copy();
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
        files::remove_tree(files::parent(&self.folder));
    }
}
