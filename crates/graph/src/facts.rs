//! What one file says, before any other file is looked at. Facts depend on content alone, so they cache.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Facts {
    /// The declared package, in Java, Kotlin and Go.
    pub package: String,
    /// The full names of the namespaces that the file opens, in C++, C#, Ruby and PHP.
    pub namespaces: Vec<String>,
    /// A definition comes before those inside it. They are in source order, but that C's macros come last.
    pub definitions: Vec<Definition>,
    pub declarations: Vec<Declaration>,
    pub imports: Vec<Import>,
    pub references: Vec<Reference>,
    /// Parsed without a syntax error. The facts of other files are those that could be saved.
    pub clean: bool,
}

impl Facts {
    /// Adds what was read before the parse. A macro that a function defines is local to it.
    pub fn add_taken_out(&mut self, mut taken_out: Facts) {
        let mut functions = self
            .definitions
            .iter()
            .filter(|known| known.kind == DefinitionKind::Function)
            .peekable();
        taken_out.definitions.retain(|new| {
            while functions
                .next_if(|function| function.last_line < new.first_line)
                .is_some()
            {}
            functions
                .peek()
                .is_none_or(|function| !function.holds(new.first_line))
        });
        self.definitions.extend(taken_out.definitions);
        self.imports.extend(taken_out.imports);
        self.references.extend(taken_out.references);
    }

    pub fn namespace(&self, position: Option<u32>) -> &str {
        position.map_or("", |position| &self.namespaces[position as usize])
    }
}

/// A prototype or a field. It is no symbol, but a name can be followed through it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Declaration {
    /// Qualified within its file.
    pub name: String,
    pub namespace: Option<u32>,
    /// A field's type, as it is written.
    pub type_name: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Definition {
    /// Qualified within its file: `Class.method`.
    pub name: String,
    pub kind: DefinitionKind,
    /// Lines from 1, both included.
    pub first_line: u32,
    pub last_line: u32,
    /// Its position in [`Facts::namespaces`].
    pub namespace: Option<u32>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum DefinitionKind {
    Class,
    Function,
    /// A Kotlin or C# function that is called on a receiver.
    Extension,
    Value,
    /// A Rust `mod` with a body, or a TypeScript namespace. Its items count as the file's own.
    InlineModule,
}

impl Definition {
    /// Whether it can be a gold symbol or a search result.
    pub fn is_symbol(&self) -> bool {
        !matches!(
            self.kind,
            DefinitionKind::Value | DefinitionKind::InlineModule
        )
    }

    pub fn own_name(&self) -> &str {
        self.name.rsplit('.').next().unwrap_or_default()
    }

    pub fn owner(&self) -> Option<&str> {
        self.name.rsplit_once('.').map(|(owner, _)| owner)
    }

    pub fn holds(&self, line: u32) -> bool {
        (self.first_line..=self.last_line).contains(&line)
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Import {
    /// The module as written, with `.` between the parts of a name.
    pub module: String,
    /// What is taken from it: a name, `*` for all, or nothing for the module itself.
    pub name: String,
    /// The name it gets here, if any.
    pub alias: String,
    pub kind: ImportKind,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum ImportKind {
    Stated,
    /// Binds a name and makes no edge, as `import a.b` does for `a`.
    Binding,
    /// Rust's `mod name;`. `module` is the file's path, less `.rs` unless an attribute gave it.
    Child,
    /// C#'s `global using`.
    ProjectWide,
    /// `module` is a path to look for beside the file first, as in `#include "a.h"`.
    NearbyFile,
    /// `module` is a path on the search path, as in `#include <a.h>`.
    LibraryFile,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Reference {
    pub kind: ReferenceKind,
    /// A dotted name, with variables of known type replaced by that type. A leading dot is an unknown receiver.
    pub path: String,
    /// The definition that it stands in.
    pub from: Option<u32>,
    pub namespace: Option<u32>,
}

impl Reference {
    pub fn is_on_self(&self) -> bool {
        self.path.starts_with(SELF) || self.path.starts_with(SUPER)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum ReferenceKind {
    Call,
    /// `owner` inherits from it.
    Inherit,
    /// A type or value named where the language needs no import for it.
    Use,
}

/// Stands for `super` in a reference: `Class.<super>.method`, or `<super>.method` where there are namespaces.
pub const SUPER: &str = "<super>";
/// Where there are namespaces, these start a name in the enclosing class, and in the outermost namespace.
pub const SELF: &str = "<self>";
pub const ROOT: &str = "<root>";
