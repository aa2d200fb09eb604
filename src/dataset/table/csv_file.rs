//! Records from CSV, whatever its separator, and whatever notes stand above its header.

use anyhow::Result;
use csv::StringRecord;
use serde_json::Value;

use super::record::column_name;
use super::{MAX_LINES_ABOVE_HEADER, Table};
use crate::support::error::{OrRefuse, refuse};

const SEPARATORS: [u8; 4] = [b',', b';', b'\t', b'|'];

struct Header {
    names: Vec<String>,
    separator: u8,
    /// Its line in the file, from 1.
    line: usize,
    /// The byte at which the rows start.
    end: usize,
}

pub fn parse(file: &str, content: &str, columns: &[&str]) -> Result<Table> {
    let Some(header) = find_header(content, columns) else {
        refuse!(
            "{file}:1: expected JSON, Parquet, or CSV with a header that names columns among: {}",
            columns.join(", ")
        );
    };
    for column in columns {
        let uses = header.names.iter().filter(|name| name == column).count();
        if uses > 1 {
            let line = header.line;
            refuse!("{file}:{line}: the column `{column}` stands twice; remove one");
        }
    }

    let body = &content[header.end..];
    let mut table = Table::default();
    for record in reader(body, header.separator).records() {
        let record = record.or_refuse(|| format!("{file} is not CSV"))?;
        let place = format!("{file}:{}", header.line + line_in_body(&record, body));
        let mut extra_fields = record.iter().skip(header.names.len());
        if extra_fields.any(|field| !field.trim().is_empty()) {
            table.faults.push(format!(
                "{place}: more fields than the header has; put quotes around text with separators"
            ));
            continue;
        }
        let names = header.names.iter().cloned();
        let repeats_header = record.iter().map(column_name).eq(names.clone());
        if !repeats_header {
            let fields = names.zip(record.iter().map(Value::from)).collect();
            table.push(place, Value::Object(fields), columns);
        }
    }
    Ok(table)
}

fn reader(text: &str, separator: u8) -> csv::Reader<&[u8]> {
    csv::ReaderBuilder::new()
        .delimiter(separator)
        .has_headers(false)
        .flexible(true)
        .from_reader(text.as_bytes())
}

/// The first line that, under some separator, names at least two of `columns`.
fn find_header(content: &str, columns: &[&str]) -> Option<Header> {
    let top_lines = content.split_inclusive('\n').take(MAX_LINES_ABOVE_HEADER);
    let mut end = 0;
    for (index, text) in top_lines.enumerate() {
        end += text.len();
        for separator in SEPARATORS {
            let Some(Ok(record)) = reader(text, separator).records().next() else {
                continue;
            };
            let names: Vec<String> = record.iter().map(column_name).collect();
            let known = names.iter().filter(|name| columns.contains(&name.as_str()));
            if known.count() >= 2 {
                return Some(Header {
                    names,
                    separator,
                    line: index + 1,
                    end,
                });
            }
        }
    }
    None
}

fn line_in_body(record: &StringRecord, body: &str) -> usize {
    // The reader's position is where the last record ended, above any blank lines.
    let (line, offset) = match record.position() {
        Some(position) => (position.line() as usize, position.byte() as usize),
        None => (0, 0),
    };
    let following = &body.as_bytes()[offset..];
    let blank_lines = following.iter().take_while(|byte| **byte == b'\n').count();
    line + blank_lines
}
