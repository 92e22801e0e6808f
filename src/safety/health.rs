//! The five-minute heartbeat: it samples the process and the machine, and compares them with their own past.

use anyhow::Result;
use chrono::TimeDelta;
use evolve_base::choice::choice;
use evolve_base::clock::Time;
use evolve_store::Store;
use evolve_store::database::{Json, Sql};
use evolve_store::ledger::Door;
use rusqlite::Connection;
use serde::{Deserialize, Serialize};

use super::switch::{self, Level};

const INTERVAL: TimeDelta = TimeDelta::minutes(5);
/// A day of heartbeats.
const KEPT_BEATS: u32 = 288;
const KEPT_CHANGES: u32 = 30;
const FEWEST_BEATS: usize = 24;
const FEWEST_CHANGES: usize = 10;
/// Z-scores at which something is unusual, restricts evolve, and is an emergency.
const THRESHOLDS: [(f64, Level); 3] = [(4.5, Level::Emergency), (3.5, Level::Restricted), (2.5, Level::Normal)];

choice! {
    /// Throttled work waits longer between rounds, draining work starts no embedding, and resting work stops.
    Pace { Asleep = "asleep", Full = "full", Throttled = "throttled", Draining = "draining", Resting = "resting" }
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
struct Beat {
    at: Time,
    process: u32,
    /// Runnable tasks for each core.
    load: f64,
    memory_mb: f64,
    growth_mb: f64,
    events_ever: i64,
    /// In five minutes.
    events: f64,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
struct ChangeRun {
    at: Time,
    failed: bool,
    seconds: f64,
}

/// Oldest first.
fn samples<T: serde::de::DeserializeOwned>(db: &Connection, series: &str, most: u32) -> Result<Vec<T>> {
    let newest: Vec<Json<T>> =
        db.column("SELECT sample FROM health WHERE series = ? ORDER BY rowid DESC LIMIT ?", (series, most))?;
    Ok(newest.into_iter().rev().map(|Json(sample)| sample).collect())
}

fn keep(db: &Connection, series: &str, sample: impl Serialize, kept: u32) -> Result<()> {
    db.run("INSERT INTO health VALUES (?, ?)", (series, Json(sample)))?;
    let old = "DELETE FROM health WHERE rowid IN (SELECT rowid FROM health WHERE series = ? ORDER BY rowid DESC LIMIT -1 OFFSET ?)";
    db.run(old, (series, kept)).map(drop)
}

pub(super) fn record_change(db: &Connection, at: Time, failed: bool, took: std::time::Duration) -> Result<()> {
    keep(db, "change", ChangeRun { at, failed, seconds: took.as_secs_f64() }, KEPT_CHANGES)
}

/// Beats if five minutes have passed, whichever process beat last.
pub fn heartbeat(store: &Store, db: &Connection) -> Result<()> {
    let now = store.clock.now();
    let last = || Ok::<_, anyhow::Error>(samples::<Beat>(db, "beat", 1)?.pop());
    // A second early is on time, since `tick` from cron does not start at exact intervals.
    let is_due = |last: Option<Beat>| last.is_none_or(|last| (now - last.at).abs() >= INTERVAL - TimeDelta::seconds(1));
    if !is_due(last()?) {
        return Ok(());
    }
    db.atomically(|| {
        if !is_due(last()?) {
            return Ok(());
        }
        keep(db, "beat", measure(db, now, last()?)?, KEPT_BEATS)?;
        let (beats, changes) = (samples(db, "beat", KEPT_BEATS)?, samples(db, "change", KEPT_CHANGES)?);
        switch::update(store, db, Door::Scheduler, |state| {
            state.beat(trouble(&beats, &changes, store.config().safety.memory_mb.into()))
        })
    })
}

fn measure(db: &Connection, at: Time, last: Option<Beat>) -> Result<Beat> {
    let mut load = 0.0;
    // SAFETY: it writes one value to a place for one.
    unsafe { libc::getloadavg(&mut load, 1) };
    let memory_mb = memory_stats::memory_stats().map_or(0.0, |usage| usage.physical_mem as f64 / f64::from(1 << 20));
    let (events_ever, process) = (evolve_store::database::rows_ever(db)?, std::process::id());
    let intervals = |last: &Beat| ((at - last.at).as_seconds_f64() / INTERVAL.as_seconds_f64()).max(1.0);
    Ok(Beat {
        load: load / std::thread::available_parallelism().map_or(1.0, |cores| cores.get() as f64),
        growth_mb: last
            .filter(|last| last.process == process)
            .map_or(0.0, |last| (memory_mb - last.memory_mb) / intervals(&last)),
        events: last.map_or(0.0, |last| (events_ever - last.events_ever).max(0) as f64 / intervals(&last)),
        at,
        process,
        memory_mb,
        events_ever,
    })
}

/// The worst that the samples show, with the level that it calls for.
fn trouble(beats: &[Beat], changes: &[ChangeRun], memory_limit_mb: f64) -> Option<(Level, String)> {
    let latest = beats.last()?;
    let mut scores = Vec::new();
    if beats.len() >= FEWEST_BEATS {
        let of =
            |value: fn(&Beat) -> f64, least_spread| z_score(&beats.iter().map(value).collect::<Vec<_>>(), least_spread);
        scores.extend([
            ("load", of(|beat| beat.load, 1.0)),
            ("memory growth", of(|beat| beat.growth_mb, 10.0)),
            ("the event rate", of(|beat| beat.events, 300.0)),
        ]);
    }
    // Stopping changes ends their samples, so old ones must not keep the switch tripped.
    if changes.len() >= FEWEST_CHANGES && changes.last().is_some_and(|last| latest.at - last.at < INTERVAL * 2) {
        let seconds: Vec<f64> = changes.iter().map(|change| change.seconds).collect();
        scores.extend([
            ("the changes' failure rate", failure_z_score(changes)),
            ("the changes' duration", z_score(&seconds, 30.0)),
        ]);
    }
    let unusual = |(what, score): (&str, f64)| {
        THRESHOLDS
            .iter()
            .find(|(threshold, _)| score > *threshold)
            .map(|(_, level)| (*level, format!("{what} is unusually high, Z = {score:.1}")))
    };
    let over_the_limit = [(1.5, Level::Emergency), (1.0, Level::Restricted)]
        .into_iter()
        .find(|(times, _)| latest.memory_mb > times * memory_limit_mb);
    let memory = over_the_limit.map(|(_, level)| {
        (level, format!("it uses {:.0} MB of memory and `safety.memory_mb` is {memory_limit_mb}", latest.memory_mb))
    });
    scores.into_iter().filter_map(unusual).chain(memory).max_by_key(|(level, _)| *level)
}

/// The older 70% are the baseline and the rest the observation.
fn split<T>(samples: &[T]) -> (&[T], &[T]) {
    samples.split_at(samples.len() * 7 / 10)
}

/// The median ignores one-off work such as loading the model, and `least_spread` an ordinary busy morning after a
/// still night. Trouble that has passed scores no higher than the latest value.
fn z_score(values: &[f64], least_spread: f64) -> f64 {
    let (baseline, observed) = split(values);
    let mean = baseline.iter().sum::<f64>() / baseline.len() as f64;
    let spread = (baseline.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / baseline.len() as f64).sqrt();
    let mut sorted = observed.to_vec();
    sorted.sort_by(f64::total_cmp);
    (sorted[sorted.len() / 2].min(values[values.len() - 1]) - mean) / spread.max(least_spread)
}

fn failure_z_score(changes: &[ChangeRun]) -> f64 {
    let smoothed =
        |runs: &[ChangeRun]| (runs.iter().filter(|run| run.failed).count() + 1) as f64 / (runs.len() + 2) as f64;
    let (baseline, observed) = split(changes);
    let usual = smoothed(baseline);
    (smoothed(observed) - usual) / (usual * (1.0 - usual) / observed.len() as f64).sqrt().max(0.15)
}

pub(super) fn fatigue(db: &Connection, now: Time) -> Result<(f64, Pace)> {
    Ok(pace(&samples(db, "beat", 3)?, now))
}

fn pace(beats: &[Beat], now: Time) -> (f64, Pace) {
    let Some(last) = beats.last().filter(|last| now - last.at < INTERVAL * 3) else { return (0.0, Pace::Full) };
    // The lower of two beats, so that one burst of work tires nothing.
    let share = |value: fn(&Beat) -> f64, full: f64| {
        (beats.iter().rev().take(2).map(value).fold(value(last), f64::min) / full).clamp(0.0, 1.0)
    };
    let fatigue = 0.4 * share(|beat| beat.load, 2.0)
        + 0.3 * share(|beat| beat.growth_mb, 100.0)
        + 0.3 * share(|beat| beat.events, 1_500.0);
    let pace = match fatigue {
        0.9.. => Pace::Resting,
        0.75.. => Pace::Draining,
        0.6.. => Pace::Throttled,
        _ if beats.len() == 3 && beats.iter().all(|beat| beat.events == 0.0) => Pace::Asleep,
        _ => Pace::Full,
    };
    (fatigue, pace)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn beats(count: usize, load: f64, growth_mb: f64, events: f64) -> Vec<Beat> {
        vec![Beat { at: Time::default(), process: 1, load, memory_mb: 300.0, growth_mb, events_ever: 0, events }; count]
    }

    fn level(parts: &[Vec<Beat>]) -> Option<Level> {
        trouble(&parts.concat(), &[], 2_048.0).map(|(level, _)| level)
    }

    #[test]
    fn a_busy_morning_loading_the_model_and_a_first_import_are_no_trouble() {
        let night = beats(70, 0.05, 0.0, 0.0);
        for day in [beats(30, 1.8, 3.0, 500.0), beats(1, 1.0, 600.0, 10.0), beats(1, 3.0, 80.0, 900_000.0)] {
            assert_eq!(level(&[night.clone(), day.clone()]), None);
            assert_eq!(pace(&[&night[..2], &day[..day.len().min(2)]].concat(), Time::default()).1, Pace::Full);
        }
    }

    #[test]
    fn lasting_trouble_trips_by_its_size_and_ends_with_it() {
        let usual = beats(70, 0.2, 0.0, 20.0);
        let after = |growth_mb| level(&[usual.clone(), beats(30, 0.2, growth_mb, 20.0)]);
        assert_eq!([30.0, 40.0, 50.0].map(after), [Level::Normal, Level::Restricted, Level::Emergency].map(Some));
        assert_eq!(level(&[usual.clone(), beats(29, 0.2, 50.0, 20.0), beats(1, 0.2, 0.0, 20.0)]), None);
    }

    #[test]
    fn changes_that_start_to_fail_are_trouble() {
        let run = |failed| ChangeRun { at: Time::default(), failed, seconds: 0.1 };
        let with_failures = |failures| {
            trouble(
                &beats(1, 0.0, 0.0, 0.0),
                &[vec![run(false); 30 - failures], vec![run(true); failures]].concat(),
                2_048.0,
            )
        };
        assert_eq!(
            [2, 6].map(|failures| with_failures(failures).map(|(level, _)| level)),
            [None, Some(Level::Restricted)]
        );
    }

    #[test]
    fn fatigue_weighs_load_growth_and_activity() {
        let paces = [(0.0, 0.0, 0.0), (2.0, 0.0, 1_500.0), (2.0, 40.0, 1_500.0), (2.0, 100.0, 1_500.0)]
            .map(|(load, growth, events)| pace(&beats(3, load, growth, events), Time::default()).1);
        assert_eq!(paces, [Pace::Asleep, Pace::Throttled, Pace::Draining, Pace::Resting]);
    }
}
