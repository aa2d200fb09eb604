//! Servers that one search call can't judge. Their scores in a round without a model say little of them.

use super::{Grid, Terms};
use locarena_base::record::Outcome;

/// Fewer neighbouring pairs than this could be in order by chance.
const MIN_ORDERED_PAIRS: usize = 6;

/// Why one call can't judge a server.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum OneCallFlaw {
    NeedsModel,
    Unranked,
    FoundNothing,
    Alphabetical,
}

impl OneCallFlaw {
    /// What its settings say, or else what its answers show.
    pub fn of(grid: Grid<'_>, at: usize, terms: &Terms<'_>) -> Option<OneCallFlaw> {
        if let Some(declared) = terms.declared_one_call_flaws.get(&at) {
            return Some(*declared);
        }
        if terms.imported.contains(&at) {
            return None;
        }
        let cells = grid.by_row(at).flatten();
        let answers: Vec<&[String]> = cells
            .filter(|cell| cell.outcome == Outcome::Answered && !cell.has_model)
            .map(|cell| cell.placed.files.as_slice())
            .collect();
        OneCallFlaw::shown_by(&answers)
    }

    fn shown_by(answers: &[&[String]]) -> Option<OneCallFlaw> {
        if !answers.is_empty() && answers.iter().all(|files| files.is_empty()) {
            return Some(OneCallFlaw::FoundNothing);
        }
        let pairs: usize = answers
            .iter()
            .map(|files| files.len().saturating_sub(1))
            .sum();
        if pairs >= MIN_ORDERED_PAIRS && answers.iter().all(|files| is_alphabetical(files)) {
            return Some(OneCallFlaw::Alphabetical);
        }
        None
    }

    pub fn is_declared(self) -> bool {
        matches!(self, OneCallFlaw::NeedsModel | OneCallFlaw::Unranked)
    }

    pub fn describe(self, name: &str) -> String {
        let sign = match self {
            OneCallFlaw::NeedsModel => "needs a model to drive it",
            OneCallFlaw::Unranked => "doesn't rank its matches",
            OneCallFlaw::FoundNothing => "found no file on any row",
            OneCallFlaw::Alphabetical => "lists its matches in alphabetical order",
        };
        format!("{name} {sign}, so one call can't judge it")
    }
}

/// As a whole, whatever the case, or folder by folder.
fn is_alphabetical(files: &[String]) -> bool {
    files.is_sorted()
        || files.is_sorted_by_key(|file| file.to_lowercase())
        || files.is_sorted_by_key(std::path::Path::new)
}
