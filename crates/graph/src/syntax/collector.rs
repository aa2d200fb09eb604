//! Gathers a file's facts while its tree is walked, keeping track of scopes and local names.

use rustc_hash::{FxHashMap, FxHashSet};
use tree_sitter::{Node, Range};

use super::Grammar;
use crate::facts::{
    Declaration, Definition, DefinitionKind, Facts, Import, ImportKind, Reference, ReferenceKind,
    SUPER,
};

/// Longer text is an expression, not a name, and looking at it for each link of a chain would be quadratic.
const MAX_NAME_BYTES: usize = 300;
const MAX_SCOPES: usize = 200;
/// Of a name with its namespaces and classes, which every member repeats.
const MAX_FULL_NAME_BYTES: usize = 500;

struct Scope<'s> {
    end_byte: usize,
    /// The type whose members are declared here.
    owner: String,
    definition: Option<u32>,
    in_function: bool,
    /// Local names, with their types where those are written down.
    locals: FxHashMap<&'s str, Option<String>>,
    inline_module: Option<&'s str>,
    namespace: Option<u32>,
}

pub struct Collector<'s> {
    pub source: &'s str,
    /// Set to have a macro's body parsed as items.
    pub macro_items: Option<Range>,
    pub facts: Facts,
    scopes: Vec<Scope<'s>>,
    seen: FxHashSet<Reference>,
    /// A template whose definition is still to come.
    lead_in: Option<Range>,
    max_name_bytes: usize,
}

impl<'s> Collector<'s> {
    pub fn new(source: &'s str, grammar: Grammar) -> Self {
        Collector {
            source,
            macro_items: None,
            facts: Facts::default(),
            scopes: Vec::new(),
            seen: FxHashSet::default(),
            lead_in: None,
            // Only namespaces can make a full name grow without bound.
            max_name_bytes: if grammar.has_namespaces() {
                MAX_FULL_NAME_BYTES
            } else {
                usize::MAX
            },
        }
    }

    pub fn finish(self) -> Facts {
        self.facts
    }

    pub fn arrive_at(&mut self, byte: usize) {
        while let Some(scope) = self.scopes.last()
            && scope.end_byte <= byte
        {
            self.scopes.pop();
        }
    }

