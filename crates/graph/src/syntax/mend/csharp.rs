//! C#'s grammar reads only the first branch of an `#if`, and a fix may be in another.

use super::tokens::{self, Dialect};
use super::{Draft, directives};

/// The text without its directives, if it has branches that the grammar would skip.
pub fn with_every_branch(source: &str) -> Option<String> {
    if !source.contains("#else") && !source.contains("#elif") {
        return None;
    }
    let mut draft = Draft::of(source);
    directives::take_out(source, tokens::scan(source, Dialect::CSharp), &mut draft);
    Some(draft.finish())
}
