//! Links C, C++, C#, Ruby and PHP, where a name belongs to a namespace and not to a file.
//!
//! A [`Table`] has every full name of a language, and a [`View`] finds what a name means in one file.

mod table;
mod view;

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::edges::Outgoing;
use super::files::{Files, Found};
use super::{BuildFiles, Target};
use crate::facts::{DefinitionKind, Import, ImportKind, ROOT, Reference, ReferenceKind};
use crate::{Edge, EdgeKind, File, FileId, Grammar, ImportCounts, SymbolId};
use locarena_base::paths;
use table::{Table, full_name, join, parent};
use view::View;

/// The grammars that see each other's names.
const FAMILIES: [&[Grammar]; 4] = [
    &[Grammar::C, Grammar::Cpp],
    &[Grammar::CSharp],
    &[Grammar::Ruby],
    &[Grammar::Php],
];
const MAX_PROJECT_IMPORTS: usize = 500;

pub struct Language<'p> {
    files: &'p [File],
    table: Table<'p>,
    /// For each file, where each of its imports of a file leads.
    included: FxHashMap<FileId, Vec<Found>>,
    /// The folders with a `.csproj`, and the root, each with the `global using`s of its files.
    projects: FxHashMap<&'p str, Vec<&'p Import>>,
    /// The full name of a field's class, by the field's.
    field_classes: FxHashMap<String, String>,
    /// The full names of the methods that are defined under `using namespace`, away from their class.
    renamed: FxHashMap<SymbolId, String>,
}

/// The edges of each file in these languages, and how its imports fared.
pub fn link(files: &[File], build_files: &BuildFiles) -> Vec<(FileId, (Vec<Edge>, ImportCounts))> {
    let mut linked = Vec::new();
    for family in FAMILIES {
        let members: Vec<FileId> = (0..files.len() as FileId)
            .filter(|id| family.contains(&files[*id as usize].grammar))
            .collect();
        let language = Language::new(files, &members, build_files);
        linked.par_extend(
            members
                .par_iter()
                .map(|&file| (file, language.edges_of(file))),
        );
    }
    linked
}

fn names_a_file(import: &Import) -> bool {
    matches!(
        import.kind,
        ImportKind::NearbyFile | ImportKind::LibraryFile
    )
}

/// What one file adds to the table, once every name is in it.
#[derive(Default)]
struct Relations {
    bases: Vec<(String, String)>,
    field_classes: Vec<(String, String)>,
    renamed: Vec<(SymbolId, String)>,
}

impl<'p> Language<'p> {
    fn new(files: &'p [File], members: &[FileId], build_files: &'p BuildFiles) -> Self {
        let finder = Files::new(files, members);
        let included = members.par_iter().map(|&file| {
            let imports = files[file as usize].facts.imports.iter();
            let found = imports
                .filter(|import| names_a_file(import))
                .map(|import| finder.find(file, import));
            (file, found.collect())
        });
        let mut language = Language {
            files,
            table: Table::new(files, members),
            included: included.collect(),
            projects: FxHashMap::default(),
            field_classes: FxHashMap::default(),
            renamed: FxHashMap::default(),
        };
        language.gather_projects(members, build_files);
        let relations: Vec<Relations> = members
            .par_iter()
            .map(|&file| language.relations_of(file))
            .collect();
        for of_file in relations {
            language.add(of_file);
        }
        language
    }

    fn gather_projects(&mut self, members: &[FileId], build_files: &'p BuildFiles) {
        for (path, _) in build_files {
            if paths::extension(path) == "csproj" {
                self.projects.entry(paths::folder(path)).or_default();
            }
        }
        for &file in members {
            let project = self.project_of(file);
            let imports = self.files[file as usize].facts.imports.iter();
            let project_wide = imports.filter(|import| import.kind == ImportKind::ProjectWide);
            self.projects
                .entry(project)
                .or_default()
                .extend(project_wide);
        }
    }

