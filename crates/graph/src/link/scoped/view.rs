//! Follows a name as one file sees it: through its classes, namespaces, imports and includes.

use std::cell::OnceCell;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Language;
use super::table::{NameEntry, full_name, join, last_part, parent};
use crate::facts::{DefinitionKind, Import, ROOT, Reference, ReferenceKind, SELF, SUPER};
use crate::link::files::shared_folders;
use crate::link::{MAX_CANDIDATES, name_and_parents, unique};
use crate::{File, FileId, Grammar, SymbolId};
use locarena_base::paths;

const MAX_ANCESTORS: usize = 64;
/// These keep linking linear. Real files stay far below them.
const MAX_WILDCARDS: usize = 200;
const MAX_INCLUDED: usize = 4000;
const MAX_DEFINERS: usize = 256;
/// Projects reopen these to add a method, which makes no user of a string depend on that file.
const RUBY_CORE: &[&str] = &[
    "Array",
    "BasicObject",
    "Class",
    "Comparable",
    "Date",
    "DateTime",
    "Dir",
    "Enumerable",
    "Exception",
    "File",
    "Float",
    "Hash",
    "IO",
    "Integer",
    "Kernel",
    "Module",
    "NilClass",
    "Numeric",
    "Object",
    "Pathname",
    "Proc",
    "Process",
    "Range",
    "Regexp",
    "Set",
    "String",
    "Struct",
    "Symbol",
    "Thread",
    "Time",
];

/// A full name, with what the table has under it.
#[derive(Clone, Copy)]
pub struct Named<'t> {
    pub name: &'t str,
    pub entry: &'t NameEntry,
}

impl PartialEq for Named<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

/// What the first part of a name may be.
#[derive(Clone, Copy, PartialEq)]
pub enum Wanted {
    Anything,
    /// A class or a namespace, which a field or a method of the same name doesn't hide.
    Container,
}

pub struct View<'t> {
    language: &'t Language<'t>,
    file: FileId,
    source: &'t File,
    aliases: FxHashMap<&'t str, &'t Import>,
    wildcards: Vec<Named<'t>>,
    /// In C and C++, the file and all that it includes, however indirectly.
    included: OnceCell<FxHashSet<FileId>>,
}

impl<'t> View<'t> {
    pub fn new(language: &'t Language<'t>, file: FileId) -> Self {
        let mut view = View {
            language,
            file,
            source: &language.files[file as usize],
            aliases: FxHashMap::default(),
            wildcards: Vec::new(),
            included: OnceCell::new(),
        };
        for import in language.imports_in_force(file) {
            if !import.alias.is_empty() {
                view.aliases.insert(&import.alias, import);
            } else if import.name == "*"
                && view.wildcards.len() < MAX_WILDCARDS
                && let Some(container) = view.imported(import)
                && !view.wildcards.contains(&container)
            {
                view.wildcards.push(container);
            }
        }
        view
    }

    fn needs_includes(&self) -> bool {
        matches!(self.source.grammar, Grammar::C | Grammar::Cpp)
    }

    fn includes(&self, file: FileId) -> bool {
        let included = self
            .included
            .get_or_init(|| self.language.reached_from(self.file, MAX_INCLUDED));
        included.contains(&file)
    }

    fn own_definition(&self, entry: &NameEntry) -> Option<SymbolId> {
        let place = entry
            .symbols
            .binary_search_by_key(&self.file, |symbol| symbol.file);
        Some(entry.symbols[place.ok()?])
    }

