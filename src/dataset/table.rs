//! Reads JSONL, a JSON array, CSV or Parquet into records, telling them apart by content.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Result, anyhow};
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::schema::types::Type;
use serde_json::{Map, Value};

use crate::support::error::{OrRefuse, bad_input, refuse};
use crate::support::{files, text};

const MAX_TEXT_BYTES: u64 = 2048 * files::MIB;
/// How far down a CSV's header may stand, below titles and notes.
const MAX_LINES_ABOVE_HEADER: usize = 30;
const MAX_FAULTS_SHOWN: usize = 200;

/// One row of a file. Column names are in lower case, with `_` between words.
pub struct Record {
    /// `file:line`, or `file, row N` where lines mean nothing.
    pub place: String,
    fields: Map<String, Value>,
}

/// The readable records of a file, and a line for each that isn't.
#[derive(Default)]
pub struct Table {
    pub records: Vec<Record>,
    pub faults: Vec<String>,
}

/// Reads `path`, keeping only `columns`.
pub fn read(path: &Path, columns: &[&str]) -> Result<Table> {
    let mut magic = [0; 4];
    let is_parquet = path.is_file()
        && File::open(path)
            .and_then(|mut f| f.read_exact(&mut magic))
            .is_ok()
        && &magic == b"PAR1";
    if &magic == b"PK\x03\x04" {
        refuse!(
            "{} is a workbook or a zip archive; export its rows as CSV or JSONL",
            path.display()
        );
    }
    if is_parquet {
        // The Parquet reader panics on some damaged files.
        let read = std::panic::catch_unwind(|| read_parquet(path, columns));
        let read = read.unwrap_or_else(|_| Err(anyhow!("its data is inconsistent")));
        return read
            .or_refuse(|| format!("{} is a damaged Parquet file; get it again", path.display()));
    }
    parse(
        &path.display().to_string(),
        &files::read_text(path, MAX_TEXT_BYTES)?,
        columns,
    )
}

pub fn parse(file: &str, content: &str, columns: &[&str]) -> Result<Table> {
    let mut table = Table::default();
    let first = content
        .lines()
        .map(str::trim)
        .find(|line| !line.is_empty() && !is_comment(line));
    match first.and_then(|line| line.chars().next()) {
        None => {}
        Some('[') => {
            let items: Vec<Value> = serde_json::from_str(content).map_err(|error| {
                bad_input(format!(
                    "{file}:{}: this is not a JSON array: {error}",
                    error.line()
                ))
            })?;
            for (index, item) in items.into_iter().enumerate() {
                table.push(format!("{file}, row {}", index + 1), item, columns);
            }
        }
        Some('{') => table.read_json_lines(file, content, columns),
        Some(_)
            if content
                .lines()
                .take(MAX_LINES_ABOVE_HEADER)
                .any(|line| line.starts_with("{\""))
                && file.ends_with("jsonl") =>
        {
            table.read_json_lines(file, content, columns);
        }
        Some(_) => table.read_csv(file, content, columns)?,
    }
    Ok(table)
}

fn is_comment(line: &str) -> bool {
    line.starts_with('#') || line.starts_with("//")
}

fn read_parquet(path: &Path, columns: &[&str]) -> Result<Table> {
    let reader = SerializedFileReader::new(File::open(path)?)?;
    let schema = reader.metadata().file_metadata().schema();
    let wanted = schema
        .get_fields()
        .iter()
        .filter(|field| columns.contains(&&*column_name(field.name())));
    let wanted: Vec<_> = wanted.cloned().collect();
    let projection = Type::group_type_builder(schema.name())
        .with_fields(wanted.clone())
        .build()?;
    let mut table = Table::default();
    for (index, row) in reader
        .get_row_iter((!wanted.is_empty()).then_some(projection))?
        .enumerate()
    {
        table.push(
            format!("{}, row {}", path.display(), index + 1),
            row?.to_json_value(),
            columns,
        );
    }
    Ok(table)
}

