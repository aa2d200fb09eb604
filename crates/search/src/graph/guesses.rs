//! The names in a short query that the repository doesn't have. A model guesses at names, and their words are
//! worth searching for, but whatever they find is no more than a guess.

use super::exact;
use super::index::Index;
use crate::bm25;
use crate::terms;
use locarena_base::paths;
use locarena_base::text::pattern;

/// The query without its guessed names; none if it has none. A report's unknown names are the reporter's own.
pub fn without_guesses(index: &Index, query: &str) -> Option<String> {
    if !exact::is_short(query) {
        return None;
    }
    let names = pattern!(r"(?-u)\w+(?:(?:\.|::|#)\w+)*");
    let known = names.replace_all(query, |name: &regex::Captures<'_>| {
        if is_guess(index, &name[0]) {
            return String::new();
        }
        name[0].to_string()
    });
    (known != query).then(|| known.into_owned())
}

/// Whether `name` is spelled as code, and no one file has all of its identifiers in its text or its path.
fn is_guess(index: &Index, name: &str) -> bool {
    let mut identifiers: Vec<&str> = terms::identifiers(name).collect();
    let is_code = identifiers.len() > 1 || terms::compound(name).is_some();
    if !is_code || name.starts_with(|first: char| first.is_ascii_digit()) {
        return false;
    }
    if paths::is_source(name) {
        identifiers.retain(|identifier| *identifier != paths::extension(name));
    }
    let mut holders: Vec<usize> = (0..index.documents.len()).collect();
    for identifier in identifiers {
        // An identifier's last term stands for the whole of it.
        let Some(&whole) = terms::stemmed(identifier).last() else {
            continue;
        };
        let in_text = index.bodies.scores(&[(whole, 1.0)], bm25::STANDARD);
        let in_path = index.paths.scores(&[(whole, 1.0)], bm25::STANDARD);
        holders.retain(|&document| in_text[document] + in_path[document] > 0.0);
    }
    holders.is_empty()
}
