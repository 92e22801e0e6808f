//! What every operation is given: the home, the configuration, the clock and the database.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use anyhow::Result;
use chrono::NaiveDate;
use rusqlite::Connection;

use crate::clock::{Clock, Instant};
use crate::config::{Config, fallback};
use crate::files;
use crate::home::Home;
use crate::store::Store;
use crate::workspace::Workspace;

pub struct Env {
    pub home: Home,
    pub clock: Clock,
    pub store: Store,
    settings: Mutex<Settings>,
}

struct Settings {
    config: Arc<Config>,
    /// Of `config.toml` when it was last read.
    stamp: Option<String>,
    last_good: String,
    /// Why the file is not what is in use.
    problem: Option<String>,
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
        let env = Self::open_regardless(home, clock, patience)?;
        env.config_problem().map_or(Ok(env), |problem| Err(anyhow::anyhow!(problem)))
    }

    /// For a hook, which has nobody to refuse to: it goes on with the last good settings.
    pub fn open_regardless(home: Home, clock: Clock, patience: Duration) -> Result<Self> {
        home.make_private(false);
        let settings = Mutex::new(Settings::read(&home, || fallback::last_good(&home))?);
        Ok(Self { store: Store::new(home.clone(), patience), home, clock, settings })
    }

    /// The current configuration. A running server keeps the last good one after a bad edit.
    pub fn config(&self) -> Arc<Config> {
        let path = self.home.path("config.toml");
        let stamp = files::stamp(&path);
        let mut settings = self.settings.lock().unwrap_or_else(PoisonError::into_inner);
        if stamp != settings.stamp || (stamp.is_none() && path.exists()) {
            match Settings::read(&self.home, || settings.last_good.clone()) {
                Ok(read) => *settings = read,
                Err(error) => (settings.stamp, settings.problem) = (stamp, Some(format!("{error:#}"))),
            }
            settings.problem.iter().for_each(|problem| tracing::warn!("keeping the previous configuration: {problem}"));
        }
        settings.config.clone()
    }

    pub fn config_problem(&self) -> Option<String> {
        self.settings.lock().unwrap_or_else(PoisonError::into_inner).problem.clone()
    }

    pub fn with<T>(&self, ws: &Workspace, work: impl FnOnce(Cx) -> Result<T>) -> Result<T> {
        let db = self.store.connect()?;
        work(Cx { env: self, db: &db, ws })
    }
}

impl Settings {
    fn read(home: &Home, last_good: impl FnOnce() -> String) -> Result<Self> {
        let path = home.path("config.toml");
        let stamp = files::stamp(&path);
        let (config, last_good, problem) = match Config::load(&path) {
            Ok((config, source)) => {
                // A home that cannot be written has worse faults to report.
                let _ = fallback::keep_as_last_good(home, &source);
                (config, source, None)
            }
            Err(error) => {
                let (good, problem) = (last_good(), format!("{error:#}"));
                (fallback::standing_in(home, &good).map_err(|_| error)?, good, Some(problem))
            }
        };
        Ok(Self { config: Arc::new(config), stamp, last_good, problem })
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
