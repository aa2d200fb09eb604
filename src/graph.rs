//! `graph`: how much of a folder the code graph holds, or its edges or symbols.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use serde_json::{Map, Value, json};

use super::Output;
use locarena_base::error::require;
use locarena_base::record::Coverage;
use locarena_base::table::{Table, percent};
use locarena_base::text::{count, one_line};
use locarena_graph::{EdgeKind, FileId, Graph, ImportCounts};

pub fn graph(folder: &Path, list_edges: bool, list_symbols: bool) -> Result<Output> {
    require!(folder.is_dir(), "{} is not a folder", folder.display());
    let graph = Graph::of_folder(folder, &locarena_graph::list_files(folder));
    if list_edges {
        return Ok(edge_list(&graph));
    }
    if list_symbols {
        return Ok(symbol_list(&graph));
    }
    Ok(overview(&graph))
}

fn symbol_list(graph: &Graph) -> Output {
    let mut symbols = Vec::new();
    let mut text = String::new();
    for file in &graph.files {
        let definitions = file.facts.definitions.iter();
        for symbol in definitions.filter(|definition| definition.is_symbol()) {
            text += &format!(
                "{}\t{}\t{}\t{}\n",
                one_line(&file.path),
                one_line(&symbol.name),
                symbol.first_line,
                symbol.last_line
            );
            symbols.push(json!([
                file.path,
                symbol.name,
                symbol.first_line,
                symbol.last_line
            ]));
        }
    }
    Output::new(json!({"symbols": symbols}), text)
}

fn edge_list(graph: &Graph) -> Output {
    let mut edges = Vec::new();
    let mut text = String::new();
    for (kind, from, to) in graph.file_edges() {
        let edge = [
            kind.into_str(),
            &graph.file(from).path,
            &graph.file(to).path,
        ];
        text += &edge.map(one_line).join("\t");
        text.push('\n');
        edges.push(edge);
    }
    Output::new(json!({"edges": edges}), text)
}

fn overview(graph: &Graph) -> Output {
    let mut languages = Map::new();
    let mut rows = Vec::new();
    for (language, ids) in graph.by_language() {
        let totals = Totals::of(graph, &ids);
        languages.insert(language.to_string(), totals.json());
        rows.push(totals.table_row(language));
    }
    let edges = graph.file_edges();
    let edge_counts = [EdgeKind::Imports, EdgeKind::Calls, EdgeKind::Inherits].map(|wanted| {
        let of_kind = edges.iter().filter(|(kind, ..)| *kind == wanted);
        (wanted.into_str(), of_kind.count())
    });
    let unparsed: Vec<&str> = graph
        .files
        .iter()
        .filter(|file| !file.facts.clean)
        .map(|file| &*file.path)
        .collect();

    let all_ids: Vec<FileId> = (0..graph.files.len() as FileId).collect();
    let mut json = Totals::of(graph, &all_ids).json();
    json["edges"] = json!(BTreeMap::from(edge_counts));
    json["unparsed"] = json!(unparsed);
    json["languages"] = languages.into();

    let header = [
        "language",
        "files",
        "coverage",
        "symbols",
        "imports resolved",
        "external",
        "unresolved",
    ];
    let mut text = Table::new(header, rows).text();
    let edge_counts = edge_counts.map(|(kind, count)| format!("{count} {kind}"));
    text += &format!("\nFile edges: {}.\n", edge_counts.join(", "));
    if let Some(first) = unparsed.first() {
        text += &format!(
            "Not parsed cleanly: {}, such as {}.\n",
            count(unparsed.len(), "file"),
            one_line(first)
        );
    }
    Output::new(json, text)
}

/// Counts over some of a graph's files.
struct Totals {
    coverage: Coverage,
    symbols: usize,
    imports: ImportCounts,
}

impl Totals {
    fn of(graph: &Graph, ids: &[FileId]) -> Totals {
        let mut symbols = 0;
        let mut imports = ImportCounts::default();
        for &id in ids {
            let definitions = graph.file(id).facts.definitions.iter();
            symbols += definitions
                .filter(|definition| definition.is_symbol())
                .count();
            let of_file = graph.imports[id as usize];
            imports.resolved += of_file.resolved;
            imports.external += of_file.external;
            imports.unresolved += of_file.unresolved;
        }
        Totals {
            coverage: locarena_graph::coverage_of(ids.iter().map(|id| graph.file(*id))),
            symbols,
            imports,
        }
    }

    fn unresolved_share(&self) -> Option<f64> {
        let internal = self.imports.resolved + self.imports.unresolved;
        (internal > 0).then(|| self.imports.unresolved as f64 / internal as f64)
    }

    fn json(&self) -> Value {
        let mut json = json!(self.coverage);
        json["symbols"] = json!(self.symbols);
        json["imports"] = json!({
            "resolved": self.imports.resolved,
            "external": self.imports.external,
            "unresolved": self.imports.unresolved,
            "unresolved_share": self.unresolved_share(),
        });
        json
    }

    fn table_row(&self, language: &str) -> Vec<String> {
        vec![
            language.to_string(),
            self.coverage.files.to_string(),
            percent(self.coverage.coverage),
            self.symbols.to_string(),
            self.imports.resolved.to_string(),
            self.imports.external.to_string(),
            percent(self.unresolved_share()),
        ]
    }
}
