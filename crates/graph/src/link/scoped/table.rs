//! Every name of one language by its full dotted name, whichever files define it.

use rustc_hash::FxHashMap;

use crate::facts::{DefinitionKind, Facts};
use crate::link::name_and_parents;
use crate::{File, FileId, SymbolId};

#[derive(Default)]
pub struct NameEntry {
    /// The first definition in each file that has one. A class may be partial or reopened.
    pub symbols: Vec<SymbolId>,
    /// The files that have a prototype or a field of this name.
    pub declared_in: Vec<FileId>,
    pub is_field: bool,
    pub is_namespace: bool,
    pub is_class: bool,
    pub is_function: bool,
    /// Full names.
    pub bases: Vec<String>,
}

#[derive(Default)]
pub struct Table<'p> {
    pub entries: FxHashMap<String, NameEntry>,
    /// By a method's own name, the extension methods that have it. None if an ordinary method has it too.
    pub extensions: FxHashMap<&'p str, Option<Vec<SymbolId>>>,
}

pub fn join(scope: &str, name: &str) -> String {
    if scope.is_empty() || name.is_empty() {
        return [scope, name].concat();
    }
    [scope, ".", name].concat()
}

pub fn parent(name: &str) -> &str {
    name.rsplit_once('.').map_or("", |(parent, _)| parent)
}

pub fn last_part(name: &str) -> &str {
    name.rsplit('.').next().unwrap_or_default()
}

pub fn full_name(facts: &Facts, index: u32) -> String {
    let definition = &facts.definitions[index as usize];
    join(facts.namespace(definition.namespace), &definition.name)
}

impl<'p> Table<'p> {
    pub fn new(files: &'p [File], members: &[FileId]) -> Self {
        let mut table = Table::default();
        for &file in members {
            table.add_file(file, &files[file as usize].facts);
        }
        table
    }

    fn add_file(&mut self, file: FileId, facts: &'p Facts) {
        for namespace in facts
            .namespaces
            .iter()
            .flat_map(|name| name_and_parents(name))
        {
            self.entries
                .entry(namespace.to_string())
                .or_default()
                .is_namespace = true;
        }
        for (definition, index) in facts.definitions.iter().zip(0..) {
            let symbol = SymbolId { file, index };
            self.add_symbol(full_name(facts, index), symbol, definition.kind);
            let same_name = self
                .extensions
                .entry(definition.own_name())
                .or_insert(Some(Vec::new()));
            match (definition.kind, &mut *same_name) {
                (DefinitionKind::Extension, Some(symbols)) => symbols.push(symbol),
                (DefinitionKind::Function, _) => *same_name = None,
                _ => {}
            }
        }
        for declaration in &facts.declarations {
            let name = join(facts.namespace(declaration.namespace), &declaration.name);
            let entry = self.entries.entry(name).or_default();
            if entry.declared_in.last() != Some(&file) {
                entry.declared_in.push(file);
            }
            entry.is_field |= declaration.type_name.is_some();
        }
    }

    pub fn add_symbol(&mut self, name: String, symbol: SymbolId, kind: DefinitionKind) {
        let entry = self.entries.entry(name).or_default();
        entry.is_class |= kind == DefinitionKind::Class;
        entry.is_function |= matches!(kind, DefinitionKind::Function | DefinitionKind::Extension);
        if let Err(place) = entry
            .symbols
            .binary_search_by_key(&symbol.file, |known| known.file)
        {
            entry.symbols.insert(place, symbol);
        }
    }
}
