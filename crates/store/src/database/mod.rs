//! Opens `evolve.db`. Each table's queries live in the module that owns it.

pub mod backup;
pub mod damage;
pub mod packed;

use std::ops::Deref;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result};
use rusqlite::config::DbConfig;
use rusqlite::types::{Assign, FromSql, FromSqlError, FromSqlResult, ValueRef};
use rusqlite::{Connection, OptionalExtension, Params, Row, ToSql, Transaction, TransactionBehavior};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::home::Home;

/// Format `n` is reached by the first `n` of these. A released one is never edited.
const MIGRATIONS: [&str; 2] = [include_str!("format_1.sql"), include_str!("format_2.sql")];

/// The setting that holds when a backup was last restored. Nothing from before is sent again.
pub const RESTORED_AT: &str = "restored_at";

/// The keyword index, which is rebuilt unasked.
pub const DROP_KEYWORDS: &str = "DROP TABLE IF EXISTS main.keywords;
    DROP TABLE IF EXISTS main.keyword_recent;
    DROP TABLE IF EXISTS main.keyword_profiles;
    DROP TABLE IF EXISTS main.keyword_totals;";

/// On macOS a plain `fsync` leaves a commit in the drive's cache.
const FULL_SYNC: &str = "PRAGMA fullfsync = ON;";

/// Spares SQLite a lock and a count at each allocation. It has to come before the first connection and thread.
pub fn configure_sqlite() {
    // SAFETY: no other thread runs yet, and this option takes one int. Too late, it only returns an error code.
    unsafe { rusqlite::ffi::sqlite3_config(rusqlite::ffi::SQLITE_CONFIG_MEMSTATUS, 0) };
}

/// A later evolve has migrated the database, which this one must leave alone.
#[derive(Debug, thiserror::Error)]
#[error("it has format {0}, and evolve {version} knows formats up to {known}; upgrade evolve", version = env!("CARGO_PKG_VERSION"), known = MIGRATIONS.len())]
pub struct NewerFormat(usize);

pub struct Database {
    home: Home,
    patience: Duration,
    /// Each with the inode of the file that it has open.
    idle: Mutex<Vec<(Connection, u64)>>,
}

/// A connection that returns to its pool when dropped.
pub struct Db<'a> {
    database: &'a Database,
    connection: Option<(Connection, u64)>,
}

impl Database {
    /// `patience` is how long a write waits for another process's.
    pub fn new(home: Home, patience: Duration) -> Self {
        Self { home, patience, idle: Mutex::default() }
    }

    /// Checks the file and its format each time, since another process may have replaced or migrated it.
    pub fn connect(&self) -> Result<Db<'_>> {
        let reused = self
            .idle
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .pop()
            .filter(|(_, inode)| self.inode().ok() == Some(*inode));
        let connection = match reused {
            Some(reused) => format_of(&reused.0).map(|_| reused),
            None => self.open().and_then(|db| Ok((db, self.inode()?))),
        };
        let connection = connection
            .with_context(|| format!("cannot open {}", self.path().display()))
            .map_err(|error| self.explain(error))?;
        Ok(Db { database: self, connection: Some(connection) })
    }

    /// If the error comes from a corrupt database, sets that aside and says what to do.
    pub fn explain(&self, error: anyhow::Error) -> anyhow::Error {
        if damage::is_corruption(&error) {
            damage::set_aside_if_corrupt(&self.home).err().unwrap_or(error)
        } else {
            error
        }
    }

    fn inode(&self) -> std::io::Result<u64> {
        Ok(self.path().metadata()?.ino())
    }

    fn path(&self) -> PathBuf {
        self.home.path("evolve.db")
    }

    fn open(&self) -> Result<Connection> {
        // SQLite would create it readable by all. Closing it once it is in use would drop that connection's locks.
        if !self.path().exists() {
            let _turn = self.home.lock("migrate")?;
            (!self.path().exists()).then(|| self.home.append_to("evolve.db")).transpose()?;
        }
        let db = Connection::open(self.path())?;
        db.busy_timeout(self.patience)?;
        db.set_prepared_statement_cache_capacity(128);
        // Else a plan may depend on the bound values, and its statement is compiled again for each call.
        db.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
        db.execute_batch("PRAGMA foreign_keys = ON; PRAGMA synchronous = FULL; PRAGMA secure_delete = ON;")?;
        db.execute_batch(FULL_SYNC)?;
        if format_of(&db)? < MIGRATIONS.len() {
            // Switching to WAL does not wait for a busy database, so processes take turns here.
            let _turn = self.home.lock("migrate")?;
            db.pragma_update(None, "journal_mode", "WAL")?;
            db.atomically(|| {
                let is_new = format_of(&db)? == 0;
                migrate(&db)?;
                if is_new { damage::carry_workspaces(&self.home, &db) } else { Ok(()) }
            })?;
        }
        Ok(db)
    }
}

