//! From a file's bytes to its [`Facts`]. Each language is one function that looks at one node.

mod budget;
mod collector;
mod go;
mod java;
mod kotlin;
pub mod memory;
mod python;
mod rust;
mod script;

use tree_sitter::{Node, ParseOptions, ParseState, Parser, Range, Tree};

use super::facts::Facts;
use crate::record::ScoringVersion;
use crate::support::paths;
use budget::Budget;
use collector::Collector;

const MAX_MACRO_DEPTH: usize = 4;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Grammar {
    Python,
    Java,
    Kotlin,
    Rust,
    Go,
    JavaScript,
    TypeScript,
    Tsx,
}

/// Whether the walk goes on into a node's children.
#[derive(PartialEq)]
enum Walk {
    Into,
    Past,
}

impl Grammar {
    /// The graph is part of the scoring rules, so each version has its own grammars.
    pub fn of(path: &str, scoring: ScoringVersion) -> Option<Grammar> {
        let grammar = match paths::extension(path) {
            "py" | "pyi" => Grammar::Python,
            "java" => Grammar::Java,
            "kt" | "kts" => Grammar::Kotlin,
            "rs" => Grammar::Rust,
            "go" => Grammar::Go,
            "js" | "jsx" | "mjs" | "cjs" => Grammar::JavaScript,
            "ts" | "mts" | "cts" => Grammar::TypeScript,
            "tsx" => Grammar::Tsx,
            _ => return None,
        };
        Some(grammar)
    }

    fn language(self) -> tree_sitter::Language {
        let language = match self {
            Grammar::Python => tree_sitter_python::LANGUAGE,
            Grammar::Java => tree_sitter_java::LANGUAGE,
            Grammar::Kotlin => tree_sitter_kotlin_ng::LANGUAGE,
            Grammar::Rust => tree_sitter_rust::LANGUAGE,
            Grammar::Go => tree_sitter_go::LANGUAGE,
            Grammar::JavaScript => tree_sitter_javascript::LANGUAGE,
            Grammar::TypeScript => tree_sitter_typescript::LANGUAGE_TYPESCRIPT,
            Grammar::Tsx => tree_sitter_typescript::LANGUAGE_TSX,
        };
        language.into()
    }

    fn visit(self, node: Node<'_>, collector: &mut Collector<'_>) -> Walk {
        match self {
            Grammar::Python => python::visit(node, collector),
            Grammar::Java => java::visit(node, collector),
            Grammar::Kotlin => kotlin::visit(node, collector),
            Grammar::Rust => rust::visit(node, collector),
            Grammar::Go => go::visit(node, collector),
            Grammar::JavaScript | Grammar::TypeScript | Grammar::Tsx => {
                script::visit(node, collector)
            }
        }
    }

    /// The syntax tree of `source`, or of one range of it. None if it takes more than its [`Budget`].
    pub fn parse(self, source: &str, range: Option<Range>) -> Option<Tree> {
        // A used parser has memory in hand, which would make the count depend on the file before.
        let mut parser = Parser::new();
        parser.set_language(&self.language()).ok()?;
        parser.set_included_ranges(range.as_slice()).ok()?;
        let length = range.map_or(source.len(), |range| {
            range.end_byte.saturating_sub(range.start_byte)
        });
        let budget = Budget::new(length);
        let mut progress = |state: &ParseState| budget.report(state.current_byte_offset());
        let mut read = |offset: usize, _| budget.read(source.as_bytes(), offset);
        let options = ParseOptions::new().progress_callback(&mut progress);
        let tree = parser.parse_with_options(&mut read, None, Some(options));
        if budget.is_spent() {
            return None;
        }
        tree
    }

    pub fn facts(self, source: &str) -> Facts {
        // `try` is a keyword to the grammar, and was a macro until 2018.
        let source = if self == Grammar::Rust && source.contains("try!") {
            &source.replace("try!", "tri!")
        } else {
            source
        };
        let Some(tree) = self.parse(source, None) else {
            return Facts::default();
        };
        let mut collector = Collector::new(source);
        self.walk(&tree, &mut collector, 0);
        Facts {
            clean: !tree.root_node().has_error(),
            ..collector.finish()
        }
    }

    /// A loop and no recursion, so that no nesting can overflow the stack.
    fn walk(self, tree: &Tree, collector: &mut Collector<'_>, macro_depth: usize) {
        let mut cursor = tree.walk();
        loop {
            let node = cursor.node();
            let mut walk = Walk::Past;
            if node.is_named() {
                collector.arrive_at(node);
                walk = self.visit(node, collector);
            }
            if let Some(items) = collector.macro_items.take()
                && macro_depth < MAX_MACRO_DEPTH
                && let Some(inner) = self.parse(collector.source, Some(items))
                && !inner.root_node().has_error()
            {
                self.walk(&inner, collector, macro_depth + 1);
                walk = Walk::Past;
            }
            if walk == Walk::Into && cursor.goto_first_child() {
                continue;
            }
            while !cursor.goto_next_sibling() {
                if !cursor.goto_parent() {
                    return;
                }
            }
        }
    }
}

fn children(node: Node<'_>) -> Vec<Node<'_>> {
    node.named_children(&mut node.walk()).collect()
}

/// The children of the node in `field`; none if there is no such node.
fn field_children<'t>(node: Node<'t>, field: &str) -> Vec<Node<'t>> {
    node.child_by_field_name(field)
        .map(children)
        .unwrap_or_default()
}

/// The node in `field`, or else `node` itself.
fn field_or_self<'t>(node: Node<'t>, field: &str) -> Node<'t> {
    node.child_by_field_name(field).unwrap_or(node)
}

fn child_of_kind<'t>(node: Node<'t>, kinds: &[&str]) -> Option<Node<'t>> {
    node.named_children(&mut node.walk())
        .find(|child| kinds.contains(&child.kind()))
}
