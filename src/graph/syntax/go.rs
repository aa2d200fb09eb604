//! Go's definitions, imports and references.

use tree_sitter::Node;

use super::collector::Collector;
use super::{Walk, children};
use crate::graph::facts::DefinitionKind::{Class, Function, Value};
use crate::graph::facts::ImportKind::Stated;
use crate::graph::facts::ReferenceKind::{Call, Inherit, Use};

pub fn visit(node: Node<'_>, c: &mut Collector<'_>) -> Walk {
    match node.kind() {
        "package_clause" => {
            c.facts.package = node
                .named_child(0)
                .map_or("", |name| c.text(name))
                .to_string()
        }
        "import_spec" => {
            let path = c.field(node, "path").trim_matches(['"', '`']);
            match c.field(node, "name") {
                "." => c.import(Stated, path, "*", ""),
                alias => c.import(Stated, path, "", alias),
            }
        }
        "function_declaration" => c.define(node, c.field(node, "name"), Function),
        "method_declaration" => {
            let receiver = node
                .child_by_field_name("receiver")
                .and_then(|list| list.named_child(0));
            c.open_members_of(
                node,
                &receiver
                    .and_then(|receiver| type_of(receiver, c))
                    .unwrap_or_default(),
            );
            c.define(node, c.field(node, "name"), Function);
        }
        "func_literal" => c.open_function(node),
        "type_spec" | "type_alias" => c.define(node, c.field(node, "name"), Class),
        "var_spec" | "const_spec" | "parameter_declaration" | "variadic_parameter_declaration" => {
            for name in node
                .children_by_field_name("name", &mut node.walk())
                .filter(Node::is_named)
            {
                if c.in_function() {
                    c.bind(c.text(name), type_of(node, c));
                } else if node.kind().ends_with("_spec") {
                    c.define(node, c.text(name), Value);
                }
            }
        }
        "short_var_declaration" | "range_clause" => {
            let value = node
                .child_by_field_name("right")
                .and_then(|values| values.named_child(0));
            let literal = value.map(|value| value.child_by_field_name("operand").unwrap_or(value));
            let type_name = literal
                .filter(|l| l.kind() == "composite_literal")
                .and_then(|literal| type_of(literal, c));
            for name in node
                .child_by_field_name("left")
                .map(children)
                .unwrap_or_default()
            {
                c.bind(c.text(name), type_name.clone());
            }
        }
        "field_declaration" if node.child_by_field_name("name").is_none() => {
            c.refer(Inherit, type_of(node, c))
        }
        "call_expression" => c.refer(Call, c.dotted_field(node, "function")),
        "selector_expression" => c.refer(Use, c.dotted(node)),
        "type_identifier" | "qualified_type" => {
            c.refer(Use, c.dotted(node));
            return Walk::Past;
        }
        _ => {}
    }
    Walk::Into
}

fn type_of(node: Node<'_>, c: &Collector<'_>) -> Option<String> {
    let mut named = node.child_by_field_name("type")?;
    while matches!(named.kind(), "pointer_type" | "generic_type") {
        named = named.named_child(0)?;
    }
    c.dotted(named)
}
