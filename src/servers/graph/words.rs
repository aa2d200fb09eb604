//! The words of one source file, cut into passages along its symbols.

use std::collections::BTreeMap;

use crate::graph::facts::Definition;
use crate::servers::bm25::Bag;
use crate::servers::terms::{self, Term};
use crate::support::text::pattern;

/// Lines outside any symbol, and files in other languages, are searched in pieces of this length.
const LOOSE_LINES: usize = 60;
/// Keeps a file of a few lines from looking like dense logic.
const BRANCHING_PADDING: f32 = 30.0;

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

/// Whether each line is code, by rules of thumb that hold in most languages.
fn code_lines(lines: &[&str]) -> Vec<bool> {
    let mut closer = None;
    let is_code = |line: &&str| {
        let line = line.trim_start();
        if let Some(end) = closer {
            closer = closer.filter(|_| !line.contains(end));
            return false;
        }
        let opened = [("\"\"\"", "\"\"\""), ("/*", "*/")]
            .into_iter()
            .find_map(|(start, end)| {
                let may_open = if start == "/*" {
                    line.starts_with(start)
                } else {
                    line.contains(start)
                };
                let (before, after) = may_open.then(|| line.split_once(start))??;
                Some((
                    before.len() > 1,
                    Some(end).filter(|end| !after.contains(end)),
                ))
            });
        closer = opened.and_then(|(_, end)| end);
        opened.is_none_or(|(has_code, _)| has_code)
            && !["#", "//", "import ", "from ", "use "]
                .iter()
                .any(|start| line.starts_with(start))
    };
    lines.iter().map(is_code).collect()
}

impl Words {
    pub fn of(source: &str, definitions: &[Definition]) -> Words {
        let lines: Vec<&str> = source.lines().collect();
        let mut kinds: Vec<(Option<u32>, bool)> = code_lines(&lines)
            .into_iter()
            .map(|is_code| (None, is_code))
            .collect();
        for (definition, index) in definitions
            .iter()
            .zip(0..)
            .filter(|(definition, _)| definition.is_symbol())
        {
            let own = kinds
                .iter_mut()
                .take(definition.last_line as usize)
                .skip(definition.first_line as usize - 1);
            own.for_each(|(owner, _)| *owner = Some(index));
        }
        let (mut passages, mut start) = (BTreeMap::<_, [Vec<Term>; 2]>::new(), 0);
        for run in kinds
            .chunk_by(PartialEq::eq)
            .flat_map(|run| run.chunks(LOOSE_LINES))
        {
            let ((owner, is_code), words) = (
                run[0],
                terms::stemmed(&lines[start..start + run.len()].join("\n")),
            );
            let [text, code] = passages
                .entry((
                    owner,
                    if owner.is_some() {
                        0
                    } else {
                        start / LOOSE_LINES
                    },
                ))
                .or_default();
            text.extend(&words);
            code.extend(words.into_iter().filter(|_| is_code));
            start += run.len();
        }
        let branches =
            pattern!(r"(?m)^[ \t}]*(?:if|elif|else|for|while|when|match|switch|case|try)(?-u:\b)")
                .find_iter(source)
                .count();
        let quoted: Vec<&str> = terms::quoted(source).collect();
        let options = quoted
            .iter()
            .filter(|text| text.contains('-'))
            .flat_map(|text| terms::options(text));
        let texts = || passages.values().map(|[text, _]| text);
        Words {
            body: Bag::of(texts().flatten().copied().chain(options).collect()),
            pairs: Bag::of(texts().flat_map(|text| terms::pairs(text)).collect()),
            names: Bag::of(
                definitions
                    .iter()
                    .flat_map(|definition| terms::stemmed(definition.own_name()))
                    .collect(),
            ),
            phrases: Bag::of(quoted.into_iter().flat_map(terms::phrases).collect()),
            branching: branches as f32 / (lines.len() as f32 + BRANCHING_PADDING),
            passages: passages
                .into_iter()
                .map(|((symbol, _), [text, code])| Passage {
                    symbol,
                    text: Bag::of(text),
                    code: Bag::of(code),
                })
                .collect(),
        }
    }
}
