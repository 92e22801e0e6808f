//! Reads agents' history, draws lessons and signals from it, and looks back over it.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use indicatif::ProgressBar;

use super::App;
use crate::chat::Report;
use crate::env::{Cx, Env};
use crate::observe::history::{self, Destination};
use crate::observe::record::Totals;
use crate::observe::{self, Host, Session, lessons, settle, spool};
use crate::workspace::Workspace;
use crate::{home, progress, review};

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
    read(&app.env, &sources, destination, true)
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
    bar.finish_and_clear();
    for ws in Workspace::all(env)?.iter().filter(|ws| !env.config().excludes(&ws.root)) {
        if let Err(error) = env.with(ws, |cx| catch_up(cx, &mut totals)) {
            totals.problems.push(format!("{}: {error:#}", ws.name));
        }
    }
    Ok(totals)
}

/// Reads the workspace's log files, and draws what follows from everything that is new.
pub fn catch_up(cx: Cx, totals: &mut Totals) -> Result<()> {
    history::read_log_files(cx, totals);
    learn(cx, totals)?;
    // A workspace whose folder was deleted is not brought back by a record.
    if cx.ws.files == cx.ws.root && !cx.ws.root.is_dir() {
        return Ok(());
    }
    settle::write_session_records(cx)?;
    Session::expire(cx)
}

/// Turns the workspace's newly recorded events into signals and entries.
pub fn learn(cx: Cx, totals: &mut Totals) -> Result<()> {
    for ((_, session), since) in totals.touched.iter().filter(|((workspace, _), _)| *workspace == cx.ws.id) {
        settle::infer_signals(cx, *session, *since)?;
    }
    for (_, pattern) in totals.patterns.iter().filter(|(workspace, _)| *workspace == cx.ws.id) {
        totals.entries.extend(lessons::learn_from(cx, pattern)?.map(|entry| entry.reference));
    }
    Ok(())
}

/// What each workspace's agent keeps getting wrong, over all its recorded history. The most troubled comes first.
pub fn retrospective(app: &App) -> Result<Vec<Report>> {
    let mut found = Vec::new();
    for ws in Workspace::all(&app.env)? {
        found.extend(app.env.with(&ws, review::retrospective)?);
    }
    found.sort_by_key(|(failures, _)| std::cmp::Reverse(*failures));
    Ok(found.into_iter().map(|(_, report)| report).collect())
}
