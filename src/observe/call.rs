//! A recorded tool call.

use std::collections::BTreeMap;
use std::ops::Range;

use anyhow::Result;
use rusqlite::{Connection, Params};

use super::fixes::Fix;
use super::{Outcome, ToolKind, classify};
use crate::clock::Instant;
use crate::env::Cx;
use crate::store::{self, Sql};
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
        db.rows(&format!("SELECT * FROM calls WHERE {condition}"), params, |row| {
            Ok(Self {
                key: row.get("key")?,
                session: row.get("session")?,
                at: row.get("at")?,
                tool: row.get("tool")?,
                target: row.get("target")?,
                input: store::json(row, "input")?,
                outcome: row.get("outcome")?,
                duration_ms: row.get("duration_ms")?,
                output_hash: row.get("output_hash")?,
                error: row.get("error")?,
                pattern: row.get("pattern")?,
                fix: store::json(row, "fix")?,
            })
        })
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
        let from_a_compiler = text::pattern!("^(ts|e|cs)[0-9]{4} ").is_match(pattern);
        self.kind() == ToolKind::Shell && (from_a_compiler || shell::checks_code(&self.target)) && !about_the_setup
    }

    pub fn can_teach(&self) -> bool {
        self.kind() != ToolKind::Ours
            && !self.is_red_run()
            && self.pattern.as_deref().is_some_and(|pattern| !classify::is_host_guard(pattern))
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
