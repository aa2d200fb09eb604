//! What a bug report names: paths, stack frames, modules and definitions.

use regex::Captures;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{FileId, Grammar, Graph, SymbolId};
use locarena_base::paths;
use locarena_base::text::pattern;

/// A name that more files define than this points at none of them.
const MAX_DEFINERS: usize = 12;
/// How many starts of one dotted name are looked up.
const MAX_PREFIXES: usize = 12;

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

/// A report's names are read up to the `?` or `!` that may end a Ruby method's.
fn without_ruby_mark(grammar: Grammar, name: &str) -> Option<&str> {
    if grammar != Grammar::Ruby {
        return None;
    }
    name.strip_suffix(['?', '!'])
}

/// The function that a frame of C# or of a debugger names before its path.
fn function_before(text: &str) -> &str {
    const MAX_FRAME_BYTES: usize = 400;
    let start =
        (text.len().saturating_sub(MAX_FRAME_BYTES)..).find(|at| text.is_char_boundary(*at));
    let function = pattern!(
        r"(?:\bat|\bin|#\d+) +(?:\S*[.:])?([\w~]+) ?(?:\(.*\).*?)? (?:in |at )?(?:[A-Za-z]:)?$"
    );
    let found = function.captures(&text[start.unwrap_or(0)..]);
    found
        .and_then(|found| found.get(1))
        .map_or("", |name| name.as_str())
}

/// How many trailing parts two paths share.
fn shared_tail<'a>(a: impl Iterator<Item = &'a str>, b: impl Iterator<Item = &'a str>) -> usize {
    a.zip(b).take_while(|(a, b)| a == b).count()
}

/// The highest fit and the candidates that have it: none if it is zero, or if they are too many to mean anything.
fn best_fitting<T: Copy>(candidates: &[T], fit: impl Fn(T) -> usize) -> (usize, Vec<T>) {
    let fits: Vec<usize> = candidates.iter().map(|candidate| fit(*candidate)).collect();
    let best = fits.iter().copied().max().unwrap_or(0);
    if best == 0 {
        return (best, Vec::new());
    }
    let mut kept = Vec::new();
    for (&candidate, fit) in candidates.iter().zip(fits) {
        if fit == best {
            kept.push(candidate);
        }
    }
    if kept.len() > MAX_DEFINERS {
        return (best, Vec::new());
    }
    (best, kept)
}

/// Whether a name is spelled or quoted as code, given the text on each side of it.
fn is_written_as_code(dotted: &str, before: &str, after: &str) -> bool {
    pattern!("[a-z0-9][A-Z]|[_.]").is_match(dotted)
        || before.ends_with(['`', '@'])
        || after.starts_with(['(', '`'])
}

/// `a.b.c` gives `a`, `a.b` and `a.b.c`.
fn prefixes(dotted: &str) -> impl Iterator<Item = &str> {
    let shorter = dotted.match_indices('.').map(|(dot, _)| &dotted[..dot]);
    shorter.chain([dotted])
}

/// The path of a location. A JVM frame has only a file's name, and its class's package gives the folders.
fn location_path(location: &Captures<'_>) -> String {
    let class = location.name("jvm").map_or("", |class| class.as_str());
    let package = class.rsplit_once('.').map_or("", |(package, _)| package);
    let folder = package.replace('.', "/");
    let path = location["path"].replace('\\', "/");
    paths::join(&folder, &path)
}

/// Gives each frame its distance from where the error arose.
fn number_frames(graph: &Graph, mentions: &mut [Mention]) {
    let mut frames: Vec<&mut Mention> = mentions
        .iter_mut()
        .filter(|mention| mention.kind == MentionKind::Frame(0))
        .collect();
    // Python prints the innermost frame last, and the other languages first.
    if let Some(first) = frames.first()
        && graph.file(first.files[0]).grammar == Grammar::Python
    {
        frames.reverse();
    }
    for (depth, frame) in frames.into_iter().enumerate() {
        frame.kind = MentionKind::Frame(depth);
    }
}

impl Directory {
    pub fn of(graph: &Graph) -> Directory {
        let mut by_stem = FxHashMap::<String, Vec<FileId>>::default();
        let mut by_name = FxHashMap::<String, Vec<SymbolId>>::default();
        for (source, file) in graph.files.iter().zip(0..) {
            let stem = paths::file_name(module_path(&source.path));
            by_stem.entry(stem.into()).or_default().push(file);
            if paths::is_test(&source.path) {
                continue;
            }
            for (definition, index) in source.facts.definitions.iter().zip(0..) {
                let same_name = by_name.entry(definition.own_name().into()).or_default();
                same_name.push(SymbolId { file, index });
                if let Some(bare) = without_ruby_mark(source.grammar, definition.own_name()) {
                    by_name
                        .entry(bare.into())
                        .or_default()
                        .push(SymbolId { file, index });
                }
            }
        }
        Directory { by_stem, by_name }
    }

