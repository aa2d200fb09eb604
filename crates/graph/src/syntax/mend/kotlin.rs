//! Valid Kotlin that its grammar misreads, often without reporting an error.

use std::ops::Range;

use super::tokens::{self, Dialect, Tokens};
use super::{Draft, Mended};
use crate::facts::{Facts, Reference, ReferenceKind};

const MODIFIERS: &str = "public private protected internal abstract final open sealed data enum annotation value \
    inline inner expect actual external suspend tailrec operator infix const lateinit override";
const DECLARERS: &str = "class interface object fun val var typealias";
/// How many annotations and modifiers are looked through for the declaration that they belong to.
const MAX_MODIFIERS: usize = 64;

fn is_among(words: &str, word: &str) -> bool {
    words.split(' ').any(|known| known == word)
}

/// What the next `{` opens.
#[derive(Clone, Copy, PartialEq)]
enum Opening {
    Code,
    Members,
    /// An enum's entries, each of which may have members.
    Entries,
}

struct Mender<'s> {
    tokens: Tokens<'s>,
    draft: Draft,
    bodies: Vec<Range<usize>>,
    facts: Facts,
    /// The classes around the token that is being read.
    classes: Vec<Opening>,
    next: Opening,
}

pub fn mend(source: &str) -> Mended {
    let mut mender = Mender {
        tokens: Tokens::new(source, tokens::scan(source, Dialect::Kotlin)),
        draft: Draft::of(source),
        bodies: Vec::new(),
        facts: Facts::default(),
        classes: Vec::new(),
        next: Opening::Code,
    };
    for at in 0..mender.tokens.all.len() {
        mender.expression(at);
    }
    let mut at = 0;
    while at < mender.tokens.all.len() {
        at = mender.declaration(at);
    }
    Mended {
        text: mender.draft.finish(),
        bodies: mender.bodies,
        facts: mender.facts,
    }
}

