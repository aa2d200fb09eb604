//! How Rust finds a module: down the `mod` tree, and across the workspace's crates.

use rustc_hash::FxHashMap;

use super::lookup::Lookup;
use super::{BuildFiles, Project, Resolution, Rules, Target, unique};
use crate::facts::{Import, ImportKind};
use crate::{FileId, Grammar};
use locarena_base::paths;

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
        for (path, text) in build_files {
            if paths::file_name(path) == "Cargo.toml" {
                rust.add_package(project, paths::folder(path), text);
            }
        }
        for (id, file) in project.written_in(&[Grammar::Rust]) {
            for import in &file.facts.imports {
                if import.kind == ImportKind::Child
                    && let Some(child) = child_file(project, id, import)
                {
                    rust.parents.entry(child).or_insert(id);
                }
            }
        }
        rust
    }

    fn add_package(&mut self, project: &Project<'_>, folder: &str, manifest: &str) {
        let manifest: toml::Table = manifest.parse().unwrap_or_default();
        let setting = |table: &str, key: &str| manifest.get(table)?.get(key);
        let text_setting = |table: &str, key: &str| setting(table, key)?.as_str();

        let edition = setting("package", "edition");
        let is_2015 = edition.is_none_or(|edition| edition.as_str() == Some("2015"));
        self.is_2015.insert(folder.into(), is_2015);

        let name = text_setting("lib", "name").or(text_setting("package", "name"));
        let library = text_setting("lib", "path").unwrap_or("src/lib.rs");
        if let Some(name) = name
            && let Some(root_path) = paths::resolve(folder, library)
            && let Some(root) = project.id(&root_path)
        {
            let crate_name = name.replace('-', "_");
            self.crates.entry(crate_name).or_default().push(root);
        }
    }

    fn is_in_2015_package(&self, path: &str) -> bool {
        let nearest = paths::ancestors(path).find_map(|folder| self.is_2015.get(folder));
        nearest == Some(&true)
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
        parts: impl Iterator<Item = &'p str>,
    ) -> Vec<Target> {
        let mut steps = Vec::new();
        for part in parts {
            let step = match steps.last() {
                None => self.first_step(lookup, file, part),
                Some(container) => lookup.member(file, container, part),
            };
            let Some(step) = step else {
                break;
            };
            steps.push(step);
        }
        steps
    }

    fn first_step<'p>(
        &self,
        lookup: &mut Lookup<'p>,
        file: FileId,
        name: &'p str,
    ) -> Option<Target> {
        if let Some(target) = lookup.visible(file, name) {
            return Some(target);
        }
        if !self.is_in_2015_package(&lookup.project.file(file).path) {
            return None;
        }
        let root = Target::Module(self.crate_root(file));
        lookup.member(file, &root, name)
    }
}

fn child_file(project: &Project<'_>, parent: FileId, import: &Import) -> Option<FileId> {
    let path = &project.file(parent).path;
    if import.module.ends_with(".rs") {
        return project.id(&paths::resolve(paths::folder(path), &import.module)?);
    }
    // `a.rs` keeps its children in `a/`, unless it is a crate's root or a `mod.rs`.
    for folder in [path.trim_end_matches(".rs"), paths::folder(path)] {
        let base = paths::join(folder, &import.module);
        for candidate in [format!("{base}.rs"), format!("{base}/mod.rs")] {
            if let Some(child) = project.id(&candidate)
                && child != parent
            {
                return Some(child);
            }
        }
    }
    None
}

/// Each name in the path of a `use`.
fn path_parts(import: &Import) -> impl Iterator<Item = &str> {
    import
        .module
        .split('.')
        .chain([import.name.as_str()])
        .filter(|part| !matches!(*part, "" | "*"))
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
        let steps = self.steps(lookup, file, import.module.split('.'));
        let last_part = import.module.matches('.').count();
        steps.into_iter().nth(last_part)
    }

    fn resolve_import<'p>(
        &self,
        lookup: &mut Lookup<'p>,
        file: FileId,
        import: &'p Import,
    ) -> Resolution {
        if import.kind == ImportKind::Child {
            return match self.module(lookup, file, import) {
                Some(module) => Resolution::Resolved(module),
                None => Resolution::Unresolved,
            };
        }
        let steps = self.steps(lookup, file, path_parts(import));
        let Some(first_step) = steps.first() else {
            return match path_parts(import).next() {
                Some("crate" | "super") => Resolution::Unresolved,
                _ => Resolution::External,
            };
        };
        // Only the last name may be missing.
        if steps.len() + 1 < path_parts(import).count() {
            return Resolution::Unresolved;
        }
        let innermost_module = steps
            .iter()
            .take_while(|step| matches!(step, Target::Module(_)))
            .last();
        Resolution::Resolved(innermost_module.unwrap_or(first_step).clone())
    }

    fn implicit<'p>(&self, _: &mut Lookup<'p>, file: FileId, name: &'p str) -> Option<Target> {
        let module = match name {
            "self" => file,
            "super" => *self.parents.get(&file)?,
            "crate" => self.crate_root(file),
            _ => return None,
        };
        Some(Target::Module(module))
    }

    fn global(&self, _: &Project<'_>, _: FileId, name: &str) -> Option<Target> {
        unique(self.crates.get(name)?).copied().map(Target::Module)
    }
}