    /// In C and C++ a name must have been declared, or a call to the system's `read` would go to any file's.
    fn get(&self, name: &str) -> Option<Named<'t>> {
        let (name, entry) = self.language.table.entries.get_key_value(name)?;
        let definers = entry.symbols.iter().map(|symbol| symbol.file);
        let mut files = entry
            .declared_in
            .iter()
            .copied()
            .chain(definers)
            .take(MAX_DEFINERS);
        let is_visible = !self.needs_includes()
            || entry.is_namespace
            || self.own_definition(entry).is_some()
            || files.any(|file| self.includes(file));
        is_visible.then_some(Named { name, entry })
    }

    /// What an import names. It may be written from within the file's namespace.
    pub fn imported(&self, import: &Import) -> Option<Named<'t>> {
        if let Some(absolute) = import.module.strip_prefix(ROOT) {
            return self.get(absolute.trim_start_matches('.'));
        }
        let namespace = self
            .source
            .facts
            .namespaces
            .last()
            .map_or("", String::as_str);
        self.get(&import.module).or_else(|| {
            name_and_parents(namespace).find_map(|scope| self.get(&join(scope, &import.module)))
        })
    }

    fn member(&self, container: &str, name: &str) -> Option<Named<'t>> {
        self.get(&join(container, name))
            .or_else(|| self.inherited(container, name))
    }

    /// The member of the nearest ancestor that has one.
    fn inherited(&self, class: &str, name: &str) -> Option<Named<'t>> {
        let entries = &self.language.table.entries;
        let bases_of = |class: &str| {
            entries
                .get(class)
                .into_iter()
                .flat_map(|entry| &entry.bases)
                .take(MAX_ANCESTORS)
        };
        let mut ancestors: Vec<&String> = bases_of(class).collect();
        for next in 0..MAX_ANCESTORS {
            let ancestor = *ancestors.get(next)?;
            if let Some(member) = self.get(&join(ancestor, name)) {
                return Some(member);
            }
            ancestors.extend(bases_of(ancestor));
        }
        None
    }

    /// What `name` means where it stands alone in `scope`.
    pub fn visible(&self, scope: &str, name: &str, wanted: Wanted) -> Option<Named<'t>> {
        if let Some(import) = self.aliases.get(name) {
            return self.imported(import);
        }
        let fits = |found: &Named<'t>| {
            let is_container = found.entry.is_class || found.entry.is_namespace;
            // A constructor has its class's name, and must not hide the class.
            let is_constructor = last_part(parent(found.name)) == name;
            let is_constant = self.source.grammar == Grammar::Ruby && !found.entry.is_function;
            is_container || is_constant || (wanted == Wanted::Anything && !is_constructor)
        };
        if self.source.grammar == Grammar::Php {
            return self.visible_in_php(scope, name, wanted);
        }
        let mut scopes = name_and_parents(scope).chain([""]);
        if let Some(found) = scopes.find_map(|scope| self.member(scope, name).filter(fits)) {
            return Some(found);
        }
        let imported = self
            .wildcards
            .iter()
            .filter_map(|container| self.get(&join(container.name, name)));
        unique(imported.filter(fits))
    }

    /// PHP looks in the file's namespace alone, and for a function also at the top.
    fn visible_in_php(&self, scope: &str, name: &str, wanted: Wanted) -> Option<Named<'t>> {
        let namespaces = &self.source.facts.namespaces;
        let is_own = |outer: &&str| {
            namespaces
                .iter()
                .take(MAX_WILDCARDS)
                .any(|own| own == outer)
        };
        let namespace = name_and_parents(scope).find(is_own).unwrap_or_default();
        let global_function = || {
            self.get(name)
                .filter(|found| wanted == Wanted::Anything && found.entry.is_function)
        };
        self.get(&join(namespace, name)).or_else(global_function)
    }

    /// The full names of the scope that a reference stands in, and of the class around it.
    fn place_of(&self, reference: &Reference) -> (String, String) {
        let facts = &self.source.facts;
        let Some(index) = reference.from else {
            let namespace = facts.namespace(reference.namespace);
            return (namespace.to_string(), namespace.to_string());
        };
        let name = self.language.full_name(SymbolId {
            file: self.file,
            index,
        });
        let is_class = facts.definitions[index as usize].kind == DefinitionKind::Class;
        let class = if is_class { &name } else { parent(&name) }.to_string();
        // A class's bases are named from outside it.
        if reference.kind == ReferenceKind::Inherit && self.source.grammar != Grammar::Ruby {
            return (parent(&name).to_string(), class);
        }
        (class.clone(), class)
    }

    /// What each part of a reference means, as far as it can be followed, and whether that was to its end.
    pub fn follow(&self, reference: &Reference) -> (Vec<Named<'t>>, bool) {
        let (scope, class) = self.place_of(reference);
        let mut parts = reference.path.split('.');
        let wanted = match reference.kind {
            ReferenceKind::Call => Wanted::Anything,
            _ => Wanted::Container,
        };
        let mut first = self.start(&mut parts, &scope, &class, wanted);
        // In Ruby's `class Error < Error`, the base is an outer one.
        if reference.kind == ReferenceKind::Inherit
            && first.is_some_and(|first| first.name == class)
        {
            parts = reference.path.split('.');
            let outer = self.start(&mut parts, parent(parent(&class)), &class, wanted);
            first = outer.or(first);
        }
        let Some(mut current) = first else {
            return (Vec::new(), false);
        };
        let mut trail = vec![current];
        for part in parts {
            if current.entry.is_field && !current.entry.is_class {
                let Some(class) = self.type_of(current) else {
                    return (trail, false);
                };
                current = class;
                trail.push(class);
            }
            let Some(member) = self.member(current.name, part) else {
                return (trail, false);
            };
            current = member;
            trail.push(member);
        }
        (trail, true)
    }

    fn start<'r>(
        &self,
        parts: &mut impl Iterator<Item = &'r str>,
        scope: &str,
        class: &str,
        wanted: Wanted,
    ) -> Option<Named<'t>> {
        match parts.next()? {
            ROOT => self.get(parts.next()?),
            SUPER => self.inherited(class, parts.next()?),
            // Outside a class, Ruby's `self` is anything that a block is run on.
            SELF if class.is_empty() => {
                let function = self.get(parts.next()?)?;
                self.own_definition(function.entry).map(|_| function)
            }
            SELF => self.member(class, parts.next()?),
            name => self.visible(scope, name, wanted),
        }
    }

    fn type_of(&self, field: Named<'t>) -> Option<Named<'t>> {
        let class = self.language.field_classes.get(field.name)?;
        self.get(class)
    }

    /// The class or namespace that a dotted name means in `scope`.
    pub fn container(&self, scope: &str, dotted: &str) -> Option<Named<'t>> {
        let mut parts = dotted.split('.');
        let first = self.start(&mut parts, scope, scope, Wanted::Container)?;
        parts.try_fold(first, |outer, part| self.member(outer.name, part))
    }

    /// The one definition that a name means here, of those that have it.
    pub fn definition(&self, named: Named<'t>) -> Option<SymbolId> {
        let symbols = &named.entry.symbols;
        if let Some(own) = self.own_definition(named.entry) {
            return Some(own);
        }
        if symbols.len() > MAX_DEFINERS
            || (self.source.grammar == Grammar::Ruby && RUBY_CORE.contains(&named.name))
        {
            return None;
        }
        let path = |symbol: &SymbolId| &self.language.files[symbol.file as usize].path;
        let mut candidates = symbols.clone();
        if self.needs_includes() {
            keep_if_any(&mut candidates, |symbol| self.includes(symbol.file));
        } else if named.entry.is_class {
            // A class that is partial or reopened is at home in the file that is named after it.
            let class = last_part(named.name);
            let is_home = |symbol: &SymbolId| {
                paths::stem(path(symbol))
                    .replace('_', "")
                    .eq_ignore_ascii_case(class)
            };
            if named.entry.is_namespace && !candidates.iter().any(is_home) {
                return None;
            }
            keep_if_any(&mut candidates, is_home);
        }
        if candidates.len() > MAX_CANDIDATES {
            return None;
        }
        // Each platform or program has its own, in its own folder.
        let nearness = |symbol: &SymbolId| shared_folders(&self.source.path, path(symbol));
        let most = candidates.iter().map(nearness).max();
        unique(
            candidates
                .into_iter()
                .filter(|symbol| Some(nearness(symbol)) == most),
        )
    }

    /// On a receiver of unknown type, only an extension method can be told by its name.
    pub fn extension_method(&self, reference: &Reference, name: &str) -> Option<SymbolId> {
        let symbols = self.language.table.extensions.get(name)?.as_ref()?;
        if symbols.len() > MAX_DEFINERS {
            return None;
        }
        let own = self.source.facts.namespace(reference.namespace);
        let mut in_scope = symbols.iter().filter(|symbol| {
            let method = full_name(
                &self.language.files[symbol.file as usize].facts,
                symbol.index,
            );
            let namespace = parent(parent(&method));
            name_and_parents(own)
                .chain([""])
                .any(|outer| outer == namespace)
                || self.wildcards.iter().any(|used| used.name == namespace)
        });
        let first = *in_scope.next()?;
        in_scope
            .all(|other| other.file == first.file)
            .then_some(first)
    }
}

fn keep_if_any(candidates: &mut Vec<SymbolId>, is_preferred: impl Fn(&SymbolId) -> bool) {
    if candidates.iter().any(&is_preferred) {
        candidates.retain(is_preferred);
    }
}
