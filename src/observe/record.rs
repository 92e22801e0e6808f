//! Stores events. What a hook saw and a transcript shows again counts once.

use std::collections::BTreeSet;

use anyhow::Result;
use serde::Serialize;

use super::{
    Attempt, Ending, Event, Finish, Host, Outcome, Session, ToolCall, ToolKind, TurnKind, What, classify, fixes,
    showings,
};
use crate::clock::Instant;
use crate::env::Cx;
use crate::store::{Json, Sql};

/// What was new.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Totals {
    pub sessions: u32,
    pub tool_calls: u32,
    pub flagged_errors: u32,
    pub failures: u32,
    pub refusals: u32,
    pub cancelled: u32,
    /// Error lines of plain log files.
    pub log_errors: u32,
    /// Lines that are not JSON.
    pub skipped_lines: u32,
    /// The entries that were written from what was read.
    pub entries: Vec<String>,
    pub problems: Vec<String>,
    /// The workspace and key of each session that got events.
    #[serde(skip)]
    pub touched: BTreeSet<(i64, i64)>,
    /// The workspace and fingerprint of each failure that was seen or fixed.
    #[serde(skip)]
    pub patterns: BTreeSet<(i64, String)>,
}

/// Events of one session, in order.
#[derive(Debug, Clone, Serialize, serde::Deserialize)]
pub struct Batch {
    pub host: Option<Host>,
    pub session: String,
    pub model: Option<String>,
    /// From a hook, and not from history.
    pub live: bool,
    pub events: Vec<Event>,
}

struct Recorder<'a> {
    cx: Cx<'a>,
    session: Session,
    live: bool,
    totals: &'a mut Totals,
}

pub fn record(cx: Cx, batch: &Batch, totals: &mut Totals) -> Result<Session> {
    cx.db.atomically(|| {
        let known = Session::find(cx, batch.host, &batch.session)?;
        totals.sessions += u32::from(known.is_none() && batch.host.is_some());
        let started = batch.events.first().map_or(cx.now(), |event| event.at);
        let session = known.map_or_else(|| Session::open(cx, batch.host, &batch.session, started), Ok)?;
        totals.touched.insert((cx.ws.id, session.key));
        let mut recorder = Recorder { cx, session, live: batch.live, totals };
        batch.events.iter().try_for_each(|event| recorder.event(event))?;
        let mut session = recorder.session;
        session.model = batch.model.clone().or(session.model);
        cx.db.run(
            "UPDATE sessions SET model = ?, started = ?, last_active = ?, stored = ?, asked = ?, category = ?, ending = ?, closed = ? WHERE key = ?",
            (&session.model, session.started, session.last_active, cx.now(), &session.asked, session.category, session.ending, session.closed, session.key),
        )?;
        Ok(session)
    })
}

