//! Reads a growing file line by line from a stored position, in bounded memory.

use std::borrow::Cow;
use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::Path;

use anyhow::Result;
use evolve_base::text;

use super::Position;

/// A longer line is skipped.
const LINE_BYTES: u64 = 64 << 20;
/// Stands for such a line.
pub const OVERSIZED: &str = "oversized";
const HEAD_BYTES: u64 = 256;
const ZSTD: [u8; 4] = [0x28, 0xb5, 0x2f, 0xfd];

pub struct Lines {
    file: BufReader<Box<dyn Read>>,
    offset: u64,
    packed_length: Option<u64>,
    /// The length of the last line, if that was lent straight from the file's buffer.
    lent: usize,
    /// The last line, if it reached beyond that buffer.
    copied: Vec<u8>,
}

pub struct Line<'a> {
    pub text: Cow<'a, str>,
    /// False for a last line without its end, which may be half written.
    pub complete: bool,
    pub end: u64,
}

/// `None` if the file has nothing new. One that shrank or starts differently is read from the top.
pub fn resume(path: &Path, mut position: Position) -> Result<Option<(Lines, Position)>> {
    let mut file = File::open(path)?;
    let length = file.metadata()?.len();
    let mut head = Vec::new();
    file.by_ref().take(HEAD_BYTES).read_to_end(&mut head)?;
    anyhow::ensure!(
        !matches!(head[..], [0xff, 0xfe, ..] | [0xfe, 0xff, ..]),
        "it is saved as UTF-16; save it as UTF-8"
    );
    let signature = |bytes: usize| format!("{bytes}:{}", &text::sha256(&head[..bytes.min(head.len())])[..16]);
    let signed_bytes = position.head.split(':').next().and_then(|bytes| bytes.parse().ok()).unwrap_or(0);
    let is_packed = head.starts_with(&ZSTD);
    // An archive has no place to go on from, so it is read whole, once. Its length is the position that says so.
    let has_all = position.next == length;
    if (is_packed && !has_all) || position.next > length || position.head != signature(signed_bytes) {
        position = Position::default();
    }
    position.head = signature(head.len());
    if position.next == length {
        return Ok(None);
    }
    file.seek(SeekFrom::Start(position.next))?;
    let file: Box<dyn Read> = if is_packed { Box::new(zstd::Decoder::new(file)?) } else { Box::new(file) };
    let lines = Lines {
        file: BufReader::with_capacity(1 << 18, file),
        offset: position.next,
        packed_length: is_packed.then_some(length),
        lent: 0,
        copied: Vec::new(),
    };
    Ok(Some((lines, position)))
}

impl Lines {
    pub fn next(&mut self) -> Result<Option<Line<'_>>> {
        self.file.consume(std::mem::take(&mut self.lent));
        let (bytes, length) = match memchr::memchr(b'\n', self.file.fill_buf()?) {
            Some(end) => {
                self.lent = end + 1;
                (&self.file.buffer()[..self.lent], self.lent as u64)
            }
            None => {
                let length = self.copy_line()?;
                (&self.copied[..], length)
            }
        };
        self.offset += length;
        Ok((length > 0).then(|| Line {
            text: String::from_utf8_lossy(bytes),
            complete: bytes.ends_with(b"\n"),
            end: self.offset,
        }))
    }

    /// Where to go on next time, once every line up to `read` has been taken.
    pub fn end(&self, read: u64) -> u64 {
        self.packed_length.unwrap_or(read)
    }

    /// Returns the line's length in the file.
    fn copy_line(&mut self) -> Result<u64> {
        self.copied.clear();
        let mut length = self.file.by_ref().take(LINE_BYTES).read_until(b'\n', &mut self.copied)? as u64;
        if length == LINE_BYTES && !self.copied.ends_with(b"\n") {
            length += self.file.skip_until(b'\n')? as u64;
            self.copied = format!("{OVERSIZED}\n").into_bytes();
        }
        Ok(length)
    }
}
