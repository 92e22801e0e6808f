//! A recorded tool call.

use std::ops::Range;

use anyhow::Result;
use evolve_base::clock::Time;
use evolve_base::text;
use evolve_learn::shell::{self, Part};
use evolve_learn::{Cause, ErrorKind, Outcome, ToolKind};
use evolve_store::Cx;
use evolve_store::database::{self, Json, Sql};
use evolve_store::ids::{CallKey, SessionKey};
use rusqlite::{Connection, Params};
use serde_json::{Map, Value};

/// The tool under which the error lines of plain log files are kept.
pub const LOG_TOOL: &str = "log file";

#[derive(Debug, Clone)]
pub struct ToolCall {
    pub key: CallKey,
    pub session: SessionKey,
    pub at: Time,
    pub tool: String,
    pub target: String,
    pub input: Map<String, Value>,
    /// `None` if no result was seen.
    pub outcome: Option<Outcome>,
    pub duration_ms: Option<u32>,
    pub output_hash: Option<String>,
    pub error: Option<String>,
    pub pattern: Option<String>,
    pub cause: Option<Cause>,
}

impl ToolCall {
    pub(super) fn select(db: &Connection, condition: &str, params: impl Params) -> Result<Vec<Self>> {
        let mut all = Vec::new();
        Self::each(db, condition, params, |call| {
            all.push(call);
            Ok(true)
        })?;
        Ok(all)
    }

    /// One at a time, for as long as `take` returns true.
    pub(super) fn each(
        db: &Connection,
        condition: &str,
        params: impl Params,
        mut take: impl FnMut(Self) -> Result<bool>,
    ) -> Result<()> {
        // By position, since finding a column by name takes longer than reading it.
        let columns = "key, session, at, tool, target, input, outcome, duration_ms, output_hash, error, pattern, cause";
        let mut statement = db.prepare_cached(&format!("SELECT {columns} FROM calls WHERE {condition}"))?;
        let mut calls = statement.query_map(params, |row| {
            Ok(Self {
                key: row.get(0)?,
                session: row.get(1)?,
                at: row.get(2)?,
                tool: row.get(3)?,
                target: row.get(4)?,
                input: row.get::<_, Json<_>>(5)?.0,
                outcome: database::word(row, 6)?,
                duration_ms: row.get(7)?,
                output_hash: row.get(8)?,
                error: row.get(9)?,
                pattern: row.get(10)?,
                cause: database::word(row, 11)?,
            })
        })?;
        while calls.next().map(|call| take(call?)).transpose()? == Some(true) {}
        Ok(())
    }

    /// By the number in its [`Self::id`].
    pub fn by_key(cx: Cx, key: CallKey) -> Result<Option<Self>> {
        Ok(Self::select(cx.db, "key = ? AND workspace = ?", (key, cx.ws.id))?.pop())
    }

    pub fn with_keys(db: &Connection, keys: &[CallKey]) -> Result<Vec<Self>> {
        Self::select(db, "key IN (SELECT value FROM json_each(?)) ORDER BY at, key", [Json(keys)])
    }

    pub fn count(cx: Cx) -> Result<u32> {
        cx.db.count("SELECT count(*) FROM calls WHERE workspace = ?", [cx.ws.id])
    }

    /// Those since a time that plainly worked or failed, newest first.
    pub fn latest_judged(cx: Cx, since: Time) -> Result<Vec<Self>> {
        let latest = "workspace = ? AND outcome IN ('ok', 'failed') AND at >= ? ORDER BY at DESC, key DESC LIMIT 1000";
        Self::select(cx.db, latest, (cx.ws.id, since))
    }

    /// Gives `take` the agent's calls that worked or failed, newest first, for as long as it returns true.
    pub fn each_judged(cx: Cx, most: u32, take: impl FnMut(Self) -> Result<bool>) -> Result<()> {
        let latest = "workspace = ? AND outcome IN ('ok', 'failed', 'hidden') AND tool != ? ORDER BY at DESC LIMIT ?";
        Self::each(cx.db, latest, (cx.ws.id, LOG_TOOL, most), take)
    }

