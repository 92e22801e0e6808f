//! Replaces one span of a file, and later finds that span again among other people's edits.

use std::ops::Range;

use anyhow::{Result, bail};
use evolve_base::{search_terms, text};
use evolve_learn::redact;
use evolve_store::files;
use serde::{Deserialize, Serialize};
use similar::{Algorithm, DiffOp, TextDiff};

/// Both texts have the line ends of the file.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Span {
    pub old: String,
    pub new: String,
}

/// Where a span stood before and after it was replaced. It holds hashes of lines, not the file's text.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Placement {
    before: Anchor,
    after: Anchor,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
struct Anchor {
    line_hashes: Vec<String>,
    lines: Range<usize>,
    column: usize,
    unique: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Presence {
    /// The new text starts at this offset.
    At(usize),
    /// The old text is back, as on another git branch.
    Absent,
    Edited,
}

impl Span {
    /// Fits an agent's strings to the file. `old` must occur exactly once.
    pub fn fitted(file: &[u8], old: &str, new: &str) -> Result<Self> {
        let with_ends = |text: &str, end: &str| text.replace("\r\n", "\n").replace('\n', end);
        let spellings = [old.to_owned(), with_ends(old, "\r\n"), with_ends(old, "\n")];
        let Some((old, found)) = spellings
            .into_iter()
            .map(|old| (occurrences(file, &old), old))
            .find_map(|(found, old)| (!found.is_empty()).then_some((old, found)))
        else {
            bail!("`old_string` is not in the skill. The nearest text is {}", nearest(file, old));
        };
        if found.len() > 1 {
            let lines: Vec<String> = found.iter().take(10).map(|at| (line_of(file, *at) + 1).to_string()).collect();
            bail!(
                "`old_string` occurs {} times, on lines {}; add surrounding text to make it unique. The first is {}",
                found.len(),
                lines.join(", "),
                nearest(file, &old)
            );
        }
        let line_end =
            file[found[0]..].iter().position(|byte| *byte == b'\n').map_or(file.len(), |at| found[0] + at + 1);
        Ok(Self { new: with_ends(new, files::line_end(&file[..line_end])), old })
    }

    /// `None` unless the old text occurs exactly once.
    pub fn apply(&self, file: &[u8]) -> Option<(Vec<u8>, Placement)> {
        let [at] = occurrences(file, &self.old)[..] else { return None };
        let patched = [&file[..at], self.new.as_bytes(), &file[at + self.old.len()..]].concat();
        let placement =
            Placement { before: Anchor::new(file, at, &self.old), after: Anchor::new(&patched, at, &self.new) };
        Some((patched, placement))
    }

    pub fn presence(&self, file: &[u8], placement: &Placement) -> Presence {
        let Placement { before, after } = placement;
        let unchanged = |anchor: &Anchor| anchor.line_hashes == line_hashes(file);
        let sole = |text: &str| Some(occurrences(file, text)).filter(|found| found.len() == 1).map(|found| found[0]);
        // A shortened text is also found inside the old one, so an intact old span is looked for first.
        let shortened = self.old.contains(&self.new);
        if file.is_empty() || unchanged(before) || (shortened && !unchanged(after) && sole(&self.old).is_some()) {
            return Presence::Absent;
        }
        match after.follow(file, 0).or_else(|| sole(&self.new).filter(|_| after.unique)) {
            Some(at) => Presence::At(at),
            None if before.follow(file, 1).is_some() => Presence::Absent,
            None => Presence::Edited,
        }
    }

    /// In a file that has changed around the span: the old text is there, and none of the lines that were added.
    pub fn is_missing_from(&self, file: &[u8]) -> bool {
        let lines = files::lines(file);
        let mut added = self.new.lines().filter(|line| !self.old.contains(line.trim()));
        let echoed = |added: &str| {
            lines.iter().any(|line| !self.old.contains(line.trim()) && search_terms::likeness(line, added) >= 0.5)
        };
        occurrences(file, &self.old).len() == 1 && !added.any(echoed)
    }

