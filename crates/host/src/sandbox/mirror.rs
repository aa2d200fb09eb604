//! A local clone holds the fix, both in its files and in its history.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use git2::Repository;

use super::named::Named;
use super::view::{View, resolved};
use locarena_base::error::bad_input;
use locarena_base::record::Row;
use locarena_base::{files, paths};
use locarena_config::{Contestant, Round};

pub struct Mirror {
    /// As the manifest names it.
    root: PathBuf,
    /// Its own, and the others of its repository.
    work_trees: BTreeSet<PathBuf>,
    /// Wherever its objects are kept.
    histories: BTreeSet<PathBuf>,
}

impl Mirror {
    /// The round's mirrors, and the rows' repositories if `[repos] url` is a place on this machine.
    pub fn all(round: &Round, rows: &[Row]) -> Vec<Mirror> {
        let repos = &round.manifest.repos;
        let mut roots: BTreeSet<PathBuf> = repos.mirrors.values().cloned().collect();
        let template = repos.url.trim_start_matches("file://");
        if !template.contains(':') {
            for (owner, name) in rows.iter().filter_map(|row| row.repo.split_once('/')) {
                let path = template.replace("{owner}", owner).replace("{name}", name);
                roots.insert(path.into());
            }
        }
        let roots = roots.iter().map(|root| resolved(&round.path(root)));
        roots.filter_map(Mirror::at).collect()
    }

    /// None if there is no repository, which is reported where it is read.
    fn at(root: PathBuf) -> Option<Mirror> {
        let repository = Repository::open(&root).ok()?;
        let common = resolved(repository.commondir());
        let mut work_trees = BTreeSet::from_iter(repository.workdir().map(resolved));
        if let Ok(main) = Repository::open(&common) {
            work_trees.extend(main.workdir().map(resolved));
        }
        for linked in files::children(&common.join("worktrees")) {
            if let Ok(pointer) = std::fs::read_to_string(linked.join("gitdir")) {
                let dot_git = linked.join(pointer.trim_end());
                work_trees.insert(resolved(files::parent(&dot_git)));
            }
        }

        let objects = common.join("objects");
        let borrowed = std::fs::read_to_string(objects.join("info/alternates")).unwrap_or_default();
        let mut histories = BTreeSet::from([common]);
        for line in borrowed.lines().filter(|line| !line.is_empty()) {
            histories.insert(resolved(&objects.join(line)));
        }
        Some(Mirror {
            root,
            work_trees,
            histories,
        })
    }

    fn is_root(&self, path: &Path) -> bool {
        path == self.root || self.work_trees.contains(path) || self.histories.contains(path)
    }

    pub fn folders(&self) -> impl Iterator<Item = &PathBuf> {
        self.work_trees.iter().chain(&self.histories)
    }

    pub fn stays_visible_to(&self, named: &Named) -> bool {
        self.folders().any(|folder| holds_a_program(folder, named))
    }

    /// Hides all of the clone that the server can do without. Gives what the user should know, to follow its name.
    pub fn conceal(&self, named: &Named, view: &mut View) -> Option<String> {
        let mut open_folder = None;
        for folder in self.folders() {
            if holds_a_program(folder, named) {
                view.show(folder);
                open_folder = Some(folder);
            } else {
                view.hide(folder);
            }
        }
        if let Some(folder) = open_folder {
            return Some(format!(
                "could see the fix: its program or `source` is inside {}, the clone under \
                 [repos] mirrors, so the sandbox can't hide that clone; move the server out, or \
                 use another clone as the mirror",
                folder.display()
            ));
        }

        let root = self.root.to_string_lossy();
        let mut is_named = named.texts.iter().any(|text| text.contains(&*root));
        for (_, path) in &named.arguments {
            if self.is_settings_file(path) {
                view.show(path);
            } else {
                is_named |= path.starts_with(&self.root);
            }
        }
        is_named.then(|| {
            format!(
                "names a path inside the mirror {root}, which holds the fix and which the sandbox hides; \
                 write {{repo}} for the code to search, or set `source` if it is the server's own code"
            )
        })
    }

    /// A manifest often lies in the clone, with a server's settings beside it.
    fn is_settings_file(&self, path: &Path) -> bool {
        let is_under = |folders: &BTreeSet<PathBuf>| folders.iter().any(|up| path.starts_with(up));
        is_under(&self.work_trees)
            && !is_under(&self.histories)
            && path.is_file()
            && !paths::is_source(&files::name_of(path))
    }
}

/// A program needs what lies around it, such as `node_modules`, and nothing tells how much.
fn holds_a_program(folder: &Path, named: &Named) -> bool {
    named.programs.iter().any(|path| path.starts_with(folder))
}

/// With or without a sandbox, a server that is pointed at the clone doesn't search the row's code.
pub fn refuse_clone_as_argument(round: &Round, table: &str, contestant: &Contestant) -> Result<()> {
    let named = Named::by(round, contestant);
    if named.arguments.is_empty() {
        return Ok(());
    }
    for mirror in Mirror::all(round, &[]) {
        let mut arguments = named.arguments.iter();
        if let Some((key, path)) = arguments.find(|(_, path)| mirror.is_root(path)) {
            let message = format!(
                "{} is given the mirror {}, where the bugs are already fixed; write {{repo}} in its place",
                contestant.name,
                path.display()
            );
            let complaint = round.source.complaint(&format!("{table}.{key}"), &message);
            return Err(bad_input(complaint));
        }
    }
    Ok(())
}
