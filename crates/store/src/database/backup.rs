//! Copies of the database, with the home's files packed into each, through SQLite's backup API, which is safe while other processes work.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use chrono::TimeDelta;
use evolve_base::clock::Time;
use rusqlite::backup::{Backup, StepResult};
use rusqlite::{Connection, OpenFlags};

use super::{FULL_SYNC, Sql, damage, packed};
use crate::home::{Home, Lock};

pub const ROLLING: &str = "daily";
const ROLLING_KEPT: usize = 5;
const BEFORE_RESTORE: &str = "before-restore";
const DRAFT: &str = ".evolve-";
const LOCK: &str = "backup";
/// Starts the name of a setting that holds a backup's path.
const MADE: &str = "backup.";
const TIME_FORMAT: &str = "%Y%m%dT%H%M%S%3f";

/// The backups in the home, oldest first.
pub fn all(home: &Home) -> Vec<PathBuf> {
    let found = std::fs::read_dir(home.path("backups")).into_iter().flatten().flatten().map(|file| file.path());
    let mut paths: Vec<PathBuf> =
        found.filter(|path| path.extension().is_some_and(|extension| extension == "db")).collect();
    paths.sort();
    paths
}

fn has_label(path: &Path, label: &str) -> bool {
    path.to_string_lossy().ends_with(&format!("-{label}.db"))
}

fn time_of(path: &Path) -> Option<Time> {
    Some(chrono::NaiveDateTime::parse_and_remainder(path.file_name()?.to_str()?, TIME_FORMAT).ok()?.0.and_utc())
}

/// The backups of one kind, oldest first, each with its time.
pub fn labelled(home: &Home, label: &str) -> impl DoubleEndedIterator<Item = (Time, PathBuf)> {
    all(home).into_iter().filter(move |path| has_label(path, label)).filter_map(|path| Some((time_of(&path)?, path)))
}

pub fn latest(home: &Home) -> Option<PathBuf> {
    all(home).into_iter().rfind(|path| time_of(path).is_some() && !has_label(path, BEFORE_RESTORE))
}

/// The backups that the owner had put outside the home.
pub fn elsewhere(home: &Home, db: &Connection) -> Result<BTreeSet<PathBuf>> {
    let made: Vec<String> = db.column("SELECT value FROM state WHERE key LIKE ? || '%'", [MADE])?;
    let own: Vec<PathBuf> = all(home).iter().map(|path| evolve_base::paths::resolve(path)).collect();
    Ok(made
        .iter()
        .map(|path| evolve_base::paths::resolve(path.as_ref()))
        .filter(|path| path.exists() && !own.contains(path))
        .collect())
}

/// Waits for a backup that is under way. Any draft is then a killed process's, and is removed.
pub fn take_turn(home: &Home) -> Result<Lock> {
    let turn = home.lock(LOCK)?;
    let found = std::fs::read_dir(home.path("backups")).into_iter().flatten().flatten();
    for draft in found.filter(|file| file.file_name().to_string_lossy().starts_with(DRAFT)).map(|file| file.path()) {
        if draft.is_dir() { std::fs::remove_dir_all(draft) } else { std::fs::remove_file(draft) }?;
    }
    Ok(turn)
}

/// The backup that the owner asks for.
pub fn make(home: &Home, db: &Connection, path: &Path) -> Result<()> {
    let _turn = take_turn(home)?;
    write(db, path, Some(home))?;
    // A database that can no longer be written, as on a full disk, must still be backed up.
    if let Err(error) = note_place(db, path) {
        tracing::warn!("`forget` will not know of this backup: {error:#}");
    }
    Ok(())
}

pub fn make_labelled(home: &Home, db: &Connection, now: Time, label: &str) -> Result<()> {
    let _turn = take_turn(home)?;
    write(db, &usual_path(home, now, label)?, Some(home))
}

/// So that `forget` can name it.
pub fn note_place(db: &Connection, backup: &Path) -> Result<()> {
    let name = backup.to_string_lossy();
    db.set_setting(&format!("{MADE}{name}"), &name)
}

pub fn usual_path(home: &Home, now: Time, label: &str) -> Result<PathBuf> {
    Ok(home.folder("backups")?.join(format!("{}-{label}.db", now.format(TIME_FORMAT))))
}

