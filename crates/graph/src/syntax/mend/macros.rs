//! Macros in the declarations of C and C++, such as `API int f() LOCKED(mutex)`, which no grammar can read.
//!
//! What they stand for is in other files, so they are told by their spelling and by where they stand.

use std::ops::Range;

use super::tokens::{self, Dialect, Tokens};
use super::{Draft, Mended, directives};

const SPECIFIERS: &[&str] = &[
    "static",
    "inline",
    "extern",
    "const",
    "constexpr",
    "volatile",
    "virtual",
    "explicit",
    "friend",
    "typedef",
    "typename",
    "struct",
    "class",
    "union",
    "enum",
    "namespace",
    "using",
    "template",
];
const TYPE_WORDS: &[&str] = &[
    "void", "char", "short", "int", "long", "float", "double", "signed", "unsigned", "bool", "auto",
];
const ACCESS: &[&str] = &["public", "protected", "private"];
/// Words whose brackets hold no parameters.
const NOT_FUNCTIONS: &[&str] = &["alignas", "decltype", "sizeof"];
const CONTROL: &[&str] = &["if", "for", "while", "switch", "catch", "return"];
/// How far a type's name and arguments are followed.
const MAX_TYPE_TOKENS: usize = 64;
const MAX_TEMPLATE_TOKENS: usize = 256;

/// `API`, `Q_OBJECT`, `__init` or `_In_`. Two capitals are more often a class.
fn is_macro(word: &str) -> bool {
    let is_capital = |letter: char| letter.is_ascii_uppercase();
    let is_reserved = word.starts_with("__")
        || word
            .strip_prefix('_')
            .is_some_and(|rest| rest.starts_with(is_capital));
    let is_shouted =
        word.starts_with(is_capital) && !word.contains(|letter: char| letter.is_lowercase());
    word.len() > 2 && (is_reserved || is_shouted) && !word.contains('"')
}

struct Mender<'s> {
    tokens: Tokens<'s>,
    draft: Draft,
    bodies: Vec<Range<usize>>,
    is_cpp: bool,
    /// The positions of what is kept of the declaration so far. Brackets count as their opening one.
    kept: Vec<usize>,
    /// Whether the next `{` opens a class or a namespace.
    opens_scope: bool,
    /// How many `<` are open in the head of a class, as in `class Call<R(A)>`.
    angle_depth: usize,
}

pub fn mend(source: &str, is_cpp: bool) -> Mended {
    let mut draft = Draft::of(source);
    let (tokens, facts) =
        directives::take_out(source, tokens::scan(source, Dialect::C), &mut draft);
    let mut mender = Mender {
        tokens: Tokens::new(source, tokens),
        draft,
        bodies: Vec::new(),
        is_cpp,
        kept: Vec::new(),
        opens_scope: false,
        angle_depth: 0,
    };
    let mut at = 0;
    while at < mender.tokens.all.len() {
        at = mender.declaration(at);
    }
    Mended {
        text: mender.draft.finish(),
        bodies: mender.bodies,
        facts,
    }
}

