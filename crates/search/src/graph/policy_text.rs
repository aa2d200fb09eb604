//! Writes fitted weights as a policy file, laid out like the built-in one.

use anyhow::Result;
use toml_edit::{DocumentMut, Item, Table, Value};

use super::policy::BUILT_IN;
use super::signals;

/// The signals that stand under one comment in the built-in policy.
pub struct SignalGroup {
    pub title: String,
    pub signals: Vec<String>,
}

fn built_in_weights() -> Table {
    let policy: DocumentMut = BUILT_IN.parse().expect("the built-in policy is TOML");
    policy["weights"].as_table().cloned().unwrap_or_default()
}

pub fn signal_groups() -> Vec<SignalGroup> {
    let mut groups: Vec<SignalGroup> = Vec::new();
    let weights = built_in_weights();
    for (name, _) in &weights {
        let above = weights
            .key(name)
            .and_then(|key| key.leaf_decor().prefix()?.as_str());
        if let Some(title) = above.and_then(|comment| comment.trim().strip_prefix("# ")) {
            groups.push(SignalGroup {
                title: title.into(),
                signals: Vec::new(),
            });
        }
        if let Some(group) = groups.last_mut() {
            group.signals.push(name.into());
        }
    }
    groups
}

/// `weights` are in the order of the signals. The other keys of the `earlier` file stay.
pub fn policy_text(heading: &str, weights: &[f64], earlier: &str) -> Result<String> {
    let mut table = built_in_weights();
    for (name, weight) in signals::names().into_iter().zip(weights) {
        if let Some(value) = table[name].as_value_mut() {
            let comment = value.decor().clone();
            *value = format!("{weight:.2}").parse::<Value>()?;
            *value.decor_mut() = comment;
        }
    }
    let mut policy: DocumentMut = earlier.parse()?;
    policy
        .iter_mut()
        .for_each(|(mut key, _)| key.leaf_decor_mut().clear());
    policy.insert("weights", Item::Table(table));
    Ok(format!("# {heading}\n{policy}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_signal_has_a_group_and_gets_its_weight() {
        let names = signals::names();
        let grouped = signal_groups().into_iter().flat_map(|group| group.signals);
        assert_eq!(grouped.count(), names.len());

        let weights: Vec<f64> = (0..names.len()).map(|at| at as f64 - 3.0).collect();
        let text = policy_text("Fitted", &weights, "sure_above = 0.9\nweights.body = 7").unwrap();
        let policy: toml::Table = text.parse().unwrap();
        assert_eq!(policy["sure_above"].as_float(), Some(0.9));
        for (name, weight) in names.iter().zip(weights) {
            assert_eq!(policy["weights"][*name].as_float(), Some(weight));
        }
    }
}
