//! Tells what one search call can't show, and of servers that it can't judge.

use locarena_bundle::Bundle;

pub fn no_model(bundle: &Bundle) -> Option<String> {
    let metadata = bundle.metadata();
    if metadata.model.is_some() || metadata.servers.is_empty() {
        return None;
    }
    Some(
        "each server got one search call a row, and no model ran. A model that can search again may \
         rank them otherwise; to choose a server for your agent, set [evaluator] to a model or an agent."
            .into(),
    )
}

pub fn warnings(bundle: &Bundle) -> Vec<String> {
    let mut warnings = Vec::new();
    for (name, one_call_flaw) in &bundle.findings.one_call_flaws {
        let remedy = if one_call_flaw.is_declared() {
            "set [evaluator] to a model or an agent"
        } else {
            "check its `retrieve`, or let a model drive it"
        };
        warnings.push(format!("{}; {remedy}.", one_call_flaw.describe(name)));
    }
    warnings
}
