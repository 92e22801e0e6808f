//! The questions that the rest of evolve asks about items.

use std::collections::HashSet;
use std::ops::RangeInclusive;
use std::path::Path;

use anyhow::Result;
use chrono::NaiveDate;
use rusqlite::Connection;

use super::{Item, Kind};
use crate::Cx;
use crate::database::{Json, Sql};
use crate::ids::{ItemKey, WorkspaceId};

impl Item {
    pub fn find(db: &Connection, key: ItemKey) -> Result<Option<Self>> {
        Ok(Self::select(db, "key = ?", [key])?.pop())
    }

    pub fn count(db: &Connection) -> Result<u32> {
        db.count("SELECT count(*) FROM items WHERE present", [])
    }

    /// The workspace's and the global ones.
    pub fn of_kind(cx: Cx, kind: Kind) -> Result<Vec<Self>> {
        Self::select(cx.db, "workspace IN (?, 0) AND kind = ? AND present", (cx.ws.id, kind))
    }

    pub fn with_summary(cx: Cx, kind: Kind, summary: &str) -> Result<Vec<Self>> {
        let condition = "workspace IN (?, 0) AND kind = ? AND content ->> 'summary' = ? AND present";
        Self::select(cx.db, condition, (cx.ws.id, kind, summary))
    }

    pub fn with_pattern_key(cx: Cx, key: &str) -> Result<Vec<Self>> {
        Self::select(cx.db, "workspace = ? AND pattern_key = ? AND present", (cx.ws.id, key))
    }

    pub fn from_the_hub(cx: Cx) -> Result<Vec<Self>> {
        let mut found =
            Self::select(cx.db, "workspace = ? AND pattern_key BETWEEN 'hub.' AND 'hub.g' AND present", [cx.ws.id])?;
        found.retain(Self::is_from_the_hub);
        Ok(found)
    }

    pub fn in_file(cx: Cx, path: &Path) -> Result<Vec<Self>> {
        Self::select(cx.db, "workspace = ? AND file = ? AND present ORDER BY line", (cx.ws.id, path.to_string_lossy()))
    }

    /// One that was deleted from its file by hand.
    pub fn deleted(cx: Cx, name: &str) -> Result<Option<Self>> {
        Ok(Self::select(cx.db, "workspace = ?1 AND NOT present AND ?2 IN (ref, handle)", (cx.ws.id, name))?.pop())
    }

    /// The memories that were made from it.
    pub fn copies(&self, db: &Connection) -> Result<Vec<Self>> {
        Self::select(db, "origin = ?", [self.key])
    }

    /// The latest day first, and each day's in their order.
    pub fn notes(cx: Cx, days: RangeInclusive<NaiveDate>) -> Result<Vec<Self>> {
        let condition =
            "workspace = ? AND kind = 'note' AND day BETWEEN ? AND ? AND present ORDER BY day DESC, file, line";
        Self::select(cx.db, condition, (cx.ws.id, days.start(), days.end()))
    }

    pub fn latest_notes(cx: Cx, since: NaiveDate, most: u32) -> Result<Vec<Self>> {
        Self::latest(cx, "kind = 'note'", since, most)
    }

    pub fn latest_lessons(cx: Cx, since: NaiveDate, most: u32) -> Result<Vec<Self>> {
        Self::latest(cx, "kind IN ('learning', 'error') AND wrong <= helped", since, most)
    }

    fn latest(cx: Cx, condition: &str, since: NaiveDate, most: u32) -> Result<Vec<Self>> {
        let condition = format!(
            "workspace = ? AND {condition} AND day BETWEEN ? AND ? AND present ORDER BY day DESC, line DESC LIMIT ?"
        );
        Self::select(cx.db, &condition, (cx.ws.id, since, cx.today(), most))
    }

    /// The lessons that were logged or seen again since a day, newest first.
    pub fn lessons_seen_since(cx: Cx, since: NaiveDate) -> Result<Vec<Self>> {
        let condition = "workspace = ?1 AND present AND kind IN ('learning', 'error')
            AND (day >= ?2 OR content ->> 'last_seen' >= ?2 OR key IN (SELECT item FROM occurrences WHERE day >= ?2))
            ORDER BY day DESC, key DESC";
        Self::select(cx.db, condition, (cx.ws.id, since))
    }

    pub fn requests_since(cx: Cx, since: NaiveDate) -> Result<Vec<Self>> {
        Self::select(cx.db, "workspace = ? AND present AND kind = 'feature' AND day >= ?", (cx.ws.id, since))
    }

    pub fn in_progress(cx: Cx, most: u32) -> Result<Vec<Self>> {
        let condition = "workspace = ? AND state = 'in_progress' AND kind != 'memory' AND present
            AND coalesce(day, '') <= ? ORDER BY day DESC LIMIT ?";
        Self::select(cx.db, condition, (cx.ws.id, cx.today(), most))
    }

    /// The open lessons that have most to speak for telling them unasked.
    pub fn weightiest(cx: Cx, except: &[ItemKey], most: u32) -> Result<Vec<Self>> {
        let condition = "workspace = ? AND weight > 0 AND +kind IN ('learning', 'error') AND present
            AND key NOT IN (SELECT value FROM json_each(?)) AND coalesce(state, '') NOT IN ('promoted', 'wont_fix')
            ORDER BY weight DESC, day DESC LIMIT ?";
        Self::select(cx.db, condition, (cx.ws.id, Json(except), most))
    }

