//! What two results must share to be ranked together, and to be of the same contestant.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value, json};

use crate::bundle::{Bundle, Freshness};
use crate::config::{Contestant, Evaluator, StableSettings};
use crate::support::text::{head, pattern};
use crate::support::{digest, paths};

/// These change how a model is reached and paid, but not what it does. The prompt has a digest of its own.
/// Every other key counts, so that a new one keeps runs apart until it is listed here.
const FREE_MODEL_KEYS: &[&str] = &[
    "use",
    "name",
    "description",
    "base_url",
    "api_key_env",
    "price",
    "faults",
    "max_retries",
    "request_timeout_s",
    "requests_per_minute",
    "tokens_per_minute",
    "output_cap_field",
    "prompt",
    "prompt_file",
    "examples",
];

/// All that a bundle's scores depend on besides its contestants, each under the name that a title gives it.
pub type Terms = BTreeMap<String, Value>;

pub fn of(bundle: &Bundle) -> Terms {
    let metadata = bundle.metadata();
    let mut rows: Vec<_> = metadata
        .rows
        .iter()
        .map(|row| (&row.id, &row.commit))
        .collect();
    rows.sort();
    let rows = digest::of_value(&(&metadata.dataset.digest, rows));

    let mut terms = Terms::new();
    terms.insert("rows".into(), json!(head(&rows, 12)));
    terms.insert("scoring".into(), json!(metadata.scoring_version));
    terms.insert("objective".into(), json!(bundle.settings().objective));
    if let Some(history) = bundle.record.round.json["repos"].get("history") {
        terms.insert("history".into(), history.clone());
    }
    if metadata.model.is_none() {
        return terms;
    }
    let prompt = metadata.provenance.prompt_sha256.as_deref();
    terms.insert(
        "prompt".into(),
        json!(prompt.map(|prompt| head(prompt, 12))),
    );
    // Imported answers take `efficiency` out of everyone's objective.
    let has_imports = metadata.freshness == Freshness::Imported;
    terms.insert("imported".into(), json!(has_imports));
    if let Value::Object(settings) = stable::<Evaluator>(&bundle.record.round.json["evaluator"]) {
        for (key, value) in settings {
            if !FREE_MODEL_KEYS.contains(&key.as_str()) {
                terms.insert(key, value);
            }
        }
    }
    if let Some(agent) = &metadata.agent {
        // A title can't hold the whole table.
        let settings = digest::of_value(&terms.get("agent"));
        terms.insert(
            "agent".into(),
            json!(format!("{} {}", agent.label(), head(&settings, 12))),
        );
    }
    terms
}

/// Settings in the form that is the same for the bundles of every release.
fn stable<T: StableSettings>(settings: &Value) -> Value {
    match T::deserialize(settings) {
        Ok(known) => known.stable_json(),
        Err(_) => settings.clone(),
    }
}

/// Results with the same identity are one entry of a ranking.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Identity {
    name: String,
    companions: Vec<String>,
    /// A digest, where the user gave no name that could tell two servers apart.
    unnamed: Option<String>,
}

impl Identity {
    /// Of a bundle's contestants, in their order.
    pub fn all_in(bundle: &Bundle) -> Vec<Identity> {
        let round = &bundle.record.round.json;
        let others = round["contestants"].as_array().into_iter().flatten();
        [&round["incumbent"], &round["challenger"]]
            .into_iter()
            .chain(others)
            .filter(|settings| settings.is_object())
            .map(|settings| Identity::of(settings, bundle))
            .collect()
    }

    fn of(settings: &Value, bundle: &Bundle) -> Identity {
        let name = settings["name"].as_str().unwrap_or_default();
        let mut companions = Vec::<String>::deserialize(&settings["with"]).unwrap_or_default();
        companions.sort();
        let preset = settings["use"].as_str().unwrap_or_default();
        let unnamed = if pattern!("^(incumbent|challenger|contestant-[0-9]+)$").is_match(name) {
            let digests = &bundle.metadata().provenance.contestant_sha256;
            digests.get(name).cloned()
        } else if paths::stem(preset).eq_ignore_ascii_case(name) {
            // A later build of a preset's server replaces an earlier one, but other settings don't.
            let known = Contestant::deserialize(settings).ok();
            known.map(|contestant| contestant.stable_digest(&["with"]))
        } else {
            None
        };
        Identity {
            name: name.to_string(),
            companions,
            unnamed,
        }
    }

    pub fn label(&self) -> String {
        if self.companions.is_empty() {
            return self.name.clone();
        }
        format!("{} with {}", self.name, self.companions.join(", "))
    }
}
