//! JavaScript's and TypeScript's definitions, imports and references.

use tree_sitter::Node;

use super::collector::{Collector, looks_like_type};
use super::{Walk, child_of_kind, children};
use crate::graph::facts::DefinitionKind::{self, Class, Function, InlineModule, Value};
use crate::graph::facts::ImportKind::{Binding, Stated};
use crate::graph::facts::ReferenceKind::{Call, Inherit};

pub fn visit(node: Node<'_>, c: &mut Collector<'_>) -> Walk {
    match node.kind() {
        "import_statement" => {
            import(node, c);
            return Walk::Past;
        }
        "export_statement" => export(node, c),
        "function_declaration"
        | "generator_function_declaration"
        | "function_signature"
        | "method_definition" => {
            c.define(node, c.field(node, "name"), Function);
        }
        "class_declaration"
        | "abstract_class_declaration"
        | "interface_declaration"
        | "enum_declaration"
        | "type_alias_declaration" => c.define(node, c.field(node, "name"), Class),
        "internal_module" => c.define(node, c.field(node, "name"), InlineModule),
        "arrow_function" | "function_expression" | "generator_function" => {
            c.open_function(node);
            c.bind(c.field(node, "parameter"), None);
        }
        "formal_parameters" if c.in_function() => {
            for parameter in children(node) {
                let named = parameter
                    .child_by_field_name("pattern")
                    .or(parameter.child_by_field_name("left"));
                c.bind(
                    c.text(named.unwrap_or(parameter)),
                    c.dotted_field(parameter, "type"),
                );
            }
        }
        "variable_declarator" | "public_field_definition" | "field_definition" => {
            return variable(node, c);
        }
        "assignment_expression" if c.at_top() => assignment(node, c),
        "class_heritage" | "extends_clause" | "implements_clause" | "extends_type_clause" => {
            for base in children(node)
                .into_iter()
                .filter(|base| !base.kind().ends_with("_clause"))
            {
                c.refer(Inherit, c.dotted(base));
            }
        }
        "call_expression" => match (required(node, c), c.dotted_field(node, "function")) {
            (Some(module), _) => c.import(Stated, module, "", ""),
            (None, Some(path)) if path.starts_with("super.") => {
                c.call_on_super(&path["super.".len()..])
            }
            (None, path) => c.refer(Call, path),
        },
        "new_expression" => c.refer(Call, c.dotted_field(node, "constructor")),
        "jsx_opening_element" | "jsx_self_closing_element" => {
            c.refer(
                Call,
                c.dotted_field(node, "name")
                    .filter(|name| looks_like_type(name)),
            );
        }
        _ => {}
    }
    Walk::Into
}

fn unquoted<'s>(string: Node<'_>, c: &Collector<'s>) -> &'s str {
    c.text(string).trim_matches(['"', '\''])
}

/// The module of `require("m")` or `import("m")`.
fn required<'s>(call: Node<'_>, c: &Collector<'s>) -> Option<&'s str> {
    let loads = call.kind() == "call_expression"
        && matches!(c.field(call, "function"), "require" | "import");
    let argument = call
        .child_by_field_name("arguments")
        .filter(|_| loads)?
        .named_child(0)?;
    (argument.kind() == "string").then(|| unquoted(argument, c))
}

fn kind_of(value: Option<Node<'_>>) -> DefinitionKind {
    match value.map(|value| value.kind()) {
        Some("arrow_function" | "function_expression" | "generator_function") => Function,
        Some("class") => Class,
        _ => Value,
    }
}

