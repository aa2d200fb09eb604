//! Calls that a server left in the text, in the syntax of the model's own chat template.

use serde_json::{Value, json};
use tree_sitter::{Node, Parser};

use super::lenient;
use locarena_base::text::pattern;
use locarena_config::Arguments;

/// More are never made in one step, and each costs a look at the text.
const MAX_CALLS: usize = 64;
const MAX_PYTHON_BYTES: usize = 32 << 10;

/// Each has the form of an entry of `tool_calls`.
pub fn calls_in(text: &str) -> Vec<Value> {
    let syntaxes = [tagged_calls, headed_calls, python_calls, json_calls];
    let mut readings = syntaxes.into_iter().map(|read| read(text));
    readings.find(|calls| !calls.is_empty()).unwrap_or_default()
}

fn call(name: &str, arguments: Value) -> Value {
    json!({"function": {"name": name, "arguments": arguments}})
}

/// The name in each of `header`'s matches, with the text up to the next one.
fn sections<'t>(header: &regex::Regex, text: &'t str) -> Vec<(&'t str, &'t str)> {
    let headers: Vec<_> = header.captures_iter(text).take(MAX_CALLS).collect();
    let mut sections = Vec::new();
    for (at, found) in headers.iter().enumerate() {
        let end = headers
            .get(at + 1)
            .map_or(text.len(), |next| next.get_match().start());
        if let Some(name) = found.iter().skip(1).flatten().next() {
            sections.push((name.as_str(), &text[found.get_match().end()..end]));
        }
    }
    sections
}

/// Qwen's and Llama's `<function=…>`, MiniMax's and DeepSeek's `<invoke>`, and GLM's `<arg_key>`.
///
/// These only look like XML: nothing in them is escaped, and closing tags go missing.
fn tagged_calls(text: &str) -> Vec<Value> {
    let header = pattern!(concat!(
        r#"<function="?([\w.-]+)"?>"#,
        r#"|<[^<>/\s]*(?:invoke|function) name="([\w.-]+)"\s*>"#,
        r"|<tool_call>\s*([\w.-]+)\s*(?:<arg_key>|</tool_call>)",
    ));
    let parameter = pattern!(concat!(
        r#"<parameter="?([\w.-]+)"?>"#,
        r#"|<[^<>/\s]*parameter name="([\w.-]+)"[^<>]*>"#,
        r"|([\w.-]+)\s*</arg_key>\s*<arg_value>",
    ));
    let closing = pattern!(r"</[^<>\s]*(?:parameter|arg_value|function|invoke|tool_call)>");
    let mut calls = Vec::new();
    for (name, body) in sections(header, text) {
        if body.trim_start().starts_with('{') {
            calls.push(call(name, first_object(body)));
            continue;
        }
        let parameters = sections(parameter, body);
        // The reply was cut off in the middle of a value.
        if parameters
            .last()
            .is_some_and(|(_, rest)| !closing.is_match(rest))
        {
            continue;
        }
        let mut arguments = Arguments::new();
        for (key, rest) in parameters {
            let value = closing.split(rest).next().unwrap_or_default();
            arguments.insert(key.into(), value.trim_matches(['\r', '\n']).into());
        }
        calls.push(call(name, arguments.into()));
    }
    calls
}

/// A header that names the tool, and then JSON: gpt-oss, Mistral, DeepSeek, Kimi and Gemma.
fn headed_calls(text: &str) -> Vec<Value> {
    let header = pattern!(concat!(
        r"(?:\bto=functions\.|commentary to=)(?:functions\.)?([\w-]+)",
        r"|\[TOOL_CALLS\]\s*([\w-]+)",
        r"|<｜tool▁call▁begin｜>(?:function<｜tool▁sep｜>)?([\w-]+)",
        r"|<\|tool_call_begin\|>\s*(?:functions\.)?([\w-]+)",
        r"|<\|tool_call>call:([\w-]+)",
    ));
    let mut calls = Vec::new();
    for (name, body) in sections(header, text) {
        // Gemma has a token for the quote, so a string may hold real quotes.
        let gemma_string = pattern!(r#"(?s)<\|"\|>(.*?)<\|"\|>"#);
        let body = gemma_string.replace_all(body, |found: &regex::Captures<'_>| {
            json!(found[1]).to_string()
        });
        calls.push(call(name, first_object(&body)));
    }
    calls
}

/// If there is none, the text itself, so that the model hears what is wrong with it.
fn first_object(text: &str) -> Value {
    let object = text
        .find('{')
        .and_then(|start| lenient::leading_object(&text[start..]));
    object.map_or_else(|| text.into(), |(object, _)| object)
}

/// Objects with a name and arguments, whatever tags or lists surround them: Hermes, Mistral, Llama and Granite.
fn json_calls(text: &str) -> Vec<Value> {
    let as_call = |object: &Value| {
        let field = |names: &[&str]| names.iter().find_map(|name| object.get(name));
        let name = field(&["name", "tool_name", "tool"])?.as_str()?;
        let arguments = field(&["arguments", "parameters", "args"])?;
        Some(call(name, arguments.clone()))
    };
    let objects = lenient::objects(text);
    let calls = objects
        .iter()
        .filter_map(|(object, _)| lenient::find(object, &as_call));
    calls.take(MAX_CALLS).collect()
}

/// `[search(query="x")]`, as Llama, Gemma and LFM write it. Code that is merely quoted in prose is no call.
fn python_calls(text: &str) -> Vec<Value> {
    let marked = pattern!(
        r"(?s)(?:<\|python_tag\|>|<\|python_start\|>|<\|tool_call_start\|>|```tool_code|<tool_call>)(.*?)(?:<\||```|</tool_call>|$)"
    );
    let code = marked.captures(text).and_then(|found| found.get(1));
    let code = code.map_or(text, |code| code.as_str()).trim();
    if code.len() > MAX_PYTHON_BYTES || !pattern!(r"^\[?\s*[\w.]+\(").is_match(code) {
        return Vec::new();
    }
    parsed_python_calls(code).unwrap_or_default()
}

fn children(node: Node<'_>) -> Vec<Node<'_>> {
    node.named_children(&mut node.walk()).collect()
}

fn parsed_python_calls(code: &str) -> Option<Vec<Value>> {
    let mut parser = Parser::new();
    parser
        .set_language(&tree_sitter_python::LANGUAGE.into())
        .ok()?;
    let tree = parser.parse(code, None)?;
    if tree.root_node().has_error() {
        return None;
    }
    let source = |node: Node<'_>| &code[node.byte_range()];
    let mut calls = Vec::new();
    let mut pending = vec![tree.root_node()];
    while let Some(node) = pending.pop() {
        if matches!(node.kind(), "module" | "expression_statement" | "list") {
            pending.extend(children(node).into_iter().rev());
            continue;
        }
        let function = source(node.child_by_field_name("function")?);
        let given = children(node.child_by_field_name("arguments")?);
        if function == "print" {
            pending.extend(given);
            continue;
        }
        let mut arguments = Arguments::new();
        for argument in given {
            let key = source(argument.child_by_field_name("name")?);
            let value = lenient::value(source(argument.child_by_field_name("value")?))?;
            arguments.insert(key.into(), value);
        }
        let name = function.trim_end_matches(".call").rsplit('.').next()?;
        calls.push(call(name, arguments.into()));
    }
    Some(calls)
}
