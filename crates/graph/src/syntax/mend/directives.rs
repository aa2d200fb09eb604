//! The lines of C's preprocessor. They are read here and taken out, since they can stand anywhere.

use super::Draft;
use super::tokens::{Kind, Token};
use crate::facts::{Definition, DefinitionKind, Facts, Import, ImportKind};
use locarena_base::text::pattern;

/// An `#if` that hasn't ended.
struct Conditional {
    /// Where it, or its current branch, started among the tokens that are kept.
    first_token: usize,
    depth_at_start: isize,
    /// Set once a branch has left something unfinished, which each other branch would begin again.
    has_chosen: bool,
    /// Whether the current branch, or one around it, is an `#if 0`.
    is_dead: bool,
    is_left_out: bool,
}

struct Reader<'s> {
    source: &'s str,
    facts: Facts,
    kept: Vec<Token>,
    /// How many of the brackets that are kept are open.
    depth: isize,
    conditionals: Vec<Conditional>,
    /// A byte's offset and its line, to count on from.
    counted: (usize, u32),
}

/// The tokens that are left for the parser, and the includes and macros.
///
/// No compiler flags are known, so every branch of an `#if` is kept where they can stand one after the other.
pub(super) fn take_out(source: &str, tokens: Vec<Token>, draft: &mut Draft) -> (Vec<Token>, Facts) {
    let mut reader = Reader {
        source,
        facts: Facts::default(),
        kept: Vec::new(),
        depth: 0,
        conditionals: Vec::new(),
        counted: (0, 1),
    };
    for token in tokens {
        if token.kind == Kind::Directive {
            reader.directive(token);
        } else if !reader.is_left_out() {
            reader.keep(token);
            continue;
        }
        draft.blank(token.start..token.end);
    }
    (reader.kept, reader.facts)
}

impl<'s> Reader<'s> {
    fn text(&self, token: Token) -> &'s str {
        &self.source[token.start..token.end]
    }

    fn is_left_out(&self) -> bool {
        self.conditionals
            .last()
            .is_some_and(|open| open.is_left_out)
    }

    fn is_dead(&self) -> bool {
        self.conditionals.last().is_some_and(|open| open.is_dead)
    }

    fn keep(&mut self, token: Token) {
        match self.text(token) {
            "{" | "(" => self.depth += 1,
            "}" | ")" => self.depth -= 1,
            _ => {}
        }
        self.kept.push(token);
    }

    fn directive(&mut self, token: Token) {
        let line = self.text(token)[1..].trim_start();
        let name_end = line.find(|letter: char| !letter.is_ascii_lowercase() && letter != '_');
        let (name, rest) = line.split_at(name_end.unwrap_or(line.len()));
        let rest = rest.trim();
        match name {
            "if" | "ifdef" | "ifndef" => self.open_branch(rest, false),
            "else" | "elif" | "elifdef" | "elifndef" => {
                if let Some(ended) = self.conditionals.pop() {
                    self.open_branch(rest, ended.has_chosen || !self.is_finished(&ended));
                }
            }
            "endif" => {
                self.conditionals.pop();
            }
            _ if self.is_dead() => {}
            "include" | "include_next" | "import" => self.include(rest),
            "define" => self.define(token, rest),
            _ => {}
        }
    }

    fn open_branch(&mut self, condition: &str, has_chosen: bool) {
        let is_dead = self.is_dead() || pattern!(r"^0\s*(/|$)").is_match(condition);
        self.conditionals.push(Conditional {
            first_token: self.kept.len(),
            depth_at_start: self.depth,
            has_chosen,
            is_dead,
            is_left_out: self.is_left_out() || is_dead || has_chosen,
        });
    }

    fn is_finished(&self, branch: &Conditional) -> bool {
        let Some(last) = self.kept[branch.first_token..].last() else {
            return true;
        };
        self.depth == branch.depth_at_start && matches!(self.text(*last), ";" | "}" | "," | ":")
    }

    fn include(&mut self, operand: &str) {
        let Some(found) = pattern!(r#"^(?:"([^"\n]+)"|<([^>\n]+)>)"#).captures(operand) else {
            return;
        };
        let (_, [path]) = found.extract();
        let kind = if operand.starts_with('"') {
            ImportKind::NearbyFile
        } else {
            ImportKind::LibraryFile
        };
        self.facts.imports.push(Import {
            module: path.replace('\\', "/"),
            name: String::new(),
            alias: String::new(),
            kind,
        });
    }

    /// A macro with parameters is a function, and one with only a value is a value.
    fn define(&mut self, token: Token, operand: &str) {
        let Some(name) = pattern!(r"^[A-Za-z0-9_]+").find(operand) else {
            return;
        };
        let kind = match operand[name.end()..].chars().next() {
            None => return,
            Some('(') => DefinitionKind::Function,
            Some(_) => DefinitionKind::Value,
        };
        let first_line = self.line_at(token.start);
        let last_line = self.line_at(token.end);
        self.facts.definitions.push(Definition {
            name: name.as_str().to_string(),
            kind,
            first_line,
            last_line,
            namespace: None,
        });
    }

    fn line_at(&mut self, offset: usize) -> u32 {
        let (from, line) = self.counted;
        let line = line + self.source[from..offset].matches('\n').count() as u32;
        self.counted = (offset, line);
        line
    }
}