fn variable(node: Node<'_>, c: &mut Collector<'_>) -> Walk {
    let Some(target) = node
        .child_by_field_name("name")
        .or(node.child_by_field_name("property"))
    else {
        return Walk::Into;
    };
    let value = node.child_by_field_name("value");
    let picked = value.filter(|value| value.kind() == "member_expression");
    let loaded = picked
        .and_then(|member| member.child_by_field_name("object"))
        .or(value);
    if let Some(module) = loaded.and_then(|call| required(call, c)) {
        c.import(
            Stated,
            module,
            picked.map_or("", |member| c.field(member, "property")),
            c.text(target),
        );
        for part in children(target)
            .into_iter()
            .filter(|_| target.kind() == "object_pattern")
        {
            let side = |name| c.text(part.child_by_field_name(name).unwrap_or(part));
            c.import(Binding, module, side("key"), side("value"));
        }
        return Walk::Past;
    }
    let constructed = c
        .dotted_field(node, "type")
        .or_else(|| c.dotted_field(value?, "constructor"));
    match (target.kind(), kind_of(value)) {
        ("object_pattern" | "array_pattern", _) => children(target)
            .into_iter()
            .for_each(|n| c.bind(c.text(n), None)),
        (_, Value) if !c.at_top() => c.bind(c.text(target), constructed),
        (_, kind) => c.define(node, c.text(target), kind),
    }
    Walk::Into
}

/// `exports.name = function`, `Type.prototype.name = function` and `module.exports = name`.
fn assignment(node: Node<'_>, c: &mut Collector<'_>) {
    let (target, kind) = (
        c.field(node, "left"),
        kind_of(node.child_by_field_name("right")),
    );
    let Some((owner, name)) = target.rsplit_once('.') else {
        return;
    };
    if target == "module.exports" {
        let right = node.child_by_field_name("right");
        let named = right.map_or("", |right| {
            c.text(right.child_by_field_name("name").unwrap_or(right))
        });
        if kind != Value {
            c.define(node, right.map_or("", |right| c.field(right, "name")), kind);
        }
        c.import(
            Binding,
            "",
            crate::support::text::head(named, 100),
            "default",
        );
    } else if kind != Value {
        if let Some(class) = owner.strip_suffix(".prototype") {
            c.open_members_of(node, class);
        }
        c.define(node, name, kind);
    }
}

fn import(node: Node<'_>, c: &mut Collector<'_>) {
    let legacy = child_of_kind(node, &["import_require_clause"]);
    let Some(module) = legacy
        .unwrap_or(node)
        .child_by_field_name("source")
        .map(|s| unquoted(s, c))
    else {
        return;
    };
    c.import(
        Stated,
        module,
        "",
        legacy
            .and_then(|clause| clause.named_child(0))
            .map_or("", |name| c.text(name)),
    );
    for part in child_of_kind(node, &["import_clause"])
        .map(children)
        .unwrap_or_default()
    {
        match part.kind() {
            "identifier" => c.import(Binding, module, "default", c.text(part)),
            "namespace_import" => c.import(
                Binding,
                module,
                "",
                part.named_child(0).map_or("", |name| c.text(name)),
            ),
            _ => specifiers(part, module, c),
        }
    }
}

fn specifiers(list: Node<'_>, module: &str, c: &mut Collector<'_>) {
    for specifier in children(list) {
        let name = c.field(specifier, "name");
        c.import(
            Binding,
            module,
            name,
            specifier
                .child_by_field_name("alias")
                .map_or(name, |alias| c.text(alias)),
        );
    }
}

fn export(node: Node<'_>, c: &mut Collector<'_>) {
    let module = node
        .child_by_field_name("source")
        .map_or("", |source| unquoted(source, c));
    let (clause, namespace) = (
        child_of_kind(node, &["export_clause"]),
        child_of_kind(node, &["namespace_export"]),
    );
    if !module.is_empty() {
        let alias = namespace
            .and_then(|namespace| namespace.named_child(0))
            .map_or("", |name| c.text(name));
        c.import(
            Stated,
            module,
            if clause.is_none() && namespace.is_none() {
                "*"
            } else {
                ""
            },
            alias,
        );
    }
    clause
        .into_iter()
        .for_each(|clause| specifiers(clause, module, c));
    if c.text(node).starts_with("export default") {
        let declared = node
            .child_by_field_name("declaration")
            .map(|declared| c.field(declared, "name").to_string());
        c.import(
            Binding,
            "",
            &declared
                .or_else(|| c.dotted_field(node, "value"))
                .unwrap_or_default(),
            "default",
        );
    }
}
