//! Reads a file that people edit, and tells whether it has changed.

use std::fs::{self, Metadata};
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

pub const MOST_BYTES: u64 = 256 << 20;

/// The file's bytes; none if it does not exist.
pub fn read(path: &Path) -> Result<Vec<u8>> {
    let cannot_read = || format!("cannot read {}", path.display());
    let metadata = match fs::metadata(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
        other => other.with_context(cannot_read)?,
    };
    ensure!(metadata.is_file(), "{} is not a regular file", path.display());
    ensure!(metadata.len() <= MOST_BYTES, "{} is larger than {} MiB", path.display(), MOST_BYTES >> 20);
    let bytes = fs::read(path).with_context(cannot_read)?;
    if matches!(bytes[..], [0xff, 0xfe, ..] | [0xfe, 0xff, ..] | [0, ..] | [_, 0, ..]) {
        bail!("{} is saved as UTF-16; save it as UTF-8", path.display());
    }
    let one_long_line = !bytes.contains(&b'\n') && bytes.trim_ascii_end().contains(&b'\r');
    ensure!(!one_long_line, "{} has CR alone as its line end; save it with LF or CRLF", path.display());
    Ok(bytes)
}

/// Changes when the file does. `None` for a file so fresh that a further edit could keep its times.
pub fn stamp(path: &Path) -> Option<String> {
    let metadata = fs::metadata(path).ok()?;
    let fresh = metadata.modified().ok()?.elapsed().is_ok_and(|age| age.as_millis() < 20);
    (!fresh).then(|| stamp_of(&metadata))
}

pub fn is_unchanged(path: &Path, stamp: &str) -> bool {
    fs::metadata(path).is_ok_and(|metadata| stamp_of(&metadata) == stamp)
}

pub fn stamp_of(file: &Metadata) -> String {
    let times = [file.ctime(), file.ctime_nsec(), file.mtime(), file.mtime_nsec()];
    format!("{}:{}:{times:?}", file.ino(), file.len())
}
