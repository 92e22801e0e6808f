//! Watches the protected and the evolved files, and witnesses their state together with the ledger's tip.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use chrono::TimeDelta;
use evolve_base::clock::Time;
use evolve_base::paths;
use evolve_store::Cx;
use evolve_store::database::{self, Json, Sql};
use evolve_store::ledger::{self, Act, Door};
use rusqlite::Connection;
use serde::Serialize;
use serde_json::json;

use super::{merkle, protected};

/// `verify` goes on naming an outside edit for this long after it was noticed.
const REMEMBERED: TimeDelta = TimeDelta::days(7);

/// Paths and their hashes.
type Files = BTreeMap<String, String>;

pub struct Witness {
    pub at: Time,
    pub root: String,
    pub tip: String,
    files: Files,
}

#[derive(Debug, Serialize)]
pub struct Proof {
    pub path: String,
    pub sha256: String,
    pub steps: Vec<merkle::Step>,
    pub root: String,
    pub tip: String,
    pub witnessed: Time,
    /// The file, as it is now, leads to the root.
    pub included: bool,
}

fn leaves(files: &Files) -> Vec<String> {
    files.iter().map(|(path, hash)| merkle::leaf(path, hash)).collect()
}

/// Takes the file's present content as the pipeline's own doing, and watches it from now on.
pub fn written_by_us(cx: Cx, path: &Path) -> Result<()> {
    let (name, hash) = (paths::resolve(path).to_string_lossy().into_owned(), protected::hash(path));
    cx.db.run("INSERT OR IGNORE INTO watched_files VALUES (?, ?, ?, NULL)", (cx.ws.id, &name, &hash))?;
    cx.db.run("UPDATE watched_files SET hash = ? WHERE path = ?", (&hash, &name)).map(drop)
}

/// Records each outside edit since the last look, and then a witness if anything has changed.
///
/// The caller holds the lock on changes, so that none is half done.
pub fn observe(cx: Cx, door: Door) -> Result<Witness> {
    cx.db.atomically(|| {
        for path in protected::all(cx)? {
            cx.db.run(
                "INSERT OR IGNORE INTO watched_files VALUES (?, ?, ?, NULL)",
                (cx.ws.id, path.to_string_lossy(), protected::hash(&path)),
            )?;
        }
        let known = cx.db.rows("SELECT path, hash FROM watched_files WHERE workspace = ?", [cx.ws.id], |row| {
            Ok((row.get::<_, String>(0)?, row.get::<_, String>(1)?))
        })?;
        let mut files = Files::new();
        for (path, before) in known {
            let hash = protected::hash(Path::new(&path));
            if hash != before {
                // For every workspace, so that a shared file's edit is told once.
                cx.db.run(
                    "UPDATE watched_files SET hash = ?, edited_outside = ? WHERE path = ?",
                    (&hash, cx.now(), &path),
                )?;
                // Whoever came by to look need not be who edited it.
                ledger::acting_as("unknown".into(), || {
                    ledger::record(cx, door, Act::EditedOutside, &path, json!({"before": before, "after": hash}))
                })?;
            }
            files.extend((!hash.is_empty()).then_some((path, hash)));
        }
        let root = merkle::root(&leaves(&files));
        let last_own_event = ledger::last_own(cx)?.map(|event| event.hash);
        if let Some(last) = latest(cx)?.filter(|last| last.root == root && Some(&last.tip) == last_own_event.as_ref()) {
            return Ok(last);
        }
        // The event puts the root under the tip, so a copy of the tip vouches for the files too.
        ledger::acting_as("evolve".into(), || {
            ledger::record(cx, door, Act::Witnessed, &root, json!({"files": files.len()}))
        })?;
        let witness = Witness { at: cx.now(), tip: ledger::tip(cx.db)?, root, files };
        cx.db.run(
            "INSERT INTO witnesses VALUES (?, ?, ?, ?, ?)",
            (cx.ws.id, witness.at, &witness.root, &witness.tip, Json(&witness.files)),
        )?;
        Ok(witness)
    })
}

fn select(db: &Connection, condition: &str, params: impl rusqlite::Params) -> Result<Vec<Witness>> {
    db.rows(&format!("SELECT * FROM witnesses WHERE {condition}"), params, |row| {
        Ok(Witness {
            at: row.get("at")?,
            root: row.get("root")?,
            tip: row.get("tip")?,
            files: database::json(row, "files")?,
        })
    })
}

fn latest(cx: Cx) -> Result<Option<Witness>> {
    Ok(select(cx.db, "workspace = ? ORDER BY rowid DESC LIMIT 1", [cx.ws.id])?.pop())
}

/// The first witness that its files or the ledger contradict.
pub(super) fn first_false(db: &Connection) -> Result<Option<String>> {
    for witness in select(db, "1 ORDER BY rowid", [])? {
        if merkle::root(&leaves(&witness.files)) != witness.root
            || !ledger::has_witness(db, &witness.root, &witness.tip)?
        {
            return Ok(Some(format!("the witness of {} does not match the ledger", witness.at.format("%F %T UTC"))));
        }
    }
    Ok(None)
}

/// The watched files that differ from what was last seen, or were recently found to.
pub(super) fn changed_outside(db: &Connection, now: Time) -> Result<Vec<PathBuf>> {
    let sql = "SELECT path, hash, max(edited_outside) FROM watched_files GROUP BY path";
    let watched = db.rows(sql, [], |row| {
        Ok((PathBuf::from(row.get::<_, String>(0)?), row.get::<_, String>(1)?, row.get::<_, Option<Time>>(2)?))
    })?;
    let changed = watched.into_iter().filter(|(path, hash, noticed)| {
        protected::hash(path) != *hash || noticed.is_some_and(|at| now - at < REMEMBERED)
    });
    Ok(changed.map(|(path, ..)| path).collect())
}

/// The names of the files whose outside edits were noticed in a period.
pub fn edited_outside(cx: Cx, period: &Range<Time>) -> Result<Vec<String>> {
    let events = ledger::latest(cx, Act::EditedOutside, 200)?;
    let name = |path: &Path| {
        path.strip_prefix(&cx.ws.root).ok().or(path.file_name().map(Path::new)).unwrap_or(path).display().to_string()
    };
    let names: std::collections::BTreeSet<String> =
        events.iter().filter(|event| period.contains(&event.at)).map(|event| name(Path::new(&event.subject))).collect();
    Ok(names.into_iter().collect())
}

/// Proves a file's place under the latest witness's root.
pub fn prove(cx: Cx, file: &Path) -> Result<Proof> {
    let witness = latest(cx)?.context("there is no witness yet; `evolve tick` makes one")?;
    let found =
        witness.files.iter().enumerate().find(|(_, (path, _))| paths::resolve(Path::new(path)) == paths::resolve(file));
    let (index, (path, sha256)) =
        found.with_context(|| format!("{} is not among the witnessed files", file.display()))?;
    let steps = merkle::proof(&leaves(&witness.files), index);
    let included = merkle::follow(merkle::leaf(path, &protected::hash(file)), &steps) == witness.root;
    Ok(Proof {
        path: path.clone(),
        sha256: sha256.clone(),
        steps,
        included,
        root: witness.root,
        tip: witness.tip,
        witnessed: witness.at,
    })
}
