//! An open home: its configuration, its clock and its database.

use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use anyhow::Result;
use evolve_base::clock::Clock;

use crate::config::{Config, fallback};
use crate::database::{Database, Db};
use crate::files;
use crate::home::Home;

pub struct Store {
    pub home: Home,
    pub clock: Clock,
    pub agent_folders: AgentFolders,
    database: Database,
    settings: Mutex<Settings>,
}

/// How the hosts' folders for their agents are recognised. The store knows no host, so it is told.
#[derive(Clone, Copy)]
pub struct AgentFolders {
    /// Where no clone or download ends up.
    pub by_place: fn(&Path) -> bool,
    /// By files that any repository can ship too.
    pub by_files: fn(&Path) -> bool,
}

impl AgentFolders {
    pub const NONE: Self = Self { by_place: |_| false, by_files: |_| false };
}

struct Settings {
    config: Arc<Config>,
    /// Of `config.toml` when it was last read.
    stamp: Option<String>,
    last_good: String,
    /// Why the file is not what is in use.
    problem: Option<String>,
}

impl Store {
    /// `patience` is how long a write waits for a busy database.
    pub fn open(home: Home, clock: Clock, patience: Duration, agent_folders: AgentFolders) -> Result<Self> {
        let store = Self::open_regardless(home, clock, patience, agent_folders)?;
        store.config_problem().map_or(Ok(store), |problem| Err(anyhow::anyhow!(problem)))
    }

    /// For a hook, which has nobody to refuse to: it goes on with the last good settings.
    pub fn open_regardless(home: Home, clock: Clock, patience: Duration, agent_folders: AgentFolders) -> Result<Self> {
        home.make_private(false);
        let settings = Mutex::new(Settings::read(&home, || fallback::last_good(&home))?);
        Ok(Self { database: Database::new(home.clone(), patience), agent_folders, home, clock, settings })
    }

    pub fn connect(&self) -> Result<Db<'_>> {
        self.database.connect()
    }

    /// If the error comes from a corrupt database, sets that aside and says what to do.
    pub fn explain(&self, error: anyhow::Error) -> anyhow::Error {
        self.database.explain(error)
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
