//! Which items have a vector.

use anyhow::Result;
use rusqlite::Connection;

use super::{Item, Kind};
use crate::database::{Json, Sql};
use crate::ids::WorkspaceId;

pub fn count_waiting(db: &Connection) -> Result<u32> {
    db.count("SELECT count(*) FROM items WHERE present AND NOT embedded", [])
}

/// Newest first.
pub fn waiting(db: &Connection, most: u32) -> Result<Vec<Item>> {
    Item::select(db, "present AND NOT embedded ORDER BY key DESC LIMIT ?", [most])
}

pub fn mark(db: &Connection, vector_key: &str) -> Result<()> {
    db.run("UPDATE items SET embedded = 1 WHERE vector_key = ? AND present", [vector_key]).map(drop)
}

pub fn unmark_all(db: &Connection) -> Result<()> {
    db.run("UPDATE items SET embedded = 0 WHERE embedded", []).map(drop)
}

/// Those of the keys that no item has any more.
pub fn unused(db: &Connection, keys: &[String]) -> Result<Vec<String>> {
    let sql =
        "SELECT value FROM json_each(?) WHERE NOT EXISTS (SELECT 1 FROM items WHERE vector_key = value AND present)";
    db.column(sql, [Json(keys)])
}

/// Each kind of item of which a workspace has so many, with their number.
pub fn groups_of_at_least(db: &Connection, least: usize) -> Result<Vec<(WorkspaceId, Kind, usize)>> {
    let sql =
        "SELECT workspace, kind, count(*) FROM items WHERE present AND embedded GROUP BY 1, 2 HAVING count(*) >= ?";
    db.rows(sql, [least as i64], |row| Ok((row.get(0)?, row.get(1)?, row.get::<_, u32>(2)? as usize)))
}
