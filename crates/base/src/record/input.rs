//! What a model's input was made of.

use serde::{Deserialize, Serialize};

/// The bytes of text in one request.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct RequestBytes {
    pub tool_definitions: usize,
    pub prompt: usize,
    pub hooks: usize,
    /// The model's own earlier replies.
    pub output: usize,
    pub replies: usize,
}

/// They stand in the order of a request, whose start is what a provider caches.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PartKind {
    ToolDefinitions,
    /// The system prompt, instructions, worked examples and the report.
    Prompt,
    Hooks,
    Output,
    Replies,
    /// The input of requests that an earlier release made.
    Unrecorded,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Part {
    pub part: PartKind,
    /// Whose replies they are.
    pub tool: Option<String>,
}

/// A part's tokens in all the requests of a cell, so counted once for each step that repeated it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct InputPart {
    #[serde(flatten)]
    pub part: Part,
    pub tokens: u64,
    pub cached_tokens: u64,
}

impl From<PartKind> for Part {
    fn from(part: PartKind) -> Part {
        Part { part, tool: None }
    }
}