    /// The definitions, outside tests, that a dotted name fits best.
    pub fn definitions(&self, graph: &Graph, dotted: &str) -> Vec<SymbolId> {
        let own_name = dotted.rsplit('.').next().unwrap_or_default();
        let Some(candidates) = self.by_name.get(own_name) else {
            return Vec::new();
        };
        let fit = |symbol: SymbolId| {
            let name = &graph.definition(symbol).name;
            let source = graph.file(symbol.file);
            let bare =
                without_ruby_mark(source.grammar, name).filter(|bare| bare.ends_with(own_name));
            let name = bare.unwrap_or(name);
            let module = module_path(&source.path);
            let qualified = name.rsplit('.').chain(module.rsplit('/'));
            let shared = shared_tail(dotted.rsplit('.'), qualified);
            // A bare name is likelier a class or a function than somebody's method.
            let both_bare = !name.contains('.') && !dotted.contains('.');
            2 * shared + usize::from(both_bare)
        };
        let (_, symbols) = best_fitting(candidates, fit);
        symbols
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
            let module = module_path(&graph.file(file).path);
            shared_tail(parts.clone(), module.rsplit('/'))
        })
    }

    pub fn mentions(&self, graph: &Graph, report: &str) -> Vec<Mention> {
        let names = pattern!(r"[A-Za-z_][A-Za-z0-9_]*(?:(?:\.|::|#)[A-Za-z_][A-Za-z0-9_]*)*");
        let mut mentions = self.paths_and_frames(graph, report);
        let mut seen = FxHashSet::default();
        for name in names.find_iter(report) {
            let before = &report[..name.start()];
            let after = &report[name.end()..];
            let dotted = name.as_str().replace("::", ".").replace('#', ".");
            let as_code = is_written_as_code(&dotted, before, after);
            if dotted.len() < 3 || paths::is_source(&dotted) {
                continue;
            }
            let is_new = seen.insert((dotted.clone(), as_code));
            if !is_new {
                continue;
            }
            let kind = if as_code {
                MentionKind::Name
            } else {
                MentionKind::Word
            };
            // `a.b.C.d` may name a method, and also its class and its module.
            for prefix in prefixes(&dotted).take(MAX_PREFIXES) {
                if let Some(module) = self.module_mention(graph, prefix) {
                    mentions.push(module);
                }
                mentions.push(self.definition_mention(graph, prefix, kind));
            }
        }
        mentions.retain(|mention| !mention.files.is_empty());
        mentions
    }

    fn module_mention(&self, graph: &Graph, dotted: &str) -> Option<Mention> {
        let (shared_parts, files) = self.files(graph, dotted.rsplit('.'));
        if shared_parts < 2 {
            return None;
        }
        Some(Mention {
            kind: MentionKind::Module,
            files,
            symbols: Vec::new(),
        })
    }

    fn definition_mention(&self, graph: &Graph, dotted: &str, kind: MentionKind) -> Mention {
        let symbols = self.definitions(graph, dotted);
        let mut files: Vec<FileId> = symbols.iter().map(|symbol| symbol.file).collect();
        files.dedup();
        Mention {
            kind,
            files,
            symbols,
        }
    }

    fn paths_and_frames(&self, graph: &Graph, report: &str) -> Vec<Mention> {
        let locations = pattern!(
            r#"(?:at (?:\S+/)?(?<jvm>[\w.$]+)\.(?<method>[\w$<>-]+)\()?(?<path>[\w./\\-]*\w\.(?:pyi?|java|kts?|rs|go|[cm]?[jt]sx?))\b(?:(?<frame>", line \d+|:\d+| in )(?:,? ?in )?(?<function>[\w<>]+)?)?"#
        );
        // These are sought apart, so that they take no text from the others in a graph that lacks them.
        let locations_with_namespaces = pattern!(
            r"(?<path>[\w./\\-]*\w\.(?:[ch](?:pp|xx)?|cc|hh|cuh?|cs|rb|rake|php))\b(?<frame>:(?:line )?\d+|\(\d+\)| on line \d+)?(?::in [`'](?:block .*?in )?(?:[\w:]+[#.])?(?<function>\w+))?"
        );
        let mut mentions = Vec::new();
        let all = locations
            .captures_iter(report)
            .chain(locations_with_namespaces.captures_iter(report));
        for location in all {
            let files = self.files_at(graph, &location_path(&location));
            if files.is_empty() {
                continue;
            }
            let mut function = location
                .name("method")
                .or(location.name("function"))
                .map_or("", |name| name.as_str());
            if function.is_empty() && graph.file(files[0]).grammar.has_namespaces() {
                function = function_before(&report[..location.get_match().start()]);
            }
            let same_name = self.by_name.get(function).into_iter().flatten();
            let symbols = same_name
                .filter(|symbol| files.contains(&symbol.file))
                .copied()
                .collect();
            let kind = if location.name("frame").is_some() {
                MentionKind::Frame(0)
            } else {
                MentionKind::Path
            };
            mentions.push(Mention {
                kind,
                files,
                symbols,
            });
        }
        number_frames(graph, &mut mentions);
        mentions
    }

    /// The files that a path in a report may mean.
    fn files_at(&self, graph: &Graph, path: &str) -> Vec<FileId> {
        let (shared_parts, mut files) = self.files(graph, module_path(path).rsplit('/'));
        files.retain(|file| paths::file_name(&graph.file(*file).path) == paths::file_name(path));
        // `site-packages/other/utils.py` is not this repository's `utils.py`.
        if shared_parts <= 1 && path.matches('/').count() > 1 {
            files.retain(|file| !module_path(&graph.file(*file).path).contains('/'));
        }
        files
    }

    /// The files that a report names beyond doubt.
    pub fn anchors(&self, graph: &Graph, report: &str) -> Vec<FileId> {
        self.mentions(graph, report)
            .into_iter()
            .filter(|mention| mention.kind != MentionKind::Word && mention.files.len() == 1)
            .map(|mention| mention.files[0])
            .collect()
    }
}
