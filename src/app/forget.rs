//! Erases a long-term memory from every place in the home, and names the places that it cannot reach.

use std::path::PathBuf;

use anyhow::Result;
use serde_json::json;
use walkdir::{DirEntry, WalkDir};

use crate::change::decide;
use crate::env::Cx;
use crate::ledger::{self, Act, Door};
use crate::memory::{Item, long_term};
use crate::search;
use crate::store::{Sql, backup};

/// Returns a warning for each place that still holds the text.
pub fn forget(cx: Cx, door: Door, memory: &Item) -> Result<Vec<String>> {
    let mut warnings = decide::erase_promotions_of(cx, door, memory)?;
    long_term::forget(cx, memory)?;
    ledger::record(cx, door, Act::Forgotten, memory.label(), json!({}))?;
    if !search::keyword::purge(cx.db)? {
        warnings.push("evolve.db-wal is in use and still holds its text; forget it again later".into());
    }
    if search::tidy_vectors(cx.env).is_err() {
        search::discard_vectors(cx.env)?;
    }
    let backups = backups_holding(cx, memory)?.into_iter().map(|path| ("backup", path));
    let copies = backups.chain(snapshots_holding(cx, memory).into_iter().map(|path| ("snapshot", path)));
    warnings.extend(copies.map(|(what, path)| format!("the {what} {} still holds its text", path.display())));
    Ok(warnings)
}

fn backups_holding(cx: Cx, memory: &Item) -> Result<Vec<PathBuf>> {
    let holds = |path: &PathBuf| {
        let sql = "SELECT count(*) FROM items WHERE kind = 'memory' AND ref = ? AND content ->> 'summary' != ''";
        // One that cannot be read may hold it.
        backup::open_read_only(path).and_then(|db| db.count(sql, [&memory.reference])).map_or(true, |count| count > 0)
    };
    Ok(backup::copies(&cx.env.home, cx.db)?.into_iter().filter(holds).collect())
}

/// A promoted memory was a line in an instructions file, which later changes copied.
fn snapshots_holding(cx: Cx, memory: &Item) -> Vec<PathBuf> {
    let text = &memory.content.summary;
    let holds = |path: &PathBuf| {
        !text.is_empty() && std::fs::read(path).is_ok_and(|bytes| String::from_utf8_lossy(&bytes).contains(text))
    };
    let found = WalkDir::new(cx.env.home.path("snapshots")).sort_by_file_name().into_iter().flatten();
    found.map(DirEntry::into_path).filter(holds).collect()
}
