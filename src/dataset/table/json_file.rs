//! Records from a JSON array or from JSONL.

use std::collections::BTreeMap;

use anyhow::Result;
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use super::python_json::first_value;
use super::record::column_name;
use super::window::Window;
use super::{Table, is_comment};
use crate::support::error::refuse;
use crate::support::text::head;

pub fn read_array(mut window: Window<'_>, table: &mut Table<'_>) -> Result<()> {
    let file = window.file;
    let mut next = window.pass_while(char::is_whitespace)?;
    while is_comment(window.text()) {
        window.pass_to("\n")?;
        next = window.pass_while(char::is_whitespace)?;
    }
    let mut separator = '[';
    let mut rows = 0;
    while next == Some(separator) {
        window.pass(1);
        next = window.pass_while(char::is_whitespace)?;
        if next == Some(']') {
            break;
        }
        match take_value(&mut window, table.columns)? {
            Ok(value) => {
                rows += 1;
                table.push(format!("{file}, row {rows}"), value);
            }
            Err(error) => {
                let line = window.line() + error.line().saturating_sub(1);
                let cause = without_position(&error);
                refuse!("{file}:{line}: this is not a JSON array: {cause}");
            }
        }
        separator = ',';
        next = window.pass_while(char::is_whitespace)?;
    }
    if next != Some(']') {
        let line = window.line();
        refuse!("{file}:{line}: this is not a JSON array: expected `,` or `]`");
    }
    window.pass(1);
    if window.pass_while(char::is_whitespace)?.is_some() {
        let line = window.line();
        refuse!("{file}:{line}: this is not a JSON array: there is more after its `]`");
    }
    Ok(())
}

pub fn read_lines(mut window: Window<'_>, table: &mut Table<'_>) -> Result<()> {
    let mut is_above_rows = true;
    while let Some(first) = window.pass_while(is_between_rows)? {
        let place = format!("{}:{}", window.file, window.line());
        // Reading a value rather than a line lets an object span several lines.
        let error = match take_value(&mut window, table.columns)? {
            Ok(value) => {
                is_above_rows &= !value.is_object();
                table.push(place, value);
                continue;
            }
            Err(error) => error,
        };
        let is_title = is_above_rows && starts_with_prose(window.text());
        if !is_comment(window.text()) && !is_title {
            let cause = without_position(&error);
            table.fault(format!("{place}: this is not a JSON object ({cause})"));
        }
        let next_row = if first == '{' { "\n{" } else { "\n" };
        window.pass_to(next_row)?;
    }
    Ok(())
}

/// Passes the value at the window's start. If there is none, the window stays where it is.
fn take_value(window: &mut Window<'_>, columns: &[&str]) -> Result<serde_json::Result<Value>> {
    // Enough to tell a comment or a title from a row.
    const MIN_BYTES_IN_VIEW: usize = 4096;
    if window.text().len() < MIN_BYTES_IN_VIEW {
        window.widen()?;
    }
    loop {
        let parsed = first_value::<Box<RawValue>>(window.text());
        if parsed.is_cut_off && window.widen()? {
            continue;
        }
        let value = parsed.value.and_then(|raw| with_only(columns, &raw));
        if value.is_ok() {
            window.pass(parsed.length);
        }
        return Ok(value);
    }
}

/// Other columns can hold megabytes of test results, so an object keeps only their first few characters.
fn with_only(columns: &[&str], raw: &RawValue) -> serde_json::Result<Value> {
    const MAX_UNUSED_BYTES: usize = 100;
    if !raw.get().starts_with('{') {
        return first_value(raw.get()).value;
    }
    let mut fields = Map::new();
    for (name, field) in serde_json::from_str::<BTreeMap<String, &RawValue>>(raw.get())? {
        let text = field.get();
        let value = if columns.contains(&column_name(&name).as_str()) {
            first_value(text).value?
        } else if text.len() <= MAX_UNUSED_BYTES {
            first_value(text).value.unwrap_or_else(|_| text.into())
        } else {
            head(text, MAX_UNUSED_BYTES).into()
        };
        fields.insert(name, value);
    }
    Ok(Value::Object(fields))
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
