//! Joins the files' facts into edges.
//!
//! [`Lookup`] follows a name through scopes, imports and base classes, the same way in every language. What
//! differs, which is how a module is found and what is visible without an import, is behind [`Rules`].
//! A name with two meanings has none: a guessed edge would make a hub that puts every file near the gold.

mod go;
mod jvm;
mod lookup;
mod python;
mod rust;
mod script;

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::facts::{Definition, Import, ImportKind, ReferenceKind};
use super::{Edge, EdgeKind, File, FileId, Grammar, ImportCounts, MIN_BATCH, SymbolId};
use lookup::Lookup;

/// Past this many candidates a name is ambiguous without a closer look, which keeps linking linear.
const MAX_CANDIDATES: usize = 16;

/// Build files such as `Cargo.toml`, by path, with their text.
pub type BuildFiles = [(String, String)];

pub fn is_build_file(path: &str) -> bool {
    let name = crate::support::paths::file_name(path);
    matches!(
        name,
        "Cargo.toml" | "go.mod" | "package.json" | "jsconfig.json"
    ) || name.starts_with("tsconfig") && name.ends_with(".json")
}

#[derive(Debug, Clone, PartialEq)]
enum Target {
    Module(FileId),
    /// A package that is no file: a folder, or a JVM package name.
    Package(String),
    Symbol(SymbolId),
}

impl Target {
    fn file(&self) -> Option<FileId> {
        match self {
            Target::Module(file) | Target::Symbol(SymbolId { file, .. }) => Some(*file),
            Target::Package(_) => None,
        }
    }
}

enum Named {
    Found(Target),
    /// Not in this repository.
    External,
    /// In this repository by the look of it, but missing or ambiguous.
    Unresolved,
}

trait Rules: Sync {
    /// The module or package that `import.module` means in `file`.
    fn module<'p>(
        &self,
        lookup: &mut Lookup<'p>,
        file: FileId,
        import: &'p Import,
    ) -> Option<Target>;

    /// What the statement as a whole names, which is where its edge goes.
    fn named<'p>(&self, lookup: &mut Lookup<'p>, file: FileId, import: &'p Import) -> Named;

    /// What `name` means in `file` without an import.
    fn implicit<'p>(
        &self,
        _lookup: &mut Lookup<'p>,
        _file: FileId,
        _name: &'p str,
    ) -> Option<Target> {
        None
    }

    /// A member that no file of `container` declares or imports, such as a submodule.
    fn child(
        &self,
        _project: &Project<'_>,
        _from: FileId,
        _container: &Target,
        _name: &str,
    ) -> Option<Target> {
        None
    }

    /// What `name` means in `file` when nothing nearer has it, such as the start of a qualified name.
    fn global(&self, _project: &Project<'_>, _file: FileId, _name: &str) -> Option<Target> {
        None
    }
}

/// A file's names, for quick look-up.
#[derive(Default)]
struct Names<'p> {
    defined: FxHashMap<&'p str, u32>,
    imported: FxHashMap<&'p str, Vec<&'p Import>>,
    wildcards: Vec<&'p Import>,
}

struct Project<'p> {
    files: &'p [File],
    ids: FxHashMap<&'p str, FileId>,
    names: Vec<Names<'p>>,
}

/// What is known of types once every file has been read.
#[derive(Default)]
struct Types<'p> {
    bases: FxHashMap<SymbolId, Vec<SymbolId>>,
    /// Methods declared in another file than their type, as Rust and Go allow.
    distant_members: FxHashMap<(SymbolId, &'p str), Vec<SymbolId>>,
}

struct Languages {
    python: python::Python,
    jvm: jvm::Jvm,
    rust: rust::Rust,
    go: go::Go,
    script: script::Script,
}

impl Languages {
    fn rules(&self, grammar: Grammar) -> &dyn Rules {
        match grammar {
            Grammar::Python => &self.python,
            Grammar::Java | Grammar::Kotlin => &self.jvm,
            Grammar::Rust => &self.rust,
            Grammar::Go => &self.go,
            Grammar::JavaScript | Grammar::TypeScript | Grammar::Tsx => &self.script,
        }
    }
}

impl<'p> Project<'p> {
    fn new(files: &'p [File]) -> Self {
        let names_of = |file: &'p File| {
            let mut names = Names::default();
            for (definition, index) in file.facts.definitions.iter().zip(0..) {
                names.defined.entry(&definition.name).or_insert(index);
            }
            for import in &file.facts.imports {
                match (&*import.name, &*import.alias) {
                    ("*", _) => names.wildcards.push(import),
                    (_, "") => {}
                    (_, alias) => names.imported.entry(alias).or_default().push(import),
                }
            }
            names
        };
        let ids = files
            .iter()
            .zip(0..)
            .map(|(file, id)| (&*file.path, id))
            .collect();
        Project {
            files,
            ids,
            names: files
                .par_iter()
                .with_min_len(MIN_BATCH)
                .map(names_of)
                .collect(),
        }
    }

    fn file(&self, id: FileId) -> &'p File {
        &self.files[id as usize]
    }

    fn id(&self, path: &str) -> Option<FileId> {
        self.ids.get(path).copied()
    }

    fn written_in(
        &self,
        grammars: &'p [Grammar],
    ) -> impl Iterator<Item = (FileId, &'p File)> + use<'p> {
        (0..)
            .zip(self.files)
            .filter(|(_, file)| grammars.contains(&file.grammar))
    }

    fn definition(&self, symbol: SymbolId) -> &'p Definition {
        &self.file(symbol.file).facts.definitions[symbol.index as usize]
    }

    fn defined(&self, file: FileId, name: &str) -> Option<SymbolId> {
        Some(SymbolId {
            file,
            index: *self.names[file as usize].defined.get(name)?,
        })
    }
}

