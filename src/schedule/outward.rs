//! The jobs of the whole home that reach beyond it: the shared server, the hub and the journal.

use anyhow::Result;
use evolve_store::ledger::Door;
use evolve_store::workspace::Workspace;
use evolve_store::{Cx, Store};

use super::Tick;
use super::due::{self, Job};
use crate::exchange::hub::{self, Depth};
use crate::{journal, remote};

/// A hub that is out of reach is tried again at the next scheduled time, and is no failure of a workspace.
pub fn run(store: &Store, workspaces: &[Workspace], tick: &mut Tick) -> Result<()> {
    tick.go_on(remote::send_what_waits(store).map(drop))?;
    let (_claim, db) = (store.home.lock("job-sync")?, store.connect()?);
    let mut is_due = false;
    for cx in workspaces.iter().map(|ws| Cx { store, db: &db, ws }) {
        if let Some(time) = due::times(cx, Job::Sync)?.pop() {
            is_due = tick.finish_frequent(cx, Job::Sync, time).map(|()| true)?;
        }
    }
    let mut has_news = tick.jobs.iter().any(|run| run.job == Job::Review);
    if is_due {
        let synced = hub::sync(store, Door::Scheduler, Depth::Routine).map(|synced| {
            synced.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
            has_news |= synced.sent > 0;
        });
        tick.go_on(synced)?;
    }
    if has_news { tick.go_on(journal::keep_current(store)) } else { Ok(()) }
}
