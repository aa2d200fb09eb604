//! What one parse may spend. It is counted in work and not in seconds, so that a graph is the same on any machine.

use std::cell::Cell;
use std::ops::ControlFlow;

use super::memory;

const KIB: usize = 1 << 10;
const MIB: usize = 1 << 20;

/// Of the parser's own progress reports. Real code needs 5 to 60; error recovery on some garbage needs hours.
const REPORTS_PER_KIB: usize = 200;
/// Real code is read about twice. A scanner that seeks the end of every unclosed comment reads it without end.
const READINGS: usize = 100;
/// The text is handed over in small pieces, since reading within a piece can't be counted.
const PIECE_BYTES: usize = 512;
/// Ordinary code holds 20 to 80 bytes for each of its own, and a bare table of digits 240.
/// Brackets that never close, and that can each be read in two ways, hold over 600.
const HELD_PER_BYTE: usize = 280;
const HELD_BY_ANY_FILE: usize = 32 * MIB;
const MAX_HELD: usize = 512 * MIB;
/// Two trees of a text this long stay within [`MAX_HELD`] together.
pub const MAX_BYTES_PARSED_TWICE: usize = (MAX_HELD / 2 - HELD_BY_ANY_FILE) / HELD_PER_BYTE;

pub struct Budget {
    reports_left: Cell<usize>,
    bytes_left: Cell<usize>,
    held_before: isize,
    has_ended: Cell<bool>,
}

impl Budget {
    /// For a text of `length` bytes.
    pub fn new(length: usize) -> Budget {
        Budget {
            reports_left: Cell::new(REPORTS_PER_KIB * (length / KIB + 4)),
            bytes_left: Cell::new(READINGS * (length + 16 * KIB)),
            held_before: memory::held(),
            has_ended: Cell::new(false),
        }
    }

    pub fn is_spent(&self) -> bool {
        self.reports_left.get() == 0 || self.bytes_left.get() == 0
    }

    /// The piece of `source` at `offset`. Once the budget is spent, the text seems to end.
    pub fn read<'s>(&self, source: &'s [u8], offset: usize) -> &'s [u8] {
        if self.is_spent() {
            // Kotlin's scanner reads an annotation up to a line end, and would wait for one for ever.
            return if self.has_ended.replace(true) {
                b""
            } else {
                b"\n"
            };
        }
        let rest = source.get(offset..).unwrap_or_default();
        let piece = &rest[..rest.len().min(PIECE_BYTES)];
        let bytes_left = self.bytes_left.get().saturating_sub(piece.len());
        self.bytes_left.set(bytes_left);
        piece
    }

    /// Whether a parser that has come to `offset` may go on.
    pub fn report(&self, offset: usize) -> ControlFlow<()> {
        let reports_left = self.reports_left.get().saturating_sub(1);
        self.reports_left.set(reports_left);
        let held = memory::held().wrapping_sub(self.held_before);
        let may_hold = MAX_HELD.min(HELD_BY_ANY_FILE + HELD_PER_BYTE * offset);
        if self.is_spent() || held > may_hold as isize {
            return ControlFlow::Break(());
        }
        ControlFlow::Continue(())
    }
}