    /// Puts the old text back where [`Presence::At`] found the new one.
    pub fn undo(&self, file: &[u8], at: usize) -> Vec<u8> {
        [&file[..at], self.old.as_bytes(), &file[at + self.new.len()..]].concat()
    }
}

impl Placement {
    /// Whether most of the patched file's lines are in this one, and one that the patch wrote.
    pub fn is_in_a_version_of(&self, file: &[u8]) -> bool {
        let (now, then) = (line_hashes(file), &self.after.line_hashes);
        let has = |hash: &&String| now.contains(hash);
        then.iter().filter(has).count() * 2 > then.len()
            && then[self.after.lines.start..].iter().take(self.after.lines.len()).any(|hash| has(&hash))
    }
}

impl Anchor {
    fn new(file: &[u8], at: usize, span: &str) -> Self {
        let first = line_of(file, at);
        let last = line_of(file, at + span.len().saturating_sub(1));
        let column = at - start_of_line(file, first);
        Self {
            line_hashes: line_hashes(file),
            lines: first..last + 1,
            column,
            unique: occurrences(file, span).len() == 1,
        }
    }

    /// The span's offset now, if its lines and `margin` lines around them are untouched.
    fn follow(&self, file: &[u8], margin: usize) -> Option<usize> {
        let needed = self.lines.start.saturating_sub(margin)..(self.lines.end + margin).min(self.line_hashes.len());
        similar::capture_diff_slices(Algorithm::Patience, &self.line_hashes, &line_hashes(file)).into_iter().find_map(
            |op| match op {
                DiffOp::Equal { old_index, new_index, len }
                    if old_index <= needed.start && needed.end <= old_index + len =>
                {
                    Some(start_of_line(file, new_index + self.lines.start - old_index) + self.column)
                }
                _ => None,
            },
        )
    }
}

fn line_hashes(file: &[u8]) -> Vec<String> {
    file.split(|byte| *byte == b'\n').map(|line| text::sha256(line)[..12].to_owned()).collect()
}

fn line_of(file: &[u8], offset: usize) -> usize {
    file[..offset].iter().filter(|byte| **byte == b'\n').count()
}

fn start_of_line(file: &[u8], line: usize) -> usize {
    file.split(|byte| *byte == b'\n').take(line).map(|line| line.len() + 1).sum()
}

/// Overlapping occurrences count, since each is a place that the text could mean.
pub fn occurrences(file: &[u8], text: &str) -> Vec<usize> {
    if text.is_empty() {
        return Vec::new();
    }
    file.windows(text.len()).enumerate().filter(|(_, window)| *window == text.as_bytes()).map(|(at, _)| at).collect()
}

/// The run of lines that is most like `wanted`, with its line number.
fn nearest(file: &[u8], wanted: &str) -> String {
    let lines = files::lines(file);
    let height = wanted.lines().count().clamp(1, 20).min(lines.len().max(1));
    let pairs = |text: &str| {
        text.to_lowercase()
            .chars()
            .take(2_000)
            .collect::<Vec<_>>()
            .windows(2)
            .map(|pair| (pair[0], pair[1]))
            .collect::<std::collections::HashSet<_>>()
    };
    let target = pairs(wanted);
    let likeness = |text: &str| {
        let own = pairs(text);
        f64::from(u8::from(text.contains(wanted)))
            + own.intersection(&target).count() as f64 / own.union(&target).count().max(1) as f64
    };
    let runs =
        lines.windows(height).map(|run| run.join("\n")).enumerate().rev().map(|(at, run)| (likeness(&run), at, run));
    let (_, at, run) = runs.max_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or_default();
    format!("on line {}:\n{}", at + 1, text::clip(&redact::mask(&run), 2_000))
}

pub fn unified_diff(name: &str, before: &[u8], after: &[u8]) -> String {
    let [before, after] = [before, after].map(|bytes| String::from_utf8_lossy(bytes).replace("\r\n", "\n"));
    redact::mask(&TextDiff::from_lines(&before, &after).unified_diff().header(name, name).to_string())
}

#[cfg(test)]
mod tests;
