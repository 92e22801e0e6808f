//! The little of Markdown's block structure that decides whether a line is structure or text.

use std::ops::Range;

use crate::text::pattern;

/// A heading's level and its text.
pub fn heading(line: &str) -> Option<(usize, &str)> {
    let line = unindented(line)?;
    let rest = line.trim_start_matches('#');
    let level = line.len() - rest.len();
    ((1..=6).contains(&level) && (rest.is_empty() || rest.starts_with(char::is_whitespace) || rest.starts_with('[')))
        .then(|| (level, rest.trim()))
}

pub fn is_rule(line: &str) -> bool {
    let line = unindented(line).unwrap_or_default().trim_end();
    line.len() >= 3 && ['-', '*', '_'].iter().any(|mark| line.chars().all(|c| c == *mark))
}

/// A top-level bullet's text.
pub fn bullet(line: &str) -> Option<&str> {
    let after_number = || {
        line.trim_start_matches(|c: char| c.is_ascii_digit())
            .strip_prefix(['.', ')'])
            .filter(|_| line.starts_with(|c: char| c.is_ascii_digit()))
    };
    line.strip_prefix(['-', '*', '+']).or_else(after_number)?.strip_prefix(char::is_whitespace).map(str::trim_start)
}

fn unindented(line: &str) -> Option<&str> {
    let rest = line.trim_start_matches(' ');
    (line.len() - rest.len() < 4).then_some(rest)
}

#[derive(Clone, Copy)]
pub struct Fence<'a> {
    mark: &'a str,
    info: &'a str,
}

pub fn fence(line: &str) -> Option<Fence<'_>> {
    let line = unindented(line)?;
    let first = line.chars().next().filter(|c| matches!(c, '`' | '~'))?;
    let info = line.trim_start_matches(first);
    let mark = &line[..line.len() - info.len()];
    (mark.len() >= 3 && !(first == '`' && info.contains('`'))).then(|| Fence { mark, info: info.trim() })
}

impl Fence<'_> {
    pub fn is_closed_by(self, line: &str) -> bool {
        fence(line).is_some_and(|other| other.mark.starts_with(self.mark) && other.info.is_empty())
    }
}

pub fn opens_comment(line: &str) -> bool {
    unindented(line).is_some_and(|line| line.starts_with("<!--"))
}

/// For each line, whether it is inside a code fence or an HTML comment.
///
/// One that was never closed counts as text, so that it does not hide the rest of the file.
pub fn literal_lines(lines: &[String]) -> Vec<bool> {
    literal_and_unclosed(lines).0
}

/// Whether lines that are appended could close a fence or a comment, and so change what these mean.
pub fn is_left_open(lines: &[String]) -> bool {
    !literal_and_unclosed(lines).1.is_empty()
}

fn literal_and_unclosed(lines: &[String]) -> (Vec<bool>, Vec<&str>) {
    let mut literal = vec![false; lines.len()];
    // Searches that reached the end of the file are not repeated, which keeps this linear.
    let mut never_closed: Vec<&str> = Vec::new();
    let mut at = 0;
    while at < lines.len() {
        let opener = fence(&lines[at]).map(|fence| fence.mark).or_else(|| opens_comment(&lines[at]).then_some("<!--"));
        let Some(opener) = opener.filter(|opener| !never_closed.iter().any(|known| opener.starts_with(known))) else {
            at += 1;
            continue;
        };
        match block_at(lines, at) {
            Block::Closed(block) => {
                at = block.end;
                literal[block].fill(true);
                continue;
            }
            Block::Open => never_closed.push(opener),
            Block::Abandoned => {}
        }
        at += 1;
    }
    (literal, never_closed)
}

enum Block {
    Closed(Range<usize>),
    Open,
    /// Its author forgot to close it: a later entry opens a fence of its own.
    Abandoned,
}

fn block_at(lines: &[String], start: usize) -> Block {
    let Some(opener) = fence(&lines[start]) else {
        return lines[start..]
            .iter()
            .position(|line| line.contains("-->"))
            .map_or(Block::Open, |end| Block::Closed(start..start + end + 1));
    };
    let holds_samples = ["markdown", "md"].contains(&opener.info.to_lowercase().as_str());
    let mut passed_an_entry = false;
    for (at, line) in lines.iter().enumerate().skip(start + 1) {
        if opener.is_closed_by(line) {
            return Block::Closed(start..at + 1);
        }
        if passed_an_entry && !holds_samples && fence(line).is_some_and(|other| other.mark.starts_with(opener.mark)) {
            return Block::Abandoned;
        }
        passed_an_entry |= heading(line).is_some_and(|(_, title)| pattern!(r"^\[?[A-Za-z]+-[0-9]{8}-").is_match(title));
    }
    Block::Open
}

/// A fence that nothing in `text` can close.
pub fn fenced(text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let mark = "`".repeat((longest + 1).max(3));
    format!("{mark}text\n{text}\n{mark}")
}

/// The lines of the last block between two marker lines, the markers included.
///
/// A start without its end is no block, so that the user's text after it is never taken for ours.
pub fn marked_block(lines: &[String], start: &str, end: &str) -> Option<Range<usize>> {
    let last = lines.iter().rposition(|line| line.trim_end() == end)?;
    let first = lines[..last].iter().rposition(|line| [start, end].contains(&line.trim_end()))?;
    (lines[first].trim_end() == start).then_some(first..last + 1)
}
