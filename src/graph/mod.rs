//! The code graph: files and their symbols, joined by imports, calls and inheritance.
//!
//! `syntax` reads each file alone into [`Facts`], which are cached by blob id. `link` resolves their names
//! across files into [`Edge`]s. [`Graph::hops_from`] is the measuring stick that scores use.

mod cache;
pub mod facts;
mod link;
pub mod mentions;
mod syntax;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::path::Path;

use git2::Oid;
use rayon::prelude::*;
use serde::Serialize;

use crate::record::{Coverage, HOP_CAP};
use crate::support::{files, paths};
use cache::FactsCache;
use facts::{Definition, Facts};
pub use syntax::Grammar;

/// Larger files are generated, and stay in the graph without symbols or edges of their own.
pub const MAX_SOURCE_BYTES: u64 = 4 * files::MIB;

/// Waking another thread costs more than a file or two.
const MIN_BATCH: usize = 4;

pub type FileId = u32;

pub struct File {
    pub path: String,
    pub grammar: Grammar,
    pub facts: Facts,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SymbolId {
    pub file: FileId,
    pub index: u32,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum EdgeKind {
    Imports,
    Calls,
    Inherits,
}

impl EdgeKind {
    pub fn name(self) -> &'static str {
        match self {
            EdgeKind::Imports => "imports",
            EdgeKind::Calls => "calls",
            EdgeKind::Inherits => "inherits",
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Edge {
    pub kind: EdgeKind,
    pub from: FileId,
    pub to: FileId,
    pub from_symbol: Option<u32>,
    pub to_symbol: Option<u32>,
}

#[derive(Debug, Clone, Copy, Default, Serialize)]
pub struct ImportCounts {
    pub resolved: usize,
    pub external: usize,
    pub unresolved: usize,
}

pub fn coverage_of<'a>(files: impl Iterator<Item = &'a File>) -> Coverage {
    let mut all = 0;
    let mut parsed = 0;
    for file in files {
        all += 1;
        parsed += usize::from(file.facts.clean);
    }
    Coverage {
        files: all,
        parsed,
        coverage: (all > 0).then(|| parsed as f64 / all as f64),
    }
}

pub struct Graph {
    /// Sorted by path.
    pub files: Vec<File>,
    /// Between symbols where those are known, so also within one file.
    pub edges: Vec<Edge>,
    pub imports: Vec<ImportCounts>,
    /// The files that an edge in either direction joins to each file.
    pub neighbours: Vec<Vec<FileId>>,
}

/// A source file's text. Bytes that aren't UTF-8 are replaced, which leaves the lines where they are.
pub fn read_source(path: &Path) -> Option<String> {
    Some(
        encoding_rs::UTF_8
            .decode(&files::read_bytes(path, MAX_SOURCE_BYTES).ok()?)
            .0
            .into_owned(),
    )
}

/// The regular files below `root`, sorted. In a git work tree, what git ignores is left out.
pub fn list_files(root: &Path) -> Vec<String> {
    let mut walk = ignore::WalkBuilder::new(root);
    walk.hidden(false)
        .ignore(false)
        .git_global(false)
        .parents(false);
    walk.filter_entry(|entry| {
        entry.depth() == 0 || !matches!(entry.file_name().to_str(), Some(".git" | "node_modules"))
    });
    let regular = walk
        .build()
        .flatten()
        .filter(|entry| entry.file_type().is_some_and(|kind| kind.is_file()));
    let mut listed: Vec<String> = regular
        .filter_map(|entry| Some(entry.path().strip_prefix(root).ok()?.to_str()?.into()))
        .collect();
    listed.sort();
    listed
}

impl Graph {
    /// The graph of the `listed` files below `root`. A known blob id saves reading a cached file.
    pub fn build(root: &Path, listed: &[(&str, Option<Oid>)]) -> Graph {
        let cache = FactsCache::open();
        let read = |path: &str| read_source(&root.join(path));
        let facts_of = |path: &str, blob: Option<Oid>, grammar: Grammar| {
            blob.and_then(|blob| cache.get(blob, grammar)).or_else(|| {
                let source = read(path)?;
                let id = blob
                    .or_else(|| Oid::hash_object(git2::ObjectType::Blob, source.as_bytes()).ok())?;
                cache.get(id, grammar).or_else(|| {
                    Some(grammar.facts(&source)).inspect(|facts| cache.put(id, grammar, facts))
                })
            })
        };
        let files = listed
            .par_iter()
            .with_min_len(MIN_BATCH)
            .with_max_len(2 * MIN_BATCH)
            .filter_map(|(path, blob)| {
                let grammar = Grammar::of(path)?;
                Some(File {
                    path: path.to_string(),
                    grammar,
                    facts: facts_of(path, *blob, grammar).unwrap_or_default(),
                })
            });
        let build_files = listed.iter().filter(|(path, _)| link::is_build_file(path));
        Graph::link(
            files.collect(),
            &build_files
                .filter_map(|(path, _)| Some((path.to_string(), read(path)?)))
                .collect::<Vec<_>>(),
        )
    }

    pub fn of_folder(root: &Path, listed: &[String]) -> Graph {
        Graph::build(
            root,
            &listed
                .iter()
                .map(|path| (path.as_str(), None))
                .collect::<Vec<_>>(),
        )
    }

    fn link(mut files: Vec<File>, build_files: &link::BuildFiles) -> Graph {
        files.sort_by(|a, b| a.path.cmp(&b.path));
        let (edges, imports): (Vec<Vec<Edge>>, _) =
            link::link(&files, build_files).into_iter().unzip();
        let (edges, mut neighbours) = (edges.concat(), vec![Vec::new(); files.len()]);
        for edge in edges.iter().filter(|edge| edge.from != edge.to) {
            neighbours[edge.from as usize].push(edge.to);
            neighbours[edge.to as usize].push(edge.from);
        }
        for near in &mut neighbours {
            near.sort_unstable();
            near.dedup();
        }
        Graph {
            files,
            edges,
            imports,
            neighbours,
        }
    }

    pub fn id(&self, path: &str) -> Option<FileId> {
        self.files
            .binary_search_by(|file| file.path.as_str().cmp(path))
            .ok()
            .map(|id| id as FileId)
    }

    pub fn file(&self, id: FileId) -> &File {
        &self.files[id as usize]
    }

    pub fn definition(&self, symbol: SymbolId) -> &Definition {
        &self.file(symbol.file).facts.definitions[symbol.index as usize]
    }

    /// The edges between different files, each once.
    pub fn file_edges(&self) -> BTreeSet<(EdgeKind, FileId, FileId)> {
        self.edges
            .iter()
            .filter(|edge| edge.from != edge.to)
            .map(|edge| (edge.kind, edge.from, edge.to))
            .collect()
    }

    /// Every file's distance from the nearest of `starts`, up to [`HOP_CAP`].
    pub fn hops_from(&self, starts: &[FileId]) -> Vec<u8> {
        let mut hops = vec![HOP_CAP; self.files.len()];
        starts.iter().for_each(|start| hops[*start as usize] = 0);
        let mut frontier: VecDeque<FileId> = starts.iter().copied().collect();
        while let Some(file) = frontier.pop_front() {
            let next = hops[file as usize] + 1;
            for &near in &self.neighbours[file as usize] {
                if next < hops[near as usize] {
                    hops[near as usize] = next;
                    frontier.push_back(near);
                }
            }
        }
        hops
    }

    /// One shortest way from `start` down to where `hops` was measured from.
    pub fn path_down(&self, start: FileId, hops: &[u8]) -> Vec<FileId> {
        let nearer = |file: &FileId| {
            self.neighbours[*file as usize]
                .iter()
                .copied()
                .find(|n| hops[*n as usize] < hops[*file as usize])
        };
        std::iter::successors(
            Some(start).filter(|start| hops[*start as usize] < HOP_CAP),
            nearer,
        )
        .collect()
    }

    /// The files of each language.
    pub fn by_language(&self) -> BTreeMap<&'static str, Vec<FileId>> {
        let mut languages = BTreeMap::<_, Vec<_>>::new();
        for (file, id) in self.files.iter().zip(0..) {
            languages
                .entry(paths::language(&file.path).unwrap_or_default())
                .or_default()
                .push(id);
        }
        languages
    }
}
