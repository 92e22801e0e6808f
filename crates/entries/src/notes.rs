//! The notes in a daily file.

use std::collections::HashSet;
use std::ops::Range;
use std::path::Path;

use chrono::NaiveDate;

use crate::{Content, Found, Kind, markdown, merge, text};

pub const REVIEW_START: &str = "<!-- evolve:review -->";
pub const REVIEW_END: &str = "<!-- /evolve:review -->";
/// Ends the record of a session, which is our text and not the agent's.
pub const SESSION_MARK: &str = " <!-- evolve:session -->";
pub const SESSION_SOURCE: &str = "session";

/// Hosts also write `YYYY-MM-DD-topic.md`.
pub fn day_of_file(path: &Path) -> Option<NaiveDate> {
    path.file_name()?.to_str()?.get(..10)?.parse().ok()
}

/// Each top-level bullet or paragraph is a note.
pub fn parse(path: &Path, lines: &[String]) -> Vec<Found> {
    merge::read(lines, |lines, _| parse_untangled(path, lines))
}

fn parse_untangled(path: &Path, lines: &[String]) -> Vec<Found> {
    let day = day_of_file(path);
    let mut ids = HashSet::new();
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let note = |(range, heading): (Range<usize>, Option<&str>)| {
        let first = markdown::bullet(&lines[range.start]).unwrap_or(&lines[range.start]);
        let rest = lines[range.start + 1..range.end].iter().map(|line| line.strip_prefix("    ").unwrap_or(line));
        let whole = std::iter::once(first).chain(rest).collect::<Vec<_>>().join("\n");
        let (whole, source) = match whole.strip_suffix(SESSION_MARK) {
            Some(record) => (record.replace(r"\<", "<"), Some(SESSION_SOURCE.to_owned())),
            None => (whole, None),
        };
        let summary = text::non_empty(&text::one_line(&whole))?;
        let numbered = |copy: u32| {
            format!(
                "NOTE-{}-{}",
                day.unwrap_or_default().format("%Y%m%d"),
                &text::key_of(&[&name, &summary, &copy.to_string()])[..8]
            )
        };
        let id = (0..).map(numbered).find(|id| ids.insert(id.clone()))?;
        let hash = text::key_of(&[&id, &whole, heading.unwrap_or_default()]);
        let details = whole.contains('\n').then_some(whole);
        let content = Content {
            summary,
            details,
            category: heading.map(str::to_owned),
            logged: day,
            source,
            ..Content::default()
        };
        Some(Found { id: Some(id), kind: Kind::Note, content, lines: range, hash, scattered: Vec::new() })
    };
    blocks(lines).into_iter().filter_map(note).collect()
}

/// The lines of each note, with the heading that it stands under.
fn blocks(lines: &[String]) -> Vec<(Range<usize>, Option<&str>)> {
    let literal = markdown::literal_lines(lines);
    let review = markdown::marked_block(lines, REVIEW_START, REVIEW_END).unwrap_or_default();
    let front_matter_end = lines
        .iter()
        .skip(1)
        .position(|line| line == "---")
        .filter(|_| lines[0] == "---" && lines[1].contains(':'))
        .map_or(0, |at| at + 2);
    let mut blocks: Vec<(Range<usize>, Option<&str>)> = Vec::new();
    let (mut heading, mut open, mut after_blank, mut in_comment) = (None, false, false, false);
    for (at, line) in lines.iter().enumerate().skip(front_matter_end) {
        in_comment = literal[at] && (markdown::opens_comment(line) || (in_comment && !lines[at - 1].contains("-->")));
        if line.trim().is_empty() {
            after_blank = true;
            continue;
        }
        if review.contains(&at) || in_comment || (!literal[at] && markdown::is_rule(line)) {
            open = false;
        } else if let Some((level, title)) = markdown::heading(line).filter(|_| !literal[at]) {
            (heading, open) = ((level > 1).then_some(title), false);
        } else {
            let continues =
                literal[at] || line.starts_with([' ', '\t']) || (!after_blank && markdown::bullet(line).is_none());
            match blocks.last_mut().filter(|_| open && continues) {
                Some((range, _)) => range.end = at + 1,
                None => blocks.push((at..at + 1, heading)),
            }
            open = true;
        }
        after_blank = false;
    }
    blocks
}
