//! A recorded session, and what happened in it beside its calls.

use std::ops::Range;

use anyhow::Result;
use chrono::TimeDelta;
use evolve_base::choice::choice;
use evolve_base::clock::Time;
use evolve_store::Cx;
use evolve_store::database::Sql;
use evolve_store::ids::{MachineId, SessionKey, WorkspaceId};
use rusqlite::{Connection, Params};

use super::{Category, Host};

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
    pub key: SessionKey,
    pub workspace: WorkspaceId,
    /// `None` for a day of a plain log file.
    pub host: Option<Host>,
    pub id: String,
    pub model: Option<String>,
    pub started: Time,
    pub last_active: Time,
    /// The start of its first prompt.
    pub asked: Option<String>,
    pub category: Category,
    pub ending: Ending,
    pub closed: bool,
    pub written_until: Option<Time>,
    /// Where it began.
    pub folder: Option<String>,
    pub machine: MachineId,
}

#[derive(Debug, Clone)]
pub struct Turn {
    pub at: Time,
    pub kind: TurnKind,
    pub text: String,
}

impl Turn {
    pub fn is_from_user(&self) -> bool {
        matches!(self.kind, TurnKind::Prompt | TurnKind::Correction)
    }
}

impl Session {
    pub(super) fn select(db: &Connection, condition: &str, params: impl Params) -> Result<Vec<Self>> {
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
                folder: row.get("folder")?,
                machine: row.get("machine")?,
            })
        })
    }

    pub fn by_key(db: &Connection, key: SessionKey) -> Result<Option<Self>> {
        Ok(Self::select(db, "key = ?", [key])?.pop())
    }

    /// In every workspace and host.
    pub fn with_id(db: &Connection, id: &str) -> Result<Vec<Self>> {
        Self::select(db, "id = ?", [id])
    }

    /// The agent's first sessions after a time, or else its last ones. Oldest first.
    pub fn for_a_trial(cx: Cx, since: Option<Time>) -> Result<Vec<Self>> {
        let Some(since) = since else {
            let last = "workspace = ? AND host IS NOT NULL ORDER BY started DESC LIMIT 100";
            return Ok(Self::select(cx.db, last, [cx.ws.id])?.into_iter().rev().collect());
        };
        let first = "workspace = ? AND host IS NOT NULL AND started > ? ORDER BY started LIMIT 400";
        Self::select(cx.db, first, (cx.ws.id, since))
    }

    /// The session that was last active since a time and had a prompt, other than the current one.
    pub fn last_asked(cx: Cx, since: Time, current: Option<&Self>) -> Result<Option<Self>> {
        let condition = "workspace = ? AND host IS NOT NULL AND asked IS NOT NULL AND last_active >= ? AND key IS NOT ?
            ORDER BY last_active DESC LIMIT 1";
        Ok(Self::select(cx.db, condition, (cx.ws.id, since, current.map(|current| current.key)))?.pop())
    }

    /// The hosts that have worked in the workspace, the latest first.
    pub fn hosts(cx: Cx) -> Result<Vec<Host>> {
        let sql = "SELECT host FROM sessions WHERE workspace = ? AND host NOTNULL GROUP BY host ORDER BY max(last_active) DESC";
        cx.db.column(sql, [cx.ws.id])
    }

    pub fn any_during(cx: Cx, period: &Range<Time>) -> Result<bool> {
        let sql = "SELECT EXISTS (SELECT 1 FROM calls WHERE workspace = ?1 AND at >= ?2 AND at < ?3)
            OR EXISTS (SELECT 1 FROM sessions WHERE workspace = ?1 AND last_active >= ?2 AND started < ?3)";
        Ok(cx.db.value(sql, (cx.ws.id, period.start, period.end))? == Some(true))
    }

    pub fn find(cx: Cx, host: Option<Host>, id: &str) -> Result<Option<Self>> {
        Ok(Self::select(cx.db, "id = ? AND workspace = ? AND host IS ?", (id, cx.ws.id, host))?.pop())
    }

    /// The session, which is created if this is the first that is seen of it.
    pub fn open(cx: Cx, host: Option<Host>, id: &str, at: Time) -> Result<Self> {
        let sql =
            "INSERT INTO sessions (workspace, host, id, started, last_active, stored, machine) SELECT ?1, ?2, ?3, ?4, ?4, ?5, ?6
                   WHERE NOT EXISTS (SELECT 1 FROM sessions WHERE id = ?3 AND workspace = ?1 AND host IS ?2)";
        cx.db.run(sql, (cx.ws.id, host, id, at, cx.now(), cx.ws.asked_from))?;
        Self::find(cx, host, id)?.ok_or_else(|| anyhow::anyhow!("the session was not stored"))
    }

    /// The agent's sessions in which something happened in a period, oldest first.
    pub fn during(cx: Cx, period: &Range<Time>) -> Result<Vec<Self>> {
        let condition = "workspace = ?1 AND host IS NOT NULL AND last_active >= ?2 AND started < ?3
            AND (EXISTS (SELECT 1 FROM calls WHERE session = sessions.key AND at >= ?2 AND at < ?3)
              OR EXISTS (SELECT 1 FROM turns WHERE session = sessions.key AND at >= ?2 AND at < ?3 AND kind != 'compaction')) ORDER BY started";
        Self::select(cx.db, condition, (cx.ws.id, period.start, period.end))
    }

    pub fn is_over(&self, now: Time) -> bool {
        self.closed || now - self.last_active > QUIET
    }

    /// Whether a long chat is being taken up again, an hour or more after its last call and prompt.
    pub fn has_paused(&self, cx: Cx) -> Result<bool> {
        let sql = "SELECT max(coalesce((SELECT max(at) FROM calls WHERE session = ?1), ''),
            (SELECT at FROM turns WHERE session = ?1 ORDER BY at DESC LIMIT 1 OFFSET 1))";
        Ok(cx.db.value::<Time>(sql, [self.key])?.is_some_and(|before| cx.now() - before >= TimeDelta::hours(1)))
    }

    pub fn turns(&self, db: &Connection) -> Result<Vec<Turn>> {
        db.rows("SELECT at, kind, text FROM turns WHERE session = ? ORDER BY at", [self.key], |row| {
            Ok(Turn { at: row.get(0)?, kind: row.get(1)?, text: row.get(2)? })
        })
    }

    /// What the user asked last.
    pub fn last_request(&self, db: &Connection) -> Result<Option<String>> {
        let sql =
            "SELECT text FROM turns WHERE session = ? AND kind IN ('prompt', 'correction') ORDER BY at DESC LIMIT 1";
        db.value(sql, [self.key])
    }

    /// The request that it was working on when it was cut off or gave up. One that the owner stopped is not open.
    pub fn open_request(&self, db: &Connection) -> Result<Option<String>> {
        let sql = "SELECT kind FROM turns WHERE session = ? AND kind IN ('prompt', 'correction', 'interrupt') ORDER BY at DESC LIMIT 1";
        // Who closes a session after a call that worked has seen enough.
        let was_left = "SELECT outcome IN ('refused', 'cancelled') OR (?2 AND outcome = 'ok') FROM calls WHERE session = ?1 ORDER BY at DESC LIMIT 1";
        if self.ending == Ending::Completed
            || db.value(sql, [self.key])? == Some(TurnKind::Interrupt)
            || db.value(was_left, (self.key, self.closed && self.ending == Ending::Interrupted))? == Some(true)
        {
            return Ok(None);
        }
        // "Yes" or a slash command says nothing of what is left.
        let says_what = |request: &String| {
            !request.starts_with(['<', '/', '[']) && evolve_base::search_terms::telling(request).len() >= 2
        };
        Ok(self.last_request(db)?.filter(says_what))
    }

    /// Deletes the calls that were stored before the retention period, and the sessions that have had no event in it.
    pub fn expire(cx: Cx) -> Result<()> {
        let oldest = cx.now() - TimeDelta::days(cx.store.config().observe.retention_days.into());
        cx.db.run("DELETE FROM sessions WHERE workspace = ? AND stored < ?", (cx.ws.id, oldest))?;
        let of_long_chats = "DELETE FROM calls WHERE workspace = ? AND at < ? AND stored < ?";
        // History that was read lately is old too, and need not be gone through.
        let first_stored =
            cx.db.value::<i64>("SELECT stored FROM calls WHERE stored IS NOT NULL ORDER BY key LIMIT 1", [])?;
        if first_stored.is_some_and(|stored| stored < oldest.timestamp()) {
            cx.db.run(of_long_chats, (cx.ws.id, oldest, oldest.timestamp()))?;
        }
        let delivered = "DELETE FROM deliveries WHERE stored < ?2 AND session IN (SELECT key FROM sessions WHERE workspace = ?1 AND machine)";
        cx.db.run(delivered, (cx.ws.id, oldest.timestamp()))?;
        super::sayings::expire(cx, oldest)?;
        super::learning::expire(cx, oldest)
    }
}
