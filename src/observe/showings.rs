//! What was put before the agent in a session, and whether a lesson helped at the next attempt.

use anyhow::Result;
use rusqlite::Connection;

use super::{Session, ToolCall, fixes};
use crate::store::Sql;

/// False if the agent still has `subject` in its context. Else it is noted as shown now.
///
/// `item` is the lesson behind it, and `awaiting` the failed call that it answers.
pub fn claim(
    db: &Connection,
    session: &Session,
    subject: &str,
    item: Option<i64>,
    awaiting: Option<i64>,
) -> Result<bool> {
    db.atomically(|| {
        if is_in_context(db, session, subject)? {
            return Ok(false);
        }
        db.run(
            "INSERT INTO showings (session, subject, item, awaiting) VALUES (?, ?, ?, ?)",
            (session.key, subject, item, awaiting),
        )?;
        db.run("UPDATE items SET shown = shown + 1 WHERE key = ?", [item])?;
        Ok(true)
    })
}

pub fn is_in_context(db: &Connection, session: &Session, subject: &str) -> Result<bool> {
    Ok(db.count(
        "SELECT count(*) FROM showings WHERE session = ? AND subject = ? AND in_context",
        (session.key, subject),
    )? > 0)
}

/// For a lesson that is in the context already: its error has come up, so the next attempt counts for it.
pub fn await_next_attempt(db: &Connection, session: &Session, subject: &str, failed_call: i64) -> Result<()> {
    db.run(
        "UPDATE showings SET awaiting = ? WHERE session = ? AND subject = ? AND in_context",
        (failed_call, session.key, subject),
    )
    .map(drop)
}

/// After a compaction, everything may be shown again.
pub fn forget_context(db: &Connection, session: &Session) -> Result<()> {
    db.run("UPDATE showings SET in_context = 0 WHERE session = ?", [session.key]).map(drop)
}

pub(super) fn any_awaiting(db: &Connection, session: &Session) -> Result<bool> {
    Ok(db.count("SELECT count(*) FROM showings WHERE session = ? AND awaiting IS NOT NULL", [session.key])? > 0)
}

/// Credits or blames each lesson that waits for the next attempt, if `call` is that attempt.
pub(super) fn judge(db: &Connection, call: &ToolCall) -> Result<()> {
    let sql = "SELECT rowid, item, awaiting FROM showings WHERE session = ? AND awaiting != ?";
    for (showing, item, awaiting) in db.rows(sql, (call.session, call.key), |row| {
        Ok((row.get::<_, i64>(0)?, row.get::<_, i64>(1)?, row.get::<_, i64>(2)?))
    })? {
        let Some(failure) = ToolCall::select(db, "key = ?", [awaiting])?.pop().filter(|failure| failure.at <= call.at)
        else {
            continue;
        };
        let recurred = call.pattern.is_some() && call.pattern == failure.pattern;
        let worked = call.worked() && fixes::is_retry_of(call, &failure);
        if recurred || worked {
            db.run(
                "UPDATE items SET worked = worked + ?, recurred = recurred + ? WHERE key = ?",
                (worked, recurred, item),
            )?;
            db.run("UPDATE showings SET awaiting = NULL WHERE rowid = ?", [showing])?;
        }
    }
    Ok(())
}
