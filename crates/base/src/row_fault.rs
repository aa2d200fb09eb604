//! Errors that belong to one row, or may. Any layer can raise them, and the runner acts on them.

/// A lasting reason why a row can't be run. Only `reason` goes into the bundle.
#[derive(Debug, thiserror::Error)]
#[error("{reason}{detail}")]
pub struct Unavailable {
    pub reason: String,
    detail: String,
}

impl Unavailable {
    pub fn new(reason: impl Into<String>, detail: impl ToString) -> Self {
        let detail = match super::text::first_line(&detail.to_string()) {
            "" => String::new(),
            line => format!(" ({line})"),
        };
        Unavailable {
            reason: reason.into(),
            detail,
        }
    }
}

/// A refusal whose owner can't be told: the run stops as incomplete, and the user is shown how to leave the row out.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct MayBeTheRow(pub String);

/// An agent's program failed, which is no contestant's loss. Its cell is tried again.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct AgentFailure(pub String);
