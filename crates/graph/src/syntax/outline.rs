//! Reads a file with syntax errors from two trees, so that an error in a function's body stays there.

use std::ops::Range;

use tree_sitter::Node;

use super::collector::Collector;
use super::{Grammar, Walk, each_node};

/// Walks `outline`, in which `bodies` are empty, and fills each of them in from `whole`.
pub fn walk(
    grammar: Grammar,
    outline: Node<'_>,
    whole: Node<'_>,
    bodies: &[Range<usize>],
    collector: &mut Collector<'_>,
) {
    let mut to_fill = bodies.iter().zip(contents(whole, bodies)).peekable();
    let mut fill_up_to = |byte: usize, collector: &mut Collector<'_>| {
        while let Some((body, nodes)) = to_fill.next_if(|(body, _)| body.start <= byte) {
            collector.arrive_at(body.start);
            collector.open_body(body.end);
            for node in nodes {
                grammar.walk(node, collector, 0);
            }
        }
        collector.arrive_at(byte);
    };
    each_node(outline, |node| {
        if !node.is_named() {
            return Walk::Past;
        }
        fill_up_to(node.start_byte(), collector);
        grammar.visit(node, collector)
    });
    fill_up_to(usize::MAX, collector);
}

/// For each body, the largest nodes that lie within it.
fn contents<'t>(root: Node<'t>, bodies: &[Range<usize>]) -> Vec<Vec<Node<'t>>> {
    let mut contents = vec![Vec::new(); bodies.len()];
    each_node(root, |node| {
        let at = bodies.partition_point(|body| body.end <= node.start_byte());
        match bodies.get(at) {
            Some(body) if body.start <= node.start_byte() && node.end_byte() <= body.end => {
                contents[at].push(node);
                Walk::Past
            }
            Some(body) if body.start < node.end_byte() => Walk::Into,
            _ => Walk::Past,
        }
    });
    contents
}
