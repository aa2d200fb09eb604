//! The words of a report that look like code, for servers that take names and not prose.

use std::collections::HashSet;

use locarena_base::paths;
use locarena_base::text::{self, pattern};

/// Later ones come from logs and version lists, and servers slow down with each term.
const MAX_WORDS: usize = 20;
const MAX_REPORT_CHARS: usize = 100_000;
const MIN_CHARS: usize = 3;
const MAX_CHARS: usize = 80;

/// In the report's order, each once.
pub struct Identifiers<'a>(Vec<&'a str>);

impl<'a> Identifiers<'a> {
    /// A report without any gives the words of its title, since servers refuse an empty query.
    pub fn of(report: &'a str) -> Identifiers<'a> {
        let report = text::head(report, MAX_REPORT_CHARS);
        let mut words = first_distinct(code_like_words(report));
        if words.is_empty() {
            let title = pattern!(r"\w+").find_iter(text::first_line(report));
            words = first_distinct(title.map(|word| word.as_str()).collect());
            if words.iter().any(|word| word.len() > MIN_CHARS) {
                words.retain(|word| word.len() > MIN_CHARS);
            }
        }
        Identifiers(words)
    }

    pub fn as_words(&self, max_chars: usize) -> String {
        joined(&self.0, ' ', max_chars)
    }

    /// Such as `load|Config`. It has only word characters and `|`, so it is the same in every dialect.
    pub fn as_regex(&self, max_chars: usize) -> String {
        let names = self.0.iter().map(|word| own_name(word)).collect();
        joined(&first_distinct(names), '|', max_chars)
    }
}

fn code_like_words(report: &str) -> Vec<&str> {
    // An address or an HTML comment is matched only to be passed over.
    let token = pattern!(
        r"(?x) [a-z]+://\S+ | <!--(?s:.*?)--> | [A-Za-z0-9_.+-]*@[A-Za-z0-9_.-]+\.[a-z]+ | [0-9][A-Za-z0-9_.]*
             | (?<word> [A-Za-z_][A-Za-z0-9_]* (?: (?:\.|::) [A-Za-z_][A-Za-z0-9_]* )* )"
    );
    let mut words = Vec::new();
    for found in token.captures_iter(report) {
        let Some(word) = found.name("word") else {
            continue;
        };
        let before = &report[..word.start()];
        let after = &report[word.end()..];
        let is_quoted = before.ends_with('`') && after.starts_with('`');
        let is_called = after.starts_with('(') && !after.starts_with("(s)");
        let word = word.as_str();
        let is_sized = (MIN_CHARS..=MAX_CHARS).contains(&word.len());
        if is_sized && (is_quoted || is_called || has_the_shape_of_code(word)) {
            words.push(word);
        }
    }
    words
}

/// `snake_case`, `camelCase`, `HTTPServer`, `a.name` or `a::name`; but not `e.g`, `URLs` or a rule of `___`.
fn has_the_shape_of_code(word: &str) -> bool {
    pattern!(r"_[A-Za-z0-9]|[A-Za-z0-9]_|[a-z][A-Z]|[A-Z]{2}[a-z]{2}|[.:]\w{2}").is_match(word)
}

/// What code would be searched for: `load` of `Config.load`, and `app` of `app.py`.
fn own_name(word: &str) -> &str {
    let word = if paths::is_source(word) {
        paths::stem(word)
    } else {
        word
    };
    let mut parts = word.rsplit(['.', ':']);
    let last = parts.clone().next().unwrap_or(word);
    parts.find(|part| part.len() >= MIN_CHARS).unwrap_or(last)
}

fn first_distinct(mut words: Vec<&str>) -> Vec<&str> {
    let mut seen = HashSet::new();
    words.retain(|word| seen.insert(*word));
    words.truncate(MAX_WORDS);
    words
}

/// As many whole words as fit.
fn joined(words: &[&str], separator: char, max_chars: usize) -> String {
    let all = words.join(&separator.to_string());
    let fitting = text::head(&all, max_chars);
    let rest = &all[fitting.len()..];
    if rest.is_empty() || rest.starts_with(separator) {
        return fitting.to_string();
    }
    let whole_words = fitting.rsplit_once(separator).map(|(whole, _)| whole);
    whole_words.unwrap_or(fitting).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    const REPORT: &str = "HttpClient drops the `timeout`, e.g. for URLs\n\
        <!-- Fill in issue_template -->\n\
        See https://example.com/some_page in 1.2.3rc_1, or ask me@example.com.\n\
        ____\n\
        Config.load calls retry() on the file(s) in src/app.py, with max_depth or io::Error. HttpClient again.";

    #[test]
    fn code_is_told_from_prose() {
        let identifiers = Identifiers::of(REPORT);
        assert_eq!(
            identifiers.as_words(usize::MAX),
            "HttpClient timeout Config.load retry app.py max_depth io::Error"
        );
        assert_eq!(
            identifiers.as_regex(usize::MAX),
            "HttpClient|timeout|load|retry|app|max_depth|Error"
        );
    }

    #[test]
    fn a_limit_cuts_between_words() {
        let identifiers = Identifiers::of(REPORT);
        assert_eq!(identifiers.as_words(18), "HttpClient timeout");
        assert_eq!(identifiers.as_regex(19), "HttpClient|timeout");
        assert_eq!(identifiers.as_words(17), "HttpClient");
        assert_eq!(identifiers.as_words(4), "Http");
    }

    #[test]
    fn plain_prose_gives_the_words_of_its_title() {
        let words = |report| Identifiers::of(report).as_words(usize::MAX);
        assert_eq!(words("The total is wrong?\nIt rounds."), "total wrong");
        assert_eq!(words("合计 不对"), "合计 不对");
        assert_eq!(words("It is off"), "It is off");
    }
}
