//! Forgets an entry, a note or a long-term memory, with every copy that evolve has made of it.

use std::path::Path;

use anyhow::Result;
use evolve_store::Cx;
use evolve_store::config::Language;
use evolve_store::database::{Json, Sql};
use evolve_store::erased::{Blot, Needle, traces};
use evolve_store::files::{self, Locked};
use evolve_store::ledger::{self, Act, Door};
use evolve_store::memory::entry::{self, Writer};
use evolve_store::memory::{GLOBAL, Item, Kind, daily, mirror};
use serde_json::json;

use crate::change::{follow, retract};
use crate::observe::learning::Card;
use crate::upkeep::erase::{Extent, Job, tables};

/// A shorter text is too common to be taken for a copy.
const SHORTEST: usize = 8;

/// Returns a warning for each place that may still hold the text.
pub fn forget(cx: Cx, door: Door, item: &Item) -> Result<Vec<String>> {
    let copies = item.copies(cx.db)?;
    let failed_calls =
        Card::behind(cx.db, item.key)?.map(|card| failed_calls(cx, &card)).transpose()?.unwrap_or_default();
    take_out_of_its_file(cx, item)?;
    // What was proposed from it is withdrawn, as for any lesson that is wrong.
    cx.db.run("UPDATE items SET wrong = helped + 1 WHERE key = ? AND kind != 'memory'", [item.key])?;
    follow::lessons(cx, door)?;
    let all: Vec<&Item> = std::iter::once(item).chain(&copies).collect();
    all.iter().try_for_each(|item| retract::promotions_of(cx, door, item))?;

    let workspace = Some(item.workspace).filter(|_| all.iter().all(|item| item.workspace != GLOBAL));
    let texts: Vec<&str> = all.iter().flat_map(|item| item.texts()).collect();
    for needle in texts.iter().filter_map(|text| Needle::new(text, SHORTEST)) {
        traces::of_item(cx.db, workspace, &needle, cx.now())?;
    }
    let handles: Vec<String> = all.iter().map(|item| item.handle.clone()).collect();
    let rows = |db: &rusqlite::Connection| {
        delete_calls(db, &failed_calls)?;
        Ok(tables::blank_calls_about(db, item)? + tables::blank_items(db, &handles)?)
    };
    let file = |path: &Path, bytes: &[u8]| without(item, path, bytes);
    let found =
        Job { rows: &rows, file: &file, ..Job::new(Blot::of_texts(&texts, SHORTEST), Extent::Copies(workspace)) }
            .run(cx.store)?;
    ledger::record(cx, door, Act::Forgotten, item.label(), json!({}))?;
    Ok(found.warnings)
}

/// Forgets a lesson that has no entry, with the failed calls that it was learned from. New ones do not bring it back.
pub fn lesson(cx: Cx, door: Door, card: &Card) -> Result<Vec<String>> {
    let failed_calls = failed_calls(cx, card)?;
    card.set_muted(cx.db, true)?;
    let words = [Language::En, Language::Zh].map(|lang| card.words(lang));
    let texts: Vec<&str> = words
        .iter()
        .flat_map(|words| std::iter::once(&words.mistake).chain(&words.remedy))
        .map(String::as_str)
        .collect();
    let rows = |db: &rusqlite::Connection| {
        delete_calls(db, &failed_calls)?;
        let has_lessons = db.table_exists(None::<&str>, "lessons")?;
        if has_lessons {
            db.run("DELETE FROM lessons WHERE workspace = ? AND key = ?", (cx.ws.id, &card.key))
        } else {
            Ok(0)
        }
    };
    let found = Job { rows: &rows, ..Job::new(Blot::of_texts(&texts, SHORTEST), Extent::Copies(Some(cx.ws.id))) }
        .run(cx.store)?;
    follow::lessons(cx, door)?;
    ledger::record(cx, door, Act::Forgotten, &card.name(), json!({}))?;
    Ok(found.warnings)
}

/// Each with its time, since a backup may have another call under that key.
fn failed_calls(cx: Cx, card: &Card) -> Result<Vec<(i64, i64)>> {
    Ok(card.lesson(cx.db)?.episodes.iter().map(|episode| (episode.mark.call, episode.mark.at.timestamp())).collect())
}

fn delete_calls(db: &rusqlite::Connection, calls: &[(i64, i64)]) -> Result<usize> {
    db.run(
        "DELETE FROM calls WHERE (key, unixepoch(at)) IN (SELECT value ->> 0, value ->> 1 FROM json_each(?))",
        [Json(calls)],
    )
}

fn take_out_of_its_file(cx: Cx, item: &Item) -> Result<()> {
    match item.file.as_deref().map(Path::new).filter(|_| item.present) {
        Some(_) if item.kind.is_entry() => Writer::open(cx)?.remove(item),
        Some(path) => {
            Locked::open(&cx.store.home, path)?
                .rewrite(|bytes| Ok(without(item, path, bytes).unwrap_or_else(|| bytes.to_vec())))?;
            mirror::refresh(cx).map(drop)
        }
        None => Ok(()),
    }
}

/// Its file, also as a backup has it, without the item.
pub(super) fn without(item: &Item, path: &Path, bytes: &[u8]) -> Option<Vec<u8>> {
    let lines = files::lines(Some(bytes).filter(|_| item.file.as_deref().map(Path::new) == Some(path))?);
    if item.kind == Kind::Note {
        let found = daily::parse(path, &lines).into_iter().find(|found| found.id == item.id)?;
        return Some(files::splice_lines(bytes, found.lines, &[]));
    }
    let is_it = |found: &evolve_store::memory::Found| {
        found.id == item.id
            && found.content.logged_at == item.content.logged_at
            && found.content.clone().masked().summary == item.content.summary
    };
    let found =
        entry::parse(path, &lines, |_| true).into_iter().find(|found| is_it(found) && found.scattered.is_empty())?;
    Some(entry::without(bytes, found.lines))
}
