//! How Java and Kotlin find a class. They share packages, so each sees the other's.

use rustc_hash::{FxHashMap, FxHashSet};

use super::lookup::Lookup;
use super::{MAX_CANDIDATES, Named, Project, Rules, Target, unique};
use crate::graph::facts::Import;
use crate::graph::{FileId, Grammar, SymbolId};
use crate::support::paths;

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
            jvm.prefixes.extend(
                std::iter::successors(Some(&**package), |p| Some(p.rsplit_once('.')?.0))
                    .map(String::from),
            );
            let members = jvm.declared.entry(package.clone()).or_default();
            // Java knows a Kotlin file's top-level functions as a class named after the file.
            if source.grammar == Grammar::Kotlin && !source.facts.definitions.is_empty() {
                members
                    .entry(format!("{}Kt", paths::stem(&source.path)))
                    .or_default()
                    .push(SymbolId { file, index: 0 });
            }
            for (definition, index) in source
                .facts
                .definitions
                .iter()
                .zip(0..)
                .filter(|(d, _)| d.owner().is_none())
            {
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
        let candidates = self
            .declared
            .get(package)?
            .get(name)
            .filter(|found| found.len() <= MAX_CANDIDATES)?;
        let source_set = |id: FileId| {
            let file = project.file(id);
            let folder = paths::folder(&file.path);
            folder
                .strip_suffix(&file.facts.package.replace('.', "/"))
                .unwrap_or(folder)
        };
        let own = || {
            unique(
                candidates
                    .iter()
                    .filter(|symbol| source_set(symbol.file) == source_set(from)),
            )
        };
        unique(candidates).or_else(own).copied().map(Target::Symbol)
    }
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
        let root = self.global(lookup.project, file, parts.next()?)?;
        parts.try_fold(root, |container, part| {
            lookup.member(file, &container, part)
        })
    }

    fn named<'p>(&self, lookup: &mut Lookup<'p>, file: FileId, import: &'p Import) -> Named {
        match self.module(lookup, file, import) {
            Some(Target::Package(package)) if !self.declared.contains_key(&package) => {
                Named::External
            }
            Some(package @ Target::Package(_)) if import.name != "*" => lookup
                .member(file, &package, &import.name)
                .map_or(Named::Unresolved, Named::Found),
            Some(container) => Named::Found(container),
            None => Named::External,
        }
    }

    fn implicit<'p>(&self, lookup: &mut Lookup<'p>, file: FileId, name: &'p str) -> Option<Target> {
        self.in_package(
            lookup.project,
            file,
            &lookup.project.file(file).facts.package,
            name,
        )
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
        self.prefixes
            .get(name)
            .filter(|name| !name.is_empty())
            .cloned()
            .map(Target::Package)
    }
}
