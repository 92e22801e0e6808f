//! Reads the hosts' own history, each source from where it was left. Hosts' files are never written.

mod hermes;
mod lines;
mod log_files;
mod openclaw;
mod transcripts;

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use evolve_hosts::history::{Thread, parse_record};
use indicatif::ProgressBar;
use rusqlite::{Connection, OpenFlags};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub use log_files::read_log_files;

use super::record::{self, Batch, Totals};
use super::{Event, Host, Session};
use crate::env::{Cx, Env};
use crate::home;
use crate::store::{Json, Sql};
use crate::workspace::Workspace;

/// Which workspace gets what is read.
#[derive(Clone)]
pub enum Destination {
    /// Each session goes to the workspace around its own folder.
    Own,
    /// Like `Own`, but to this workspace if that folder is not on this machine.
    OwnOr(Workspace),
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
    Ok(match host {
        Host::ClaudeCode => sources_under(&home::claude_dir()?.join("projects")),
        Host::Hermes => sources_under(&home::hermes_dir()?.join("state.db")),
        Host::Openclaw => {
            let agents = std::fs::read_dir(home::openclaw_dir()?.join("agents")).into_iter().flatten().flatten();
            agents
                .flat_map(|agent| {
                    ["sessions", "agent/openclaw-agent.sqlite"].map(|place| sources_under(&agent.path().join(place)))
                })
                .flatten()
                .collect()
        }
    })
}

/// The files that have been read before and are still there.
pub fn sources_read(db: &Connection) -> Result<Vec<PathBuf>> {
    let sql = "SELECT source FROM cursors WHERE position ->> '$.thread.host' IS NOT NULL ORDER BY source";
    // A session in OpenClaw's database has its id after the file's name.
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
    let is_history = |name: &str| {
        name.contains(".jsonl") && !name.ends_with(".lock") || ["state.db", "openclaw-agent.sqlite"].contains(&name)
    };
    let found = walkdir::WalkDir::new(path).sort_by_file_name().into_iter().flatten();
    found
        .filter(|file| file.path().is_file() && (file.depth() == 0 || is_history(&file.file_name().to_string_lossy())))
        .map(walkdir::DirEntry::into_path)
        .collect()
}

/// A source that cannot be read is reported in the totals, and the others are still read.
pub fn read(
    env: &Env,
    sources: &[PathBuf],
    destination: Destination,
    bar: &ProgressBar,
    totals: &mut Totals,
) -> Result<()> {
    let db = env.store.connect()?;
    let mut reader = Reader { env, db: &db, destination, workspaces: HashMap::new(), totals };
    let mut seen = HashSet::new();
    let paths: Vec<PathBuf> =
        sources.iter().map(|path| home::resolve(path)).filter(|path| seen.insert(path.clone())).collect();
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

#[derive(Clone, Default, Serialize, Deserialize)]
struct Position {
    /// A byte offset in a file, or a row's number in a database.
    next: u64,
    /// Of a file's start, to notice that it was replaced.
    head: String,
    thread: Thread,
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
        let batch = Batch { host, session, model, live: false, folder, events };
        Self { source: source.to_owned(), position, batch, skipped_lines: 0 }
    }
}

struct Reader<'a> {
    env: &'a Env,
    db: &'a Connection,
    destination: Destination,
    /// `None` for an excluded folder.
    workspaces: HashMap<PathBuf, Option<Workspace>>,
    totals: &'a mut Totals,
}

/// Enough to make the wait for the disk a small part, and few enough that hooks never wait long and memory stays flat.
const EVENTS_A_COMMIT: usize = 4_000;
/// A host's database is read by rows, which may be large.
const ROWS_A_COMMIT: u32 = 400;

impl Reader<'_> {
    fn database(&mut self, path: &Path) -> Result<()> {
        let theirs =
            Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX)?;
        let has = |table: &str| theirs.table_exists(None::<&str>, table);
        if has("transcript_events")? {
            openclaw::read_database(self, &theirs, path)
        } else {
            anyhow::ensure!(has("messages")? && has("sessions")?, "it is neither OpenClaw's nor Hermes's database");
            hermes::read_database(self, &theirs, path)
        }
    }

    fn commit(&mut self, source: &str, position: &Position, events: Vec<Event>) -> Result<()> {
        self.store(&[Stretch::new(source, position.clone(), events)])
    }

    /// Stores the events together with how far their sources have been read: all of it, or nothing.
    fn store(&mut self, stretches: &[Stretch]) -> Result<()> {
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
                let cx = ws.as_ref().map(|ws| Cx { env: self.env, db: self.db, ws });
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

    /// `chosen` is where the session's earlier events go, if they are not stored yet.
    fn workspace_of(&mut self, thread: &Thread, chosen: Option<&Workspace>) -> Result<Option<Workspace>> {
        let folder = thread.folder.clone().filter(|folder| folder.is_absolute());
        if folder.as_ref().is_some_and(|folder| self.env.config().excludes(folder)) {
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
            (_, Some(known)) => return Workspace::by_id(self.env, self.db, known.workspace).map(Some),
            (Destination::Stored, None) => return Ok(None),
            (Destination::OwnOr(ws), _) if !folder.as_ref().is_some_and(|folder| folder.is_dir()) => {
                return Ok(Some(ws.clone()));
            }
            _ => {}
        }
        let folder = folder.map_or_else(home::user_home, Ok)?;
        if !self.workspaces.contains_key(&folder) {
            let excluded = self.env.config().excludes(&Workspace::root_around(self.env, &folder)?);
            self.workspaces
                .insert(folder.clone(), (!excluded).then(|| Workspace::around(self.env, &folder)).transpose()?);
        }
        Ok(self.workspaces[&folder].clone())
    }
}

fn position<T: DeserializeOwned + Default>(db: &Connection, source: &str) -> Result<T> {
    let stored: Option<Json<T>> =
        db.value("SELECT position FROM cursors WHERE source = ?", [source]).context("cannot read the cursor")?;
    Ok(stored.map(|Json(position)| position).unwrap_or_default())
}

fn save_position(db: &Connection, source: &str, position: &Position) -> Result<()> {
    db.run("INSERT OR REPLACE INTO cursors VALUES (?, ?)", (source, Json(position))).map(drop)
}
