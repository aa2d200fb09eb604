//! How Go finds a package: a folder below a `go.mod`.

use rustc_hash::FxHashMap;

use super::lookup::Lookup;
use super::{BuildFiles, MAX_CANDIDATES, Project, Resolution, Rules, Target, unique};
use crate::facts::Import;
use crate::{FileId, Grammar, SymbolId};
use locarena_base::paths;
use locarena_base::text::pattern;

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

/// The import path that a `go.mod` declares.
fn module_path(go_mod: &str) -> Option<String> {
    let directive = pattern!(r#"(?m)^module\s+"?([^\s"]+)"#).captures(go_mod)?;
    Some(directive[1].to_string())
}

impl Go {
    pub fn new(project: &Project<'_>, build_files: &BuildFiles) -> Self {
        let mut modules = FxHashMap::default();
        for (path, text) in build_files {
            if paths::file_name(path) == "go.mod"
                && let Some(import_path) = module_path(text)
            {
                modules.insert(import_path, paths::folder(path).to_string());
            }
        }

        let mut folders = FxHashMap::<String, Folder>::default();
        for (file, source) in project.written_in(&[Grammar::Go]) {
            let folder_path = paths::folder(&source.path).to_string();
            let folder = folders.entry(folder_path).or_default();
            if !source.path.ends_with("_test.go") && source.facts.package != "main" {
                folder.package.clone_from(&source.facts.package);
            }
            for (definition, index) in source.facts.definitions.iter().zip(0..) {
                if definition.owner().is_none() {
                    let same_name = folder.declared.entry(definition.name.clone()).or_default();
                    same_name.push(SymbolId { file, index });
                }
            }
        }
        Go { modules, folders }
    }

    /// The folder that an import path would have, if a module here owns it.
    fn folder_of(&self, import_path: &str) -> Option<String> {
        for module in std::iter::once(import_path).chain(paths::ancestors(import_path)) {
            if let Some(module_folder) = self.modules.get(module) {
                let below = import_path[module.len()..].trim_start_matches('/');
                return Some(paths::join(module_folder, below));
            }
        }
        let vendored = format!("vendor/{import_path}");
        if self.folders.contains_key(&vendored) {
            return Some(vendored);
        }
        // Before modules, a repository's packages were imported as host/owner/name/folder.
        if self.modules.is_empty()
            && let Some(folder) = import_path.splitn(4, '/').nth(3)
            && self.folders.contains_key(folder)
        {
            return Some(folder.to_string());
        }
        None
    }

    fn declared_in(
        &self,
        project: &Project<'_>,
        folder: &str,
        package: &str,
        name: &str,
    ) -> Option<Target> {
        let candidates = self.folders.get(folder)?.declared.get(name)?;
        if candidates.len() > MAX_CANDIDATES {
            return None;
        }
        let in_package = candidates
            .iter()
            .filter(|symbol| project.file(symbol.file).facts.package == package);
        unique(in_package).copied().map(Target::Symbol)
    }
}

impl Rules for Go {
    fn module<'p>(&self, _: &mut Lookup<'p>, _: FileId, import: &'p Import) -> Option<Target> {
        self.folder_of(&import.module)
            .filter(|folder| self.folders.contains_key(folder))
            .map(Target::Package)
    }

    fn resolve_import<'p>(
        &self,
        lookup: &mut Lookup<'p>,
        file: FileId,
        import: &'p Import,
    ) -> Resolution {
        let Some(folder) = self.folder_of(&import.module) else {
            return Resolution::External;
        };
        if !self.folders.contains_key(&folder) {
            return Resolution::Unresolved;
        }
        let package = Target::Package(folder);
        // A blank import is there to run the package's `init`.
        if import.alias == "_"
            && let Some(init) = self.child(lookup.project, file, &package, "init")
        {
            return Resolution::Resolved(init);
        }
        Resolution::Resolved(package)
    }

    fn implicit<'p>(&self, lookup: &mut Lookup<'p>, file: FileId, name: &'p str) -> Option<Target> {
        let source = lookup.project.file(file);
        // An import without an alias goes by the name in the package's own files, whatever its path says.
        for import in &source.facts.imports {
            if import.alias.is_empty()
                && let Some(path) = self.folder_of(&import.module)
                && let Some(folder) = self.folders.get(&path)
                && folder.package == name
            {
                return Some(Target::Package(path));
            }
        }
        let own_folder = paths::folder(&source.path);
        self.declared_in(lookup.project, own_folder, &source.facts.package, name)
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
        let package = &self.folders.get(folder)?.package;
        self.declared_in(project, folder, package, name)
    }
}
