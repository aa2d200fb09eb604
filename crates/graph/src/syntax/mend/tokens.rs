//! Cuts Kotlin, C, C++ or C# into words, literals and marks, in one pass and whatever its syntax errors.

use std::ops::Range;

#[derive(Clone, Copy, PartialEq)]
pub enum Dialect {
    C,
    CSharp,
    Kotlin,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Word,
    /// A string, a character or a number.
    Literal,
    /// One character of punctuation, or `::`.
    Mark,
    /// A whole line of C's preprocessor.
    Directive,
}

#[derive(Clone, Copy)]
pub struct Token {
    pub kind: Kind,
    pub starts_line: bool,
    pub start: usize,
    pub end: usize,
}

/// Tokens with their brackets paired. A position past the last token reads as empty text.
pub struct Tokens<'s> {
    source: &'s str,
    pub all: Vec<Token>,
    /// For an opening bracket, the position of its closing one. For anything else, its own.
    closers: Vec<usize>,
}

impl<'s> Tokens<'s> {
    pub fn new(source: &'s str, all: Vec<Token>) -> Self {
        let mut closers: Vec<usize> = (0..all.len()).collect();
        // Each kind of bracket is paired alone, so that a stray one spoils no other kind.
        for (opening, closing) in [("(", ")"), ("[", "]"), ("{", "}")] {
            let mut open = Vec::new();
            for (at, token) in all.iter().enumerate() {
                let text = &source[token.start..token.end];
                if text == opening {
                    open.push(at);
                } else if text == closing
                    && let Some(opener) = open.pop()
                {
                    closers[opener] = at;
                }
            }
        }
        Tokens {
            source,
            all,
            closers,
        }
    }

    pub fn text(&self, at: usize) -> &'s str {
        let token = self.all.get(at);
        token.map_or("", |token| &self.source[token.start..token.end])
    }

    pub fn text_before(&self, at: usize) -> &'s str {
        at.checked_sub(1).map_or("", |before| self.text(before))
    }

    pub fn is_word(&self, at: usize) -> bool {
        let token = self.all.get(at);
        token.is_some_and(|token| token.kind == Kind::Word)
    }

    pub fn starts_line(&self, at: usize) -> bool {
        self.all.get(at).is_none_or(|token| token.starts_line)
    }

    /// The position after a token or, if that opens a bracket, after the one that closes it.
    pub fn after(&self, at: usize) -> usize {
        self.closers.get(at).unwrap_or(&at) + 1
    }

    /// The bytes of some tokens, of which there is at least one.
    pub fn bytes(&self, positions: Range<usize>) -> Range<usize> {
        self.all[positions.start].start..self.all[positions.end - 1].end
    }

    /// The bytes between the bracket at `opener` and the one that closes it, if one does.
    pub fn inside(&self, opener: usize) -> Option<Range<usize>> {
        let closer = self.closers[opener];
        (closer > opener).then(|| self.all[opener].end..self.all[closer].start)
    }
}

pub fn scan(source: &str, dialect: Dialect) -> Vec<Token> {
    let mut scanner = Scanner {
        bytes: source.as_bytes(),
        at: 0,
        dialect,
    };
    let mut tokens = Vec::new();
    let mut starts_line = true;
    while let Some(byte) = scanner.peek() {
        if byte.is_ascii_whitespace() {
            starts_line |= byte == b'\n';
            scanner.at += 1;
        } else if !scanner.skip_comment() {
            let start = scanner.at;
            let kind = scanner.token(byte, starts_line);
            tokens.push(Token {
                kind,
                starts_line,
                start,
                end: scanner.at,
            });
            starts_line = false;
        }
    }
    tokens
}

fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || !byte.is_ascii()
}

struct Scanner<'s> {
    bytes: &'s [u8],
    at: usize,
    dialect: Dialect,
}

/// Where one is in a Kotlin string, whose templates hold code, which holds strings.
#[derive(Clone, Copy)]
enum Nesting {
    /// `dollars` is how many of them start a template.
    Text {
        quote: &'static str,
        dollars: usize,
    },
    Code,
}

