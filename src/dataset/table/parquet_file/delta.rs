//! Rewrites texts in Parquet's two delta encodings as plain values, each after its length.
//!
//! The library decodes them only from a whole page in memory.

use std::io::{self, BufReader, BufWriter, Read, Seek, Write};

use parquet::basic::Encoding;
use tempfile::SpooledTempFile;

use super::unpack::{MAX_PAGE_BYTES, check, number, varint};

/// The lengths of a page's values are held in memory.
const MAX_VALUES: u32 = 1 << 20;

pub fn can_rewrite(encoding: Encoding, values: u32) -> bool {
    let is_delta = matches!(
        encoding,
        Encoding::DELTA_BYTE_ARRAY | Encoding::DELTA_LENGTH_BYTE_ARRAY
    );
    is_delta && values <= MAX_VALUES
}

pub fn as_plain(encoding: Encoding, encoded: impl Read) -> io::Result<SpooledTempFile> {
    let mut encoded = BufReader::new(encoded);
    // How much of each value is the start of the one before it.
    let mut shared_lengths = Vec::new();
    if encoding == Encoding::DELTA_BYTE_ARRAY {
        shared_lengths = lengths(&mut encoded)?;
    }
    let mut plain = BufWriter::new(SpooledTempFile::new(0));
    let mut written = 0;
    let mut value = Vec::new();
    for (at, own) in lengths(&mut encoded)?.into_iter().enumerate() {
        let shared = shared_lengths.get(at).copied().unwrap_or(0) as usize;
        value.truncate(shared);
        (&mut encoded).take(own.into()).read_to_end(&mut value)?;
        written += value.len() as u64;
        check(value.len() == shared + own as usize && written <= MAX_PAGE_BYTES)?;
        plain.write_all(&(value.len() as u32).to_le_bytes())?;
        plain.write_all(&value)?;
    }
    let mut plain = plain.into_inner()?;
    plain.rewind()?;
    Ok(plain)
}

/// `DELTA_BINARY_PACKED`: a first number, and then blocks of the steps from each to the next.
fn lengths(source: &mut impl Read) -> io::Result<Vec<u32>> {
    let block_size = varint(source)?;
    let groups_in_block = varint(source)?;
    let count = varint(source)?;
    let mut latest = zigzag(varint(source)?);
    check(count.max(block_size) <= MAX_VALUES.into())?;
    check((1..=block_size).contains(&groups_in_block))?;

    let count = count as usize;
    let group_size = (block_size / groups_in_block) as usize;
    let mut lengths = vec![latest];
    while lengths.len() < count {
        let least_step = zigzag(varint(source)?);
        let mut widths = vec![0; groups_in_block as usize];
        source.read_exact(&mut widths)?;
        for width in widths {
            // The last group is padded to its full size, and those after it are left out.
            if lengths.len() >= count {
                break;
            }
            for excess in bit_packed(source, width, group_size)? {
                latest = latest.wrapping_add(least_step).wrapping_add(excess);
                lengths.push(latest);
            }
        }
    }
    lengths.truncate(count);
    Ok(lengths)
}

/// `count` numbers of `width` bits each, lowest bit first.
fn bit_packed(source: &mut impl Read, width: u8, count: usize) -> io::Result<Vec<u32>> {
    check(width <= 32)?;
    let mut numbers = Vec::new();
    let mut bits: u64 = 0;
    let mut bits_held = 0;
    for _ in 0..count {
        while bits_held < width {
            bits |= (number(source, 1)? as u64) << bits_held;
            bits_held += 8;
        }
        numbers.push((bits & ((1 << width) - 1)) as u32);
        bits >>= width;
        bits_held -= width;
    }
    Ok(numbers)
}

/// A signed number, whose sign is its lowest bit, in two's complement.
fn zigzag(coded: u64) -> u32 {
    ((coded >> 1) ^ (coded & 1).wrapping_neg()) as u32
}

#[cfg(test)]
mod tests {
    use super::*;

    fn plain(encoded: &[u8]) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        as_plain(Encoding::DELTA_BYTE_ARRAY, encoded)?.read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    #[test]
    fn a_value_shares_no_more_than_the_one_before_it_has() {
        // Two numbers: `first`, and a step. Both are in zigzag form.
        let pair = |first: u8, step: u8| [128, 1, 4, 2, first, step, 0, 0, 0, 0];
        let sharing = |bytes: u8| [&pair(0, 2 * bytes)[..], &pair(6, 3), b"cart"].concat();
        assert_eq!(plain(&sharing(2)).unwrap(), b"\x03\0\0\0car\x03\0\0\0cat");
        assert!(plain(&sharing(4)).is_err());
        for end in 0..sharing(2).len() {
            assert!(plain(&sharing(2)[..end]).is_err(), "{end}");
        }
    }
}
