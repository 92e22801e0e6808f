//! The indexed vectors once more, by key and at two bytes a dimension.
//!
//! A search ranks some 150 scattered rows. LanceDB takes 0.3 ms to fetch each, which is several times the rest of the search.

use std::path::Path;

use anyhow::Result;
use rusqlite::{Connection, OptionalExtension};

use super::{Near, Row};

const UNIT: f32 = i16::MAX as f32;

pub struct ByKey(Connection);

/// Keys are hashes, so their first digits tell them apart.
pub fn short(key: &str) -> i64 {
    u64::from_str_radix(key.get(..16).unwrap_or(key), 16).unwrap_or_default() as i64
}

impl ByKey {
    pub fn open(path: &Path) -> Result<Self> {
        let db = Connection::open(path)?;
        db.execute_batch(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA secure_delete = ON; PRAGMA cache_size = -24000;
             CREATE TABLE IF NOT EXISTS vectors (short INTEGER NOT NULL UNIQUE, key TEXT NOT NULL, vector BLOB NOT NULL);",
        )?;
        Ok(Self(db))
    }

    /// The vectors have a length of 1.
    pub fn add(&mut self, rows: &[Row]) -> Result<()> {
        let transaction = self.0.transaction()?;
        for row in rows {
            let bytes: Vec<u8> =
                row.vector.iter().flat_map(|value| ((value * UNIT).round() as i16).to_le_bytes()).collect();
            transaction.prepare_cached("INSERT OR IGNORE INTO vectors VALUES (?, ?, ?)")?.execute((
                short(row.key),
                row.key,
                bytes,
            ))?;
        }
        Ok(transaction.commit()?)
    }

    pub fn remove(&mut self, keys: &[String]) -> Result<()> {
        let transaction = self.0.transaction()?;
        for key in keys {
            transaction.prepare_cached("DELETE FROM vectors WHERE short = ?")?.execute([short(key)])?;
        }
        transaction.commit()?;
        self.settle()
    }

    /// Also takes what was removed out of the log.
    pub fn settle(&self) -> Result<()> {
        Ok(self.0.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)")?)
    }

    pub fn cosines(&self, asked: &[f32], shorts: impl Iterator<Item = i64>) -> Result<Vec<Near>> {
        let (_snapshot, mut found) = (self.0.unchecked_transaction()?, Vec::new());
        let mut select = self.0.prepare_cached("SELECT key, vector FROM vectors WHERE short = ?")?;
        for short in shorts {
            let measure = |row: &rusqlite::Row| {
                let own =
                    row.get_ref(1)?.as_blob()?.as_chunks().0.iter().map(|bytes| f32::from(i16::from_le_bytes(*bytes)));
                Ok((row.get(0)?, own.zip(asked).map(|(a, b)| a * b).sum::<f32>() / UNIT))
            };
            found.extend(select.query_row([short], measure).optional()?);
        }
        Ok(found)
    }
}
