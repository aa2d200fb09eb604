//! How Rust finds a module: down the `mod` tree, and across the workspace's crates.

use rustc_hash::FxHashMap;

use super::lookup::Lookup;
use super::{BuildFiles, Named, Project, Rules, Target, unique};
use crate::graph::facts::{Import, ImportKind};
use crate::graph::{FileId, Grammar};
use crate::support::paths;

const MAX_MODULE_DEPTH: usize = 64;

pub struct Rust {
    parents: FxHashMap<FileId, FileId>,
    /// The library roots that have each crate name.
    crates: FxHashMap<String, Vec<FileId>>,
    /// By a package's folder: whether it is of the 2015 edition, where a `use` path starts at the crate's root.
    is_2015: FxHashMap<String, bool>,
}

impl Rust {
    pub fn new(project: &Project<'_>, build_files: &BuildFiles) -> Self {
        let mut rust = Rust {
            parents: FxHashMap::default(),
            crates: FxHashMap::default(),
            is_2015: FxHashMap::default(),
        };
        for (path, text) in build_files
            .iter()
            .filter(|(path, _)| paths::file_name(path) == "Cargo.toml")
        {
            let manifest: toml::Table = text.parse().unwrap_or_default();
            let setting = |table: &str, key: &str| manifest.get(table)?.get(key)?.as_str();
            let edition = manifest
                .get("package")
                .and_then(|package| package.get("edition"));
            rust.is_2015.insert(
                paths::folder(path).into(),
                edition.is_none_or(|edition| edition.as_str() == Some("2015")),
            );
            let root = paths::resolve(
                paths::folder(path),
                setting("lib", "path").unwrap_or("src/lib.rs"),
            );
            let name = setting("lib", "name").or(setting("package", "name"));
            if let (Some(name), Some(root)) = (name, root.and_then(|root| project.id(&root))) {
                rust.crates
                    .entry(name.replace('-', "_"))
                    .or_default()
                    .push(root);
            }
        }
        for (id, file) in project.written_in(&[Grammar::Rust]) {
            let declared = file
                .facts
                .imports
                .iter()
                .filter(|import| import.kind == ImportKind::Child);
            for child in declared.filter_map(|import| child_file(project, id, import)) {
                rust.parents.entry(child).or_insert(id);
            }
        }
        rust
    }

    fn crate_root(&self, file: FileId) -> FileId {
        std::iter::successors(Some(file), |file| self.parents.get(file).copied())
            .take(MAX_MODULE_DEPTH)
            .last()
            .unwrap_or(file)
    }

    /// Follows a path as far as it goes, and gives every step.
    fn steps<'p>(
        &self,
        lookup: &mut Lookup<'p>,
        file: FileId,
        mut parts: impl Iterator<Item = &'p str>,
    ) -> Vec<Target> {
        let first = parts.next().and_then(|name| {
            let is_2015 = paths::ancestors(&lookup.project.file(file).path)
                .find_map(|folder| self.is_2015.get(folder));
            let root =
                Some(Target::Module(self.crate_root(file))).filter(|_| is_2015 == Some(&true));
            lookup
                .visible(file, name)
                .or_else(|| lookup.member(file, &root?, name))
        });
        std::iter::successors(first, |container| {
            lookup.member(file, container, parts.next()?)
        })
        .collect()
    }
}

fn child_file(project: &Project<'_>, parent: FileId, import: &Import) -> Option<FileId> {
    let path = &project.file(parent).path;
    if import.module.ends_with(".rs") {
        return project.id(&paths::resolve(paths::folder(path), &import.module)?);
    }
    // `a.rs` keeps its children in `a/`, unless it is a crate's root or a `mod.rs`.
    let folders = [path.trim_end_matches(".rs"), paths::folder(path)]
        .map(|folder| paths::join(folder, &import.module));
    let mut files = folders
        .iter()
        .flat_map(|base| [format!("{base}.rs"), format!("{base}/mod.rs")]);
    files.find_map(|file| project.id(&file).filter(|child| *child != parent))
}

impl Rules for Rust {
    fn module<'p>(
        &self,
        lookup: &mut Lookup<'p>,
        file: FileId,
        import: &'p Import,
    ) -> Option<Target> {
        if import.kind == ImportKind::Child {
            return child_file(lookup.project, file, import).map(Target::Module);
        }
        self.steps(lookup, file, import.module.split('.'))
            .into_iter()
            .nth(import.module.matches('.').count())
    }

    fn named<'p>(&self, lookup: &mut Lookup<'p>, file: FileId, import: &'p Import) -> Named {
        if import.kind == ImportKind::Child {
            return self
                .module(lookup, file, import)
                .map_or(Named::Unresolved, Named::Found);
        }
        let parts = || {
            import
                .module
                .split('.')
                .chain([&*import.name])
                .filter(|part| !matches!(*part, "" | "*"))
        };
        let steps = self.steps(lookup, file, parts());
        let module = steps
            .iter()
            .take_while(|step| matches!(step, Target::Module(_)))
            .last()
            .or(steps.first());
        match module {
            Some(module) if steps.len() + 1 >= parts().count() => Named::Found(module.clone()),
            None if !matches!(parts().next(), Some("crate" | "super")) => Named::External,
            _ => Named::Unresolved,
        }
    }

    fn implicit<'p>(&self, _: &mut Lookup<'p>, file: FileId, name: &'p str) -> Option<Target> {
        match name {
            "self" => Some(file),
            "super" => self.parents.get(&file).copied(),
            "crate" => Some(self.crate_root(file)),
            _ => None,
        }
        .map(Target::Module)
    }

    fn global(&self, _: &Project<'_>, _: FileId, name: &str) -> Option<Target> {
        unique(self.crates.get(name)?).copied().map(Target::Module)
    }
}
