//! Ruby's definitions, requires and references.

use tree_sitter::Node;

use super::collector::Collector;
use super::{Walk, children, field_children, field_or_self};
use crate::facts::DefinitionKind::{Class, Function, Value};
use crate::facts::ImportKind::{LibraryFile, NearbyFile};
use crate::facts::ReferenceKind::{Call, Inherit, Use};
use crate::facts::{ROOT, SELF, SUPER};

/// What makes a class that is then given to a constant.
const CLASS_MAKERS: &[&str] = &["Struct", "Class", "Module", "Data"];

pub fn visit(node: Node<'_>, collector: &mut Collector<'_>) -> Walk {
    match node.kind() {
        "module" | "class" => class(node, collector),
        "superclass" => {
            let base = node.named_child(0);
            collector.refer(Inherit, base.and_then(|base| constant(base, collector)));
        }
        "method" | "singleton_method" => {
            collector.define(node, collector.field(node, "name"), Function)
        }
        "method_parameters"
        | "block_parameters"
        | "lambda_parameters"
        | "left_assignment_list"
        | "exception_variable" => {
            for parameter in children(node) {
                let name = parameter.child_by_field_name("name").unwrap_or(parameter);
                collector.bind(collector.text(name), None);
            }
        }
        "assignment" | "operator_assignment" => assignment(node, collector),
        "call" => call(node, collector),
        "identifier" => bare_name(node, collector),
        "super" => {
            if let Some(method) = collector.enclosing_name() {
                collector.refer_exactly(Call, format!("{SUPER}.{method}"));
            }
        }
        "constant" | "scope_resolution" => {
            if let Some(name) = constant(node, collector) {
                if !follows(node, &["class ", "module "], collector) {
                    collector.refer_exactly(Use, name);
                }
                return Walk::Past;
            }
        }
        _ => {}
    }
    Walk::Into
}

/// Asking a node for its parent takes a walk from the root, so the text before it is asked instead.
fn follows(node: Node<'_>, endings: &[&str], collector: &Collector<'_>) -> bool {
    let before = collector
        .source
        .get(..node.start_byte())
        .unwrap_or_default();
    endings.iter().any(|ending| before.ends_with(ending))
}

fn constant(node: Node<'_>, collector: &Collector<'_>) -> Option<String> {
    if !matches!(node.kind(), "constant" | "scope_resolution") {
        return None;
    }
    let dotted = collector.dotted(node)?;
    if collector.text(node).starts_with("::") {
        return Some(format!("{ROOT}.{dotted}"));
    }
    Some(dotted)
}

/// A module that holds classes and no methods is a namespace, and so no part of a symbol's name.
fn class(node: Node<'_>, collector: &mut Collector<'_>) {
    let Some(name) = collector.dotted_field(node, "name") else {
        return;
    };
    let body = field_children(node, "body");
    let holds = |kinds: &[&str]| body.iter().any(|item| kinds.contains(&item.kind()));
    let is_namespace = node.kind() == "module"
        && collector.at_top()
        && holds(&["class", "module"])
        && !holds(&["method", "singleton_method", "singleton_class"]);
    if is_namespace {
        collector.open_inner_namespace(node.end_byte(), &name);
    } else {
        collector.define_named(node, &name, Class);
    }
}

fn assignment(node: Node<'_>, collector: &mut Collector<'_>) {
    let target = field_or_self(node, "left");
    let value = field_or_self(node, "right");
    let name = collector.text(target);
    let maker = value.child_by_field_name("receiver");
    let mut made = None;
    if matches!(collector.field(value, "method"), "new" | "define") {
        made = maker.and_then(|maker| constant(maker, collector));
    }
    match target.kind() {
        "identifier" => collector.bind(name, made),
        "instance_variable" if made.is_some() => collector.declare(name, made),
        "constant" if made.is_some_and(|maker| CLASS_MAKERS.contains(&&*maker)) => {
            collector.define(node, name, Class)
        }
        "constant" => collector.define(node, name, Value),
        _ => {}
    }
}

/// A name that is no variable is a call on `self`.
fn bare_name(node: Node<'_>, collector: &mut Collector<'_>) {
    let name = collector.text(node);
    if !collector.is_local(name) && !follows(node, &[".", "::", "def "], collector) {
        collector.refer_exactly(Call, format!("{SELF}.{name}"));
    }
}

fn call(node: Node<'_>, collector: &mut Collector<'_>) {
    let method = collector.field(node, "method");
    let Some(receiver) = node.child_by_field_name("receiver") else {
        return directive(method, &field_children(node, "arguments"), collector);
    };
    let method = if method == "new" {
        "initialize"
    } else {
        method
    };
    let text = collector.text(receiver);
    match receiver.kind() {
        "self" => collector.refer_exactly(Call, format!("{SELF}.{method}")),
        "instance_variable" => collector.refer_exactly(Call, format!("{SELF}.{text}.{method}")),
        "identifier" if collector.is_local(text) => {
            collector.refer(Call, Some(format!("{text}.{method}")))
        }
        _ => {
            if let Some(class) = constant(receiver, collector) {
                collector.refer_exactly(Call, format!("{class}.{method}"));
            }
        }
    }
}

/// The calls that other languages have keywords for.
fn directive(method: &str, arguments: &[Node<'_>], collector: &mut Collector<'_>) {
    let kind = match method {
        "require_relative" => NearbyFile,
        "require" | "autoload" | "load" => LibraryFile,
        "include" | "extend" | "prepend" if !collector.in_function() => {
            for mixin in arguments {
                collector.refer(Inherit, constant(*mixin, collector));
            }
            return;
        }
        _ => return,
    };
    if let Some(string) = arguments.last()
        && let [content] = children(*string)[..]
        && content.kind() == "string_content"
    {
        let path = collector.text(content).trim_end_matches(".rb");
        collector.import(kind, &format!("{path}.rb"), "", "");
    }
}
