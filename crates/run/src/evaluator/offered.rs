//! A server's tools in the form that every provider takes.

use serde_json::{Value, json};

use super::submit;
use locarena_base::text;
use locarena_config::Arguments;
use locarena_host::Tool;
use locarena_model::chat::{SUBMIT, function};
use locarena_model::lenient;

/// OpenAI's limits, which are the tightest that we know of.
const MAX_NAME_CHARS: usize = 64;
const MAX_TOOLS: usize = 128;

pub struct Offered {
    /// The server's tools, then `submit`.
    pub specs: Vec<Value>,
    /// Each portable name with the server's own.
    names: Vec<(String, String)>,
}

fn portable(tool: &Tool) -> Value {
    let mut schema = tool.schema.clone();
    schema.retain(|key, _| !matches!(key.as_str(), "$schema" | "$id"));
    let mut schema = Value::Object(schema);
    schema["type"] = "object".into();
    if !schema["properties"].is_object() {
        schema["properties"] = json!({});
    }
    give_arrays_items(&mut schema);
    schema
}

fn give_arrays_items(schema: &mut Value) {
    if schema.get("type").is_some_and(|kind| kind == "array") && schema.get("items").is_none() {
        schema["items"] = json!({});
    }
    match schema {
        Value::Object(fields) => fields.values_mut().for_each(give_arrays_items),
        Value::Array(items) => items.iter_mut().for_each(give_arrays_items),
        _ => {}
    }
}

impl Offered {
    pub fn of(tools: &[Tool]) -> Offered {
        let mut offered = Offered {
            specs: Vec::new(),
            names: Vec::new(),
        };
        for tool in tools {
            let name = offered.free_name(&tool.name);
            // A manifest's prompt or examples may still lead the model to call a hidden tool.
            if !tool.is_hidden {
                let spec = function(&name, &tool.description, portable(tool));
                offered.specs.push(spec);
            }
            offered.names.push((name, tool.name.clone()));
        }
        offered.specs.push(submit::tool());
        offered
    }

    /// A name like `wanted` that providers take, and that no other tool has.
    fn free_name(&self, wanted: &str) -> String {
        let plain = wanted.replace(
            |c: char| !c.is_ascii_alphanumeric() && !matches!(c, '_' | '-'),
            "_",
        );
        let mut name = text::head(&plain, MAX_NAME_CHARS).to_string();
        let mut number = 1;
        while name.is_empty() || name == SUBMIT || self.own_name(&name).is_some() {
            number += 1;
            name = format!("t{number}_{}", text::head(&plain, MAX_NAME_CHARS - 8));
        }
        name
    }

    pub fn submit_only(&self) -> &[Value] {
        &self.specs[self.specs.len() - 1..]
    }

    pub fn own_name(&self, called: &str) -> Option<&str> {
        self.names
            .iter()
            .find(|(portable, _)| portable == called)
            .map(|(_, own)| &**own)
    }

    /// Decodes each argument that came as a string, where the tool takes another type and no string.
    pub fn decode_strings(&self, called: &str, arguments: &mut Arguments) {
        let mut functions = self.specs.iter().map(|spec| &spec["function"]);
        let Some(function) = functions.find(|function| function["name"] == called) else {
            return;
        };
        for (name, given) in arguments {
            let schema = &function["parameters"]["properties"][name];
            if let Some(decoded) = given.as_str().and_then(lenient::value)
                && !takes(schema, given)
                && takes(schema, &decoded)
            {
                *given = decoded;
            }
        }
    }

    pub fn unknown_tool(&self, called: &str) -> String {
        let names: Vec<&str> = self
            .names
            .iter()
            .map(|(portable, _)| &**portable)
            .chain([SUBMIT])
            .collect();
        format!(
            "there is no tool `{}`; {}",
            text::head(called, MAX_NAME_CHARS),
            text::suggest(called, &names)
        )
    }

    /// What the schemas add to every request.
    pub fn tokens(&self) -> u64 {
        text::tokens_in(text::json_bytes(&self.specs))
    }

    /// What a provider would refuse, and can't be mended without changing what the tool means.
    pub fn refusals(&self) -> Vec<String> {
        let mut refusals = Vec::new();
        if self.specs.len() > MAX_TOOLS {
            refusals.push(format!(
                "{} tools are over the usual limit of {MAX_TOOLS}",
                self.specs.len()
            ));
        }
        for spec in &self.specs {
            if let Some(fault) = fault_in(&spec["function"]["parameters"]) {
                refusals.push(format!("{} {fault}", spec["function"]["name"]));
            }
        }
        refusals
    }
}

/// Whether `schema` names the type of `value`.
fn takes(schema: &Value, value: &Value) -> bool {
    let is_its_type = |kind: &Value| match kind.as_str() {
        Some("string") => value.is_string(),
        Some("array") => value.is_array(),
        Some("object") => value.is_object(),
        Some("integer") => value.is_i64(),
        Some("number") => value.is_number(),
        Some("boolean") => value.is_boolean(),
        Some("null") => value.is_null(),
        _ => false,
    };
    let listed = |key: &str| schema[key].as_array().into_iter().flatten();
    let mut choices = listed("anyOf").chain(listed("oneOf"));
    is_its_type(&schema["type"])
        || listed("type").any(is_its_type)
        || choices.any(|choice| takes(choice, value))
}

fn fault_in(schema: &Value) -> Option<String> {
    for key in ["oneOf", "anyOf", "allOf", "enum", "not"] {
        if schema.get(key).is_some() {
            return Some(format!("has `{key}` at the top of its schema"));
        }
    }
    let required = schema["required"].as_array().into_iter().flatten();
    for key in required.filter_map(Value::as_str) {
        if schema["properties"].get(key).is_none() {
            return Some(format!("requires `{key}`, which it doesn't declare"));
        }
    }
    let text = schema.to_string();
    for found in text::pattern!(r#""\$ref":"([^"]*)""#).captures_iter(&text) {
        let reference = &found[1];
        if reference
            .strip_prefix('#')
            .and_then(|at| schema.pointer(at))
            .is_none()
        {
            return Some(format!(
                "refers to `{reference}`, which is not in its schema"
            ));
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_string_is_decoded_only_where_the_tool_takes_none() {
        let properties = json!({
            "query": {"type": "string"},
            "limit": {"type": "integer"},
            "paths": {"anyOf": [{"type": "array"}, {"type": "null"}]},
        });
        let offered = Offered {
            specs: vec![function("search", "", json!({"properties": properties}))],
            names: Vec::new(),
        };
        let given = json!({"query": "7", "limit": "7", "paths": "[\"a\"]"});
        let mut arguments = given.as_object().cloned().unwrap();
        offered.decode_strings("search", &mut arguments);
        assert_eq!(
            json!(arguments),
            json!({"query": "7", "limit": 7, "paths": ["a"]})
        );
    }
}
