//! A tool's reply, with its text and structured content as one text.

use rmcp::model::{CallToolResult, ContentBlock};
use serde_json::{Value, json};

#[derive(Debug, Default)]
pub struct ToolReply {
    pub text: String,
    pub is_error: bool,
    pub server_died: bool,
    /// The reply's parts as JSON, for `capture`.
    values: Vec<Value>,
}

impl ToolReply {
    pub fn error(message: impl ToString) -> ToolReply {
        ToolReply {
            text: message.to_string(),
            is_error: true,
            ..ToolReply::default()
        }
    }

    pub(super) fn died() -> ToolReply {
        ToolReply {
            server_died: true,
            ..ToolReply::error("the server died")
        }
    }

    pub(super) fn of(result: CallToolResult) -> ToolReply {
        let mut parts: Vec<String> = result.content.into_iter().map(text_of).collect();
        let mut values: Vec<Value> = parts
            .iter()
            .map(|part| serde_json::from_str(part).unwrap_or_else(|_| part.as_str().into()))
            .collect();
        if let Some(structured) = result.structured_content {
            if !repeats_the_text(&structured, &parts, &values) {
                parts.push(structured.to_string());
            }
            values.insert(0, structured);
        }
        ToolReply {
            text: parts.join("\n"),
            is_error: result.is_error == Some(true),
            server_died: false,
            values,
        }
    }

    pub(super) fn pick(&self, pointer: &str) -> Option<Value> {
        self.values
            .iter()
            .find_map(|value| value.pointer(pointer))
            .filter(|value| !value.is_null())
            .cloned()
    }
}

/// SDKs repeat the text as structured content, alone or under one key. Nobody should pay for it twice.
fn repeats_the_text(structured: &Value, parts: &[String], parsed_parts: &[Value]) -> bool {
    let is_repeat = |value: &Value| {
        parsed_parts.contains(value)
            || value.as_array().is_some_and(|items| items == parsed_parts)
            || parts.iter().any(|part| value.as_str() == Some(part))
    };
    if is_repeat(structured) {
        return true;
    }
    match structured.as_object() {
        Some(fields) if fields.len() == 1 => fields.values().any(is_repeat),
        _ => false,
    }
}

fn text_of(block: ContentBlock) -> String {
    if let ContentBlock::Text(content) = block {
        return content.text;
    }
    let block = json!(block);
    let texts: Vec<&str> = ["/uri", "/resource/uri", "/resource/text"]
        .iter()
        .filter_map(|pointer| block.pointer(pointer)?.as_str())
        .collect();
    if texts.is_empty() {
        format!("[{} left out]", block["type"].as_str().unwrap_or("content"))
    } else {
        texts.join("\n")
    }
}
