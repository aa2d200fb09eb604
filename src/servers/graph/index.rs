//! Everything that the challenger knows of a repository.

use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result, bail};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::words::Words;
use crate::graph::mentions::Directory;
use crate::graph::{self, EdgeKind, FileId, Graph, SymbolId};
use crate::servers::bm25::{Bag, Field};
use crate::servers::terms::{self, Term};
use crate::servers::workspace::Workspace;
use crate::support::paths;
use crate::support::text::{self, pattern};

/// A source file, in any language.
pub struct Document {
    pub path: String,
    pub node: Option<FileId>,
    pub is_test: bool,
    /// Docs, examples, benchmarks, vendored and generated code.
    pub is_peripheral: bool,
    /// The share of its lines that branch or loop.
    pub branching: f32,
    pub passages: Range<usize>,
    /// The words of its name, less the extension.
    pub name_terms: Vec<Term>,
    /// The documents that it uses, each with how many of its symbols do.
    pub uses: Vec<(usize, f32)>,
    pub users: usize,
}

pub struct Index {
    pub graph: Graph,
    pub directory: Directory,
    pub documents: Vec<Document>,
    /// The document of each file in the graph.
    pub document_of: Vec<usize>,
    pub passage_symbols: Vec<Option<u32>>,
    /// These two are by passage, and the other fields by document.
    pub passages: Field,
    pub code: Field,
    pub bodies: Field,
    pub pairs: Field,
    pub names: Field,
    pub paths: Field,
    pub phrases: Field,
}

/// What a file is called: a package's own file goes by its folder.
fn name_of(path: &str) -> &str {
    match paths::stem(path) {
        "__init__" | "mod" | "index" | "lib" => {
            paths::file_name(paths::folder(path).trim_end_matches("/src"))
        }
        stem => stem,
    }
}

impl Index {
    pub fn build(root: &Path, listed: &[String]) -> Index {
        let graph = Graph::of_folder(root, listed);
        let sources: Vec<&String> = listed
            .iter()
            .filter(|path| paths::is_source(path))
            .collect();
        let read = |path: &&String| {
            let definitions = graph
                .id(path)
                .map_or(&[][..], |file| &graph.file(file).facts.definitions);
            Words::of(
                &graph::read_source(&root.join(path)).unwrap_or_default(),
                definitions,
            )
        };
        let (mut documents, mut document_of, mut passage_symbols) =
            (Vec::new(), vec![0; graph.files.len()], Vec::new());
        let [
            mut passages,
            mut code,
            mut bodies,
            mut pairs,
            mut names,
            mut phrases,
        ] = std::array::from_fn(|_| Vec::new());
        let peripheral = pattern!(
            r"(?ix) (^|/) (docs? | examples? | samples? | demos? | bench(es|marks?)? | _?vendor(ed)? | third_party
            | dist | fixtures? | migrations) / | \.(min\.js | gradle\.kts | pyi | d\.ts) $"
        );
        for (path, words) in sources.iter().zip(
            sources
                .par_iter()
                .with_max_len(8)
                .map(read)
                .collect::<Vec<_>>(),
        ) {
            let node = graph
                .id(path)
                .inspect(|file| document_of[*file as usize] = documents.len());
            documents.push(Document {
                path: path.to_string(),
                node,
                is_test: paths::is_test(path),
                is_peripheral: peripheral.is_match(path),
                branching: words.branching,
                passages: passages.len()..passages.len() + words.passages.len(),
                name_terms: terms::parts(name_of(path))
                    .iter()
                    .flat_map(|part| terms::stemmed(part))
                    .collect(),
                uses: Vec::new(),
                users: 0,
            });
            for passage in words.passages {
                passage_symbols.push(passage.symbol);
                passages.push(passage.text);
                code.push(passage.code);
            }
            bodies.push(words.body);
            pairs.push(words.pairs);
            names.push(words.names);
            phrases.push(words.phrases);
        }
        connect(&graph, &document_of, &mut documents);
        let path_words = documents.iter().map(|d| {
            Bag::of(terms::stemmed(&paths::join(
                paths::folder(&d.path),
                paths::stem(&d.path),
            )))
        });
        Index {
            directory: Directory::of(&graph),
            paths: Field::of(path_words.collect()),
            passages: Field::of(passages),
            code: Field::of(code),
            bodies: Field::of(bodies),
            pairs: Field::of(pairs),
            names: Field::of(names),
            phrases: Field::of(phrases),
            graph,
            documents,
            document_of,
            passage_symbols,
        }
    }

    pub fn describe(&self, symbol: SymbolId) -> String {
        let definition = self.graph.definition(symbol);
        format!(
            "{} L{}-{}",
            definition.name, definition.first_line, definition.last_line
        )
    }

    /// The file, and perhaps the symbol, that `path`, `path:name` or `name` means.
    pub fn anchor(&self, workspace: &Workspace, anchor: &str) -> Result<(FileId, Option<u32>)> {
        let (path, name) = anchor.split_once(':').unwrap_or((anchor, ""));
        if let Some(file) = workspace
            .inside(path)
            .ok()
            .and_then(|path| self.graph.id(&path))
        {
            let (definitions, name) = (
                &self.graph.file(file).facts.definitions,
                name.trim_start_matches(':'),
            );
            let exact = definitions
                .iter()
                .position(|definition| definition.name == name);
            let found = exact.or_else(|| {
                definitions
                    .iter()
                    .position(|definition| definition.own_name() == name)
            });
            let index = (!name.is_empty())
                .then(|| found.with_context(|| format!("`{path}` defines no `{name}`")))
                .transpose()?;
            return Ok((file, index.map(|index| index as u32)));
        }
        match &self
            .directory
            .definitions(&self.graph, &anchor.replace("::", "."))[..]
        {
            [] => bail!(
                "`{}` is no file or symbol in the graph; try `resolve`",
                text::head(anchor, 200)
            ),
            [first, rest @ ..] if rest.iter().all(|other| other.file == first.file) => {
                Ok((first.file, Some(first.index)))
            }
            several => {
                let place = |symbol: &SymbolId| {
                    format!(
                        "{}:{}",
                        self.graph.file(symbol.file).path,
                        self.graph.definition(*symbol).name
                    )
                };
                bail!(
                    "ambiguous; pick one of: {}",
                    several.iter().map(place).collect::<Vec<_>>().join(", ")
                )
            }
        }
    }
}

fn connect(graph: &Graph, document_of: &[usize], documents: &mut [Document]) {
    let mut strengths = FxHashMap::<(FileId, FileId), f32>::default();
    for edge in graph.edges.iter().filter(|edge| edge.from != edge.to) {
        *strengths.entry((edge.from, edge.to)).or_default() += if edge.kind == EdgeKind::Inherits {
            3.0
        } else {
            1.0
        };
    }
    for (from, to) in graph
        .file_edges()
        .into_iter()
        .map(|(_, from, to)| (from, to))
    {
        let Some(strength) = strengths.remove(&(from, to)) else {
            continue;
        };
        let (from, to) = (document_of[from as usize], document_of[to as usize]);
        documents[from].uses.push((to, strength));
        documents[to].users += 1;
    }
}
