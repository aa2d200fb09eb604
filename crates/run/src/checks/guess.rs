//! Guesses a server's `retrieve` and `setup` calls from the names and schemas of its tools.

use serde_json::{Value, json};

use locarena_base::text::pattern;
use locarena_config::{Arguments, SearchCall};
use locarena_host::Tool;

/// Only tools that sound like a search are ever tried, since the others may change things.
pub fn propose_search(tools: &[Tool]) -> Option<SearchCall> {
    let (tool, arguments) = tools
        .iter()
        .filter(|tool| is_search_tool(tool))
        .filter_map(|tool| Some((tool, search_arguments(tool)?)))
        .min_by_key(|(tool, arguments)| Drawbacks::of(tool, arguments))?;
    let max_length = arguments
        .keys()
        .find_map(|name| tool.schema.get("properties")?[name]["maxLength"].as_u64());
    Some(SearchCall {
        tool: tool.name.clone(),
        arguments,
        max_query_chars: max_length.map(|length| length as usize),
        pattern: None,
        ranked: None,
    })
}

/// A tool that must be told to index the folder first.
pub fn propose_setup(tools: &[Tool]) -> Option<(&str, Arguments)> {
    let indexer = pattern!("(?i)^(index|set_project|activate_project)|(build|create)_index");
    for tool in tools {
        if indexer.is_match(&tool.name)
            && let Some(arguments) = guess_arguments(tool, None)
            && arguments.values().any(|value| value == "{repo}")
        {
            return Some((&tool.name, arguments));
        }
    }
    None
}

/// What speaks against a call as the one search. The fields are compared in order; the least wins.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Drawbacks {
    is_not_named_a_search: bool,
    lacks_the_whole_issue: bool,
    arguments: usize,
}

impl Drawbacks {
    fn of(tool: &Tool, arguments: &Arguments) -> Drawbacks {
        Drawbacks {
            is_not_named_a_search: !sounds_like_a_search(&tool.name),
            lacks_the_whole_issue: !arguments.values().any(|value| value == "{issue}"),
            arguments: arguments.len(),
        }
    }
}

fn sounds_like_a_search(text: &str) -> bool {
    pattern!("(?i)search|find|explore|resolve|query|retriev|locate|lookup|grep|context|ask")
        .is_match(text)
}

fn is_search_tool(tool: &Tool) -> bool {
    if pattern!("(?i)replace|write|edit|delete|remove|create|update|exec").is_match(&tool.name) {
        return false;
    }
    sounds_like_a_search(&tool.name) || sounds_like_a_search(&tool.description)
}

/// None if no parameter takes a query. Of several that do, a required one is preferred.
fn search_arguments(tool: &Tool) -> Option<Arguments> {
    let parameters = tool.schema.get("properties")?.as_object()?;
    let query = parameters
        .keys()
        .filter(|name| is_query_parameter(name))
        .min_by_key(|name| !is_required(tool, name))?;
    guess_arguments(tool, Some(query))
}

/// Arguments for a tool's required parameters and for `query`; none if one can't be guessed.
fn guess_arguments(tool: &Tool, query: Option<&str>) -> Option<Arguments> {
    let parameters = tool.schema.get("properties")?.as_object()?;
    let mut arguments = Arguments::new();
    for (name, schema) in parameters {
        if query == Some(name.as_str()) {
            arguments.insert(name.clone(), query_value(name, schema));
        } else if is_required(tool, name) {
            arguments.insert(name.clone(), required_value(name, schema)?);
        }
    }
    Some(arguments)
}

fn is_required(tool: &Tool, parameter: &str) -> bool {
    let required = tool.schema.get("required").and_then(Value::as_array);
    required.is_some_and(|names| names.iter().any(|name| name == parameter))
}

fn is_query_parameter(name: &str) -> bool {
    let query = pattern!(
        r"(?i)^(q|.*quer(y|ies)|question|issue|task|prompt|text|search.*|keywords?|terms?|pattern|regex)$"
    );
    query.is_match(name)
}

fn is_folder_parameter(name: &str) -> bool {
    let folder = pattern!(
        r"(?i)^(\w*_)?(path|dir|directory|folder|root|repo|repository|project|workspace|cwd)(_?(path|dir|root))?$"
    );
    folder.is_match(name) && !name.contains("file")
}

fn query_value(name: &str, schema: &Value) -> Value {
    if schema["type"] == "array" {
        json!(["{title}"])
    } else if pattern!("(?i)regex").is_match(name) {
        json!("{identifiers_regex}")
    } else if pattern!("(?i)keyword|term").is_match(name) {
        json!("{identifiers}")
    } else if pattern!("(?i)pattern").is_match(name) {
        json!("{title}")
    } else {
        json!("{issue}")
    }
}

fn required_value(name: &str, schema: &Value) -> Option<Value> {
    if is_folder_parameter(name) {
        return Some(json!("{repo}"));
    }
    if let Some(default) = schema.get("default") {
        return Some(default.clone());
    }
    if let Some(first_choice) = schema["enum"].get(0) {
        return Some(first_choice.clone());
    }
    if schema["type"] == "integer" {
        return Some(json!(10));
    }
    None
}