    /// Whether each of a period's calls worked. Red runs are left out.
    pub fn passes(cx: Cx, period: &Range<Time>) -> Result<Vec<bool>> {
        let sql = "SELECT outcome = 'ok' FROM calls WHERE workspace = ? AND at >= ? AND at < ? AND tool != ?
            AND (outcome = 'ok' OR outcome IN ('failed', 'hidden') AND cause IS NOT 'findings')";
        cx.db.column(sql, (cx.ws.id, period.start, period.end, LOG_TOOL))
    }

    pub fn of_session(db: &Connection, session: SessionKey) -> Result<Vec<Self>> {
        Self::select(db, "session = ? ORDER BY at, key", [session])
    }

    /// The session's last calls, oldest first.
    pub fn latest_of_session(db: &Connection, session: SessionKey) -> Result<Vec<Self>> {
        let newest_first = Self::select(db, "session = ? ORDER BY at DESC, key DESC LIMIT 1000", [session])?;
        Ok(newest_first.into_iter().rev().collect())
    }

    /// The agent's calls in a period, session by session and in order.
    pub fn during(cx: Cx, period: &Range<Time>) -> Result<Vec<Self>> {
        Self::select(
            cx.db,
            "workspace = ? AND at >= ? AND at < ? AND tool != ? ORDER BY session, at, key",
            (cx.ws.id, period.start, period.end, LOG_TOOL),
        )
    }

    /// The failures that have a fingerprint, log files' too, grouped by it and oldest first.
    pub fn failures_by_pattern(cx: Cx, period: &Range<Time>) -> Result<Vec<Vec<Self>>> {
        let condition = "workspace = ? AND pattern IS NOT NULL AND at >= ? AND at < ? ORDER BY pattern, at, key";
        let failures = Self::select(cx.db, condition, (cx.ws.id, period.start, period.end))?;
        Ok(failures.chunk_by(|a, b| a.pattern == b.pattern).map(<[Self]>::to_vec).collect())
    }

    pub fn sessions_among(calls: &[Self]) -> usize {
        calls.iter().map(|call| call.session).collect::<std::collections::HashSet<_>>().len()
    }

    /// How proposals cite it.
    pub fn id(&self) -> String {
        format!("call-{}", self.key)
    }

    pub fn kind(&self) -> ToolKind {
        ToolKind::of(&self.tool)
    }

    pub fn worked(&self) -> bool {
        self.outcome == Some(Outcome::Worked)
    }

    pub fn failed(&self) -> bool {
        matches!(self.outcome, Some(Outcome::Failed | Outcome::Hidden))
    }

    pub fn error_kind(&self) -> ErrorKind {
        self.pattern.as_deref().map_or(ErrorKind::ExitCodeOnly, ErrorKind::of)
    }

    /// A test, lint or compile run that found fault with the code, and not with how it was started.
    pub fn is_red_run(&self) -> bool {
        self.cause == Some(Cause::Findings)
    }

    /// A failure that names its cause, and that the agent could have avoided.
    pub fn is_a_mistake(&self) -> bool {
        self.pattern.is_some() && self.cause.is_some_and(Cause::is_a_mistake)
    }

    /// The first command of a shell call that does more than look around.
    pub fn main_command(&self) -> Option<Part> {
        (self.kind() == ToolKind::Shell).then(|| shell::main_part(&self.target))?
    }

    /// Like [`Self::describe`], quoted and with the kind of its error. It holds nothing of the output.
    pub fn describe_failure(&self, max: usize) -> String {
        match self.error_kind() {
            ErrorKind::Other => format!("`{}`", self.describe(max)),
            kind => format!("`{}` ({kind})", self.describe(max)),
        }
    }

    /// The command, or the tool and what it was given, in a few words.
    pub fn describe(&self, max: usize) -> String {
        match self.kind() {
            ToolKind::Shell => {
                let parts = shell::parse(&self.target);
                let complains = |part: &&Part| {
                    self.error.as_ref().is_some_and(|error| error.starts_with(&format!("{}:", part.program())))
                };
                let part = parts
                    .iter()
                    .find(complains)
                    .or_else(|| parts.iter().find(|part| !part.nested && !part.role().is_idle()));
                text::brief(part.map_or(&self.target, |part| part.source(&self.target)), max)
            }
            ToolKind::Read | ToolKind::Write => {
                text::brief(&format!("{} {}", self.tool, self.target.rsplit('/').next().unwrap_or_default()), max)
            }
            _ => text::brief(&format!("{} {}", self.tool, self.target), max),
        }
    }
}
