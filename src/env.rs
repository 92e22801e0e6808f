//! What every operation is given: the home, the configuration, the clock and the database.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use anyhow::Result;
use chrono::NaiveDate;
use rusqlite::Connection;

use crate::clock::{Clock, Instant};
use crate::config::Config;
use crate::files;
use crate::home::Home;
use crate::store::Store;
use crate::workspace::Workspace;

pub struct Env {
    pub home: Home,
    pub clock: Clock,
    pub store: Store,
    /// The configuration, with the stamp of the file that it came from.
    config: Mutex<(Option<String>, Arc<Config>)>,
}

/// An operation's view of one workspace.
#[derive(Clone, Copy)]
pub struct Cx<'a> {
    pub env: &'a Env,
    pub db: &'a Connection,
    pub ws: &'a Workspace,
}

impl Env {
    /// `patience` is how long a write waits for a busy database.
    pub fn open(home: Home, clock: Clock, patience: Duration) -> Result<Self> {
        let path = home.path("config.toml");
        let config = Mutex::new((files::stamp(&path), Arc::new(Config::load(&path)?)));
        Ok(Self { store: Store::new(home.clone(), patience), home, clock, config })
    }

    /// The current configuration. A running server keeps the last good one after a bad edit.
    pub fn config(&self) -> Arc<Config> {
        let path = self.home.path("config.toml");
        let stamp = files::stamp(&path);
        let mut loaded = self.config.lock().unwrap_or_else(PoisonError::into_inner);
        if stamp != loaded.0 || (stamp.is_none() && path.exists()) {
            match Config::load(&path) {
                Ok(config) => loaded.1 = Arc::new(config),
                Err(error) => tracing::warn!("keeping the previous configuration: {error:#}"),
            }
            loaded.0 = stamp;
        }
        loaded.1.clone()
    }

    pub fn with<T>(&self, ws: &Workspace, work: impl FnOnce(Cx) -> Result<T>) -> Result<T> {
        let db = self.store.connect()?;
        work(Cx { env: self, db: &db, ws })
    }
}

impl Cx<'_> {
    pub fn now(&self) -> Instant {
        self.env.clock.now()
    }

    /// The time as entries show it.
    pub fn local_time(&self) -> String {
        self.ws.local_time(self.now())
    }

    pub fn today(&self) -> NaiveDate {
        self.ws.day_of(self.now())
    }
}
