//! Rust's definitions, imports and references.

use tree_sitter::{Node, Range};

use super::collector::{Collector, looks_like_type};
use super::{Walk, child_of_kind, children, field_children, field_or_self};
use crate::facts::DefinitionKind::{Class, Function, InlineModule, Value};
use crate::facts::ImportKind::{Child, Stated};
use crate::facts::ReferenceKind::{self, Call, Inherit, Use};
use locarena_base::text::pattern;

const MAX_USE_NESTING: usize = 32;

pub fn visit(node: Node<'_>, collector: &mut Collector<'_>) -> Walk {
    match node.kind() {
        "struct_item" | "enum_item" | "union_item" | "trait_item" => {
            collector.define(node, collector.field(node, "name"), Class);
            for bound in field_children(node, "bounds") {
                refer(Inherit, collector.dotted(bound), collector);
            }
        }
        "type_item" if collector.at_top() => {
            collector.define(node, collector.field(node, "name"), Class)
        }
        "function_item" | "function_signature_item" | "macro_definition" => {
            collector.define(node, collector.field(node, "name"), Function)
        }
        "const_item" | "static_item" => {
            collector.define(node, collector.field(node, "name"), Value)
        }
        "impl_item" => impl_block(node, collector),
        "mod_item" => module(node, collector),
        "use_declaration" => {
            if let Some(tree) = node.child_by_field_name("argument") {
                use_tree(tree, "", 0, collector);
            }
            return Walk::Past;
        }
        "extern_crate_declaration" => {
            let name = collector.field(node, "name");
            let alias = collector.field(node, "alias");
            collector.import(Stated, "", name, alias);
        }
        "parameter" | "let_declaration" => variable(node, collector),
        "type_parameter" => collector.bind(collector.field(node, "name"), None),
        "call_expression" => refer(Call, collector.dotted_field(node, "function"), collector),
        "struct_expression" => refer(Call, collector.dotted_field(node, "name"), collector),
        "scoped_type_identifier" | "scoped_identifier" => {
            // A bare name came through a `use`, which has its edge already.
            refer(Use, collector.dotted(node), collector);
            return Walk::Past;
        }
        "macro_invocation" => {
            macro_invocation(node, collector);
            return Walk::Past;
        }
        "token_tree" | "attribute_item" | "line_comment" | "block_comment" => return Walk::Past,
        _ => {}
    }
    Walk::Into
}

fn impl_block(node: Node<'_>, collector: &mut Collector<'_>) {
    let type_path = declared_type(node, collector).unwrap_or_default();
    let type_name = type_path.rsplit('.').next().unwrap_or_default();
    collector.open_members_of(node, type_name);
    refer(Inherit, collector.dotted_field(node, "trait"), collector);
}

fn variable(node: Node<'_>, collector: &mut Collector<'_>) {
    let type_name = declared_type(node, collector)
        .or_else(|| constructed_type(node.child_by_field_name("value")?, collector));
    collector.bind(collector.field(node, "pattern"), type_name);
}

/// A macro's arguments are only tokens to the grammar, so calls and `cfg_if!`'s modules are read off their text.
fn macro_invocation(node: Node<'_>, collector: &mut Collector<'_>) {
    refer(Call, collector.dotted_field(node, "macro"), collector);
    let Some(tokens) = child_of_kind(node, &["token_tree"]) else {
        return;
    };
    let text = collector.text(tokens);
    if collector.in_function() {
        calls_in_macro(text, collector);
        return;
    }
    if text.contains("if #[cfg") {
        for declaration in pattern!(r"\bmod (\w+);").captures_iter(text) {
            let name = &declaration[1];
            collector.import(Child, name, "", name);
        }
    }
    // Crates wrap whole modules in macros such as `cfg_net! { ... }`.
    collector.macro_items = inside_braces(tokens);
}

