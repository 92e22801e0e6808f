//! A corrupt database is set aside and never overwritten. Work goes on with a new one until it is restored.

use std::path::PathBuf;

use anyhow::{Result, anyhow};
use rusqlite::types::Value;
use rusqlite::{Connection, ErrorCode};

use super::{Sql, backup};
use crate::home::Home;

const SET_ASIDE: &str = "evolve.db.corrupt-";
const CARRIED: [&str; 7] = ["id", "root", "shelf", "named", "forgotten", "merged_into", "home_folder"];
const RESTORED: &str = "restored";

pub fn is_corruption(error: &anyhow::Error) -> bool {
    let mut codes = error.chain().filter_map(|cause| cause.downcast_ref::<rusqlite::Error>()?.sqlite_error_code());
    codes.any(|code| matches!(code, ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase))
}

/// False only if SQLite finds damage. A database that is merely busy or unreadable is an error.
pub fn is_sound(db: &Connection) -> Result<bool> {
    match db.value::<String>("PRAGMA quick_check(1)", []) {
        Err(error) if is_corruption(&error) => Ok(false),
        verdict => Ok(verdict?.as_deref() == Some("ok")),
    }
}

/// Checks the database, and fails with what to do if it had to be set aside.
pub fn set_aside_if_corrupt(home: &Home) -> Result<()> {
    let _turn = home.lock("migrate")?;
    let path = home.path("evolve.db");
    if !path.exists() {
        return Ok(());
    }
    let db = Connection::open(&path)?;
    // The keyword index is rebuilt unasked, so damage there is no reason to give up the rest.
    if is_sound(&db)? || (db.execute_batch(super::DROP_KEYWORDS).is_ok() && is_sound(&db)?) {
        return Ok(());
    }
    let name = format!("{SET_ASIDE}{}", chrono::Utc::now().format("%Y%m%dT%H%M%S%3f"));
    // The log goes first, or a new database would adopt it.
    for suffix in ["-wal", "-shm", ""] {
        let from = home.path(&format!("evolve.db{suffix}"));
        if from.exists() {
            std::fs::rename(from, home.path(&format!("{name}{suffix}")))?;
        }
    }
    Err(anyhow!(notice(home).unwrap_or_default()))
}

pub fn ever_set_aside(home: &Home) -> Vec<PathBuf> {
    let is_it = |name: &str| name.strip_prefix(SET_ASIDE).is_some_and(|rest| !rest.contains('-'));
    let found = std::fs::read_dir(home.path("")).into_iter().flatten().flatten();
    found.filter(|file| is_it(&file.file_name().to_string_lossy())).map(|file| file.path()).collect()
}

fn set_aside(home: &Home) -> Vec<PathBuf> {
    ever_set_aside(home).into_iter().filter(|path| path.extension() != Some(RESTORED.as_ref())).collect()
}

/// Running servers know their workspace by number, so a stand-in database must not give that to another.
pub(super) fn carry_workspaces(home: &Home, stand_in: &Connection) -> Result<()> {
    let Some(corrupt) = set_aside(home).into_iter().max() else { return Ok(()) };
    let read = |path: PathBuf| {
        backup::open_read_only(&path)?.rows("SELECT * FROM workspaces", [], |row| {
            // A backup may be of format 1, which lacks the later ones.
            Ok(CARRIED.map(|column| row.get(column).unwrap_or(Value::Null)))
        })
    };
    let known = std::iter::once(corrupt).chain(backup::latest(home)).find_map(|path| read(path).ok());
    // Registered anew, or every past day would be reviewed again from an empty database.
    let sql = format!(
        "INSERT OR IGNORE INTO workspaces ({}, registered, trusted) VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?4)",
        CARRIED.join(", ")
    );
    for [id, root, shelf, named, forgotten, merged_into, home_folder] in known.unwrap_or_default() {
        stand_in.run(&sql, (id, root, shelf, named, forgotten, merged_into, home_folder, chrono::Utc::now()))?;
    }
    // The gap is for those that the backup does not know.
    Ok(stand_in.execute_batch(
        "INSERT INTO sqlite_sequence SELECT 'workspaces', 0 WHERE NOT EXISTS (SELECT 1 FROM workspaces);
         UPDATE sqlite_sequence SET seq = seq + 1000 WHERE name = 'workspaces';",
    )?)
}

/// Stands until the owner restores a backup or removes the corrupt file.
pub fn notice(home: &Home) -> Option<String> {
    let corrupt = set_aside(home).into_iter().max()?;
    let advice = match backup::latest(home) {
        Some(latest) => format!("`evolve restore` brings back the latest backup, {}", latest.display()),
        None => "There is no backup; remove that file to end this notice".to_owned(),
    };
    Some(format!(
        "evolve.db was corrupt and is set aside as {}. Your Markdown files are not affected. {advice}",
        corrupt.display()
    ))
}

/// Ends the notice, and keeps the files.
pub(super) fn mark_restored(home: &Home) -> Result<()> {
    for path in set_aside(home) {
        std::fs::rename(&path, format!("{}.{RESTORED}", path.display()))?;
    }
    Ok(())
}
