//! How often a rule has held a session's agent back in this turn. This is what keeps it out of a loop.

use anyhow::Result;
use evolve_store::database::Sql;
use evolve_store::ids::{CallKey, SessionKey};
use rusqlite::Connection;

/// Counts one more time, and returns the count.
pub fn count(db: &Connection, session: SessionKey, rule: &str) -> Result<u32> {
    db.atomically(|| {
        let sql =
            "INSERT INTO holds (session, rule, times) VALUES (?, ?, 1) ON CONFLICT DO UPDATE SET times = times + 1";
        db.run(sql, (session, rule))?;
        db.count("SELECT times FROM holds WHERE session = ? AND rule = ?", (session, rule))
    })
}

/// Starts the count anew for one rule, or for all.
pub fn release(db: &Connection, session: SessionKey, rule: Option<&str>) -> Result<()> {
    let sql = "UPDATE holds SET times = 0 WHERE session = ?1 AND times AND (?2 ISNULL OR rule = ?2)";
    db.run(sql, (session, rule)).map(drop)
}

/// Notes that the rule has looked at the calls up to `call`, and returns how far it had looked before.
pub fn look_until(db: &Connection, session: SessionKey, rule: &str, call: CallKey) -> Result<CallKey> {
    db.atomically(|| {
        let before = db.value("SELECT call FROM holds WHERE session = ? AND rule = ?", (session, rule))?;
        let sql = "INSERT INTO holds (session, rule, call) VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET call = ?3";
        db.run(sql, (session, rule, call)).map(|_| before.unwrap_or_default())
    })
}
