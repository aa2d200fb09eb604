//! One file's edges, from its imports and references.

use rustc_hash::FxHashSet;

use super::lookup::Lookup;
use super::{Resolution, Target};
use crate::facts::{ImportKind, Reference, ReferenceKind};
use crate::{Edge, EdgeKind, FileId, Grammar, ImportCounts};

/// The edges that leave one file, each once.
pub struct Outgoing {
    from: FileId,
    edges: FxHashSet<Edge>,
}

impl Outgoing {
    pub fn new(from: FileId) -> Self {
        Outgoing {
            from,
            edges: FxHashSet::default(),
        }
    }

    pub fn add(&mut self, kind: EdgeKind, from_symbol: Option<u32>, target: &Target) {
        let (to, to_symbol) = match target {
            Target::Module(file) => (*file, None),
            Target::Symbol(symbol) => (symbol.file, Some(symbol.index)),
            Target::Package(_) => return,
        };
        // Within one file, only an edge to a symbol says anything.
        if to == self.from && to_symbol.is_none() {
            return;
        }
        self.edges.insert(Edge {
            kind,
            from: self.from,
            to,
            from_symbol,
            to_symbol,
        });
    }

    pub fn add_import(&mut self, imported: FileId) {
        self.add(EdgeKind::Imports, None, &Target::Module(imported));
    }

    pub fn into_sorted(self) -> Vec<Edge> {
        let mut edges: Vec<Edge> = self.edges.into_iter().collect();
        edges.sort_unstable();
        edges
    }
}

pub fn edges_of(mut lookup: Lookup<'_>, file: FileId) -> (Vec<Edge>, ImportCounts) {
    let facts = &lookup.project.file(file).facts;
    let mut outgoing = Outgoing::new(file);

    let mut counts = ImportCounts::default();
    for import in &facts.imports {
        if import.kind == ImportKind::Binding {
            continue;
        }
        match lookup.resolve_import(file, import) {
            Resolution::Resolved(target) => {
                counts.resolved += 1;
                if let Some(imported) = target.file() {
                    outgoing.add_import(imported);
                }
            }
            Resolution::External => counts.external += 1,
            Resolution::Unresolved => counts.unresolved += 1,
        }
    }

    for reference in &facts.references {
        let Some(target) = lookup.reference(file, reference) else {
            continue;
        };
        match reference.kind {
            ReferenceKind::Call => outgoing.add(EdgeKind::Calls, reference.from, &target),
            ReferenceKind::Inherit => outgoing.add(EdgeKind::Inherits, reference.from, &target),
            ReferenceKind::Use => {}
        }
        if let Some(imported) = implied_import(&mut lookup, file, reference, &target) {
            outgoing.add_import(imported);
        }
    }
    (outgoing.into_sorted(), counts)
}

/// Where a whole package is in scope, the files that are really used are the ones imported.
fn implied_import<'p>(
    lookup: &mut Lookup<'p>,
    file: FileId,
    reference: &'p Reference,
    target: &Target,
) -> Option<FileId> {
    let grammar = lookup.project.file(file).grammar;
    let imports_packages = grammar.is_jvm() || grammar == Grammar::Go;
    let first = reference.path.split('.').next().unwrap_or_default();
    match lookup.first_name(file, first)? {
        Target::Symbol(symbol) if imports_packages => Some(symbol.file),
        Target::Package(_) if imports_packages => target.file(),
        Target::Module(_) if reference.kind == ReferenceKind::Use => target.file(),
        _ => None,
    }
}
