//! Reads a column of long texts without holding its pages in memory.
//!
//! pyarrow puts 1,024 values in a page and in the dictionary, however long they are, and the library holds
//! several such pages at once. Here a large page goes to the [`Shelf`], and the library gets a copy of it in
//! which a short ticket stands for each long value.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use parquet::basic::{Compression, ConvertedType, Encoding, Type};
use parquet::column::page::{Page, PageMetadata, PageReader};
use parquet::errors::Result;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::reader::{ChunkReader, Length, SerializedPageReader};
use tempfile::SpooledTempFile;

use super::delta;
use super::shelf::Shelf;
use super::unpack::{can_unpack, check, number, unpack};
use crate::support::locked;

/// A page, or a whole column, up to this size stays in memory.
const MAX_HELD_BYTES: usize = 2 << 20;
/// A ticket is about this long.
const MAX_SHORT_VALUE_BYTES: usize = 64;

pub fn is_long_text(column: &ColumnChunkMetaData) -> bool {
    column.column_type() == Type::BYTE_ARRAY
        && column.column_descr().converted_type() == ConvertedType::UTF8
        && column.uncompressed_size() > MAX_HELD_BYTES as i64
        && can_unpack(column.compression())
}

/// The file, for a reader that is to parse only the pages' headers. It notes where a body is, and gives none.
struct HeadersOnly {
    file: File,
    /// The latest body's start and length.
    body: Mutex<(u64, usize)>,
}

impl Length for HeadersOnly {
    fn len(&self) -> u64 {
        self.file.len()
    }
}

impl ChunkReader for HeadersOnly {
    type T = BufReader<File>;

    fn get_read(&self, start: u64) -> Result<Self::T> {
        self.file.get_read(start)
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes> {
        *locked(&self.body) = (start, length);
        Ok(Bytes::new())
    }
}

pub struct LongTextPages {
    source: Arc<HeadersOnly>,
    headers: SerializedPageReader<HeadersOnly>,
    column: ColumnChunkMetaData,
    values_read: usize,
    shelf: Arc<Mutex<Shelf>>,
}

/// What a page's body holds before its values.
enum Levels {
    /// So many runs, each after its length.
    Runs(usize),
    Bytes(usize),
}

impl LongTextPages {
    pub fn new(
        file: File,
        column: &ColumnChunkMetaData,
        rows: usize,
        shelf: Arc<Mutex<Shelf>>,
    ) -> Result<Self> {
        let source = Arc::new(HeadersOnly {
            file,
            body: Mutex::default(),
        });
        let as_if_plain = column
            .clone()
            .into_builder()
            .set_compression(Compression::UNCOMPRESSED)
            .build()?;
        Ok(LongTextPages {
            headers: SerializedPageReader::new(source.clone(), &as_if_plain, rows, None)?,
            source,
            column: column.clone(),
            values_read: 0,
            shelf,
        })
    }

    /// The body of the page whose header was just read.
    fn unpacked_body(&self, page: &Page) -> Result<SpooledTempFile> {
        let (start, length) = *locked(&self.source.body);
        let mut packed = self.source.get_read(start)?.take(length as u64);
        let mut body = SpooledTempFile::new(MAX_HELD_BYTES);
        let mut codec = self.column.compression();
        if let Page::DataPageV2 { is_compressed, .. } = page {
            if let Some(Levels::Bytes(length)) = self.levels_of(page) {
                io::copy(&mut (&mut packed).take(length as u64), &mut body)?;
            }
            if !is_compressed {
                codec = Compression::UNCOMPRESSED;
            }
        }
        unpack(codec, packed, &mut body)?;
        body.rewind()?;
        Ok(body)
    }