fn migrate(db: &Connection) -> Result<()> {
    db.atomically(|| {
        for migration in &MIGRATIONS[format_of(db)?..] {
            db.execute_batch(migration)?;
        }
        Ok(db.pragma_update(None, "user_version", MIGRATIONS.len() as u32)?)
    })
}

fn format_of(db: &Connection) -> Result<usize> {
    match db.count("PRAGMA user_version", [])? as usize {
        format if format > MIGRATIONS.len() => Err(NewerFormat(format).into()),
        format => Ok(format),
    }
}

impl Deref for Db<'_> {
    type Target = Connection;

    fn deref(&self) -> &Connection {
        &self.connection.as_ref().expect("present until dropped").0
    }
}

impl Drop for Db<'_> {
    fn drop(&mut self) {
        self.database.idle.lock().unwrap_or_else(PoisonError::into_inner).extend(self.connection.take());
    }
}

/// Short forms of the calls that every module makes.
pub trait Sql {
    fn run(&self, sql: &str, params: impl Params) -> Result<usize>;
    fn rows<T>(&self, sql: &str, params: impl Params, read: impl FnMut(&Row) -> rusqlite::Result<T>) -> Result<Vec<T>>;
    fn row<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnOnce(&Row) -> rusqlite::Result<T>,
    ) -> Result<Option<T>>;
    /// Runs `work` in a write transaction, or as part of the one that is open.
    fn atomically<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T>;
    /// Many small reads in one transaction see one state, and take SQLite's locks once.
    fn in_one_snapshot<T>(&self, read: impl FnOnce() -> Result<T>) -> Result<T>;

    fn column<T: FromSql>(&self, sql: &str, params: impl Params) -> Result<Vec<T>> {
        self.rows(sql, params, |row| row.get(0))
    }

    /// The first column of the first row. No row and NULL are both `None`.
    fn value<T: FromSql>(&self, sql: &str, params: impl Params) -> Result<Option<T>> {
        Ok(self.row(sql, params, |row| row.get::<_, Option<T>>(0))?.flatten())
    }

    fn count(&self, sql: &str, params: impl Params) -> Result<u32> {
        Ok(self.value(sql, params)?.unwrap_or(0))
    }

    fn setting(&self, key: &str) -> Result<Option<String>> {
        self.value("SELECT value FROM state WHERE key = ?", [key])
    }

    fn set_setting(&self, key: &str, value: &str) -> Result<()> {
        self.run("INSERT OR REPLACE INTO state VALUES (?, ?)", [key, value]).map(drop)
    }

    /// The settings whose keys start this way, each with the rest of its key.
    fn settings_under(&self, start: &str) -> Result<Vec<(String, String)>> {
        let sql = "SELECT substr(key, length(?1) + 1), value FROM state WHERE instr(key, ?1) = 1";
        self.rows(sql, [start], |row| row.try_into())
    }

    fn remove_settings(&self, start: &str) -> Result<()> {
        self.run("DELETE FROM state WHERE instr(key, ?) = 1", [start]).map(drop)
    }

    fn last_number(&self, counter: &str) -> Result<i64> {
        Ok(self.value("SELECT last FROM counters WHERE name = ?", [counter])?.unwrap_or(0))
    }

    /// The next number of a counter, above `floor` too. A number is never handed out twice.
    fn next_number(&self, counter: &str, floor: i64) -> Result<i64> {
        let sql = "INSERT INTO counters VALUES (?1, ?2 + 1) ON CONFLICT DO UPDATE SET last = max(last, ?2) + 1 RETURNING last";
        self.atomically(|| self.value(sql, (counter, floor))?.context("the counter returned nothing"))
    }
}

