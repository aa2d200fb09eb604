//! `{name}` placeholders. They are filled in one pass, so a value is never searched for more of them.

use std::collections::BTreeMap;

use serde_json::Value;

use super::Arguments;
use crate::support::text;

/// The placeholders that every contestant may use.
pub const BUILT_IN: [&str; 6] = [
    "repo",
    "scratch",
    "port",
    "locarena",
    "manifest_dir",
    "downloads",
];

fn placeholder() -> &'static regex::Regex {
    text::pattern!(r"\{\{([A-Za-z_][A-Za-z0-9_]*)\}\}|\$?\{([A-Za-z_][A-Za-z0-9_]*)\}")
}

/// The names that `template` needs. `{{name}}` is a literal `{name}`, and a script's `${name}` is its own.
pub fn names_in(template: &str) -> impl Iterator<Item = &str> {
    let found = placeholder()
        .captures_iter(template)
        .filter(|found| !found[0].starts_with('$'));
    found.filter_map(|found| Some(found.get(2)?.as_str()))
}

#[derive(Debug, Clone, Default)]
pub struct Variables(BTreeMap<String, Value>);

impl Variables {
    pub fn set(&mut self, name: &str, value: impl Into<Value>) {
        self.0.insert(name.to_string(), value.into());
    }

    pub fn fill(&self, template: &str) -> String {
        let value_of = |found: &regex::Captures<'_>| {
            let known = found
                .get(2)
                .filter(|_| !found[0].starts_with('$'))
                .and_then(|n| self.0.get(n.as_str()));
            match (found.get(1), known) {
                (Some(escaped), _) => format!("{{{}}}", escaped.as_str()),
                (_, Some(Value::String(text))) => text.clone(),
                (_, Some(other)) => other.to_string(),
                (_, None) => found[0].to_string(),
            }
        };
        placeholder().replace_all(template, value_of).into_owned()
    }

    pub fn fill_arguments(&self, arguments: &Arguments) -> Arguments {
        arguments
            .iter()
            .map(|(name, value)| (name.clone(), self.fill_value(value)))
            .collect()
    }

    fn fill_value(&self, value: &Value) -> Value {
        match value {
            Value::String(template) => {
                // A placeholder that stands alone keeps its type: a captured number stays a number.
                let alone = template
                    .strip_prefix('{')
                    .and_then(|rest| self.0.get(rest.strip_suffix('}')?));
                alone.cloned().unwrap_or_else(|| self.fill(template).into())
            }
            Value::Array(items) => items.iter().map(|item| self.fill_value(item)).collect(),
            Value::Object(fields) => self.fill_arguments(fields).into(),
            other => other.clone(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn a_value_is_never_filled_again() {
        let mut variables = Variables::default();
        variables.set("issue", "see {repo}");
        variables.set("repo", "/r");
        assert_eq!(
            variables.fill("{issue} in {repo}, {{repo}} ${repo}"),
            "see {repo} in /r, {repo} ${repo}"
        );
    }

    #[test]
    fn a_lone_placeholder_keeps_its_type() {
        let mut variables = Variables::default();
        variables.set("id", 7);
        assert_eq!(
            variables.fill_value(&json!({"a": ["{id}", "#{id}"]})),
            json!({"a": [7, "#7"]})
        );
    }
}
