//! Reads the hosts' own history, each source from where it was left. Hosts' files are never written.

mod lines;
mod log_files;
mod transcripts;

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use evolve_base::clock::Time;
use evolve_base::paths;
use evolve_hosts::history::{self, Position, Sink, Thread, parse_record};
use evolve_store::database::{Json, Sql};
use evolve_store::workspace::Workspace;
use evolve_store::{Cx, Store};
use indicatif::ProgressBar;
use rusqlite::{Connection, OpenFlags};

pub use log_files::read_log_files;

use super::record::{self, Batch, Totals};
use super::{Event, Host, Session};

/// Which workspace gets what is read.
#[derive(Clone)]
pub enum Destination {
    /// Each session goes to the workspace around its own folder.
    Own,
    /// Like `Own`, but to the workspace around this folder if its own is not on this machine.
    OwnOr(PathBuf),
    Only(Workspace),
    /// The sources are read from their start, only to complete the calls that are stored.
    Stored,
}

impl Destination {
    fn starts_afresh(&self) -> bool {
        matches!(self, Self::Stored)
    }

    /// Where to go on reading a source.
    fn position(&self, db: &Connection, source: &str) -> Result<Position> {
        if self.starts_afresh() { Ok(Position::default()) } else { position(db, source) }
    }
}

/// The files in which a host keeps its history.
pub fn sources(host: Host) -> Result<Vec<PathBuf>> {
    Ok(host.history_places()?.iter().flat_map(|place| sources_under(place)).collect())
}

/// The files that have been read before and are still there.
pub fn sources_read(db: &Connection) -> Result<Vec<PathBuf>> {
    let sql = "SELECT source FROM cursors WHERE position ->> '$.thread.host' IS NOT NULL ORDER BY source";
    // A part of a database has its name after the file's name.
    let file = |source: String| {
        [Some(source.as_str()), source.rsplit_once('#').map(|(file, _)| file)]
            .into_iter()
            .flatten()
            .map(PathBuf::from)
            .find(|path| path.is_file())
    };
    Ok(db.column(sql, [])?.into_iter().filter_map(file).collect())
}

/// The file itself, or the transcripts and host databases in a folder.
pub fn sources_under(path: &Path) -> Vec<PathBuf> {
    let found = walkdir::WalkDir::new(path).sort_by_file_name().into_iter().flatten();
    found
        .filter(|file| {
            file.path().is_file()
                && (file.depth() == 0 || history::is_a_history_file(&file.file_name().to_string_lossy()))
        })
        .map(walkdir::DirEntry::into_path)
        .collect()
}

/// A source that cannot be read is reported in the totals, and the others are still read.
pub fn read(
    store: &Store,
    sources: &[PathBuf],
    destination: Destination,
    bar: &ProgressBar,
    totals: &mut Totals,
) -> Result<()> {
    let db = store.connect()?;
    let mut reader = Reader { store, db: &db, destination, workspaces: HashMap::new(), totals };
    let mut seen = HashSet::new();
    let paths: Vec<PathBuf> =
        sources.iter().map(|path| paths::resolve(path)).filter(|path| seen.insert(path.clone())).collect();
    let is_database =
        |path: &PathBuf| path.extension().is_some_and(|extension| extension == "db" || extension == "sqlite");
    for run in paths.chunk_by(|a, b| !is_database(a) && !is_database(b)) {
        match run {
            [path] if is_database(path) => {
                if let Err(error) = reader.database(path) {
                    reader.totals.problems.push(format!("cannot read {}: {error:#}", path.display()));
                }
                bar.inc(path.metadata().map_or(0, |metadata| metadata.len()));
            }
            _ => transcripts::read(&mut reader, run, bar),
        }
    }
    Ok(())
}

/// Events of one session from one source, and how far that has been read with them.
struct Stretch {
    source: String,
    position: Position,
    batch: Batch,
    skipped_lines: u32,
}

impl Stretch {
    fn new(source: &str, position: Position, events: Vec<Event>) -> Self {
        let Thread { host, session, model, folder, .. } = position.thread.clone();
        let folder = folder.map(|folder| folder.to_string_lossy().into_owned());
        let batch =
            Batch { host, session, model, live: false, folder, agent: None, in_group: false, delivery: None, events };
        Self { source: source.to_owned(), position, batch, skipped_lines: 0 }
    }
}

struct Reader<'a> {
    store: &'a Store,
    db: &'a Connection,
    destination: Destination,
    /// `None` for an excluded folder.
    workspaces: HashMap<PathBuf, Option<Workspace>>,
    totals: &'a mut Totals,
}

/// Enough to make the wait for the disk a small part, and few enough that hooks never wait long and memory stays flat.
const EVENTS_A_COMMIT: usize = 4_000;

