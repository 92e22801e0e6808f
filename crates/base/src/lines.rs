//! A file's bytes as lines, and back, without re-encoding any.

/// The file's lines without their ends, for reading only. Line `n` is the file's line `n`.
pub fn lines(bytes: &[u8]) -> Vec<String> {
    let text = String::from_utf8_lossy(bytes);
    text.lines().map(|line| line.trim_start_matches('\u{feff}').trim_end_matches('\r').to_owned()).collect()
}

/// The line end that the file uses last.
pub fn line_end(bytes: &[u8]) -> &'static str {
    match bytes.iter().rposition(|byte| *byte == b'\n') {
        Some(at) if bytes[..at].ends_with(b"\r") => "\r\n",
        _ => "\n",
    }
}

/// `block` as it must be appended to `existing`: after a blank line, with the file's line ends.
pub fn as_next_block(existing: &[u8], block: &str) -> Vec<u8> {
    let gap = match existing {
        [] | [.., b'\n', b'\n'] | [.., b'\n', b'\r', b'\n'] => "",
        [.., b'\n'] => "\n",
        _ => "\n\n",
    };
    format!("{gap}{block}").replace('\n', line_end(existing)).into_bytes()
}

/// `bytes` with the given lines replaced by `new`. An empty range inserts.
pub fn splice_lines(bytes: &[u8], range: std::ops::Range<usize>, new: &[String]) -> Vec<u8> {
    let old: Vec<&[u8]> = bytes.split_inclusive(|byte| *byte == b'\n').collect();
    let (mut spliced, after) = (old[..range.start].concat(), old[range.end..].concat());
    let end = line_end(&old[..range.end.max(1).min(old.len())].concat());
    if range.start == 0 && !range.is_empty() && bytes.starts_with("\u{feff}".as_bytes()) {
        spliced.extend("\u{feff}".as_bytes());
    } else if !spliced.is_empty() && !spliced.ends_with(b"\n") {
        spliced.extend(end.as_bytes());
    }
    spliced.extend(new.iter().flat_map(|line| [line.as_bytes(), end.as_bytes()].concat()));
    spliced.extend(after);
    spliced
}