fn column_name(header: &str) -> String {
    let spaced = text::pattern!("([a-z])([A-Z])")
        .replace_all(header.trim(), "${1}_$2")
        .to_lowercase();
    spaced
        .split([' ', '-', '_', '\u{A0}'])
        .filter(|word| !word.is_empty())
        .collect::<Vec<_>>()
        .join("_")
}

impl Table {
    fn push(&mut self, place: String, value: Value, columns: &[&str]) {
        let Value::Object(fields) = value else {
            return self
                .faults
                .push(format!("{place}: a row must be a JSON object"));
        };
        if fields.values().all(is_blank) {
            return;
        }
        let named = fields
            .into_iter()
            .map(|(name, value)| (column_name(&name), value));
        self.records.push(Record {
            place,
            fields: named
                .filter(|(name, _)| columns.contains(&&**name))
                .collect(),
        });
    }

    fn read_json_lines(&mut self, file: &str, content: &str, columns: &[&str]) {
        let (mut rest, mut line) = (content, 1);
        while !rest.trim_start().is_empty() {
            let start =
                rest.trim_start_matches(|c: char| c.is_whitespace() || c == ',' || c == '\u{FEFF}');
            line += rest[..rest.len() - start.len()].matches('\n').count();
            // Reading a value rather than a line lets an object span several lines.
            let mut values = serde_json::Deserializer::from_str(start).into_iter::<Value>();
            let length = match values.next() {
                None => break,
                Some(Ok(value)) => {
                    self.push(format!("{file}:{line}"), value, columns);
                    values.byte_offset()
                }
                Some(Err(error)) => {
                    let is_title = self.records.is_empty()
                        && !start.lines().next().unwrap_or("").contains(['{', '"']);
                    if !is_comment(start) && !is_title {
                        let cause = error.to_string();
                        let cause = cause.split(" at line ").next().unwrap_or_default();
                        self.faults.push(format!(
                            "{file}:{line}: this is not a JSON object ({cause})"
                        ));
                    }
                    let next_row = if start.starts_with('{') { "\n{" } else { "\n" };
                    start.find(next_row).unwrap_or(start.len())
                }
            };
            line += start[..length].matches('\n').count();
            rest = &start[length..];
        }
    }

    fn read_csv(&mut self, file: &str, content: &str, columns: &[&str]) -> Result<()> {
        let reader = |text, separator| {
            csv::ReaderBuilder::new()
                .delimiter(separator)
                .has_headers(false)
                .flexible(true)
                .from_reader(str::as_bytes(text))
        };
        let mut offset = 0;
        let found = content
            .split_inclusive('\n')
            .take(MAX_LINES_ABOVE_HEADER)
            .enumerate()
            .find_map(|(above, line)| {
                offset += line.len();
                [b',', b';', b'\t', b'|'].into_iter().find_map(|separator| {
                    let header: Vec<String> = reader(line, separator)
                        .records()
                        .next()?
                        .ok()?
                        .iter()
                        .map(column_name)
                        .collect();
                    let known = header
                        .iter()
                        .filter(|name| columns.contains(&name.as_str()))
                        .count();
                    (known >= 2).then_some((above + 1, separator, header))
                })
            });
        let Some((header_line, separator, header)) = found else {
            refuse!(
                "{file}:1: expected JSON, Parquet, or CSV with a header that names columns among: {}",
                columns.join(", ")
            );
        };
        if let Some(twice) = columns
            .iter()
            .find(|name| header.iter().filter(|found| found == name).count() > 1)
        {
            refuse!("{file}:{header_line}: the column `{twice}` stands twice; remove one");
        }
        let body = &content[offset..];
        for record in reader(body, separator).records() {
            let record = record.or_refuse(|| format!("{file} is not CSV"))?;
            // The reader's position is where the last record ended, above any blank lines.
            let (line, byte) = record
                .position()
                .map_or((0, 0), |at| (at.line() as usize, at.byte() as usize));
            let blank_lines = body.as_bytes()[byte..]
                .iter()
                .take_while(|byte| **byte == b'\n')
                .count();
            let place = format!("{file}:{}", header_line + line + blank_lines);
            if record
                .iter()
                .skip(header.len())
                .any(|extra| !extra.trim().is_empty())
            {
                self.faults.push(format!(
                    "{place}: more fields than the header has; put quotes around text with separators"
                ));
            } else if !record.iter().map(column_name).eq(header.iter().cloned()) {
                let fields = header.iter().cloned().zip(record.iter().map(Value::from));
                self.push(place, Value::Object(fields.collect()), columns);
            }
        }
        Ok(())
    }

