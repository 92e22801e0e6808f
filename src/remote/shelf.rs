//! What a machine keeps for when the server does not answer: its last briefing and rules, and the events that wait.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, ensure};
use chrono::TimeDelta;
use evolve_base::clock::Time;
use evolve_store::ids::WorkspaceId;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Link;
use super::wire::{Delivery, Reply};
use crate::change::rule::Rule;

const MOST_WAITING: usize = 20_000;
/// Events and bytes that go with one request.
const A_LOAD: (usize, u64) = (40, 1 << 20);
/// How long the server counts as slow after it has not answered in time.
const SLOW_FOR: Duration = Duration::from_secs(60);

pub struct Shelf<'a> {
    link: &'a Link<'a>,
    /// Under `spool/`, where erasing looks too.
    name: String,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Waiting {
    pub id: String,
    pub at: Time,
    pub workspace: Option<WorkspaceId>,
    pub event: Value,
}

impl<'a> Shelf<'a> {
    pub fn of(link: &'a Link) -> Self {
        Self { name: format!("spool/server-{}", link.key()), link }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.link.store.home.path(&self.name).join(name)
    }

    fn read<T: DeserializeOwned>(path: &Path) -> Option<T> {
        serde_json::from_slice(&fs::read(path).ok()?).ok()
    }

    fn write(&self, name: &str, value: &impl Serialize) -> Result<()> {
        let (home, bytes) = (&self.link.store.home, serde_json::to_vec(value)?);
        if fs::read(self.path(name)).is_ok_and(|old| old == bytes) {
            return Ok(());
        }
        home.folder(&format!("{}/events", self.name))?;
        let mut draft = tempfile::NamedTempFile::new_in(self.path(""))?;
        draft.write_all(&bytes)?;
        Ok(draft.persist(self.path(name)).map(drop)?)
    }

    pub(super) fn rules(&self) -> Vec<(String, Rule)> {
        Self::read(&self.path("rules.json")).unwrap_or_default()
    }

    pub(super) fn workspace(&self) -> Option<WorkspaceId> {
        Self::read(&self.path("workspace.json"))
    }

    pub fn discard(&self) -> Result<()> {
        Ok(self.path("").exists().then(|| fs::remove_dir_all(self.path(""))).transpose().map(drop)?)
    }

    pub(super) fn briefing(&self) -> Option<String> {
        Self::read(&self.path("briefing.json")).filter(|text: &String| !text.is_empty())
    }

    pub(super) fn keep(&self, reply: &Reply) -> Result<()> {
        let _ = fs::remove_file(self.path("slow"));
        if self.workspace() != Some(reply.workspace_id) {
            let _ = fs::remove_file(self.path("briefing.json"));
            self.write("workspace.json", &reply.workspace_id)?;
        }
        reply.rules.iter().try_for_each(|rules| self.write("rules.json", rules))?;
        reply.briefing.iter().try_for_each(|briefing| self.write("briefing.json", briefing))
    }

    /// Notes that a session has begun, and returns whether that is news.
    pub(super) fn begin(&self, session: &str) -> Result<bool> {
        let mut known: Vec<String> = Self::read(&self.path("sessions.json")).unwrap_or_default();
        if known.iter().any(|known| known == session) {
            return Ok(false);
        }
        known.insert(0, session.to_owned());
        known.truncate(50);
        self.write("sessions.json", &known).map(|()| true)
    }

    pub(super) fn is_slow(&self) -> bool {
        let age = || self.path("slow").metadata().ok()?.modified().ok()?.elapsed().ok();
        age().is_some_and(|age| age < SLOW_FOR)
    }

    pub(super) fn note_slowness(&self) -> Result<()> {
        self.write("slow", &self.link.store.clock.now())
    }

    /// Oldest first.
    pub fn waiting(&self) -> Vec<PathBuf> {
        let mut paths: Vec<PathBuf> =
            fs::read_dir(self.path("events")).into_iter().flatten().flatten().map(|file| file.path()).collect();
        paths.sort();
        paths
    }

    pub(super) fn put(&self, event: &Waiting, already: usize) -> Result<()> {
        ensure!(already < MOST_WAITING, "{MOST_WAITING} events wait for the server already, and this one is dropped");
        self.write(&format!("events/{:020}-{}.json", event.at.timestamp_micros(), event.id), event)
    }

    /// The first of the `waiting` events that fit one request, and how many files that covers.
    pub(super) fn load(&self, waiting: &[PathBuf]) -> (Vec<Delivery>, usize) {
        let (store, mut bytes) = (self.link.store, 0);
        let fits = |path: &&PathBuf| {
            let before = bytes;
            bytes += path.metadata().map_or(0, |file| file.len());
            before < A_LOAD.1
        };
        let paths: Vec<&PathBuf> = waiting.iter().take(A_LOAD.0).take_while(fits).collect();
        let (now, kept) = (store.clock.now(), TimeDelta::days(store.config().observe.retention_days.into()));
        let events = paths.iter().filter_map(|path| Self::read::<Waiting>(path)).filter(|event| now - event.at < kept);
        (events.map(|event| event.delivery(now)).collect(), paths.len())
    }
}

impl Waiting {
    pub fn delivery(&self, now: Time) -> Delivery {
        Delivery {
            id: self.id.clone(),
            age_ms: (now - self.at).num_milliseconds().max(0) as u64,
            event: self.event.clone(),
            workspace: self.workspace,
        }
    }
}
