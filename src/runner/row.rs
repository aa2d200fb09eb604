//! Prepares a row: its snapshot, its graph and its gold.

use std::collections::{BTreeMap, HashSet};

use anyhow::Result;

use crate::contestant::WorkArea;
use crate::dataset::patch;
use crate::evaluator::PathFinder;
use crate::graph::mentions::Directory;
use crate::graph::{self, Graph};
use crate::record::{Row, RowRecord};
use crate::score::{Gold, changed_symbols};
use crate::snapshot::{Folder, Repositories, Snapshot, Unavailable};
use crate::support::error::Exit;
use crate::support::{blocking, files, paths, text};

const MAX_LISTED: usize = 100;

pub struct PreparedRow {
    pub record: RowRecord,
    pub report: String,
    pub folder: Folder,
    pub files: HashSet<String>,
    pub finder: PathFinder,
    pub gold: Gold,
}

impl PreparedRow {
    /// When `strict`, a gold source file that the graph doesn't hold whole is an error.
    pub async fn of(
        row: &Row,
        repositories: &Repositories,
        work_area: &WorkArea,
        strict: bool,
    ) -> Result<PreparedRow> {
        let root = work_area.unused_path();
        let prepared = async {
            if row.gold_files.is_empty() {
                return Err(Unavailable::new(
                    "its fix changes no source file that counts as gold",
                    "",
                )
                .into());
            }
            let (snapshot, row) = (repositories.snapshot(row, &root).await?, row.clone());
            blocking(move || PreparedRow::read(row, snapshot, strict)).await
        };
        prepared.await.inspect_err(|_| files::remove_tree(&root))
    }

    fn read(row: Row, snapshot: Snapshot, strict: bool) -> Result<PreparedRow> {
        let (gold_files, mut gold_dropped): (Vec<String>, Vec<String>) = row
            .gold_files
            .iter()
            .cloned()
            .partition(|path| snapshot.files.contains_key(path));
        if gold_files.is_empty() {
            return Err(Unavailable::new("none of its gold files exists at base_sha", "").into());
        }
        let regular: Vec<_> = snapshot
            .files
            .iter()
            .filter(|(_, blob)| blob.is_some())
            .map(|(path, blob)| (&**path, *blob))
            .collect();
        let graph = Graph::build(&snapshot.folder.path, &regular);
        let is_whole = |path: &str| {
            graph
                .id(path)
                .is_some_and(|file| graph.file(file).facts.clean)
        };
        if let Some(path) = gold_files
            .iter()
            .find(|path| strict && paths::is_source(path) && !is_whole(path))
        {
            return Err(Exit::CheckFailed.because(format!("strict: the gold file {path} of row `{}` doesn't parse, or is in a language outside the graph", row.id)));
        }
        let (anchors, coverage) = (
            Directory::of(&graph).anchors(&graph, text::head(&row.issue, 100_000)),
            graph::coverage_of(graph.files.iter()),
        );
        let symbols = gold_symbols(&row, &gold_files, &snapshot, &graph);
        let gold = Gold::new(gold_files, symbols, graph);
        let finder = PathFinder::new(snapshot.files.keys().cloned().collect())?;
        let names_gold = finder
            .find(&row.issue, "\0")
            .iter()
            .any(|named| gold.files.iter().any(|gold| gold == named));
        let issue_hop = if names_gold {
            Some(0)
        } else {
            gold.hops_from_nearest(&anchors)
        };
        let by_distance = issue_hop.map_or("no anchor", |hops| {
            ["named", "near", "far"][usize::from(hops.min(2))]
        });
        gold_dropped.retain(|path| !path.starts_with('/'));
        let record = RowRecord {
            language: main_language(&gold.files).to_string(),
            category: row.category.map_or_else(
                || by_distance.to_string(),
                |given| text::head(&given, MAX_LISTED).to_string(),
            ),
            source_files: snapshot
                .files
                .keys()
                .filter(|path| paths::is_source(path))
                .count(),
            random_proximity: gold.random_proximity(),
            files_left_out: snapshot
                .missing
                .into_iter()
                .chain(snapshot.left_out)
                .take(MAX_LISTED)
                .collect(),
            id: row.id,
            repo: row.repo,
            base_sha: row.base_sha,
            commit: snapshot.commit,
            tree: snapshot.tree,
            origin: row.origin,
            created_at: row.created_at,
            graph: coverage,
            issue_hop,
            gold_dropped,
        };
        Ok(PreparedRow {
            record,
            report: row.issue,
            folder: snapshot.folder,
            files: snapshot.files.into_keys().collect(),
            finder,
            gold,
        })
    }

    /// The name of a server's copy of the snapshot.
    pub fn folder_name(&self) -> String {
        format!(
            "{}-{}",
            text::slug(paths::file_name(&self.record.repo)),
            &self.record.commit[..8]
        )
    }
}

fn main_language(gold_files: &[String]) -> &'static str {
    let mut counts = BTreeMap::new();
    gold_files
        .iter()
        .filter_map(|path| paths::language(path))
        .for_each(|language| *counts.entry(language).or_insert(0) += 1);
    counts
        .into_iter()
        .max_by_key(|(_, count)| *count)
        .map_or("other", |(language, _)| language)
}

/// None without a patch, with one that doesn't fit the snapshot, or with no gold file in the graph.
fn gold_symbols(
    row: &Row,
    gold_files: &[String],
    snapshot: &Snapshot,
    graph: &Graph,
) -> Option<Vec<String>> {
    let changes = patch::parse(row.patch.as_deref()?);
    let in_graph = changes.iter().filter_map(|change| {
        let path = change
            .old_path
            .as_ref()
            .filter(|path| gold_files.contains(path))?;
        Some((change, graph.file(graph.id(path)?)))
    });
    let mut symbols = None;
    for (change, file) in in_graph {
        let names = changed_symbols(
            change,
            &graph::read_source(&snapshot.folder.path.join(&file.path))?,
            &file.facts.definitions,
        )?;
        symbols.get_or_insert_with(Vec::new).extend(
            names
                .into_iter()
                .map(|name| format!("{}:{name}", file.path)),
        );
    }
    symbols
}
