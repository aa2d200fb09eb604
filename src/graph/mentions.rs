//! What a bug report names: paths, stack frames, modules and definitions.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{FileId, Graph, SymbolId};
use crate::support::paths;
use crate::support::text::pattern;

/// A name that more files define than this points at none of them.
const MAX_DEFINERS: usize = 12;

/// The files and symbols of a graph, by the names that a person would use for them.
pub struct Directory {
    /// A file by its stem; a package's own file by its folder's name.
    by_stem: FxHashMap<String, Vec<FileId>>,
    by_name: FxHashMap<String, Vec<SymbolId>>,
}

/// One thing that a report names, with everything that it may mean.
pub struct Mention {
    pub kind: MentionKind,
    pub files: Vec<FileId>,
    pub symbols: Vec<SymbolId>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum MentionKind {
    /// A stack frame, by its distance from where the error arose among this repository's frames.
    Frame(usize),
    Path,
    Module,
    /// A name that is spelled or quoted as code.
    Name,
    /// An ordinary word that is also a definition's name.
    Word,
}

fn module_path(path: &str) -> &str {
    match paths::stem(path) {
        "__init__" | "mod" | "index" => paths::folder(path),
        _ => path.rsplit_once('.').map_or(path, |(bare, _)| bare),
    }
}

/// How many trailing parts two paths share.
fn shared_tail<'a>(a: impl Iterator<Item = &'a str>, b: impl Iterator<Item = &'a str>) -> usize {
    a.zip(b).take_while(|(a, b)| a == b).count()
}

/// The candidates with the highest positive fit, unless there are too many to mean anything.
fn best_fitting<T: Copy>(candidates: &[T], fit: impl Fn(T) -> usize) -> (usize, Vec<T>) {
    let fits: Vec<usize> = candidates.iter().map(|candidate| fit(*candidate)).collect();
    let best = fits.iter().copied().max().unwrap_or(0);
    let kept: Vec<T> = candidates
        .iter()
        .zip(fits)
        .filter(|(_, fit)| *fit == best && best > 0)
        .map(|(c, _)| *c)
        .collect();
    (
        best,
        if kept.len() > MAX_DEFINERS {
            Vec::new()
        } else {
            kept
        },
    )
}

impl Directory {
    pub fn of(graph: &Graph) -> Directory {
        let mut directory = Directory {
            by_stem: FxHashMap::default(),
            by_name: FxHashMap::default(),
        };
        for (source, file) in graph.files.iter().zip(0..) {
            directory
                .by_stem
                .entry(paths::file_name(module_path(&source.path)).into())
                .or_default()
                .push(file);
            if !paths::is_test(&source.path) {
                for (definition, index) in source.facts.definitions.iter().zip(0..) {
                    directory
                        .by_name
                        .entry(definition.own_name().into())
                        .or_default()
                        .push(SymbolId { file, index });
                }
            }
        }
        directory
    }

    /// The definitions, outside tests, that a dotted name fits best.
    pub fn definitions(&self, graph: &Graph, dotted: &str) -> Vec<SymbolId> {
        let parts = || dotted.rsplit('.');
        let Some(candidates) = parts().next().and_then(|name| self.by_name.get(name)) else {
            return Vec::new();
        };
        let fit = |symbol: SymbolId| {
            let (name, path) = (
                &graph.definition(symbol).name,
                &graph.file(symbol.file).path,
            );
            let shared = shared_tail(
                parts(),
                name.rsplit('.').chain(module_path(path).rsplit('/')),
            );
            // A bare name is likelier a class or a function than somebody's method.
            2 * shared + usize::from(!name.contains('.') && !dotted.contains('.'))
        };
        best_fitting(candidates, fit).1
    }

