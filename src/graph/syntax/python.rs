//! Python's definitions, imports and references.

use tree_sitter::Node;

use super::collector::{Collector, looks_like_type};
use super::{Walk, children};
use crate::graph::facts::DefinitionKind::{Class, Function, Value};
use crate::graph::facts::ImportKind::{Binding, Stated};
use crate::graph::facts::ReferenceKind::{Call, Inherit};

pub fn visit(node: Node<'_>, c: &mut Collector<'_>) -> Walk {
    match node.kind() {
        "string" | "comment" | "identifier" => return Walk::Past,
        "argument_list"
        | "parameters"
        | "attribute"
        | "subscript"
        | "list"
        | "tuple"
        | "dictionary"
        | "keyword_argument"
        | "pair"
        | "binary_operator"
        | "comparison_operator"
        | "return_statement"
            if is_without_calls(c.text(node)) =>
        {
            return Walk::Past;
        }
        "call" => call(node, c),
        "assignment" => assignment(node, c),
        "function_definition" | "class_definition" => definition(node, c),
        "decorator" => c.refer(Call, node.named_child(0).and_then(|name| c.dotted(name))),
        "lambda" => {
            c.open_function(node);
            parameters(node, c);
        }
        "for_statement" | "for_in_clause" if c.in_function() => c.bind(c.field(node, "left"), None),
        "as_pattern_target" if c.in_function() => c.bind(c.text(node), None),
        "import_statement" | "import_from_statement" => {
            import(node, c);
            return Walk::Past;
        }
        _ => {}
    }
    Walk::Into
}

/// Most of a tree is expressions that call nothing, and their text shows that sooner than a walk would.
fn is_without_calls(expression: &str) -> bool {
    // Reading a long one again at each level of its nesting would be quadratic.
    expression.len() <= 2000
        && !expression
            .as_bytes()
            .get(1..)
            .unwrap_or_default()
            .contains(&b'(')
}

fn definition(node: Node<'_>, c: &mut Collector<'_>) {
    let is_class = node.kind() == "class_definition";
    let before = c.facts.definitions.len();
    c.define(
        node,
        c.field(node, "name"),
        if is_class { Class } else { Function },
    );
    // A decorator belongs to what it decorates. Looking for a parent is slow, so the text is asked first.
    let line_above = c
        .source
        .get(..node.start_byte())
        .unwrap_or_default()
        .trim_end()
        .rsplit('\n')
        .next();
    if line_above.is_some_and(|line| line.trim_start().starts_with('@') || line.ends_with(')'))
        && let Some(defined) = c.facts.definitions.get_mut(before)
        && let Some(decorated) = node
            .parent()
            .filter(|parent| parent.kind() == "decorated_definition")
    {
        defined.first_line = decorated.start_position().row as u32 + 1;
    }
    parameters(node, c);
    for base in node
        .child_by_field_name("superclasses")
        .map(children)
        .unwrap_or_default()
    {
        let generic = Some(base)
            .filter(|base| base.kind() == "subscript")
            .and_then(|b| b.child_by_field_name("value"));
        c.refer(Inherit, c.dotted(generic.unwrap_or(base)));
    }
}

fn parameters(function: Node<'_>, c: &mut Collector<'_>) {
    for parameter in function
        .child_by_field_name("parameters")
        .map(children)
        .unwrap_or_default()
    {
        let name = c.text(parameter.named_child(0).unwrap_or(parameter));
        c.bind(
            name.trim_start_matches('*'),
            c.dotted_field(parameter, "type"),
        );
    }
}

fn assignment(node: Node<'_>, c: &mut Collector<'_>) {
    let Some(target) = node.child_by_field_name("left") else {
        return;
    };
    let constructed = |c: &Collector<'_>| {
        let value = node
            .child_by_field_name("right")
            .filter(|value| value.kind() == "call");
        c.dotted_field(node, "type").or_else(|| {
            c.dotted_field(value?, "function")
                .filter(|name| looks_like_type(name))
        })
    };
    match target.kind() {
        "identifier" if c.in_function() => c.bind(c.text(target), constructed(c)),
        "identifier" if c.at_top() => c.define(node, c.text(target), Value),
        "attribute" if c.text(target).starts_with("self.") => {
            c.bind_field(c.text(target), constructed(c))
        }
        "pattern_list" if c.in_function() => children(target)
            .into_iter()
            .for_each(|name| c.bind(c.text(name), None)),
        _ => {}
    }
}

fn call(node: Node<'_>, c: &mut Collector<'_>) {
    let Some(function) = node.child_by_field_name("function") else {
        return;
    };
    if c.text(function).starts_with("super(") && function.kind() == "attribute" {
        c.call_on_super(c.field(function, "attribute"));
    } else {
        c.refer(Call, c.dotted(function));
    }
}

fn import(node: Node<'_>, c: &mut Collector<'_>) {
    let from: String = c.field(node, "module_name").split_whitespace().collect();
    if super::child_of_kind(node, &["wildcard_import"]).is_some() {
        return c.import(Stated, &from, "*", "");
    }
    for item in node.children_by_field_name("name", &mut node.walk()) {
        let Some(name) = c.dotted(item.child_by_field_name("name").unwrap_or(item)) else {
            continue;
        };
        let top = name.split('.').next().unwrap_or_default();
        match (from.as_str(), c.field(item, "alias")) {
            ("", "") => {
                c.import(Stated, &name, "", "");
                c.import(Binding, top, "", top);
            }
            ("", alias) => c.import(Stated, &name, "", alias),
            (from, "") => c.import(Stated, from, &name, &name),
            (from, alias) => c.import(Stated, from, &name, alias),
        }
    }
}
