//! A recorded tool call.

use std::collections::BTreeMap;
use std::ops::Range;

use anyhow::Result;
use rusqlite::{Connection, Params};

use super::fixes::Fix;
use super::{Attempt, Finish, Outcome, ToolKind, classify};
use crate::clock::Instant;
use crate::env::Cx;
use crate::store::{Json, Sql};
use crate::{fingerprint, shell, text};

/// The tool under which the error lines of plain log files are kept.
pub const LOG_TOOL: &str = "log file";

#[derive(Debug, Clone)]
pub struct ToolCall {
    pub key: i64,
    pub session: i64,
    pub at: Instant,
    pub tool: String,
    pub target: String,
    pub input: BTreeMap<String, String>,
    /// `None` if no result was seen.
    pub outcome: Option<Outcome>,
    pub duration_ms: Option<u32>,
    pub output_hash: Option<String>,
    pub error: Option<String>,
    pub pattern: Option<String>,
    pub fix: Option<Fix>,
}

impl ToolCall {
    pub fn select(db: &Connection, condition: &str, params: impl Params) -> Result<Vec<Self>> {
        // By position, since finding a column by name takes longer than reading it.
        let columns = "key, session, at, tool, target, input, outcome, duration_ms, output_hash, error, pattern, fix";
        db.rows(&format!("SELECT {columns} FROM calls WHERE {condition}"), params, |row| {
            Ok(Self {
                key: row.get(0)?,
                session: row.get(1)?,
                at: row.get(2)?,
                tool: row.get(3)?,
                target: row.get(4)?,
                input: row.get::<_, Json<_>>(5)?.0,
                outcome: row.get(6)?,
                duration_ms: row.get(7)?,
                output_hash: row.get(8)?,
                error: row.get(9)?,
                pattern: row.get(10)?,
                fix: row.get::<_, Json<_>>(11)?.0,
            })
        })
    }

    /// A call that has no result, and no key until it is stored.
    pub(super) fn started(session: i64, at: Instant, attempt: &Attempt) -> Self {
        Self {
            key: 0,
            session,
            at,
            tool: attempt.tool.clone(),
            target: attempt.target.clone(),
            input: attempt.input.clone(),
            outcome: None,
            duration_ms: None,
            output_hash: None,
            error: None,
            pattern: None,
            fix: None,
        }
    }

    pub(super) fn end(&mut self, at: Instant, finish: &Finish) {
        let elapsed = u32::try_from((at - self.at).num_milliseconds()).ok().filter(|ms| *ms > 0);
        self.outcome = Some(finish.outcome);
        self.duration_ms = finish.duration_ms.or(elapsed);
        self.output_hash.clone_from(&finish.output_hash);
        self.error.clone_from(&finish.error);
        self.pattern = finish.patterns.first().filter(|_| self.kind() != ToolKind::Ours).cloned();
    }

    pub fn of_session(db: &Connection, session: i64) -> Result<Vec<Self>> {
        Self::select(db, "session = ? ORDER BY at, key", [session])
    }

    /// The agent's calls in a period, session by session and in order.
    pub fn during(cx: Cx, period: &Range<Instant>) -> Result<Vec<Self>> {
        Self::select(
            cx.db,
            "workspace = ? AND at >= ? AND at < ? AND tool != ? ORDER BY session, at, key",
            (cx.ws.id, period.start, period.end, LOG_TOOL),
        )
    }

    /// The failures that have a fingerprint, log files' too, grouped by it and oldest first.
    pub fn failures_by_pattern(cx: Cx, period: &Range<Instant>) -> Result<Vec<Vec<Self>>> {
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
        self.outcome == Some(Outcome::Ok)
    }

    pub fn failed(&self) -> bool {
        self.outcome == Some(Outcome::Failed)
    }

    pub fn error_kind(&self) -> &'static str {
        match self.pattern.as_deref() {
            Some(pattern) => fingerprint::kind_of(pattern),
            None if self.kind() == ToolKind::Shell && shell::only_searches(&self.target) => "search without a match",
            None => "exit code only",
        }
    }

    /// A test, lint or compile run that found fault with the code, and not with how it was started.
    pub fn is_red_run(&self) -> bool {
        let pattern = self.pattern.as_deref().unwrap_or_default();
        let about_the_setup = ["missing command", "missing file", "permission", "network"].contains(&self.error_kind())
            || ["no module named", "eresolve", "unrecognized", "unknown option", "unexpected argument"]
                .iter()
                .any(|sign| pattern.contains(sign));
        // A commit hook or a release script runs the compiler too.
        let from_a_compiler = text::after_any(pattern, &["ts", "e", "cs"])
            .and_then(|rest| rest.split_once(' '))
            .is_some_and(|(number, _)| number.len() == 4 && text::is_number(number));
        self.kind() == ToolKind::Shell && (from_a_compiler || shell::checks_code(&self.target)) && !about_the_setup
    }

    pub fn can_teach(&self) -> bool {
        self.pattern.as_deref().is_some_and(|pattern| !classify::is_host_guard(pattern))
            && self.kind() != ToolKind::Ours
            && !self.is_red_run()
    }

    /// Like [`Self::describe`], quoted and with the kind of its error. It holds nothing of the output.
    pub fn describe_failure(&self, max: usize) -> String {
        match self.error_kind() {
            "other" => format!("`{}`", self.describe(max)),
            kind => format!("`{}` ({kind})", self.describe(max)),
        }
    }

    /// The command, or the tool and what it was given, in a few words.
    pub fn describe(&self, max: usize) -> String {
        match self.kind() {
            ToolKind::Shell => {
                let complains = |words: &Vec<&str>| {
                    self.error.as_ref().is_some_and(|error| error.starts_with(&format!("{}:", words[0])))
                };
                let words = shell::commands(&self.target)
                    .into_iter()
                    .find(complains)
                    .or_else(|| shell::main_command(&self.target));
                text::brief(&words.map_or_else(|| self.target.clone(), |words| words.join(" ")), max)
            }
            ToolKind::Read | ToolKind::Write => {
                text::brief(&format!("{} {}", self.tool, self.target.rsplit('/').next().unwrap_or_default()), max)
            }
            _ => text::brief(&format!("{} {}", self.tool, self.target), max),
        }
    }
}
