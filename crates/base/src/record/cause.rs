//! How a cell ended.

use serde::{Deserialize, Serialize};
use strum::Display;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Answered,
    NoAnswer,
    ServerFailed,
}

/// Why a cell has no answer. They stand in the order of their names, which is how reports list them.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Cause {
    /// Every call that reached the server failed.
    AllCallsFailed,
    /// The conversation outgrew the model's window.
    ContextLimit,
    /// A file of answers has none for this row.
    NoPrediction,
    /// There was neither a model nor a server to ask.
    NoTools,
    /// An agent ended by itself, and gave no answer.
    NotSubmitted,
    /// The model's last reply was cut off at `max_output_tokens`.
    OutputLimit,
    PrepareFailed,
    PrepareTimeout,
    ServerDied,
    SetupFailed,
    /// The server ended before its handshake.
    StartExited,
    StartFailed,
    StartTimeout,
    StepLimit,
    TokenLimit,
    ToolListFailed,
}

impl Cause {
    pub fn outcome(self) -> Outcome {
        match self {
            Cause::ContextLimit
            | Cause::NoPrediction
            | Cause::NoTools
            | Cause::NotSubmitted
            | Cause::OutputLimit
            | Cause::StepLimit
            | Cause::TokenLimit => Outcome::NoAnswer,
            Cause::AllCallsFailed
            | Cause::PrepareFailed
            | Cause::PrepareTimeout
            | Cause::ServerDied
            | Cause::SetupFailed
            | Cause::StartExited
            | Cause::StartFailed
            | Cause::StartTimeout
            | Cause::ToolListFailed => Outcome::ServerFailed,
        }
    }
}
