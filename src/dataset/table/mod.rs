//! Reads JSONL, a JSON array, CSV (each also gzipped) or Parquet into records, telling them apart by content.
//!
//! Records are handed on one by one, and none is kept here.

mod csv_file;
mod json_file;
mod parquet_file;
mod python_json;
mod record;

use std::collections::HashMap;
use std::fmt::Display;
use std::fs::File;
use std::io::{self, BufRead, Read, Seek};
use std::path::Path;

use anyhow::{Context, Result};
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;
use serde_json::Value;

use crate::support::error::{Exit, is_shortage, refuse, require};
use crate::support::{files, text};
pub use record::Record;

const MAX_TEXT_BYTES: u64 = 2048 * files::MIB;
/// How far down a CSV's header may stand, below titles and notes.
const MAX_LINES_ABOVE_HEADER: usize = 30;
pub const MAX_FAULTS_SHOWN: usize = 200;

/// A file that can be read more than once.
pub struct Input {
    name: String,
    file: File,
}

impl Input {
    pub fn open(path: &Path) -> Result<Input> {
        let name = path.display().to_string();
        let file = open_to_reread(path).with_context(|| format!("can't read {name}"))?;
        Ok(Input { name, file })
    }

    fn rewound(&self) -> Result<File> {
        let mut file = self.file.try_clone()?;
        file.rewind()?;
        Ok(file)
    }
}

/// A pipe can be read only once, so it is copied to a temporary file.
fn open_to_reread(path: &Path) -> io::Result<File> {
    let file = File::open(path)?;
    if file.metadata()?.is_file() {
        return Ok(file);
    }
    let mut copy = tempfile::tempfile()?;
    io::copy(&mut file.take(MAX_TEXT_BYTES + 1), &mut copy)?;
    Ok(copy)
}

/// The text of a gzipped file, in a temporary one.
fn unzipped(input: &Input) -> Result<File> {
    let name = &input.name;
    let mut text = MultiGzDecoder::new(input.rewound()?).take(MAX_TEXT_BYTES + 1);
    let mut copy = tempfile::tempfile().map_err(|error| no_room_for(name, error))?;
    let length = match io::copy(&mut text, &mut copy) {
        Ok(length) => length,
        Err(error) if is_shortage(&error) => return Err(no_room_for(name, error)),
        Err(error) => refuse!("{name} is a damaged gzip file ({error}); get it again"),
    };
    check_length(name, length)?;
    copy.rewind()?;
    Ok(copy)
}

fn no_room_for(name: &str, error: impl Display) -> anyhow::Error {
    let folder = std::env::temp_dir();
    Exit::Incomplete.because(format!(
        "can't unpack {name} into {}: {error}; check TMPDIR",
        folder.display()
    ))
}

fn check_length(name: &str, bytes: u64) -> Result<()> {
    require!(
        bytes <= MAX_TEXT_BYTES,
        "{name} is over the limit of {} MiB; split it",
        MAX_TEXT_BYTES / files::MIB
    );
    Ok(())
}

/// Takes a record, and returns its id or all that is wrong with it. A record that is passed over has no id.
type Accept<'a> = &'a mut dyn FnMut(&Record) -> Result<Option<String>, Vec<String>>;

/// The records of one or more files, whose ids must be unique. All faults are reported together, at the end.
pub struct Table<'a> {
    columns: &'a [&'a str],
    accept: Accept<'a>,
    place_by_id: HashMap<String, String>,
    shown_faults: Vec<String>,
    faults: usize,
}

