//! A server's tools in the form that every provider takes.

use serde_json::{Value, json};

use crate::contestant::Tool;
use crate::support::text;

pub const SUBMIT: &str = "submit";
/// OpenAI's limits, which are the tightest that we know of.
const MAX_NAME_CHARS: usize = 64;
const MAX_TOOLS: usize = 128;

pub struct Offered {
    /// The server's tools, then `submit`.
    pub specs: Vec<Value>,
    /// Each portable name with the server's own.
    names: Vec<(String, String)>,
}

pub fn function(name: &str, description: &str, parameters: Value) -> Value {
    json!({"type": "function", "function": {"name": name, "description": description, "parameters": parameters}})
}

fn submit() -> Value {
    let list = |description| json!({"type": "array", "items": {"type": "string"}, "description": description});
    let properties = json!({
        "files": list("Up to 10 paths from the repository's root, likeliest first."),
        "symbols": list("Up to 10 functions or methods, as path:Class.method, likeliest first."),
    });
    function(
        SUBMIT,
        "Give the final answer.",
        json!({"type": "object", "properties": properties, "required": ["files"]}),
    )
}

fn portable(tool: &Tool) -> Value {
    let mut schema = Value::Object(
        tool.schema
            .iter()
            .filter(|(key, _)| !matches!(key.as_str(), "$schema" | "$id"))
            .map(|(k, v)| (k.clone(), v.clone()))
            .collect(),
    );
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
            let plain = tool.name.replace(
                |c: char| !c.is_ascii_alphanumeric() && !matches!(c, '_' | '-'),
                "_",
            );
            let numbered =
                (2..).map(|number| format!("t{number}_{}", text::head(&plain, MAX_NAME_CHARS - 8)));
            let is_free =
                |name: &String| !matches!(&**name, SUBMIT | "") && offered.own_name(name).is_none();
            let name = std::iter::once(text::head(&plain, MAX_NAME_CHARS).to_string())
                .chain(numbered)
                .find(is_free)
                .unwrap_or_default();
            offered
                .specs
                .push(function(&name, &tool.description, portable(tool)));
            offered.names.push((name, tool.name.clone()));
        }
        offered.specs.push(submit());
        offered
    }

    pub fn own_name(&self, called: &str) -> Option<&str> {
        self.names
            .iter()
            .find(|(portable, _)| portable == called)
            .map(|(_, own)| &**own)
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
        text::tokens_in(json!(self.specs).to_string().len())
    }

    /// What a provider would refuse, and can't be mended without changing what the tool means.
    pub fn refusals(&self) -> Vec<String> {
        let too_many = (self.specs.len() > MAX_TOOLS).then(|| {
            format!(
                "{} tools are over the usual limit of {MAX_TOOLS}",
                self.specs.len()
            )
        });
        let faults = self.specs.iter().filter_map(|spec| {
            let (name, schema) = (&spec["function"]["name"], &spec["function"]["parameters"]);
            let combined = ["oneOf", "anyOf", "allOf", "enum", "not"]
                .iter()
                .find(|key| schema.get(key).is_some());
            let undeclared = || {
                schema["required"]
                    .as_array()?
                    .iter()
                    .filter_map(Value::as_str)
                    .find(|key| schema["properties"].get(key).is_none())
            };
            let text = schema.to_string();
            let mut references = text::pattern!(r#""\$ref":"([^"]*)""#).captures_iter(&text);
            let dangling = references.find(|found| {
                found[1]
                    .strip_prefix('#')
                    .and_then(|at| schema.pointer(at))
                    .is_none()
            });
            combined
                .map(|key| format!("{name} has `{key}` at the top of its schema"))
                .or_else(|| {
                    undeclared()
                        .map(|key| format!("{name} requires `{key}`, which it doesn't declare"))
                })
                .or_else(|| {
                    dangling.map(|found| {
                        format!(
                            "{name} refers to `{}`, which is not in its schema",
                            &found[1]
                        )
                    })
                })
        });
        too_many.into_iter().chain(faults).collect()
    }
}
