//! Decompresses a page from a reader into a file, holding neither whole.
//!
//! The libraries for Snappy's and LZ4's raw blocks work only from one slice into another, so those two
//! small formats are decoded here.

use std::io::{self, BufRead, Read, Seek, SeekFrom, Write};

use parquet::basic::Compression;
use tempfile::SpooledTempFile;

/// The format's own limit.
pub const MAX_PAGE_BYTES: u64 = i32::MAX as u64;
/// How much of the output stays in memory to be copied from. The usual compressors look back 64 KiB.
const RECENT_BYTES: usize = 1 << 20;

pub fn can_unpack(codec: Compression) -> bool {
    !matches!(codec, Compression::LZO | Compression::LZ4)
}

pub fn unpack(
    codec: Compression,
    mut packed: impl BufRead,
    page: &mut SpooledTempFile,
) -> io::Result<()> {
    // A page of nulls may have no bytes at all.
    if packed.fill_buf()?.is_empty() {
        return Ok(());
    }
    let plain: Box<dyn Read> = match codec {
        Compression::SNAPPY => return snappy(packed, Output::to(page)),
        Compression::LZ4_RAW => return lz4(packed, Output::to(page)),
        Compression::GZIP(_) => Box::new(flate2::bufread::MultiGzDecoder::new(packed)),
        Compression::ZSTD(_) => Box::new(zstd::Decoder::with_buffer(packed)?),
        Compression::BROTLI(_) => Box::new(brotli::Decompressor::new(packed, 1 << 16)),
        _ => Box::new(packed),
    };
    let length = io::copy(&mut plain.take(MAX_PAGE_BYTES + 1), page)?;
    check(length <= MAX_PAGE_BYTES)
}

pub fn check(is_sound: bool) -> io::Result<()> {
    if is_sound {
        return Ok(());
    }
    Err(io::Error::other("a page's data is inconsistent"))
}

/// A little-endian number of `bytes` bytes.
pub fn number(source: &mut impl Read, bytes: usize) -> io::Result<usize> {
    let mut digits = [0; 4];
    source.read_exact(&mut digits[..bytes])?;
    Ok(u32::from_le_bytes(digits) as usize)
}

/// A number in groups of seven bits, lowest first.
pub fn varint(source: &mut impl Read) -> io::Result<u64> {
    let mut value = 0;
    for shift in (0..64).step_by(7) {
        let byte = number(source, 1)? as u64;
        value |= (byte & 0x7F) << shift;
        if byte < 0x80 {
            break;
        }
    }
    Ok(value)
}

fn snappy(mut packed: impl BufRead, mut output: Output<'_>) -> io::Result<()> {
    let promised = varint(&mut packed)?;
    while !packed.fill_buf()?.is_empty() {
        let tag = number(&mut packed, 1)?;
        let upper = tag >> 2;
        match tag & 3 {
            0 if upper < 60 => output.take(&mut packed, upper + 1)?,
            0 => {
                let length = number(&mut packed, upper - 59)? + 1;
                output.take(&mut packed, length)?;
            }
            1 => {
                let distance = (tag >> 5) << 8 | number(&mut packed, 1)?;
                output.repeat(distance, (upper & 7) + 4)?;
            }
            2 => output.repeat(number(&mut packed, 2)?, upper + 1)?,
            _ => output.repeat(number(&mut packed, 4)?, upper + 1)?,
        }
    }
    check(output.finish()? == promised)
}

fn lz4(mut packed: impl BufRead, mut output: Output<'_>) -> io::Result<()> {
    loop {
        let token = number(&mut packed, 1)?;
        let length = lz4_length(&mut packed, token >> 4)?;
        output.take(&mut packed, length)?;
        if packed.fill_buf()?.is_empty() {
            return output.finish().map(drop);
        }
        let distance = number(&mut packed, 2)?;
        let length = lz4_length(&mut packed, token & 15)? + 4;
        output.repeat(distance, length)?;
    }
}

