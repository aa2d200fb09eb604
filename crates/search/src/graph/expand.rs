//! The neighbours of a file or symbol, best first.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use rayon::prelude::*;

use super::anchor::Anchor;
use super::index::{Document, Index};
use locarena_graph::facts::{Definition, DefinitionKind};
use locarena_graph::{EdgeKind, FileId, Graph, SymbolId};

use locarena_base::text::count;

const SYMBOLS_PER_NEIGHBOUR: usize = 4;
const USES_SHOWN: usize = 3;

#[derive(Default)]
struct Neighbour {
    relations: BTreeSet<&'static str>,
    symbols: BTreeSet<u32>,
    edges: usize,
}

/// The best `most` neighbours of an anchor and its overloads, and why a function has no callers among them.
pub fn best_neighbours(
    index: &Index,
    root: &Path,
    anchor: Anchor,
    chances: &[f32],
    most: usize,
    max_chars: usize,
) -> String {
    // A call is tied to a name, so it may have any of the overloads at its end.
    let ranked = best_first(index, &anchor.overloads(&index.graph), chances);
    let mut opening = heading(index, anchor, ranked.len());
    let is_caller = |(_, neighbour): &(FileId, Neighbour)| neighbour.relations.contains("caller");
    if !ranked.iter().any(is_caller)
        && let Some(reason) = why_no_callers(index, root, anchor)
    {
        opening += &format!("\n{reason}");
    }
    let total = ranked.len();
    let mut room = max_chars.saturating_sub(opening.len());
    let mut reply = opening + "\n";
    for (at, (file, neighbour)) in ranked.into_iter().enumerate() {
        let line = neighbour_line(index, file, neighbour) + "\n";
        if at == most || line.len() > room {
            reply += &format!("[cut: {} more; raise `max_chars`]\n", total - at);
            break;
        }
        room -= line.len();
        reply += &line;
    }
    reply
}

/// One line on who calls a function, tests last. None for a class or a file.
pub fn callers(index: &Index, root: &Path, anchor: Anchor) -> Option<String> {
    let graph = &index.graph;
    function_of(graph, anchor)?;
    let overloads = anchor.overloads(graph);
    let mut callers = BTreeSet::new();
    for edge in &graph.edges {
        if edge.kind == EdgeKind::Calls
            && any_covers(graph, &overloads, edge.to, edge.to_symbol)
            && !any_covers(graph, &overloads, edge.from, edge.from_symbol)
        {
            let is_test = index.documents[index.document_of[edge.from as usize]].is_test;
            let caller = Anchor {
                file: edge.from,
                symbol: edge.from_symbol,
            };
            callers.insert((is_test, caller.describe(graph)));
        }
    }
    if callers.is_empty() {
        return why_no_callers(index, root, anchor);
    }
    let own_file = format!("{}:", graph.file(anchor.file).path);
    let names: Vec<&str> = callers
        .iter()
        .take(USES_SHOWN)
        .map(|(_, name)| name.strip_prefix(&own_file).unwrap_or(name))
        .collect();
    let mut line = format!("Called by {}", names.join(", "));
    if callers.len() > USES_SHOWN {
        line += &format!(" and {} more", callers.len() - USES_SHOWN);
    }
    Some(line)
}

fn function_of(graph: &Graph, anchor: Anchor) -> Option<&Definition> {
    let definition = &graph.file(anchor.file).facts.definitions[anchor.symbol? as usize];
    (definition.kind != DefinitionKind::Class).then_some(definition)
}

fn any_covers(graph: &Graph, anchors: &[Anchor], file: FileId, symbol: Option<u32>) -> bool {
    anchors
        .iter()
        .any(|anchor| anchor.covers(graph, file, symbol))
}

