//! A file's text, decoded a part at a time, so that memory follows the longest row and not the file.

use std::io::{self, Read};

use anyhow::{Context, Result};
use encoding_rs::{Decoder, DecoderResult};

use crate::support::error::refuse;

const PART_BYTES: usize = 256 << 10;

/// UTF-8, or UTF-16 with a byte order mark, as text with `\n` line ends.
pub struct Window<'s> {
    pub file: &'s str,
    source: &'s mut dyn Read,
    /// None once the source has ended.
    decoder: Option<Decoder>,
    text: String,
    /// Where the unread part of `text` starts, and its line in the file.
    start: usize,
    line: usize,
    ends_in_return: bool,
}

impl<'s> Window<'s> {
    pub fn new(file: &'s str, source: &'s mut dyn Read) -> Result<Self> {
        let mut window = Window {
            file,
            source,
            decoder: Some(encoding_rs::UTF_8.new_decoder()),
            text: String::new(),
            start: 0,
            line: 1,
            ends_in_return: false,
        };
        window.widen()?;
        Ok(window)
    }

    /// What is decoded and not yet passed.
    pub fn text(&self) -> &str {
        &self.text[self.start..]
    }

    /// Of the start of [`Window::text`], from 1.
    pub fn line(&self) -> usize {
        self.line
    }

    pub fn pass(&mut self, bytes: usize) {
        self.line += self.text()[..bytes].matches('\n').count();
        self.start += bytes;
    }

    /// Passes the characters that `is_skipped`, and returns the one that follows.
    pub fn pass_while(&mut self, is_skipped: impl Fn(char) -> bool) -> Result<Option<char>> {
        loop {
            let rest = self.text().trim_start_matches(&is_skipped);
            let next = rest.chars().next();
            self.pass(self.text().len() - rest.len());
            if next.is_some() || !self.widen()? {
                return Ok(next);
            }
        }
    }

    /// Passes all that comes before `marker`, or all the rest if there is none.
    pub fn pass_to(&mut self, marker: &str) -> Result<()> {
        loop {
            if let Some(at) = self.text().find(marker) {
                self.pass(at);
                return Ok(());
            }
            if !self.widen()? {
                self.pass(self.text().len());
                return Ok(());
            }
        }
    }

    /// Decodes as much again as is in view, so that a long row is tried only a few times. False at the end.
    pub fn widen(&mut self) -> Result<bool> {
        let Some(mut decoder) = self.decoder.take() else {
            return Ok(false);
        };
        self.text.drain(..self.start);
        self.start = 0;
        let wanted = self.text.len().max(PART_BYTES);
        let mut bytes = Vec::with_capacity(wanted);
        (&mut self.source)
            .take(wanted as u64)
            .read_to_end(&mut bytes)
            .with_context(|| format!("can't read {}", self.file))?;
        let is_last = bytes.len() < wanted;

        let room = decoder.max_utf8_buffer_length_without_replacement(bytes.len());
        let mut part = String::with_capacity(room.unwrap_or_default());
        let (result, _) = decoder.decode_to_string_without_replacement(&bytes, &mut part, is_last);
        self.append(&part);
        if result != DecoderResult::InputEmpty {
            let line = self.line + self.text.matches('\n').count();
            refuse!(
                "{}:{line}: this is not UTF-8 text; save the file as UTF-8",
                self.file
            );
        }
        if !is_last {
            self.decoder = Some(decoder);
        }
        Ok(true)
    }

    fn append(&mut self, mut part: &str) {
        // A CRLF may be split between two parts.
        if self.ends_in_return {
            part = part.strip_prefix('\n').unwrap_or(part);
        }
        self.ends_in_return = part.ends_with('\r');
        if part.contains('\r') {
            self.text += &part.replace("\r\n", "\n").replace('\r', "\n");
        } else {
            self.text += part;
        }
    }

    /// The rest of the text as bytes. An error of [`Window::widen`] is kept in `failure`.
    pub fn into_bytes(self) -> Bytes<'s> {
        Bytes {
            taken: 0,
            window: self,
            failure: None,
        }
    }
}

pub struct Bytes<'s> {
    window: Window<'s>,
    /// Of the window's text. It may end within a character, so it can't be passed yet.
    taken: usize,
    pub failure: Option<anyhow::Error>,
}

impl Read for Bytes<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.taken == self.window.text().len() {
            self.window.pass(self.taken);
            self.taken = 0;
            match self.window.widen() {
                Ok(true) => {}
                Ok(false) => return Ok(0),
                Err(error) => {
                    self.failure = Some(error);
                    return Err(io::ErrorKind::InvalidData.into());
                }
            }
        }
        let mut rest = &self.window.text().as_bytes()[self.taken..];
        let length = rest.read(buffer)?;
        self.taken += length;
        Ok(length)
    }
}
