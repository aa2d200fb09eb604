//! Java's definitions, imports and references.

use tree_sitter::Node;

use super::collector::{Collector, looks_like_type};
use super::{Walk, child_of_kind, children, field_children};
use crate::facts::DefinitionKind::{Class, Function};
use crate::facts::ImportKind::Stated;
use crate::facts::ReferenceKind::{Call, Inherit, Use};

const NAMES: &[&str] = &["scoped_identifier", "identifier"];

pub fn visit(node: Node<'_>, collector: &mut Collector<'_>) -> Walk {
    match node.kind() {
        "package_declaration" => {
            collector.facts.package = qualified_name(node, collector);
            return Walk::Past;
        }
        "import_declaration" => {
            let is_wildcard = child_of_kind(node, &["asterisk"]).is_some();
            import(
                &qualified_name(node, collector),
                is_wildcard,
                None,
                collector,
            );
            return Walk::Past;
        }
        "class_declaration"
        | "interface_declaration"
        | "enum_declaration"
        | "record_declaration"
        | "annotation_type_declaration" => class(node, collector),
        "method_declaration" | "constructor_declaration" | "compact_constructor_declaration" => {
            collector.define(node, collector.field(node, "name"), Function);
        }
        "lambda_expression" | "static_initializer" => collector.open_function(node),
        "superclass" | "super_interfaces" | "extends_interfaces" => {
            let bases = child_of_kind(node, &["type_list"]).unwrap_or(node);
            for base in children(bases) {
                collector.refer(Inherit, collector.dotted(base));
            }
        }
        "local_variable_declaration" => variables(node, collector),
        "formal_parameter" | "enhanced_for_statement" | "resource" => {
            collector.bind(
                collector.field(node, "name"),
                collector.dotted_field(node, "type"),
            );
        }
        "type_parameter" => {
            let name = child_of_kind(node, &["type_identifier"]);
            collector.bind(collector.text_or_empty(name), None);
        }
        "object_creation_expression" => {
            collector.refer(Call, collector.dotted_field(node, "type"));
            collector.open_function(node);
        }
        "method_invocation" => call(node, collector),
        "type_identifier" | "scoped_type_identifier" => {
            collector.refer(Use, collector.dotted(node));
            return Walk::Past;
        }
        "marker_annotation" | "annotation" => {
            collector.refer(Use, collector.dotted_field(node, "name"))
        }
        "field_access" | "method_reference" => {
            let owner = node
                .named_child(0)
                .and_then(|owner| collector.dotted(owner));
            collector.refer(Use, owner.filter(|owner| looks_like_type(owner)));
        }
        _ => {}
    }
    Walk::Into
}

/// A Java or Kotlin import.
pub fn import(path: &str, is_wildcard: bool, alias: Option<&str>, collector: &mut Collector<'_>) {
    if is_wildcard {
        collector.import(Stated, path, "*", "");
        return;
    }
    let (package, name) = path.rsplit_once('.').unwrap_or(("", path));
    collector.import(Stated, package, name, alias.unwrap_or(name));
}

fn qualified_name(node: Node<'_>, collector: &Collector<'_>) -> String {
    child_of_kind(node, NAMES)
        .and_then(|name| collector.dotted(name))
        .unwrap_or_default()
}

fn class(node: Node<'_>, collector: &mut Collector<'_>) {
    collector.define(node, collector.field(node, "name"), Class);
    // A method may use a field that is declared below it.
    for member in field_children(node, "body") {
        if member.kind() == "field_declaration" {
            variables(member, collector);
        }
    }
}

fn variables(declaration: Node<'_>, collector: &mut Collector<'_>) {
    let declared = collector
        .dotted_field(declaration, "type")
        .filter(|name| name != "var");
    for variable in declaration.children_by_field_name("declarator", &mut declaration.walk()) {
        let constructed = || collector.dotted_field(variable.child_by_field_name("value")?, "type");
        let type_name = declared.clone().or_else(constructed);
        collector.bind(collector.field(variable, "name"), type_name);
    }
}

fn call(node: Node<'_>, collector: &mut Collector<'_>) {
    let method = collector.field(node, "name");
    match node.child_by_field_name("object") {
        // Methods and variables don't share names in Java, so no local can hide this one.
        None => collector.refer_exactly(Call, method.to_string()),
        Some(object) if object.kind() == "super" => collector.call_on_super(method),
        Some(object) => {
            let path = collector
                .dotted(object)
                .map(|object| format!("{object}.{method}"));
            collector.refer(Call, path);
        }
    }
}
