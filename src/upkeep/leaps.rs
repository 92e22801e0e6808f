//! A clock that leaps ahead may be wrong, and nothing tells at the time. So what a leap sets off can be taken back.

use std::path::Path;

use anyhow::Result;
use chrono::TimeDelta;
use evolve_base::clock::Time;
use evolve_store::database::{Json, RESTORED_AT, Sql, backup};
use evolve_store::files::{self, Locked};
use evolve_store::memory::{daily, mirror};
use evolve_store::workspace::Workspace;
use evolve_store::{Cx, Store};
use rusqlite::Connection;
use serde::{Deserialize, Serialize};

use crate::observe::learning;

const SETTING: &str = "clock";
const BEFORE_A_LEAP: &str = "before-leap";
/// Less than this is a night, or a clock that was set a little.
const SLACK: TimeDelta = TimeDelta::days(1);
/// A leap this long expires enough history to be worth a backup.
const FAR: TimeDelta = TimeDelta::days(7);
/// A clock that has run on for this long after a leap is believed.
const BELIEVED_AFTER: TimeDelta = TimeDelta::days(14);
/// What expiry deletes and cannot be derived again, parents first.
const HISTORY: [&str; 3] = ["sessions", "calls", "turns"];

#[derive(Serialize, Deserialize)]
struct Watch {
    last: Time,
    leaps: Vec<std::ops::Range<Time>>,
}

fn load(db: &Connection, now: Time) -> Result<Watch> {
    if let Some(Json(watch)) = db.value("SELECT value FROM state WHERE key = ?", [SETTING])? {
        return Ok(watch);
    }
    let sql = "SELECT coalesce((SELECT max(finished) FROM job_runs), (SELECT min(registered) FROM workspaces))";
    Ok(Watch { last: db.value(sql, [])?.unwrap_or(now) - TimeDelta::hours(1), leaps: Vec::new() })
}

/// Notes the time, and deals with a leap or with the way back from one. False if it was noted within the hour.
pub fn watch(store: &Store) -> Result<bool> {
    let (db, now) = (store.connect()?, store.clock.now());
    if (now - load(&db, now)?.last).abs() < TimeDelta::hours(1) {
        return Ok(false);
    }
    let _turn = store.home.lock("clock")?;
    let Watch { last, mut leaps } = load(&db, now)?;
    if let Some(at) = leaps.iter().position(|leap| (leap.start - SLACK..leap.end - SLACK).contains(&now)) {
        take_back(store, &db, leaps[at].start.min(now), leaps[at].end - TimeDelta::minutes(1))?;
        leaps.truncate(at);
    } else if last - now > FAR {
        // Either clock may be the wrong one, so nothing is taken back. But the schedule does not wait for the other.
        db.run("DELETE FROM job_runs WHERE finished > ?", [now])?;
    } else if now - last > SLACK * 2 {
        let oldest = now - TimeDelta::days(store.config().observe.retention_days.into());
        let expires = "SELECT EXISTS (SELECT 1 FROM sessions WHERE stored < ?1) OR EXISTS (SELECT 1 FROM calls WHERE stored < unixepoch(?1))";
        if now - last > FAR && db.value(expires, [oldest])? == Some(true) {
            backup::make_labelled(&store.home, &db, now, BEFORE_A_LEAP)?;
        }
        leaps.push(last..now);
    } else {
        leaps.retain(|leap| now - leap.end < BELIEVED_AFTER);
        let believed = backup::labelled(&store.home, BEFORE_A_LEAP).filter(|(time, _)| now - *time >= BELIEVED_AFTER);
        believed.map(|(_, path)| path).try_for_each(std::fs::remove_file)?;
    }
    db.run("INSERT OR REPLACE INTO state VALUES (?, ?)", (SETTING, Json(Watch { last: now, leaps }))).map(|_| true)
}

/// `wrong` is the first time that the wrong clock showed, and `right` the last before it.
fn take_back(store: &Store, db: &Connection, right: Time, wrong: Time) -> Result<()> {
    let now = store.clock.now();
    for (_, path) in backup::labelled(&store.home, BEFORE_A_LEAP).filter(|(time, _)| *time >= wrong) {
        bring_back_history(&path, db)?;
        std::fs::remove_file(path)?;
    }
    // They would pass for the latest backups until their day came.
    backup::labelled(&store.home, backup::ROLLING)
        .filter(|(time, _)| *time >= wrong)
        .try_for_each(|(_, path)| std::fs::remove_file(path))?;
    db.atomically(|| {
        db.run("DELETE FROM job_runs WHERE finished >= ? AND scheduled > ?", (wrong, right))?;
        db.run("UPDATE calls SET stored = unixepoch(?) WHERE stored >= unixepoch(?)", (now, wrong))?;
        db.run(
            "UPDATE state SET value = ? WHERE key = ? AND unixepoch(value) >= unixepoch(?)",
            (now.to_rfc3339(), RESTORED_AT, wrong),
        )?;
        for (table, column) in [
            ("outbox", "due"),
            ("sessions", "stored"),
            ("workspaces", "registered"),
            ("proposals", "changed"),
            ("cards", "created"),
        ] {
            db.run(&format!("UPDATE {table} SET {column} = ? WHERE {column} >= ?"), (now, wrong))?;
        }
        Ok(())
    })?;
    Workspace::ever(store, db)?.iter().try_for_each(|ws| forget_the_future(Cx { store, db, ws }))
}

fn bring_back_history(backup: &Path, db: &Connection) -> Result<()> {
    db.run("ATTACH ? AS earlier", [backup.to_string_lossy()])?;
    let copied = db.atomically(|| {
        for table in HISTORY {
            db.execute(&format!("INSERT OR IGNORE INTO main.{table} SELECT * FROM earlier.{table}"), [])?;
        }
        db.run("UPDATE main.sessions SET tallied = NULL", []).map(drop)
    });
    db.run("DETACH earlier", []).and(copied)
}

/// Drops the reviews of days that have not come, and their files unless someone has written there.
fn forget_the_future(cx: Cx) -> Result<()> {
    cx.db.run("DELETE FROM reviews WHERE workspace = ? AND day > ?", (cx.ws.id, cx.today()))?;
    cx.db.run("UPDATE written SET missed = NULL WHERE missed > ?", [cx.today()])?;
    for path in mirror::daily_files(cx) {
        let Some(day) = daily::day_of_file(&path).filter(|day| *day > cx.today() && path == daily::path(cx, *day))
        else {
            continue;
        };
        let file = Locked::open(&cx.store.home, &path)?;
        let lines = files::lines(&file.read()?);
        if daily::is_all_ours(&lines, day) && !lines.iter().any(|line| daily::is_a_session_record(line)) {
            file.remove()?;
        }
    }
    learning::mark_stale(cx, Time::UNIX_EPOCH)
}
