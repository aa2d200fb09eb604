//! What the reader of a rescored bundle must know.

use locarena_bundle::Bundle;
use locarena_bundle::archive;

pub fn warnings(bundle: &Bundle) -> Vec<String> {
    let metadata = bundle.metadata();
    let (Some(_), Some(parent)) = (metadata.rescored, &metadata.parent) else {
        return Vec::new();
    };
    let mut warnings = vec![format!(
        "these are the answers of {}, scored again; nothing was run or paid for now. \
         Only a round whose rules were fixed before it ran can promote.",
        parent.bundle
    )];
    warnings.extend(archive::what_the_run_lacks(metadata));
    if metadata.stopped_early() {
        warnings.push(format!(
            "the run stopped after {} of {} rows, so the test stays sequential, whatever the round says.",
            metadata.rows.len(),
            metadata.dataset.rows_selected
        ));
    }
    warnings
}