impl Sql for Connection {
    fn run(&self, sql: &str, params: impl Params) -> Result<usize> {
        Ok(self.prepare_cached(sql)?.execute(params)?)
    }

    fn rows<T>(&self, sql: &str, params: impl Params, read: impl FnMut(&Row) -> rusqlite::Result<T>) -> Result<Vec<T>> {
        Ok(self.prepare_cached(sql)?.query_map(params, read)?.collect::<Result<_, _>>()?)
    }

    fn row<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnOnce(&Row) -> rusqlite::Result<T>,
    ) -> Result<Option<T>> {
        Ok(self.prepare_cached(sql)?.query_row(params, read).optional()?)
    }

    fn atomically<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        if !self.is_autocommit() {
            return work();
        }
        let transaction = Transaction::new_unchecked(self, TransactionBehavior::Immediate)?;
        let value = work()?;
        transaction.commit()?;
        Ok(value)
    }

    fn in_one_snapshot<T>(&self, read: impl FnOnce() -> Result<T>) -> Result<T> {
        let _snapshot = self.is_autocommit().then(|| self.unchecked_transaction()).transpose()?;
        read()
    }
}

/// How many calls, items and signals were ever stored.
pub fn rows_ever(db: &Connection) -> Result<i64> {
    let sql = "SELECT total(seq) + (SELECT coalesce(max(rowid), 0) FROM signals) FROM sqlite_sequence WHERE name IN ('calls', 'items')";
    Ok(db.value::<f64>(sql, [])?.unwrap_or(0.0) as i64)
}

/// A value kept in a column as JSON.
pub struct Json<T>(pub T);

impl<T: Serialize> ToSql for Json<T> {
    fn to_sql(&self, slot: Assign) -> rusqlite::Result<()> {
        let text =
            serde_json::to_string(&self.0).map_err(|error| rusqlite::Error::ToSqlConversionFailure(error.into()))?;
        text.to_sql(slot)
    }
}

impl<T: DeserializeOwned> FromSql for Json<T> {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        let text = value.as_str_or_null()?.unwrap_or("null");
        serde_json::from_str(text).map(Self).map_err(|error| FromSqlError::Other(error.into()))
    }
}

/// A value that serde names by one word, kept in a column as that word.
pub struct Word<T>(pub T);

impl<T: Serialize> ToSql for Word<T> {
    fn to_sql(&self, slot: Assign) -> rusqlite::Result<()> {
        let word =
            serde_json::to_value(&self.0).map_err(|error| rusqlite::Error::ToSqlConversionFailure(error.into()))?;
        word.as_str().to_sql(slot)
    }
}

impl<T: DeserializeOwned> FromSql for Word<T> {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        let word = serde::de::value::StrDeserializer::<serde::de::value::Error>::new(value.as_str()?);
        T::deserialize(word).map(Self).map_err(|error| FromSqlError::Other(error.into()))
    }
}

/// Reads a column that holds a [`Word`] or NULL.
pub fn word<T: DeserializeOwned>(row: &Row, column: usize) -> rusqlite::Result<Option<T>> {
    Ok(row.get::<_, Option<Word<T>>>(column)?.map(|Word(value)| value))
}

/// Reads a JSON column.
pub fn json<T: DeserializeOwned>(row: &Row, column: &str) -> rusqlite::Result<T> {
    row.get::<_, Json<T>>(column).map(|Json(value)| value)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn commits_ask_for_a_full_sync() -> Result<()> {
        let folder = tempfile::tempdir()?;
        let database = Database::new(Home::at(folder.path().to_owned()), Duration::ZERO);
        assert_eq!(database.connect()?.count("PRAGMA fullfsync", [])?, 1);
        Ok(())
    }

    #[test]
    fn sqlite_has_the_fix_for_commits_lost_to_a_checkpoint() {
        assert!(rusqlite::version_number() >= 3_051_003, "{}", rusqlite::version());
    }
}
