//! Every way a command can end, and the exit code that goes with it.

use std::fmt;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    CheckFailed = 1,
    BadInput = 2,
    Incomplete = 3,
    Interrupted = 130,
}

/// An error that knows its exit code. Any other error counts as bad input.
#[derive(Debug)]
pub struct Failure {
    exit: Exit,
    message: String,
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Failure {}

impl Exit {
    pub fn because(self, message: impl Into<String>) -> anyhow::Error {
        Failure {
            exit: self,
            message: message.into(),
        }
        .into()
    }

    pub fn of(error: &anyhow::Error) -> Exit {
        Exit::known(error).unwrap_or(Exit::BadInput)
    }

    pub fn known(error: &anyhow::Error) -> Option<Exit> {
        error.downcast_ref::<Failure>().map(|failure| failure.exit)
    }

    /// Gives `error` this code, unless it already has one.
    pub fn unless_known(self, error: anyhow::Error) -> anyhow::Error {
        if error.is::<Failure>() {
            error
        } else {
            self.because(format!("{error:#}"))
        }
    }
}
