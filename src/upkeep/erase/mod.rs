//! Takes text out of all that evolve keeps: the database, the files, the indexes and the backups in the home.

mod places;
pub mod tables;

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use evolve_store::database::{Sql, backup, damage, packed};
use evolve_store::erased::{Blot, traces};
use evolve_store::ids::WorkspaceId;
use evolve_store::memory::mirror;
use evolve_store::workspace::Workspace;
use evolve_store::{Cx, Store, keyword};
use rusqlite::Connection;
use serde::Serialize;

use crate::observe::record::Totals;
use crate::observe::{learning, spool};
use crate::search;

#[derive(Clone, Copy, PartialEq)]
pub enum Extent {
    Everything,
    /// All but what the user wrote into their own files.
    Ours,
    /// Only what repeats an item or a session, in one workspace or in all. Other items and calls stay as they are.
    Copies(Option<WorkspaceId>),
}

type RowChange<'a> = &'a dyn Fn(&Connection) -> Result<usize>;
type FileChange<'a> = &'a dyn Fn(&Path, &[u8]) -> Option<Vec<u8>>;

pub struct Job<'a> {
    pub blot: Blot,
    pub extent: Extent,
    /// Only finds the places.
    pub is_dry: bool,
    /// What goes whole, from the database and from each backup. It returns how many rows that was.
    pub rows: RowChange<'a>,
    /// The same for each Markdown file.
    pub file: FileChange<'a>,
}

#[derive(Debug, Default, Serialize)]
pub struct Found {
    /// Kinds of records and names of files, each with a count.
    pub places: BTreeMap<String, usize>,
    /// What may still hold the text.
    pub warnings: Vec<String>,
}

impl Found {
    fn add(&mut self, place: impl ToString, count: usize) {
        if count > 0 {
            *self.places.entry(place.to_string()).or_default() += count;
        }
    }
}

impl Job<'_> {
    pub fn new(blot: Blot, extent: Extent) -> Self {
        Self { blot, extent, is_dry: false, rows: &|_| Ok(0), file: &|_, _| None }
    }

    /// It can be cut off and run again. One place that cannot be written does not keep it from the others.
    pub fn run(&self, store: &Store) -> Result<Found> {
        let (db, mut found) = (store.connect()?, Found::default());
        spool::drain(store, usize::MAX, &mut Totals::default())?;
        let mut workspaces = Workspace::ever(store, &db)?;
        workspaces.retain(|ws| !matches!(self.extent, Extent::Copies(Some(id)) if id != ws.id));
        let each = || workspaces.iter().map(|ws| Cx { store, db: &db, ws });
        each().try_for_each(|cx| places::in_applied_changes(cx, self, &mut found))?;
        // The rows go first, so that each item is known again in its changed file.
        let rows = tables::blot(&db, self)?;
        rows.iter().for_each(|(holds, count)| found.add(holds, *count));
        each().try_for_each(|cx| places::in_workspace(cx, self, &mut found))?;
        for ws in Workspace::merged(store, &db)?.iter().filter(|_| self.extent != Extent::Ours) {
            let now_part_of = Workspace::by_id(store, &db, ws.id)?.id;
            if workspaces.iter().any(|ws| ws.id == now_part_of) {
                places::left_by_a_merge(Cx { store, db: &db, ws }, self, &mut found);
            }
        }
        let deleted = if self.is_dry { 0 } else { db.atomically(|| (self.rows)(&db))? };
        places::in_the_home(store, self, &mut found);
        let is_changed = !self.is_dry && (deleted > 0 || !found.places.is_empty());
        self.in_backups(store, &db, &mut found)?;
        if is_changed {
            // A fingerprint is made from the text, and need not hold it as written.
            if !matches!(self.extent, Extent::Copies(_)) && rows.iter().any(|(holds, _)| *holds == "recorded calls") {
                each().try_for_each(learning::derive_again)?;
            }
            if search::tidy_vectors(store).is_err() {
                search::discard_vectors(store)?;
            }
            if !tables::wipe(&db)? {
                found.warnings.push("evolve.db-wal is in use and may still hold the text; do this again later".into());
            }
            keyword::catch_up(&db)?;
        }
        Ok(found)
    }

    fn in_backups(&self, store: &Store, db: &Connection, found: &mut Found) -> Result<()> {
        let _turn = backup::take_turn(&store.home)?;
        for path in backup::all(&store.home) {
            match self.in_backup(store, &path) {
                Ok(count) => found.add(path.display(), count),
                Err(error) => {
                    found.warnings.push(format!("the backup {} may still hold the text: {error:#}", path.display()))
                }
            }
        }
        for path in damage::ever_set_aside(&store.home) {
            places::in_a_corrupt_database(&path, self, found);
        }
        if self.extent != Extent::Ours {
            let elsewhere = backup::elsewhere(&store.home, db)?.into_iter();
            found.warnings.extend(
                elsewhere.map(|path| {
                    format!("the backup {} is outside the home, and may still hold the text", path.display())
                }),
            );
        }
        Ok(())
    }

    fn in_backup(&self, store: &Store, path: &Path) -> Result<usize> {
        let copy = Connection::open(path)?;
        copy.execute_batch("PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON;")?;
        let count = copy.atomically(|| {
            let mut count = if self.is_dry { 0 } else { (self.rows)(&copy)? };
            count += tables::blot(&copy, self)?.iter().map(|(_, rows)| rows).sum::<usize>();
            for name in packed::paths(&copy)? {
                if let Some(changed) = places::changed_in_the_home(
                    store,
                    self,
                    &store.home.path("").join(&name),
                    &packed::read(&copy, &name)?,
                ) {
                    count += 1;
                    (!self.is_dry).then(|| packed::put(&copy, &name, &changed)).transpose()?;
                }
            }
            Ok(count)
        })?;
        (count > 0 && !self.is_dry).then(|| tables::wipe(&copy)).transpose().map(|_| count)
    }
}