impl Recorder<'_> {
    fn event(&mut self, Event { at, what }: &Event) -> Result<()> {
        let at = *at;
        let ending = match what {
            What::Prompt(text) => self.prompt(at, text).map(|()| Some(Ending::Interrupted))?,
            What::Call(attempt, finish) => {
                self.start(at, attempt)?;
                finish.as_ref().map_or(Ok(Some(Ending::Interrupted)), |finish| self.finish(at, &attempt.id, finish))?
            }
            What::Result(id, finish) => self.finish(at, id, finish)?,
            What::SkillUsed(skill) => self.turn(at, TurnKind::Skill, skill).map(|()| None)?,
            What::Answered => Some(self.ending_after_an_answer()?),
            What::Interrupted => self.turn(at, TurnKind::Interrupt, "").map(|()| Some(Ending::Interrupted))?,
            What::ApiError(text) => self.turn(at, TurnKind::ApiError, text).map(|()| Some(Ending::Failed))?,
            What::OutOfBudget => self.turn(at, TurnKind::OutOfBudget, "").map(|()| Some(Ending::Interrupted))?,
            What::Compacted => {
                // A transcript's compaction is long past, and what was shown since is still in the context.
                if self.live {
                    showings::forget_context(self.cx.db, &self.session)?;
                }
                self.turn(at, TurnKind::Compaction, "").map(|()| None)?
            }
            What::Closed => {
                self.session.closed = true;
                None
            }
        };
        let session = &mut self.session;
        session.started = session.started.min(at);
        if let Some(ending) = ending.filter(|_| at >= session.last_active) {
            (session.last_active, session.ending, session.closed) = (at, ending, false);
        }
        Ok(())
    }

    fn prompt(&mut self, at: Instant, text: &str) -> Result<()> {
        let first = self.session.asked.as_deref().is_none_or(|asked| asked == text);
        if first {
            (self.session.asked, self.session.category) = (Some(text.to_owned()), classify::category_of(text));
        }
        self.turn(
            at,
            if !first && classify::is_correction(text) { TurnKind::Correction } else { TurnKind::Prompt },
            text,
        )
    }

    /// Turns have no ids, so a transcript's turn takes the place of one that a hook saw with the same text.
    fn turn(&self, at: Instant, kind: TurnKind, text: &str) -> Result<()> {
        let (db, session) = (self.cx.db, self.session.key);
        let twin = "SELECT count(*) FROM turns WHERE session = ? AND kind = ? AND text = ? AND NOT live AND abs(unixepoch(at) - unixepoch(?)) < 30";
        if self.live && db.count(twin, (session, kind, text, at))? > 0 {
            return Ok(());
        }
        let added =
            db.run("INSERT OR IGNORE INTO turns VALUES (?, ?, ?, ?, ?)", (session, at, kind, text, self.live))?;
        if added > 0 && !self.live {
            let sql = "DELETE FROM turns WHERE session = ?1 AND kind = ?2 AND text = ?3 AND live
                       AND at = (SELECT min(at) FROM turns WHERE session = ?1 AND kind = ?2 AND text = ?3 AND live)";
            db.run(sql, (session, kind, text))?;
        }
        Ok(())
    }

    fn start(&mut self, at: Instant, attempt: &Attempt) -> Result<()> {
        let (db, session) = (self.cx.db, self.session.key);
        // Some providers number calls afresh in each response, so the id alone does not tell. A forked session repeats its parent's calls.
        let same =
            "id = ?1 AND tool = ?2 AND target = ?3 AND (session = ?4 OR (at = ?5 AND workspace = ?6 AND NOT ?7))";
        if let Some(known) = ToolCall::select(
            db,
            same,
            (&attempt.id, &attempt.tool, &attempt.target, session, at, self.cx.ws.id, self.live),
        )?
        .pop()
        {
            return db
                .run("UPDATE calls SET round = coalesce(round, ?) WHERE key = ?", (&attempt.round, known.key))
                .map(drop);
        }
        let sql = "INSERT INTO calls (session, workspace, id, at, round, tool, target, input) VALUES (?, ?, ?, ?, ?, ?, ?, ?)";
        db.run(
            sql,
            (
                session,
                self.cx.ws.id,
                &attempt.id,
                at,
                &attempt.round,
                &attempt.tool,
                &attempt.target,
                Json(&attempt.input),
            ),
        )?;
        self.totals.tool_calls += u32::from(self.session.host.is_some());
        match attempt.skill(self.session.host != Some(Host::ClaudeCode)) {
            Some(skill) => self.turn(at, TurnKind::Skill, &skill),
            None => Ok(()),
        }
    }

    fn finish(&mut self, at: Instant, id: &str, finish: &Finish) -> Result<Option<Ending>> {
        let db = self.cx.db;
        let Some(mut call) =
            ToolCall::select(db, "id = ? AND session = ? AND outcome IS NULL ORDER BY key", (id, self.session.key))?
                .pop()
        else {
            return Ok(None);
        };
        let elapsed = u32::try_from((at - call.at).num_milliseconds()).ok().filter(|ms| *ms > 0);
        call.outcome = Some(finish.outcome);
        call.pattern = finish.patterns.first().cloned().filter(|_| call.kind() != ToolKind::Ours);
        db.run(
            "UPDATE calls SET outcome = ?, duration_ms = ?, output_hash = ?, error = ?, pattern = ? WHERE key = ?",
            (
                finish.outcome,
                finish.duration_ms.or(elapsed),
                &finish.output_hash,
                &finish.error,
                &call.pattern,
                call.key,
            ),
        )?;
        showings::judge(db, &call)?;
        let fixed =
            if call.worked() { fixes::pair_with_failures(db, &call)? } else { Vec::from_iter(call.pattern.clone()) };
        self.totals.patterns.extend(fixed.into_iter().map(|pattern| (self.cx.ws.id, pattern)));
        if let (Outcome::Refused, Some(reason)) = (finish.outcome, &finish.error) {
            self.turn(at, TurnKind::Correction, reason)?;
        }
        self.count(finish.outcome);
        Ok(Some(if call.failed() && call.pattern.is_some() { Ending::Failed } else { Ending::Interrupted }))
    }

    fn count(&mut self, outcome: Outcome) {
        let totals = &mut *self.totals;
        match outcome {
            Outcome::Ok => return,
            _ if self.session.host.is_none() => return totals.log_errors += 1,
            Outcome::Failed => totals.failures += 1,
            Outcome::Refused => totals.refusals += 1,
            Outcome::Cancelled => totals.cancelled += 1,
        }
        totals.flagged_errors += 1;
    }

    /// An agent that answers right after a failed call has given up.
    fn ending_after_an_answer(&self) -> Result<Ending> {
        let condition = "session = ?1 AND at >= coalesce((SELECT max(at) FROM turns WHERE session = ?1 AND kind IN ('prompt', 'correction')), '') ORDER BY at DESC, key DESC LIMIT 1";
        let last = ToolCall::select(self.cx.db, condition, [self.session.key])?.pop();
        Ok(if last.is_some_and(|call| call.pattern.is_some()) { Ending::Failed } else { Ending::Completed })
    }
}
