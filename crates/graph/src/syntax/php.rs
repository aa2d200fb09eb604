//! PHP's definitions, imports and references.

use tree_sitter::Node;

use super::collector::Collector;
use super::{Walk, child_of_kind, children, field_or_self};
use crate::facts::DefinitionKind::{Class, Function};
use crate::facts::ImportKind::{LibraryFile, NearbyFile, Stated};
use crate::facts::ReferenceKind::{Call, Inherit, Use};
use crate::facts::{ROOT, SELF, SUPER};
use locarena_base::text::pattern;

pub fn visit(node: Node<'_>, collector: &mut Collector<'_>) -> Walk {
    match node.kind() {
        "namespace_definition" => {
            let end_byte = node
                .child_by_field_name("body")
                .map_or(usize::MAX, |body| body.end_byte());
            let name = node
                .child_by_field_name("name")
                .and_then(|name| dotted(name, collector));
            collector.open_namespace(end_byte, name.unwrap_or_default());
        }
        "namespace_use_declaration" => {
            imports(node, collector);
            return Walk::Past;
        }
        "require_expression"
        | "require_once_expression"
        | "include_expression"
        | "include_once_expression" => require(node, collector),
        "class_declaration"
        | "interface_declaration"
        | "trait_declaration"
        | "enum_declaration" => collector.define(node, collector.field(node, "name"), Class),
        "function_definition" | "method_declaration" => {
            collector.define(node, collector.field(node, "name"), Function)
        }
        "anonymous_function" | "arrow_function" | "anonymous_class" => {
            collector.open_function(node)
        }
        "base_clause" | "class_interface_clause" | "use_declaration" => {
            // What an anonymous class extends is no base of the class around it.
            let kind = if collector.in_function() {
                Use
            } else {
                Inherit
            };
            for base in children(node) {
                collector.refer(kind, path(base, collector));
            }
        }
        "property_declaration" => {
            for property in children(node) {
                if property.kind() == "property_element" {
                    collector.declare(collector.field(property, "name"), type_of(node, collector));
                }
            }
        }
        "simple_parameter" | "property_promotion_parameter" => {
            let name = collector.field(node, "name");
            collector.bind(name, type_of(node, collector));
            if node.kind() != "simple_parameter" {
                collector.declare(name, type_of(node, collector));
            }
        }
        "assignment_expression" => assignment(node, collector),
        "named_type"
        | "attribute"
        | "class_constant_access_expression"
        | "scoped_property_access_expression" => collector.refer(Use, first_path(node, collector)),
        "binary_expression" if collector.field(node, "operator") == "instanceof" => {
            collector.refer(Use, path(field_or_self(node, "right"), collector))
        }
        "object_creation_expression" => {
            let class = first_path(node, collector);
            collector.refer(Call, class.map(|class| format!("{class}.__construct")));
        }
        "function_call_expression" => collector.refer(Call, first_path(node, collector)),
        "member_call_expression" | "nullsafe_member_call_expression" | "scoped_call_expression" => {
            let method = collector.dotted_field(node, "name").unwrap_or_default();
            let receiver = first_path(node, collector);
            collector.refer(
                Call,
                receiver.map(|receiver| format!("{receiver}.{method}")),
            );
        }
        _ => {}
    }
    Walk::Into
}

fn dotted(node: Node<'_>, collector: &Collector<'_>) -> Option<String> {
    collector.dotted_with(node, "\\")
}

/// A name, a variable or a variable's property as a dotted name. A property keeps the `$` that it is declared with.
fn path(node: Node<'_>, collector: &Collector<'_>) -> Option<String> {
    if node.kind().ends_with("member_access_expression") {
        let object = node
            .child_by_field_name("object")
            .filter(|object| object.kind() == "variable_name")?;
        return Some(format!(
            "{}.${}",
            path(object, collector)?,
            collector.dotted_field(node, "name")?
        ));
    }
    let name = dotted(node, collector)?;
    if collector.text(node).starts_with('\\') {
        return Some(format!("{ROOT}.{name}"));
    }
    let path = match name.as_str() {
        "$this" | "self" | "static" => SELF,
        "parent" => SUPER,
        _ => name.strip_prefix("namespace.").unwrap_or(&name),
    };
    Some(path.to_string())
}

fn first_path(node: Node<'_>, collector: &Collector<'_>) -> Option<String> {
    path(node.named_child(0)?, collector)
}

fn type_of(node: Node<'_>, collector: &Collector<'_>) -> Option<String> {
    let mut written = node.child_by_field_name("type")?;
    if written.kind() == "optional_type" {
        written = written.named_child(0)?;
    }
    if written.kind() != "named_type" {
        return None;
    }
    path(written, collector)
}

fn imports(node: Node<'_>, collector: &mut Collector<'_>) {
    let prefix =
        child_of_kind(node, &["namespace_name"]).and_then(|prefix| dotted(prefix, collector));
    for clause in children(field_or_self(node, "body")) {
        let Some(mut name) = clause
            .named_child(0)
            .and_then(|name| dotted(name, collector))
        else {
            continue;
        };
        if let Some(prefix) = &prefix {
            name = format!("{prefix}.{name}");
        }
        let alias = match collector.field(clause, "alias") {
            "" => name.rsplit('.').next().unwrap_or_default(),
            alias => alias,
        };
        collector.import(Stated, &format!("{ROOT}.{name}"), "", alias);
    }
}

/// A path that is written out, alone or after `__DIR__` or a constant that names a folder.
fn require(node: Node<'_>, collector: &mut Collector<'_>) {
    let operand = collector.text_or_empty(node.named_child(0));
    let written = pattern!(
        r#"^\(?\s*(?:(?<folder>(?:\w+|dirname\(\s*\w+\s*\))\s*\.\s*)+)?['"](?<path>[\w./-]+\.php)['"]\s*\)?$"#
    );
    let Some(found) = written.captures(operand) else {
        return;
    };
    let path = found["path"].trim_start_matches('/');
    match found
        .name("folder")
        .map_or("__DIR__", |folder| folder.as_str())
    {
        folder if folder.starts_with("dirname") && folder.contains("__DIR__") => {
            collector.import(NearbyFile, &format!("../{path}"), "", "")
        }
        folder if folder.contains("__") => collector.import(NearbyFile, path, "", ""),
        _ => collector.import(LibraryFile, path, "", ""),
    }
}

/// `$x = new Type` gives a variable its type, and `$this->x = $typed` gives a property one.
fn assignment(node: Node<'_>, collector: &mut Collector<'_>) {
    let target = field_or_self(node, "left");
    let value = field_or_self(node, "right");
    let type_name = match value.kind() {
        "object_creation_expression" => first_path(value, collector),
        "variable_name" => collector
            .type_of_local(collector.text(value))
            .map(String::from),
        _ => None,
    };
    if type_name.is_none() {
        return;
    }
    if target.kind() == "variable_name" {
        collector.bind(collector.text(target), type_name);
    } else if collector.field(target, "object") == "$this"
        && let Some(property) = collector.dotted_field(target, "name")
    {
        collector.declare(&format!("${property}"), type_name);
    }
}
