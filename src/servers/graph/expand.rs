//! The neighbours of a file or symbol, best first.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};

use super::anchor::Anchor;
use super::index::Index;
use crate::graph::{EdgeKind, FileId, Graph, SymbolId};
use crate::servers::within_budget;

const SYMBOLS_PER_NEIGHBOUR: usize = 4;

#[derive(Default)]
struct Neighbour {
    relations: BTreeSet<&'static str>,
    symbols: BTreeSet<u32>,
    edges: usize,
}

/// `chances` ranks documents by a query; where it is silent, close ties to files that few others use lead.
pub fn neighbours(index: &Index, anchor: Anchor, chances: &[f32], max_chars: usize) -> String {
    let graph = &index.graph;
    let mut ranked: Vec<(FileId, Neighbour)> =
        neighbours_by_file(graph, anchor).into_iter().collect();
    let merit_of =
        |(file, neighbour): &(FileId, Neighbour)| merit(index, chances, *file, neighbour);
    ranked.sort_by(|a, b| {
        merit_of(b)
            .partial_cmp(&merit_of(a))
            .unwrap_or(Ordering::Equal)
    });

    let heading = format!("{} neighbours of {}", ranked.len(), anchor.describe(graph));
    let lines = ranked
        .into_iter()
        .map(|(file, neighbour)| neighbour_line(index, file, neighbour));
    let room = max_chars.saturating_sub(heading.len());
    format!("{heading}\n{}", within_budget(lines, room))
}

fn neighbours_by_file(graph: &Graph, anchor: Anchor) -> BTreeMap<FileId, Neighbour> {
    let mut neighbours = BTreeMap::<FileId, Neighbour>::new();
    for edge in &graph.edges {
        let outgoing = anchor.covers(graph, edge.from, edge.from_symbol);
        let incoming = anchor.covers(graph, edge.to, edge.to_symbol);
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
