//! The code graph: files and their symbols, joined by imports, calls and inheritance.
//!
//! `syntax` reads each file alone into [`Facts`], which are cached by blob id. `link` resolves their names
//! across files into [`Edge`]s. [`Graph::hops_from`] is the measuring stick that scores use.

mod cache;
pub mod facts;
mod link;
pub mod mentions;
pub mod spelling;
mod syntax;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::path::Path;

use anyhow::{Context, Result};
use git2::Oid;
use rayon::prelude::*;
use serde::Serialize;

use crate::record::{Coverage, HOP_CAP, ScoringVersion};
use crate::support::{files, paths};
use cache::FactsCache;
use facts::{Definition, Facts};
pub use syntax::Grammar;
pub use syntax::memory::install_allocator;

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

/// A source file's text, or none if it is too large. Bytes that aren't UTF-8 are replaced, which leaves the
/// lines where they are.
pub fn try_read_source(path: &Path) -> Result<Option<String>> {
    let metadata = path
        .metadata()
        .with_context(|| format!("can't read {}", path.display()))?;
    if !metadata.is_file() || metadata.len() > MAX_SOURCE_BYTES {
        return Ok(None);
    }
    let bytes = files::read_bytes(path, MAX_SOURCE_BYTES)?;
    let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
    Ok(Some(text.into_owned()))
}

/// [`try_read_source`] for a folder that someone works in, where a file may be gone or private.
pub fn read_source(path: &Path) -> Option<String> {
    try_read_source(path).ok().flatten()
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
    let mut listed = Vec::new();
    for entry in walk.build().flatten() {
        let is_regular = entry.file_type().is_some_and(|kind| kind.is_file());
        if is_regular
            && let Ok(relative) = entry.path().strip_prefix(root)
            && let Some(path) = relative.to_str()
        {
            listed.push(path.to_string());
        }
    }
    listed.sort();
    listed
}

/// The facts of a snapshot's file, from the cache if it has them.
fn facts_of_blob(cache: &FactsCache, path: &Path, blob: Oid, grammar: Grammar) -> Result<Facts> {
    if let Some(facts) = cache.get(blob, grammar) {
        return Ok(facts);
    }
    let Some(source) = try_read_source(path)? else {
        return Ok(Facts::default());
    };
    let facts = grammar.facts(&source);
    cache.put(blob, grammar, &facts)?;
    Ok(facts)
}

/// The facts of a folder's file, from the cache if it has them. None if the file can't be read.
fn facts_of_file(cache: &FactsCache, path: &Path, grammar: Grammar) -> Option<Facts> {
    let source = read_source(path)?;
    let blob = Oid::hash_object(git2::ObjectType::Blob, source.as_bytes()).ok()?;
    if let Some(facts) = cache.get(blob, grammar) {
        return Some(facts);
    }
    let facts = grammar.facts(&source);
    // A search is as good without its cache.
    let _ = cache.put(blob, grammar, &facts);
    Some(facts)
}

fn neighbours_by_file(edges: &[Edge], file_count: usize) -> Vec<Vec<FileId>> {
    let mut neighbours = vec![Vec::new(); file_count];
    for edge in edges {
        if edge.from != edge.to {
            neighbours[edge.from as usize].push(edge.to);
            neighbours[edge.to as usize].push(edge.from);
        }
    }
    for near in &mut neighbours {
        near.sort_unstable();
        near.dedup();
    }
    neighbours
}

impl Graph {
    /// The graph of a snapshot's `listed` files. Scores rest on it, so a file that can't be read is an error.
    pub fn build(root: &Path, listed: &[(&str, Oid)], scoring: ScoringVersion) -> Result<Graph> {
        let cache = FactsCache::open();
        let files = listed
            .par_iter()
            .with_min_len(MIN_BATCH)
            .with_max_len(2 * MIN_BATCH)
            .filter_map(|&(path, blob)| Some((path, blob, Grammar::of(path, scoring)?)))
            .map(|(path, blob, grammar)| {
                Ok(File {
                    path: path.to_string(),
                    grammar,
                    facts: facts_of_blob(&cache, &root.join(path), blob, grammar)?,
                })
            })
            .collect::<Result<_>>()?;

        let mut build_files = Vec::new();
        for (path, _) in listed {
            if link::is_build_file(path)
                && let Some(text) = try_read_source(&root.join(path))?
            {
                build_files.push((path.to_string(), text));
            }
        }
        Ok(Graph::link(files, &build_files))
    }

    /// The graph of a folder that someone works in. A file that can't be read lowers its coverage.
    pub fn of_folder(root: &Path, listed: &[String], scoring: ScoringVersion) -> Graph {
        let cache = FactsCache::open();
        let files = listed
            .par_iter()
            .with_min_len(MIN_BATCH)
            .with_max_len(2 * MIN_BATCH)
            .filter_map(|path| {
                let grammar = Grammar::of(path, scoring)?;
                Some(File {
                    path: path.clone(),
                    grammar,
                    facts: facts_of_file(&cache, &root.join(path), grammar).unwrap_or_default(),
                })
            })
            .collect();
        let build_files: Vec<_> = listed
            .iter()
            .filter(|path| link::is_build_file(path))
            .filter_map(|path| Some((path.clone(), read_source(&root.join(path))?)))
            .collect();
        Graph::link(files, &build_files)
    }

    fn link(mut files: Vec<File>, build_files: &link::BuildFiles) -> Graph {
        files.sort_by(|a, b| a.path.cmp(&b.path));
        let (edges_by_file, imports): (Vec<Vec<Edge>>, _) =
            link::link(&files, build_files).into_iter().unzip();
        let edges = edges_by_file.concat();
        let neighbours = neighbours_by_file(&edges, files.len());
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
        for &start in starts {
            hops[start as usize] = 0;
        }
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
        if hops[start as usize] >= HOP_CAP {
            return Vec::new();
        }
        let mut path = vec![start];
        let mut file = start;
        while let Some(nearer) = self.nearer_neighbour(file, hops) {
            path.push(nearer);
            file = nearer;
        }
        path
    }

    fn nearer_neighbour(&self, file: FileId, hops: &[u8]) -> Option<FileId> {
        let distance = hops[file as usize];
        self.neighbours[file as usize]
            .iter()
            .copied()
            .find(|&neighbour| hops[neighbour as usize] < distance)
    }

    /// The files of each language.
    pub fn by_language(&self) -> BTreeMap<&'static str, Vec<FileId>> {
        let mut languages = BTreeMap::<_, Vec<_>>::new();
        for (file, id) in self.files.iter().zip(0..) {
            let language = paths::language(&file.path).unwrap_or_default();
            languages.entry(language).or_default().push(id);
        }
        languages
    }
}