fn calls_in_macro(text: &str, collector: &mut Collector<'_>) {
    // Strings and comments are matched too, so that nothing inside them is taken for a call.
    let strings_or_calls =
        pattern!(r#"(?s-u)"(?u:[^"\\]|\\.)*"|//(?u:[^\n])*|\.?[A-Za-z_]\w*(?:(?:::|\.)\w+)*\(?"#);
    for token in strings_or_calls.find_iter(text) {
        if let Some(path) = token.as_str().strip_suffix('(')
            && !path.starts_with(['.', '/'])
        {
            refer(Call, Some(path.replace("::", ".")), collector);
        }
    }
}

fn inside_braces(tokens: Node<'_>) -> Option<Range> {
    let open = tokens.child(0)?;
    let close = tokens.children(&mut tokens.walk()).last()?;
    if open.kind() != "{" || open.end_byte() >= close.start_byte() {
        return None;
    }
    Some(Range {
        start_byte: open.end_byte(),
        end_byte: close.start_byte(),
        start_point: open.end_position(),
        end_point: close.start_position(),
    })
}

/// The type that `node` states, less any `&`.
fn declared_type(node: Node<'_>, collector: &Collector<'_>) -> Option<String> {
    let declared = node.child_by_field_name("type")?;
    if declared.kind() == "reference_type" {
        collector.dotted_field(declared, "type")
    } else {
        collector.dotted(declared)
    }
}

/// The type of `Type::new(..)` or `Type { .. }`.
fn constructed_type(value: Node<'_>, collector: &Collector<'_>) -> Option<String> {
    let name = if value.kind() == "struct_expression" {
        collector.dotted_field(value, "name")?
    } else {
        let function = collector.dotted_field(value, "function")?;
        function.strip_suffix(".new")?.to_string()
    };
    looks_like_type(&name).then_some(name)
}

/// A path as seen from the file: inside `mod tests { }`, `super` is the file itself.
fn from_file(path: &str, collector: &Collector<'_>) -> String {
    let supers = path.split('.').take_while(|part| *part == "super").count();
    if supers == 0 {
        return path.to_string();
    }
    let inline_depth = collector.inline_modules().len();
    let mut parts: Vec<&str> = path.split('.').collect();
    if supers <= inline_depth {
        parts.splice(..supers, ["self"]);
    } else {
        parts.drain(..inline_depth);
    }
    parts.join(".")
}

fn refer(kind: ReferenceKind, path: Option<String>, collector: &mut Collector<'_>) {
    collector.refer(kind, path.map(|path| from_file(&path, collector)));
}

fn module(node: Node<'_>, collector: &mut Collector<'_>) {
    let name = collector.field(node, "name");
    if node.child_by_field_name("body").is_some() {
        collector.define(node, name, InlineModule);
        return;
    }
    let file = path_attribute(node, collector).unwrap_or(name.trim_start_matches("r#"));
    let mut parts = collector.inline_modules();
    parts.push(file);
    collector.import(Child, &parts.join("/"), "", name);
}

/// The file that a `#[path = ".."]` above `item` gives.
fn path_attribute<'s>(item: Node<'_>, collector: &Collector<'s>) -> Option<&'s str> {
    let path_setting = pattern!(r#"\bpath\s*=\s*"([^"]+)""#);
    let mut above = item.prev_named_sibling()?;
    while above.kind() == "attribute_item" {
        if let Some(setting) = path_setting.captures(collector.text(above)) {
            return Some(setting.get(1)?.as_str());
        }
        above = above.prev_named_sibling()?;
    }
    None
}

fn use_tree(node: Node<'_>, prefix: &str, depth: usize, collector: &mut Collector<'_>) {
    if depth > MAX_USE_NESTING {
        return;
    }
    match node.kind() {
        "use_list" => {
            for item in children(node) {
                use_tree(item, prefix, depth + 1, collector);
            }
        }
        "scoped_use_list" => {
            let prefix = join_path(prefix, collector.dotted_field(node, "path"));
            if let Some(list) = node.child_by_field_name("list") {
                use_tree(list, &prefix, depth + 1, collector);
            }
        }
        "use_wildcard" => {
            let path = node.named_child(0).and_then(|path| collector.dotted(path));
            let module = from_file(&join_path(prefix, path), collector);
            collector.import(Stated, &module, "*", "");
        }
        "use_as_clause" => {
            let alias = collector.field(node, "alias");
            use_item(field_or_self(node, "path"), prefix, Some(alias), collector);
        }
        "line_comment" | "block_comment" => {}
        _ => use_item(node, prefix, None, collector),
    }
}

fn use_item(item: Node<'_>, prefix: &str, alias: Option<&str>, collector: &mut Collector<'_>) {
    let written = join_path(prefix, collector.dotted(item));
    let path = from_file(written.strip_suffix(".self").unwrap_or(&written), collector);
    let (module, name) = path.rsplit_once('.').unwrap_or(("", &path));
    collector.import(Stated, module, name, alias.unwrap_or(name));
}

fn join_path(prefix: &str, rest: Option<String>) -> String {
    let joined = [prefix, &rest.unwrap_or_default()].join(".");
    joined.trim_matches('.').to_string()
}
