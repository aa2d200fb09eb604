//! Follows a dotted name to what it means.

use std::cell::RefCell;

use rustc_hash::FxHashMap;

use super::{
    Languages, MAX_CANDIDATES, Project, Resolution, Rules, Target, Types, name_and_parents, unique,
};
use crate::facts::{DefinitionKind, Import, Reference, ReferenceKind, SUPER};
use crate::{FileId, SymbolId};

/// Modules that import everything from each other have more paths between them than can be walked.
const MAX_STEPS: usize = 1000;
const MAX_DEPTH: usize = 24;
const MAX_ANCESTORS: usize = 64;

pub struct Lookup<'p> {
    pub project: &'p Project<'p>,
    languages: &'p Languages,
    types: &'p Types<'p>,
    /// The look-ups under way, which a cycle of imports would enter again.
    pending: Vec<(FileId, &'p str)>,
    steps: usize,
    first_names: FxHashMap<(FileId, &'p str), Option<Target>>,
    /// Saves an allocation for each member that is looked for.
    buffer: RefCell<String>,
}

impl<'p> Lookup<'p> {
    pub fn new(project: &'p Project<'p>, languages: &'p Languages, types: &'p Types<'p>) -> Self {
        Lookup {
            project,
            languages,
            types,
            pending: Vec::new(),
            steps: 0,
            first_names: FxHashMap::default(),
            buffer: RefCell::default(),
        }
    }

    fn rules(&self, file: FileId) -> &'p dyn Rules {
        self.languages.rules(self.project.file(file).grammar)
    }

    pub fn resolve_import(&mut self, file: FileId, import: &'p Import) -> Resolution {
        self.steps = 0;
        self.rules(file).resolve_import(self, file, import)
    }

    /// What a reference leads to. A member that can't be found stands for the type or module it was asked of.
    pub fn reference(&mut self, file: FileId, reference: &'p Reference) -> Option<Target> {
        if let Some(method) = reference.path.strip_prefix('.') {
            return self.extension_function(file, method);
        }
        let mut parts = reference.path.split('.');
        let first = parts.next()?;
        let mut target = self
            .in_enclosing_class(file, reference, first)
            .or_else(|| self.first_name(file, first))?;
        self.steps = 0;
        while let Some(part) = parts.next() {
            if part == SUPER
                && let Target::Symbol(class) = target
            {
                return self.inherited(class, parts.next()?).map(Target::Symbol);
            }
            match self.member(file, &target, part) {
                Some(member) => target = member,
                None if reference.kind == ReferenceKind::Inherit => return None,
                None => break,
            }
        }
        Some(target)
    }

    /// On a receiver of unknown type, only an extension function can be told by its name.
    fn extension_function(&mut self, file: FileId, name: &'p str) -> Option<Target> {
        let Target::Symbol(symbol) = self.first_name(file, name)? else {
            return None;
        };
        if self.project.definition(symbol).kind != DefinitionKind::Extension {
            return None;
        }
        Some(Target::Symbol(symbol))
    }

    /// In Java and Kotlin, a class's members need no `this`.
    fn in_enclosing_class(
        &self,
        file: FileId,
        reference: &Reference,
        name: &str,
    ) -> Option<Target> {
        let grammar = self.project.file(file).grammar;
        if !grammar.is_jvm() {
            return None;
        }
        let index = reference.from?;
        let enclosing = self.project.definition(SymbolId { file, index });
        let member = name_and_parents(&enclosing.name)
            .filter_map(|scope| self.project.defined(file, scope))
            .find_map(|class| self.class_member(class, name))?;
        // A constructor has its class's name, and must not hide the class.
        let owner = self.project.definition(member).owner();
        let is_constructor = owner.is_some_and(|owner| owner.rsplit('.').next() == Some(name));
        if is_constructor {
            return None;
        }
        Some(Target::Symbol(member))
    }

    /// What `name` means at the top of `file`, remembered.
    pub fn first_name(&mut self, file: FileId, name: &'p str) -> Option<Target> {
        if let Some(known) = self.first_names.get(&(file, name)) {
            return known.clone();
        }
        self.steps = 0;
        let target = self.visible(file, name);
        self.first_names.insert((file, name), target.clone());
        target
    }

    pub fn visible(&mut self, file: FileId, name: &'p str) -> Option<Target> {
        self.in_file(file, name)
            .or_else(|| self.rules(file).global(self.project, file, name))
    }

    fn in_file(&mut self, file: FileId, name: &'p str) -> Option<Target> {
        self.steps += 1;
        if self.steps > MAX_STEPS
            || self.pending.len() > MAX_DEPTH
            || self.pending.contains(&(file, name))
        {
            return None;
        }
        self.pending.push((file, name));
        let target = self.search_file(file, name);
        self.pending.pop();
        target
    }

    fn search_file(&mut self, file: FileId, name: &'p str) -> Option<Target> {
        let project = self.project;
        let names = &project.names[file as usize];
        let imports = names.imported.get(name);
        if let Some(symbol) = project.defined(file, name) {
            match project.definition(symbol).kind {
                DefinitionKind::InlineModule => return Some(Target::Module(file)),
                // `x = None` under `except ImportError` is a stand-in for the import.
                DefinitionKind::Value if imports.is_some() => {}
                _ => return Some(Target::Symbol(symbol)),
            }
        }
        if let Some(imports) = imports {
            let candidates: Vec<Target> = imports
                .iter()
                .take(MAX_CANDIDATES)
                .filter_map(|import| self.bound_by(file, import))
                .collect();
            return unique(candidates);
        }
        if let Some(target) = self.rules(file).implicit(self, file, name) {
            return Some(target);
        }
        self.through_wildcards(file, name)
    }

    fn through_wildcards(&mut self, file: FileId, name: &'p str) -> Option<Target> {
        let project = self.project;
        let rules = self.rules(file);
        let mut candidates = Vec::new();
        for import in &project.names[file as usize].wildcards {
            if let Some(module) = rules.module(self, file, import)
                && let Some(member) = self.member(file, &module, name)
            {
                candidates.push(member);
            }
        }
        unique(candidates)
    }

    /// What an import's alias stands for.
    pub fn bound_by(&mut self, file: FileId, import: &'p Import) -> Option<Target> {
        let name = import.name.as_str();
        if import.module.is_empty() {
            return self.visible(file, name);
        }
        let module = self.rules(file).module(self, file, import)?;
        if matches!(name, "" | "*") {
            return Some(module);
        }
        match self.member(file, &module, name) {
            // CommonJS has no default export but the module itself.
            None if name == "default" => Some(module),
            member => member,
        }
    }

    pub fn member(&mut self, from: FileId, container: &Target, name: &'p str) -> Option<Target> {
        let declared = match container {
            Target::Module(file) => self.in_file(*file, name),
            Target::Symbol(class) => self.class_member(*class, name).map(Target::Symbol),
            Target::Package(_) => None,
        };
        declared.or_else(|| self.rules(from).child(self.project, from, container, name))
    }

    fn class_member(&self, class: SymbolId, name: &str) -> Option<SymbolId> {
        self.own_member(class, name)
            .or_else(|| self.inherited(class, name))
    }

    fn own_member(&self, class: SymbolId, name: &str) -> Option<SymbolId> {
        let mut qualified = self.buffer.borrow_mut();
        qualified.clear();
        qualified.extend([&self.project.definition(class).name, ".", name]);
        if let Some(member) = self.project.defined(class.file, &qualified) {
            return Some(member);
        }
        let distant = self.types.distant_members.get(&(class, name))?;
        unique(distant).copied()
    }

    /// The member of the nearest ancestor that has one.
    fn inherited(&self, class: SymbolId, name: &str) -> Option<SymbolId> {
        let mut ancestors = Vec::with_capacity(MAX_ANCESTORS);
        ancestors.extend_from_slice(self.types.bases.get(&class)?);
        for next in 0..MAX_ANCESTORS {
            let ancestor = *ancestors.get(next)?;
            if let Some(member) = self.own_member(ancestor, name) {
                return Some(member);
            }
            if let Some(bases) = self.types.bases.get(&ancestor) {
                ancestors.extend(bases);
            }
        }
        None
    }
}
