//! The large pages that wait in temporary files, and the tickets that stand for their long values.

use std::collections::HashMap;
use std::io::{self, Read, Seek, SeekFrom};

use serde_json::Value;
use tempfile::SpooledTempFile;

pub struct Shelf {
    /// Starts every ticket. It is random, so that no text of the file can pass for one.
    mark: String,
    pages: HashMap<u64, Shelved>,
    pages_seen: u64,
}

struct Shelved {
    bytes: SpooledTempFile,
    /// The first row, of its row group, that has no value in this page.
    end_row: usize,
}

impl Shelf {
    pub fn new() -> Shelf {
        Shelf {
            mark: format!("\0{:032x}:", rand::random::<u128>()),
            pages: HashMap::new(),
            pages_seen: 0,
        }
    }

    /// For a value of the page that is added next.
    pub fn ticket(&self, offset: u64, length: usize) -> String {
        format!("{}{}:{offset}:{length}", self.mark, self.pages_seen)
    }

    pub fn add(&mut self, bytes: SpooledTempFile, end_row: usize) {
        self.pages
            .insert(self.pages_seen, Shelved { bytes, end_row });
        self.pages_seen += 1;
    }

    pub fn drop_pages_before(&mut self, row: usize) {
        self.pages.retain(|_, page| page.end_row > row);
    }

    /// Puts each ticket's value in its place.
    pub fn redeem(&mut self, value: &mut Value) -> io::Result<()> {
        match value {
            Value::String(text) => {
                if let Some(ticket) = text.strip_prefix(&self.mark) {
                    *text = self.value_of(ticket)?;
                }
            }
            Value::Array(items) => {
                for item in items {
                    self.redeem(item)?;
                }
            }
            Value::Object(fields) => {
                for field in fields.values_mut() {
                    self.redeem(field)?;
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn value_of(&mut self, ticket: &str) -> io::Result<String> {
        let lost = || io::Error::other("a column has other rows than its pages say");
        let numbers: Vec<u64> = ticket.split(':').flat_map(str::parse).collect();
        let [page, offset, length] = numbers[..] else {
            return Err(lost());
        };
        let bytes = &mut self.pages.get_mut(&page).ok_or_else(lost)?.bytes;
        bytes.seek(SeekFrom::Start(offset))?;
        let mut text = String::with_capacity(length as usize);
        bytes.take(length).read_to_string(&mut text)?;
        Ok(text)
    }
}
