//! What every operation is given: the store, a connection to its database, and one workspace.

use anyhow::Result;
use chrono::NaiveDate;
use evolve_base::clock::Time;
use rusqlite::Connection;

use crate::Store;
use crate::workspace::Workspace;

/// An operation's view of one workspace.
#[derive(Clone, Copy)]
pub struct Cx<'a> {
    pub store: &'a Store,
    pub db: &'a Connection,
    pub ws: &'a Workspace,
}

impl Store {
    pub fn with<T>(&self, ws: &Workspace, work: impl FnOnce(Cx) -> Result<T>) -> Result<T> {
        let db = self.connect()?;
        work(Cx { store: self, db: &db, ws })
    }
}

impl Cx<'_> {
    pub fn now(&self) -> Time {
        self.store.clock.now()
    }

    /// The time as entries show it.
    pub fn local_time(&self) -> String {
        self.ws.local_time(self.now())
    }

    pub fn today(&self) -> NaiveDate {
        self.ws.day_of(self.now())
    }
}

#[cfg(test)]
pub(crate) fn in_a_new_home(test: impl FnOnce(Cx) -> Result<()>) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let home = crate::home::Home::at(folder.path().join("home"));
    let clock = evolve_base::clock::Clock::starting_at("2026-03-25T12:00:00Z".parse()?);
    let store = Store::open(home, clock, std::time::Duration::ZERO, crate::AgentFolders::NONE)?;
    store.with(&Workspace::named(&store, folder.path())?, test)
}
