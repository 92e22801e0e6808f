//! The nightly reflection. It runs apart from the other jobs, so that a slow model delays none of them.

use anyhow::Result;
use chrono::TimeDelta;
use evolve_store::database::Sql;
use evolve_store::ledger::Door;
use evolve_store::workspace::Workspace;
use evolve_store::{Cx, Store};

use super::Tick;
use super::due::{self, Job};
use crate::app::ingest;
use crate::reflect;
use crate::safety::{self, Work};

/// Missed nights that are made up. Each costs tokens.
const MOST_NIGHTS: usize = 3;

/// Does nothing while another process is at it. A night that a pause stops stays due.
pub fn run_reflections(store: &Store, tick: &mut Tick) -> Result<()> {
    if !reflect::is_set_up(&store.config()) {
        return Ok(());
    }
    let Some(_claim) = store.home.try_lock("job-reflect")? else { return Ok(()) };
    let db = store.connect()?;
    let is_stopped = |work| safety::check(store, &db, work).is_err();
    let mut swept = false;
    for ws in &Workspace::active(store)? {
        let cx = Cx { store, db: &db, ws };
        let times = due::times(cx, Job::Reflect)?;
        for &time in &times[times.len().saturating_sub(MOST_NIGHTS)..] {
            if is_stopped(Work::Background) || is_stopped(Work::ModelCall) {
                return Ok(());
            }
            if !std::mem::replace(&mut swept, true) {
                tick.attempt(ws, ingest::sweep(store));
            }
            let reflected = reflect::run(cx, Door::Scheduler, ws.day_of(time) - TimeDelta::days(1));
            if reflected.is_err() && is_stopped(Work::ModelCall) {
                return Ok(());
            }
            // A night that failed is done too, or every tick would spend tokens on it again.
            tick.attempt(ws, reflected);
            db.atomically(|| tick.finish(cx, Job::Reflect, &[time]))?;
        }
    }
    Ok(())
}
