//! A server's background work. One process at a time is the keeper, and another takes over when it exits.
//!
//! The threads are never joined: hosts kill a server within half a second, so each step is safe to cut off.

use std::sync::Arc;
use std::thread::{Builder, sleep};
use std::time::{Duration, Instant, SystemTime};

use anyhow::Result;
use evolve_store::config::Provider;
use evolve_store::database::NewerFormat;
use evolve_store::home::{Home, Lock};
use evolve_store::memory::{embedded, mirror};
use evolve_store::workspace::Workspace;

use crate::app::App;
use crate::chat::outbox;
use crate::safety::{self, Pace, Work};
use crate::search;

/// Leaves the first moments to the client's handshake.
const HEAD_START: Duration = Duration::from_millis(300);
const LOCK: &str = "keeper";
const STALLED: Duration = Duration::from_secs(15 * 60);
const PAUSE: Duration = Duration::from_secs(5);
const LULL: Duration = Duration::from_millis(200);
const LONGEST_WAIT_FOR_A_LULL: Duration = Duration::from_secs(10);
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(120);

/// The keeper also runs `listen` on a thread of its own.
pub fn start(app: &Arc<App>, listen: fn(&Arc<App>)) -> Result<()> {
    start_reflecting(app)?;
    let app = app.clone();
    spawn("schedule", move || {
        sleep(HEAD_START);
        let (mut keeper, mut embedding, mut listening) = (None, false, false);
        let mut reported = Vec::new();
        loop {
            // A database from a later evolve is for a later evolve to keep.
            let outdated = app.store.connect().is_err_and(|error| error.is::<NewerFormat>());
            keeper = keeper
                .or_else(|| app.store.home.try_lock(LOCK).ok().flatten().filter(|_| !outdated))
                .filter(|_| !outdated);
            if let Some(Lock(file)) = &keeper {
                // Its age tells `doctor` that this loop still turns.
                let _ = file.set_modified(SystemTime::now());
                embedding = embedding || start_embedding(&app).is_ok();
                let own = app.clone();
                listening = listening || spawn("listen", move || listen(&own)).is_ok();
            }
            // The keeper may lack the chat token, so every server that has it sends.
            let problems = match keeper {
                Some(_) => super::tick(&app).map(|tick| tick.problems),
                None => outbox::flush(&app.store).map(|_| Vec::new()),
            };
            let problems = problems.unwrap_or_else(|error| vec![format!("{:#}", app.store.explain(error))]);
            for problem in problems.iter().filter(|problem| !reported.contains(*problem)) {
                tracing::warn!("{problem}");
            }
            reported = problems;
            app.models.release_if_idle(Instant::now());
            sleep(pause(&app));
        }
    })
}

/// Longer while the machine is tired, and while nothing happens.
fn pause(app: &App) -> Duration {
    match pace(app) {
        Ok(Pace::Full) | Err(_) => PAUSE,
        Ok(_) => 6 * PAUSE,
    }
}

fn pace(app: &App) -> Result<Pace> {
    Ok(safety::status(&app.store, &*app.store.connect()?)?.pace)
}

/// How long the keeper has held its lock without finishing a round, if that is too long.
pub fn stalled_for(home: &Home) -> Result<Option<Duration>> {
    let held = home.try_lock(LOCK)?.is_none();
    Ok(home.path("locks").join(LOCK).metadata()?.modified()?.elapsed().ok().filter(|age| held && *age > STALLED))
}

/// Has its own thread, so that a slow model never delays a review or the outbox.
fn start_reflecting(app: &Arc<App>) -> Result<()> {
    let app = app.clone();
    spawn("reflect", move || {
        loop {
            // First, so that a server that lives for a moment starts no call that it cannot finish.
            sleep(PAUSE);
            let mut tick = super::Tick::default();
            if let Err(error) = super::run_reflections(&app.store, &mut tick) {
                tick.problems.push(format!("{error:#}"));
            }
            if !tick.problems.is_empty() {
                tracing::warn!("the reflection failed: {}", tick.problems.join("; "));
                sleep(PAUSE_AFTER_FAILURE);
            }
        }
    })
}

/// Has its own thread, so that a download or a long backlog never delays a review.
fn start_embedding(app: &Arc<App>) -> Result<()> {
    let app = app.clone();
    spawn("embed", move || {
        let mut last_scan: Option<Instant> = None;
        loop {
            let scan = last_scan.is_none_or(|at| at.elapsed() > 12 * PAUSE);
            if scan {
                last_scan = Some(Instant::now());
            }
            match embed_new_items(&app, scan) {
                Ok(()) => sleep(pause(&app)),
                Err(error) => {
                    tracing::warn!("searching by keyword only: {error:#}");
                    sleep(PAUSE_AFTER_FAILURE);
                }
            }
        }
    })
}

/// With `scan`, it first looks for what hosts and people wrote into the files.
fn embed_new_items(app: &App, scan: bool) -> Result<()> {
    let stopped =
        safety::check(&app.store, &*app.store.connect()?, Work::Background).is_err() || pace(app)? == Pace::Draining;
    if stopped || app.store.config().embedding.provider == Provider::None {
        return Ok(());
    }
    if scan {
        for ws in Workspace::active(&app.store)? {
            app.store.with(&ws, mirror::refresh)?;
        }
    }
    wait_for_a_lull(app)?;
    search::embed_backlog(&app.store, &app.models)?;
    search::keep_index_up(&app.store)
}

/// The model takes every core, which would slow down an agent that is logging one thing after another.
fn wait_for_a_lull(app: &App) -> Result<()> {
    let (waiting, began) = (|| embedded::count_waiting(&*app.store.connect()?), Instant::now());
    let (mut before, mut now) = (0, waiting()?);
    while now > before && began.elapsed() < LONGEST_WAIT_FOR_A_LULL {
        sleep(LULL);
        (before, now) = (now, waiting()?);
    }
    Ok(())
}

fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> Result<()> {
    Builder::new().name(name.to_owned()).stack_size(8 << 20).spawn(work)?;
    Ok(())
}
