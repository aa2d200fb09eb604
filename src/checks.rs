//! Prints the checks of `doctor` and `self-test`.

use serde_json::json;

use super::Output;
use locarena_base::text::{count, word};
use locarena_run::checks::{Checks, Status};

pub fn output(Checks(checks): Checks) -> Output {
    let tally = |status| checks.iter().filter(|check| check.status == status).count();
    let passed = tally(Status::Passed);
    let failed = tally(Status::Failed);
    let warnings = tally(Status::Warning);
    let skipped = tally(Status::Skipped);
    let mut text = String::new();
    for check in &checks {
        let detail = check.detail.trim_end().replace('\n', "\n           ");
        text += &format!("{:8} {}: {detail}\n", word(&check.status), check.name);
    }
    text += &format!(
        "\n{passed} passed, {failed} failed, {}, {skipped} skipped (not checked).\n",
        count(warnings, "warning")
    );
    let json = json!({
        "passed": passed,
        "failed": failed,
        "warnings": warnings,
        "skipped": skipped,
        "checks": checks,
    });
    let failure = (failed > 0).then(|| format!("{} failed", count(failed, "check")));
    Output::new(json, text).failing(failure)
}