    /// The body that the library gets, and its encoding.
    fn body_of(&mut self, page: &Page) -> Result<(Vec<u8>, Encoding)> {
        let mut body = self.unpacked_body(page)?;
        let mut end_row = usize::MAX;
        if page.is_data_page() && self.column.column_descr().max_rep_level() == 0 {
            self.values_read += page.num_values() as usize;
            end_row = self.values_read;
        }
        let is_plain = page.is_dictionary_page() || page.encoding() == Encoding::PLAIN;
        let is_delta = delta::can_rewrite(page.encoding(), page.num_values());
        let levels = match self.levels_of(page) {
            Some(levels) if body.is_rolled() && (is_plain || is_delta) => levels,
            _ => {
                let mut whole = Vec::new();
                body.read_to_end(&mut whole)?;
                return Ok((whole, page.encoding()));
            }
        };
        let mut short = read_levels(&mut body, levels)?;
        if is_delta {
            body = delta::as_plain(page.encoding(), body)?;
        }
        let mut shelf = locked(&self.shelf);
        short.extend(with_tickets(&mut body, &shelf)?);
        shelf.add(body, end_row);
        Ok((short, Encoding::PLAIN))
    }

    /// None for the bit-packed levels of the oldest writers.
    fn levels_of(&self, page: &Page) -> Option<Levels> {
        match page {
            Page::DictionaryPage { .. } => Some(Levels::Bytes(0)),
            Page::DataPageV2 {
                def_levels_byte_len,
                rep_levels_byte_len,
                ..
            } => Some(Levels::Bytes(
                *def_levels_byte_len as usize + *rep_levels_byte_len as usize,
            )),
            Page::DataPage {
                def_level_encoding,
                rep_level_encoding,
                ..
            } => {
                let column = self.column.column_descr();
                let mut encodings = Vec::new();
                if column.max_rep_level() > 0 {
                    encodings.push(*rep_level_encoding);
                }
                if column.max_def_level() > 0 {
                    encodings.push(*def_level_encoding);
                }
                let are_runs = encodings.iter().all(|encoding| *encoding == Encoding::RLE);
                are_runs.then_some(Levels::Runs(encodings.len()))
            }
        }
    }
}

fn read_levels(body: &mut impl Read, levels: Levels) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    match levels {
        Levels::Bytes(length) => {
            body.take(length as u64).read_to_end(&mut bytes)?;
        }
        Levels::Runs(runs) => {
            for _ in 0..runs {
                let length = number(body, 4)?;
                bytes.extend((length as u32).to_le_bytes());
                body.take(length as u64).read_to_end(&mut bytes)?;
            }
        }
    }
    Ok(bytes)
}

/// The rest of a body of plain values, each after its length, with a ticket in place of each long one.
fn with_tickets(body: &mut SpooledTempFile, shelf: &Shelf) -> io::Result<Vec<u8>> {
    let mut offset = body.stream_position()?;
    let end = body.seek(SeekFrom::End(0))?;
    body.seek(SeekFrom::Start(offset))?;
    let mut body = BufReader::new(body);
    let mut short = Vec::new();
    while offset < end {
        let length = number(&mut body, 4)?;
        offset += 4;
        check(offset + length as u64 <= end)?;
        let mut item = Vec::new();
        if length <= MAX_SHORT_VALUE_BYTES {
            (&mut body).take(length as u64).read_to_end(&mut item)?;
        } else {
            item = shelf.ticket(offset, length).into_bytes();
            body.seek_relative(length as i64)?;
        }
        short.extend((item.len() as u32).to_le_bytes());
        short.extend(item);
        offset += length as u64;
    }
    Ok(short)
}

impl PageReader for LongTextPages {
    fn get_next_page(&mut self) -> Result<Option<Page>> {
        let Some(mut page) = self.headers.get_next_page()? else {
            return Ok(None);
        };
        let (body, body_encoding) = self.body_of(&page)?;
        let (Page::DictionaryPage { buf, encoding, .. }
        | Page::DataPage { buf, encoding, .. }
        | Page::DataPageV2 { buf, encoding, .. }) = &mut page;
        *buf = body.into();
        *encoding = body_encoding;
        Ok(Some(page))
    }

    fn peek_next_page(&mut self) -> Result<Option<PageMetadata>> {
        self.headers.peek_next_page()
    }

    fn skip_next_page(&mut self) -> Result<()> {
        self.get_next_page().map(drop)
    }
}

impl Iterator for LongTextPages {
    type Item = Result<Page>;

    fn next(&mut self) -> Option<Result<Page>> {
        self.get_next_page().transpose()
    }
}