    fn project_of(&self, file: FileId) -> &'p str {
        let mut folders = paths::ancestors(&self.files[file as usize].path);
        folders
            .find(|folder| self.projects.contains_key(folder))
            .unwrap_or_default()
    }

    fn imports_in_force(&self, file: FileId) -> impl Iterator<Item = &'p Import> {
        let project_wide = self.projects[self.project_of(file)].iter().copied();
        project_wide
            .take(MAX_PROJECT_IMPORTS)
            .chain(&self.files[file as usize].facts.imports)
    }

    /// `start` and the files that it includes, nearest first, up to about `most`.
    fn reached_from(&self, start: FileId, most: usize) -> FxHashSet<FileId> {
        let mut reached = FxHashSet::from_iter([start]);
        let mut order = vec![start];
        for next in 0..most {
            let Some(file) = order.get(next) else {
                break;
            };
            for found in &self.included[file] {
                if let Found::File(header) = *found
                    && reached.insert(header)
                {
                    order.push(header);
                }
            }
        }
        reached
    }

    fn full_name(&self, symbol: SymbolId) -> String {
        let renamed = self.renamed.get(&symbol).cloned();
        renamed.unwrap_or_else(|| full_name(&self.files[symbol.file as usize].facts, symbol.index))
    }

    fn relations_of(&self, file: FileId) -> Relations {
        let facts = &self.files[file as usize].facts;
        let view = View::new(self, file);
        let mut relations = Relations::default();
        for reference in &facts.references {
            if reference.kind == ReferenceKind::Inherit
                && let Some(index) = reference.from
                && let (trail, true) = view.follow(reference)
                && let Some(base) = trail.last()
            {
                relations
                    .bases
                    .push((full_name(facts, index), base.name.to_string()));
            }
        }
        for declaration in &facts.declarations {
            let field = join(facts.namespace(declaration.namespace), &declaration.name);
            if let Some(written) = &declaration.type_name
                && let Some(class) = view.container(parent(&field), written)
            {
                relations
                    .field_classes
                    .push((field, class.name.to_string()));
            }
        }
        for (definition, index) in facts.definitions.iter().zip(0..) {
            let namespace = facts.namespace(definition.namespace);
            if definition.kind == DefinitionKind::Function
                && let Some(owner) = definition.owner()
                && !self.table.entries.contains_key(&join(namespace, owner))
                && let Some(class) = view.container(namespace, owner)
            {
                let name = join(class.name, definition.own_name());
                relations.renamed.push((SymbolId { file, index }, name));
            }
        }
        relations
    }

    fn add(&mut self, relations: Relations) {
        for (class, base) in relations.bases {
            self.table
                .entries
                .entry(class)
                .or_default()
                .bases
                .push(base);
        }
        for (field, class) in relations.field_classes {
            self.field_classes.entry(field).or_insert(class);
        }
        for (symbol, name) in relations.renamed {
            self.table
                .add_symbol(name.clone(), symbol, DefinitionKind::Function);
            self.renamed.insert(symbol, name);
        }
    }

    fn edges_of(&self, file: FileId) -> (Vec<Edge>, ImportCounts) {
        let source = &self.files[file as usize];
        let view = View::new(self, file);
        let mut outgoing = Outgoing::new(file);
        let mut counts = ImportCounts::default();
        for found in &self.included[&file] {
            match *found {
                Found::File(included) => {
                    counts.resolved += 1;
                    outgoing.add_import(included);
                }
                Found::External => counts.external += 1,
                Found::Unresolved => counts.unresolved += 1,
            }
        }
        for import in &source.facts.imports {
            if names_a_file(import) || import.kind == ImportKind::Binding {
                continue;
            }
            match view.imported(import) {
                Some(named) => {
                    counts.resolved += 1;
                    if let Some(symbol) = view.definition(named) {
                        outgoing.add_import(symbol.file);
                    }
                }
                None if self.seems_own(source, import) => counts.unresolved += 1,
                None => counts.external += 1,
            }
        }
        for reference in &source.facts.references {
            add_reference(&view, source.grammar, reference, &mut outgoing);
        }
        (outgoing.into_sorted(), counts)
    }

    /// Whether a name that wasn't found is in one of this repository's namespaces, under the file's own outermost.
    fn seems_own(&self, source: &File, import: &Import) -> bool {
        let name = import
            .module
            .trim_start_matches(ROOT)
            .trim_start_matches('.');
        let own = source.facts.namespaces.first().map_or("", String::as_str);
        name.split('.').next() == own.split('.').next()
            && self.table.entries.contains_key(parent(name))
    }
}

fn add_reference(
    view: &View<'_>,
    grammar: Grammar,
    reference: &Reference,
    outgoing: &mut Outgoing,
) {
    if let Some(method) = reference.path.strip_prefix('.') {
        if let Some(symbol) = view.extension_method(reference, method) {
            outgoing.add(EdgeKind::Calls, reference.from, &Target::Symbol(symbol));
        }
        return;
    }
    let (trail, is_whole) = view.follow(reference);
    let has_includes = matches!(grammar, Grammar::C | Grammar::Cpp);
    if !is_whole && (has_includes || reference.kind == ReferenceKind::Inherit) {
        return;
    }
    // A member that has no definition stands for the class that it was asked of.
    let Some(named) = trail.iter().rfind(|named| !named.entry.symbols.is_empty()) else {
        return;
    };
    // An unknown member of a namespace is some other class, and not the module that has the namespace's name.
    if !is_whole && named.entry.is_namespace {
        return;
    }
    if let Some(symbol) = view.definition(*named) {
        let target = Target::Symbol(symbol);
        match reference.kind {
            ReferenceKind::Call => outgoing.add(EdgeKind::Calls, reference.from, &target),
            ReferenceKind::Inherit => outgoing.add(EdgeKind::Inherits, reference.from, &target),
            ReferenceKind::Use => {}
        }
        // Where a whole namespace is in scope, the files that are really used are the ones imported.
        let is_method = named.entry.is_function && trail.len() > 1;
        if !has_includes && !is_method && !reference.is_on_self() {
            outgoing.add_import(symbol.file);
        }
    }
}
