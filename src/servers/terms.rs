//! From text to search terms. A term is the hash of a word, so that an index holds no strings.

use std::cell::RefCell;
use std::hash::BuildHasher;

use rust_stemmers::{Algorithm, Stemmer};
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::support::text::pattern;

pub type Term = u64;

/// The bit that tells a whole identifier from a single word.
const COMPOUND: Term = 1;
const MAX_IDENTIFIER_BYTES: usize = 80;

fn is_word_char(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

pub fn identifiers(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c| !is_word_char(c))
        .filter(|word| (2..=MAX_IDENTIFIER_BYTES).contains(&word.len()))
}

/// `parseHTTPDate_v2` gives `parse`, `http`, `date` and `v2`.
pub fn parts(identifier: &str) -> Vec<String> {
    let chars: Vec<char> = identifier.chars().collect();
    let mut parts = vec![String::new()];
    for (at, &c) in chars.iter().enumerate() {
        let after_lower = at > 0 && !chars[at - 1].is_uppercase();
        let ends_acronym = chars.get(at + 1).is_some_and(|next| next.is_lowercase());
        if !c.is_alphanumeric() || (c.is_uppercase() && (after_lower || ends_acronym)) {
            parts.push(String::new());
        }
        if let Some(part) = parts.last_mut().filter(|_| c.is_alphanumeric()) {
            part.extend(c.to_lowercase());
        }
    }
    parts.retain(|part| !part.is_empty());
    parts
}

fn term(word: &str) -> Term {
    FxBuildHasher.hash_one(word) & !COMPOUND
}

/// Each identifier whole and in its parts, as they are.
pub fn plain(text: &str) -> Vec<Term> {
    let of_identifier = |identifier: &str| {
        let parts = parts(identifier);
        let whole = (parts.len() > 1).then(|| identifier.to_lowercase());
        parts
            .into_iter()
            .chain(whole)
            .filter(|word| word.len() > 1)
            .map(|word| term(&word))
    };
    identifiers(text).flat_map(of_identifier).collect()
}

/// One term for `max_depth`, `maxDepth` and `--max-depth`; none for a single word.
pub fn compound(identifier: &str) -> Option<Term> {
    joined(&parts(identifier))
}

fn joined(parts: &[String]) -> Option<Term> {
    (parts.len() > 1).then(|| term(&parts.join("_")) | COMPOUND)
}

/// Each `long-option` of `text` as one name.
pub fn options(text: &str) -> impl Iterator<Item = Term> {
    pattern!(r"[A-Za-z0-9]+(?:-[A-Za-z0-9]+)+")
        .find_iter(text)
        .filter_map(|option| compound(option.as_str()))
}

/// The stems of each identifier's parts, and the identifier whole.
pub fn stemmed(text: &str) -> Vec<Term> {
    const MAX_REMEMBERED: usize = 200_000;
    thread_local!(static KNOWN: RefCell<FxHashMap<Box<str>, Box<[Term]>>> = RefCell::default());
    thread_local!(static STEMS: RefCell<FxHashMap<String, Term>> = RefCell::default());
    let stem = |part: &String| term(&Stemmer::create(Algorithm::English).stem(part));
    let mut terms = Vec::with_capacity(text.len() / 6);
    KNOWN.with_borrow_mut(|known| {
        for identifier in identifiers(text) {
            if let Some(found) = known.get(identifier) {
                terms.extend_from_slice(found);
                continue;
            }
            let (parts, start) = (parts(identifier), terms.len());
            let whole = joined(&parts);
            STEMS.with_borrow_mut(|stems| {
                if stems.len() > MAX_REMEMBERED {
                    stems.clear();
                }
                let words = parts.into_iter().filter(|part| part.len() > 1);
                terms.extend(
                    words
                        .map(|part| *stems.entry(part).or_insert_with_key(stem))
                        .chain(whole),
                );
            });
            if known.len() < MAX_REMEMBERED {
                known.insert(identifier.into(), terms[start..].into());
            }
        }
    });
    terms
}

/// Each two words in a row, so that "collect only" prefers `collect_only` to the two words apart.
pub fn pairs(stemmed: &[Term]) -> impl Iterator<Item = Term> {
    let words = || stemmed.iter().filter(|term| *term & COMPOUND == 0);
    words()
        .zip(words().skip(1))
        .map(|pair| FxBuildHasher.hash_one(pair))
}

/// Every run of three words, so that a quoted message finds the string that it came from.
pub fn phrases(text: &str) -> Vec<Term> {
    let words: Vec<Term> = identifiers(text).map(term).collect();
    words
        .windows(3)
        .map(|run| FxBuildHasher.hash_one(run))
        .collect()
}

/// The text between quotes on each line.
pub fn quoted(source: &str) -> impl Iterator<Item = &str> {
    source.lines().flat_map(|line| {
        let quote = line
            .bytes()
            .find(|byte| matches!(byte, b'"' | b'\''))
            .map(char::from);
        quote
            .into_iter()
            .flat_map(|quote| line.split(quote).skip(1).step_by(2))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn identifiers_split_and_match_in_any_style() {
        assert_eq!(parts("parseHTTPDate_v2"), ["parse", "http", "date", "v2"]);
        assert_eq!(compound("max-depth"), compound("MaxDepth"));
        assert_eq!(stemmed("parsing"), stemmed("Parses"));
        assert!(plain("?! ...").is_empty());
    }
}