/// The graph misses calls on a value of unknown type, and callbacks. Only a name that nothing uses has no callers.
fn why_no_callers(index: &Index, root: &Path, anchor: Anchor) -> Option<String> {
    let graph = &index.graph;
    let file = graph.file(anchor.file);
    let name = function_of(graph, anchor)?.own_name();
    let overloads = anchor.overloads(graph);
    let is_own_line = |number: u32| {
        let mut symbols = overloads.iter().filter_map(|overload| overload.symbol);
        symbols.any(|symbol| file.facts.definitions[symbol as usize].holds(number))
    };
    let first_use = |document: &Document| {
        let source = locarena_graph::read_source(&root.join(&document.path))?;
        let (_, number) = source.lines().zip(1..).find(|(line, number)| {
            has_word(line, name) && !(document.path == file.path && is_own_line(*number))
        })?;
        Some((document.is_test, format!("{}:{number}", document.path)))
    };
    let mut uses: Vec<(bool, String)> = index.documents.par_iter().filter_map(first_use).collect();
    if uses.is_empty() {
        return Some(format!(
            "No callers: no other code has the name `{name}`. The language or a framework may still call it."
        ));
    }
    uses.sort();
    let places: Vec<&str> = uses
        .iter()
        .take(USES_SHOWN)
        .map(|(_, place)| &**place)
        .collect();
    Some(format!(
        "Callers unknown: no call could be traced, but `{name}` is in {}, as at {}",
        count(uses.len(), "file"),
        places.join(", ")
    ))
}

fn has_word(line: &str, word: &str) -> bool {
    let is_in_name = |c: char| c.is_alphanumeric() || c == '_';
    line.match_indices(word).any(|(at, _)| {
        !line[..at].ends_with(is_in_name) && !line[at + word.len()..].starts_with(is_in_name)
    })
}

fn heading(index: &Index, anchor: Anchor, neighbours: usize) -> String {
    format!(
        "{neighbours} neighbours of {}",
        anchor.describe(&index.graph)
    )
}

/// `chances` ranks documents by a query; where it is silent, close ties to files that few others use lead.
fn best_first(index: &Index, anchors: &[Anchor], chances: &[f32]) -> Vec<(FileId, Neighbour)> {
    let mut ranked = Vec::from_iter(neighbours_by_file(&index.graph, anchors));
    let merit_of =
        |(file, neighbour): &(FileId, Neighbour)| merit(index, chances, *file, neighbour);
    ranked.sort_by(|a, b| {
        merit_of(b)
            .partial_cmp(&merit_of(a))
            .unwrap_or(Ordering::Equal)
    });
    ranked
}

fn neighbours_by_file(graph: &Graph, anchors: &[Anchor]) -> BTreeMap<FileId, Neighbour> {
    let mut neighbours = BTreeMap::<FileId, Neighbour>::new();
    for edge in &graph.edges {
        let outgoing = any_covers(graph, anchors, edge.from, edge.from_symbol);
        let incoming = any_covers(graph, anchors, edge.to, edge.to_symbol);
        if outgoing == incoming {
            continue;
        }
        let (file, symbol) = if outgoing {
            (edge.to, edge.to_symbol)
        } else {
            (edge.from, edge.from_symbol)
        };
        let neighbour = neighbours.entry(file).or_default();
        neighbour.relations.insert(relation(edge.kind, outgoing));
        if let Some(symbol) = symbol {
            neighbour.symbols.insert(symbol);
        }
        neighbour.edges += 1;
    }
    neighbours
}

/// What the neighbour is to the anchor.
fn relation(kind: EdgeKind, outgoing: bool) -> &'static str {
    match (kind, outgoing) {
        (EdgeKind::Imports, true) => "imported",
        (EdgeKind::Imports, false) => "importer",
        (EdgeKind::Calls, true) => "callee",
        (EdgeKind::Calls, false) => "caller",
        (EdgeKind::Inherits, true) => "base",
        (EdgeKind::Inherits, false) => "subtype",
    }
}

/// A sort key, by which any test comes after all other files.
fn merit(index: &Index, chances: &[f32], file: FileId, neighbour: &Neighbour) -> (bool, f32) {
    let position = index.document_of[file as usize];
    let document = &index.documents[position];
    let closeness = (neighbour.edges as f32).ln_1p() / (2.0 + document.users as f32).ln();
    (!document.is_test, (chances[position] + 1e-4) * closeness)
}

fn neighbour_line(index: &Index, file: FileId, neighbour: Neighbour) -> String {
    let path = &index.graph.file(file).path;
    let relations = Vec::from_iter(neighbour.relations).join(", ");
    let symbols: Vec<String> = neighbour
        .symbols
        .iter()
        .take(SYMBOLS_PER_NEIGHBOUR)
        .map(|&symbol| {
            index.describe(SymbolId {
                file,
                index: symbol,
            })
        })
        .collect();
    let more = if neighbour.symbols.len() > SYMBOLS_PER_NEIGHBOUR {
        ", ..."
    } else {
        ""
    };
    let line = format!("- {path} ({relations})  {}{more}", symbols.join(", "));
    line.trim_end().to_string()
}
