//! C#'s definitions, imports and references.

use tree_sitter::Node;

use super::collector::{Collector, looks_like_type};
use super::{Walk, child_of_kind, children, field_children, field_or_self};
use crate::facts::DefinitionKind::{Class, Extension, Function};
use crate::facts::ImportKind::{ProjectWide, Stated};
use crate::facts::ReferenceKind::{Call, Inherit, Use};
use crate::facts::{ROOT, SELF, SUPER};

pub fn visit(node: Node<'_>, collector: &mut Collector<'_>) -> Walk {
    for field in ["type", "returns"] {
        collector.refer(Use, type_in(node, field, collector));
    }
    match node.kind() {
        "using_directive" => {
            using(node, collector);
            return Walk::Past;
        }
        "namespace_declaration" => namespace(node, node.end_byte(), collector),
        "file_scoped_namespace_declaration" => namespace(node, usize::MAX, collector),
        "class_declaration"
        | "struct_declaration"
        | "interface_declaration"
        | "record_declaration"
        | "enum_declaration"
        | "delegate_declaration" => collector.define(node, collector.field(node, "name"), Class),
        "method_declaration" | "constructor_declaration" | "local_function_statement" => {
            method(node, collector)
        }
        "destructor_declaration" => {
            collector.define_named(
                node,
                &format!("~{}", collector.field(node, "name")),
                Function,
            );
        }
        "operator_declaration" => {
            let name = format!("operator{}", collector.field(node, "operator"));
            collector.define_named(node, &name, Function);
        }
        "conversion_operator_declaration" => {
            let target = collector.dotted_field(node, "type").unwrap_or_default();
            let name = format!("operator {}", target.rsplit('.').next().unwrap_or_default());
            collector.define_named(node, name.trim_end(), Function);
        }
        "indexer_declaration" => collector.define(node, "this", Function),
        "property_declaration" | "event_declaration" => property(node, collector),
        "lambda_expression" | "anonymous_method_expression" | "global_statement" => {
            collector.open_function(node)
        }
        "base_list" => {
            for base in children(node) {
                collector.refer(Inherit, path(field_or_self(base, "type"), collector));
            }
        }
        "variable_declaration" => variables(node, collector),
        "parameter"
        | "declaration_pattern"
        | "declaration_expression"
        | "catch_declaration"
        | "type_parameter" => {
            collector.bind(
                collector.field(node, "name"),
                type_in(node, "type", collector),
            );
        }
        "foreach_statement" => collector.bind(
            collector.field(node, "left"),
            type_in(node, "type", collector),
        ),
        "implicit_parameter" => collector.bind(collector.text(node), None),
        "type_argument_list" => {
            for argument in children(node) {
                collector.refer(Use, path(argument, collector));
            }
        }
        "attribute" => attribute(node, collector),
        "as_expression" | "is_expression" => {
            collector.refer(Use, type_in(node, "right", collector))
        }
        "object_creation_expression" => collector.refer(Call, type_in(node, "type", collector)),
        "invocation_expression" => call(node, collector),
        "conditional_access_expression" => conditional_call(node, collector),
        "member_access_expression" => {
            let owner = type_in(node, "expression", collector);
            collector.refer(Use, owner.filter(|owner| looks_like_type(owner)));
        }
        _ => {}
    }
    Walk::Into
}

fn path(node: Node<'_>, collector: &Collector<'_>) -> Option<String> {
    if matches!(node.kind(), "predefined_type" | "implicit_type") {
        return None;
    }
    let dotted = collector.dotted(node)?;
    let (first, rest) = dotted.split_at(dotted.find('.').unwrap_or(dotted.len()));
    let first = match first {
        "this" => SELF,
        "base" => SUPER,
        "global" => ROOT,
        name => name,
    };
    Some(format!("{first}{rest}"))
}

fn type_in(node: Node<'_>, field: &str, collector: &Collector<'_>) -> Option<String> {
    path(node.child_by_field_name(field)?, collector)
}

fn namespace(node: Node<'_>, end_byte: usize, collector: &mut Collector<'_>) {
    if let Some(name) = collector.dotted_field(node, "name") {
        collector.open_inner_namespace(end_byte, &name);
    }
}

fn using(node: Node<'_>, collector: &mut Collector<'_>) {
    let mut parts = children(node).into_iter();
    let target = parts.rfind(|part| part.kind() != "comment");
    let Some(target) = target.and_then(|target| path(target, collector)) else {
        return;
    };
    let is_global = collector.text(node).starts_with("global");
    let kind = if is_global { ProjectWide } else { Stated };
    match collector.field(node, "name") {
        "" => collector.import(kind, &target, "*", ""),
        alias => collector.import(kind, &target, "", alias),
    }
}

fn method(node: Node<'_>, collector: &mut Collector<'_>) {
    let parameters = field_children(node, "parameters");
    let modifier = parameters
        .first()
        .and_then(|first| child_of_kind(*first, &["modifier"]));
    let has_receiver = collector.text_or_empty(modifier) == "this";
    let kind = if has_receiver { Extension } else { Function };
    collector.define(node, collector.field(node, "name"), kind);
}

/// A property with code is a symbol. One with only `get;` and `set;` is a field of its class.
fn property(node: Node<'_>, collector: &mut Collector<'_>) {
    let name = collector.field(node, "name");
    collector.declare(name, type_in(node, "type", collector));
    let accessors = field_children(node, "accessors");
    let has_body = accessors
        .iter()
        .any(|accessor| accessor.child_by_field_name("body").is_some());
    if has_body || child_of_kind(node, &["arrow_expression_clause"]).is_some() {
        collector.define(node, name, Function);
    }
}

fn variables(declaration: Node<'_>, collector: &mut Collector<'_>) {
    let declared = type_in(declaration, "type", collector);
    for variable in children(declaration) {
        if variable.kind() != "variable_declarator" {
            continue;
        }
        let creation = child_of_kind(variable, &["object_creation_expression"]);
        let type_name = declared
            .clone()
            .or_else(|| type_in(creation?, "type", collector));
        let name = collector.field(variable, "name");
        if collector.in_function() {
            collector.bind(name, type_name);
        } else {
            collector.declare(name, type_name);
        }
    }
}

/// `[Name]` may mean the class `NameAttribute`.
fn attribute(node: Node<'_>, collector: &mut Collector<'_>) {
    let Some(name) = type_in(node, "name", collector) else {
        return;
    };
    let class = format!("{}Attribute", name.trim_end_matches("Attribute"));
    collector.refer_exactly(Use, class);
}

fn call(node: Node<'_>, collector: &mut Collector<'_>) {
    let Some(callee) = node.child_by_field_name("function") else {
        return;
    };
    if callee.kind() != "member_binding_expression" {
        collector.refer(Call, path(callee, collector));
    }
    if callee.kind().starts_with("member_")
        && let Some(method) = collector.dotted_field(callee, "name")
    {
        collector.refer_exactly(Call, format!(".{method}"));
    }
}

/// `receiver?.Method()`.
fn conditional_call(node: Node<'_>, collector: &mut Collector<'_>) {
    let call = child_of_kind(node, &["invocation_expression"]);
    if let Some(receiver) = type_in(node, "condition", collector)
        && let Some(method) = call.and_then(|call| collector.dotted_field(call, "function"))
    {
        collector.refer(Call, Some(format!("{receiver}.{method}")));
    }
}
