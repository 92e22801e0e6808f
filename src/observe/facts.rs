//! What is stored of a call as its host told it, and how the learner's verdict is kept beside that.

use anyhow::Result;
use evolve_base::clock::Time;
use evolve_learn::{Call, Cause, Mark, Outcome, Report, ToolKind, Verdict};
use evolve_store::Cx;
use evolve_store::database::{self, Json, Sql, Word};
use evolve_store::ids::{CallKey, SessionKey};
use rusqlite::{Connection, Params};
use serde_json::{Map, Value};

use super::{Attempt, Finish, Session};

#[derive(Debug, Clone)]
pub struct Facts {
    pub mark: Mark,
    pub tool: String,
    pub target: String,
    pub input: Map<String, Value>,
    /// `None` for the session's own.
    folder: Option<String>,
    pub agent: Option<String>,
    /// `None` if no result was seen.
    pub report: Option<Report>,
    pub output: String,
    pub job: Option<String>,
    duration_ms: Option<u32>,
    output_hash: Option<String>,
    /// What was derived when it was stored.
    derived: Derived,
}

#[derive(Debug, Clone, Default, PartialEq)]
struct Derived {
    outcome: Option<Outcome>,
    error: Option<String>,
    pattern: Option<String>,
    cause: Option<Cause>,
}

impl Facts {
    pub fn select(db: &Connection, condition: &str, params: impl Params) -> Result<Vec<Self>> {
        let columns = "key, session, at, tool, target, input, folder, agent, report, output, job, duration_ms, output_hash, \
            outcome, error, pattern, cause";
        db.rows(&format!("SELECT {columns} FROM calls WHERE {condition}"), params, |row| {
            Ok(Self {
                mark: Mark { call: row.get(0)?, session: row.get(1)?, at: row.get(2)? },
                tool: row.get(3)?,
                target: row.get(4)?,
                input: row.get::<_, Json<_>>(5)?.0,
                folder: row.get(6)?,
                agent: row.get(7)?,
                report: database::word(row, 8)?,
                output: row.get::<_, Option<String>>(9)?.unwrap_or_default(),
                job: row.get(10)?,
                duration_ms: row.get(11)?,
                output_hash: row.get(12)?,
                derived: Derived {
                    outcome: database::word(row, 13)?,
                    error: row.get(14)?,
                    pattern: row.get(15)?,
                    cause: database::word(row, 16)?,
                },
            })
        })
    }

    pub fn session(&self) -> SessionKey {
        SessionKey(self.mark.session)
    }

    pub fn has_failed(&self) -> bool {
        matches!(self.derived.outcome, Some(Outcome::Failed | Outcome::Hidden))
    }

    /// A call that has no result, and no key until it is stored.
    pub fn started(session: &Session, at: Time, attempt: &Attempt) -> Self {
        Self {
            mark: Mark { at, call: 0, session: session.key.0 },
            tool: attempt.tool.clone(),
            target: attempt.target.clone(),
            input: attempt.input.clone(),
            folder: attempt.folder.clone().filter(|folder| Some(folder) != session.folder.as_ref()),
            agent: attempt.agent.clone(),
            report: None,
            output: String::new(),
            job: None,
            duration_ms: None,
            output_hash: None,
            derived: Derived::default(),
        }
    }

    /// `at` is when the result came, if that says how long the call took.
    pub fn end(&mut self, at: Option<Time>, finish: &Finish) {
        let elapsed = at.and_then(|at| u32::try_from((at - self.mark.at).num_milliseconds()).ok()).filter(|ms| *ms > 0);
        self.report = Some(finish.report);
        self.duration_ms = finish.duration_ms.or(elapsed).or(self.duration_ms);
        self.output_hash.clone_from(&finish.output_hash);
        self.output = finish.output.clone().unwrap_or_default();
        self.job = self.job.take().or_else(|| finish.job.clone());
    }

    /// The call as the learner takes it.
    pub fn view<'a>(&'a self, session: &'a Session) -> Call<'a> {
        let root = session.folder.as_deref().unwrap_or_default();
        let report = self.report.unwrap_or(Report::Running);
        Call::new(&self.tool, &self.target, &self.input, report, &self.output)
            .placed(self.mark, root, self.folder.as_deref().unwrap_or(root))
            .on(session.machine.0)
    }

