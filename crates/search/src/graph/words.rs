//! The words of one source file, cut into passages along its symbols.

use std::collections::BTreeMap;

use crate::bm25::Bag;
use crate::terms::{self, Term};
use locarena_base::text::pattern;
use locarena_graph::facts::Definition;

/// Lines outside any symbol, and files in other languages, are searched in pieces of this length.
const LOOSE_LINES: usize = 60;
/// Keeps a file of a few lines from looking like dense logic.
const BRANCHING_PADDING: f32 = 30.0;
const TRIPLE_QUOTE: &str = "\"\"\"";

/// A function, the lines of a class outside its methods, or loose lines.
pub struct Passage {
    pub symbol: Option<u32>,
    pub text: Bag,
    /// Without comments and imports. A well-documented entry point matches a report's words; the code that is
    /// at fault uses them.
    pub code: Bag,
}

pub struct Words {
    pub passages: Vec<Passage>,
    pub body: Bag,
    pub pairs: Bag,
    pub names: Bag,
    pub phrases: Bag,
    pub branching: f32,
}

/// The start of a block comment or a docstring.
struct BlockStart<'l> {
    /// What stands on the line before and after the opening mark.
    before: &'l str,
    after: &'l str,
    closing_mark: &'static str,
}

fn block_start(line: &str) -> Option<BlockStart<'_>> {
    if let Some((before, after)) = line.split_once(TRIPLE_QUOTE) {
        return Some(BlockStart {
            before,
            after,
            closing_mark: TRIPLE_QUOTE,
        });
    }
    let after = line.strip_prefix("/*")?;
    Some(BlockStart {
        before: "",
        after,
        closing_mark: "*/",
    })
}

fn is_comment_or_import(line: &str) -> bool {
    ["#", "//", "import ", "from ", "use "]
        .iter()
        .any(|start| line.starts_with(start))
}

/// Whether each line is code, by rules of thumb that hold in most languages.
fn code_lines(lines: &[&str]) -> Vec<bool> {
    let mut are_code = Vec::with_capacity(lines.len());
    let mut awaited_mark: Option<&str> = None;
    for line in lines {
        let line = line.trim_start();
        if let Some(mark) = awaited_mark {
            if line.contains(mark) {
                awaited_mark = None;
            }
            are_code.push(false);
            continue;
        }
        let mut has_code = true;
        if let Some(block) = block_start(line) {
            // One letter is only a prefix, as in a raw docstring.
            has_code = block.before.len() > 1;
            if !block.after.contains(block.closing_mark) {
                awaited_mark = Some(block.closing_mark);
            }
        }
        are_code.push(has_code && !is_comment_or_import(line));
    }
    are_code
}

#[derive(Clone, Copy, PartialEq)]
struct LineKind {
    /// The innermost symbol that holds the line.
    symbol: Option<u32>,
    is_code: bool,
}

fn line_kinds(lines: &[&str], definitions: &[Definition]) -> Vec<LineKind> {
    let mut kinds: Vec<LineKind> = code_lines(lines)
        .into_iter()
        .map(|is_code| LineKind {
            symbol: None,
            is_code,
        })
        .collect();
    for (definition, index) in definitions.iter().zip(0..) {
        if !definition.is_symbol() {
            continue;
        }
        let start = definition.first_line as usize - 1;
        let end = definition.last_line as usize;
        for kind in kinds.iter_mut().take(end).skip(start) {
            kind.symbol = Some(index);
        }
    }
    kinds
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum PassageKey {
    /// Lines outside any symbol, by which piece of [`LOOSE_LINES`] they start in.
    Loose(usize),
    Symbol(u32),
}

/// A [`Passage`] whose terms are still in order.
#[derive(Default)]
struct PassageTerms {
    symbol: Option<u32>,
    text: Vec<Term>,
    code: Vec<Term>,
}

impl PassageTerms {
    fn into_passage(self) -> Passage {
        Passage {
            symbol: self.symbol,
            text: Bag::of(self.text),
            code: Bag::of(self.code),
        }
    }
}

fn cut_into_passages(
    lines: &[&str],
    definitions: &[Definition],
) -> BTreeMap<PassageKey, PassageTerms> {
    let kinds = line_kinds(lines, definitions);
    let runs = kinds
        .chunk_by(PartialEq::eq)
        .flat_map(|run| run.chunks(LOOSE_LINES));
    let mut passages = BTreeMap::<PassageKey, PassageTerms>::new();
    let mut start = 0;
    for run in runs {
        let kind = run[0];
        let end = start + run.len();
        let words = terms::stemmed(&lines[start..end].join("\n"));
        let key = match kind.symbol {
            Some(symbol) => PassageKey::Symbol(symbol),
            None => PassageKey::Loose(start / LOOSE_LINES),
        };
        let passage = passages.entry(key).or_default();
        passage.symbol = kind.symbol;
        passage.text.extend(&words);
        if kind.is_code {
            passage.code.extend(words);
        }
        start = end;
    }
    passages
}

/// The share of a file's lines that branch or loop.
fn branching(source: &str, line_count: usize) -> f32 {
    let branch =
        pattern!(r"(?m)^[ \t}]*(?:if|elif|else|for|while|when|match|switch|case|try)(?-u:\b)");
    let branches = branch.find_iter(source).count();
    branches as f32 / (line_count as f32 + BRANCHING_PADDING)
}

impl Words {
    pub fn of(source: &str, definitions: &[Definition]) -> Words {
        let lines: Vec<&str> = source.lines().collect();
        let passages = cut_into_passages(&lines, definitions);

        let mut body = Vec::new();
        let mut pairs = Vec::new();
        for passage in passages.values() {
            body.extend(&passage.text);
            pairs.extend(terms::pairs(&passage.text));
        }
        let mut phrases = Vec::new();
        for quoted in terms::quoted(source) {
            if quoted.contains('-') {
                body.extend(terms::options(quoted));
            }
            phrases.extend(terms::phrases(quoted));
        }
        let names = definitions
            .iter()
            .flat_map(|definition| terms::stemmed(definition.own_name()))
            .collect();

        Words {
            passages: passages
                .into_values()
                .map(PassageTerms::into_passage)
                .collect(),
            body: Bag::of(body),
            pairs: Bag::of(pairs),
            names: Bag::of(names),
            phrases: Bag::of(phrases),
            branching: branching(source, lines.len()),
        }
    }
}
