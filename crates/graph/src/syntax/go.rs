//! Go's definitions, imports and references.

use tree_sitter::Node;

use super::collector::Collector;
use super::{Walk, field_children, field_or_self};
use crate::facts::DefinitionKind::{Class, Function, Value};
use crate::facts::ImportKind::Stated;
use crate::facts::ReferenceKind::{Call, Inherit, Use};

pub fn visit(node: Node<'_>, collector: &mut Collector<'_>) -> Walk {
    match node.kind() {
        "package_clause" => {
            let name = collector.text_or_empty(node.named_child(0));
            collector.facts.package = name.to_string();
        }
        "import_spec" => import(node, collector),
        "function_declaration" => collector.define(node, collector.field(node, "name"), Function),
        "method_declaration" => method(node, collector),
        "func_literal" => collector.open_function(node),
        "type_spec" | "type_alias" => collector.define(node, collector.field(node, "name"), Class),
        "var_spec" | "const_spec" | "parameter_declaration" | "variadic_parameter_declaration" => {
            declared_variables(node, collector)
        }
        "short_var_declaration" | "range_clause" => inferred_variables(node, collector),
        "field_declaration" if node.child_by_field_name("name").is_none() => {
            collector.refer(Inherit, type_of(node, collector))
        }
        "call_expression" => collector.refer(Call, collector.dotted_field(node, "function")),
        "selector_expression" => collector.refer(Use, collector.dotted(node)),
        "type_identifier" | "qualified_type" => {
            collector.refer(Use, collector.dotted(node));
            return Walk::Past;
        }
        _ => {}
    }
    Walk::Into
}

fn import(node: Node<'_>, collector: &mut Collector<'_>) {
    let path = collector.field(node, "path").trim_matches(['"', '`']);
    match collector.field(node, "name") {
        "." => collector.import(Stated, path, "*", ""),
        alias => collector.import(Stated, path, "", alias),
    }
}

fn method(node: Node<'_>, collector: &mut Collector<'_>) {
    let receiver_type = first_in_list(node, "receiver")
        .and_then(|receiver| type_of(receiver, collector))
        .unwrap_or_default();
    collector.open_members_of(node, &receiver_type);
    collector.define(node, collector.field(node, "name"), Function);
}

fn declared_variables(node: Node<'_>, collector: &mut Collector<'_>) {
    for name in node.children_by_field_name("name", &mut node.walk()) {
        if !name.is_named() {
            continue;
        }
        if collector.in_function() {
            collector.bind(collector.text(name), type_of(node, collector));
        } else if node.kind().ends_with("_spec") {
            collector.define(node, collector.text(name), Value);
        }
    }
}

fn inferred_variables(node: Node<'_>, collector: &mut Collector<'_>) {
    let type_name = first_in_list(node, "right").and_then(|value| literal_type(value, collector));
    for name in field_children(node, "left") {
        collector.bind(collector.text(name), type_name.clone());
    }
}

fn first_in_list<'t>(node: Node<'t>, field: &str) -> Option<Node<'t>> {
    node.child_by_field_name(field)?.named_child(0)
}

/// The type of `Type{..}` or `&Type{..}`.
fn literal_type(value: Node<'_>, collector: &Collector<'_>) -> Option<String> {
    let literal = field_or_self(value, "operand");
    if literal.kind() != "composite_literal" {
        return None;
    }
    type_of(literal, collector)
}

fn type_of(node: Node<'_>, collector: &Collector<'_>) -> Option<String> {
    let mut named = node.child_by_field_name("type")?;
    while matches!(named.kind(), "pointer_type" | "generic_type") {
        named = named.named_child(0)?;
    }
    collector.dotted(named)
}
