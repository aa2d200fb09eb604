//! Tells of servers that one search call can't judge.

use crate::bundle::Bundle;

pub fn warnings(bundle: &Bundle) -> Vec<String> {
    let mut warnings = Vec::new();
    for (name, misfit) in &bundle.findings.misfits {
        let remedy = if misfit.is_declared() {
            "set [evaluator] to a model or an agent"
        } else {
            "check its `retrieve`, or let a model drive it"
        };
        warnings.push(format!("{}; {remedy}.", misfit.describe(name)));
    }
    warnings
}
