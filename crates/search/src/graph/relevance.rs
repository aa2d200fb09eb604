//! How much each line of a file is worth showing for a query, from 0 to 1.
//!
//! A line that matches is worth most, and the lines around it in its symbol less with each step away.

use rustc_hash::{FxHashMap, FxHashSet};

use super::exact::{self, ExactText, TextKind};
use super::index::Index;
use crate::terms::{self, Term};
use locarena_base::paths;
use locarena_base::text::{self, pattern};
use locarena_graph::facts::{Definition, DefinitionKind};

const MAX_QUERY_CHARS: usize = 40_000;
/// What is left of a line's worth one line of code further on, in a function and outside any.
const FADING_IN_FUNCTION: f32 = 0.9;
const FADING_ELSEWHERE: f32 = 0.55;
/// Comments and imports repeat a query's words, and are seldom what is wrong.
const ASIDE_WEIGHT: f32 = 0.4;
/// The weight of the lines outside any symbol, and the least that a symbol has.
const LEAST_SYMBOL_WEIGHT: f32 = 0.55;
/// What a match by words is worth beside a decisive text, and beside a name, that was found letter for letter.
const WORDS_BESIDE_TEXT: f32 = 0.2;
const WORDS_BESIDE_NAME: f32 = 0.65;
/// A line with such a name, and what it passes on to those around it.
const NAME_WORTH: f32 = 0.68;
const NAME_CONTEXT_WORTH: f32 = 0.45;
/// Beside a function that the query names, the weight of any code but it and the best symbols.
const BYSTANDER_WEIGHT: f32 = 0.55;
const SYMBOLS_BESIDE_NAMED: usize = 2;
/// The share of its own worth that a line adds to a floor, so that a function that doesn't fit keeps its matches.
const OWN_SHARE: f32 = 0.1;

/// What each line of a symbol is worth at least, if it has no more than so many lines of code.
struct Floor {
    worth: f32,
    max_lines: usize,
}

const NAMED_FUNCTION: Floor = Floor {
    worth: 0.7,
    max_lines: 25,
};
const LONGER_NAMED_FUNCTION: Floor = Floor {
    worth: 0.5,
    max_lines: 60,
};
const BEST_FUNCTION: Floor = Floor {
    worth: 0.45,
    max_lines: 45,
};
/// A class or a long function that is named, and none of whose methods is.
const NAMED_WHOLE: Floor = Floor {
    worth: 0.3,
    max_lines: 160,
};
/// A part of a function this short saves too little to be worth a doubt.
const TINY_FUNCTION_LINES: usize = 8;

/// What a query looks for in a line.
pub struct Sought<'a> {
    pub text: &'a str,
    rarities: FxHashMap<Term, f32>,
    names: FxHashSet<&'a str>,
    /// A common name beside other words counts only as a word, or its uses would fill the reply.
    exact: Vec<&'a ExactText>,
}

pub struct Line {
    pub text: String,
    /// The innermost symbol around it.
    pub symbol: Option<u32>,
    pub worth: f32,
    /// It has one of the query's exact texts.
    pub is_exact: bool,
    /// That text is decisive, or a stack frame points at it.
    pub is_decisive: bool,
    /// Not empty, a comment or an import.
    pub is_code: bool,
}

impl<'a> Sought<'a> {
    pub fn new(index: &Index, query: &'a str, exact: &'a [ExactText]) -> Self {
        let text = text::head(query, MAX_QUERY_CHARS);
        let rarities = terms_of(text)
            .into_iter()
            .map(|term| (term, index.bodies.rarity(term)))
            .collect();
        let is_telling =
            |found: &&ExactText| found.is_decisive() || found.is_rare() || found.written == query;
        Sought {
            text,
            rarities,
            names: terms::identifiers(text).collect(),
            exact: exact.iter().filter(is_telling).collect(),
        }
    }

    /// A plain word, such as `get`, names a method only beside its class or in a query of few words.
    pub fn names(&self, definition: &Definition) -> bool {
        let name = definition.own_name();
        if !self.names.contains(name) {
            return false;
        }
        let class = definition
            .owner()
            .and_then(|owner| owner.rsplit('.').next());
        // A constructor that is called as its class is, isn't meant whenever the class is.
        if class == Some(name) {
            return false;
        }
        terms::compound(name).is_some()
            || self.names.len() <= 4
            || (exact::is_short(self.text) && class.is_some_and(|class| self.names.contains(class)))
            || self.text.contains(&definition.name) && class.is_some()
    }

