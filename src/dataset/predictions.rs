//! An outside system's answers.

use std::collections::HashMap;
use std::path::Path;

use anyhow::Result;

use super::table::{Input, Record, Table};
use crate::record::Answer;
use crate::support::error::require;

const ID: [&str; 2] = ["id", "instance_id"];
const FILES: [&str; 2] = ["files", "found_files"];
const SYMBOLS: [&str; 2] = ["symbols", "found_entities"];

/// The answers of a file, by row id.
pub fn read(path: &Path) -> Result<HashMap<String, Answer>> {
    let mut columns = [ID, FILES, SYMBOLS].concat();
    columns.push("spans");
    let mut answers = HashMap::new();
    let mut accept = |record: &Record| {
        let (id, answer) = answer(record)?;
        answers.insert(id.clone(), answer);
        Ok(id)
    };
    let mut table = Table::new(&columns, &mut accept);
    table.read(&Input::open(path)?)?;
    table.finish()?;
    require!(
        !answers.is_empty(),
        "{} holds no predictions",
        path.display()
    );
    Ok(answers)
}

fn answer(record: &Record) -> Result<(String, Answer), Vec<String>> {
    let Some(id) = ID.iter().find_map(|name| record.text(name)) else {
        return Err(missing(ID));
    };
    let Some(files) = list(record, FILES)? else {
        return Err(missing(FILES));
    };
    let symbols = list(record, SYMBOLS)?;
    let spans = record.spans("spans").map_err(|fault| vec![fault])?;
    Ok((
        id,
        Answer {
            files,
            symbols,
            spans,
        },
    ))
}

/// The list under the first of `names` that is a column. A blank field is an empty list.
fn list(record: &Record, names: [&str; 2]) -> Result<Option<Vec<String>>, Vec<String>> {
    let Some(name) = names.iter().find(|name| record.has_column(name)) else {
        return Ok(None);
    };
    let items = record.list(name).map_err(|fault| vec![fault])?;
    Ok(Some(items.unwrap_or_default()))
}

fn missing([ours, theirs]: [&str; 2]) -> Vec<String> {
    vec![format!("`{ours}` (or `{theirs}`) is missing")]
}
