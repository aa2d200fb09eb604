//! What a reader must know of a run that took cells from earlier ones.

use locarena_base::text::count;
use locarena_bundle::Bundle;

pub fn warnings(bundle: &Bundle) -> Vec<String> {
    let cells = &bundle.record.cells;
    let mut warnings = Vec::new();
    let runs = bundle.reused_runs();
    if let Some((oldest, _)) = runs.first() {
        let reused: usize = runs.iter().map(|(_, cells)| cells).sum();
        warnings.push(format!(
            "{reused} of {} came from {}, up to {} old; only a run without --reuse can promote.",
            count(cells.len(), "cell"),
            count(runs.len(), "earlier run"),
            age(oldest.age_s)
        ));
    }
    let retried = cells.iter().filter(|cell| !cell.failed_before.is_empty());
    let retried = retried.count();
    if retried > 0 {
        warnings.push(format!(
            "a server had failed in {} in an earlier run. The scores are those of the latest try, \
             and the gate counts the failures still.",
            count(retried, "cell")
        ));
    }
    warnings
}

fn age(seconds: u64) -> String {
    const MINUTE: u64 = 60;
    const HOUR: u64 = 60 * MINUTE;
    const DAY: u64 = 24 * HOUR;
    if seconds > 2 * DAY {
        return count(seconds.div_ceil(DAY) as usize, "day");
    }
    if seconds > 2 * HOUR {
        return count(seconds.div_ceil(HOUR) as usize, "hour");
    }
    count(seconds.div_ceil(MINUTE).max(1) as usize, "minute")
}