    /// The files whose module path ends as `parts`, given last first, and how many parts fit.
    fn files<'a>(
        &self,
        graph: &'a Graph,
        parts: impl Iterator<Item = &'a str> + Clone,
    ) -> (usize, Vec<FileId>) {
        let Some(candidates) = parts.clone().next().and_then(|stem| self.by_stem.get(stem)) else {
            return (0, Vec::new());
        };
        best_fitting(candidates, |file| {
            shared_tail(
                parts.clone(),
                module_path(&graph.file(file).path).rsplit('/'),
            )
        })
    }

    pub fn mentions(&self, graph: &Graph, report: &str) -> Vec<Mention> {
        let mut mentions = self.paths_and_frames(graph, report);
        let mut seen = FxHashSet::default();
        for found in pattern!(r"[A-Za-z_][A-Za-z0-9_]*(?:(?:\.|::|#)[A-Za-z_][A-Za-z0-9_]*)*")
            .find_iter(report)
        {
            let (before, after) = (&report[..found.start()], &report[found.end()..]);
            let dotted = found.as_str().replace("::", ".").replace('#', ".");
            let as_code = pattern!("[a-z0-9][A-Z]|[_.]").is_match(&dotted)
                || before.ends_with(['`', '@'])
                || after.starts_with(['(', '`']);
            if dotted.len() < 3
                || paths::is_source(&dotted)
                || !seen.insert((dotted.clone(), as_code))
            {
                continue;
            }
            // `a.b.C.d` may name a method, and also its class and its module.
            for end in dotted
                .match_indices('.')
                .map(|(dot, _)| dot)
                .chain([dotted.len()])
                .take(12)
            {
                let name = &dotted[..end];
                if let (2.., files) = self.files(graph, name.rsplit('.')) {
                    mentions.push(Mention {
                        kind: MentionKind::Module,
                        files,
                        symbols: Vec::new(),
                    });
                }
                let symbols = self.definitions(graph, name);
                let mut files: Vec<FileId> = symbols.iter().map(|symbol| symbol.file).collect();
                files.dedup();
                mentions.push(Mention {
                    kind: if as_code {
                        MentionKind::Name
                    } else {
                        MentionKind::Word
                    },

                    files,
                    symbols,
                });
            }
        }
        mentions.retain(|mention| !mention.files.is_empty());
        mentions
    }

    fn paths_and_frames(&self, graph: &Graph, report: &str) -> Vec<Mention> {
        let place = pattern!(
            r#"(?:at (?:\S+/)?(?<jvm>[\w.$]+)\.(?<method>[\w$<>-]+)\()?(?<path>[\w./\\-]*\w\.(?:pyi?|java|kts?|rs|go|[cm]?[jt]sx?))\b(?:(?<frame>", line \d+|:\d+| in )(?:,? ?in )?(?<function>[\w<>]+)?)?"#
        );
        let mut mentions = Vec::new();
        for found in place.captures_iter(report) {
            let package = found
                .name("jvm")
                .and_then(|class| class.as_str().rsplit_once('.'))
                .map_or("", |(package, _)| package);
            let path = paths::join(
                &package.replace('.', "/"),
                &found["path"].replace('\\', "/"),
            );
            let (shared, mut files) = self.files(graph, module_path(&path).rsplit('/'));
            files.retain(|file| {
                paths::file_name(&graph.file(*file).path) == paths::file_name(&path)
            });
            // `site-packages/other/utils.py` is not this repository's `utils.py`.
            files.retain(|file| {
                shared > 1
                    || path.matches('/').count() <= 1
                    || !module_path(&graph.file(*file).path).contains('/')
            });
            let function = found
                .name("method")
                .or(found.name("function"))
                .map_or("", |name| name.as_str());
            let named = self.by_name.get(function).into_iter().flatten();
            let symbols = named
                .filter(|symbol| files.contains(&symbol.file))
                .copied()
                .collect();
            let kind = if found.name("frame").is_some() {
                MentionKind::Frame(0)
            } else {
                MentionKind::Path
            };
            mentions.extend((!files.is_empty()).then_some(Mention {
                kind,
                files,
                symbols,
            }));
        }
        // Python prints the innermost frame last, and the other languages first.
        let mut frames: Vec<&mut Mention> = mentions
            .iter_mut()
            .filter(|m| m.kind == MentionKind::Frame(0))
            .collect();
        if frames
            .first()
            .is_some_and(|frame| graph.file(frame.files[0]).grammar == super::Grammar::Python)
        {
            frames.reverse();
        }
        frames
            .into_iter()
            .enumerate()
            .for_each(|(depth, frame)| frame.kind = MentionKind::Frame(depth));
        mentions
    }

    /// The files that a report names beyond doubt.
    pub fn anchors(&self, graph: &Graph, report: &str) -> Vec<FileId> {
        let certain = self
            .mentions(graph, report)
            .into_iter()
            .filter(|m| m.kind != MentionKind::Word && m.files.len() == 1);
        certain.map(|mention| mention.files[0]).collect()
    }
}