    /// Also drops the output of a call that only showed a file, since the error in it was that file's text.
    pub fn judge(&mut self, session: &Session) -> Verdict {
        let call = self.view(session);
        let verdict = Verdict::of(&call);
        if verdict.fault.is_none()
            && matches!(call.report, Report::Ok | Report::NoStatus)
            && !call.output.is_empty()
            && call.parts().iter().all(|part| part.role().is_idle())
        {
            self.output.clear();
        }
        verdict
    }

    fn derive(&self, verdict: &Verdict) -> Derived {
        let fault = verdict.fault.as_ref();
        let said = match fault {
            Some(fault) if !fault.line.is_empty() => Some(fault.line.clone()),
            Some(_) => Some(evolve_base::text::clip(&self.output, 400)),
            None => evolve_base::text::non_empty(&self.output).filter(|_| verdict.outcome == Outcome::Refused),
        };
        let pattern =
            fault.and_then(|fault| fault.patterns.first()).filter(|_| ToolKind::of(&self.tool) != ToolKind::Ours);
        Derived {
            outcome: Some(verdict.outcome),
            error: said,
            pattern: pattern.cloned(),
            cause: fault.map(|fault| fault.cause),
        }
    }

    /// Whether the stored verdict is another.
    pub fn differs_from(&self, verdict: &Verdict) -> bool {
        self.derived != self.derive(verdict)
    }

    fn kept_output(&self) -> Option<&str> {
        Some(self.output.as_str()).filter(|output| !output.is_empty())
    }

    /// Returns its key.
    pub fn insert(&self, cx: Cx, attempt: &Attempt, verdict: Option<&Verdict>) -> Result<CallKey> {
        let derived = verdict.map(|verdict| self.derive(verdict)).unwrap_or_default();
        cx.db.run(
            "INSERT INTO calls (session, workspace, id, at, stored, round, tool, target, input, folder, agent, report, output, job,
                 duration_ms, output_hash, outcome, error, pattern, cause) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            rusqlite::params![
                self.mark.session, cx.ws.id, attempt.id, self.mark.at, cx.now().timestamp(), attempt.round, self.tool, self.target,
                Json(&self.input), self.folder, self.agent, Word(self.report), self.kept_output(), self.job, self.duration_ms,
                self.output_hash, Word(derived.outcome), derived.error, derived.pattern, Word(derived.cause),
            ],
        )?;
        Ok(CallKey(cx.db.last_insert_rowid()))
    }

    pub fn save_end(&self, db: &Connection, verdict: &Verdict) -> Result<()> {
        let sql = "UPDATE calls SET report = ?, output = ?, job = ?, duration_ms = ?, output_hash = ? WHERE key = ?";
        db.run(
            sql,
            (Word(self.report), self.kept_output(), &self.job, self.duration_ms, &self.output_hash, self.mark.call),
        )?;
        self.save_verdict(db, verdict)
    }

    /// Unless the call has ended another way since it was read.
    pub fn save_verdict(&self, db: &Connection, verdict: &Verdict) -> Result<()> {
        let Derived { outcome, error, pattern, cause } = self.derive(verdict);
        let sql = "UPDATE calls SET outcome = ?, error = ?, pattern = ?, cause = ? WHERE key = ? AND report = ?";
        db.run(sql, (Word(outcome), error, pattern, Word(cause), self.mark.call, Word(self.report))).map(drop)
    }

    /// Completes a call that was stored without its folder. A hook's own record stays, since a rule may have changed the call.
    pub fn restate(&self, db: &Connection, session: &Session, attempt: &Attempt) -> Result<()> {
        let told = Self::started(session, self.mark.at, attempt);
        let sql = "UPDATE calls SET target = ?, input = ?, folder = ?, agent = ? WHERE key = ? AND stored IS NULL";
        db.run(sql, (&told.target, Json(&told.input), &told.folder, &told.agent, self.mark.call)).map(drop)
    }
}