impl Mender<'_> {
    /// The grammar knows neither `suspend` as a name nor `$$"text"`.
    fn expression(&mut self, at: usize) {
        let text = self.tokens.text(at);
        let bytes = self.tokens.bytes(at..at + 1);
        if text == "suspend" && matches!(self.tokens.text(at + 1), "{" | "=" | ":") {
            self.draft.replace(bytes, "run");
        } else if text.starts_with("$$\"") {
            let start = bytes.start;
            for (offset, _) in text.match_indices('$') {
                self.draft.blank(start + offset..start + offset + 1);
            }
        }
    }

    /// Reads a token that is outside any function's body, and gives the position to go on from.
    fn declaration(&mut self, at: usize) -> usize {
        let before = self.tokens.text_before(at);
        match self.tokens.text(at) {
            _ if matches!(before, "::" | ".") => {}
            "class" if before == "enum" => self.class(at, Opening::Entries),
            "class" | "interface" | "object" => self.class(at, Opening::Members),
            "fun" | "val" | "var" | "typealias" | "init" | "=" => self.next = Opening::Code,
            "by" if self.next != Opening::Code => return self.delegation(at),
            "@" | "context" => return self.annotation(at),
            ";" => {
                self.next = Opening::Code;
                if let Some(class) = self.classes.last_mut() {
                    *class = Opening::Members;
                }
            }
            "{" => return self.open_brace(at),
            "}" => self.close_class(at),
            _ => {}
        }
        self.tokens.after(at)
    }

    fn open_brace(&mut self, at: usize) -> usize {
        let mut opening = std::mem::replace(&mut self.next, Opening::Code);
        if self.classes.last() == Some(&Opening::Entries) {
            opening = Opening::Members;
        }
        if opening == Opening::Code {
            self.bodies.extend(self.tokens.inside(at));
            return self.tokens.after(at);
        }
        self.classes.push(opening);
        at + 1
    }

    /// The grammar wants a line end or a semicolon after a class's last member.
    fn close_class(&mut self, at: usize) {
        self.next = Opening::Code;
        if self.classes.pop().is_none() {
            return;
        }
        if !self.tokens.starts_line(at) && !matches!(self.tokens.text_before(at), "{" | ";") {
            self.draft.replace(self.gap(at - 1, at), ";");
        }
    }

    fn gap(&self, first: usize, second: usize) -> Range<usize> {
        self.tokens.all[first].end..self.tokens.all[second].start
    }

    /// A primary constructor on a line of its own would end its class, so its parameters move up to the name.
    fn class(&mut self, keyword: usize, opening: Opening) {
        self.next = opening;
        if self.tokens.text(keyword) != "class" {
            return;
        }
        let after_name = self.after_type_parameters(keyword + 2);
        let constructor = self.after_modifiers(after_name);
        if self.tokens.text(constructor) == "constructor"
            && self.tokens.text(constructor + 1) == "("
        {
            let start = self.tokens.all[after_name - 1].end;
            let end = self.tokens.all[constructor + 1].end;
            self.draft.replace(start..end, "(");
        }
    }

    fn after_type_parameters(&self, start: usize) -> usize {
        let mut depth = 0;
        for at in start..self.tokens.all.len() {
            match self.tokens.text(at) {
                "<" => depth += 1,
                _ if depth == 0 => return at,
                ">" if self.tokens.text_before(at) != "-" => depth -= 1,
                "class" => break,
                _ => {}
            }
        }
        start
    }

    fn after_modifiers(&self, mut at: usize) -> usize {
        for _ in 0..MAX_MODIFIERS {
            if let Some(end) = self.annotation_end(at) {
                at = end;
            } else if is_among(MODIFIERS, self.tokens.text(at)) {
                at += 1;
            } else {
                break;
            }
        }
        at
    }

    /// The position after the annotation at `start`, if one is there. `context(..)` counts as one.
    fn annotation_end(&self, start: usize) -> Option<usize> {
        let tokens = &self.tokens;
        if tokens.text(start) == "context" && tokens.text(start + 1) == "(" {
            return Some(tokens.after(start + 1));
        }
        if tokens.text(start) != "@"
            || !tokens.is_word(start + 1)
            || tokens.text(start + 1) == "file"
        {
            return None;
        }
        let mut end = start + 2;
        while matches!(tokens.text(end), "." | ":") && tokens.is_word(end + 1) {
            end += 2;
        }
        if tokens.text(end) == "(" && self.gap(end - 1, end).is_empty() {
            end = tokens.after(end);
        }
        Some(end)
    }

    /// Outside a class, the grammar takes an annotated declaration for an annotated expression. A modifier
    /// in the annotation's place leaves it no choice, and keeps the declaration's first line.
    fn annotation(&mut self, start: usize) -> usize {
        let Some(end) = self.annotation_end(start) else {
            return start + 1;
        };
        let is_misread = self.classes.is_empty() || self.tokens.text(start) == "context";
        let annotated = self.tokens.text(self.after_modifiers(end));
        if is_misread && is_among(DECLARERS, annotated) {
            self.take_out(start..end, "open");
        } else if self.tokens.text(start) == "@"
            && (self.tokens.text_before(start) == "=" || matches!(annotated, "get" | "set"))
        {
            // Before an expression or an accessor, it would end the declaration that it is part of.
            self.take_out(start..end, "");
        }
        end
    }

    /// In `class A : B by b { .. }`, the grammar takes the class's body for a lambda that is passed to `b`.
    fn delegation(&mut self, by: usize) -> usize {
        let mut end = by + 1;
        loop {
            match self.tokens.text(end) {
                "{" => break,
                "" | "," | "}" | ";" => return end,
                word if is_among(DECLARERS, word) && self.tokens.text_before(end) != "::" => {
                    return end;
                }
                _ => end = self.tokens.after(end),
            }
        }
        self.take_out(by..end, "");
        end
    }

    /// Replaces some tokens, and keeps the types that they name as used.
    fn take_out(&mut self, positions: Range<usize>, replacement: &str) {
        self.draft
            .replace(self.tokens.bytes(positions.clone()), replacement);
        for at in positions {
            let word = self.tokens.text(at);
            if word.starts_with(char::is_uppercase) && self.tokens.text_before(at) != "." {
                self.facts.references.push(Reference {
                    kind: ReferenceKind::Use,
                    path: word.to_string(),
                    from: None,
                    namespace: None,
                });
            }
        }
    }
}