impl Scanner<'_> {
    fn peek(&self) -> Option<u8> {
        self.bytes.get(self.at).copied()
    }

    fn eat(&mut self, text: impl AsRef<[u8]>) -> bool {
        let is_next = self.bytes[self.at..].starts_with(text.as_ref());
        if is_next {
            self.at += text.as_ref().len();
        }
        is_next
    }

    fn eat_while(&mut self, wanted: impl Fn(u8) -> bool) -> usize {
        let start = self.at;
        while self.peek().is_some_and(&wanted) {
            self.at += 1;
        }
        self.at - start
    }

    /// Goes on by one byte, or by a backslash and what it escapes.
    fn step(&mut self) {
        if !self.eat("\\\r\n") {
            self.eat("\\");
            self.at = self.bytes.len().min(self.at + 1);
        }
    }

    fn is_at_line_end(&self) -> bool {
        matches!(self.peek(), None | Some(b'\n'))
    }

    fn skip_comment(&mut self) -> bool {
        if self.eat("//") {
            self.eat_while(|byte| byte != b'\n');
            return true;
        }
        if !self.eat("/*") {
            return false;
        }
        let mut depth = 1;
        while depth > 0 && self.peek().is_some() {
            if self.eat("*/") {
                depth -= 1;
            } else if self.dialect == Dialect::Kotlin && self.eat("/*") {
                depth += 1;
            } else {
                self.at += 1;
            }
        }
        true
    }

    fn token(&mut self, first: u8, starts_line: bool) -> Kind {
        match (self.dialect, first) {
            (Dialect::C | Dialect::CSharp, b'#') if starts_line => {
                self.directive();
                Kind::Directive
            }
            (Dialect::C, b'"') | (_, b'\'') => {
                self.quoted(first);
                Kind::Literal
            }
            (Dialect::CSharp, b'"' | b'@' | b'$') => {
                self.csharp_string();
                Kind::Literal
            }
            (Dialect::Kotlin, b'"' | b'$') => {
                self.kotlin_string();
                Kind::Literal
            }
            (Dialect::Kotlin, b'`') => {
                self.quoted(first);
                Kind::Word
            }
            (_, b'0'..=b'9') => {
                self.eat_while(|byte| is_word_byte(byte) || byte == b'\'');
                Kind::Literal
            }
            _ if is_word_byte(first) => self.word(),
            _ => {
                if !self.eat("::") {
                    self.at += 1;
                }
                Kind::Mark
            }
        }
    }

    fn word(&mut self) -> Kind {
        let start = self.at;
        self.eat_while(is_word_byte);
        let word = &self.bytes[start..self.at];
        let is_raw_prefix = matches!(word, b"R" | b"LR" | b"uR" | b"UR" | b"u8R");
        if self.dialect == Dialect::C && is_raw_prefix && self.eat("\"") {
            self.raw_string();
            return Kind::Literal;
        }
        Kind::Word
    }

    /// The rest of C++'s `R"tag(text)tag"`.
    fn raw_string(&mut self) {
        const MAX_TAG_BYTES: usize = 16;
        let start = self.at;
        let length = self.eat_while(|byte| byte != b'(' && byte != b'\n');
        let tag = &self.bytes[start..start + length.min(MAX_TAG_BYTES)];
        let ending = [b")", tag, b"\""].concat();
        while self.peek().is_some() && !self.eat(&ending) {
            self.at += 1;
        }
    }

    /// A quote that isn't closed ends with its line.
    fn quoted(&mut self, quote: u8) {
        self.at += 1;
        while !self.is_at_line_end() && !self.eat([quote]) {
            self.step();
        }
    }

    fn directive(&mut self) {
        while !self.is_at_line_end() {
            if let Some(quote @ (b'"' | b'\'')) = self.peek() {
                self.quoted(quote);
            } else if !self.skip_comment() {
                self.step();
            }
        }
    }

    /// A quote inside an interpolation is read as an end and a new start, which leaves brackets as they are.
    fn csharp_string(&mut self) {
        let start = self.at;
        self.eat_while(|byte| matches!(byte, b'@' | b'$'));
        let is_verbatim = self.bytes[start..self.at].contains(&b'@');
        if is_verbatim && self.eat("\"") {
            while self.peek().is_some() {
                self.eat_while(|byte| byte != b'"');
                if self.eat_while(|byte| byte == b'"') % 2 == 1 {
                    break;
                }
            }
        } else if self.bytes[self.at..].starts_with(b"\"\"\"") {
            let quotes = self.eat_while(|byte| byte == b'"');
            while self.peek().is_some() && self.eat_while(|byte| byte == b'"') < quotes {
                self.eat_while(|byte| byte != b'"');
            }
        } else if self.peek() == Some(b'"') {
            self.quoted(b'"');
        }
    }

    fn open_string(&mut self) -> Option<Nesting> {
        let dollars = self.eat_while(|byte| byte == b'$').max(1);
        let quote = ["\"\"\"", "\""].into_iter().find(|quote| self.eat(quote))?;
        Some(Nesting::Text { quote, dollars })
    }

    fn kotlin_string(&mut self) {
        let mut nest = Vec::from_iter(self.open_string());
        while let Some(&innermost) = nest.last()
            && let Some(byte) = self.peek()
        {
            match innermost {
                Nesting::Text { quote, dollars } => self.in_text(byte, quote, dollars, &mut nest),
                Nesting::Code => self.in_template(byte, &mut nest),
            }
        }
    }

    fn in_text(&mut self, byte: u8, quote: &str, dollars: usize, nest: &mut Vec<Nesting>) {
        let is_raw = quote.len() > 1;
        if self.eat(quote) || (byte == b'\n' && !is_raw) {
            // A raw string may end with quotes of its own.
            self.eat_while(|byte| is_raw && byte == b'"');
            nest.pop();
        } else if byte == b'$' {
            if self.eat_while(|byte| byte == b'$') >= dollars && self.eat("{") {
                nest.push(Nesting::Code);
            }
        } else if is_raw {
            self.at += 1;
        } else {
            self.step();
        }
    }

    fn in_template(&mut self, byte: u8, nest: &mut Vec<Nesting>) {
        if matches!(byte, b'"' | b'$') {
            nest.extend(self.open_string());
        } else if matches!(byte, b'\'' | b'`') {
            self.quoted(byte);
        } else if self.eat("{") {
            nest.push(Nesting::Code);
        } else if self.eat("}") {
            nest.pop();
        } else if !self.skip_comment() {
            self.at += 1;
        }
    }
}
