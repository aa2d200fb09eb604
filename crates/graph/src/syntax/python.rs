//! Python's definitions, imports and references.

use tree_sitter::Node;

use super::collector::{Collector, looks_like_type};
use super::{Walk, child_of_kind, children, field_children, field_or_self};
use crate::facts::DefinitionKind::{Class, Function, Value};
use crate::facts::ImportKind::{Binding, Stated};
use crate::facts::ReferenceKind::{Call, Inherit};

pub fn visit(node: Node<'_>, collector: &mut Collector<'_>) -> Walk {
    match node.kind() {
        "string" | "comment" | "identifier" => return Walk::Past,
        "argument_list"
        | "parameters"
        | "attribute"
        | "subscript"
        | "list"
        | "tuple"
        | "dictionary"
        | "keyword_argument"
        | "pair"
        | "binary_operator"
        | "comparison_operator"
        | "return_statement"
            if is_without_calls(collector.text(node)) =>
        {
            return Walk::Past;
        }
        "call" => call(node, collector),
        "assignment" => assignment(node, collector),
        "function_definition" | "class_definition" => definition(node, collector),
        "decorator" => {
            let name = node.named_child(0).and_then(|name| collector.dotted(name));
            collector.refer(Call, name);
        }
        "lambda" => {
            collector.open_function(node);
            parameters(node, collector);
        }
        "for_statement" | "for_in_clause" if collector.in_function() => {
            collector.bind(collector.field(node, "left"), None)
        }
        "as_pattern_target" if collector.in_function() => {
            collector.bind(collector.text(node), None)
        }
        "import_statement" | "import_from_statement" => {
            import(node, collector);
            return Walk::Past;
        }
        _ => {}
    }
    Walk::Into
}

/// Most of a tree is expressions that call nothing, and their text shows that sooner than a walk would.
fn is_without_calls(expression: &str) -> bool {
    // Reading a long one again at each level of its nesting would be quadratic.
    if expression.len() > 2000 {
        return false;
    }
    // A bracket at the very start opens a group or a list of arguments, and calls nothing.
    let after_first = expression.as_bytes().get(1..).unwrap_or_default();
    !after_first.contains(&b'(')
}

fn definition(node: Node<'_>, collector: &mut Collector<'_>) {
    let kind = if node.kind() == "class_definition" {
        Class
    } else {
        Function
    };
    let index = collector.facts.definitions.len();
    collector.define(node, collector.field(node, "name"), kind);
    // A decorator belongs to what it decorates. Looking for a parent is slow, so the text is asked first.
    if may_follow_decorator(node, collector.source)
        && let Some(defined) = collector.facts.definitions.get_mut(index)
        && let Some(parent) = node.parent()
        && parent.kind() == "decorated_definition"
    {
        defined.first_line = parent.start_position().row as u32 + 1;
    }
    parameters(node, collector);
    for base in field_children(node, "superclasses") {
        let class = if base.kind() == "subscript" {
            field_or_self(base, "value")
        } else {
            base
        };
        collector.refer(Inherit, collector.dotted(class));
    }
}

fn may_follow_decorator(node: Node<'_>, source: &str) -> bool {
    let before = source.get(..node.start_byte()).unwrap_or_default();
    let line_above = before.trim_end().rsplit('\n').next().unwrap_or_default();
    line_above.trim_start().starts_with('@') || line_above.ends_with(')')
}

fn parameters(function: Node<'_>, collector: &mut Collector<'_>) {
    for parameter in field_children(function, "parameters") {
        let name = collector.text(parameter.named_child(0).unwrap_or(parameter));
        let type_name = collector.dotted_field(parameter, "type");
        collector.bind(name.trim_start_matches('*'), type_name);
    }
}

fn assignment(node: Node<'_>, collector: &mut Collector<'_>) {
    let Some(target) = node.child_by_field_name("left") else {
        return;
    };
    match target.kind() {
        "identifier" if collector.in_function() => {
            collector.bind(collector.text(target), assigned_type(node, collector))
        }
        "identifier" if collector.at_top() => collector.define(node, collector.text(target), Value),
        "attribute" if collector.text(target).starts_with("self.") => {
            collector.bind_field(collector.text(target), assigned_type(node, collector))
        }
        "pattern_list" if collector.in_function() => {
            for name in children(target) {
                collector.bind(collector.text(name), None);
            }
        }
        _ => {}
    }
}

/// The type in `name: Type = ..` or `name = Type(..)`.
fn assigned_type(assignment: Node<'_>, collector: &Collector<'_>) -> Option<String> {
    if let Some(annotated) = collector.dotted_field(assignment, "type") {
        return Some(annotated);
    }
    let value = assignment.child_by_field_name("right")?;
    if value.kind() != "call" {
        return None;
    }
    collector
        .dotted_field(value, "function")
        .filter(|name| looks_like_type(name))
}

fn call(node: Node<'_>, collector: &mut Collector<'_>) {
    let Some(function) = node.child_by_field_name("function") else {
        return;
    };
    if collector.text(function).starts_with("super(") && function.kind() == "attribute" {
        collector.call_on_super(collector.field(function, "attribute"));
    } else {
        collector.refer(Call, collector.dotted(function));
    }
}

fn import(node: Node<'_>, collector: &mut Collector<'_>) {
    let from: String = collector
        .field(node, "module_name")
        .split_whitespace()
        .collect();
    if child_of_kind(node, &["wildcard_import"]).is_some() {
        collector.import(Stated, &from, "*", "");
        return;
    }
    for item in node.children_by_field_name("name", &mut node.walk()) {
        let Some(name) = collector.dotted(field_or_self(item, "name")) else {
            continue;
        };
        let top = name.split('.').next().unwrap_or_default();
        match (from.as_str(), collector.field(item, "alias")) {
            ("", "") => {
                collector.import(Stated, &name, "", "");
                collector.import(Binding, top, "", top);
            }
            ("", alias) => collector.import(Stated, &name, "", alias),
            (from, "") => collector.import(Stated, from, &name, &name),
            (from, alias) => collector.import(Stated, from, &name, alias),
        }
    }
}