/// The file gets its name only when it is whole, and never replaces another.
fn write(db: &Connection, path: &Path, with_files_of: Option<&Home>) -> Result<()> {
    ensure!(!path.exists(), "{} exists already", path.display());
    let write = || {
        let draft = tempfile::Builder::new().prefix(DRAFT).tempfile_in(path.parent().unwrap_or(path))?;
        let mut copy = Connection::open(draft.path())?;
        finish(&Backup::new(db, &mut copy)?, -1)?;
        // One file, which can be read from a read-only place too.
        copy.pragma_update(None, "journal_mode", "DELETE")?;
        with_files_of.iter().try_for_each(|home| packed::pack(home, &copy))?;
        drop(copy);
        anyhow::Ok(draft.persist_noclobber(path)?.sync_all()?)
    };
    write().with_context(|| format!("cannot write the backup {}", path.display()))
}

/// Copies `pages`, or all with -1, waiting while the database is busy.
fn finish(backup: &Backup, pages: i32) -> Result<()> {
    for _ in 0..300 {
        match backup.step(pages)? {
            StepResult::Busy | StepResult::Locked => std::thread::sleep(Duration::from_millis(100)),
            _ => return Ok(()),
        }
    }
    bail!("the database stayed busy")
}

/// Makes a backup once a day and keeps the last few. A corrupt database is found here at the latest.
pub fn roll(home: &Home, db: &Connection, now: Time) -> Result<()> {
    let rolling = || all(home).into_iter().filter(|path| has_label(path, ROLLING)).collect::<Vec<_>>();
    // Backups of a stand-in database must not push out those of the real one.
    let is_due = || {
        damage::notice(home).is_none()
            && rolling().iter().filter_map(|path| time_of(path)).all(|time| (now - time).abs() >= TimeDelta::hours(23))
    };
    if !is_due() {
        return Ok(());
    }
    let _turn = take_turn(home)?;
    if !is_due() {
        return Ok(());
    }
    if !damage::is_sound(db)? {
        damage::set_aside_if_corrupt(home)?;
    }
    write(db, &usual_path(home, now, ROLLING)?, Some(home))?;
    // If the database was deleted or emptied, its backups are all that is left of it.
    let id = db.setting("home.id")?;
    let is_own =
        |path: &&PathBuf| open_read_only(path).and_then(|copy| copy.setting("home.id")).is_ok_and(|own| own == id);
    Ok(rolling().iter().filter(is_own).rev().skip(ROLLING_KEPT).try_for_each(std::fs::remove_file)?)
}

pub fn open_read_only(path: &Path) -> Result<Connection> {
    Ok(Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY)?)
}

/// Replaces the live database's content by a backup's, and returns where the replaced content was saved.
///
/// `reconcile` gets a copy of the backup with the live database attached as `live`, while no one can write to that.
pub fn restore<T>(
    home: &Home,
    from: &Path,
    now: Time,
    reconcile: impl FnOnce(&Connection) -> Result<T>,
) -> Result<(PathBuf, T)> {
    let _turn = take_turn(home)?;
    let scratch = tempfile::Builder::new().prefix(DRAFT).tempdir_in(home.folder("backups")?)?;
    let staged = stage(from, &scratch.path().join("staged.db"))
        .with_context(|| format!("{} is not a usable backup", from.display()))?;
    let (live_path, saved) = (home.path("evolve.db"), usual_path(home, now, BEFORE_RESTORE)?);
    let mut live = Connection::open(&live_path)?;
    live.execute_batch(FULL_SYNC)?;
    let copy = Backup::new(&staged, &mut live)?;
    // Copying no pages takes the write lock, so that nothing is handed out between the two steps.
    finish(&copy, 0)?;
    write(&Connection::open(&live_path)?, &saved, Some(home))?;
    staged.run("ATTACH ? AS live", [saved.to_string_lossy()])?;
    let reconciled = staged.atomically(|| reconcile(&staged))?;
    staged.run("DETACH live", [])?;
    finish(&copy, -1)?;
    damage::mark_restored(home)?;
    Ok((saved, reconciled))
}

/// A checked and migrated copy, so that the backup itself stays as it is.
fn stage(from: &Path, to: &Path) -> Result<Connection> {
    let backup = open_read_only(from)?;
    ensure!(damage::is_sound(&backup)?, "it is corrupt, or no SQLite database");
    ensure!(
        super::format_of(&backup)? > 0 && backup.table_exists(None::<&str>, "ledger")?,
        "it is not evolve's database"
    );
    write(&backup, to, None)?;
    let staged = Connection::open(to)?;
    staged.pragma_update(None, "secure_delete", "ON")?;
    super::migrate(&staged)?;
    Ok(staged)
}
