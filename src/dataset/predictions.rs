//! An outside system's answers.

use std::collections::HashMap;
use std::path::Path;

use anyhow::Result;

use super::table::{self, Record};
use crate::record::Answer;
use crate::support::error::require;

const ID: [&str; 2] = ["id", "instance_id"];
const FILES: [&str; 2] = ["files", "found_files"];
const SYMBOLS: [&str; 2] = ["symbols", "found_entities"];

/// The answers of a file, by row id.
pub fn read(path: &Path) -> Result<HashMap<String, Answer>> {
    let answers =
        table::read(path, &[ID, FILES, SYMBOLS].concat())?.convert(answer, |(id, _)| id)?;
    require!(
        !answers.is_empty(),
        "{} holds no predictions",
        path.display()
    );
    Ok(answers.into_iter().collect())
}

fn answer(record: &Record) -> Result<(String, Answer), Vec<String>> {
    let list = |names: [&str; 2]| match names.iter().find(|name| record.has_column(name)) {
        Some(name) => record
            .list(name)
            .map(|items| Some(items.unwrap_or_default()))
            .map_err(|fault| vec![fault]),
        None => Ok(None),
    };
    let missing = |[ours, theirs]: [&str; 2]| vec![format!("`{ours}` (or `{theirs}`) is missing")];
    let id = ID
        .iter()
        .find_map(|name| record.text(name))
        .ok_or_else(|| missing(ID))?;
    Ok((
        id,
        Answer {
            files: list(FILES)?.ok_or_else(|| missing(FILES))?,
            symbols: list(SYMBOLS)?,
        },
    ))
}
