//! Daily files, `memory/YYYY-MM-DD.md`. They are only appended to, except for the marked review block.

use std::collections::HashSet;
use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use chrono::NaiveDate;

use super::mirror::{self, Found};
use super::{Content, Item, Kind, lost};
use crate::env::Cx;
use crate::files::{self, Locked};
use crate::{markdown, text};

const REVIEW_START: &str = "<!-- evolve:review -->";
const REVIEW_END: &str = "<!-- /evolve:review -->";
/// Ends the record of a session, which is our text and not the agent's.
const SESSION_MARK: &str = " <!-- evolve:session -->";
pub const SESSION_SOURCE: &str = "session";

pub fn path(cx: Cx, day: NaiveDate) -> PathBuf {
    cx.ws.files.join("memory").join(format!("{day}.md"))
}

/// Hosts also write `YYYY-MM-DD-topic.md`.
pub fn day_of_file(path: &Path) -> Option<NaiveDate> {
    path.file_name()?.to_str()?.get(..10)?.parse().ok()
}

/// Creates the day's file if it is missing.
pub fn ensure(cx: Cx, day: NaiveDate) -> Result<()> {
    let path = path(cx, day);
    if path.exists() {
        return Ok(());
    }
    Locked::open(&cx.env.home, &path)?.rewrite(|old| Ok(titled(old, day)))
}

fn titled(old: &[u8], day: NaiveDate) -> Vec<u8> {
    if old.is_empty() { format!("# {day}\n").into_bytes() } else { old.to_vec() }
}

/// Appends a note to today's file, as one bullet.
pub fn add_note(cx: Cx, note: &str) -> Result<Item> {
    // A space after the mark keeps the agent's note from passing for a session's record.
    let guard = if note.ends_with(SESSION_MARK) { " " } else { "" };
    let file = path(cx, cx.today());
    let mirrored = || {
        mirror::refresh(cx)?;
        let condition =
            "workspace = ? AND kind = 'note' AND content ->> 'summary' = ? AND file = ? AND present ORDER BY line";
        let stored = Item::select(cx.db, condition, (cx.ws.id, text::one_line(note), file.to_string_lossy()))?.pop();
        let stored = stored.with_context(|| {
            format!("an unclosed code fence or comment in {} would hide the note; close it first", file.display())
        })?;
        lost::note_written(cx, &stored).map(|()| stored)
    };
    Locked::open(&cx.env.home, &file)?
        .rewrite_and(|old| Ok(with_bullet(old, cx.today(), &format!("{note}{guard}"))), mirrored)
}

/// Appends a note that is gone from its file to that day's file again.
pub(super) fn put_back(cx: Cx, note: &Item) -> Result<()> {
    let (content, day) = (&note.content, note.content.logged.unwrap_or(cx.today()));
    match content.source.as_deref() {
        Some(SESSION_SOURCE) => add_session_records(cx, day, std::slice::from_ref(&content.summary)),
        _ => append_bullet(cx, day, content.details.as_ref().unwrap_or(&content.summary)),
    }
}

pub fn add_session_records(cx: Cx, day: NaiveDate, records: &[String]) -> Result<()> {
    let add = |old: Vec<u8>, record: &String| {
        with_bullet(&old, day, &format!("{}{SESSION_MARK}", text::one_line(record).replace('<', r"\<")))
    };
    Locked::open(&cx.env.home, &path(cx, day))?.rewrite(|old| Ok(records.iter().fold(old.to_vec(), add)))
}

fn append_bullet(cx: Cx, day: NaiveDate, note: &str) -> Result<()> {
    Locked::open(&cx.env.home, &path(cx, day))?.rewrite(|old| Ok(with_bullet(old, day, note)))
}

fn with_bullet(old: &[u8], day: NaiveDate, note: &str) -> Vec<u8> {
    // Four spaces keep a line that looks like a heading or a fence inside its bullet, as text.
    let bullet = format!("- {}\n", note.trim_start().replace('\n', "\n    "));
    let old = titled(old, day);
    let continues_a_list = old.ends_with(b"\n") && files::lines(&old).last().is_some_and(|last| last.starts_with("- "));
    let addition = if continues_a_list {
        bullet.replace('\n', files::line_end(&old)).into_bytes()
    } else {
        files::as_next_block(&old, &bullet)
    };
    [old, addition].concat()
}

/// Writes the day's review, in place of the previous one if there is one.
pub fn write_review(cx: Cx, day: NaiveDate, review: &[String]) -> Result<()> {
    let block = [&[REVIEW_START.to_owned()], review, &[REVIEW_END.to_owned()]].concat();
    Locked::open(&cx.env.home, &path(cx, day))?.rewrite(|old| {
        let old = titled(old, day);
        Ok(match markdown::marked_block(&files::lines(&old), REVIEW_START, REVIEW_END) {
            Some(lines) => files::splice_lines(&old, lines, &block),
            None => [old.clone(), files::as_next_block(&old, &(block.join("\n") + "\n"))].concat(),
        })
    })
}

/// Each top-level bullet or paragraph is a note.
pub fn parse(path: &Path, lines: &[String]) -> Vec<Found> {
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
        Some(Found { id: Some(id), kind: Kind::Note, content, lines: range, hash })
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
