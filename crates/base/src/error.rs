//! Every way a command can fail, and the exit code that goes with it.
//!
//! An error gets its code where it is made, by [`refuse!`], [`require!`], [`OrRefuse`] or [`Exit::because`].
//! An error of the system is judged by its kind. Anything else was not foreseen, and is a fault of ours.

use std::fmt;
use std::io::{self, ErrorKind};

use anyhow::Result;
use rustix::io::Errno;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    CheckFailed = 1,
    BadInput = 2,
    Incomplete = 3,
    Unforeseen = 4,
    Interrupted = 130,
}

/// An error that knows its exit code.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
struct Failure {
    exit: Exit,
    message: String,
}

impl Exit {
    pub fn because(self, message: impl Into<String>) -> anyhow::Error {
        let message = message.into();
        Failure {
            exit: self,
            message,
        }
        .into()
    }

    pub fn of(error: &anyhow::Error) -> Exit {
        if let Some(exit) = Exit::stated(error) {
            return exit;
        }
        if error.is::<super::row_fault::MayBeTheRow>() {
            return Exit::Incomplete;
        }
        match error.downcast_ref::<io::Error>() {
            Some(error) if is_shortage(error) => Exit::Incomplete,
            Some(error) if is_wrong_path(error) => Exit::BadInput,
            _ => Exit::Unforeseen,
        }
    }

    /// The code that `error` was given, if it was given one.
    pub fn stated(error: &anyhow::Error) -> Option<Exit> {
        error.downcast_ref::<Failure>().map(|failure| failure.exit)
    }

    /// Gives `error` this code, unless it already has one.
    pub fn unless_stated(self, error: anyhow::Error) -> anyhow::Error {
        if error.is::<Failure>() {
            return error;
        }
        self.because(format!("{error:#}"))
    }
}

/// The machine ran out of disk, file handles or memory. The same command may work later.
pub fn is_shortage(error: &io::Error) -> bool {
    let shortages = [
        Errno::NOSPC,
        Errno::DQUOT,
        Errno::FBIG,
        Errno::MFILE,
        Errno::NFILE,
        Errno::NOMEM,
        Errno::AGAIN,
    ];
    Errno::from_io_error(error).is_some_and(|errno| shortages.contains(&errno))
        || matches!(
            error.kind(),
            ErrorKind::StorageFull | ErrorKind::QuotaExceeded | ErrorKind::FileTooLarge
        )
}

/// A path that the user gave leads nowhere, or to something that can't be used so.
fn is_wrong_path(error: &io::Error) -> bool {
    Errno::from_io_error(error) == Some(Errno::LOOP)
        || matches!(
            error.kind(),
            ErrorKind::NotFound
                | ErrorKind::PermissionDenied
                | ErrorKind::AlreadyExists
                | ErrorKind::IsADirectory
                | ErrorKind::NotADirectory
                | ErrorKind::ReadOnlyFilesystem
                | ErrorKind::InvalidFilename
                | ErrorKind::InvalidInput
        )
}

pub fn bad_input(message: impl Into<String>) -> anyhow::Error {
    Exit::BadInput.because(message)
}

/// Returns an error of bad input.
#[macro_export]
macro_rules! refuse {
    ($format:literal $($arguments:tt)*) => {
        return Err($crate::error::bad_input(format!($format $($arguments)*)))
    };
    ($message:expr $(,)?) => {
        return Err($crate::error::bad_input($message))
    };
}
pub use refuse;

/// Returns an error of bad input, unless the condition holds.
#[macro_export]
macro_rules! require {
    ($holds:expr, $($message:tt)+) => {
        let holds: bool = $holds;
        if !holds {
            $crate::error::refuse!($($message)+);
        }
    };
}
pub use require;

/// Turns a missing value, or another library's error, into an error of bad input.
pub trait OrRefuse<T> {
    fn or_refuse<M: fmt::Display>(self, message: impl FnOnce() -> M) -> Result<T>;
}

impl<T> OrRefuse<T> for Option<T> {
    fn or_refuse<M: fmt::Display>(self, message: impl FnOnce() -> M) -> Result<T> {
        self.ok_or_else(|| bad_input(message().to_string()))
    }
}

impl<T, E: fmt::Display> OrRefuse<T> for Result<T, E> {
    fn or_refuse<M: fmt::Display>(self, message: impl FnOnce() -> M) -> Result<T> {
        self.map_err(|error| bad_input(format!("{}: {error:#}", message())))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_was_foreseen_is_bad_input() {
        let of_system =
            |errno: Errno| anyhow::Error::from(io::Error::from(errno)).context("can't write");
        assert_eq!(
            Exit::of(&bad_input("no").context("while reading")),
            Exit::BadInput
        );
        assert_eq!(Exit::of(&of_system(Errno::NOENT)), Exit::BadInput);
        assert_eq!(Exit::of(&of_system(Errno::NOSPC)), Exit::Incomplete);
        assert_eq!(Exit::of(&of_system(Errno::MFILE)), Exit::Incomplete);
        assert_eq!(Exit::of(&of_system(Errno::IO)), Exit::Unforeseen);
        assert_eq!(
            Exit::of(&anyhow::anyhow!("an index is out of step")),
            Exit::Unforeseen
        );
    }
}
