//! How Java and Kotlin find a class. They share packages, so each sees the other's.

use rustc_hash::{FxHashMap, FxHashSet};

use super::lookup::Lookup;
use super::{MAX_CANDIDATES, Project, Resolution, Rules, Target, name_and_parents, unique};
use crate::facts::Import;
use crate::{File, FileId, Grammar, SymbolId};
use locarena_base::paths;

pub struct Jvm {
    /// Top-level definitions by package, then by name; one for each file that has it.
    declared: FxHashMap<String, FxHashMap<String, Vec<SymbolId>>>,
    /// Every package, and every start of one.
    prefixes: FxHashSet<String>,
}

impl Jvm {
    pub fn new(project: &Project<'_>) -> Self {
        let mut jvm = Jvm {
            declared: FxHashMap::default(),
            prefixes: FxHashSet::default(),
        };
        for (file, source) in project.written_in(&[Grammar::Java, Grammar::Kotlin]) {
            let package = &source.facts.package;
            jvm.prefixes
                .extend(name_and_parents(package).map(String::from));
            let members = jvm.declared.entry(package.clone()).or_default();
            // Java knows a Kotlin file's top-level functions as a class named after the file.
            if source.grammar != Grammar::Java && !source.facts.definitions.is_empty() {
                let class = format!("{}Kt", paths::stem(&source.path));
                let same_name = members.entry(class).or_default();
                same_name.push(SymbolId { file, index: 0 });
            }
            for (definition, index) in source.facts.definitions.iter().zip(0..) {
                if definition.owner().is_some() {
                    continue;
                }
                let same_name = members.entry(definition.name.clone()).or_default();
                if same_name.last().is_none_or(|last| last.file != file) {
                    same_name.push(SymbolId { file, index });
                }
            }
        }
        jvm
    }

    /// Where several modules declare one name, the user's own source set is the one that it compiles against.
    fn in_package(
        &self,
        project: &Project<'_>,
        from: FileId,
        package: &str,
        name: &str,
    ) -> Option<Target> {
        let candidates = self.declared.get(package)?.get(name)?;
        if candidates.len() > MAX_CANDIDATES {
            return None;
        }
        if let Some(only) = unique(candidates) {
            return Some(Target::Symbol(*only));
        }
        let own_set = source_set(project.file(from));
        let in_own_set = candidates
            .iter()
            .filter(|symbol| source_set(project.file(symbol.file)) == own_set);
        unique(in_own_set).copied().map(Target::Symbol)
    }
}

/// The folder that a file's package path starts from, such as `core/src/main/java/`.
fn source_set(file: &File) -> &str {
    let folder = paths::folder(&file.path);
    let package_path = file.facts.package.replace('.', "/");
    folder.strip_suffix(&package_path).unwrap_or(folder)
}

impl Rules for Jvm {
    fn module<'p>(
        &self,
        lookup: &mut Lookup<'p>,
        file: FileId,
        import: &'p Import,
    ) -> Option<Target> {
        if self.prefixes.contains(&import.module) {
            return Some(Target::Package(import.module.clone()));
        }
        let mut parts = import.module.split('.').filter(|part| *part != "Companion");
        let mut target = self.global(lookup.project, file, parts.next()?)?;
        for part in parts {
            target = lookup.member(file, &target, part)?;
        }
        Some(target)
    }

    fn resolve_import<'p>(
        &self,
        lookup: &mut Lookup<'p>,
        file: FileId,
        import: &'p Import,
    ) -> Resolution {
        let Some(container) = self.module(lookup, file, import) else {
            return Resolution::External;
        };
        let Target::Package(package) = &container else {
            return Resolution::Resolved(container);
        };
        if !self.declared.contains_key(package) {
            return Resolution::External;
        }
        if import.name == "*" {
            return Resolution::Resolved(container);
        }
        match lookup.member(file, &container, &import.name) {
            Some(member) => Resolution::Resolved(member),
            None => Resolution::Unresolved,
        }
    }

    fn implicit<'p>(&self, lookup: &mut Lookup<'p>, file: FileId, name: &'p str) -> Option<Target> {
        let package = &lookup.project.file(file).facts.package;
        self.in_package(lookup.project, file, package, name)
    }

    fn child(
        &self,
        project: &Project<'_>,
        from: FileId,
        container: &Target,
        name: &str,
    ) -> Option<Target> {
        let Target::Package(package) = container else {
            return None;
        };
        self.in_package(project, from, package, name)
            .or_else(|| self.global(project, from, &format!("{package}.{name}")))
    }

    fn global(&self, _: &Project<'_>, _: FileId, name: &str) -> Option<Target> {
        if name.is_empty() || !self.prefixes.contains(name) {
            return None;
        }
        Some(Target::Package(name.to_string()))
    }
}
