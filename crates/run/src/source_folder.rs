//! The files that make up a server, in its `source` folder or a copy of it.

use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use git2::Repository;

use locarena_base::record::Row;
use locarena_base::{digest, files};
use locarena_config::Round;
use locarena_host::{located, resolved};

/// Made by running a server, whatever the ignore files say.
const BY_PRODUCTS: [&str; 2] = [".git", "__pycache__"];

#[derive(Clone)]
pub struct SourceFolder {
    pub root: PathBuf,
    /// What may lie in it and is no part of the server: rows, mirrors, results, keys and the manifest.
    foreign: Vec<PathBuf>,
}

impl SourceFolder {
    pub fn new(root: &Path, round: &Round, rows: &[Row], out: &Path) -> Result<SourceFolder> {
        let root = root
            .canonicalize()
            .with_context(|| format!("can't find {}", root.display()))?;
        let mut foreign = locarena_host::private_paths(round, rows, out);
        // A log of the run, as in `locarena run round.toml > log`.
        foreign.extend(["/dev/stdout", "/dev/stderr"].map(PathBuf::from));
        foreign.push(round.source.path.clone());
        // Some of them are made only later, by the run.
        let foreign = foreign
            .iter()
            .flat_map(|path| [located(path), resolved(path)]);
        Ok(SourceFolder {
            foreign: foreign.filter(|path| !root.starts_with(path)).collect(),
            root,
        })
    }

    /// Whether the file at `relative` is none of the server's, even if git ignores nothing.
    pub fn is_foreign(&self, relative: &Path) -> bool {
        let name = relative.file_name().unwrap_or_default();
        let path = self.root.join(relative);
        BY_PRODUCTS.iter().any(|by_product| name == *by_product)
            || (name == ".env" && path.is_file())
            || self.foreign.contains(&path)
            || holds_results(&path)
    }

    /// The server's files in `folder`, which is the source or a copy. Those that git would ignore are left out.
    pub fn files_in(&self, folder: &Path) -> Vec<PathBuf> {
        let mut files = Vec::new();
        let rules = IgnoreRules::above(&self.root);
        let source = self.clone();
        let top = folder.to_path_buf();
        let is_own = move |entry: &ignore::DirEntry| {
            let relative = entry.path().strip_prefix(&top).unwrap_or(entry.path());
            !source.is_foreign(relative) && !rules.ignore(relative, entry.path().is_dir())
        };
        let walk = ignore::WalkBuilder::new(folder)
            .standard_filters(false)
            .git_ignore(true)
            .require_git(false)
            .sort_by_file_name(Ord::cmp)
            .filter_entry(is_own)
            .build();
        for entry in walk.flatten() {
            let is_file_or_link = entry.path_is_symlink() || entry.path().is_file();
            if is_file_or_link && let Ok(relative) = entry.path().strip_prefix(folder) {
                files.push(relative.to_path_buf());
            }
        }
        files
    }

    /// All that the server may need in `folder`, with folders and what git ignores. A folder comes before its files.
    pub fn entries_in(&self, folder: &Path) -> Vec<PathBuf> {
        let source = self.clone();
        let top = folder.to_path_buf();
        let is_own = move |entry: &ignore::DirEntry| {
            !source.is_foreign(entry.path().strip_prefix(&top).unwrap_or(entry.path()))
        };
        let mut walk = ignore::WalkBuilder::new(folder);
        walk.standard_filters(false).filter_entry(is_own);
        let mut entries = Vec::new();
        for entry in walk.build().flatten().skip(1) {
            entries.extend(entry.path().strip_prefix(folder).map(Path::to_path_buf));
        }
        entries
    }

    /// Of what its files hold now, whether or not that is committed.
    pub fn digest(&self) -> String {
        let mut contents = BTreeMap::new();
        for relative in self.files_in(&self.root) {
            let path = self.root.join(&relative);
            let content = (
                std::fs::read_link(&path)
                    .ok()
                    .map(|target| target.display().to_string()),
                path.is_file().then(|| digest::of_file(&path).ok()),
                is_executable(&path),
            );
            contents.insert(relative.display().to_string(), content);
        }
        digest::of_value(&contents)
    }
}

/// Those of any run, whatever its `--out` was. They hold gold.
fn holds_results(folder: &Path) -> bool {
    let is_bundle = folder.join("evidence.jsonl").is_file() && folder.join("SHA256SUMS").is_file();
    let has_runs = |round: &PathBuf| round.join("runs.lock").is_file();
    is_bundle || (folder.ends_with("evidence") && files::children(folder).iter().any(has_runs))
}

pub fn is_executable(path: &Path) -> bool {
    let metadata = path.metadata();
    metadata.is_ok_and(|metadata| metadata.permissions().mode() & 0o100 != 0)
}

/// The ignore files between a source folder and the root of its repository. A copy lies elsewhere, and keeps to them.
struct IgnoreRules {
    source: PathBuf,
    files: Vec<ignore::gitignore::Gitignore>,
}

impl IgnoreRules {
    fn above(source: &Path) -> IgnoreRules {
        let mut files = Vec::new();
        let repository = Repository::discover(source).ok();
        if let Some(work_tree) = repository.as_ref().and_then(Repository::workdir) {
            let folders = source.ancestors().skip(1);
            for folder in folders.take_while(|folder| folder.starts_with(work_tree)) {
                files.push(ignore::gitignore::Gitignore::new(folder.join(".gitignore")).0);
            }
        }
        // Rules that leave out the whole server are not about its files.
        files.retain(|file| !file.matched_path_or_any_parents(source, true).is_ignore());
        IgnoreRules {
            source: source.to_path_buf(),
            files,
        }
    }

    fn ignore(&self, relative: &Path, is_folder: bool) -> bool {
        let path = self.source.join(relative);
        let mut verdicts = self.files.iter().map(|file| file.matched(&path, is_folder));
        let nearest = verdicts.find(|verdict| !verdict.is_none());
        nearest.is_some_and(|verdict| verdict.is_ignore())
    }
}