impl<'s> Mender<'s> {
    /// The text that was kept `back` places ago, from 1.
    fn kept_text(&self, back: usize) -> &'s str {
        let position = self.kept.iter().nth_back(back - 1);
        position.map_or("", |at| self.tokens.text(*at))
    }

    /// Whether what was kept `back` places ago can end a type.
    fn kept_type(&self, back: usize) -> bool {
        let text = self.kept_text(back);
        let is_word = text.starts_with(|letter: char| letter.is_alphabetic() || letter == '_');
        matches!(text, "*" | "&" | ">") || (is_word && !SPECIFIERS.contains(&text))
    }

    /// Reads a token that is outside any function's body, and gives the position to go on from.
    fn declaration(&mut self, at: usize) -> usize {
        let text = self.tokens.text(at);
        match text {
            "{" if !self.opens_scope => return self.body(at),
            "{" | "}" | ";" => return self.start_anew(at + 1),
            ":" if ACCESS.contains(&self.kept_text(1)) => return self.start_anew(at + 1),
            "class" | "struct" | "union" | "namespace" | "extern" => {
                self.opens_scope = self.kept_text(1) != "enum";
            }
            "<" if self.opens_scope && !self.follows_operator() => self.angle_depth += 1,
            ">" if self.angle_depth > 0 => self.angle_depth -= 1,
            "(" | "=" if self.angle_depth > 0 => {}
            "(" => {
                self.opens_scope &= NOT_FUNCTIONS.contains(&self.kept_text(1));
                self.parameters(at);
            }
            "template" if self.is_cpp && self.tokens.text(at + 1) == "<" => {
                if let Some(next) = self.template(at) {
                    return next;
                }
            }
            "decltype" if self.tokens.text(at + 1) == "(" => {
                if let Some(expression) = self.tokens.inside(at + 1) {
                    self.draft.replace(expression, "0");
                }
            }
            "=" | "enum" => self.opens_scope = false,
            _ if is_macro(text) => {
                if let Some(next) = self.take_out_macro(at) {
                    return next;
                }
            }
            _ => {}
        }
        self.kept.push(at);
        self.tokens.after(at)
    }

    /// As in `operator<` and `operator<<`.
    fn follows_operator(&self) -> bool {
        self.kept_text(1) == "operator" || self.kept_text(2) == "operator"
    }

    fn start_anew(&mut self, at: usize) -> usize {
        self.kept.clear();
        self.opens_scope = false;
        self.angle_depth = 0;
        at
    }

    fn blank(&mut self, positions: Range<usize>) {
        self.draft.blank(self.tokens.bytes(positions));
    }

    /// Gives the position to go on from, or none if the word is to stay as it is.
    fn take_out_macro(&mut self, at: usize) -> Option<usize> {
        let has_arguments = self.tokens.text(at + 1) == "(";
        let end = if has_arguments {
            self.tokens.after(at + 1)
        } else {
            at + 1
        };
        let is_first =
            !self.kept_type(1) && (self.kept.is_empty() || SPECIFIERS.contains(&self.kept_text(1)));
        if self.is_decoration(at, end) {
            self.blank(at..end);
            return Some(end);
        }
        if !has_arguments || !is_first {
            return None;
        }
        match self.tokens.text(end) {
            "{" => self.name_function(at, end)?,
            ";" if self.kept.is_empty() => self.blank(at..end + 1),
            // As in `EXPORT(int) f()`, it stands for a type.
            _ if self.tokens.is_word(end) || self.tokens.text(end) == "*" => {
                self.blank(at + 1..end)
            }
            _ => return None,
        }
        self.kept.push(at);
        Some(end)
    }

    /// Whether the declaration is whole without the macro from `at` to `end`.
    fn is_decoration(&self, at: usize, end: usize) -> bool {
        let tokens = &self.tokens;
        let next = tokens.text(end);
        if matches!(tokens.text(at), "__attribute__" | "__declspec") {
            return true;
        }
        if matches!(self.kept_text(1), "class" | "struct" | "union" | "enum") {
            let is_named_next = tokens.is_word(end) && next != "final";
            let is_definition = matches!(tokens.text(end + 1), "{" | ":" | "final" | "<" | "::");
            return is_named_next
                && (is_definition || end > at + 1 || self.kept_text(1) == "class");
        }
        if self.kept.is_empty() && self.stands_alone(end) {
            return true;
        }
        if self.follows_parameters() || self.follows_variable() {
            return true;
        }
        // As in `int WINAPI f()`.
        if self.kept_type(1) && tokens.is_word(end) && !matches!(next, "const" | "final") {
            return true;
        }
        self.starts_declaration(end) || self.starts_constructor(end)
    }

    /// Whether a macro that ends at `end` is a line of its own, and no type of what follows.
    fn stands_alone(&self, end: usize) -> bool {
        let tokens = &self.tokens;
        let next = tokens.text(end);
        let is_followed_by_name = tokens.is_word(end) && !is_macro(next) && !ACCESS.contains(&next);
        let goes_on = matches!(next, "{" | ";" | ":" | "*" | "&" | "::" | "<");
        tokens.starts_line(end) && !is_followed_by_name && !goes_on
    }

    fn follows_parameters(&self) -> bool {
        let is_qualified = matches!(
            self.kept_text(1),
            "const" | "noexcept" | "override" | "final"
        );
        let back = 1 + usize::from(is_qualified);
        self.kept_text(back) == "(" && !NOT_FUNCTIONS.contains(&self.kept_text(back + 1))
    }

    /// As in `int count GUARDED_BY(mutex)`.
    fn follows_variable(&self) -> bool {
        let back = 1 + usize::from(self.kept_text(1) == "[");
        let name = self.kept_text(back);
        if !self.kept_type(back) || TYPE_WORDS.contains(&name) || matches!(name, "*" | "&" | ">") {
            return false;
        }
        let is_constant = self.kept_text(back + 1) == "const";
        self.kept_type(back + 1 + usize::from(is_constant))
    }

    /// Whether a constructor with a list of initializers starts at `start`.
    fn starts_constructor(&self, start: usize) -> bool {
        let tokens = &self.tokens;
        let end = tokens.after(start + 1);
        let end = end + usize::from(tokens.text(end) == "noexcept");
        tokens.is_word(start) && tokens.text(start + 1) == "(" && tokens.text(end) == ":"
    }

    /// A template's parameters say nothing to the graph, and hold what the grammar reads worst.
    fn template(&mut self, keyword: usize) -> Option<usize> {
        let mut depth = 0;
        let mut at = keyword + 1;
        for _ in 0..MAX_TEMPLATE_TOKENS {
            match self.tokens.text(at) {
                "<" => depth += 1,
                ">" if depth == 1 => {
                    if at > keyword + 2 {
                        self.blank(keyword + 2..at);
                    }
                    return Some(self.start_anew(at + 1));
                }
                ">" => depth -= 1,
                "" | ";" => break,
                _ => {}
            }
            at = self.tokens.after(at);
        }
        None
    }

    /// Whether a type starts at `start`, with a name after it.
    fn starts_declaration(&self, start: usize) -> bool {
        let tokens = &self.tokens;
        let start = start + usize::from(tokens.text(start) == "const");
        let first = tokens.text(start);
        if SPECIFIERS.contains(&first) || TYPE_WORDS.contains(&first) || matches!(first, "~" | "[")
        {
            return first != "[" || tokens.text(start + 1) == "[";
        }
        if !tokens.is_word(start) || first == "operator" {
            return false;
        }
        let mut depth = 0;
        for at in start + 1..start + MAX_TYPE_TOKENS {
            match tokens.text(at) {
                "<" => depth += 1,
                ">" if depth > 0 => depth -= 1,
                "" | ";" | "{" => break,
                "::" => {}
                _ if depth > 0 || tokens.text_before(at) == "::" => {}
                "*" | "&" => return tokens.text_before(at) != "operator",
                // A macro here may be the variable's, as in `DWORD count GUARDED_BY(mutex);`.
                word if is_macro(word) => {
                    let has_body = tokens.text(tokens.after(at + 1)) == "{";
                    return tokens.is_word(at + 1) || has_body;
                }
                _ => return tokens.is_word(at),
            }
        }
        false
    }

    /// `TEST(Suite, Case) {` defines `Suite::Case`, and `HANDLER(name) {` defines `name`.
    fn name_function(&mut self, at: usize, end: usize) -> Option<()> {
        let tokens = &self.tokens;
        if !tokens.is_word(at + 2) || !matches!(tokens.text(at + 3), "," | ")") {
            return None;
        }
        let mut name = tokens.text(at + 2).to_string();
        if self.is_cpp && end == at + 6 && tokens.is_word(at + 4) {
            name = format!("{name}::{}", tokens.text(at + 4));
        }
        self.draft
            .replace(tokens.bytes(at..end), &format!("T {name}()"));
        Some(())
    }

    /// As in `f(IN int count)`, `f(char *RESTRICT text)` and `void (WINAPI *handler)(int)`.
    fn parameters(&mut self, opener: usize) {
        let is_pointer = self.tokens.text(self.tokens.after(opener)) == "(";
        for at in opener + 1..self.tokens.after(opener) {
            if !is_macro(self.tokens.text(at)) || self.tokens.text(at + 1) == "[" {
                continue;
            }
            let names_convention =
                is_pointer && at == opener + 1 && self.tokens.text(at + 1) == "*";
            let starts_parameter = matches!(self.tokens.text_before(at), "(" | ",");
            let qualifies_type = starts_parameter && self.starts_declaration(at + 1);
            let qualifies_pointer =
                self.tokens.text_before(at) == "*" && self.tokens.is_word(at + 1);
            if names_convention || qualifies_type || qualifies_pointer {
                self.blank(at..at + 1);
            }
        }
    }

    fn body(&mut self, opener: usize) -> usize {
        let end = self.tokens.after(opener);
        self.bodies.extend(self.tokens.inside(opener));
        for at in opener + 1..end {
            self.statement(at);
        }
        self.start_anew(end)
    }

    /// Macros that take a type, as `container_of(item, struct list, node)` does, and macros that loop.
    fn statement(&mut self, at: usize) {
        let tokens = &self.tokens;
        let text = tokens.text(at);
        let before = tokens.text_before(at);
        if text == "struct" && matches!(before, "(" | ",") && tokens.text(at + 2) == "," {
            self.blank(at..at + 1);
            return;
        }
        let starts_statement = matches!(before, ";" | "{" | "}");
        if starts_statement
            && is_macro(text)
            && !text.starts_with('_')
            && tokens.text(at + 1) == "{"
        {
            self.blank(at..at + 1);
            return;
        }
        if !starts_statement
            || !tokens.is_word(at)
            || tokens.text(at + 1) != "("
            || CONTROL.contains(&text)
        {
            return;
        }
        // In C++, a name like any other may be the constructor of a local class.
        let may_loop = !self.is_cpp || is_macro(text) || text.contains('_');
        let end = tokens.after(at + 1);
        if may_loop && (tokens.text(end) == "{" || (tokens.is_word(end) && tokens.starts_line(end)))
        {
            let gap = tokens.all[end - 1].end..tokens.all[end].start;
            self.draft.replace(gap, ";");
        }
    }
}
