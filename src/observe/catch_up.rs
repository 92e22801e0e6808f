//! Draws lessons and signals from what was recorded.

use anyhow::Result;
use evolve_base::clock::Time;
use evolve_store::workspace::Workspace;
use evolve_store::{Cx, Store};
use indicatif::ProgressBar;

use super::history::{self, Destination};
use super::record::Totals;
use super::{Session, learning, settle};

/// Another version of the learner may need what the one before did not keep of each call.
pub fn refill_if_outdated(store: &Store, totals: &mut Totals) -> Result<()> {
    let outdated = Workspace::included(store)?
        .iter()
        .map(|ws| store.with(ws, learning::is_outdated))
        .collect::<Result<Vec<_>>>()?;
    if !outdated.contains(&true) {
        return Ok(());
    }
    let sources = history::sources_read(&*store.connect()?)?;
    history::read(store, &sources, Destination::Stored, &ProgressBar::hidden(), totals)
}

/// Brings the workspace's lessons and their entries up to date with its calls.
pub fn learn(cx: Cx, totals: &mut Totals) -> Result<()> {
    if learning::is_outdated(cx)? {
        // Whoever holds the lock is reading the history again already.
        if let Some(_only_reader) = cx.store.home.try_lock("ingest")? {
            refill_if_outdated(cx.store, totals)?;
        }
        let sessions = Session::select(cx.db, "workspace = ?", [cx.ws.id])?;
        totals.entries.extend(learning::catch_up(cx)?);
        return sessions.iter().try_for_each(|session| settle::infer_signals(cx, session.key, Time::UNIX_EPOCH));
    }
    learning::catch_up(cx).map(|entries| totals.entries.extend(entries))
}

/// Turns the workspace's newly recorded uses of skills into signals.
pub fn infer_signals(cx: Cx, totals: &Totals) -> Result<()> {
    let mut touched = totals.touched.iter().filter(|((workspace, _), _)| *workspace == cx.ws.id);
    touched.try_for_each(|((_, session), since)| settle::infer_signals(cx, *session, *since))
}
