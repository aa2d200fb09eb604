//! Reads JSONL, a JSON array, CSV or Parquet into records, telling them apart by content.

mod csv_file;
mod json_file;
mod parquet_file;
mod record;

use std::collections::HashMap;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::Result;
use serde_json::Value;

use crate::support::error::refuse;
use crate::support::{files, text};
pub use record::Record;

const MAX_TEXT_BYTES: u64 = 2048 * files::MIB;
/// How far down a CSV's header may stand, below titles and notes.
const MAX_LINES_ABOVE_HEADER: usize = 30;
const MAX_FAULTS_SHOWN: usize = 200;

/// The readable records of a file, and a line for each that isn't.
#[derive(Default)]
pub struct Table {
    pub records: Vec<Record>,
    pub faults: Vec<String>,
}

/// Reads `path`, keeping only `columns`.
pub fn read(path: &Path, columns: &[&str]) -> Result<Table> {
    let file = path.display().to_string();
    match magic_bytes(path).as_ref() {
        Some(b"PK\x03\x04") => {
            refuse!("{file} is a workbook or a zip archive; export its rows as CSV or JSONL")
        }
        Some(b"PAR1") => parquet_file::read(path, columns),
        _ => {
            let content = files::read_text(path, MAX_TEXT_BYTES)?;
            parse(&file, &content, columns)
        }
    }
}

/// The first bytes of a regular file. A pipe is left alone, since it can be read only once.
fn magic_bytes(path: &Path) -> Option<[u8; 4]> {
    if !path.is_file() {
        return None;
    }
    let mut magic = [0; 4];
    let mut file = File::open(path).ok()?;
    file.read_exact(&mut magic).ok()?;
    Some(magic)
}

pub fn parse(file: &str, content: &str, columns: &[&str]) -> Result<Table> {
    let mut lines = content.lines().map(str::trim);
    let Some(first_line) = lines.find(|line| !line.is_empty() && !is_comment(line)) else {
        return Ok(Table::default());
    };
    if first_line.starts_with('[') {
        json_file::parse_array(file, content, columns)
    } else if first_line.starts_with('{') || is_json_lines_below_a_title(file, content) {
        Ok(json_file::parse_lines(file, content, columns))
    } else {
        csv_file::parse(file, content, columns)
    }
}

fn is_json_lines_below_a_title(file: &str, content: &str) -> bool {
    let mut top_lines = content.lines().take(MAX_LINES_ABOVE_HEADER);
    file.ends_with("jsonl") && top_lines.any(|line| line.starts_with("{\""))
}

fn is_comment(line: &str) -> bool {
    line.starts_with('#') || line.starts_with("//")
}

impl Table {
    fn push(&mut self, place: String, value: Value, columns: &[&str]) {
        let Value::Object(fields) = value else {
            let fault = format!("{place}: a row must be a JSON object");
            self.faults.push(fault);
            return;
        };
        if fields.values().all(record::is_blank) {
            return;
        }
        self.records.push(Record::new(place, fields, columns));
    }

    /// Turns every record into a `T` with a unique id, or reports all that are wrong.
    pub fn convert<T>(
        self,
        convert: impl Fn(&Record) -> Result<T, Vec<String>>,
        id_of: impl Fn(&T) -> &str,
    ) -> Result<Vec<T>> {
        let mut faults = self.faults;
        let mut place_by_id = HashMap::new();
        let mut items = Vec::new();
        for record in self.records {
            let place = &record.place;
            let item = match convert(&record) {
                Ok(item) => item,
                Err(causes) => {
                    faults.push(format!("{place}: {}", causes.join("; ")));
                    continue;
                }
            };
            let id = id_of(&item);
            if let Some(earlier) = place_by_id.insert(id.to_string(), place.clone()) {
                faults.push(format!(
                    "{place}: the id `{id}` is already used at {earlier}"
                ));
            }
            items.push(item);
        }
        if !faults.is_empty() {
            refuse!(list_faults(&faults));
        }
        Ok(items)
    }
}

fn list_faults(faults: &[String]) -> String {
    let (shown, hidden) = faults.split_at(faults.len().min(MAX_FAULTS_SHOWN));
    let bad_rows = text::count(faults.len(), "bad row");
    let mut message = format!("{bad_rows} to mend:\n{}", shown.join("\n"));
    if !hidden.is_empty() {
        message += &format!("\n... and {} more", hidden.len());
    }
    message
}
