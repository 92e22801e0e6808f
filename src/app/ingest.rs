//! Reads agents' history, draws lessons and signals from it, and looks back over it.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use indicatif::ProgressBar;

use super::App;
use crate::chat::Report;
use crate::clock::Instant;
use crate::env::{Cx, Env};
use crate::observe::history::{self, Destination};
use crate::observe::record::Totals;
use crate::observe::{self, Host, Session, learning, settle, spool};
use crate::workspace::Workspace;
use crate::{home, leaps, progress, review};

/// Reads what is new in the hosts' own history.
pub fn history(app: &App, hosts: &[Host]) -> Result<Totals> {
    read(&app.env, &sources_of(hosts)?, Destination::Own, true)
}

/// Reads transcripts, host databases, or folders of them.
pub fn paths(app: &App, paths: &[PathBuf], destination: Destination) -> Result<Totals> {
    let mut sources = Vec::new();
    for path in paths.iter().map(|path| home::expand(path)) {
        ensure!(path.exists(), "{} does not exist", path.display());
        sources.extend(history::sources_under(&path));
    }
    let mut totals = read(&app.env, &sources, destination, true)?;
    if totals.warnings.len() + totals.without_messages.len() == sources.len() {
        totals.problems.extend(totals.warnings.drain(..).chain(totals.without_messages.drain(..)));
    }
    Ok(totals)
}

/// What the scheduler does before a review.
pub fn sweep(env: &Env) -> Result<Totals> {
    let hosts = observe::registered(&*env.store.connect()?)?;
    read(env, &sources_of(&hosts)?, Destination::Own, false)
}

fn sources_of(hosts: &[Host]) -> Result<Vec<PathBuf>> {
    Ok(hosts.iter().map(|host| history::sources(*host)).collect::<Result<Vec<_>>>()?.concat())
}

fn read(env: &Env, sources: &[PathBuf], destination: Destination, show_progress: bool) -> Result<Totals> {
    let _only_reader = env.home.lock("ingest")?;
    let size = sources.iter().filter_map(|path| Some(path.metadata().ok()?.len())).sum();
    let bar = if show_progress { progress::bytes("Reading history", size) } else { ProgressBar::hidden() };
    let mut totals = Totals::default();
    spool::drain(env, usize::MAX, &mut totals)?;
    history::read(env, sources, destination, &bar, &mut totals)?;
    refill_if_outdated(env, &mut totals)?;
    bar.finish_and_clear();
    for ws in &Workspace::included(env)? {
        if let Err(error) = env.with(ws, |cx| catch_up(cx, &mut totals)) {
            totals.problems.push(format!("{}: {error:#}", ws.name));
        }
    }
    expire(env).map(|()| totals)
}

/// Another version of the learner may need what the one before did not keep of each call.
fn refill_if_outdated(env: &Env, totals: &mut Totals) -> Result<()> {
    let outdated =
        Workspace::included(env)?.iter().map(|ws| env.with(ws, learning::is_outdated)).collect::<Result<Vec<_>>>()?;
    if !outdated.contains(&true) {
        return Ok(());
    }
    let sources = history::sources_read(&*env.store.connect()?)?;
    history::read(env, &sources, Destination::Stored, &ProgressBar::hidden(), totals)
}

/// Reads the workspace's log files, and draws what follows from everything that is new.
pub fn catch_up(cx: Cx, totals: &mut Totals) -> Result<()> {
    history::read_log_files(cx, totals);
    infer_signals(cx, totals)?;
    learn(cx, totals)?;
    // A workspace whose folder was deleted is not brought back by a record.
    if cx.ws.files == cx.ws.root && !cx.ws.root.is_dir() {
        return Ok(());
    }
    settle::write_session_records(cx, None)
}

/// Deletes what is past the retention period, also in workspaces that are excluded, forgotten or gone.
pub fn expire(env: &Env) -> Result<()> {
    leaps::watch(env)?;
    let db = env.store.connect()?;
    Workspace::ever(env, &db)?.iter().try_for_each(|ws| Session::expire(Cx { env, db: &db, ws }))
}

/// Brings the workspace's lessons and their entries up to date with its calls.
pub fn learn(cx: Cx, totals: &mut Totals) -> Result<()> {
    if learning::is_outdated(cx)? {
        // Whoever holds the lock is reading the history again already.
        if let Some(_only_reader) = cx.env.home.try_lock("ingest")? {
            refill_if_outdated(cx.env, totals)?;
        }
        let sessions = Session::select(cx.db, "workspace = ?", [cx.ws.id])?;
        totals.entries.extend(learning::catch_up(cx)?);
        return sessions.iter().try_for_each(|session| settle::infer_signals(cx, session.key, Instant::UNIX_EPOCH));
    }
    learning::catch_up(cx).map(|entries| totals.entries.extend(entries))
}

/// Turns the workspace's newly recorded uses of skills into signals.
pub fn infer_signals(cx: Cx, totals: &Totals) -> Result<()> {
    let mut touched = totals.touched.iter().filter(|((workspace, _), _)| *workspace == cx.ws.id);
    touched.try_for_each(|((_, session), since)| settle::infer_signals(cx, *session, *since))
}

/// What each workspace's agent keeps getting wrong, over all its recorded history. The most troubled comes first.
pub fn retrospective(app: &App) -> Result<Vec<Report>> {
    let mut found = Vec::new();
    for ws in Workspace::included(&app.env)? {
        found.extend(app.env.with(&ws, review::retrospective)?);
    }
    found.sort_by_key(|(failures, _)| std::cmp::Reverse(*failures));
    Ok(found.into_iter().map(|(_, report)| report).collect())
}
