//! Stores events. What a hook saw and a transcript shows again counts once.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use serde::Serialize;

use super::{
    Attempt, Ending, Event, Finish, Host, Outcome, Session, ToolCall, TurnKind, What, classify, fixes, showings,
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
    /// The workspace and key of each session that got events, with the time before which nothing in it changed.
    #[serde(skip)]
    pub touched: BTreeMap<(i64, i64), Instant>,
    /// The workspace and fingerprint of each failure that was seen or fixed.
    #[serde(skip)]
    pub patterns: BTreeSet<(i64, String)>,
}

impl Totals {
    pub fn add(&mut self, more: Self) {
        self.sessions += more.sessions;
        self.tool_calls += more.tool_calls;
        self.flagged_errors += more.flagged_errors;
        self.failures += more.failures;
        self.refusals += more.refusals;
        self.cancelled += more.cancelled;
        self.log_errors += more.log_errors;
        self.skipped_lines += more.skipped_lines;
        self.entries.extend(more.entries);
        self.problems.extend(more.problems);
        self.patterns.extend(more.patterns);
        more.touched.into_iter().for_each(|(session, since)| self.touch(session, since));
    }

    fn touch(&mut self, session: (i64, i64), since: Instant) {
        self.touched.entry(session).and_modify(|earliest| *earliest = since.min(*earliest)).or_insert(since);
    }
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
    /// A lesson waits to hear how the next attempt went.
    awaited: bool,
    totals: &'a mut Totals,
}