impl<'a> Table<'a> {
    /// Records keep only `columns`.
    pub fn new(columns: &'a [&'a str], accept: Accept<'a>) -> Self {
        Table {
            columns,
            accept,
            place_by_id: HashMap::new(),
            shown_faults: Vec::new(),
            faults: 0,
        }
    }

    pub fn read(&mut self, input: &Input) -> Result<()> {
        let name = &input.name;
        let mut magic = Vec::new();
        input.rewound()?.take(4).read_to_end(&mut magic)?;
        match &magic[..] {
            b"PK\x03\x04" => {
                refuse!("{name} is a workbook or a zip archive; export its rows as CSV or JSONL")
            }
            b"\xFD7zX" | b"\x28\xB5\x2F\xFD" | [b'B', b'Z', b'h', b'1'..=b'9'] => {
                refuse!("{name} is compressed with xz, Zstandard or bzip2; unpack it, or use gzip")
            }
            b"PAR1" => parquet_file::read(name, input.rewound()?, self),
            [0x1F, 0x8B, ..] => self.read_text(name, &mut unzipped(input)?),
            _ => {
                check_length(name, input.file.metadata()?.len())?;
                self.read_text(name, &mut input.rewound()?)
            }
        }
    }

    /// `source` is UTF-8, or UTF-16 with a byte order mark.
    fn read_text(&mut self, name: &str, source: &mut dyn Read) -> Result<()> {
        let decoded = DecodeReaderBytesBuilder::new()
            .utf8_passthru(true)
            .strip_bom(true)
            .build(source);
        let mut failure = None;
        let numbered = io::BufReader::new(decoded).lines().zip(1..);
        let lines = numbered
            .map_while(|(line, number)| line.map_err(|error| failure = Some((number, error))).ok());
        let read = self.read_lines(name, lines.fuse().flat_map(split_at_returns));
        match failure {
            Some((number, error)) if error.kind() == io::ErrorKind::InvalidData => {
                refuse!("{name}:{number}: this is not UTF-8 text; save the file as UTF-8")
            }
            Some((_, error)) => Err(error).with_context(|| format!("can't read {name}")),
            None => read,
        }
    }

    fn read_lines(&mut self, name: &str, mut lines: impl Iterator<Item = String>) -> Result<()> {
        let mut top: Vec<String> = lines.by_ref().take(MAX_LINES_ABOVE_HEADER).collect();
        let mut start = top.iter().find_map(|line| first_character(line));
        while start.is_none() {
            let Some(line) = lines.next() else {
                return Ok(());
            };
            start = first_character(&line);
            top.push(line);
        }
        let is_below_a_title =
            name.ends_with("jsonl") && top.iter().any(|line| line.starts_with("{\""));
        let lines = top.into_iter().chain(lines);
        if start == Some('[') {
            json_file::read_array(name, lines, self)
        } else if start == Some('{') || is_below_a_title {
            json_file::read_lines(name, lines, self);
            Ok(())
        } else {
            csv_file::read(name, lines, self)
        }
    }

    fn push(&mut self, place: String, value: Value) {
        let Value::Object(fields) = value else {
            self.fault(format!("{place}: a row must be a JSON object"));
            return;
        };
        if fields.values().all(record::is_blank) {
            return;
        }
        let id = match (self.accept)(&Record::new(fields, self.columns)) {
            Ok(Some(id)) => id,
            Ok(None) => return,
            Err(causes) => {
                self.fault(format!("{place}: {}", causes.join("; ")));
                return;
            }
        };
        if let Some(earlier) = self.place_by_id.insert(id.clone(), place.clone()) {
            self.fault(format!(
                "{place}: the id `{id}` is already used at {earlier}"
            ));
        }
    }

    fn fault(&mut self, fault: String) {
        self.faults += 1;
        if self.shown_faults.len() < MAX_FAULTS_SHOWN {
            self.shown_faults.push(fault);
        }
    }

    /// Refuses the table if any of its records was wrong.
    pub fn finish(self) -> Result<()> {
        if self.faults == 0 {
            return Ok(());
        }
        let bad_rows = text::count(self.faults, "bad row");
        let mut message = format!("{bad_rows} to fix:\n{}", self.shown_faults.join("\n"));
        if self.faults > MAX_FAULTS_SHOWN {
            message += &format!("\n... and {} more", self.faults - MAX_FAULTS_SHOWN);
        }
        refuse!(message)
    }
}

/// Old Macs end a line with a lone `\r`. Each line gets a `\n`.
fn split_at_returns(line: String) -> Vec<String> {
    if !line.contains('\r') {
        return vec![line + "\n"];
    }
    line.split('\r').map(|part| format!("{part}\n")).collect()
}

/// None of a blank line or a comment.
fn first_character(line: &str) -> Option<char> {
    let line = line.trim_start();
    line.chars().next().filter(|_| !is_comment(line))
}

fn is_comment(line: &str) -> bool {
    line.starts_with('#') || line.starts_with("//")
}