    /// Newest first.
    pub fn approved_memories(cx: Cx, most: u32) -> Result<Vec<Self>> {
        let condition =
            "workspace IN (?, 0) AND kind = 'memory' AND present AND origin NOTNULL AND content ->> 'importance' >= 1
            ORDER BY key DESC LIMIT ?";
        Self::select(cx.db, condition, (cx.ws.id, most))
    }

    /// Those that helped at least `lead` times more than they were wrong.
    pub fn proven_preferences(cx: Cx, lead: u32) -> Result<Vec<Self>> {
        let condition = "workspace = ? AND kind = 'memory' AND present AND content ->> 'category' = 'preference'
            AND helped >= wrong + ?";
        Self::select(cx.db, condition, (cx.ws.id, lead))
    }

    pub fn muted(cx: Cx) -> Result<Vec<Self>> {
        Self::select(cx.db, "workspace IN (?, 0) AND present AND muted", [cx.ws.id])
    }

    /// The entries and memories whose See Also or text names it.
    pub fn citing(&self, cx: Cx) -> Result<Vec<Self>> {
        let condition = "workspace = ?1 AND present AND kind != 'note' AND key != ?2 AND origin IS NOT ?2
                         AND (content GLOB '*' || ?3 || '[^0-9A-Za-z]*' OR instr(content, ?4)) ORDER BY day, key";
        Self::select(cx.db, condition, (cx.ws.id, self.key, self.label(), &self.handle))
    }

    /// Every id that leads to an entry or a memory here.
    pub fn ids(cx: Cx) -> Result<HashSet<String>> {
        let sql = "SELECT id FROM items WHERE workspace IN (?, 0) AND present AND kind != 'note' AND id NOTNULL";
        Ok(cx.db.column(sql, [cx.ws.id])?.into_iter().collect())
    }

    pub fn ever_marked_wrong(cx: Cx) -> Result<Vec<Self>> {
        Self::select(cx.db, "workspace = ? AND wrong > 0", [cx.ws.id])
    }

    pub fn vouched_for(cx: Cx) -> Result<Vec<Self>> {
        Self::select(cx.db, "workspace = ? AND present AND vouched = source_hash", [cx.ws.id])
    }

    /// The same lesson in other workspaces.
    pub fn twins(&self, db: &Connection) -> Result<Vec<Self>> {
        let same = "workspace IN (SELECT id FROM workspaces WHERE id != ?1 AND NOT forgotten) AND present
            AND kind IN ('learning', 'error') AND wrong <= helped AND (pattern_key = ?2 OR content ->> 'summary' = ?3
                OR key IN (SELECT item FROM item_patterns WHERE main
                    AND pattern IN (SELECT pattern FROM item_patterns WHERE main AND item = ?4)))";
        Self::select(db, same, (self.workspace, &self.content.pattern_key, &self.content.summary, self.key))
    }

    /// The items around it in its file, `most` on each side, with how many places away each stands.
    pub fn neighbours(&self, db: &Connection, most: u32) -> Result<Vec<(ItemKey, u32)>> {
        let mut found = Vec::new();
        for sql in [
            "SELECT key FROM items WHERE workspace = ? AND file = ? AND line < ? AND present ORDER BY line DESC LIMIT ?",
            "SELECT key FROM items WHERE workspace = ? AND file = ? AND line > ? AND present ORDER BY line LIMIT ?",
        ] {
            found.extend(db.column(sql, (self.workspace, &self.file, self.line, most))?.into_iter().zip(1..));
        }
        Ok(found)
    }

    /// Whether another clone of its project is to hear of it: it is an entry of the owner's that git has not taken there.
    pub fn is_news_to(&self, db: &Connection, clone: WorkspaceId) -> Result<bool> {
        let sql =
            "SELECT count(*) FROM items WHERE workspace = ? AND id = ? AND content ->> 'logged_at' IS ? AND present";
        Ok(self.kind.is_entry()
            && !self.from_repository
            && !self.is_from_the_hub()
            && db.count(sql, (clone, &self.id, &self.content.logged_at))? == 0)
    }

    pub fn count_showing(db: &Connection, key: ItemKey) -> Result<()> {
        db.run("UPDATE items SET shown = shown + 1 WHERE key = ?", [key]).map(drop)
    }

    /// Counts how the attempt after a showing went.
    pub fn count_attempt(db: &Connection, key: ItemKey, worked: bool, recurred: bool) -> Result<()> {
        let sql = "UPDATE items SET worked = worked + ?, recurred = recurred + ? WHERE key = ?";
        db.run(sql, (worked, recurred, key)).map(drop)
    }
}

/// Whether anything was logged, noted or seen again on a day.
pub fn any_on(cx: Cx, day: NaiveDate) -> Result<bool> {
    let sql = "SELECT EXISTS (SELECT 1 FROM items WHERE workspace = ?1 AND kind IN ('learning', 'error', 'feature', 'note') AND day = ?2 AND present)
        OR EXISTS (SELECT 1 FROM occurrences WHERE day = ?2)
        OR EXISTS (SELECT 1 FROM signals WHERE workspace = ?1 AND at >= ?3 AND at < ?4)";
    let span = cx.ws.span_of(day);
    Ok(cx.db.value(sql, (cx.ws.id, day, span.start, span.end))? == Some(true))
}

/// Those of the fingerprints that an entry in any workspace has.
pub fn logged_among(db: &Connection, patterns: &[&String]) -> Result<HashSet<String>> {
    if patterns.is_empty() {
        return Ok(HashSet::new());
    }
    let sql = "SELECT value FROM json_each(?) WHERE value IN (SELECT pattern FROM item_patterns)";
    Ok(db.column(sql, [Json(patterns)])?.into_iter().collect())
}
