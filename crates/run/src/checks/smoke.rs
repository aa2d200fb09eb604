//! What a smoke test's one row must show.

use anyhow::{Result, ensure};

use locarena_base::record::{Cause, Outcome};
use locarena_bundle::Bundle;

pub fn servers_ran(bundle: &Bundle) -> Result<String> {
    for standing in &bundle.findings.standings {
        ensure!(
            standing.server_failures() == 0,
            "{}'s server failed; run `locarena doctor` to find out why",
            standing.name
        );
    }
    Ok("none failed".into())
}

pub fn requests_fit(bundle: &Bundle) -> Result<String> {
    for standing in &bundle.findings.standings {
        ensure!(
            standing.usage.requests > 0 || !standing.causes.contains_key(&Cause::ContextLimit),
            "no request for {} fits the model's context window; raise the window, offer fewer \
             `tools`, or lower `max_output_tokens`",
            standing.name
        );
    }
    Ok("the first requests fit".into())
}

pub fn someone_answered(bundle: &Bundle) -> Result<String> {
    let mut cells = bundle.record.cells.iter();
    ensure!(
        cells.any(|cell| cell.outcome != Outcome::NoAnswer),
        "no cell ended with an answer; the warnings say why"
    );
    Ok("there is one".into())
}