    /// Turns every record into a `T` with a unique id, or reports all that are wrong.
    pub fn convert<T>(
        self,
        convert: impl Fn(&Record) -> Result<T, Vec<String>>,
        id: impl Fn(&T) -> &str,
    ) -> Result<Vec<T>> {
        let Table {
            records,
            mut faults,
        } = self;
        let mut places = std::collections::HashMap::new();
        let mut items = Vec::new();
        for record in records {
            match convert(&record) {
                Err(causes) => faults.push(format!("{}: {}", record.place, causes.join("; "))),
                Ok(item) => {
                    let id = id(&item).to_string();
                    if let Some(first) = places.insert(id.clone(), record.place.clone()) {
                        faults.push(format!(
                            "{}: the id `{id}` is already used at {first}",
                            record.place
                        ));
                    }
                    items.push(item);
                }
            }
        }
        if !faults.is_empty() {
            let total = faults.len();
            faults.truncate(MAX_FAULTS_SHOWN);
            let more = if total > faults.len() {
                format!("\n... and {} more", total - faults.len())
            } else {
                String::new()
            };
            refuse!(
                "{} to mend:\n{}{more}",
                text::count(total, "bad row"),
                faults.join("\n")
            );
        }
        Ok(items)
    }
}

fn is_blank(value: &Value) -> bool {
    value.is_null() || value.as_str().is_some_and(|text| text.trim().is_empty())
}

impl Record {
    pub fn has_column(&self, name: &str) -> bool {
        self.fields.contains_key(name)
    }

    /// A field as written. Numbers count as text; null and blank are absent.
    pub fn raw(&self, name: &str) -> Option<String> {
        match self.fields.get(name).filter(|value| !is_blank(value))? {
            Value::String(text) => Some(text.replace("\r\n", "\n")),
            Value::Array(_) | Value::Object(_) => None,
            other => Some(other.to_string()),
        }
    }

    pub fn text(&self, name: &str) -> Option<String> {
        self.raw(name).map(|text| text.trim().to_string())
    }

    /// A list: native, a JSON or Python literal in a string, or items between separators.
    pub fn list(&self, name: &str) -> Result<Option<Vec<String>>, String> {
        let not_a_list = || format!("`{name}` must be a list of text, such as [\"src/a.py\"]");
        let items: Vec<String> = match self.fields.get(name).filter(|value| !is_blank(value)) {
            None => return Ok(None),
            // JSON5 reads Python's quotes and escapes too.
            Some(Value::String(text))
                if text.trim().starts_with('[') && text.trim().ends_with(']') =>
            {
                json5::from_str(text).map_err(|_| not_a_list())?
            }
            Some(Value::String(text))
                if text.trim().starts_with("['") || text.trim().starts_with("[\"") =>
            {
                return Err(not_a_list());
            }
            Some(Value::String(text)) => text
                .split(['\n', ';', ',', '|'])
                .map(String::from)
                .collect(),
            Some(other) => serde_json::from_value(other.clone()).map_err(|_| not_a_list())?,
        };
        Ok(Some(
            items
                .iter()
                .map(|item| item.trim().to_string())
                .filter(|item| !item.is_empty())
                .collect(),
        ))
    }
}
