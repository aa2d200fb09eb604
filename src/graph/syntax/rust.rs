//! Rust's definitions, imports and references.

use tree_sitter::{Node, Range};

use super::collector::{Collector, looks_like_type};
use super::{Walk, child_of_kind, children};
use crate::graph::facts::DefinitionKind::{Class, Function, InlineModule, Value};
use crate::graph::facts::ImportKind::{Child, Stated};
use crate::graph::facts::ReferenceKind::{self, Call, Inherit, Use};
use crate::support::text::pattern;

const MAX_USE_NESTING: usize = 32;

pub fn visit(node: Node<'_>, c: &mut Collector<'_>) -> Walk {
    match node.kind() {
        "struct_item" | "enum_item" | "union_item" | "trait_item" => {
            c.define(node, c.field(node, "name"), Class);
            for bound in node
                .child_by_field_name("bounds")
                .map(children)
                .unwrap_or_default()
            {
                refer(Inherit, c.dotted(bound), c);
            }
        }
        "type_item" if c.at_top() => c.define(node, c.field(node, "name"), Class),
        "function_item" | "function_signature_item" | "macro_definition" => {
            c.define(node, c.field(node, "name"), Function)
        }
        "const_item" | "static_item" => c.define(node, c.field(node, "name"), Value),
        "impl_item" => {
            let implemented = node
                .child_by_field_name("type")
                .and_then(|name| type_name(name, c))
                .unwrap_or_default();
            c.open_members_of(node, implemented.rsplit('.').next().unwrap_or_default());
            refer(Inherit, c.dotted_field(node, "trait"), c);
        }
        "mod_item" => module(node, c),
        "use_declaration" => {
            node.child_by_field_name("argument")
                .into_iter()
                .for_each(|tree| use_tree(tree, "", 0, c));
            return Walk::Past;
        }
        "extern_crate_declaration" => {
            let (name, alias) = (c.field(node, "name"), c.field(node, "alias"));
            c.import(Stated, "", name, alias);
        }
        "parameter" | "let_declaration" => {
            let declared = node
                .child_by_field_name("type")
                .and_then(|name| type_name(name, c));
            c.bind(
                c.field(node, "pattern"),
                declared.or_else(|| constructed(node.child_by_field_name("value")?, c)),
            );
        }
        "type_parameter" => c.bind(c.field(node, "name"), None),
        "call_expression" => refer(Call, c.dotted_field(node, "function"), c),
        "struct_expression" => refer(Call, c.dotted_field(node, "name"), c),
        "scoped_type_identifier" | "scoped_identifier" => {
            // A bare name came through a `use`, which has its edge already.
            refer(Use, c.dotted(node), c);
            return Walk::Past;
        }
        "macro_invocation" => {
            refer(Call, c.dotted_field(node, "macro"), c);
            macro_arguments(node, c);
            // Crates wrap whole modules in macros such as `cfg_net! { ... }`.
            c.macro_items = child_of_kind(node, &["token_tree"])
                .filter(|_| !c.in_function())
                .and_then(inside);
            return Walk::Past;
        }
        "token_tree" | "attribute_item" | "line_comment" | "block_comment" => return Walk::Past,
        _ => {}
    }
    Walk::Into
}

/// A macro's arguments are only tokens to the grammar, so calls and `cfg_if!`'s modules are read off their text.
fn macro_arguments(invocation: Node<'_>, c: &mut Collector<'_>) {
    let text = child_of_kind(invocation, &["token_tree"]).map_or("", |tokens| c.text(tokens));
    if c.in_function() {
        let strings_or_calls = pattern!(
            r#"(?s-u)"(?u:[^"\\]|\\.)*"|//(?u:[^\n])*|\.?[A-Za-z_]\w*(?:(?:::|\.)\w+)*\(?"#
        );
        let calls = strings_or_calls
            .find_iter(text)
            .filter_map(|found| found.as_str().strip_suffix('('));
        for path in calls.filter(|path| !path.starts_with(['.', '/'])) {
            refer(Call, Some(path.replace("::", ".")), c);
        }
    } else if text.contains("if #[cfg") {
        for found in pattern!(r"\bmod (\w+);").captures_iter(text) {
            c.import(Child, &found[1], "", &found[1]);
        }
    }
}

