//! Which items have a vector.

use std::collections::HashSet;

use anyhow::Result;
use rusqlite::Connection;

use super::Item;
use crate::database::Sql;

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

pub fn keys_in_use(db: &Connection) -> Result<HashSet<String>> {
    Ok(db.column("SELECT vector_key FROM items WHERE present", [])?.into_iter().collect())
}
