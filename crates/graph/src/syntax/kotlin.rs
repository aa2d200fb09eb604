//! Kotlin's definitions, imports and references.

use tree_sitter::Node;

use super::collector::{Collector, looks_like_type};
use super::{Walk, child_of_kind, children, java};
use crate::facts::DefinitionKind::{Class, Extension, Function, Value};
use crate::facts::ReferenceKind::{Call, Inherit, Use};

const TYPES: &[&str] = &["user_type", "nullable_type"];

pub fn visit(node: Node<'_>, collector: &mut Collector<'_>) -> Walk {
    match node.kind() {
        "package_header" => {
            collector.facts.package = qualified_name(node, collector);
            return Walk::Past;
        }
        "import" => {
            import(node, collector);
            return Walk::Past;
        }
        "class_declaration" | "object_declaration" => {
            collector.define(node, collector.field(node, "name"), Class)
        }
        "type_alias" => collector.define(node, collector.field(node, "type"), Class),
        "function_declaration" => function(node, collector),
        "secondary_constructor" => collector.define(node, "constructor", Function),
        "lambda_literal"
        | "anonymous_function"
        | "anonymous_initializer"
        | "object_literal"
        | "getter"
        | "setter" => {
            collector.open_function(node);
        }
        "property_declaration" => property(node, collector),
        "parameter" | "class_parameter" | "type_parameter" => bind(node, None, collector),
        "lambda_parameters" => {
            for parameter in children(node) {
                bind(parameter, None, collector);
            }
        }
        "delegation_specifier" => supertype(node, collector),
        "call_expression" => call(node, collector),
        "user_type" => collector.refer(Use, collector.dotted(node)),
        "navigation_expression" | "callable_reference" => {
            if let Some(owner) = node.named_child(0)
                && owner.kind() == "identifier"
            {
                let type_name = collector.dotted(owner).filter(|name| looks_like_type(name));
                collector.refer(Use, type_name);
            }
        }
        _ => {}
    }
    Walk::Into
}

fn qualified_name(node: Node<'_>, collector: &Collector<'_>) -> String {
    let name = child_of_kind(node, &["qualified_identifier"]);
    collector.text_or_empty(name).replace(['`', ' '], "")
}

fn variable_name<'s>(variable: Node<'_>, collector: &Collector<'s>) -> &'s str {
    collector.text_or_empty(child_of_kind(variable, &["identifier"]))
}

/// The first type among a node's children.
fn type_name(node: Node<'_>, collector: &Collector<'_>) -> Option<String> {
    collector.dotted(child_of_kind(node, TYPES)?)
}

fn import(node: Node<'_>, collector: &mut Collector<'_>) {
    let alias = child_of_kind(node, &["identifier"]).map(|alias| collector.text(alias));
    let statement = collector
        .text(node)
        .trim_end_matches([';', ' ', '\n', '\r']);
    let is_wildcard = statement.ends_with('*');
    java::import(
        &qualified_name(node, collector),
        is_wildcard,
        alias,
        collector,
    );
}

fn function(node: Node<'_>, collector: &mut Collector<'_>) {
    let Some(name) = node.child_by_field_name("name") else {
        return;
    };
    let has_receiver = child_of_kind(node, TYPES)
        .is_some_and(|first_type| first_type.start_byte() < name.start_byte());
    let kind = if has_receiver { Extension } else { Function };
    collector.define(node, collector.text(name).trim_matches('`'), kind);
}

fn supertype(node: Node<'_>, collector: &mut Collector<'_>) {
    let inner =
        child_of_kind(node, &["constructor_invocation", "explicit_delegation"]).unwrap_or(node);
    collector.refer(Inherit, type_name(inner, collector));
}

fn bind(variable: Node<'_>, inferred: Option<String>, collector: &mut Collector<'_>) {
    let declared = type_name(variable, collector);
    collector.bind(variable_name(variable, collector), declared.or(inferred));
}

fn property(node: Node<'_>, collector: &mut Collector<'_>) {
    let Some(variable) = child_of_kind(node, &["variable_declaration"]) else {
        return;
    };
    if collector.at_top() {
        collector.define(node, variable_name(variable, collector), Value);
        return;
    }
    let callee = child_of_kind(node, &["call_expression"])
        .and_then(|call| collector.dotted(call.named_child(0)?));
    let constructed = callee.filter(|name| looks_like_type(name));
    bind(variable, constructed, collector);
}

fn call(node: Node<'_>, collector: &mut Collector<'_>) {
    let Some(callee) = node.named_child(0) else {
        return;
    };
    let path = collector
        .dotted(callee)
        .filter(|path| !path.starts_with("super."));
    collector.refer(Call, path);

    if callee.kind() != "navigation_expression" {
        return;
    }
    let [receiver, .., method] = children(callee)[..] else {
        return;
    };
    let method = collector.text(method);
    if receiver.kind() == "super_expression" {
        collector.call_on_super(method);
    } else {
        collector.refer_exactly(Call, format!(".{method}"));
    }
}
