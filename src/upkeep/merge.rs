//! Joins two workspaces. Nothing in either's own folder is changed.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use evolve_store::database::Sql;
use evolve_store::files::{self, Locked};
use evolve_store::ids::{ItemKey, WorkspaceId};
use evolve_store::ledger::{self, Act, Door};
use evolve_store::memory::entry::{self, Writer};
use evolve_store::memory::{Item, daily, mirror};
use evolve_store::workspace::Workspace;
use evolve_store::{Cx, Store};
use serde_json::json;

use crate::change::{lock, rule_sets};
use crate::observe::learning::{self, Card};

/// Their rows change hands. Where both have one under the same key, that of `into` stays.
const TABLES: &str = "sessions calls sayings habits signals proposals reviews reflections reflected_notes drafted_patterns \
    quarantine imported lessons lesson_entries muted_lessons baselines spared erased watched_files \
    hub_shares hub_arrivals team_lessons";
/// What only says how far the work on a workspace has come.
const DROPPED: &str = "mirrored_files job_runs rule_sets learning";

pub fn merge(store: &Store, door: Door, from: &Workspace, into: &Workspace) -> Result<()> {
    join(store, door, from, into, Copies::ToBeMade)
}

/// Of the files of the workspace that is merged.
#[derive(Clone, Copy, PartialEq)]
enum Copies {
    ToBeMade,
    /// An earlier merge has made them, and they may have been edited since.
    MayExist,
}

fn join(store: &Store, door: Door, from: &Workspace, into: &Workspace, copies: Copies) -> Result<()> {
    ensure!(from.id != into.id, "{} cannot be merged into itself", from.root.display());
    let db = store.connect()?;
    ensure!(
        !from.has_a_token(&db)?,
        "a token is bound to {}, and would reach all of {}; revoke it first",
        from.root.display(),
        into.root.display()
    );
    let (old, new) = (Cx { store, db: &db, ws: from }, Cx { store, db: &db, ws: into });
    let _no_changes = lock::take(new)?;
    let (_no_new_entries, writer) = (Writer::open(old)?, Writer::open(new)?);
    mirror::refresh(old)?;
    if copies == Copies::ToBeMade {
        mirror::refresh(new)?;
        let theirs = "SELECT count(*) FROM items AS own WHERE workspace = ? AND present AND vouched IS NOT source_hash
            AND NOT EXISTS (SELECT 1 FROM items WHERE workspace = ? AND source_hash = own.source_hash AND present)";
        ensure!(
            from.is_trusted || !from.root.is_dir() || db.count(theirs, (from.id, into.id))? == 0,
            "{} holds entries or notes that evolve did not write, which would become yours; read them, and run `evolve workspace trust` there first",
            from.root.display()
        );
    }
    let doubles = lessons_in_both(old, new)?;
    // Within one transaction nobody reads the copies before their rows point at them.
    db.atomically(|| {
        for path in [mirror::learnings_files(old), mirror::daily_files(old)].concat() {
            carry(old, new, &path, copies)?;
        }
        move_rows(&db, from.id, into.id)?;
        learning::mark_all_stale(new)?;
        ledger::record(new, door, Act::Merged, &from.name, json!({}))?;
        mirror::refresh(new).map(drop)
    })?;
    for path in [mirror::learnings_files(old), mirror::daily_files(old)].concat() {
        path.starts_with(&from.shelf).then(|| Locked::open(&store.home, &path)?.remove()).transpose()?;
    }
    for key in doubles {
        let double = Item::by_key(&db, key)?;
        (double.present && double.workspace == into.id).then(|| writer.remove(&double)).transpose()?;
    }
    rule_sets::publish(new)
}

/// After a restore, merges again what had been merged since the backup.
pub fn again(store: &Store, door: Door) -> Result<()> {
    let db = store.connect()?;
    let undone = "SELECT id, merged_into FROM workspaces WHERE merged_into NOTNULL
        AND (id IN (SELECT workspace FROM sessions) OR id IN (SELECT workspace FROM items WHERE present))";
    for (from, into) in db.rows(undone, [], |row| <(WorkspaceId, WorkspaceId)>::try_from(row))? {
        db.run("UPDATE workspaces SET merged_into = NULL WHERE id = ?", [from])?;
        join(
            store,
            door,
            &Workspace::by_id(store, &db, from)?,
            &Workspace::by_id(store, &db, into)?,
            Copies::MayExist,
        )?;
    }
    Ok(())
}

/// The entries that the learner wrote in `old`, untouched since, for a lesson that has one in `new` too.
fn lessons_in_both(old: Cx, new: Cx) -> Result<Vec<ItemKey>> {
    let (theirs, mut doubles) = (Card::with_entries(new.db, new.ws.id)?, Vec::new());
    for card in Card::with_entries(old.db, old.ws.id)? {
        if let Some(written) = card.entry.filter(|_| theirs.iter().any(|other| other.key == card.key))
            && written.is_intact(&Item::by_key(old.db, written.item)?)
        {
            doubles.push(written.item);
        }
    }
    Ok(doubles)
}

