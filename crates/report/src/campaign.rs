//! What a reader must know of a bundle that is a campaign's final test.

use locarena_base::record::SandboxKind;
use locarena_base::text::count;
use locarena_bundle::Bundle;

pub fn warnings(bundle: &Bundle) -> Vec<String> {
    let Some(test) = &bundle.metadata().campaign else {
        return Vec::new();
    };
    let mut warnings = Vec::new();
    if test.number > 1 {
        warnings.push(format!(
            "some of these held-out rows had decided {} before, so this test was stricter: its alpha is {:.4}. \
             New rows would give it more power.",
            count(test.number - 1, "campaign"),
            bundle.settings().decision.alpha
        ));
    }
    if test.proposer_sandbox == Some(SandboxKind::None) {
        warnings.push(
            "the proposer ran without a sandbox, so it could have read the held-out rows.".into(),
        );
    } else if test.proposer_had_network {
        warnings.push(
            "the proposer could use the network, where public rows and their fixes can be found; \
             read its patch before you trust this result."
                .into(),
        );
    }
    warnings
}
