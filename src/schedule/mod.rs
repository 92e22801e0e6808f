//! Runs each scheduled time once, in whichever process gets to it, with no daemon.

mod due;
pub mod keeper;

use std::collections::BTreeMap;

use anyhow::Result;
use chrono::NaiveDate;
use serde::Serialize;

use crate::app::App;
use crate::chat::{Report, outbox};
use crate::clock::Instant;
use crate::env::{Cx, Env};
use crate::memory::daily;
use crate::review;
use crate::store::Sql;
use crate::workspace::Workspace;
use due::Job;

#[derive(Debug, Default, Serialize)]
pub struct Tick {
    pub jobs: Vec<Run>,
    /// Parts of messages that were delivered.
    pub sent: u32,
    pub outbox: outbox::Backlog,
    pub problems: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct Run {
    pub workspace: String,
    pub job: Job,
    pub date: NaiveDate,
    pub scheduled: Instant,
}

/// Runs every job that is due and sends the outbox. One workspace's trouble does not stop the others.
pub fn tick(app: &App) -> Result<Tick> {
    let env = &app.env;
    let mut tick = Tick::default();
    let workspaces = Workspace::active(env)?;
    for ws in &workspaces {
        tick.attempt(ws, env.with(ws, |cx| daily::ensure(cx, cx.today())));
    }
    run_reviews(env, &workspaces, &mut tick)?;
    tick.sent = outbox::flush(env)?;
    tick.outbox = outbox::backlog(&*env.store.connect()?)?;
    Ok(tick)
}

impl Tick {
    fn attempt<T>(&mut self, ws: &Workspace, result: Result<T>) -> Option<T> {
        result.map_err(|error| self.problems.push(format!("{}: {error:#}", ws.name))).ok()
    }

    fn finish(&mut self, cx: Cx, job: Job, times: &[Instant]) -> Result<()> {
        for &scheduled in times {
            due::mark_done(cx, job, scheduled)?;
            self.jobs.push(Run { workspace: cx.ws.name.clone(), job, date: cx.ws.day_of(scheduled), scheduled });
        }
        Ok(())
    }
}

/// The OS lock is the claim: a process that dies loses it, and the reviews are simply written again.
fn run_reviews(env: &Env, workspaces: &[Workspace], tick: &mut Tick) -> Result<()> {
    let _claim = env.home.lock("job-review")?;
    let db = env.store.connect()?;
    let mut finished = Vec::new();
    let mut digests: BTreeMap<(&str, Instant), Vec<Report>> = BTreeMap::new();
    for ws in workspaces {
        let cx = Cx { env, db: &db, ws };
        let times = due::times(cx, Job::Review)?;
        let Some(&latest) = times.last() else { continue };
        let reviews = times.iter().map(|time| review::run(cx, ws.day_of(*time))).collect::<Result<Vec<_>>>();
        let Some(digest) = tick.attempt(ws, reviews.and_then(|reviews| review::catch_up(cx, reviews))) else {
            continue;
        };
        if let (Some(chat), Some(digest)) = (&ws.chat, digest) {
            digests.entry((chat, latest)).or_default().push(digest);
        }
        finished.push((cx, times));
    }
    if finished.is_empty() {
        return Ok(());
    }
    db.atomically(|| {
        finished.iter().try_for_each(|(cx, times)| tick.finish(*cx, Job::Review, times))?;
        digests
            .iter()
            .try_for_each(|((chat, _), reports)| outbox::enqueue(&db, env.clock.now(), chat, reports).map(drop))
    })
}
