//! The definitions and references of C and C++. Includes and macros are read by `mend`.

use tree_sitter::Node;

use super::collector::Collector;
use super::{Walk, child_of_kind, children};
use crate::facts::DefinitionKind::{Class, Function, Value};
use crate::facts::ImportKind::Binding;
use crate::facts::ReferenceKind::{Call, Inherit};
use crate::facts::{ROOT, SELF};

/// A call on one of these goes to what it holds.
const POINTERS: &[&str] = &["unique_ptr", "shared_ptr", "optional"];

pub fn visit(node: Node<'_>, collector: &mut Collector<'_>) -> Walk {
    match node.kind() {
        "namespace_definition" => {
            if let Some(name) = collector.dotted_field(node, "name") {
                collector.open_inner_namespace(node.end_byte(), &name);
            }
        }
        "using_declaration" => using(node, collector),
        "namespace_alias_definition" => {
            if let Some(target) = children(node)
                .pop()
                .and_then(|target| path(target, collector))
            {
                collector.import(Binding, &target, "", collector.field(node, "name"));
            }
        }
        "template_declaration" => collector.lead_in(node),
        "class_specifier" | "struct_specifier" | "union_specifier" | "enum_specifier" => {
            if node.child_by_field_name("body").is_some()
                && let Some(name) = collector.dotted_field(node, "name")
            {
                collector.define_named(node, &name, Class);
            }
        }
        "base_class_clause" => {
            for base in children(node) {
                collector.refer(Inherit, path(base, collector));
            }
        }
        "type_definition" => typedef(node, collector),
        "alias_declaration" if collector.at_top() => {
            collector.define(node, collector.field(node, "name"), Class)
        }
        "function_definition" => function(node, collector),
        "lambda_expression" => collector.open_function(node),
        "declaration" | "field_declaration" | "for_range_loop" => variables(node, collector),
        "parameter_declaration" | "optional_parameter_declaration" if collector.in_function() => {
            variables(node, collector)
        }
        // A friend's prototype declares no member.
        "friend_declaration" if child_of_kind(node, &["function_definition"]).is_none() => {
            return Walk::Past;
        }
        "call_expression" => {
            let callee = node.child_by_field_name("function");
            collector.refer(Call, callee.and_then(|callee| path(callee, collector)));
        }
        "new_expression" => collector.refer(Call, type_of(node, collector)),
        _ => {}
    }
    Walk::Into
}

/// `a::b`, `a->b` or `a.b` as a dotted name.
fn path(node: Node<'_>, collector: &Collector<'_>) -> Option<String> {
    let dotted = collector.dotted_with(node, "->")?;
    if let Some(member) = dotted.strip_prefix("this.") {
        return Some(format!("{SELF}.{member}"));
    }
    if collector.text(node).starts_with("::") {
        return Some(format!("{ROOT}.{dotted}"));
    }
    Some(dotted)
}

fn using(node: Node<'_>, collector: &mut Collector<'_>) {
    let Some(name) = node.named_child(0).and_then(|name| path(name, collector)) else {
        return;
    };
    if node.child(1).is_some_and(|word| word.kind() == "namespace") {
        collector.import(Binding, &name, "*", "");
    } else if collector.owner().is_empty() {
        let alias = name.rsplit('.').next().unwrap_or_default();
        collector.import(Binding, &name, "", alias);
    }
}

/// What a declarator such as `*name(int)` declares.
struct Declared<'t> {
    name: Node<'t>,
    is_function: bool,
}