impl Reader<'_> {
    fn database(&mut self, path: &Path) -> Result<()> {
        let theirs =
            Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX)?;
        history::read_database(&theirs, &mut DatabaseSink { reader: self, path })
    }

    /// Stores the events together with how far their sources have been read: all of it, or nothing.
    fn keep(&mut self, stretches: &[Stretch]) -> Result<()> {
        if stretches.is_empty() {
            return Ok(());
        }
        // Registering a workspace is a write of its own, so it comes first.
        let (mut chosen, mut workspaces) = (HashMap::new(), Vec::new());
        for Stretch { position: Position { thread, .. }, batch, .. } in stretches {
            let session = (thread.host, &thread.session);
            let ws = if batch.events.is_empty() { None } else { self.workspace_of(thread, chosen.get(&session))? };
            chosen.extend(ws.clone().map(|ws| (session, ws)));
            workspaces.push(ws);
        }
        let mut added = Totals::default();
        self.db.atomically(|| {
            for (stretch, ws) in stretches.iter().zip(&workspaces) {
                let cx = ws.as_ref().map(|ws| Cx { store: self.store, db: self.db, ws });
                if self.destination.starts_afresh() {
                    cx.map_or(Ok(()), |cx| record::refill(cx, &stretch.batch))?;
                    continue;
                }
                cx.map(|cx| record::record(cx, &stretch.batch, &mut added)).transpose()?;
                added.skipped_lines += stretch.skipped_lines;
                save_position(self.db, &stretch.source, &stretch.position)?;
            }
            Ok(())
        })?;
        self.totals.add(added);
        Ok(())
    }

    fn is_left_out(&self, folder: &Path) -> bool {
        let config = self.store.config();
        config.excludes(folder) || (matches!(self.destination, Destination::Own) && config.is_served(folder))
    }

    /// `chosen` is where the session's earlier events go, if they are not stored yet.
    fn workspace_of(&mut self, thread: &Thread, chosen: Option<&Workspace>) -> Result<Option<Workspace>> {
        let folder = thread.folder.clone().filter(|folder| folder.is_absolute());
        if folder.as_ref().is_some_and(|folder| self.is_left_out(folder)) {
            return Ok(None);
        }
        if chosen.is_some() {
            return Ok(chosen.cloned());
        }
        match (
            &self.destination,
            Session::select(self.db, "id = ? AND host IS ?", (&thread.session, thread.host))?.pop(),
        ) {
            (Destination::Only(ws), _) => return Ok(Some(ws.clone())),
            (_, Some(known)) => return Workspace::by_id(self.store, self.db, known.workspace).map(Some),
            (Destination::Stored, None) => return Ok(None),
            _ => {}
        }
        let folder = match &self.destination {
            Destination::OwnOr(here) if !folder.as_ref().is_some_and(|folder| folder.is_dir()) => here.clone(),
            _ => folder.map_or_else(paths::user_home, Ok)?,
        };
        if !self.workspaces.contains_key(&folder) {
            let excluded = self.is_left_out(&Workspace::root_around(self.store, &folder)?);
            self.workspaces
                .insert(folder.clone(), (!excluded).then(|| Workspace::around(self.store, &folder)).transpose()?);
        }
        Ok(self.workspaces[&folder].clone())
    }
}

struct DatabaseSink<'a, 'b> {
    reader: &'a mut Reader<'b>,
    path: &'a Path,
}

impl DatabaseSink<'_, '_> {
    fn source(&self, part: Option<&str>) -> String {
        format!("{}{}", self.path.display(), part.map(|part| format!("#{part}")).unwrap_or_default())
    }
}

impl Sink for DatabaseSink<'_, '_> {
    fn now(&self) -> Time {
        self.reader.store.clock.now()
    }

    fn position(&self, part: Option<&str>) -> Result<Position> {
        self.reader.destination.position(self.reader.db, &self.source(part))
    }

    fn commit(&mut self, part: Option<&str>, position: &Position, events: Vec<Event>, skipped: u32) -> Result<()> {
        let stretch = Stretch::new(&self.source(part), position.clone(), events);
        self.reader.keep(&[Stretch { skipped_lines: skipped, ..stretch }])
    }
}

fn position(db: &Connection, source: &str) -> Result<Position> {
    let stored: Option<Json<Position>> =
        db.value("SELECT position FROM cursors WHERE source = ?", [source]).context("cannot read the cursor")?;
    Ok(stored.map(|Json(position)| position).unwrap_or_default())
}

fn save_position(db: &Connection, source: &str, position: &Position) -> Result<()> {
    db.run("INSERT OR REPLACE INTO cursors VALUES (?, ?)", (source, Json(position))).map(drop)
}
