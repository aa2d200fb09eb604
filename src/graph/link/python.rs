//! How Python finds a module.

use rustc_hash::{FxHashMap, FxHashSet};

use super::lookup::Lookup;
use super::{Named, Project, Rules, Target, unique};
use crate::graph::facts::Import;
use crate::graph::{FileId, Grammar};
use crate::support::paths;

pub struct Python {
    folders: FxHashSet<String>,
    packages: FxHashSet<String>,
    /// Of every module and folder, which rules out most libraries at a glance.
    names: FxHashSet<String>,
    /// The folders that hold a top-level package of each name, tests aside.
    homes: FxHashMap<String, Vec<String>>,
}

impl Python {
    pub fn new(project: &Project<'_>) -> Self {
        let (mut folders, mut packages) = (FxHashSet::default(), FxHashSet::default());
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
        Python {
            folders,
            packages,
            names,
            homes,
        }
    }

    fn at(&self, project: &Project<'_>, path: &str) -> Option<Target> {
        let mut files = ["/__init__.py", ".py", "/__init__.pyi", ".pyi"]
            .into_iter()
            .map(|end| [path, end].concat());
        let module = files
            .find_map(|file| project.id(file.trim_start_matches('/')))
            .map(Target::Module);
        module.or_else(|| {
            self.folders
                .contains(path)
                .then(|| Target::Package(path.to_string()))
        })
    }

    /// The path that `module` would have, if its top-level package is in this repository.
    fn path_of(&self, project: &Project<'_>, file: FileId, module: &str) -> Option<String> {
        let (importer, dotted) = (&project.file(file).path, module.trim_start_matches('.'));
        let below = |root: &str| paths::join(root, &dotted.replace('.', "/"));
        if let Some(levels_up) = (module.len() - dotted.len()).checked_sub(1) {
            return paths::ancestors(importer).nth(levels_up).map(below);
        }
        let top = dotted
            .split('.')
            .next()
            .filter(|top| self.names.contains(*top))?;
        // A script sees its own folder, and a package sees the folder that holds it.
        let on_path = paths::ancestors(importer)
            .filter(|folder| folder.is_empty() || !self.packages.contains(*folder));
        let with_layouts =
            on_path.flat_map(|root| ["", "src", "lib"].map(|layout| paths::join(root, layout)));
        let installed = self.homes.get(top).and_then(unique).cloned();
        let roots: Vec<String> = with_layouts
            .filter(|root| self.folders.contains(root))
            .chain(installed)
            .collect();
        let has_top = |root: &&String| matches!(self.at(project, &paths::join(root, top)), Some(Target::Module(m)) if m != file);
        let as_namespace = || {
            roots.iter().find(|root| {
                self.at(project, &below(root))
                    .is_some_and(|t| t != Target::Module(file))
            })
        };
        roots
            .iter()
            .find(has_top)
            .or_else(as_namespace)
            .map(|root| below(root))
    }
}

impl Rules for Python {
    fn module<'p>(
        &self,
        lookup: &mut Lookup<'p>,
        file: FileId,
        import: &'p Import,
    ) -> Option<Target> {
        self.at(
            lookup.project,
            &self.path_of(lookup.project, file, &import.module)?,
        )
    }

    fn named<'p>(&self, lookup: &mut Lookup<'p>, file: FileId, import: &'p Import) -> Named {
        let Some(path) = self.path_of(lookup.project, file, &import.module) else {
            return if import.module.starts_with('.') {
                Named::Unresolved
            } else {
                Named::External
            };
        };
        let Some(module) = self.at(lookup.project, &path) else {
            return Named::Unresolved;
        };
        match (
            self.child(lookup.project, file, &module, &import.name),
            module,
        ) {
            (Some(submodule @ Target::Module(_)), _) => Named::Found(submodule),
            // A plain folder that happens to be named like a library.
            (None, Target::Package(_)) if !import.module.contains('.') => Named::External,
            (_, module) => Named::Found(module),
        }
    }

    fn child(
        &self,
        project: &Project<'_>,
        _: FileId,
        container: &Target,
        name: &str,
    ) -> Option<Target> {
        let folder = match container {
            Target::Package(folder) => folder,
            Target::Module(file) if paths::stem(&project.file(*file).path) == "__init__" => {
                paths::folder(&project.file(*file).path)
            }
            _ => return None,
        };
        self.at(project, &paths::join(folder, name))
            .filter(|_| !name.is_empty())
    }
}