fn inside(brackets: Node<'_>) -> Option<Range> {
    let (open, close) = (
        brackets.child(0)?,
        brackets.children(&mut brackets.walk()).last()?,
    );
    let (start_byte, end_byte) = (open.end_byte(), close.start_byte());
    let range = Range {
        start_byte,
        end_byte,
        start_point: open.end_position(),
        end_point: close.start_position(),
    };
    (open.kind() == "{" && start_byte < end_byte).then_some(range)
}

fn type_name(node: Node<'_>, c: &Collector<'_>) -> Option<String> {
    c.dotted(if node.kind() == "reference_type" {
        node.child_by_field_name("type")?
    } else {
        node
    })
}

/// The type of `Type::new(..)` or `Type { .. }`.
fn constructed(value: Node<'_>, c: &Collector<'_>) -> Option<String> {
    let called = || {
        Some(
            c.dotted_field(value, "function")?
                .strip_suffix(".new")?
                .to_string(),
        )
    };
    c.dotted_field(value, "name")
        .filter(|_| value.kind() == "struct_expression")
        .or_else(called)
        .filter(|n| looks_like_type(n))
}

/// A path as seen from the file: inside `mod tests { }`, `super` is the file itself.
fn from_file(path: &str, c: &Collector<'_>) -> String {
    let mut parts: Vec<&str> = path.split('.').collect();
    let supers = parts.iter().take_while(|part| **part == "super").count();
    let spent = if supers == 0 {
        0
    } else {
        supers.min(c.inline_modules().len())
    };
    parts.splice(..spent, (spent > 0 && spent == supers).then_some("self"));
    parts.join(".")
}

fn refer(kind: ReferenceKind, path: Option<String>, c: &mut Collector<'_>) {
    c.refer(kind, path.map(|path| from_file(&path, c)));
}

fn module(node: Node<'_>, c: &mut Collector<'_>) {
    let name = c.field(node, "name");
    if node.child_by_field_name("body").is_some() {
        return c.define(node, name, InlineModule);
    }
    let attributes = std::iter::successors(node.prev_named_sibling(), |above| {
        above.prev_named_sibling()
    });
    let given = attributes
        .take_while(|above| above.kind() == "attribute_item")
        .find_map(|attribute| {
            Some(
                pattern!(r#"\bpath\s*=\s*"([^"]+)""#)
                    .captures(c.text(attribute))?
                    .get(1)?
                    .as_str(),
            )
        });
    let file = [
        c.inline_modules(),
        vec![given.unwrap_or(name.trim_start_matches("r#"))],
    ]
    .concat()
    .join("/");
    c.import(Child, &file, "", name);
}

fn use_tree(node: Node<'_>, prefix: &str, depth: usize, c: &mut Collector<'_>) {
    let extended = |part: Option<String>| {
        [prefix, &part.unwrap_or_default()]
            .join(".")
            .trim_matches('.')
            .to_string()
    };
    match node.kind() {
        _ if depth > MAX_USE_NESTING => {}
        "use_list" => children(node)
            .into_iter()
            .for_each(|item| use_tree(item, prefix, depth + 1, c)),
        "scoped_use_list" => {
            let prefix = extended(c.dotted_field(node, "path"));
            node.child_by_field_name("list")
                .into_iter()
                .for_each(|list| use_tree(list, &prefix, depth + 1, c));
        }
        "use_wildcard" => {
            let module = from_file(
                &extended(node.named_child(0).and_then(|path| c.dotted(path))),
                c,
            );
            c.import(Stated, &module, "*", "");
        }
        "line_comment" | "block_comment" => {}
        kind => {
            let renamed = Some(node).filter(|_| kind == "use_as_clause");
            let path = extended(
                c.dotted(
                    renamed
                        .and_then(|n| n.child_by_field_name("path"))
                        .unwrap_or(node),
                ),
            );
            let path = from_file(path.strip_suffix(".self").unwrap_or(&path), c);
            let (module, name) = path.rsplit_once('.').unwrap_or(("", &path));
            c.import(
                Stated,
                module,
                name,
                renamed.map_or(name, |n| c.field(n, "alias")),
            );
        }
    }
}
