//! A recorded session, and what happened in it beside its calls.

use std::ops::Range;

use anyhow::Result;
use chrono::TimeDelta;
use rusqlite::{Connection, Params};

use super::{Category, Host};
use crate::choice::choice;
use crate::clock::Instant;
use crate::env::Cx;
use crate::store::Sql;

/// A session that has been quiet for this long counts as over.
pub const QUIET: TimeDelta = TimeDelta::minutes(30);

choice!(Ending { Completed = "completed", Interrupted = "interrupted", Failed = "failed" });
choice! {
    TurnKind {
        Prompt = "prompt", Correction = "correction", Interrupt = "interrupt", ApiError = "api_error",
        OutOfBudget = "out_of_budget", Compaction = "compaction", Skill = "skill",
    }
}

#[derive(Debug, Clone)]
pub struct Session {
    pub key: i64,
    pub workspace: i64,
    /// `None` for a day of a plain log file.
    pub host: Option<Host>,
    pub id: String,
    pub model: Option<String>,
    pub started: Instant,
    pub last_active: Instant,
    /// The start of its first prompt.
    pub asked: Option<String>,
    pub category: Category,
    pub ending: Ending,
    pub closed: bool,
    pub written_until: Option<Instant>,
}

#[derive(Debug, Clone)]
pub struct Turn {
    pub at: Instant,
    pub kind: TurnKind,
    pub text: String,
}

impl Turn {
    pub fn is_from_user(&self) -> bool {
        matches!(self.kind, TurnKind::Prompt | TurnKind::Correction)
    }
}

impl Session {
    pub fn select(db: &Connection, condition: &str, params: impl Params) -> Result<Vec<Self>> {
        db.rows(&format!("SELECT * FROM sessions WHERE {condition}"), params, |row| {
            Ok(Self {
                key: row.get("key")?,
                workspace: row.get("workspace")?,
                host: row.get("host")?,
                id: row.get("id")?,
                model: row.get("model")?,
                started: row.get("started")?,
                last_active: row.get("last_active")?,
                asked: row.get("asked")?,
                category: row.get("category")?,
                ending: row.get("ending")?,
                closed: row.get("closed")?,
                written_until: row.get("written_until")?,
            })
        })
    }

    pub fn find(cx: Cx, host: Option<Host>, id: &str) -> Result<Option<Self>> {
        Ok(Self::select(cx.db, "id = ? AND workspace = ? AND host IS ?", (id, cx.ws.id, host))?.pop())
    }

    /// The session, which is created if this is the first that is seen of it.
    pub fn open(cx: Cx, host: Option<Host>, id: &str, at: Instant) -> Result<Self> {
        let sql =
            "INSERT INTO sessions (workspace, host, id, started, last_active, stored) SELECT ?1, ?2, ?3, ?4, ?4, ?5
                   WHERE NOT EXISTS (SELECT 1 FROM sessions WHERE id = ?3 AND workspace = ?1 AND host IS ?2)";
        cx.db.run(sql, (cx.ws.id, host, id, at, cx.now()))?;
        Self::find(cx, host, id)?.ok_or_else(|| anyhow::anyhow!("the session was not stored"))
    }

    /// The agent's sessions in which something happened in a period, oldest first.
    pub fn during(cx: Cx, period: &Range<Instant>) -> Result<Vec<Self>> {
        let condition = "workspace = ?1 AND host IS NOT NULL AND last_active >= ?2 AND started < ?3
            AND (EXISTS (SELECT 1 FROM calls WHERE session = sessions.key AND at >= ?2 AND at < ?3)
              OR EXISTS (SELECT 1 FROM turns WHERE session = sessions.key AND at >= ?2 AND at < ?3 AND kind != 'compaction')) ORDER BY started";
        Self::select(cx.db, condition, (cx.ws.id, period.start, period.end))
    }

    pub fn is_over(&self, now: Instant) -> bool {
        self.closed || now - self.last_active > QUIET
    }

    pub fn turns(&self, db: &Connection) -> Result<Vec<Turn>> {
        db.rows("SELECT at, kind, text FROM turns WHERE session = ? ORDER BY at", [self.key], |row| {
            Ok(Turn { at: row.get(0)?, kind: row.get(1)?, text: row.get(2)? })
        })
    }

    /// What the user asked last.
    pub fn last_request(&self, db: &Connection) -> Result<Option<String>> {
        Ok(self.turns(db)?.into_iter().rfind(Turn::is_from_user).map(|turn| turn.text))
    }

    /// Deletes the sessions, with their excerpts, that have had no event for the retention period.
    pub fn expire(cx: Cx) -> Result<()> {
        let oldest = cx.now() - TimeDelta::days(cx.env.config().observe.retention_days.into());
        cx.db.run("DELETE FROM sessions WHERE workspace = ? AND stored < ?", (cx.ws.id, oldest)).map(drop)
    }
}