/// After a restore, erases again what had been erased since the backup. Returns warnings.
pub fn again(store: &Store) -> Result<Vec<String>> {
    let db = store.connect()?;
    let (texts, sessions) = traces::of_the_home(&db)?;
    if sessions.iter().map(|id| delete_session(&db, id)).sum::<Result<usize>>()? > 0 {
        tables::wipe(&db)?;
    }
    Workspace::ever(store, &db)?
        .iter()
        .try_for_each(|ws| mirror::refresh_entries(Cx { store, db: &db, ws }).map(drop))?;
    texts.map_or(Ok(Vec::new()), |blot| Job::new(blot, Extent::Everything).run(store).map(|found| found.warnings))
}

/// The rows of a session, and what the lessons have from it. Returns how many sessions had the id.
pub fn delete_session(db: &Connection, id: &str) -> Result<usize> {
    if db.table_exists(None::<&str>, "lessons")? {
        learning::forget_sessions(db, &db.column("SELECT key FROM sessions WHERE id = ?", [id])?)?;
    }
    // Its days in any time zone.
    let days = "SELECT date(at, shift) FROM (SELECT at FROM calls WHERE session IN (SELECT key FROM sessions WHERE id = ?1)
        UNION SELECT at FROM turns WHERE session IN (SELECT key FROM sessions WHERE id = ?1)), (SELECT '-12 hours' AS shift UNION SELECT '+0 hours' UNION SELECT '+14 hours')";
    for table in ["reviews", "reflections"] {
        db.run(&format!("DELETE FROM {table} WHERE workspace IN (SELECT workspace FROM sessions WHERE id = ?1) AND day IN ({days})"), [id])?;
    }
    db.run("DELETE FROM signals WHERE session = ?", [id])?;
    db.run("UPDATE occurrences SET session = NULL WHERE session = ?", [id])?;
    db.run("DELETE FROM sessions WHERE id = ?", [id])
}
