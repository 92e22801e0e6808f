//! Which scheduled times have come and have not run.

use anyhow::Result;
use chrono::{SubsecRound, TimeDelta};
use croner::Cron;
use evolve_base::choice::choice;
use evolve_base::clock::Time;
use evolve_store::config::{Schedule, When};
use evolve_store::database::{RESTORED_AT, Sql};
use evolve_store::{Cx, job_runs};

use crate::reflect;

choice!(Job { Review = "review", Reflect = "reflect", SlowLoop = "slow_loop", Witness = "witness", Proposals = "proposals", Sync = "sync" });

impl Job {
    fn cron(self, cx: Cx) -> Option<Cron> {
        let (setting, default): (fn(&Schedule) -> Option<When>, _) = match self {
            Self::Review => (|schedule| schedule.review.clone(), "0 23 * * *"),
            Self::Reflect => (|schedule| schedule.reflect.clone(), "0 1 * * *"),
            Self::Proposals => (|schedule| schedule.proposals.clone(), "0 19 * * *"),
            Self::SlowLoop => (|schedule| schedule.slow_loop.clone(), "*/30 * * * *"),
            Self::Sync => (|schedule| schedule.sync.clone(), "*/30 * * * *"),
            Self::Witness => (|_| None, "*/30 * * * *"),
        };
        let config = cx.store.config();
        if (self == Self::Reflect && !reflect::is_set_up(&config)) || (self == Self::Sync && config.hub.url.is_none()) {
            return None;
        }
        let own = config.for_workspace(&cx.ws.root).and_then(|settings| setting(&settings.schedule));
        own.or_else(|| setting(&config.schedule)).or_else(|| When::try_from(default.to_owned()).ok())?.0
    }
}

/// The job's last due time on each local day since it last ran, oldest first.
pub fn times(cx: Cx, job: Job) -> Result<Vec<Time>> {
    let Some(cron) = job.cron(cx) else { return Ok(Vec::new()) };
    let (ws, now) = (cx.ws, cx.now().trunc_subsecs(0));
    let last_run = job_runs::last_scheduled(cx, job.as_str(), now)?;
    let first_day = ws.start_of(ws.day_of(ws.registered.min(now))) - TimeDelta::seconds(1);
    let restored = cx.db.setting(RESTORED_AT)?.and_then(|time| time.parse().ok());
    let after = last_run.into_iter().chain(restored).fold(first_day, Time::max);
    let (mut times, mut until) = (Vec::new(), now);
    while let Some(time) = cron
        .find_previous_occurrence(&until.with_timezone(&ws.zone), true)
        .ok()
        .map(|time| time.to_utc())
        .filter(|time| *time > after)
    {
        times.push(time);
        until = ws.start_of(ws.day_of(time)) - TimeDelta::seconds(1);
    }
    times.reverse();
    Ok(times)
}

/// Where a job stands in a workspace.
pub struct Timetable {
    pub job: Job,
    pub last_finished: Option<Time>,
    /// `None` if the job is off.
    pub next: Option<Time>,
}

pub fn timetable(cx: Cx) -> Result<Vec<Timetable>> {
    let now = cx.now().trunc_subsecs(0).with_timezone(&cx.ws.zone);
    let standing = |job: &Job| {
        let next = job.cron(cx).and_then(|cron| cron.find_next_occurrence(&now, false).ok());
        Ok(Timetable {
            job: *job,
            last_finished: job_runs::last_finished(cx, job.as_str(), None)?,
            next: next.map(|next| next.to_utc()),
        })
    };
    <Job as clap::ValueEnum>::value_variants().iter().map(standing).collect()
}

pub fn mark_done(cx: Cx, job: Job, scheduled: Time) -> Result<()> {
    job_runs::record(cx, job.as_str(), scheduled)
}

/// Only the latest run of a frequent job is worth keeping.
pub fn forget_runs_before(cx: Cx, job: Job, time: Time) -> Result<()> {
    job_runs::forget_before(cx, job.as_str(), time)
}
