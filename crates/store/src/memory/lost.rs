//! Entries and notes that we wrote and that are gone from their files, as when a host overwrites one.
//!
//! A deletion may be deliberate, so nothing is put back unasked.

use anyhow::Result;
use chrono::NaiveDate;
use evolve_base::clock::Time;
use evolve_base::search_terms;

use super::entry::Writer;
use super::{Item, daily, mirror};
use crate::Cx;
use crate::database::Sql;

/// `recover` without ids leaves alone what has been gone for longer.
const RECENT_DAYS: i64 = 14;

pub(super) fn note_written(cx: Cx, item: &Item) -> Result<()> {
    cx.db.run("INSERT OR IGNORE INTO written (item, at) VALUES (?, ?)", (item.key, cx.now())).map(drop)
}

/// Notes the day on which each loss was first seen, and returns those first seen within `days`.
///
/// That is today even if an earlier day is being reviewed, whose digest may have gone out already.
fn find(cx: Cx, days: std::ops::RangeInclusive<NaiveDate>) -> Result<Vec<Item>> {
    cx.db.run(
        "UPDATE written SET missed = NULL WHERE missed IS NOT NULL AND (SELECT present FROM items WHERE key = item)",
        [],
    )?;
    let session_records = "INSERT OR IGNORE INTO written (item, at) SELECT key, ? FROM items WHERE workspace = ? AND kind = 'note' AND NOT present AND content ->> 'source' = ?";
    cx.db.run(session_records, (cx.now(), cx.ws.id, daily::SESSION_SOURCE))?;
    let first_seen = "UPDATE written SET missed = ? WHERE missed IS NULL AND (SELECT workspace = ? AND NOT present FROM items WHERE key = item)";
    cx.db.run(first_seen, (cx.today(), cx.ws.id))?;
    let gone =
        "workspace = ? AND NOT present AND key IN (SELECT item FROM written WHERE missed BETWEEN ? AND ?) ORDER BY key";
    let mut lost = Vec::new();
    for item in Item::select(cx.db, gone, (cx.ws.id, days.start(), days.end()))? {
        // A note has no id in its file, so a reworded one looks like a loss and a new note.
        let others = if item.kind.is_entry() {
            Vec::new()
        } else {
            Item::select(
                cx.db,
                "workspace = ? AND file = ? AND present AND key NOT IN (SELECT item FROM written)",
                (cx.ws.id, &item.file),
            )?
        };
        // A line that is appended right below a note becomes part of it.
        let own = &item.content.summary;
        let lives_on_in = |other: &Item| {
            other.content.summary.starts_with(&format!("{own} "))
                || search_terms::likeness(&other.content.summary, own) >= 0.6
        };
        if others.iter().any(lives_on_in) {
            cx.db.run("DELETE FROM written WHERE item = ?", [item.key])?;
        } else {
            lost.push(item);
        }
    }
    Ok(lost)
}

/// The losses that the review of `day` tells of. Each is told on one day only.
pub fn for_review(cx: Cx, day: NaiveDate) -> Result<Vec<Item>> {
    find(cx, day..=day)
}

/// Puts back what was lost recently, or else the items with these ids, and returns them.
pub fn recover(cx: Cx, ids: &[String]) -> Result<Vec<Item>> {
    let writer = Writer::open(cx)?;
    mirror::refresh(cx)?;
    let since = if ids.is_empty() { cx.today() - chrono::TimeDelta::days(RECENT_DAYS) } else { NaiveDate::default() };
    let mut lost = find(cx, since..=cx.today())?;
    let is_named =
        |item: &Item, id: &String| [item.label(), &item.reference].iter().any(|name| name.eq_ignore_ascii_case(id));
    if let Some(unknown) = ids.iter().find(|id| !lost.iter().any(|item| is_named(item, id))) {
        anyhow::bail!("{unknown} is not something that evolve wrote and that is gone");
    }
    lost.retain(|item| ids.is_empty() || ids.iter().any(|id| is_named(item, id)));
    for item in &lost {
        if item.kind.is_entry() {
            let written: Option<Time> = cx.db.value("SELECT at FROM written WHERE item = ?", [item.key])?;
            writer.put_back(item, written.unwrap_or(cx.now()))?;
        } else {
            daily::put_back(cx, item)?;
        }
    }
    mirror::refresh(cx)?;
    Ok(lost)
}
