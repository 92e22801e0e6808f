//! The lock on changes. Whoever takes it first repairs what a killed process left half done.

use anyhow::Result;
use evolve_store::home::Lock;
use evolve_store::ledger::Door;
use evolve_store::workspace::Workspace;
use evolve_store::{Cx, Store, files};
use rusqlite::Connection;

use super::{Proposal, pipeline};
use crate::audit::witness;

pub const NAME: &str = "changes";

/// Workspaces can share a skill, so one lock covers every change in the home.
pub fn take(cx: Cx) -> Result<Lock> {
    let lock = cx.store.home.lock(NAME)?;
    recover_interrupted(cx.store, cx.db)?;
    Ok(lock)
}

/// What a process does at its start: finishes or undoes what a killed one left half done.
pub fn recover(store: &Store) -> Result<()> {
    files::finish_torn_appends(&store.home)?;
    let db = store.connect()?;
    if interrupted(&db)?.is_empty() {
        return Ok(());
    }
    // If the lock is held, the change is not interrupted but under way.
    store.home.try_lock(NAME)?.map_or(Ok(()), |_lock| recover_interrupted(store, &db))
}

fn interrupted(db: &Connection) -> Result<Vec<Proposal>> {
    Proposal::select(db, "status IN ('approved', 'trial', 'kept') AND history ->> 'in_flight' IS NOT NULL", [])
}

fn recover_interrupted(store: &Store, db: &Connection) -> Result<()> {
    for mut proposal in interrupted(db)? {
        let ws = Workspace::by_id(store, db, proposal.workspace)?;
        pipeline::recover(Cx { store, db, ws: &ws }, Door::Scheduler, &mut proposal)?;
    }
    Ok(())
}

/// Records outside edits and a witness of the files, at a moment when no change is under way.
pub fn witness_files(cx: Cx, door: Door) -> Result<()> {
    let _lock = take(cx)?;
    witness::observe(cx, door).map(drop)
}