/// The one value that all of `values` equal.
fn unique<T: PartialEq>(values: impl IntoIterator<Item = T>) -> Option<T> {
    let mut values = values.into_iter();
    let first = values.next()?;
    values.all(|other| other == first).then_some(first)
}

/// Each file's edges, and how its imports fared.
pub fn link(files: &[File], build_files: &BuildFiles) -> Vec<(Vec<Edge>, ImportCounts)> {
    let project = Project::new(files);
    let languages = Languages {
        python: python::Python::new(&project),
        jvm: jvm::Jvm::new(&project),
        rust: rust::Rust::new(&project, build_files),
        go: go::Go::new(&project, build_files),
        script: script::Script::new(build_files),
    };
    let (unknown, mut types) = (Types::default(), Types::default());
    let ids = || {
        (0..files.len() as FileId)
            .into_par_iter()
            .with_min_len(MIN_BATCH)
    };
    let declared: Vec<Types<'_>> = ids()
        .map(|id| types_of(Lookup::new(&project, &languages, &unknown), id))
        .collect();
    for own in declared {
        types.bases.extend(own.bases);
        for (member, symbols) in own.distant_members {
            types
                .distant_members
                .entry(member)
                .or_default()
                .extend(symbols);
        }
    }
    ids()
        .map(|id| edges_of(Lookup::new(&project, &languages, &types), id))
        .collect()
}

fn types_of<'p>(mut lookup: Lookup<'p>, file: FileId) -> Types<'p> {
    let (project, mut types) = (lookup.project, Types::default());
    let facts = &project.file(file).facts;
    for reference in facts
        .references
        .iter()
        .filter(|reference| reference.kind == ReferenceKind::Inherit)
    {
        if let (Some(index), Some(Target::Symbol(base))) =
            (reference.from, lookup.reference(file, reference))
        {
            types
                .bases
                .entry(SymbolId { file, index })
                .or_default()
                .push(base);
        }
    }
    for (definition, index) in facts.definitions.iter().zip(0..) {
        let distant_owner = definition
            .owner()
            .filter(|owner| project.defined(file, owner).is_none());
        if let Some(Target::Symbol(owner)) =
            distant_owner.and_then(|owner| lookup.first_name(file, owner))
        {
            types
                .distant_members
                .entry((owner, definition.own_name()))
                .or_default()
                .push(SymbolId { file, index });
        }
    }
    types
}

fn edges_of(mut lookup: Lookup<'_>, file: FileId) -> (Vec<Edge>, ImportCounts) {
    let source = lookup.project.file(file);
    let (mut edges, mut counts) = (FxHashSet::default(), ImportCounts::default());
    let mut add = |kind, from_symbol, target: &Target| {
        let to_symbol = if let Target::Symbol(symbol) = target {
            Some(symbol.index)
        } else {
            None
        };
        edges.extend(target.file().map(|to| Edge {
            kind,
            from: file,
            to,
            from_symbol,
            to_symbol,
        }));
    };
    for import in source
        .facts
        .imports
        .iter()
        .filter(|import| import.kind != ImportKind::Binding)
    {
        match lookup.named(file, import) {
            Named::Found(target) => {
                counts.resolved += 1;
                add(
                    EdgeKind::Imports,
                    None,
                    &target.file().map_or(target, Target::Module),
                );
            }
            Named::External => counts.external += 1,
            Named::Unresolved => counts.unresolved += 1,
        }
    }
    for reference in &source.facts.references {
        let Some(target) = lookup.reference(file, reference) else {
            continue;
        };
        match reference.kind {
            ReferenceKind::Call => add(EdgeKind::Calls, reference.from, &target),
            ReferenceKind::Inherit => add(EdgeKind::Inherits, reference.from, &target),
            ReferenceKind::Use => {}
        }
        // Where a whole package is in scope, the files that are really used are the ones imported.
        let first = reference.path.split('.').next().unwrap_or_default();
        let imports_packages = matches!(
            source.grammar,
            Grammar::Java | Grammar::Kotlin | Grammar::Go
        );
        let used = match lookup.first_name(file, first) {
            Some(symbol @ Target::Symbol(_)) if imports_packages => symbol.file(),
            Some(Target::Package(_)) if imports_packages => target.file(),
            Some(Target::Module(_)) if reference.kind == ReferenceKind::Use => target.file(),
            _ => None,
        };
        used.into_iter()
            .for_each(|used| add(EdgeKind::Imports, None, &Target::Module(used)));
    }
    let mut edges: Vec<Edge> = edges
        .into_iter()
        .filter(|edge| edge.to != file || edge.to_symbol.is_some())
        .collect();
    edges.sort_unstable();
    (edges, counts)
}
