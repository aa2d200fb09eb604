//! Compares a stored file with the one that its record gives.

use serde_json::{Map, Value};

use locarena_base::text;

const TOLERANCE: f64 = 1e-9;
/// These hold sentences, which a later release may word otherwise.
const WORDED_FIELDS: [&str; 3] = ["reason", "verdict", "warnings"];

pub fn is_close(a: Option<f64>, b: Option<f64>) -> bool {
    match (a, b) {
        (Some(a), Some(b)) => (a - b).abs() <= TOLERANCE * a.abs().max(1.0),
        _ => a == b,
    }
}

/// A JSON pointer to the first place where they differ, and how.
pub fn first_difference(found: &Value, due: &Value) -> Option<String> {
    match (found, due) {
        (Value::Object(found), Value::Object(due)) => in_objects(found, due),
        (Value::Array(found), Value::Array(due)) if found.len() == due.len() => {
            let mut pairs = found.iter().zip(due).enumerate();
            pairs.find_map(|(at, (found, due))| {
                Some(format!("/{at}{}", first_difference(found, due)?))
            })
        }
        (Value::Number(found), Value::Number(due)) if is_close(found.as_f64(), due.as_f64()) => {
            None
        }
        _ if found == due => None,
        _ => Some(format!(
            " is {}, but recomputes to {}",
            text::head(&found.to_string(), 60),
            text::head(&due.to_string(), 60)
        )),
    }
}

fn in_objects(found: &Map<String, Value>, due: &Map<String, Value>) -> Option<String> {
    for (key, due) in due {
        let Some(found) = found.get(key) else {
            return Some(format!("/{key} is missing"));
        };
        if is_wording(key, found, due) {
            continue;
        }
        if let Some(inner) = first_difference(found, due) {
            return Some(format!("/{key}{inner}"));
        }
    }
    if found.len() == due.len() {
        return None;
    }
    let extra = found.keys().find(|key| !due.contains_key(*key))?;
    Some(format!("/{extra} doesn't belong"))
}

fn is_wording(key: &str, found: &Value, due: &Value) -> bool {
    if !WORDED_FIELDS.contains(&key) || !(found.is_string() || found.is_array()) {
        return false;
    }
    // A contestant may be named `reason`, and its decision, a single word, is no wording.
    due.as_str()
        .is_none_or(|text| text.is_empty() || text.contains(' '))
}
