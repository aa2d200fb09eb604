//! Follows a dotted name to what it means.

use rustc_hash::FxHashMap;

use super::{Languages, MAX_CANDIDATES, Named, Project, Rules, Target, Types, unique};
use crate::graph::facts::{DefinitionKind, Import, Reference, ReferenceKind, SUPER};
use crate::graph::{FileId, Grammar, SymbolId};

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
        }
    }

    fn rules(&self, file: FileId) -> &'p dyn Rules {
        self.languages.rules(self.project.file(file).grammar)
    }

    pub fn named(&mut self, file: FileId, import: &'p Import) -> Named {
        self.steps = 0;
        self.rules(file).named(self, file, import)
    }

    /// What a reference leads to. A member that can't be found stands for the type or module it was asked of.
    pub fn reference(&mut self, file: FileId, reference: &'p Reference) -> Option<Target> {
        if let Some(method) = reference.path.strip_prefix('.') {
            let Target::Symbol(symbol) = self.first_name(file, method)? else {
                return None;
            };
            return (self.project.definition(symbol).kind == DefinitionKind::Extension)
                .then_some(Target::Symbol(symbol));
        }
        let mut parts = reference.path.split('.');
        let first = parts.next()?;
        let mut target = self
            .in_enclosing_class(file, reference, first)
            .or_else(|| self.first_name(file, first))?;
        self.steps = 0;
        while let Some(part) = parts.next() {
            if let (SUPER, Target::Symbol(class)) = (part, &target) {
                return self.inherited(*class, parts.next()?).map(Target::Symbol);
            }
            match self.member(file, &target, part) {
                Some(member) => target = member,
                None if reference.kind == ReferenceKind::Inherit => return None,
                None => break,
            }
        }
        Some(target)
    }

    /// In Java and Kotlin, a class's members need no `this`.
    fn in_enclosing_class(
        &mut self,
        file: FileId,
        reference: &Reference,
        name: &str,
    ) -> Option<Target> {
        if !matches!(
            self.project.file(file).grammar,
            Grammar::Java | Grammar::Kotlin
        ) {
            return None;
        }
        let inside = self.project.definition(SymbolId {
            file,
            index: reference.from?,
        });
        let scopes =
            std::iter::successors(Some(&*inside.name), |scope| Some(scope.rsplit_once('.')?.0));
        let classes = scopes.filter_map(|scope| self.project.defined(file, scope));
        let found = classes
            .filter_map(|class| {
                self.own_member(class, name)
                    .or_else(|| self.inherited(class, name))
            })
            .next();
        // A constructor has its class's name, and must not hide the class.
        let is_constructor = |symbol: &SymbolId| {
            self.project
                .definition(*symbol)
                .owner()
                .is_some_and(|o| o.rsplit('.').next() == Some(name))
        };
        found
            .filter(|symbol| !is_constructor(symbol))
            .map(Target::Symbol)
    }

    /// What `name` means at the top of `file`, remembered.
    pub fn first_name(&mut self, file: FileId, name: &'p str) -> Option<Target> {
        if let Some(known) = self.first_names.get(&(file, name)) {
            return known.clone();
        }
        self.steps = 0;
        let found = self.visible(file, name);
        self.first_names.insert((file, name), found.clone());
        found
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
        let found = self.search_file(file, name);
        self.pending.pop();
        found
    }

    fn search_file(&mut self, file: FileId, name: &'p str) -> Option<Target> {
        let (project, rules) = (self.project, self.rules(file));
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
            let bound = imports
                .iter()
                .take(MAX_CANDIDATES)
                .filter_map(|import| self.bound_by(file, import));
            return unique(bound.collect::<Vec<_>>());
        }
        rules.implicit(self, file, name).or_else(|| {
            let offered = names.wildcards.iter().filter_map(|import| {
                let module = rules.module(self, file, import)?;
                self.member(file, &module, name)
            });
            unique(offered.collect::<Vec<_>>())
        })
    }

    /// What an import's alias stands for.
    pub fn bound_by(&mut self, file: FileId, import: &'p Import) -> Option<Target> {
        match (&*import.module, &*import.name) {
            ("", name) => self.visible(file, name),
            (_, "" | "*") => self.rules(file).module(self, file, import),
            (_, name) => {
                let module = self.rules(file).module(self, file, import)?;
                // CommonJS has no default export but the module itself.
                self.member(file, &module, name)
                    .or((name == "default").then_some(module))
            }
        }
    }

    pub fn member(&mut self, from: FileId, container: &Target, name: &'p str) -> Option<Target> {
        let declared = match container {
            Target::Module(file) => self.in_file(*file, name),
            Target::Symbol(class) => self
                .own_member(*class, name)
                .or_else(|| self.inherited(*class, name))
                .map(Target::Symbol),
            Target::Package(_) => None,
        };
        declared.or_else(|| self.rules(from).child(self.project, from, container, name))
    }

    fn own_member(&self, class: SymbolId, name: &str) -> Option<SymbolId> {
        let beside = self.project.defined(
            class.file,
            &format!("{}.{name}", self.project.definition(class).name),
        );
        beside.or_else(|| unique(self.types.distant_members.get(&(class, name))?).copied())
    }

    /// The member of the nearest ancestor that has one.
    fn inherited(&self, class: SymbolId, name: &str) -> Option<SymbolId> {
        let mut ancestors = self.types.bases.get(&class)?.clone();
        for next in 0..MAX_ANCESTORS {
            let ancestor = *ancestors.get(next)?;
            if let Some(member) = self.own_member(ancestor, name) {
                return Some(member);
            }
            ancestors.extend(self.types.bases.get(&ancestor).into_iter().flatten());
        }
        None
    }
}
