//! The neighbours of a file or symbol, best first.

use std::collections::{BTreeMap, BTreeSet};

use super::index::Index;
use crate::graph::{EdgeKind, FileId, SymbolId};
use crate::servers::within_budget;

const SYMBOLS_PER_NEIGHBOUR: usize = 4;

#[derive(Default)]
struct Neighbour {
    relations: BTreeSet<&'static str>,
    symbols: BTreeSet<u32>,
    edges: usize,
}

/// `chances` ranks documents by a query; where it is silent, close ties to files that few others use lead.
pub fn neighbours(
    index: &Index,
    (file, symbol): (FileId, Option<u32>),
    chances: &[f32],
    max_chars: usize,
) -> String {
    let graph = &index.graph;
    let anchor = symbol.map(|index| graph.definition(SymbolId { file, index }));
    // A class stands for its methods too.
    let is_anchor = |end_file: FileId, end: Option<u32>| {
        end_file == file
            && anchor.is_none_or(|anchor| {
                end.is_some_and(|index| {
                    anchor.holds(graph.definition(SymbolId { file, index }).first_line)
                })
            })
    };
    let mut found = BTreeMap::<FileId, Neighbour>::new();
    for edge in &graph.edges {
        let (outgoing, incoming) = (
            is_anchor(edge.from, edge.from_symbol),
            is_anchor(edge.to, edge.to_symbol),
        );
        if outgoing == incoming {
            continue;
        }
        let neighbour = found
            .entry(if outgoing { edge.to } else { edge.from })
            .or_default();
        neighbour.relations.insert(match (edge.kind, outgoing) {
            (EdgeKind::Imports, true) => "imported",
            (EdgeKind::Imports, false) => "importer",
            (EdgeKind::Calls, true) => "callee",
            (EdgeKind::Calls, false) => "caller",
            (EdgeKind::Inherits, true) => "base",
            (EdgeKind::Inherits, false) => "subtype",
        });
        neighbour.symbols.extend(if outgoing {
            edge.to_symbol
        } else {
            edge.from_symbol
        });
        neighbour.edges += 1;
    }
    let merit = |(file, neighbour): &(FileId, Neighbour)| {
        let at = index.document_of[*file as usize];
        let closeness =
            (neighbour.edges as f32).ln_1p() / (2.0 + index.documents[at].users as f32).ln();
        (
            !index.documents[at].is_test,
            (chances[at] + 1e-4) * closeness,
        )
    };
    let mut ranked: Vec<(FileId, Neighbour)> = found.into_iter().collect();
    ranked.sort_by(|a, b| {
        merit(b)
            .partial_cmp(&merit(a))
            .unwrap_or(std::cmp::Ordering::Equal)
    });
    let heading = format!(
        "{} neighbours of {}{}",
        ranked.len(),
        graph.file(file).path,
        anchor.map_or(String::new(), |a| format!(":{}", a.name))
    );
    let lines = ranked.into_iter().map(|(file, neighbour)| {
        let symbols = neighbour
            .symbols
            .iter()
            .take(SYMBOLS_PER_NEIGHBOUR)
            .map(|&at| index.describe(SymbolId { file, index: at }));
        let more = if neighbour.symbols.len() > SYMBOLS_PER_NEIGHBOUR {
            ", ..."
        } else {
            ""
        };
        let relations = Vec::from_iter(neighbour.relations).join(", ");
        format!(
            "- {} ({relations})  {}{more}",
            graph.file(file).path,
            symbols.collect::<Vec<_>>().join(", ")
        )
        .trim_end()
        .to_string()
    });
    format!(
        "{heading}\n{}",
        within_budget(lines, max_chars.saturating_sub(heading.len()))
    )
}