fn lz4_length(packed: &mut impl Read, mut length: usize) -> io::Result<usize> {
    let mut goes_on = length == 15;
    while goes_on {
        let more = number(packed, 1)?;
        length += more;
        goes_on = more == 255;
    }
    Ok(length)
}

/// Both formats are a series of two orders: take the next bytes as they are, and repeat earlier output.
struct Output<'p> {
    page: &'p mut SpooledTempFile,
    written: u64,
    recent: Vec<u8>,
}

impl<'p> Output<'p> {
    fn to(page: &'p mut SpooledTempFile) -> Self {
        Output {
            page,
            written: 0,
            recent: Vec::new(),
        }
    }

    fn take(&mut self, packed: &mut impl BufRead, mut length: usize) -> io::Result<()> {
        while length > 0 {
            let ready = packed.fill_buf()?;
            let part = ready.len().min(length);
            check(part > 0)?;
            self.recent.extend_from_slice(&ready[..part]);
            packed.consume(part);
            length -= part;
            self.make_room()?;
        }
        Ok(())
    }

    fn repeat(&mut self, distance: usize, mut length: usize) -> io::Result<()> {
        check(distance > 0 && distance as u64 <= self.written + self.recent.len() as u64)?;
        while length > 0 {
            // What is repeated may overlap what it makes.
            let mut part = length.min(distance);
            if let Some(start) = self.recent.len().checked_sub(distance) {
                self.recent.extend_from_within(start..start + part);
            } else {
                let back = distance - self.recent.len();
                part = part.min(back);
                self.page.seek(SeekFrom::End(-(back as i64)))?;
                let mut earlier = Read::take(&mut *self.page, part as u64);
                earlier.read_to_end(&mut self.recent)?;
                self.page.seek(SeekFrom::End(0))?;
            }
            length -= part;
            self.make_room()?;
        }
        Ok(())
    }

    fn make_room(&mut self) -> io::Result<()> {
        if self.recent.len() < 2 * RECENT_BYTES {
            return Ok(());
        }
        self.page.write_all(&self.recent[..RECENT_BYTES])?;
        self.recent.drain(..RECENT_BYTES);
        self.written += RECENT_BYTES as u64;
        check(self.written <= MAX_PAGE_BYTES)
    }

    /// Returns the output's length.
    fn finish(self) -> io::Result<u64> {
        self.page.write_all(&self.recent)?;
        Ok(self.written + self.recent.len() as u64)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn unpacked(packed: &[u8]) -> io::Result<Vec<u8>> {
        let mut page = SpooledTempFile::new(1000);
        unpack(Compression::SNAPPY, packed, &mut page)?;
        let mut bytes = Vec::new();
        page.rewind()?;
        page.read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    #[test]
    fn snappy_may_repeat_what_has_left_memory() {
        let literal: Vec<u8> = (0..3u32 << 20).map(|at| (at % 251) as u8).collect();
        let length = literal.len() as u32;
        // 3 MiB and 5 bytes are promised.
        let mut packed = vec![0x85, 0x80, 0xC0, 0x01, 63 << 2];
        packed.extend((length - 1).to_le_bytes());
        packed.extend(&literal);
        packed.push(4 << 2 | 3);
        packed.extend(length.to_le_bytes());
        assert!(unpacked(&packed).unwrap() == [&literal[..], &literal[..5]].concat());
        assert!(unpacked(&packed[..packed.len() - 5]).is_err());
    }

    #[test]
    fn a_repeat_from_before_the_start_is_damage() {
        assert_eq!(unpacked(&[5, 0, b'a', 1, 1]).unwrap(), b"aaaaa");
        assert!(unpacked(&[5, 0, b'a', 1, 2]).is_err());
        assert!(unpacked(&[5, 0, b'a', 1, 0]).is_err());
    }
}