    /// The lines of the file that a stack trace in the query points at.
    fn frames_in(&self, path: &str) -> Vec<usize> {
        let frame = pattern!(r#"([\w.-]+\.\w+)(?:", line |:|#L)(\d+)"#);
        frame
            .captures_iter(self.text)
            .filter(|frame| &frame[1] == paths::file_name(path))
            .filter_map(|frame| frame[2].parse().ok())
            .collect()
    }

    /// `ranked` is the file's matching symbols, best first.
    pub fn lines(
        &self,
        path: &str,
        source: &str,
        definitions: &[Definition],
        ranked: &[u32],
    ) -> Vec<Line> {
        let mut lines = lines_of(source, definitions);
        let scores = self.scores(&lines);
        // A line with a class's long name outscores all others, so the best function is measured by itself.
        let best_function = best_function(definitions, ranked);
        let mut best_in_file = 1e-6f32;
        let mut best_in_function = 1e-6f32;
        for (line, &score) in lines.iter().zip(&scores) {
            best_in_file = best_in_file.max(score);
            if line.symbol == best_function {
                best_in_function = best_in_function.max(score);
            }
        }
        let by_words = self.worth_of_words();
        for (line, score) in lines.iter_mut().zip(scores) {
            let is_in_best = best_function.is_some() && line.symbol == best_function;
            let best = if is_in_best {
                best_in_function
            } else {
                best_in_file
            };
            line.worth = by_words * score / best * symbol_weight(line.symbol, ranked);
        }
        self.mark_exact_lines(path, definitions, &mut lines);
        self.lower_bystanders(&mut lines, definitions, ranked);
        spread(lines.iter_mut(), definitions);
        spread(lines.iter_mut().rev(), definitions);
        self.raise_symbols(&mut lines, definitions, ranked);

        for line in &mut lines {
            if line.is_decisive {
                line.worth = 1.0;
            } else if !line.is_code {
                line.worth *= ASIDE_WEIGHT;
            } else if line.is_exact {
                line.worth = line.worth.max(NAME_WORTH);
            }
        }
        for definition in definitions.iter().filter(|known| is_function(known)) {
            let worths = code_of(&mut lines, definition).map(|line| line.worth);
            let whole = Floor {
                worth: worths.fold(0.0, f32::max).min(BEST_FUNCTION.worth),
                max_lines: TINY_FUNCTION_LINES,
            };
            raise(&mut lines, definition, &whole);
        }
        lines
    }

    pub fn names_a_function(&self, definitions: &[Definition]) -> bool {
        let mut functions = definitions.iter().filter(|known| is_function(known));
        functions.any(|function| self.names(function))
    }

    fn worth_of_words(&self) -> f32 {
        let mut found = self.exact.iter().filter(|text| !text.holders.is_empty());
        if found.clone().any(|text| text.kind == TextKind::Quoted) {
            WORDS_BESIDE_TEXT
        } else if found.any(|text| text.kind != TextKind::Run) {
            WORDS_BESIDE_NAME
        } else {
            1.0
        }
    }

    fn mark_exact_lines(&self, path: &str, definitions: &[Definition], lines: &mut [Line]) {
        // A class's name is all over its own file, and says nothing of where to look in it.
        let is_own_class = |text: &ExactText| {
            let mut classes = definitions
                .iter()
                .filter(|known| known.kind == DefinitionKind::Class);
            text.kind == TextKind::Name && classes.any(|class| class.own_name() == text.written)
        };
        let mut texts = self.exact.clone();
        texts.retain(|text| text.is_in(path) && !is_own_class(text));
        let frames = self.frames_in(path);
        for (at, line) in lines.iter_mut().enumerate() {
            line.is_decisive = frames.contains(&(at + 1));
            for text in &texts {
                if text.pattern.is_match(&line.text) {
                    line.is_exact = true;
                    line.is_decisive |= text.is_decisive();
                }
            }
            if line.is_decisive {
                line.worth = if line.is_code { 1.0 } else { ASIDE_WEIGHT };
            } else if line.is_exact && line.is_code {
                line.worth = line.worth.max(NAME_CONTEXT_WORTH);
            }
        }
    }

    /// Whoever names a function wants that one, and of the rest little more than the lines with an exact text.
    fn lower_bystanders(&self, lines: &mut [Line], definitions: &[Definition], ranked: &[u32]) {
        if !exact::is_short(self.text) || !self.names_a_function(definitions) {
            return;
        }
        let mut kept: FxHashSet<u32> = ranked.iter().take(SYMBOLS_BESIDE_NAMED).copied().collect();
        for (definition, symbol) in definitions.iter().zip(0..) {
            if !is_function(definition) {
                kept.remove(&symbol);
            } else if self.names(definition) {
                kept.insert(symbol);
            }
        }
        for line in lines {
            let is_kept = line.symbol.is_some_and(|symbol| kept.contains(&symbol));
            if !is_kept && !line.is_decisive {
                line.worth *= BYSTANDER_WEIGHT;
            }
        }
    }

    fn raise_symbols(&self, lines: &mut [Line], definitions: &[Definition], ranked: &[u32]) {
        let names_a_function = self.names_a_function(definitions);
        for definition in definitions {
            if !definition.is_symbol() || !self.names(definition) {
                continue;
            }
            let name = definition.own_name();
            if let Some(first) = code_of(lines, definition).find(|line| line.text.contains(name)) {
                first.worth = first.worth.max(NAMED_FUNCTION.worth);
                first.is_exact |= self.exact.iter().any(|text| text.written == name);
            }
            if is_function(definition) {
                raise(lines, definition, &LONGER_NAMED_FUNCTION);
                raise(lines, definition, &NAMED_FUNCTION);
            }
            if is_function(definition) || !names_a_function {
                raise(lines, definition, &NAMED_WHOLE);
            }
        }
        if self.worth_of_words() > WORDS_BESIDE_TEXT
            && let Some(best) = best_function(definitions, ranked)
        {
            raise(lines, &definitions[best as usize], &BEST_FUNCTION);
        }
    }

    /// Each line's sum of the query's words, of which those count most that are rare, in this file too.
    fn scores(&self, lines: &[Line]) -> Vec<f32> {
        let mut uses = FxHashMap::<Term, f32>::default();
        let mut matched = Vec::new();
        for line in lines {
            let mut terms = terms_of(&line.text);
            terms.retain(|term| self.rarities.contains_key(term));
            for &term in &terms {
                *uses.entry(term).or_default() += 1.0;
            }
            matched.push(terms);
        }
        let weight = |term: &Term| self.rarities[term] / (2.0 + uses[term].ln());
        let mut scores = Vec::new();
        for (line, terms) in lines.iter().zip(matched) {
            let score: f32 = terms.iter().map(weight).sum();
            scores.push(if line.is_code {
                score
            } else {
                score * ASIDE_WEIGHT
            });
        }
        scores
    }
}

fn terms_of(text: &str) -> Vec<Term> {
    let mut terms = terms::stemmed(text);
    if text.contains('-') {
        terms.extend(terms::options(text));
    }
    terms.sort_unstable();
    terms.dedup();
    terms
}

fn is_function(definition: &Definition) -> bool {
    definition.is_symbol() && definition.kind != DefinitionKind::Class
}

fn best_function(definitions: &[Definition], ranked: &[u32]) -> Option<u32> {
    let mut best_first = ranked.iter().copied();
    best_first.find(|&symbol| is_function(&definitions[symbol as usize]))
}

fn symbol_weight(symbol: Option<u32>, ranked: &[u32]) -> f32 {
    match ranked.iter().position(|&known| Some(known) == symbol) {
        Some(rank) => (1.0 - 0.15 * rank as f32).max(LEAST_SYMBOL_WEIGHT),
        None => LEAST_SYMBOL_WEIGHT,
    }
}

fn code_of<'l>(
    lines: &'l mut [Line],
    definition: &Definition,
) -> impl Iterator<Item = &'l mut Line> + use<'l> {
    let within = lines.iter_mut().take(definition.last_line as usize);
    within
        .skip(definition.first_line as usize - 1)
        .filter(|line| line.is_code)
}

