//! The kill switch and the circuit breaker.

use anyhow::Result;
use chrono::TimeDelta;
use evolve_base::choice::choice;
use evolve_base::clock::Time;
use evolve_store::database::Sql;
use evolve_store::ledger::{self, Act, Door};
use evolve_store::workspace::Workspace;
use evolve_store::{Cx, Store};
use rusqlite::Connection;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::chat::{Report, outbox};

choice! {
    /// Restricted stops changes and model calls. Emergency stops all other background work too.
    #[derive(Default)]
    Level { #[default] Normal = "normal", Restricted = "restricted", Emergency = "emergency" }
}

/// A file in the home, which outlives the database.
pub const PAUSED: &str = "paused";
const SETTING: &str = "safety";
const BREAKER_OPEN: TimeDelta = TimeDelta::hours(6);
const FAILURE_WINDOW: TimeDelta = TimeDelta::minutes(10);
const FAILURES_TO_TRIP: usize = 5;

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct State {
    pub level: Level,
    pub reason: Option<String>,
    /// Only as format 1 left it, until [`keep_pause_in_a_file`].
    pub paused: bool,
    pub breaker_open_until: Option<Time>,
    clean_heartbeats: u32,
    /// The last heartbeat saw something unusual, though perhaps not enough to trip.
    anomaly: bool,
    changes_failed_in_a_row: u32,
    recent_failures: Vec<(Time, String)>,
}

impl State {
    pub(super) fn load(db: &Connection) -> Result<Self> {
        Ok(db.setting(SETTING)?.map(|stored| serde_json::from_str(&stored)).transpose()?.unwrap_or_default())
    }

    fn trip(&mut self, level: Level, reason: String) {
        self.clean_heartbeats = 0;
        if level > self.level {
            (self.level, self.reason) = (level, Some(reason));
        }
    }

    /// The same thing failing again and again is one failure.
    fn fail(&mut self, now: Time, what: &str) {
        self.recent_failures.retain(|(at, _)| now - *at < FAILURE_WINDOW);
        if self.recent_failures.iter().all(|(_, known)| known != what) {
            self.recent_failures.push((now, what.to_owned()));
        }
        if self.recent_failures.len() >= FAILURES_TO_TRIP {
            self.trip(Level::Restricted, format!("{FAILURES_TO_TRIP} failures in 10 minutes"));
        }
    }

    fn change_ended(&mut self, now: Time, id: &str, failed: bool) {
        self.changes_failed_in_a_row = if failed { self.changes_failed_in_a_row + 1 } else { 0 };
        if failed {
            self.fail(now, id);
        }
        if self.changes_failed_in_a_row >= if self.anomaly { 2 } else { 3 } {
            (self.changes_failed_in_a_row, self.breaker_open_until) = (0, Some(now + BREAKER_OPEN));
        }
    }

    /// Recovery goes a level at a time.
    pub(super) fn beat(&mut self, trouble: Option<(Level, String)>) {
        self.anomaly = trouble.is_some();
        match trouble {
            Some((level, reason)) if level > Level::Normal => return self.trip(level, reason),
            _ if self.level == Level::Normal => return,
            _ => self.clean_heartbeats += 1,
        }
        match (self.level, self.clean_heartbeats) {
            (Level::Emergency, 3..) => (self.level, self.clean_heartbeats) = (Level::Restricted, 0),
            (Level::Restricted, 6..) => (self.level, self.reason, self.clean_heartbeats) = (Level::Normal, None, 0),
            _ => {}
        }
    }
}

/// Changes the stored state. A new level or an opened breaker goes into the ledger and to the owner.
pub(super) fn update(store: &Store, db: &Connection, door: Door, change: impl FnOnce(&mut State)) -> Result<()> {
    db.atomically(|| {
        let (before, mut state) = (State::load(db)?, State::load(db)?);
        change(&mut state);
        if state == before {
            return Ok(());
        }
        db.set_setting(SETTING, &serde_json::to_string(&state)?)?;
        let breaker_opened = state.breaker_open_until > before.breaker_open_until;
        if state.level == before.level && !breaker_opened {
            return Ok(());
        }
        let event = if breaker_opened { Act::BreakerOpened } else { Act::LevelChanged };
        ledger::record_for_home(store, db, door, event, state.level.as_str(), json!({"reason": state.reason}))?;
        let lang = store.config().language.unwrap_or(evolve_store::config::Language::En);
        alert(store, db, &(super::status(store, db)?.describe(lang) + lang.pick(".", "。")))
    })
}

/// Tells the owner in every chat that is set up.
pub fn alert(store: &Store, db: &Connection, message: &str) -> Result<()> {
    tracing::warn!("{message}");
    let chats: std::collections::BTreeSet<_> =
        Workspace::registered(store, db)?.into_iter().flat_map(|ws| ws.chats).collect();
    let report = [Report { title: "evolve safety".into(), headline: message.to_owned(), ..Default::default() }];
    outbox::enqueue(db, store.clock.now(), &Vec::from_iter(chats), &report).map(drop)
}

/// Counts a failure of evolve's own work. A caller's bad input is none.
pub fn note_failure(store: &Store, db: &Connection, what: &str) -> Result<()> {
    update(store, db, Door::Scheduler, |state| state.fail(store.clock.now(), what))
}

pub fn note_change(cx: Cx, door: Door, id: &str, failed: bool, took: std::time::Duration) -> Result<()> {
    super::health::record_change(cx.db, cx.now(), failed, took)?;
    update(cx.store, cx.db, door, |state| state.change_ended(cx.now(), id, failed))
}

pub fn pause(cx: Cx, door: Door) -> Result<()> {
    cx.db.atomically(|| {
        write_pause(cx.store)?;
        ledger::record_for_home(cx.store, cx.db, door, Act::Paused, "", json!({}))
    })
}

/// Lifts a pause, a tripped switch and the breaker, and takes the ledger as it now stands on trust.
pub fn resume(cx: Cx, door: Door) -> Result<()> {
    cx.db.atomically(|| {
        update(cx.store, cx.db, door, |state| *state = State::default())?;
        ledger::record_for_home(cx.store, cx.db, door, Act::Resumed, "", json!({}))?;
        crate::audit::passport::start_afresh(cx.db)?;
        let file = cx.store.home.path(PAUSED);
        Ok(file.exists().then(|| std::fs::remove_file(file)).transpose().map(drop)?)
    })
}

fn write_pause(store: &Store) -> Result<()> {
    store.home.append_to(PAUSED)?.sync_all()?;
    Ok(std::fs::File::open(store.home.path(""))?.sync_all()?)
}

pub fn keep_pause_in_a_file(store: &Store, db: &Connection) -> Result<()> {
    if State::load(db)?.paused {
        write_pause(store)?;
        update(store, db, Door::Scheduler, |state| state.paused = false)?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn recovery_takes_three_clean_heartbeats_and_then_six() {
        let mut state = State::default();
        state.beat(Some((Level::Emergency, "memory".into())));
        let mut after_clean_beat = || {
            state.beat(None);
            state.level
        };
        let levels: Vec<Level> = (0..9).map(|_| after_clean_beat()).collect();
        assert_eq!(levels, [[Level::Emergency; 2].as_slice(), &[Level::Restricted; 6], &[Level::Normal]].concat());
    }

    #[test]
    fn an_anomaly_opens_the_breaker_one_failure_sooner() {
        for (trouble, failures) in [(None, 3), (Some((Level::Normal, "load".to_owned())), 2)] {
            let mut state = State::default();
            state.beat(trouble);
            let opens = |number: &u32| {
                state.change_ended(Time::default(), &number.to_string(), true);
                state.breaker_open_until.is_some()
            };
            assert_eq!((1..9).find(opens), Some(failures));
        }
    }
}
