//! A host's own history as events: from transcripts with a record on each line, or from its database.

use std::path::{Path, PathBuf};

use anyhow::Result;
use evolve_base::clock::Time;
use evolve_base::json;
use rusqlite::Connection;
use serde::{Deserialize, Serialize};

use crate::wire::{Stamp, Text};
use crate::{Event, Host, What};

/// A host's database is read by rows, which may be large.
pub(crate) const ROWS_A_COMMIT: u32 = 400;

pub struct History {
    /// The files and folders that hold it, given the host's folder.
    pub(crate) places: fn(&Path) -> Vec<PathBuf>,
    pub(crate) transcript: Option<Transcript>,
    pub(crate) database: Option<Database>,
}

pub(crate) struct Transcript {
    /// The values of `type` that only this host's records have.
    pub kinds: &'static [&'static str],
    /// `None` if the line is not a JSON object.
    pub read: fn(&str, &mut Thread) -> Option<Record>,
}

/// When a record was written, and what it tells of.
pub(crate) type Record = (Stamp, Vec<What>);

pub(crate) struct Database {
    pub file: &'static str,
    /// Those by which it is recognised. No others are read.
    pub tables: &'static [&'static str],
    pub read: fn(&Connection, &mut dyn Sink) -> Result<()>,
}

/// What earlier records said about the session that later ones belong to.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Thread {
    pub host: Option<Host>,
    pub session: String,
    pub folder: Option<PathBuf>,
    pub model: Option<String>,
    /// The ids of the shell calls that wait for their result. Only their output can hide a failure.
    #[serde(default)]
    pub commands: Vec<String>,
    /// The subagent that the whole source is of.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub agent: Option<String>,
    /// The host's name for the form that the source has, if it has several.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub form: Option<String>,
}

/// How far a source has been read.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Position {
    /// A byte offset in a file, or a row's number in a database.
    pub next: u64,
    /// Of a file's start, to notice that it was replaced.
    pub head: String,
    pub thread: Thread,
}

/// Takes what is read from a database. A `part` of it, such as a session, has a position of its own.
pub trait Sink {
    fn now(&self) -> Time;
    fn position(&self, part: Option<&str>) -> Result<Position>;
    /// The events are of the position's thread. `skipped` counts the rows that could not be read.
    fn commit(&mut self, part: Option<&str>, position: &Position, events: Vec<Event>, skipped: u32) -> Result<()>;
}

impl Thread {
    pub(crate) fn note_command(&mut self, id: &str) {
        const MOST_WAITING: usize = 32;
        // A call that never got a result must not stay for ever.
        self.commands.drain(..self.commands.len().saturating_sub(MOST_WAITING));
        self.commands.push(id.to_owned());
    }

    /// Whether a result with this id is a shell command's.
    pub(crate) fn take_command(&mut self, id: &str) -> bool {
        self.commands.iter().position(|waiting| waiting == id).map(|at| self.commands.remove(at)).is_some()
    }
}

impl Host {
    pub fn history_places(self) -> Result<Vec<PathBuf>> {
        Ok((self.row().history.places)(&self.folder()?))
    }
}

fn transcripts() -> impl Iterator<Item = (Host, &'static Transcript)> {
    Host::ALL.iter().filter_map(|host| Some((*host, host.row().history.transcript.as_ref()?)))
}

fn databases() -> impl Iterator<Item = &'static Database> {
    Host::ALL.iter().filter_map(|host| host.row().history.database.as_ref())
}

pub fn is_a_history_file(name: &str) -> bool {
    name.contains(".jsonl") && !name.ends_with(".lock") || databases().any(|database| database.file == name)
}

/// `None` if the line is not a JSON object. A record of an unknown type has no events.
pub fn parse_record(line: &str, thread: &mut Thread, fallback_time: Time) -> Option<Vec<Event>> {
    #[derive(Deserialize)]
    struct Typed {
        #[serde(default, rename = "type")]
        kind: Text,
    }
    if thread.host.is_none() {
        let Typed { kind } = json::parse(line).ok()?;
        thread.host = transcripts().find(|(_, format)| format.kinds.contains(&&*kind)).map(|(host, _)| host);
    }
    let Some((_, format)) = transcripts().find(|(host, _)| Some(*host) == thread.host) else { return Some(Vec::new()) };
    let (at, whats) = (format.read)(line, thread)?;
    Some(whats.into_iter().map(|what| Event { at: at.or(fallback_time), what }).collect())
}

pub fn read_database(theirs: &Connection, sink: &mut dyn Sink) -> Result<()> {
    for database in databases() {
        let has = |table: &&str| theirs.table_exists(None::<&str>, table);
        if database.tables.iter().map(has).collect::<Result<Vec<_>, _>>()?.iter().all(|has| *has) {
            return (database.read)(theirs, sink);
        }
    }
    anyhow::bail!("it is neither a transcript nor the database of a host that evolve knows")
}
