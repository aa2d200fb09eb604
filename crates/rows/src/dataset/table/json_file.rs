//! Records from a JSON array or from JSONL.

use std::collections::BTreeMap;
use std::fmt;
use std::io::{BufRead, BufReader};

use anyhow::Result;
use serde::de::{Deserializer as _, SeqAccess, Visitor};
use serde_json::value::RawValue;
use serde_json::{Deserializer, Map, Value};

use super::python_json::{mended, mended_stream};
use super::record::column_name;
use super::{Table, is_comment};
use locarena_base::error::bad_input;
use locarena_base::text::head;

struct Items<'a, 't> {
    file: &'a str,
    table: &'a mut Table<'t>,
}

impl<'de> Visitor<'de> for Items<'_, '_> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("an array")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        let mut number = 0;
        while let Some(raw) = items.next_element::<Box<RawValue>>()? {
            number += 1;
            let place = format!("{}, row {number}", self.file);
            match with_only(self.table.columns, &raw) {
                Ok(value) => self.table.push(place, value),
                Err(error) => self.table.fault(not_an_object(&place, &error)),
            }
        }
        Ok(())
    }
}

pub fn read_array(file: &str, source: impl BufRead, table: &mut Table<'_>) -> Result<()> {
    let mut json = Deserializer::from_reader(BufReader::new(mended_stream(source)));
    let read = match json.deserialize_seq(Items { file, table }) {
        // Only a comma after the last row gives this error, and by then every row has been read.
        Err(error) if without_position(&error) == "trailing comma" => Ok(()),
        read => read,
    };
    read.and_then(|()| json.end()).map_err(|error| {
        if error.is_io() {
            return bad_input(format!("{file}: {}", without_position(&error)));
        }
        let line = error.line();
        let cause = without_position(&error);
        bad_input(format!("{file}:{line}: this is not a JSON array: {cause}"))
    })
}

pub fn read_lines(file: &str, lines: impl Iterator<Item = String>, table: &mut Table<'_>) {
    let mut rows = Rows {
        file,
        table,
        line: 1,
        is_above_rows: true,
    };
    // An object may span several lines, but inside one no `{` follows a `}`.
    let mut part = String::new();
    for line in lines {
        if line.starts_with('{') && part.trim_end().ends_with('}') {
            rows.read(&std::mem::take(&mut part));
        }
        part += &mended(line);
    }
    rows.read(&part);
}

struct Rows<'a, 't> {
    file: &'a str,
    table: &'a mut Table<'t>,
    line: usize,
    is_above_rows: bool,
}

impl Rows<'_, '_> {
    fn read(&mut self, mut text: &str) {
        while !text.is_empty() {
            let length = match text.len() - text.trim_start_matches(is_between_rows).len() {
                0 => self.read_row(text),
                gap => gap,
            };
            self.line += text[..length].matches('\n').count();
            text = &text[length..];
        }
    }

    /// Returns the length of the row that `text` starts with, or of what stands in its place.
    fn read_row(&mut self, text: &str) -> usize {
        let place = format!("{}:{}", self.file, self.line);
        let mut values = Deserializer::from_str(text).into_iter::<&RawValue>();
        let Some(raw) = values.next() else {
            return text.len();
        };
        match raw.and_then(|raw| with_only(self.table.columns, raw)) {
            Ok(value) => {
                self.is_above_rows &= !value.is_object();
                self.table.push(place, value);
                values.byte_offset()
            }
            Err(error) => {
                let is_title = self.is_above_rows && starts_with_prose(text);
                if !is_comment(text) && !is_title {
                    self.table.fault(not_an_object(&place, &error));
                }
                let next_row = if text.starts_with('{') { "\n{" } else { "\n" };
                text.find(next_row).unwrap_or(text.len())
            }
        }
    }
}

fn not_an_object(place: &str, error: &serde_json::Error) -> String {
    let cause = without_position(error);
    format!("{place}: this is not a JSON object ({cause})")
}

/// Other columns can hold megabytes of test results, so an object keeps only their first few characters.
fn with_only(columns: &[&str], raw: &RawValue) -> serde_json::Result<Value> {
    const MAX_UNUSED_BYTES: usize = 100;
    if !raw.get().starts_with('{') {
        return serde_json::from_str(raw.get());
    }
    let mut fields = Map::new();
    for (name, field) in serde_json::from_str::<BTreeMap<String, &RawValue>>(raw.get())? {
        let text = field.get();
        let value = if columns.contains(&column_name(&name).as_str()) {
            serde_json::from_str(text)?
        } else {
            let start = head(text, MAX_UNUSED_BYTES);
            serde_json::from_str(start).unwrap_or_else(|_| start.into())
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
