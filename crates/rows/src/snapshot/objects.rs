//! Looks up git objects, and tells one that is absent from one that can't be read just now.
//!
//! libgit2 passes over a pack that it can't open, and then reports the pack's objects as not found. Taken at
//! its word, a machine without file handles would make rows unevaluable.

use std::fs::File;

use anyhow::{Context, Result};
use git2::ErrorCode;

use locarena_base::error::Exit;

/// More than one look-up opens at a time.
const SPARE_HANDLES: usize = 4;

/// What `look_up` finds, or none if the repository really lacks it.
pub fn find<T>(look_up: impl Fn() -> Result<T, git2::Error>) -> Result<Option<T>> {
    if let Ok(found) = look_up() {
        return Ok(Some(found));
    }
    require_spare_handles()?;
    let error = match look_up() {
        Ok(found) => return Ok(Some(found)),
        Err(error) => error,
    };
    require_spare_handles()?;
    match error.code() {
        ErrorCode::NotFound | ErrorCode::Ambiguous => Ok(None),
        _ => Err(unreadable(&error)),
    }
}

pub fn require_spare_handles() -> Result<()> {
    let handles: Result<Vec<File>, _> = (0..SPARE_HANDLES)
        .map(|_| File::open("/dev/null"))
        .collect();
    handles.context("can't open a repository's files; raise `ulimit -n`")?;
    Ok(())
}

/// A fault of the machine or of the clone, and never of a row.
pub fn unreadable(error: &git2::Error) -> anyhow::Error {
    Exit::Incomplete.because(format!(
        "can't use the repository: {}; check the disk, `ulimit -n` and `git fsck`, and run again",
        error.message()
    ))
}
