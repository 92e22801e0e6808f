//! Daily files, `memory/YYYY-MM-DD.md`. They are only appended to, except for the marked review block.

use std::path::PathBuf;

use anyhow::{Context, Result};
use chrono::NaiveDate;
use evolve_base::text;
use evolve_entries::markdown;
use evolve_entries::notes::{REVIEW_END, REVIEW_START, SESSION_MARK};
pub use evolve_entries::notes::{SESSION_SOURCE, day_of_file, parse};

use super::{Item, lost, mirror};
use crate::Cx;
use crate::files::{self, Locked};

pub fn path(cx: Cx, day: NaiveDate) -> PathBuf {
    cx.ws.notes().join("memory").join(format!("{day}.md"))
}

/// Creates the day's file if it is missing.
pub fn ensure(cx: Cx, day: NaiveDate) -> Result<()> {
    let path = path(cx, day);
    if path.exists() {
        return Ok(());
    }
    Locked::open(&cx.store.home, &path)?.rewrite(|old| Ok(titled(old, day)))
}

pub fn titled(old: &[u8], day: NaiveDate) -> Vec<u8> {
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
        stored.vouch(cx.db)?;
        lost::note_written(cx, &stored).map(|()| stored)
    };
    Locked::open(&cx.store.home, &file)?
        .rewrite_and(|old| Ok(with_bullet(old, cx.today(), &format!("{note}{guard}"))), mirrored)
}

/// Appends a note that is gone from its file to that day's file again.
pub(super) fn put_back(cx: Cx, note: &Item) -> Result<()> {
    let (content, day) = (&note.content, note.content.day().unwrap_or(cx.today()));
    match content.source.as_deref() {
        Some(SESSION_SOURCE) => add_session_records(cx, day, std::slice::from_ref(&content.summary)),
        _ => append_bullet(cx, day, content.details.as_ref().unwrap_or(&content.summary)),
    }
}

pub fn add_session_records(cx: Cx, day: NaiveDate, records: &[String]) -> Result<()> {
    let add = |old: Vec<u8>, record: &String| {
        with_bullet(&old, day, &format!("{}{SESSION_MARK}", text::one_line(record).replace('<', r"\<")))
    };
    Locked::open(&cx.store.home, &path(cx, day))?.rewrite(|old| Ok(records.iter().fold(old.to_vec(), add)))
}

fn append_bullet(cx: Cx, day: NaiveDate, note: &str) -> Result<()> {
    Locked::open(&cx.store.home, &path(cx, day))?.rewrite(|old| Ok(with_bullet(old, day, note)))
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
    Locked::open(&cx.store.home, &path(cx, day))?.rewrite(|old| {
        let old = titled(old, day);
        Ok(match markdown::marked_block(&files::lines(&old), REVIEW_START, REVIEW_END) {
            Some(lines) => files::splice_lines(&old, lines, &block),
            None => [old.clone(), files::as_next_block(&old, &(block.join("\n") + "\n"))].concat(),
        })
    })
}

/// The lines that we wrote from what was recorded: the records of sessions, and the review.
pub fn our_lines(lines: &[String]) -> Vec<usize> {
    let review = markdown::marked_block(lines, REVIEW_START, REVIEW_END).unwrap_or_default();
    (0..lines.len()).filter(|at| review.contains(at) || is_a_session_record(&lines[*at])).collect()
}

pub fn is_a_session_record(line: &str) -> bool {
    line.ends_with(SESSION_MARK)
}

/// Whether the file holds nothing but its title and our lines.
pub fn is_all_ours(lines: &[String], day: NaiveDate) -> bool {
    let ours = our_lines(lines);
    (0..lines.len()).all(|at| ours.contains(&at) || lines[at].trim().is_empty() || lines[at] == format!("# {day}"))
}