    pub fn text(&self, node: Node<'_>) -> &'s str {
        self.source.get(node.byte_range()).unwrap_or_default()
    }

    /// Empty if there is no node.
    pub fn text_or_empty(&self, node: Option<Node<'_>>) -> &'s str {
        node.map_or("", |node| self.text(node))
    }

    pub fn field(&self, node: Node<'_>, name: &str) -> &'s str {
        self.text_or_empty(node.child_by_field_name(name))
    }

    /// A node's text as a dotted name, if it is no more than that. Type arguments are dropped.
    pub fn dotted(&self, node: Node<'_>) -> Option<String> {
        let text = self.text(node);
        if text.len() > MAX_NAME_BYTES {
            return None;
        }
        dotted(text)
    }

    /// [`Collector::dotted`], in a language that also puts `separator` between a name's parts.
    pub fn dotted_with(&self, node: Node<'_>, separator: &str) -> Option<String> {
        let text = self.text(node);
        if text.len() > MAX_NAME_BYTES {
            return None;
        }
        dotted(&text.replace(separator, "."))
    }

    pub fn dotted_field(&self, node: Node<'_>, name: &str) -> Option<String> {
        self.dotted(node.child_by_field_name(name)?)
    }

    pub fn in_function(&self) -> bool {
        self.scopes.last().is_some_and(|scope| scope.in_function)
    }

    pub fn at_top(&self) -> bool {
        !self.in_function() && self.owner().is_empty()
    }

    pub fn owner(&self) -> &str {
        self.scopes.last().map_or("", |scope| &scope.owner)
    }

    pub fn inline_modules(&self) -> Vec<&'s str> {
        self.scopes
            .iter()
            .filter_map(|scope| scope.inline_module)
            .collect()
    }

    fn enclosing_definition(&self) -> Option<u32> {
        self.scopes.last()?.definition
    }

    fn open(&mut self, end_byte: usize, owner: String, definition: Option<u32>, in_function: bool) {
        if self.scopes.len() >= MAX_SCOPES {
            return;
        }
        let definition = definition.or(self.enclosing_definition());
        self.scopes.push(Scope {
            end_byte,
            owner,
            definition,
            in_function,
            locals: FxHashMap::default(),
            inline_module: None,
            namespace: self.namespace(),
        });
    }

    fn namespace(&self) -> Option<u32> {
        self.scopes.last()?.namespace
    }

    /// The own name of the definition that the walk is in.
    pub fn enclosing_name(&self) -> Option<String> {
        let definition = &self.facts.definitions[self.enclosing_definition()? as usize];
        Some(definition.own_name().to_string())
    }

    /// What follows, up to `end_byte`, is in the namespace with this full name.
    pub fn open_namespace(&mut self, end_byte: usize, name: String) {
        // One that has no end gives way to the next.
        if self
            .scopes
            .last()
            .is_some_and(|scope| scope.end_byte == usize::MAX)
        {
            self.scopes.pop();
        }
        if name.len() > MAX_FULL_NAME_BYTES || self.scopes.len() >= MAX_SCOPES || !self.at_top() {
            return;
        }
        self.open(end_byte, String::new(), None, false);
        if let Some(scope) = self.scopes.last_mut() {
            scope.namespace = Some(self.facts.namespaces.len() as u32);
        }
        self.facts.namespaces.push(name);
    }

    pub fn open_inner_namespace(&mut self, end_byte: usize, name: &str) {
        let full_name = match self.facts.namespace(self.namespace()) {
            "" => name.to_string(),
            outer => format!("{outer}.{name}"),
        };
        self.open_namespace(end_byte, full_name);
    }

    /// The first definition inside `node` starts where `node` does.
    pub fn lead_in(&mut self, node: Node<'_>) {
        if self
            .lead_in
            .is_none_or(|outer| outer.end_byte <= node.start_byte())
        {
            self.lead_in = Some(node.range());
        }
    }

    /// Code up to `end_byte`, whatever it is part of.
    pub fn open_body(&mut self, end_byte: usize) {
        self.open(end_byte, self.owner().to_string(), None, true);
    }

    /// A function without a name of its own in the file, such as a closure.
    pub fn open_function(&mut self, node: Node<'_>) {
        self.open_body(node.end_byte());
    }

    /// Members of a type that is declared elsewhere, as in Rust's `impl`.
    pub fn open_members_of(&mut self, node: Node<'_>, owner: &str) {
        self.open(node.end_byte(), owner.to_string(), None, self.in_function());
    }

    /// Declares `name` over `node`'s lines. What a function declares is local to it, and no symbol.
    pub fn define(&mut self, node: Node<'_>, name: &'s str, kind: DefinitionKind) {
        if name.is_empty() || name.len() > MAX_NAME_BYTES || self.scopes.len() >= MAX_SCOPES {
            return;
        }
        if self.in_function() {
            self.bind(name, None);
            if kind != DefinitionKind::Value {
                self.open_function(node);
            }
            return;
        }
        self.add_definition(node, name, kind);
        if kind == DefinitionKind::InlineModule
            && let Some(scope) = self.scopes.last_mut()
        {
            scope.inline_module = Some(name);
        }
    }

    /// [`Collector::define`] for a name that isn't a piece of the source, such as `List.size` for `List<T>::size`.
    pub fn define_named(&mut self, node: Node<'_>, name: &str, kind: DefinitionKind) {
        if self.in_function() || name.len() > MAX_NAME_BYTES || self.scopes.len() >= MAX_SCOPES {
            self.open_function(node);
        } else {
            self.add_definition(node, name, kind);
        }
    }

    /// A prototype, or a field of the enclosing class.
    pub fn declare(&mut self, name: &str, type_name: Option<String>) {
        if self.owner().len() + name.len() <= MAX_FULL_NAME_BYTES {
            let name = self.qualified(name);
            let namespace = self.namespace();
            self.facts.declarations.push(Declaration {
                name,
                namespace,
                type_name,
            });
        }
    }

    fn qualified(&self, name: &str) -> String {
        if self.owner().is_empty() {
            return name.to_string();
        }
        format!("{}.{name}", self.owner())
    }

    fn add_definition(&mut self, node: Node<'_>, name: &str, kind: DefinitionKind) {
        let qualified = self.qualified(name);
        if qualified.len() > self.max_name_bytes {
            return self.open_function(node);
        }
        let lead_in = self
            .lead_in
            .take()
            .filter(|outer| outer.end_byte >= node.end_byte());
        let first_line = lead_in.unwrap_or(node.range()).start_point.row + 1;
        let namespace = self.namespace();
        let end = node.end_position();
        // A node that ends at the start of a line has nothing on that line.
        let last_line = if end.column > 0 { end.row + 1 } else { end.row };
        let index = Some(self.facts.definitions.len() as u32);
        match kind {
            DefinitionKind::Class => self.open(node.end_byte(), qualified.clone(), index, false),
            DefinitionKind::Function | DefinitionKind::Extension => {
                self.open(node.end_byte(), self.owner().to_string(), index, true)
            }
            DefinitionKind::InlineModule => self.open(node.end_byte(), String::new(), None, false),
            DefinitionKind::Value => {}
        }
        self.facts.definitions.push(Definition {
            name: qualified,
            kind,
            first_line: first_line as u32,
            last_line: last_line.max(first_line) as u32,
            namespace,
        });
    }

    /// A parameter, variable or field. It hides any import or definition of that name.
    pub fn bind(&mut self, name: &'s str, type_name: Option<String>) {
        if let Some(scope) = self.scopes.last_mut()
            && scope.inline_module.is_none()
            && name.len() <= MAX_NAME_BYTES
        {
            scope.locals.insert(name, type_name);
        }
    }

    /// A field that a method sets on its object.
    pub fn bind_field(&mut self, name: &'s str, type_name: Option<String>) {
        if type_name.is_none() {
            return;
        }
        if let Some(class) = self.scopes.iter_mut().rfind(|scope| !scope.in_function) {
            class.locals.insert(name, type_name);
        }
    }

    pub fn import(&mut self, kind: ImportKind, module: &str, name: &str, alias: &str) {
        self.facts.imports.push(Import {
            module: module.into(),
            name: name.into(),
            alias: alias.into(),
            kind,
        });
    }

    fn local(&self, name: &str) -> Option<&Option<String>> {
        self.scopes
            .iter()
            .rev()
            .find_map(|scope| scope.locals.get(name))
    }

    pub fn is_local(&self, name: &str) -> bool {
        self.local(name).is_some()
    }

    pub fn type_of_local(&self, name: &str) -> Option<&str> {
        self.local(name)?.as_deref()
    }

    /// `self.field.member` as `Type.member`, if the field's type is known.
    fn through_typed_field(&self, path: &str) -> Option<String> {
        let (receiver, rest) = path.split_once('.')?;
        let (field, member) = rest.split_once('.')?;
        if field.is_empty() {
            return None;
        }
        // Python binds a field as `self.field`, and the other languages by its name alone.
        let with_receiver = &path[..receiver.len() + 1 + field.len()];
        let type_name = self
            .type_of_local(with_receiver)
            .or_else(|| self.type_of_local(field))?;
        Some(format!("{type_name}.{member}"))
    }

    /// `path` with its first name replaced by what it stands for; none if that is a value of unknown type.
    fn without_locals(&self, path: &str) -> Option<String> {
        let (first, rest) = path.find('.').map_or((path, ""), |dot| path.split_at(dot));
        if matches!(first, "self" | "this" | "Self" | "cls") && !self.owner().is_empty() {
            if let Some(typed) = self.through_typed_field(path) {
                return Some(typed);
            }
            return Some(format!("{}{rest}", self.owner()));
        }
        match self.local(first) {
            Some(Some(type_name)) if !rest.is_empty() => Some(format!("{type_name}{rest}")),
            Some(_) => None,
            None => Some(path.to_string()),
        }
    }

    pub fn refer(&mut self, kind: ReferenceKind, path: Option<String>) {
        if let Some(path) = path.and_then(|path| self.without_locals(&path)) {
            self.refer_exactly(kind, path);
        }
    }

    pub fn refer_exactly(&mut self, kind: ReferenceKind, path: String) {
        let reference = Reference {
            kind,
            path,
            from: self.enclosing_definition(),
            namespace: self.namespace(),
        };
        if self.seen.insert(reference.clone()) {
            self.facts.references.push(reference);
        }
    }

    pub fn call_on_super(&mut self, method: &str) {
        if self.owner().is_empty() {
            return;
        }
        let path = format!("{}.{SUPER}.{method}", self.owner());
        self.refer_exactly(ReferenceKind::Call, path);
    }
}

fn dotted(text: &str) -> Option<String> {
    let mut name = String::with_capacity(text.len());
    let mut angle_depth = 0u32;
    for character in text.chars() {
        match character {
            '<' => angle_depth += 1,
            '>' => angle_depth = angle_depth.checked_sub(1)?,
            _ if angle_depth > 0 || character.is_whitespace() => {}
            '?' | '!' => {}
            '.' | ':' => {
                if !name.ends_with('.') {
                    name.push('.');
                }
            }
            '_' | '$' | '#' => name.push(character),
            _ if character.is_alphanumeric() => name.push(character),
            _ => return None,
        }
    }
    let name = name.trim_matches('.');
    if name.is_empty() {
        return None;
    }
    Some(name.to_string())
}

/// Whether the last part of a dotted name is spelled like a type.
pub fn looks_like_type(name: &str) -> bool {
    let last = name.rsplit('.').next().unwrap_or_default();
    last.trim_start_matches('_').starts_with(char::is_uppercase)
}
