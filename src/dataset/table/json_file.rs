//! Records from a JSON array or from JSONL.

use anyhow::Result;
use serde_json::Value;

use super::{Table, is_comment};
use crate::support::error::bad_input;

pub fn parse_array(file: &str, content: &str, columns: &[&str]) -> Result<Table> {
    let items: Vec<Value> = serde_json::from_str(content).map_err(|error| {
        let line = error.line();
        bad_input(format!("{file}:{line}: this is not a JSON array: {error}"))
    })?;
    let mut table = Table::default();
    for (index, item) in items.into_iter().enumerate() {
        table.push(format!("{file}, row {}", index + 1), item, columns);
    }
    Ok(table)
}

pub fn parse_lines(file: &str, content: &str, columns: &[&str]) -> Table {
    let mut table = Table::default();
    let mut rest = content;
    let mut line = 1;
    while !rest.trim_start().is_empty() {
        let from_row = rest.trim_start_matches(is_between_rows);
        let skipped = &rest[..rest.len() - from_row.len()];
        line += skipped.matches('\n').count();

        // Reading a value rather than a line lets an object span several lines.
        let mut values = serde_json::Deserializer::from_str(from_row).into_iter::<Value>();
        let row_length = match values.next() {
            None => break,
            Some(Ok(value)) => {
                table.push(format!("{file}:{line}"), value, columns);
                values.byte_offset()
            }
            Some(Err(error)) => {
                let is_title = table.records.is_empty() && starts_with_prose(from_row);
                if !is_comment(from_row) && !is_title {
                    let cause = without_position(&error);
                    let fault = format!("{file}:{line}: this is not a JSON object ({cause})");
                    table.faults.push(fault);
                }
                length_of_bad_row(from_row)
            }
        };
        line += from_row[..row_length].matches('\n').count();
        rest = &from_row[row_length..];
    }
    table
}

fn is_between_rows(character: char) -> bool {
    character.is_whitespace() || character == ',' || character == '\u{FEFF}'
}

fn starts_with_prose(text: &str) -> bool {
    let first_line = text.lines().next().unwrap_or_default();
    !first_line.contains(['{', '"'])
}

/// The parser counts lines from the row's start, and not from the file's.
fn without_position(error: &serde_json::Error) -> String {
    let mut message = error.to_string();
    if let Some(position) = message.find(" at line ") {
        message.truncate(position);
    }
    message
}

fn length_of_bad_row(from_row: &str) -> usize {
    let next_row = if from_row.starts_with('{') {
        "\n{"
    } else {
        "\n"
    };
    from_row.find(next_row).unwrap_or(from_row.len())
}
