//! Tells of contestants that were tuned on the repositories that they are judged on.

use serde::Deserialize;

use locarena_bundle::{Bundle, Entrant};
use locarena_config::Presets;

pub fn labels(bundle: &Bundle) -> Vec<String> {
    let all_rows = bundle.metadata().rows.len();
    let mut labels = Vec::new();
    for (name, rows) in known_rows(bundle) {
        let some = if rows < all_rows { "some of " } else { "" };
        labels.push(format!("{name} was tuned on {some}these repositories"));
    }
    labels
}

pub fn warnings(bundle: &Bundle) -> Vec<String> {
    let all_rows = bundle.metadata().rows.len();
    let mut warnings = Vec::new();
    for (name, rows) in known_rows(bundle) {
        let which = if rows == all_rows {
            "all these rows".to_string()
        } else {
            format!("{rows} of these {all_rows} rows")
        };
        warnings.push(format!(
            "{name} was tuned on the repositories of {which}, so it may do worse on other code; \
             try it on rows of your own."
        ));
    }
    warnings
}

/// Each contestant that was tuned on the repository of any row, and on how many rows' that is.
fn known_rows(bundle: &Bundle) -> Vec<(&str, usize)> {
    let mut counts = Vec::new();
    for entrant in bundle.settings().entrants() {
        let mut repositories = tuned_on(entrant);
        for companion in &entrant.with {
            repositories.extend(companion_tuned_on(bundle, companion));
        }
        let is_known = |repo: &str| {
            let mut known = repositories.iter();
            known.any(|known| known.eq_ignore_ascii_case(repo))
        };
        let rows = bundle.metadata().rows.iter();
        let known = rows.filter(|row| is_known(&row.repo)).count();
        if known > 0 {
            counts.push((entrant.name.as_str(), known));
        }
    }
    counts
}

/// A bundle from before `tuned_on` was recorded goes by what its preset says today.
fn tuned_on(entrant: &Entrant) -> Vec<String> {
    let by_preset = || preset_tuned_on(entrant.preset.as_deref()?);
    let recorded = entrant.tuned_on.clone();
    recorded.or_else(by_preset).unwrap_or_default()
}

/// `with` names another contestant, or else a preset.
fn companion_tuned_on(bundle: &Bundle, name: &str) -> Vec<String> {
    let mut entrants = bundle.settings().entrants();
    match entrants.find(|entrant| entrant.name == name) {
        Some(entrant) => tuned_on(entrant),
        None => preset_tuned_on(name).unwrap_or_default(),
    }
}

fn preset_tuned_on(name: &str) -> Option<Vec<String>> {
    let mut preset = Presets::Servers.get(name).ok()?;
    Vec::deserialize(preset.remove("tuned_on")?).ok()
}
