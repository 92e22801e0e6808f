//! Reads agents' history, draws lessons and signals from it, and looks back over it.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use evolve_base::paths;
use evolve_store::workspace::{self, Workspace};
use evolve_store::{Cx, Store};
use indicatif::ProgressBar;

use super::App;

use crate::observe::history::{self, Destination};
use crate::observe::record::Totals;
use crate::observe::{self, Host, Session, catch_up, settle, spool};
use crate::review::retrospective::{self, Retrospective};
use crate::system::progress;
use crate::upkeep::{leaps, placing};

/// Reads what is new in the hosts' own history.
pub fn history(app: &App, hosts: &[Host]) -> Result<Totals> {
    read(&app.store, &sources_of(hosts)?, Destination::Own, true)
}

/// Reads transcripts, host databases, or folders of them.
pub fn paths(app: &App, paths: &[PathBuf], destination: Destination) -> Result<Totals> {
    let mut sources = Vec::new();
    for path in paths.iter().map(|path| paths::expand(path)) {
        ensure!(path.exists(), "{} does not exist", path.display());
        sources.extend(history::sources_under(&path));
    }
    let mut totals = read(&app.store, &sources, destination, true)?;
    if totals.warnings.len() + totals.without_messages.len() == sources.len() {
        totals.problems.extend(totals.warnings.drain(..).chain(totals.without_messages.drain(..)));
    }
    Ok(totals)
}

/// What the scheduler does before a review.
pub fn sweep(store: &Store) -> Result<Totals> {
    let hosts = observe::registered(&*store.connect()?)?;
    read(store, &sources_of(&hosts)?, Destination::Own, false)
}

fn sources_of(hosts: &[Host]) -> Result<Vec<PathBuf>> {
    Ok(hosts.iter().map(|host| history::sources(*host)).collect::<Result<Vec<_>>>()?.concat())
}

fn read(store: &Store, sources: &[PathBuf], destination: Destination, show_progress: bool) -> Result<Totals> {
    let _only_reader = store.home.lock("ingest")?;
    let size = sources.iter().filter_map(|path| Some(path.metadata().ok()?.len())).sum();
    let bar = if show_progress { progress::bytes("Reading history", size) } else { ProgressBar::hidden() };
    let mut totals = Totals::default();
    spool::drain(store, usize::MAX, &mut totals)?;
    history::read(store, sources, destination, &bar, &mut totals)?;
    catch_up::refill_if_outdated(store, &mut totals)?;
    bar.finish_and_clear();
    let placed =
        Workspace::included(store)?.iter().try_for_each(|ws| store.with(ws, |cx| workspace::survey(store, cx.db, ws)));
    if let Err(error) = placed.and_then(|()| placing::place_what_is_gone(store)) {
        totals.problems.push(format!("cannot tell which project each folder belongs to: {error:#}"));
    }
    totals.follow_merges(store)?;
    for ws in &Workspace::included(store)? {
        if let Err(error) = store.with(ws, |cx| catch_up(cx, &mut totals)) {
            totals.problems.push(format!("{}: {error:#}", ws.name));
        }
    }
    expire(store).map(|()| totals)
}

/// Reads the workspace's log files, and draws what follows from everything that is new.
pub fn catch_up(cx: Cx, totals: &mut Totals) -> Result<()> {
    history::read_log_files(cx, totals);
    catch_up::infer_signals(cx, totals)?;
    catch_up::learn(cx, totals)?;
    // A workspace whose folder was deleted is not brought back by a record.
    if cx.ws.files == cx.ws.root && !cx.ws.root.is_dir() {
        return Ok(());
    }
    settle::write_session_records(cx, None)
}

/// Deletes what is past the retention period, also in workspaces that are excluded, forgotten or gone.
pub fn expire(store: &Store) -> Result<()> {
    leaps::watch(store)?;
    let db = store.connect()?;
    Workspace::ever(store, &db)?.iter().try_for_each(|ws| Session::expire(Cx { store, db: &db, ws }))
}

/// What each workspace's agent keeps getting wrong, over all its recorded history. The most troubled comes first.
pub fn retrospective(app: &App, in_full: bool) -> Result<Vec<Retrospective>> {
    let mut found = Vec::new();
    for ws in Workspace::included(&app.store)? {
        found.extend(app.store.with(&ws, |cx| retrospective::of(cx, in_full))?);
    }
    found.sort_by_key(|one| std::cmp::Reverse((one.replay.repeats, one.failures)));
    Ok(found)
}
