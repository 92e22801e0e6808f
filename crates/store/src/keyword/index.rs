//! Keeps the keyword tables in step with the items. They hold terms only, never the text.
//!
//! FTS5 says which items have a term. Its own ranking visits every match, so the scoring is ours.

use anyhow::Result;
use rusqlite::Connection;

use super::profile::{Profile, Terms};
use crate::database::{DROP_KEYWORDS, Sql};
use crate::ids::{ItemKey, WorkspaceId};
use crate::memory::Item;

const TABLES: &str = "
    CREATE VIRTUAL TABLE keywords USING fts5(terms, content = '', contentless_delete = 1, detail = none,
        tokenize = \"ascii tokenchars '-_.@:'\");
    CREATE TABLE keyword_recent (posting INTEGER PRIMARY KEY, terms TEXT NOT NULL);
    CREATE TABLE keyword_profiles (item INTEGER PRIMARY KEY, workspace INTEGER NOT NULL, length INTEGER NOT NULL, records BLOB NOT NULL);
    CREATE TABLE keyword_totals (workspace INTEGER PRIMARY KEY, items INTEGER NOT NULL, length INTEGER NOT NULL);
    UPDATE items SET indexed = 0;";

/// Each write to FTS5 makes a segment that must be merged later, so fewer items than this wait in a plain table.
const WORTH_A_SEGMENT: usize = 32;

/// A query seeks each of its terms in each segment, and FTS5 by itself lets small ones pile up. So each write merges a little.
const PAGES_MERGED: u32 = 32;

/// Items that are indexed in one transaction.
const BATCH: usize = 2_000;

/// An item's row in FTS5. It carries the item's rough length, so that the first ranking needs no other table.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Posting(pub i64);

impl Posting {
    const LENGTH_BITS: u32 = 8;

    fn new(item: ItemKey, length: u32) -> Self {
        Self(item.0 << Self::LENGTH_BITS | i64::from((u64::from(length) + 1).pow(2).ilog2()))
    }

    pub fn item(self) -> ItemKey {
        ItemKey(self.0 >> Self::LENGTH_BITS)
    }

    pub fn rough_length(self) -> f64 {
        ((1_u64 << (self.0 & 63)) as f64).sqrt()
    }
}

/// Each workspace has its own terms, so a lookup never reads another's items or is weighed by them.
pub fn token(workspace: WorkspaceId, term: &str) -> String {
    format!("{workspace}:{term}")
}

fn exists(db: &Connection) -> Result<bool> {
    // Asking the connection's copy of the schema is faster than reading it, and any query brings that up to date.
    db.count("SELECT 1 FROM items LIMIT 1", [])?;
    let tables = ["keywords", "keyword_profiles", "keyword_totals", "keyword_recent"];
    tables.iter().try_fold(true, |all, table| Ok(all && db.table_exists(Some("main"), table)?))
}

fn is_due(db: &Connection) -> Result<bool> {
    let sql = "SELECT EXISTS (SELECT 1 FROM items WHERE NOT indexed) OR (SELECT count(*) FROM keyword_recent) >= ?";
    Ok(!exists(db)? || db.value(sql, [WORTH_A_SEGMENT as u32])? == Some(true))
}

/// Indexes what changed since the last search, and creates the index if it is missing.
pub fn catch_up(db: &Connection) -> Result<()> {
    while is_due(db)? && db.atomically(|| index(db, &format!("NOT indexed LIMIT {BATCH}")))? == BATCH {}
    Ok(())
}

/// As much of that as a hook has time for: one batch of what it may recall in this workspace.
pub fn catch_up_lessons(db: &Connection, workspace: WorkspaceId) -> Result<()> {
    let due = format!("NOT indexed AND +workspace IN ({workspace}, 0) AND +kind != 'note'");
    if exists(db)? && db.value::<bool>(&format!("SELECT 1 FROM items WHERE {due}"), [])?.is_none() {
        return Ok(());
    }
    db.atomically(|| index(db, &format!("{due} ORDER BY key DESC LIMIT {BATCH}"))).map(drop)
}

/// Returns how many items matched the condition.
fn index(db: &Connection, condition: &str) -> Result<usize> {
    if !exists(db)? {
        reset(db)?;
    }
    let items = Item::select(db, condition, [])?;
    let fresh = describe(db, &items, None)?;
    let waiting = db.count("SELECT count(*) FROM keyword_recent", [])? as usize;
    if waiting + fresh.len() < WORTH_A_SEGMENT { keep_aside(db, fresh) } else { list(db, fresh) }?;
    Ok(items.len())
}

/// Indexes a new item within the caller's transaction, unless the whole index is still to be built.
/// It leaves FTS5 alone, so that damage there cannot fail that transaction.
pub fn add(db: &Connection, item: &Item, expected: &Terms) -> Result<()> {
    if exists(db)? { keep_aside(db, describe(db, std::slice::from_ref(item), Some(expected))?) } else { Ok(()) }
}

/// Empties the index and queues every item for it.
pub fn reset(db: &Connection) -> Result<()> {
    db.atomically(|| Ok(db.execute_batch(&format!("{DROP_KEYWORDS}{TABLES}"))?))
}

/// Stores the items' profiles in place of their old ones, and returns the terms that each is still to be listed under.
fn describe(db: &Connection, items: &[Item], expected: Option<&Terms>) -> Result<Vec<(Posting, String)>> {
    let count = |workspace: WorkspaceId, items: i64, length: i64| {
        let sql = "INSERT INTO keyword_totals VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET items = items + ?2, length = length + ?3";
        db.run(sql, (workspace, items, length))
    };
    let (mut stale, mut fresh) = (Vec::new(), Vec::new());
    for item in items {
        let sql = "DELETE FROM keyword_profiles WHERE item = ? RETURNING workspace, length";
        if let Some((workspace, length)) = db.row(sql, [item.key], |row| Ok((row.get(0)?, row.get(1)?)))? {
            count(workspace, -1, -i64::from(length))?;
            stale.push(Posting::new(item.key, length));
        }
        if item.present {
            let Terms { profile: Profile { length, records }, tokens, .. } = match expected {
                Some(terms) if terms.are_those_of(item) => terms,
                _ => &Terms::of(item.workspace, item.kind, &item.content),
            };
            db.run("INSERT INTO keyword_profiles VALUES (?, ?, ?, ?)", (item.key, item.workspace, length, records))?;
            count(item.workspace, 1, i64::from(*length))?;
            fresh.push((Posting::new(item.key, *length), tokens.clone()));
        }
        db.run("UPDATE items SET indexed = 1 WHERE key = ?", [item.key])?;
    }
    for Posting(row) in &stale {
        db.run("DELETE FROM keyword_recent WHERE posting = ?", [row])?;
    }
    // Together, since FTS5 writes a segment whenever another statement comes between.
    for Posting(row) in stale {
        db.run("DELETE FROM keywords WHERE rowid = ?", [row])?;
    }
    Ok(fresh)
}

fn keep_aside(db: &Connection, fresh: Vec<(Posting, String)>) -> Result<()> {
    for (Posting(row), tokens) in fresh {
        db.run("INSERT INTO keyword_recent VALUES (?, ?)", (row, tokens))?;
    }
    Ok(())
}

/// Writes these items to FTS5, and those that were kept aside.
fn list(db: &Connection, mut fresh: Vec<(Posting, String)>) -> Result<()> {
    let sql = "DELETE FROM keyword_recent RETURNING posting, terms";
    fresh.extend(db.rows(sql, [], |row| Ok((Posting(row.get(0)?), row.get(1)?)))?);
    fresh.sort_unstable();
    for (Posting(row), tokens) in fresh {
        db.run("INSERT INTO keywords (rowid, terms) VALUES (?, ?)", (row, tokens))?;
    }
    db.run("INSERT INTO keywords (keywords, rank) VALUES ('usermerge', 2)", [])?;
    db.run("INSERT INTO keywords (keywords, rank) VALUES ('merge', ?)", [PAGES_MERGED]).map(drop)
}

/// The workspace's items that are not in FTS5 yet.
pub fn recent(db: &Connection, workspace: WorkspaceId) -> Result<Vec<(Posting, Profile)>> {
    let sql = "SELECT posting, length, records FROM keyword_recent CROSS JOIN keyword_profiles ON item = posting >> ?
               WHERE workspace = ?";
    db.rows(sql, (Posting::LENGTH_BITS, workspace), |row| {
        Ok((Posting(row.get(0)?), Profile { length: row.get(1)?, records: row.get(2)? }))
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::keyword::search_as_indexed;
    use crate::memory::entry::Writer;
    use crate::memory::{Content, Kind};
    use crate::{Cx, Filter};

    fn with_an_index(test: impl FnOnce(Cx) -> Result<()>) -> Result<()> {
        crate::cx::in_a_new_home(|cx| catch_up(cx.db).and_then(|()| test(cx)))
    }

    fn saying(summary: &str) -> Content {
        Content { summary: summary.into(), ..Content::default() }
    }

    #[test]
    fn an_item_is_indexed_as_it_is_stored_and_not_as_it_was_expected() -> Result<()> {
        with_an_index(|cx| {
            let item = Writer::open(cx)?.add(Kind::Learning, &saying("Bleed the radiator"))?;
            add(cx.db, &item, &Terms::of(cx.ws.id, Kind::Learning, &saying("Oil the hinge")))?;
            let found = |word| anyhow::Ok(search_as_indexed(cx.db, word, &Filter::visible(cx)?, 5)?.len());
            assert_eq!([found("radiator")?, found("hinge")?], [1, 0]);
            Ok(())
        })
    }

    #[test]
    fn a_connection_sees_that_another_has_dropped_or_made_the_index() -> Result<()> {
        with_an_index(|cx| {
            let other = cx.store.connect()?;
            other.execute_batch("DROP TABLE keyword_totals")?;
            assert!(!exists(cx.db)?);
            reset(&other)?;
            assert!(exists(cx.db)?);
            Ok(())
        })
    }

    #[test]
    fn small_segments_do_not_pile_up() -> Result<()> {
        with_an_index(|cx| {
            for segment in 0..8 {
                list(cx.db, vec![(Posting(segment + 1), format!("term{segment}"))])?;
            }
            assert_eq!(cx.db.count("SELECT count(DISTINCT segid) FROM keywords_idx", [])?, 1);
            Ok(())
        })
    }
}