fn raise(lines: &mut [Line], definition: &Definition, floor: &Floor) {
    if code_of(lines, definition).count() > floor.max_lines {
        return;
    }
    for line in code_of(lines, definition) {
        line.worth = line.worth.max(floor.worth + OWN_SHARE * line.worth);
    }
}

/// Passes each line's worth on to the code that follows it in the same symbol.
fn spread<'l>(lines: impl Iterator<Item = &'l mut Line>, definitions: &[Definition]) {
    let mut carried = 0.0f32;
    let mut symbol = None;
    for line in lines {
        if line.symbol != symbol {
            symbol = line.symbol;
            carried = 0.0;
        }
        if !line.is_code {
            carried = carried.max(line.worth);
            continue;
        }
        let kind = symbol.map(|symbol| definitions[symbol as usize].kind);
        carried *= match kind {
            None | Some(DefinitionKind::Class) => FADING_ELSEWHERE,
            Some(_) => FADING_IN_FUNCTION,
        };
        carried = carried.max(line.worth);
        line.worth = carried;
    }
}

fn lines_of(source: &str, definitions: &[Definition]) -> Vec<Line> {
    let aside = pattern!(
        r#"(?ms)""".*?"""|^[ \t]*'''.*?'''|^[ \t]*(?:/\*.*?\*/|(?://|#[ #]|#$|import |from \S+ import |use |package )[^\n]*)"#
    );
    let mut asides = aside.find_iter(source).peekable();
    let mut lines = Vec::new();
    let mut start = 0;
    for whole in source.split_inclusive('\n') {
        let first_letter = start + whole.len() - whole.trim_start().len();
        start += whole.len();
        while asides
            .next_if(|aside| aside.end() <= first_letter)
            .is_some()
        {}
        let is_aside = asides
            .peek()
            .is_some_and(|aside| aside.start() <= first_letter);
        let text = whole.trim_end();
        lines.push(Line {
            text: text.to_string(),
            symbol: None,
            worth: 0.0,
            is_exact: false,
            is_decisive: false,
            is_code: !is_aside && !text.is_empty(),
        });
    }
    for (definition, symbol) in definitions.iter().zip(0..) {
        if definition.is_symbol() {
            let within = lines.iter_mut().take(definition.last_line as usize);
            for line in within.skip(definition.first_line as usize - 1) {
                line.symbol = Some(symbol);
            }
        }
    }
    lines
}
