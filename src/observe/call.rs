//! A recorded tool call.

use std::ops::Range;

use anyhow::Result;
use evolve_base::clock::Time;
use evolve_base::text;
use evolve_learn::shell::{self, Part, Role};
use evolve_learn::{Call, Cause, ErrorKind, Outcome, Report, ToolKind, Verdict};
use evolve_store::Cx;
use evolve_store::config::Language;
use evolve_store::database::{self, Json, Sql};
use evolve_store::ids::{CallKey, SessionKey};
use rusqlite::{Connection, Params};
use serde_json::{Map, Value};

/// The tool under which the error lines of plain log files are kept.
pub const LOG_TOOL: &str = "log file";

pub fn name_of(lang: Language, kind: ErrorKind) -> &'static str {
    let (english, chinese) = kind.names();
    lang.pick(english, chinese)
}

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
    /// For a failure: how it was reported, and what is kept of its output.
    failure: Option<(Report, String)>,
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
        let columns = "key, session, at, tool, target, input, outcome, duration_ms, output_hash, error, pattern, cause, \
                       iif(cause NOTNULL, report, NULL), iif(cause NOTNULL, output, NULL)";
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
                failure: database::word(row, 12)?.zip(Some(row.get::<_, Option<String>>(13)?.unwrap_or_default())),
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
        let condition = "workspace = ? AND pattern IS NOT NULL AND at >= ? AND at < ? ORDER BY pattern, iif(cause = 'no_path', error, NULL), at, key";
        let failures = Self::select(cx.db, condition, (cx.ws.id, period.start, period.end))?;
        Ok(failures
            .chunk_by(|a, b| a.pattern == b.pattern && a.missing() == b.missing())
            .map(<[Self]>::to_vec)
            .collect())
    }

    /// Every missing file has the same fingerprint, so the error itself tells them apart.
    pub fn missing(&self) -> Option<&str> {
        self.error.as_deref().filter(|_| self.cause == Some(Cause::NoPath))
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
    pub fn describe_failure(&self, lang: Language, max: usize) -> String {
        match self.error_kind() {
            ErrorKind::Other => format!("`{}`", self.describe(max)),
            kind => format!("`{}` ({})", self.describe(max), name_of(lang, kind)),
        }
    }

    pub fn is_an_outage(&self) -> bool {
        self.cause == Some(Cause::Outage)
    }

    /// Only a whole line is timed, so this names the commands in it that can have taken long.
    pub fn describe_slow(&self, max: usize) -> String {
        let parts = if self.kind() == ToolKind::Shell { shell::parse(&self.target) } else { Vec::new() };
        let half = f64::from(self.duration_ms.unwrap_or(0)) / 2e3;
        let sleeps_it_away = |part: &&Part| matches!(part.texts()[..], ["sleep", seconds] if seconds.parse().is_ok_and(|seconds: f64| seconds >= half));
        let may_be_slow =
            |part: &&Part| !part.role().is_idle() && part.role() != Role::Edits && !part.detached && !is_routine(part);
        let suspects: Vec<&Part> = parts
            .iter()
            .find(sleeps_it_away)
            .map_or_else(|| parts.iter().filter(may_be_slow).collect(), |sleep| vec![sleep]);
        match suspects[..] {
            [] => self.describe(max),
            [only] => text::brief(only.source(&self.target), max),
            _ => {
                let mut gists: Vec<String> = suspects.iter().map(|part| part.gist()).collect();
                gists.dedup();
                text::brief(&gists.join(" + "), max)
            }
        }
    }

    /// The command that failed or else the first that does something, or the tool and what it was given, in a few words.
    pub fn describe(&self, max: usize) -> String {
        match self.kind() {
            ToolKind::Shell => {
                let (report, output) =
                    self.failure.as_ref().map_or((Report::Ok, ""), |(report, output)| (*report, output));
                let call = Call::new(&self.tool, &self.target, &self.input, report, output);
                let culprit = Verdict::of(&call).fault.and_then(|fault| fault.part).map(|at| &call.parts()[at]);
                let complains = |part: &&Part| {
                    self.error.as_ref().is_some_and(|error| error.starts_with(&format!("{}:", part.program())))
                };
                let part = culprit.or_else(|| call.parts().iter().find(complains)).or_else(|| {
                    call.parts()
                        .iter()
                        .filter(|part| !part.nested && !part.role().is_idle())
                        .min_by_key(|part| is_routine(part))
                });
                text::brief(part.map_or(&self.target, |part| part.source(&self.target)), max)
            }
            ToolKind::Read | ToolKind::Write => {
                text::brief(&format!("{} {}", self.tool, self.target.rsplit('/').next().unwrap_or_default()), max)
            }
            _ => text::brief(&format!("{} {}", self.tool, self.target), max),
        }
    }
}

/// It is seldom what takes long, or what fails without naming itself.
fn is_routine(part: &Part) -> bool {
    text::among("mkdir rm cp mv touch chmod kill pkill", part.program())
        || ["git add", "git checkout", "git switch", "git stash"].contains(&part.gist().as_str())
}
