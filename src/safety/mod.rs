//! Decides whether work may go on: the kill switch, the circuit breaker, and the process's health.
//!
//! The state is in the database, so all processes share it and it survives restarts. Logging, search,
//! rollback, the digest and alerts never ask here.

mod blockage;
mod health;
mod switch;

use std::fmt;

use anyhow::{Result, bail};
use evolve_base::clock::Time;
use evolve_store::Store;
use rusqlite::Connection;
use schemars::JsonSchema;
use serde::Serialize;

pub use blockage::{Blockage, blockages, stoppages};
pub use health::{Pace, heartbeat};
pub use switch::{Level, PAUSED, alert, keep_pause_in_a_file, note_change, note_failure, pause, resume};

use switch::State;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Work {
    Change,
    ModelCall,
    Background,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Status {
    pub level: Level,
    pub paused: bool,
    /// Why the level is not normal.
    pub reason: Option<String>,
    /// The circuit breaker lets no new change through until then.
    pub breaker_open_until: Option<Time>,
    pub fatigue: f64,
    pub pace: Pace,
}

pub fn status(store: &Store, db: &Connection) -> Result<Status> {
    let (state, now) = (State::load(db)?, store.clock.now());
    let paused = state.paused || store.home.path(switch::PAUSED).exists();
    let (fatigue, pace) = health::fatigue(db, now)?;
    Ok(Status {
        level: if paused { Level::Emergency } else { state.level },
        paused,
        reason: if paused { Some("paused by the owner".into()) } else { state.reason },
        breaker_open_until: state.breaker_open_until.filter(|until| *until > now),
        fatigue,
        pace,
    })
}

/// Fails, saying why and what to do, if this kind of work is stopped.
pub fn check(store: &Store, db: &Connection, work: Work) -> Result<()> {
    let status = status(store, db)?;
    let stopped_at = if work == Work::Background { Level::Emergency } else { Level::Restricted };
    if status.level >= stopped_at || (work == Work::Change && status.breaker_open_until.is_some()) {
        bail!("evolve is {status}; `evolve resume` lifts that");
    }
    if work == Work::Background && status.pace == Pace::Resting {
        bail!("background work rests while the machine is busy");
    }
    Ok(())
}

impl Status {
    /// A whole sentence, without its full stop.
    pub fn describe(&self, lang: evolve_store::config::Language) -> String {
        let chinese = match (&self.reason, self.breaker_open_until) {
            _ if self.paused => "已被主人暂停".to_owned(),
            (Some(reason), _) => {
                format!("处于{}状态（{reason}）", if self.level == Level::Emergency { "紧急" } else { "受限" })
            }
            (None, Some(until)) => format!("因连续几个改动失败，在 {} 之前不做新改动", until.format("%F %H:%M UTC")),
            (None, None) => "运行正常".to_owned(),
        };
        lang.pick(format!("evolve is {self}"), format!("evolve {chinese}"))
    }

    pub fn stops_something(&self) -> bool {
        self.level != Level::Normal || self.breaker_open_until.is_some()
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match (&self.reason, self.breaker_open_until) {
            (Some(reason), _) if self.paused => f.write_str(reason),
            (Some(reason), _) => write!(f, "in its {} state ({reason})", self.level),
            (None, Some(until)) => write!(
                f,
                "holding back new changes until {}, since several in a row failed (circuit breaker)",
                until.format("%F %H:%M UTC")
            ),
            (None, None) => f.write_str("running normally"),
        }
    }
}
