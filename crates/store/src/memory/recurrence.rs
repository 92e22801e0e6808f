//! Which entries record the same trouble, and when each was seen.

use std::collections::BTreeSet;

use anyhow::Result;
use chrono::NaiveDate;
use rusqlite::Connection;

use super::item::patterns_of;
use super::{Content, Item, Kind};
use crate::Cx;
use crate::database::Sql;
use crate::ids::ItemKey;

/// An entry of the same kind that says exactly this.
pub fn exact_repeat(cx: Cx, kind: Kind, new: &Content) -> Result<Option<Item>> {
    let same = |old: &Item| {
        let old = &old.content;
        (&old.summary, &old.details, &old.error, &old.command, &old.suggested_action)
            == (&new.summary, &new.details, &new.error, &new.command, &new.suggested_action)
    };
    let condition = "workspace = ? AND kind = ? AND content ->> 'summary' = ? AND present ORDER BY key DESC";
    let candidates = Item::select(cx.db, condition, (cx.ws.id, kind, &new.summary))?;
    // What the agent logs itself must not stay the repository's.
    Ok(candidates.into_iter().filter(|old| !old.from_repository).find(same))
}

/// The entries that share the content's Pattern-Key or, if it has none, its error's fingerprint. Oldest first.
fn sharing_a_pattern(cx: Cx, content: &Content) -> Result<Vec<ItemKey>> {
    if let Some(key) = &content.pattern_key {
        let sql = "SELECT key FROM items WHERE workspace = ? AND pattern_key = ? AND present ORDER BY day, key";
        return cx.db.column(sql, (cx.ws.id, key));
    }
    let sql = "SELECT key FROM item_patterns CROSS JOIN items ON key = item WHERE pattern = ? AND workspace = ? AND present ORDER BY day, key";
    patterns_of(content).first().map_or(Ok(Vec::new()), |main| cx.db.column(sql, (main, cx.ws.id)))
}

/// The newest entry with the content's Pattern-Key or, if it has none, its error's fingerprint.
pub fn latest_with_its_pattern(cx: Cx, content: &Content) -> Result<Option<Item>> {
    sharing_a_pattern(cx, content)?.pop().map(|key| Item::by_key(cx.db, key)).transpose()
}

/// The entries of every workspace whose Error section shows this failure. Oldest first.
///
/// One side's main fingerprint must be involved: two failures can share a lesser line by chance.
pub fn with_error(cx: Cx, patterns: &[String]) -> Result<Vec<Item>> {
    let mut found = Vec::new();
    for (at, pattern) in patterns.iter().enumerate() {
        let condition = "key IN (SELECT item FROM item_patterns WHERE pattern = ? AND (main OR ?)) AND present";
        found.extend(Item::select(cx.db, condition, (pattern, at == 0))?);
    }
    Ok(in_order(found))
}

/// The entry and all that record the same trouble. Oldest first.
pub fn family(cx: Cx, item: &Item) -> Result<Vec<Item>> {
    let root = item.chain.unwrap_or(item.key);
    let linked = cx.db.column("SELECT key FROM items WHERE (key = ?1 OR chain = ?1) AND present", [root])?;
    let keys: BTreeSet<ItemKey> = linked.into_iter().chain(sharing_a_pattern(cx, &item.content)?).collect();
    let mut members = Vec::new();
    for key in keys {
        members.extend(Item::select(cx.db, "key = ? AND present", [key])?);
    }
    Ok(in_order(members))
}

fn in_order(mut items: Vec<Item>) -> Vec<Item> {
    items.sort_by_key(|item| (item.content.day(), item.key));
    items.dedup_by_key(|item| item.key);
    items
}

/// How often the family's trouble was seen. Its authors may not have kept count.
pub fn times_seen(family: &[Item]) -> u32 {
    family.iter().map(|item| item.content.count()).max().unwrap_or(0).max(family.len() as u32)
}

/// The newest fix among the entries that was not marked wrong.
pub fn latest_fix(entries: &[Item]) -> Option<(&Item, &str)> {
    entries
        .iter()
        .rev()
        .filter(|item| !item.is_discredited() && !item.is_retired() && !item.is_superseded() && !item.is_suspect())
        .find_map(|item| Some((item, item.content.fix()?)))
}

/// The entry whose fix has taken the place of this one's: the newest for the same trouble that says something else.
///
/// Neither a repository's text nor the learner's replaces what the owner or their agent wrote.
pub fn replacement(db: &Connection, item: &Item) -> Result<Option<Item>> {
    if !item.kind.is_entry() || item.is_observed() || item.content.fix().is_none() {
        return Ok(None);
    }
    let related = "key IN (SELECT key FROM items WHERE chain = ?2 UNION ALL SELECT key FROM items WHERE workspace = ?1 AND pattern_key = ?3)
        AND +workspace = ?1 AND present AND (coalesce(day, ''), key) > (coalesce(?4, ''), ?5) ORDER BY +day DESC, key DESC LIMIT 8";
    let later = Item::select(
        db,
        related,
        (item.workspace, item.chain.unwrap_or(item.key), &item.content.pattern_key, item.content.day(), item.key),
    )?;
    let may_replace = |other: &Item| {
        other.content.fix().is_some()
            && !other.muted
            && !other.is_distrusted()
            && !other.is_observed()
            && !other.is_suspect()
            && other.from_repository <= item.from_repository
    };
    Ok(later.into_iter().find(may_replace).filter(|newest| newest.content.fix() != item.content.fix()))
}

pub fn link(cx: Cx, item: &Item, earlier: &Item) -> Result<()> {
    let sql = "UPDATE items SET chain = ?2 WHERE key = ?1 OR chain = ?1";
    cx.db.run(sql, (item.chain.unwrap_or(item.key), earlier.chain.unwrap_or(earlier.key))).map(drop)
}

pub fn seen_in_session(cx: Cx, item: &Item, session: Option<&str>) -> Result<bool> {
    Ok(cx.db.count("SELECT count(*) FROM occurrences WHERE item = ? AND session = ?", (item.key, session))? > 0)
}

pub fn record_occurrence(cx: Cx, item: &Item, session: Option<&str>, day: NaiveDate) -> Result<()> {
    cx.db.run("INSERT OR IGNORE INTO occurrences VALUES (?, ?, ?)", (item.key, session, day)).map(drop)
}

/// The entries that were logged, or seen again, on a day.
pub fn keys_seen_on(cx: Cx, day: NaiveDate) -> Result<BTreeSet<ItemKey>> {
    Ok(cx.db.column("SELECT item FROM occurrences WHERE day = ?", [day])?.into_iter().collect())
}

/// Each sighting of the family's trouble, with its session if that is known.
pub fn sightings(cx: Cx, family: &[Item]) -> Result<Vec<(NaiveDate, Option<String>)>> {
    let mut all = Vec::new();
    for item in family {
        let mut own = cx.db.rows("SELECT day, session FROM occurrences WHERE item = ?", [item.key], |row| {
            Ok((row.get(0)?, row.get(1)?))
        })?;
        // What the file says counts too, for entries that were written by hand.
        for day in [item.content.day(), item.content.last_seen].into_iter().flatten() {
            if own.iter().all(|(seen, _)| *seen != day) {
                own.push((day, None));
            }
        }
        all.extend(own);
    }
    Ok(all)
}