/// Copies a file into the other workspace's folder in the home, without the repository's text and what is there already.
fn carry(old: Cx, new: Cx, path: &Path, copies: Copies) -> Result<()> {
    let (mut bytes, is_daily) = (files::read(path)?, daily::day_of_file(path).is_some());
    let left_out = "SELECT source_hash, key FROM items AS own WHERE workspace = ?1 AND file = ?2 AND present AND (
        vouched IS NOT source_hash AND NOT ?4 OR EXISTS (
            SELECT 1 FROM items WHERE workspace = ?3 AND id IS own.id AND source_hash = own.source_hash AND present AND vouched = source_hash)
        OR ?5 AND EXISTS (SELECT 1 FROM items WHERE workspace = ?3 AND id IS own.id AND source_hash = own.source_hash AND present))";
    let asked = (old.ws.id, path.to_string_lossy(), new.ws.id, old.ws.is_trusted, new.ws.is_trusted);
    let left_out: Vec<(String, ItemKey)> = old.db.rows(left_out, asked, |row| row.try_into())?;
    for (_, key) in &left_out {
        old.db.run("UPDATE items SET present = 0, indexed = 0 WHERE key = ?", [key])?;
        old.db.run("DELETE FROM written WHERE item = ?", [key])?;
    }
    if Item::in_file(old, path)?.is_empty() {
        return Ok(());
    }
    let lines = files::lines(&bytes);
    let found = if is_daily { daily::parse(path, &lines) } else { entry::places(path, &lines) };
    let unwanted = found.into_iter().filter(|found| left_out.iter().any(|(hash, _)| *hash == found.hash));
    let unwanted: BTreeMap<usize, _> = unwanted.map(|found| (found.lines.start, found.lines)).collect();
    for lines in unwanted.into_values().rev() {
        bytes = files::splice_lines(&bytes, lines, &[]);
    }
    let copy = place_of_copy(old.ws, new.ws, path, is_daily);
    if copies == Copies::ToBeMade || !copy.exists() {
        Locked::open(&new.store.home, &copy)?.rewrite(|_| Ok(bytes.clone()))?;
    }
    let sql = "UPDATE items SET file = ?, vouched = source_hash WHERE workspace = ? AND file = ? AND present";
    old.db.run(sql, (copy.to_string_lossy(), old.ws.id, path.to_string_lossy())).map(drop)
}

/// A file of its own, so that no id and no byte of either workspace has to change.
fn place_of_copy(from: &Workspace, into: &Workspace, path: &Path, is_daily: bool) -> PathBuf {
    let (stem, kept_in) =
        (path.file_stem().unwrap_or_default(), if path.starts_with(&from.shelf) { "" } else { "-folder" });
    let name = format!("{}-merged-{}{kept_in}.md", stem.display(), from.id);
    into.shelf.join(if is_daily { "memory" } else { ".learnings" }).join(name)
}

fn move_rows(db: &rusqlite::Connection, from: WorkspaceId, into: WorkspaceId) -> Result<()> {
    // A vector is stored with its workspace, and a keyword too.
    db.run(
        "UPDATE items AS own SET workspace = ?2, embedded = 0, indexed = 0, vector_key = lower(hex(randomblob(16))),
             ref = iif(EXISTS (SELECT 1 FROM items WHERE workspace = ?2 AND ref = own.ref), handle, ref) WHERE workspace = ?1",
        (from, into),
    )?;
    // They would write into a folder that is no longer the workspace's.
    let waiting = "UPDATE proposals SET status = 'stale' WHERE workspace = ?1 AND status = 'pending'
        AND instr(draft ->> '$.change.path', (SELECT root FROM workspaces WHERE id = ?1) || '/') = 1";
    db.run(waiting, [from])?;
    for table in TABLES.split_whitespace() {
        db.run(&format!("UPDATE OR IGNORE {table} SET workspace = ? WHERE workspace = ?"), (into, from))?;
    }
    for table in TABLES.split_whitespace().chain(DROPPED.split_whitespace()) {
        db.run(&format!("DELETE FROM {table} WHERE workspace = ?"), [from])?;
    }
    db.run(
        "INSERT INTO counters SELECT ?2 || substr(name, length(?1) + 1), last FROM counters WHERE instr(name, ?1) = 1
         ON CONFLICT DO UPDATE SET last = max(last, excluded.last)",
        (format!("{from}:"), format!("{into}:")),
    )?;
    let sql = "UPDATE workspaces SET merged_into = ?2, forgotten = 1, trusted = 0, project = NULL WHERE ?1 IN (id, merged_into)";
    db.run(sql, (from, into)).map(drop)
}
