//! Runs each scheduled time once, in whichever process gets to it, with no daemon.

mod cards;
mod due;
pub mod keeper;
mod outward;
mod reflections;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use chrono::{NaiveDate, TimeDelta};
use evolve_base::clock::Time;
use evolve_store::config::Chat;
use evolve_store::database::{Sql, backup, damage};
use evolve_store::ids::WorkspaceId;
use evolve_store::ledger::Door;
use evolve_store::memory::daily;
use evolve_store::memory::entry::Writer;
use evolve_store::workspace::Workspace;
use evolve_store::{Cx, Store};
use serde::Serialize;

pub use due::timetable;
pub use reflections::run_reflections;

use crate::app::{App, ingest};
use crate::change::sayings::{self, Looking};
use crate::change::{distill, lock, solidify};
use crate::chat::{Report, outbox};
use crate::observe::record::Totals;
use crate::observe::{catch_up, spool};
use crate::review;
use crate::safety::{self, Work};
use crate::upkeep::leaps;
use due::Job;

/// Unasked, it takes more alike signals to draft a patch than by hand.
const SLOW_LOOP_CLUSTER: usize = 5;

#[derive(Debug, Default, Serialize)]
pub struct Tick {
    pub jobs: Vec<Run>,
    /// Parts of messages that were delivered.
    pub sent: u32,
    pub outbox: outbox::Backlog,
    pub problems: Vec<String>,
    /// The workspaces in which a job failed.
    #[serde(skip)]
    troubled: BTreeSet<WorkspaceId>,
}

#[derive(Debug, Serialize)]
pub struct Run {
    pub workspace: String,
    pub job: Job,
    pub date: NaiveDate,
    pub scheduled: Time,
}

/// Runs every job that is due and sends the outbox. One workspace's trouble does not stop the others.
pub fn tick(app: &App) -> Result<Tick> {
    let store = &app.store;
    let mut tick = Tick::default();
    tick.go_on(lock::recover(store))?;
    let db = store.connect()?;
    tick.go_on(
        crate::upkeep::upgrade::finish(store)
            .map(|problems| problems.iter().for_each(|problem| tracing::warn!("{problem}"))),
    )?;
    let has_moved_on = leaps::watch(store).or_else(|error| tick.go_on(Err(error)).map(|()| false))?;
    tick.go_on(safety::heartbeat(store, &db))?;
    let workspaces = Workspace::active(store)?;
    for ws in &workspaces {
        tick.attempt(ws, store.with(ws, |cx| daily::ensure(cx, cx.today())));
    }
    let may_work = safety::check(store, &db, Work::Background).is_ok();
    if may_work {
        run_slow_loops(store, &workspaces, &mut tick).or_else(|error| tick.go_on(Err(error)))?;
        run_witnesses(store, &workspaces, &mut tick).or_else(|error| tick.go_on(Err(error)))?;
        cards::run(store, &workspaces, &mut tick).or_else(|error| tick.go_on(Err(error)))?;
    }
    if has_moved_on || tick.jobs.iter().any(|run| run.job == Job::SlowLoop) {
        tick.go_on(ingest::expire(store))?;
    }
    crate::app::cards::follow(store).or_else(|error| tick.go_on(Err(error)))?;
    run_reviews(app, may_work, &mut tick)?;
    if may_work && let Err(error) = backup::roll(&store.home, &db, store.clock.now()) {
        tick.problems.push(format!("{error:#}"));
    }
    tick.troubled
        .iter()
        .try_for_each(|workspace| safety::note_failure(store, &db, &format!("workspace {workspace}")))?;
    tick.sent = outbox::flush(store)?;
    tick.outbox = outbox::backlog(&db)?;
    // Last, since a network that is down takes long to say so.
    if may_work {
        outward::run(store, &Workspace::active(store)?, &mut tick)?;
    }
    Ok(tick)
}

impl Tick {
    /// Only a corrupt database may keep the digest and the alerts from going out.
    fn go_on(&mut self, result: Result<()>) -> Result<()> {
        match result {
            Err(error) if !damage::is_corruption(&error) => {
                self.problems.push(format!("{error:#}"));
                Ok(())
            }
            other => other,
        }
    }

    fn attempt<T>(&mut self, ws: &Workspace, result: Result<T>) -> Option<T> {
        self.troubled.extend(result.is_err().then_some(ws.id));
        result.map_err(|error| self.problems.push(format!("{}: {error:#}", ws.name))).ok()
    }

    fn finish_frequent(&mut self, cx: Cx, job: Job, time: Time) -> Result<()> {
        cx.db.atomically(|| due::forget_runs_before(cx, job, time).and_then(|()| self.finish(cx, job, &[time])))
    }

