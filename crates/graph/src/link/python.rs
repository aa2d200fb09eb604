//! How Python finds a module.

use rustc_hash::{FxHashMap, FxHashSet};

use super::lookup::Lookup;
use super::{Project, Resolution, Rules, Target, unique};
use crate::facts::Import;
use crate::{FileId, Grammar};
use locarena_base::paths;

pub struct Python {
    folders: FxHashSet<String>,
    /// By the path that an import spells, which has no ending.
    modules: FxHashMap<String, FileId>,
    /// For each folder, those in which its files find top-level packages, likeliest first.
    roots: FxHashMap<String, Vec<String>>,
    /// Of every module and folder, which rules out most libraries at a glance.
    names: FxHashSet<String>,
    /// The folders that hold a top-level package of each name, tests aside.
    homes: FxHashMap<String, Vec<String>>,
}

fn modules_by_path(project: &Project<'_>) -> FxHashMap<String, FileId> {
    let mut modules = FxHashMap::default();
    // Where several files could be a module, the earlier ending wins.
    for ending in ["/__init__.py", ".py", "/__init__.pyi", ".pyi"] {
        for (id, file) in project.written_in(&[Grammar::Python]) {
            let is_root_package = ending.strip_prefix('/') == Some(&file.path);
            let path = file.path.strip_suffix(ending);
            if let Some(path) = path.or(is_root_package.then_some("")) {
                modules.entry(path.to_string()).or_insert(id);
            }
        }
    }
    modules
}

fn roots_of(own: &str, folders: &FxHashSet<String>, packages: &FxHashSet<String>) -> Vec<String> {
    let mut roots = Vec::new();
    for folder in paths::ancestors(&paths::join(own, "file")) {
        // A script sees its own folder, and a package sees the folder that holds it.
        if !folder.is_empty() && packages.contains(folder) {
            continue;
        }
        for layout in ["", "src", "lib"] {
            let root = paths::join(folder, layout);
            if folders.contains(&root) {
                roots.push(root);
            }
        }
    }
    roots
}

impl Python {
    pub fn new(project: &Project<'_>) -> Self {
        let mut folders = FxHashSet::default();
        let mut packages = FxHashSet::default();
        for (_, file) in project.written_in(&[Grammar::Python]) {
            folders.extend(paths::ancestors(&file.path).map(String::from));
            if paths::stem(&file.path) == "__init__" {
                packages.insert(paths::folder(&file.path).to_string());
            }
        }
        let mut homes = FxHashMap::<String, Vec<String>>::default();
        for package in &packages {
            let is_nested = paths::ancestors(package)
                .any(|above| !above.is_empty() && packages.contains(above));
            if !is_nested && !paths::is_test(&format!("{package}/")) {
                homes
                    .entry(paths::file_name(package).into())
                    .or_default()
                    .push(paths::folder(package).into());
            }
        }
        let modules = project
            .written_in(&[Grammar::Python])
            .map(|(_, file)| paths::stem(&file.path));
        let names = modules
            .chain(folders.iter().map(|folder| paths::file_name(folder)))
            .map(String::from)
            .collect();
        let roots = folders
            .iter()
            .map(|folder| (folder.clone(), roots_of(folder, &folders, &packages)))
            .collect();
        Python {
            folders,
            modules: modules_by_path(project),
            roots,
            names,
            homes,
        }
    }

    fn module_at(&self, path: &str) -> Option<Target> {
        if let Some(file) = self.modules.get(path) {
            return Some(Target::Module(*file));
        }
        if self.folders.contains(path) {
            return Some(Target::Package(path.to_string()));
        }
        None
    }

    /// The folders in which `importer` may find the top-level package `top`, likeliest first.
    fn search_roots(&self, importer: &str, top: &str) -> impl Iterator<Item = &String> + Clone {
        let nearby = self.roots.get(paths::folder(importer));
        let installed = self.homes.get(top).and_then(unique);
        nearby.into_iter().flatten().chain(installed)
    }

    /// The path that `module` would have, if its top-level package is in this repository.
    fn path_of(&self, project: &Project<'_>, file: FileId, module: &str) -> Option<String> {
        let importer = &project.file(file).path;
        let dotted = module.trim_start_matches('.');
        let path_below = |root: &str| paths::join(root, &dotted.replace('.', "/"));
        let leading_dots = module.len() - dotted.len();
        if leading_dots > 0 {
            let root = paths::ancestors(importer).nth(leading_dots - 1)?;
            return Some(path_below(root));
        }

        let top = dotted.split('.').next()?;
        if !self.names.contains(top) {
            return None;
        }
        let roots = self.search_roots(importer, top);
        for root in roots.clone() {
            if let Some(Target::Module(top_file)) = self.module_at(&paths::join(root, top))
                && top_file != file
            {
                return Some(path_below(root));
            }
        }
        // A namespace package has no file at its top, so only the whole path can show it.
        for root in roots {
            let path = path_below(root);
            if let Some(target) = self.module_at(&path)
                && target != Target::Module(file)
            {
                return Some(path);
            }
        }
        None
    }
}

impl Rules for Python {
    fn module<'p>(
        &self,
        lookup: &mut Lookup<'p>,
        file: FileId,
        import: &'p Import,
    ) -> Option<Target> {
        let path = self.path_of(lookup.project, file, &import.module)?;
        self.module_at(&path)
    }

    fn resolve_import<'p>(
        &self,
        lookup: &mut Lookup<'p>,
        file: FileId,
        import: &'p Import,
    ) -> Resolution {
        let Some(path) = self.path_of(lookup.project, file, &import.module) else {
            if import.module.starts_with('.') {
                return Resolution::Unresolved;
            }
            return Resolution::External;
        };
        let Some(module) = self.module_at(&path) else {
            return Resolution::Unresolved;
        };
        let is_plain_folder = matches!(module, Target::Package(_));
        match self.child(lookup.project, file, &module, &import.name) {
            Some(submodule @ Target::Module(_)) => Resolution::Resolved(submodule),
            // A plain folder that happens to be named like a library.
            None if is_plain_folder && !import.module.contains('.') => Resolution::External,
            _ => Resolution::Resolved(module),
        }
    }

    fn child(
        &self,
        project: &Project<'_>,
        _: FileId,
        container: &Target,
        name: &str,
    ) -> Option<Target> {
        if name.is_empty() {
            return None;
        }
        let folder = match container {
            Target::Package(folder) => folder,
            Target::Module(file) if paths::stem(&project.file(*file).path) == "__init__" => {
                paths::folder(&project.file(*file).path)
            }
            _ => return None,
        };
        self.module_at(&paths::join(folder, name))
    }
}
