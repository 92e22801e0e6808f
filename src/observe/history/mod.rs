//! Reads the hosts' own history, each source from where it was left. Hosts' files are never written.

mod claude_code;
mod hermes;
mod lines;
mod log_files;
pub mod openclaw;

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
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
    for path in sources.iter().map(|path| home::resolve(path)) {
        let read = match path.extension().and_then(|extension| extension.to_str()) {
            Some("db" | "sqlite") => reader.database(&path),
            _ => reader.transcript(&path),
        };
        if let Err(error) = read {
            reader.totals.problems.push(format!("cannot read {}: {error:#}", path.display()));
        }
        bar.inc(path.metadata().map_or(0, |metadata| metadata.len()));
    }
    Ok(())
}

/// What earlier records said about the session that later ones belong to.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
struct Thread {
    host: Option<Host>,
    session: String,
    folder: Option<PathBuf>,
    model: Option<String>,
}

#[derive(Default, Serialize, Deserialize)]
struct Position {
    /// A byte offset in a file, or a row's number in a database.
    next: u64,
    /// Of a file's start, to notice that it was replaced.
    head: String,
    thread: Thread,
}

struct Reader<'a> {
    env: &'a Env,
    db: &'a Connection,
    destination: Destination,
    /// `None` for an excluded folder.
    workspaces: HashMap<PathBuf, Option<Workspace>>,
    totals: &'a mut Totals,
}

/// Events are committed a few at a time, so that hooks never wait long and memory stays flat.
const EVENTS_A_COMMIT: usize = 400;

impl Reader<'_> {
    fn transcript(&mut self, path: &Path) -> Result<()> {
        let source = path.to_string_lossy();
        let Some((mut lines, mut position)) = lines::resume(path, position(self.db, &source)?)? else { return Ok(()) };
        if position.thread.session.is_empty() {
            position.thread.session = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        }
        let mut events = Vec::new();
        while let Some(line) = lines.next()? {
            let before = position.thread.clone();
            let parsed = parse_record(&line.text, &mut position.thread, self.env.clock.now());
            if parsed.is_none() && !line.complete {
                break;
            }
            self.totals.skipped_lines += u32::from(parsed.is_none() && !line.text.trim().is_empty());
            if events.len() >= EVENTS_A_COMMIT || (before.session != position.thread.session && !events.is_empty()) {
                self.commit(
                    &source,
                    &Position { next: position.next, head: position.head.clone(), thread: before },
                    std::mem::take(&mut events),
                )?;
            }
            events.extend(parsed.into_iter().flatten());
            position.next = line.end;
        }
        self.commit(&source, &position, events)
    }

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

    /// Stores the events together with how far the source has been read.
    fn commit(&mut self, source: &str, position: &Position, events: Vec<Event>) -> Result<()> {
        let Thread { host, session, model, .. } = position.thread.clone();
        let ws = if events.is_empty() { None } else { self.workspace_of(&position.thread)? };
        self.db.atomically(|| {
            if let Some(ws) = &ws {
                record::record(
                    Cx { env: self.env, db: self.db, ws },
                    &Batch { host, session, model, live: false, events },
                    self.totals,
                )?;
            }
            save_position(self.db, source, position)
        })
    }

    fn workspace_of(&mut self, thread: &Thread) -> Result<Option<Workspace>> {
        let folder = thread.folder.clone().filter(|folder| folder.is_absolute());
        if folder.as_ref().is_some_and(|folder| self.env.config().excludes(folder)) {
            return Ok(None);
        }
        match (
            &self.destination,
            Session::select(self.db, "id = ? AND host IS ?", (&thread.session, thread.host))?.pop(),
        ) {
            (Destination::Only(ws), _) => return Ok(Some(ws.clone())),
            (_, Some(known)) => return Workspace::by_id(self.env, self.db, known.workspace).map(Some),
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

/// One line of either host's transcript. Unnamed fields, which hold most of the bytes, are skipped unread.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Record {
    #[serde(rename = "type")]
    kind: serde_json::Value,
    subtype: serde_json::Value,
    id: serde_json::Value,
    session_id: serde_json::Value,
    cwd: serde_json::Value,
    timestamp: serde_json::Value,
    is_meta: serde_json::Value,
    is_sidechain: serde_json::Value,
    is_compact_summary: serde_json::Value,
    is_api_error_message: serde_json::Value,
    message: serde_json::Value,
}

/// `None` if the line is not a JSON object. A record of an unknown type has no events.
fn parse_record(line: &str, thread: &mut Thread, fallback_time: crate::clock::Instant) -> Option<Vec<Event>> {
    let record: Record = serde_json::from_str(line.trim_start_matches('\u{feff}')).ok()?;
    let written = record.timestamp.as_str().and_then(|time| time.parse().ok());
    let at = written.or_else(|| chrono::DateTime::from_timestamp_millis(record.timestamp.as_i64()?));
    // A year that SQLite cannot order is as good as none.
    let at = at.filter(|at| (2000..3000).contains(&chrono::Datelike::year(at))).unwrap_or(fallback_time);
    let whats = match record.kind.as_str() {
        Some("user" | "assistant" | "system") => claude_code::events(&record, thread),
        Some("session" | "message" | "compaction") => openclaw::events(&record, thread),
        _ => Vec::new(),
    };
    Some(whats.into_iter().map(|what| Event { at, what }).collect())
}

#[cfg(test)]
pub fn has_events(line: &str) -> bool {
    parse_record(line, &mut Thread::default(), Default::default()).is_some_and(|events| !events.is_empty())
}
