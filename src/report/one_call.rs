//! Notices servers that one search call can't judge.

use crate::bundle::Bundle;
use crate::record::Outcome;

/// Fewer neighbouring pairs than this could be in order by chance.
const MIN_ORDERED_PAIRS: usize = 6;

pub fn warnings(bundle: &Bundle) -> Vec<String> {
    let metadata = bundle.metadata();
    if metadata.model.is_some() {
        return Vec::new();
    }
    let mut warnings = Vec::new();
    for name in metadata.servers.keys() {
        let cells = bundle.record.cells.iter();
        let answers: Vec<&[String]> = cells
            .filter(|cell| cell.contestant == *name && cell.outcome == Outcome::Answered)
            .map(|cell| cell.placed.files.as_slice())
            .collect();
        if let Some(sign) = sign_of_misfit(&answers) {
            warnings.push(format!(
                "{name} {sign}, so one call can't judge it; check its `retrieve`, or let a model drive it."
            ));
        }
    }
    warnings
}

fn sign_of_misfit(answers: &[&[String]]) -> Option<&'static str> {
    if !answers.is_empty() && answers.iter().all(|files| files.is_empty()) {
        return Some("found no file on any row");
    }
    let pairs: usize = answers
        .iter()
        .map(|files| files.len().saturating_sub(1))
        .sum();
    let is_unranked =
        pairs >= MIN_ORDERED_PAIRS && answers.iter().all(|files| is_alphabetical(files));
    is_unranked.then_some("lists its matches in alphabetical order")
}

/// As a whole, whatever the case, or folder by folder.
fn is_alphabetical(files: &[String]) -> bool {
    files.is_sorted()
        || files.is_sorted_by_key(|file| file.to_lowercase())
        || files.is_sorted_by_key(std::path::Path::new)
}
