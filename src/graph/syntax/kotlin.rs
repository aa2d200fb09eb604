//! Kotlin's definitions, imports and references.

use tree_sitter::Node;

use super::collector::{Collector, looks_like_type};
use super::{Walk, child_of_kind, children, java};
use crate::graph::facts::DefinitionKind::{Class, Extension, Function, Value};
use crate::graph::facts::ReferenceKind::{Call, Inherit, Use};

const TYPES: &[&str] = &["user_type", "nullable_type"];

pub fn visit(node: Node<'_>, c: &mut Collector<'_>) -> Walk {
    match node.kind() {
        "package_header" => {
            c.facts.package = qualified_name(node, c);
            return Walk::Past;
        }
        "import" => {
            let alias = child_of_kind(node, &["identifier"]).map(|alias| c.text(alias));
            let is_wildcard = c
                .text(node)
                .trim_end_matches([';', ' ', '\n', '\r'])
                .ends_with('*');
            java::import(&qualified_name(node, c), is_wildcard, alias, c);
            return Walk::Past;
        }
        "class_declaration" | "object_declaration" => c.define(node, c.field(node, "name"), Class),
        "type_alias" => c.define(node, c.field(node, "type"), Class),
        "function_declaration" => {
            let Some(name) = node.child_by_field_name("name") else {
                return Walk::Into;
            };
            let has_receiver =
                child_of_kind(node, TYPES).is_some_and(|t| t.start_byte() < name.start_byte());
            c.define(
                node,
                c.text(name).trim_matches('`'),
                if has_receiver { Extension } else { Function },
            );
        }
        "secondary_constructor" => c.define(node, "constructor", Function),
        "lambda_literal"
        | "anonymous_function"
        | "anonymous_initializer"
        | "object_literal"
        | "getter"
        | "setter" => {
            c.open_function(node);
        }
        "property_declaration" => property(node, c),
        "parameter" | "class_parameter" | "type_parameter" => bind(node, None, c),
        "lambda_parameters" => children(node)
            .into_iter()
            .for_each(|parameter| bind(parameter, None, c)),
        "delegation_specifier" => {
            let inner = child_of_kind(node, &["constructor_invocation", "explicit_delegation"])
                .unwrap_or(node);
            c.refer(
                Inherit,
                child_of_kind(inner, TYPES).and_then(|base| c.dotted(base)),
            );
        }
        "call_expression" => call(node, c),
        "user_type" => c.refer(Use, c.dotted(node)),
        "navigation_expression" | "callable_reference" => {
            let owner = node
                .named_child(0)
                .filter(|owner| owner.kind() == "identifier")
                .and_then(|o| c.dotted(o));
            c.refer(Use, owner.filter(|owner| looks_like_type(owner)));
        }
        _ => {}
    }
    Walk::Into
}

fn qualified_name(node: Node<'_>, c: &Collector<'_>) -> String {
    child_of_kind(node, &["qualified_identifier"])
        .map_or("", |name| c.text(name))
        .replace(['`', ' '], "")
}

fn bind(variable: Node<'_>, inferred: Option<String>, c: &mut Collector<'_>) {
    let declared = child_of_kind(variable, TYPES).and_then(|name| c.dotted(name));
    c.bind(
        child_of_kind(variable, &["identifier"]).map_or("", |name| c.text(name)),
        declared.or(inferred),
    );
}

fn property(node: Node<'_>, c: &mut Collector<'_>) {
    let Some(variable) = child_of_kind(node, &["variable_declaration"]) else {
        return;
    };
    if c.at_top() {
        return c.define(
            node,
            child_of_kind(variable, &["identifier"]).map_or("", |name| c.text(name)),
            Value,
        );
    }
    let called =
        child_of_kind(node, &["call_expression"]).and_then(|call| c.dotted(call.named_child(0)?));
    bind(variable, called.filter(|name| looks_like_type(name)), c);
}

fn call(node: Node<'_>, c: &mut Collector<'_>) {
    let Some(callee) = node.named_child(0) else {
        return;
    };
    c.refer(
        Call,
        c.dotted(callee).filter(|path| !path.starts_with("super.")),
    );
    if let ("navigation_expression", [receiver, .., method]) =
        (callee.kind(), &children(callee)[..])
    {
        match receiver.kind() {
            "super_expression" => c.call_on_super(c.text(*method)),
            _ => c.refer_exactly(Call, format!(".{}", c.text(*method))),
        }
    }
}