fn declared(declarator: Node<'_>) -> Option<Declared<'_>> {
    let mut node = declarator;
    let mut is_function = false;
    while node.kind().ends_with("_declarator") {
        // What is nearest to the name decides: `(*name)(int)` is a pointer.
        if node.kind() != "parenthesized_declarator" {
            is_function = node.kind() == "function_declarator";
        }
        node = node
            .child_by_field_name("declarator")
            .or(node.named_child(0))?;
    }
    Some(Declared {
        name: node,
        is_function,
    })
}

/// A function's name as it is written, less template arguments: `List.~List`, or `List.operator==`.
fn function_name(name: Node<'_>, collector: &Collector<'_>) -> Option<String> {
    let mut parts = Vec::new();
    let mut last = name;
    while last.kind() == "qualified_identifier" {
        parts.extend(collector.dotted_field(last, "scope"));
        last = last.child_by_field_name("name")?;
    }
    let text = collector.text(last);
    let own_name = match last.kind() {
        "operator_name" | "destructor_name" => text.split_whitespace().collect(),
        "operator_cast" => format!(
            "operator {}",
            collector.dotted_field(last, "type")?.rsplit('.').next()?
        ),
        _ => collector.dotted(last)?,
    };
    parts.push(own_name);
    Some(parts.join("."))
}

fn function(node: Node<'_>, collector: &mut Collector<'_>) {
    let declared = node.child_by_field_name("declarator").and_then(declared);
    let name = declared
        .filter(|declared| {
            declared.is_function || collector.text(declared.name).contains("operator")
        })
        .and_then(|declared| function_name(declared.name, collector));
    // The grammar takes `List::operator` in `inline List::operator bool()` for a type.
    let conversion = collector
        .dotted_field(node, "type")
        .filter(|written| written.ends_with(".operator"));
    let name = match conversion {
        Some(operator) => name.map(|target| format!("{operator} {target}")),
        None => name,
    };
    match name {
        Some(name) => collector.define_named(node, &name, Function),
        None => collector.open_function(node),
    }
}

/// A struct goes by its tag or, if it has none, by its typedef.
fn typedef(node: Node<'_>, collector: &mut Collector<'_>) {
    let Some(alias) = node.child_by_field_name("declarator").and_then(declared) else {
        return;
    };
    let Some(aliased) = node.child_by_field_name("type") else {
        return;
    };
    let name = collector.text(alias.name);
    let has_body = aliased.child_by_field_name("body").is_some();
    let tag = collector.field(aliased, "name");
    if has_body && !tag.is_empty() {
        if tag != name {
            collector.define(node, name, Value);
        }
    } else if has_body || collector.at_top() {
        collector.define(node, name, Class);
    }
}

fn type_of(node: Node<'_>, collector: &Collector<'_>) -> Option<String> {
    let written = node.child_by_field_name("type")?;
    if matches!(written.kind(), "primitive_type" | "sized_type_specifier") {
        return None;
    }
    if written.kind() == "placeholder_type_specifier" {
        let value = node
            .child_by_field_name("declarator")?
            .child_by_field_name("value")?;
        return path(value.child_by_field_name("type")?, collector);
    }
    let name = path(written, collector)?;
    if !POINTERS.contains(&name.trim_start_matches("std.")) {
        return Some(name);
    }
    let template = super::field_or_self(written, "name");
    let arguments = template
        .child_by_field_name("arguments")
        .or(written.child_by_field_name("arguments"))?;
    path(
        arguments.named_child(0)?.child_by_field_name("type")?,
        collector,
    )
}

fn variables(node: Node<'_>, collector: &mut Collector<'_>) {
    let type_name = type_of(node, collector);
    for declarator in node.children_by_field_name("declarator", &mut node.walk()) {
        let Some(declared) = declared(declarator) else {
            continue;
        };
        let name = collector.text(declared.name);
        if collector.in_function() {
            // `Type name(arguments);` constructs, though it may look like a prototype.
            if declared.is_function || child_of_kind(declarator, &["argument_list"]).is_some() {
                collector.refer(Call, type_name.clone());
            }
            collector.bind(name, type_name.clone());
        } else if declared.is_function {
            if let Some(name) = function_name(declared.name, collector) {
                collector.declare(&name, None);
            }
        } else if type_name.is_some() {
            collector.declare(name, type_name.clone());
        }
    }
}
