//! Errors that belong to one row, or may. Any layer can raise them, and the runner acts on them.

use std::fmt;

/// A lasting reason why a row can't be run. Only `reason` goes into the bundle.
#[derive(Debug)]
pub struct Unavailable {
    pub reason: String,
    detail: String,
}

impl Unavailable {
    pub fn new(reason: impl Into<String>, detail: impl ToString) -> Self {
        Unavailable {
            reason: reason.into(),
            detail: detail.to_string(),
        }
    }
}

impl fmt::Display for Unavailable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match super::text::first_line(&self.detail) {
            "" => f.write_str(&self.reason),
            detail => write!(f, "{} ({detail})", self.reason),
        }
    }
}

impl std::error::Error for Unavailable {}

/// A refusal whose owner can't be told: the run stops as incomplete, and the user is shown how to leave the row out.
#[derive(Debug)]
pub struct MayBeTheRow(pub String);

impl fmt::Display for MayBeTheRow {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for MayBeTheRow {}

/// An agent's program failed, which is no contestant's loss. Its cell is tried again.
#[derive(Debug)]
pub struct Mishap(pub String);

impl fmt::Display for Mishap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Mishap {}
