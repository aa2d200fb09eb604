//! How Go finds a package: a folder below a `go.mod`.

use rustc_hash::FxHashMap;

use super::lookup::Lookup;
use super::{BuildFiles, MAX_CANDIDATES, Named, Project, Rules, Target, unique};
use crate::graph::facts::Import;
use crate::graph::{FileId, Grammar, SymbolId};
use crate::support::paths;
use crate::support::text::pattern;

#[derive(Default)]
struct Folder {
    package: String,
    declared: FxHashMap<String, Vec<SymbolId>>,
}

pub struct Go {
    /// Each module's folder, by its import path.
    modules: FxHashMap<String, String>,
    folders: FxHashMap<String, Folder>,
}

impl Go {
    pub fn new(project: &Project<'_>, build_files: &BuildFiles) -> Self {
        let modules = build_files
            .iter()
            .filter(|(path, _)| paths::file_name(path) == "go.mod")
            .filter_map(|(path, text)| {
                Some((
                    pattern!(r#"(?m)^module\s+"?([^\s"]+)"#).captures(text)?[1].to_string(),
                    paths::folder(path).to_string(),
                ))
            });
        let mut folders = FxHashMap::<String, Folder>::default();
        for (file, source) in project.written_in(&[Grammar::Go]) {
            let folder = folders
                .entry(paths::folder(&source.path).to_string())
                .or_default();
            if !source.path.ends_with("_test.go") && source.facts.package != "main" {
                folder.package.clone_from(&source.facts.package);
            }
            for (definition, index) in source
                .facts
                .definitions
                .iter()
                .zip(0..)
                .filter(|(d, _)| d.owner().is_none())
            {
                folder
                    .declared
                    .entry(definition.name.clone())
                    .or_default()
                    .push(SymbolId { file, index });
            }
        }
        Go {
            modules: modules.collect(),
            folders,
        }
    }

    /// The folder that an import path would have, if a module here owns it.
    fn folder_of(&self, import_path: &str) -> Option<String> {
        let vendored = Some(format!("vendor/{import_path}"))
            .filter(|folder| self.folders.contains_key(folder));
        let owned = std::iter::once(import_path)
            .chain(paths::ancestors(import_path))
            .find_map(|module| {
                Some(paths::join(
                    self.modules.get(module)?,
                    import_path[module.len()..].trim_start_matches('/'),
                ))
            });
        // Before modules, a repository's packages were imported as host/owner/name/folder.
        let by_gopath = || {
            import_path
                .splitn(4, '/')
                .nth(3)
                .filter(|f| self.modules.is_empty() && self.folders.contains_key(*f))
        };
        owned.or(vendored).or_else(|| by_gopath().map(String::from))
    }

    fn declared_in(
        &self,
        project: &Project<'_>,
        folder: &str,
        package: &str,
        name: &str,
    ) -> Option<Target> {
        let candidates = self
            .folders
            .get(folder)?
            .declared
            .get(name)
            .filter(|found| found.len() <= MAX_CANDIDATES)?;
        unique(
            candidates
                .iter()
                .filter(|symbol| project.file(symbol.file).facts.package == package),
        )
        .copied()
        .map(Target::Symbol)
    }
}

impl Rules for Go {
    fn module<'p>(&self, _: &mut Lookup<'p>, _: FileId, import: &'p Import) -> Option<Target> {
        self.folder_of(&import.module)
            .filter(|folder| self.folders.contains_key(folder))
            .map(Target::Package)
    }

    fn named<'p>(&self, lookup: &mut Lookup<'p>, file: FileId, import: &'p Import) -> Named {
        match self.folder_of(&import.module) {
            Some(_) => self
                .module(lookup, file, import)
                .map_or(Named::Unresolved, |package| {
                    // A blank import is there to run the package's `init`.
                    let init = self
                        .child(lookup.project, file, &package, "init")
                        .filter(|_| import.alias == "_");
                    Named::Found(init.unwrap_or(package))
                }),
            None => Named::External,
        }
    }

    fn implicit<'p>(&self, lookup: &mut Lookup<'p>, file: FileId, name: &'p str) -> Option<Target> {
        let source = lookup.project.file(file);
        // An import without an alias goes by the name in the package's own files, whatever its path says.
        let unnamed = source
            .facts
            .imports
            .iter()
            .filter(|import| import.alias.is_empty());
        let mut imported = unnamed.filter_map(|import| self.folder_of(&import.module));
        let package = imported.find(|folder| {
            self.folders
                .get(folder)
                .is_some_and(|folder| folder.package == name)
        });
        package.map(Target::Package).or_else(|| {
            self.declared_in(
                lookup.project,
                paths::folder(&source.path),
                &source.facts.package,
                name,
            )
        })
    }

    fn child(
        &self,
        project: &Project<'_>,
        _: FileId,
        container: &Target,
        name: &str,
    ) -> Option<Target> {
        let Target::Package(folder) = container else {
            return None;
        };
        self.declared_in(project, folder, &self.folders.get(folder)?.package, name)
    }
}