    fn finish(&mut self, cx: Cx, job: Job, times: &[Time]) -> Result<()> {
        for &scheduled in times {
            due::mark_done(cx, job, scheduled)?;
            self.jobs.push(Run { workspace: cx.ws.name.clone(), job, date: cx.ws.day_of(scheduled), scheduled });
        }
        Ok(())
    }
}

/// Mines the evidence, judges the trials and reports. Missed times are not made up, since one run covers them.
fn run_slow_loops(store: &Store, workspaces: &[Workspace], tick: &mut Tick) -> Result<()> {
    let _claim = store.home.lock("job-slow-loop")?;
    let mut read = Totals::default();
    tick.go_on(spool::drain(store, usize::MAX, &mut read))?;
    let db = store.connect()?;
    for ws in workspaces {
        let cx = Cx { store, db: &db, ws };
        tick.attempt(ws, catch_up::infer_signals(cx, &read).and_then(|()| catch_up::learn(cx, &mut read)));
        let Some(time) = due::times(cx, Job::SlowLoop)?.pop() else { continue };
        tick.attempt(ws, ingest::catch_up(cx, &mut Totals::default()));
        tick.attempt(ws, Writer::open(cx).and_then(|writer| writer.mend()));
        tick.attempt(ws, distill::distill(cx, Door::Scheduler, SLOW_LOOP_CLUSTER));
        tick.attempt(ws, solidify::solidify(cx, Door::Scheduler));
        tick.finish_frequent(cx, Job::SlowLoop, time)?;
    }
    Ok(())
}

fn run_witnesses(store: &Store, workspaces: &[Workspace], tick: &mut Tick) -> Result<()> {
    let _claim = store.home.lock("job-witness")?;
    let db = store.connect()?;
    for ws in workspaces {
        let cx = Cx { store, db: &db, ws };
        if let Some(time) = due::times(cx, Job::Witness)?.pop() {
            tick.attempt(ws, lock::witness_files(cx, Door::Scheduler));
            tick.finish_frequent(cx, Job::Witness, time)?;
        }
    }
    Ok(())
}

/// The OS lock is the claim: a process that dies loses it, and the reviews are simply written again.
fn run_reviews(App { store, models }: &App, may_sweep: bool, tick: &mut Tick) -> Result<()> {
    let _claim = store.home.lock("job-review")?;
    let db = store.connect()?;
    let mut workspaces = Workspace::active(store)?;
    let due: Vec<Vec<Time>> =
        workspaces.iter().map(|ws| due::times(Cx { store, db: &db, ws }, Job::Review)).collect::<Result<_>>()?;
    if due.iter().all(Vec::is_empty) {
        return Ok(());
    }
    if may_sweep {
        tick.problems
            .extend(ingest::sweep(store).map_or_else(|error| vec![format!("{error:#}")], |read| read.problems));
    }
    // The sweep may have found projects that no hook has seen.
    workspaces = Workspace::active(store)?;
    let mut finished = Vec::new();
    let mut digests: BTreeMap<(&Chat, Time), Vec<Report>> = BTreeMap::new();
    for ws in &workspaces {
        let cx = Cx { store, db: &db, ws };
        let times = due::times(cx, Job::Review)?;
        let Some(&latest) = times.last() else { continue };
        if may_sweep {
            tick.attempt(ws, sayings::find(cx, Door::Scheduler, models, Looking::Unasked));
        }
        let day_before = review::run_again_if_outdated(cx, ws.day_of(times[0]) - TimeDelta::days(1));
        let days: Vec<NaiveDate> = times.iter().map(|time| ws.day_of(*time)).collect();
        let reviews =
            day_before.and_then(|before| Ok(Vec::from_iter(before.into_iter().chain(review::run_missed(cx, &days)?))));
        let Some(digest) = tick.attempt(ws, reviews.and_then(|reviews| review::digest::scheduled(cx, &reviews))) else {
            continue;
        };
        let (digest, told) = digest.unzip();
        for (chat, digest) in ws.chats.iter().filter_map(|chat| Some((chat, digest.clone()?))) {
            digests.entry((chat, latest)).or_default().push(digest);
        }
        finished.push((cx, times, told));
    }
    db.atomically(|| {
        for (cx, times, told) in &finished {
            tick.finish(*cx, Job::Review, times)?;
            told.iter().try_for_each(|told| told.save(*cx))?;
        }
        digests.iter().try_for_each(|((chat, _), reports)| {
            outbox::enqueue(&db, store.clock.now(), std::slice::from_ref(chat), reports).map(drop)
        })
    })
}