pub fn record(cx: Cx, batch: &Batch, totals: &mut Totals) -> Result<Session> {
    cx.db.atomically(|| {
        let known = Session::find(cx, batch.host, &batch.session)?;
        totals.sessions += u32::from(known.is_none() && batch.host.is_some());
        let started = batch.events.first().map_or(cx.now(), |event| event.at);
        let session = known.map_or_else(|| Session::open(cx, batch.host, &batch.session, started), Ok)?;
        // A transcript also replaces turns and ends calls from before its new events.
        let since = if batch.live { started } else { Instant::UNIX_EPOCH };
        totals.touch((cx.ws.id, session.key), since);
        let awaited = showings::any_awaiting(cx.db, &session)?;
        let mut recorder = Recorder { cx, session, live: batch.live, awaited, totals };
        recorder.events(&batch.events)?;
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
    fn events(&mut self, mut events: &[Event]) -> Result<()> {
        loop {
            events = match events {
                // Most results come right after their call, and then one write stores both.
                [
                    Event { at, what: What::Call(attempt, None) },
                    Event { at: end, what: What::Result(id, finish) },
                    rest @ ..,
                ] if *id == attempt.id => {
                    self.advance(*at, Some(Ending::Interrupted));
                    let ending = self.call(*at, attempt, Some((*end, finish)))?;
                    self.advance(*end, ending);
                    rest
                }
                [event, rest @ ..] => self.event(event).map(|()| rest)?,
                [] => return Ok(()),
            };
        }
    }

    fn event(&mut self, Event { at, what }: &Event) -> Result<()> {
        let at = *at;
        let ending = match what {
            What::Prompt(text) => self.prompt(at, text).map(|()| Some(Ending::Interrupted))?,
            What::Call(attempt, finish) => self.call(at, attempt, finish.as_ref().map(|finish| (at, finish)))?,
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
        self.advance(at, ending);
        Ok(())
    }

    /// `ending` is how the session would count if nothing more came.
    fn advance(&mut self, at: Instant, ending: Option<Ending>) {
        let session = &mut self.session;
        session.started = session.started.min(at);
        if let Some(ending) = ending.filter(|_| at >= session.last_active) {
            (session.last_active, session.ending, session.closed) = (at, ending, false);
        }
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
                       AND at = (SELECT min(at) FROM turns INDEXED BY turns_live WHERE session = ?1 AND kind = ?2 AND text = ?3 AND live)";
            db.run(sql, (session, kind, text))?;
        }
        Ok(())
    }

    /// Stores a call, with its result and the time of that if they are known.
    fn call(&mut self, at: Instant, attempt: &Attempt, result: Option<(Instant, &Finish)>) -> Result<Option<Ending>> {
        let (db, session, workspace) = (self.cx.db, self.session.key, self.cx.ws.id);
        if let Some(known) = self.key_if_known(at, attempt)? {
            db.run(
                "UPDATE calls SET round = ?1 WHERE key = ?2 AND round IS NULL AND ?1 IS NOT NULL",
                (&attempt.round, known),
            )?;
            return result.map_or(Ok(Some(Ending::Interrupted)), |(end, finish)| self.finish(end, &attempt.id, finish));
        }
        let mut call = ToolCall::started(session, at, attempt);
        if let Some((end, finish)) = result {
            call.end(end, finish);
        }
        db.run(
            "INSERT INTO calls (session, workspace, id, at, round, tool, target, input, outcome, duration_ms, output_hash, error, pattern, teaches)
             VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            (
                session, workspace, &attempt.id, at, &attempt.round, &call.tool, &call.target, Json(&call.input),
                call.outcome, call.duration_ms, &call.output_hash, &call.error, &call.pattern, call.can_teach(),
            ),
        )?;
        call.key = db.last_insert_rowid();
        self.totals.tool_calls += u32::from(self.session.host.is_some());
        if let Some(skill) = attempt.skill(self.session.host != Some(Host::ClaudeCode)) {
            self.turn(at, TurnKind::Skill, &skill)?;
        }
        result.map_or(Ok(Some(Ending::Interrupted)), |(end, finish)| self.follow_up(end, &call, finish))
    }

    /// Some providers number calls afresh in each response, so the id alone does not tell.
    fn key_if_known(&self, at: Instant, Attempt { id, tool, target, .. }: &Attempt) -> Result<Option<i64>> {
        let (db, session) = (self.cx.db, self.session.key);
        let own = "SELECT key FROM calls WHERE session = ? AND id = ? AND tool = ? AND target = ?";
        let known = db.value(own, (session, id, tool, target))?;
        if known.is_some() || self.live {
            return Ok(known);
        }
        // A forked session repeats its parent's calls.
        let parents = "SELECT key FROM calls WHERE workspace = ? AND at = ? AND id = ? AND tool = ? AND target = ?";
        db.value(parents, (self.cx.ws.id, at, id, tool, target))
    }

    fn finish(&mut self, at: Instant, id: &str, finish: &Finish) -> Result<Option<Ending>> {
        let db = self.cx.db;
        let open = "session = ? AND id = ? AND outcome IS NULL ORDER BY key DESC LIMIT 1";
        let Some(mut call) = ToolCall::select(db, open, (self.session.key, id))?.pop() else { return Ok(None) };
        call.end(at, finish);
        db.run(
            "UPDATE calls SET outcome = ?, duration_ms = ?, output_hash = ?, error = ?, pattern = ?, teaches = ? WHERE key = ?",
            (call.outcome, call.duration_ms, &call.output_hash, &call.error, &call.pattern, call.can_teach(), call.key),
        )?;
        self.follow_up(at, &call, finish)
    }

    /// What a call's result means for lessons, earlier failures and the session.
    fn follow_up(&mut self, at: Instant, call: &ToolCall, finish: &Finish) -> Result<Option<Ending>> {
        let db = self.cx.db;
        if self.awaited {
            showings::judge(db, call)?;
        }
        let fixed =
            if call.worked() { fixes::pair_with_failures(db, call)? } else { Vec::from_iter(call.pattern.clone()) };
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
        let sql = "SELECT pattern IS NOT NULL FROM calls WHERE session = ?1
                   AND at >= coalesce((SELECT max(at) FROM turns WHERE session = ?1 AND kind IN ('prompt', 'correction')), '')
                   ORDER BY at DESC, key DESC LIMIT 1";
        let last_failed = self.cx.db.value(sql, [self.session.key])?;
        Ok(if last_failed == Some(true) { Ending::Failed } else { Ending::Completed })
    }
}
