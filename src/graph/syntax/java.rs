//! Java's definitions, imports and references.

use tree_sitter::Node;

use super::collector::{Collector, looks_like_type};
use super::{Walk, child_of_kind, children};
use crate::graph::facts::DefinitionKind::{Class, Function};
use crate::graph::facts::ImportKind::Stated;
use crate::graph::facts::ReferenceKind::{Call, Inherit, Use};

const NAMES: &[&str] = &["scoped_identifier", "identifier"];

pub fn visit(node: Node<'_>, c: &mut Collector<'_>) -> Walk {
    match node.kind() {
        "package_declaration" => {
            c.facts.package = child_of_kind(node, NAMES)
                .and_then(|name| c.dotted(name))
                .unwrap_or_default();
            return Walk::Past;
        }
        "import_declaration" => {
            let path = child_of_kind(node, NAMES)
                .and_then(|name| c.dotted(name))
                .unwrap_or_default();
            import(&path, child_of_kind(node, &["asterisk"]).is_some(), None, c);
            return Walk::Past;
        }
        "class_declaration"
        | "interface_declaration"
        | "enum_declaration"
        | "record_declaration"
        | "annotation_type_declaration" => {
            c.define(node, c.field(node, "name"), Class);
            // A method may use a field that is declared below it.
            let members = node
                .child_by_field_name("body")
                .map(children)
                .unwrap_or_default();
            members
                .into_iter()
                .filter(|member| member.kind() == "field_declaration")
                .for_each(|f| variables(f, c));
        }
        "method_declaration" | "constructor_declaration" | "compact_constructor_declaration" => {
            c.define(node, c.field(node, "name"), Function);
        }
        "lambda_expression" | "static_initializer" => c.open_function(node),
        "superclass" | "super_interfaces" | "extends_interfaces" => {
            for base in children(child_of_kind(node, &["type_list"]).unwrap_or(node)) {
                c.refer(Inherit, c.dotted(base));
            }
        }
        "local_variable_declaration" => variables(node, c),
        "formal_parameter" | "enhanced_for_statement" | "resource" => {
            c.bind(c.field(node, "name"), c.dotted_field(node, "type"));
        }
        "type_parameter" => c.bind(
            child_of_kind(node, &["type_identifier"]).map_or("", |name| c.text(name)),
            None,
        ),
        "object_creation_expression" => {
            c.refer(Call, c.dotted_field(node, "type"));
            c.open_function(node);
        }
        "method_invocation" => call(node, c),
        "type_identifier" | "scoped_type_identifier" => {
            c.refer(Use, c.dotted(node));
            return Walk::Past;
        }
        "marker_annotation" | "annotation" => c.refer(Use, c.dotted_field(node, "name")),
        "field_access" | "method_reference" => {
            let owner = node.named_child(0).and_then(|owner| c.dotted(owner));
            c.refer(Use, owner.filter(|owner| looks_like_type(owner)));
        }
        _ => {}
    }
    Walk::Into
}

/// A Java or Kotlin import.
pub fn import(path: &str, is_wildcard: bool, alias: Option<&str>, c: &mut Collector<'_>) {
    match path.rsplit_once('.').unwrap_or(("", path)) {
        _ if is_wildcard => c.import(Stated, path, "*", ""),
        (package, name) => c.import(Stated, package, name, alias.unwrap_or(name)),
    }
}

fn variables(declaration: Node<'_>, c: &mut Collector<'_>) {
    let declared = c
        .dotted_field(declaration, "type")
        .filter(|name| name != "var");
    for variable in declaration.children_by_field_name("declarator", &mut declaration.walk()) {
        let constructed = || c.dotted_field(variable.child_by_field_name("value")?, "type");
        let type_name = declared.clone().or_else(constructed);
        c.bind(c.field(variable, "name"), type_name);
    }
}

fn call(node: Node<'_>, c: &mut Collector<'_>) {
    let method = c.field(node, "name");
    match node.child_by_field_name("object") {
        // Methods and variables don't share names in Java, so no local can hide this one.
        None => c.refer_exactly(Call, method.to_string()),
        Some(object) if object.kind() == "super" => c.call_on_super(method),
        Some(object) => c.refer(
            Call,
            c.dotted(object).map(|object| format!("{object}.{method}")),
        ),
    }
}
