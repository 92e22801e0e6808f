//! The nightly reflection. It runs apart from the other jobs, so that a slow model delays none of them.

use anyhow::Result;
use chrono::TimeDelta;

use super::Tick;
use super::due::{self, Job};
use crate::app::ingest;
use crate::env::{Cx, Env};
use crate::ledger::Door;
use crate::reflect;
use crate::safety::{self, Work};
use crate::store::Sql;
use crate::workspace::Workspace;

/// Missed nights that are made up. Each costs tokens.
const MOST_NIGHTS: usize = 3;

/// Does nothing while another process is at it. A night that a pause stops stays due.
pub fn run_reflections(env: &Env, tick: &mut Tick) -> Result<()> {
    if !reflect::is_set_up(&env.config()) {
        return Ok(());
    }
    let Some(_claim) = env.home.try_lock("job-reflect")? else { return Ok(()) };
    let db = env.store.connect()?;
    let is_stopped = |work| safety::check(env, &db, work).is_err();
    let mut swept = false;
    for ws in &Workspace::active(env)? {
        let cx = Cx { env, db: &db, ws };
        let times = due::times(cx, Job::Reflect)?;
        for &time in &times[times.len().saturating_sub(MOST_NIGHTS)..] {
            if is_stopped(Work::Background) || is_stopped(Work::ModelCall) {
                return Ok(());
            }
            if !std::mem::replace(&mut swept, true) {
                tick.attempt(ws, ingest::sweep(env));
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
