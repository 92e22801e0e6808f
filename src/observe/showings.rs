//! What was put before the agent in a session, and whether a lesson helped at the next attempt.

use anyhow::Result;
use chrono::TimeDelta;
use evolve_base::clock::Time;
use evolve_learn::News;
use evolve_store::database::Sql;
use evolve_store::ids::ItemKey;
use evolve_store::memory::Item;
use rusqlite::Connection;

use super::{Session, ToolCall};

/// What was told this lately is not said again at its error.
const JUST_NOW: (u32, TimeDelta) = (5, TimeDelta::minutes(10));

#[derive(Debug, Clone, Copy)]
pub struct Showing<'a> {
    pub subject: &'a str,
    pub at: Time,
    /// The entry or memory behind it.
    pub item: Option<ItemKey>,
    /// An earlier call or a prompt brought it up.
    pub cued: bool,
}

/// False if the agent still has the subject in its context. Else it is noted as shown now.
pub fn claim(db: &Connection, session: &Session, showing: Showing) -> Result<bool> {
    db.atomically(|| {
        if is_in_context(db, session, showing.subject)? {
            return Ok(false);
        }
        db.run(
            "INSERT INTO showings (session, subject, item, at, cued) VALUES (?, ?, ?, ?, ?)",
            (session.key, showing.subject, showing.item, showing.at, showing.cued),
        )?;
        showing.item.iter().try_for_each(|item| Item::count_showing(db, *item))?;
        Ok(true)
    })
}

/// Like [`claim`] for the answer to a failed call, which is held back only if it was just given.
///
/// Either way, the attempt after `failed_call` counts for or against it.
pub fn claim_at_error(db: &Connection, session: &Session, showing: Showing, failed_call: Option<i64>) -> Result<bool> {
    let own = "session = ?1 AND subject = ?2 AND in_context";
    db.atomically(|| {
        let is_fresh = format!(
            "SELECT at > ?3 AND (SELECT count(*) FROM (SELECT 1 FROM calls WHERE session = ?1 AND at > showings.at LIMIT ?4 + 1)) <= ?4
             FROM showings WHERE {own}"
        );
        let is_fresh = db.value(&is_fresh, (session.key, showing.subject, showing.at - JUST_NOW.1, JUST_NOW.0))? == Some(true);
        let is_news = claim(db, session, showing)? || !is_fresh;
        let sql = format!("UPDATE showings SET awaiting = ?3, at = coalesce(?4, at), item = ?5 WHERE {own}");
        db.run(&sql, (session.key, showing.subject, failed_call.filter(|_| showing.item.is_some()), is_news.then_some(showing.at), showing.item))?;
        Ok(is_news)
    })
}

/// Keeps a line until the call's result can carry it.
pub fn owe(db: &Connection, session: &Session, call: Option<&str>, line: &str) -> Result<()> {
    db.run("INSERT INTO notes_due VALUES (?, ?, ?)", (session.key, call, line)).map(drop)
}

pub fn take_owed(db: &Connection, session: &Session, call: Option<&str>) -> Result<Vec<String>> {
    let own = "FROM notes_due WHERE session = ? AND call IS ?";
    let owed: Vec<String> = db.column(&format!("SELECT DISTINCT text {own}"), (session.key, call))?;
    if !owed.is_empty() {
        db.run(&format!("DELETE {own}"), (session.key, call))?;
    }
    Ok(owed)
}

/// How many lessons cues have brought since a time.
pub fn cued_since(db: &Connection, session: &Session, since: Time) -> Result<u32> {
    db.count("SELECT count(*) FROM showings WHERE session = ? AND cued AND in_context AND at > ?", (session.key, since))
}

pub fn is_in_context(db: &Connection, session: &Session, subject: &str) -> Result<bool> {
    Ok(db.count(
        "SELECT count(*) FROM showings WHERE session = ? AND subject = ? AND in_context",
        (session.key, subject),
    )? > 0)
}

/// After a compaction, everything may be shown again.
pub fn forget_context(db: &Connection, session: &Session) -> Result<()> {
    db.run("UPDATE showings SET in_context = 0 WHERE session = ?", [session.key]).map(drop)
}

pub(super) fn any_awaiting(db: &Connection, session: &Session) -> Result<bool> {
    Ok(db.count("SELECT count(*) FROM showings WHERE session = ? AND awaiting IS NOT NULL", [session.key])? > 0)
}

/// Credits or blames each lesson that waits for the next attempt, if `call` is that attempt.
pub(super) fn judge(db: &Connection, call: i64, news: &News) -> Result<()> {
    let Some(call) = ToolCall::select(db, "key = ?", [call])?.pop() else { return Ok(()) };
    let sql = "SELECT rowid, item, awaiting FROM showings WHERE session = ? AND awaiting != ?";
    for (showing, item, awaiting) in db.rows(sql, (call.session, call.key), |row| {
        Ok((row.get::<_, i64>(0)?, row.get::<_, ItemKey>(1)?, row.get::<_, i64>(2)?))
    })? {
        let Some(failure) = ToolCall::select(db, "key = ?", [awaiting])?.pop().filter(|failure| failure.at <= call.at)
        else {
            continue;
        };
        let recurred = call.pattern.is_some() && call.pattern == failure.pattern;
        let is_past_it = news.episodes.iter().any(|episode| episode.is_past && episode.pattern == failure.pattern);
        let worked = call.worked() && (is_past_it || (&call.tool, &call.target) == (&failure.tool, &failure.target));
        if recurred || worked {
            Item::count_attempt(db, item, worked, recurred)?;
            db.run("UPDATE showings SET awaiting = NULL WHERE rowid = ?", [showing])?;
        }
    }
    Ok(())
}
