//! The file or symbol that a tool call names.

use anyhow::{Context, Result, bail};

use super::index::Index;
use crate::workspace::Workspace;
use locarena_base::text;
use locarena_graph::{FileId, Graph, SymbolId, spelling};

#[derive(Clone, Copy)]
pub struct Anchor {
    pub file: FileId,
    /// None for the whole file.
    pub symbol: Option<u32>,
}

impl Anchor {
    /// The file, and perhaps the symbol, that `path`, `path:name` or `name` means.
    pub fn find(index: &Index, workspace: &Workspace, written: &str) -> Result<Anchor> {
        let (path, name) = written.split_once(':').unwrap_or((written, ""));
        let real_path = workspace.inside(path).ok();
        let Some(file) = real_path.and_then(|path| index.graph.id(&path)) else {
            return Anchor::find_by_name(index, written);
        };
        let name = name.trim_start_matches(':');
        if name.is_empty() {
            return Ok(Anchor { file, symbol: None });
        }
        let symbol = symbol_named(&index.graph, file, name)
            .with_context(|| format!("`{path}` defines no `{name}`"))?;
        Ok(Anchor {
            file,
            symbol: Some(symbol),
        })
    }

    fn find_by_name(index: &Index, name: &str) -> Result<Anchor> {
        let graph = &index.graph;
        let mut symbols = index.directory.definitions(graph, &name.replace("::", "."));
        if symbols.is_empty() {
            symbols = index.directory.definitions(graph, &spelling::dotted(name));
            symbols.retain(|symbol| graph.file(symbol.file).grammar.has_namespaces());
        }
        let Some(first) = symbols.first() else {
            bail!(
                "`{}` is no file or symbol in the graph; try `resolve`",
                text::head(name, 200)
            )
        };
        if symbols.iter().all(|symbol| symbol.file == first.file) {
            return Ok(Anchor::of_symbol(*first));
        }
        let choices: Vec<String> = symbols
            .iter()
            .map(|symbol| Anchor::of_symbol(*symbol).describe(graph))
            .collect();
        bail!("ambiguous; pick one of: {}", choices.join(", "))
    }

    pub fn of_symbol(symbol: SymbolId) -> Anchor {
        Anchor {
            file: symbol.file,
            symbol: Some(symbol.index),
        }
    }

    /// The symbols of its file that have its name, itself among them.
    pub fn overloads(self, graph: &Graph) -> Vec<Anchor> {
        let Some(symbol) = self.symbol else {
            return vec![self];
        };
        let definitions = &graph.file(self.file).facts.definitions;
        let name = &definitions[symbol as usize].name;
        let same_name = definitions
            .iter()
            .zip(0..)
            .filter(|(other, _)| other.name == *name);
        same_name
            .map(|(_, index)| {
                Anchor::of_symbol(SymbolId {
                    file: self.file,
                    index,
                })
            })
            .collect()
    }

    /// As `path` or `path:name`.
    pub fn describe(self, graph: &Graph) -> String {
        let file = graph.file(self.file);
        let Some(symbol) = self.symbol else {
            return file.path.clone();
        };
        let name = &file.facts.definitions[symbol as usize].name;
        format!("{}:{name}", file.path)
    }

    /// Whether one end of an edge lies within this anchor. A class stands for its methods too.
    pub fn covers(self, graph: &Graph, file: FileId, symbol: Option<u32>) -> bool {
        if file != self.file {
            return false;
        }
        let Some(outer) = self.symbol else {
            return true;
        };
        let Some(inner) = symbol else {
            return false;
        };
        let definitions = &graph.file(file).facts.definitions;
        definitions[outer as usize].holds(definitions[inner as usize].first_line)
    }
}

/// The first definition with that qualified name, or else with that name of its own.
fn symbol_named(graph: &Graph, file: FileId, name: &str) -> Option<u32> {
    let source = graph.file(file);
    if source.grammar.has_namespaces()
        && let Some(position) = spelling::symbol_meant(&source.facts, name)
    {
        return Some(position as u32);
    }
    let definitions = &source.facts.definitions;
    let exact = definitions
        .iter()
        .position(|definition| definition.name == name);
    let position = exact.or_else(|| {
        definitions
            .iter()
            .position(|definition| definition.own_name() == name)
    })?;
    Some(position as u32)
}
