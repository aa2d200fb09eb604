//! One bug under several ids is one piece of evidence.

use std::collections::HashSet;

use locarena_base::record::RowRecord;

/// The reports and patches of the rows so far.
#[derive(Clone, Default)]
pub struct SeenBugs(HashSet<String>);

impl SeenBugs {
    /// Takes the next row, and says whether an earlier one had its report or its patch.
    pub fn is_repeated_by(&mut self, row: &RowRecord) -> bool {
        let digests = [&row.report_sha256, &row.words_sha256, &row.patch_sha256];
        let digests = Vec::from_iter(digests.into_iter().flatten().cloned());
        let is_repeat = digests.iter().any(|digest| self.0.contains(digest));
        self.0.extend(digests);
        is_repeat
    }
}
