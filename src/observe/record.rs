//! Stores events. What a hook saw and a transcript shows again counts once.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use anyhow::Result;
use chrono::TimeDelta;
use evolve_base::clock::Time;
use evolve_learn::{News, Verdict};
use evolve_store::database::{Json, Sql};
use evolve_store::ids::{CallKey, SessionKey, WorkspaceId};
use evolve_store::workspace::Workspace;
use evolve_store::{Cx, Store};
use serde::Serialize;

use super::facts::Facts;
use super::learning::{self, Reaction};
use super::sayings::{self, Saying};
use super::showings::Context;
use super::{Attempt, Ending, Event, Finish, Host, Outcome, Report, Session, ToolKind, TurnKind, What, classify};

/// An id this long is the same only for the same call. Some providers number calls afresh in each response.
const UNIQUE_ID: usize = 20;
/// Two hooks for one call run together.
const TWIN_HOOK_MS: i64 = 1_000;
/// How long after its start in a transcript a hook may have seen a call end, if the transcript does not say.
const HOOK_DELAY: TimeDelta = TimeDelta::minutes(11);

/// What was new.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Totals {
    pub sessions: u32,
    pub tool_calls: u32,
    pub flagged_errors: u32,
    pub failures: u32,
    /// Those of the failures that had exit code 0.
    pub hidden_failures: u32,
    pub refusals: u32,
    pub cancelled: u32,
    /// Error lines of plain log files.
    pub log_errors: u32,
    /// Lines that are not JSON.
    pub skipped_lines: u32,
    /// The entries that were written from what was read.
    pub entries: Vec<String>,
    pub problems: Vec<String>,
    /// The files in which no line is JSON, each with the cause.
    pub warnings: Vec<String>,
    /// The same for those that hold only other records, as some of a host's own do.
    #[serde(skip)]
    pub without_messages: Vec<String>,
    /// The workspace and key of each session that got events, with the time before which nothing in it changed.
    #[serde(skip)]
    pub touched: BTreeMap<(WorkspaceId, SessionKey), Time>,
    /// What the learner made of the last call that a hook brought.
    #[serde(skip)]
    pub reaction: Option<Reaction>,
    /// What may state a rule in the last message that a hook brought.
    #[serde(skip)]
    pub said: Vec<Saying>,
}

impl Totals {
    pub fn add(&mut self, more: Self) {
        self.sessions += more.sessions;
        self.tool_calls += more.tool_calls;
        self.flagged_errors += more.flagged_errors;
        self.failures += more.failures;
        self.hidden_failures += more.hidden_failures;
        self.refusals += more.refusals;
        self.cancelled += more.cancelled;
        self.log_errors += more.log_errors;
        self.skipped_lines += more.skipped_lines;
        self.entries.extend(more.entries);
        self.problems.extend(more.problems);
        more.touched.into_iter().for_each(|(session, since)| self.touch(session, since));
    }

    /// The sessions that got events may have gone to another workspace since.
    pub fn follow_merges(&mut self, store: &Store) -> Result<()> {
        let (db, mut now) = (store.connect()?, BTreeMap::new());
        for ((workspace, session), since) in std::mem::take(&mut self.touched) {
            if let Entry::Vacant(unknown) = now.entry(workspace) {
                unknown.insert(Workspace::by_id(store, &db, workspace)?.id);
            }
            self.touch((now[&workspace], session), since);
        }
        Ok(())
    }

    fn touch(&mut self, session: (WorkspaceId, SessionKey), since: Time) {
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
    /// Where the session is, or began.
    pub folder: Option<String>,
    /// The subagent that a hook's event is of.
    #[serde(default)]
    pub agent: Option<String>,
    /// A hook has seen that others than the owner write in it.
    #[serde(default)]
    pub in_group: bool,
    /// Set if it came from another machine, which may send it again.
    #[serde(default)]
    pub delivery: Option<String>,
    pub events: Vec<Event>,
}

struct Recorder<'a> {
    cx: Cx<'a>,
    session: Session,
    live: bool,
    context: Context<'a>,
    /// A lesson waits to hear how the next attempt went.
    awaited: bool,
    /// The earliest call from history that the learner has not seen.
    unlearned: Option<Time>,
    totals: &'a mut Totals,
}

pub fn record(cx: Cx, batch: &Batch, totals: &mut Totals) -> Result<()> {
    cx.db.atomically(|| {
        let Some(events) = super::erased::kept_out(cx, &batch.session, &batch.events)? else { return Ok(()) };
        let known = Session::find(cx, batch.host, &batch.session)?;
        totals.sessions += u32::from(known.is_none() && batch.host.is_some());
        let started = events.first().map_or(cx.now(), |event| event.at);
        let mut session = known.map_or_else(|| Session::open(cx, batch.host, &batch.session, started), Ok)?;
        if let Some(id) = batch.delivery.as_ref().filter(|_| !events.is_empty())
            && cx.db.run("INSERT OR IGNORE INTO deliveries VALUES (?, ?, ?)", (session.key, id, cx.now().timestamp()))? == 0
        {
            return Ok(());
        }
        session.folder = session.folder.or_else(|| batch.folder.clone());
        // A transcript also replaces turns and ends calls from before its new events.
        let since = if batch.live { started } else { Time::UNIX_EPOCH };
        totals.touch((cx.ws.id, session.key), since);
        let context = Context::of(session.key, batch.agent.as_deref());
        let awaited = batch.live && context.awaits_an_attempt(cx.db)?;
        let mut recorder = Recorder { cx, session, live: batch.live, context, awaited, unlearned: None, totals };
        recorder.events(&events)?;
        recorder.unlearned.iter().try_for_each(|since| learning::mark_stale(cx, *since))?;
        let mut session = recorder.session;
        session.model = batch.model.clone().filter(|_| batch.agent.is_none()).or(session.model);
        cx.db.run(
            "UPDATE sessions SET model = ?, started = ?, last_active = ?, stored = ?, asked = ?, category = ?, ending = ?, closed = ?, folder = ?,
                 in_group = in_group OR ? WHERE key = ?",
            (&session.model, session.started, session.last_active, cx.now(), &session.asked, session.category, session.ending, session.closed, &session.folder, batch.in_group, session.key),
        )?;
        Ok(())
    })
}

/// Gives the stored calls what their history shows and they lack, and adds nothing else.
pub fn refill(cx: Cx, batch: &Batch) -> Result<()> {
    let Some(mut session) = Session::find(cx, batch.host, &batch.session)? else { return Ok(()) };
    session.folder = batch.folder.clone().or(session.folder);
    cx.db.run("UPDATE sessions SET folder = ? WHERE key = ?", (&session.folder, session.key))?;
    let mut recorder = Recorder {
        cx,
        context: Context::of(session.key, None),
        session,
        live: false,
        awaited: false,
        unlearned: None,
        totals: &mut Totals::default(),
    };
    for event in super::erased::kept_out(cx, &batch.session, &batch.events)?.iter().flat_map(|events| events.iter()) {
        // An id that several calls share does not say which of them is meant.
        let only = |id: &str| {
            let mut found = Facts::select(cx.db, "session = ? AND id = ? LIMIT 2", (recorder.session.key, id))?;
            anyhow::Ok(found.pop().filter(|_| found.is_empty()))
        };
        match &event.what {
            What::Call(attempt, _) => {
                only(&attempt.id)?.map_or(Ok(()), |known| known.restate(cx.db, &recorder.session, attempt))?
            }
            What::Result(id, finish) => {
                if let Some(mut known) =
                    only(id)?.filter(|known| known.job.is_none() || known.report == Some(Report::Running))
                {
                    known.end(None, finish);
                    let verdict = known.judge(&recorder.session);
                    known.save_end(cx.db, &verdict)?;
                    recorder.end_polled_job(&known, finish)?;
                }
            }
            What::JobEnded(job, finish) => recorder.end_job(job, finish)?,
            What::Typed(sentences) => recorder.typed(event.at, sentences, false)?,
            _ => {}
        }
    }
    Ok(())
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
            What::Typed(sentences) => self.typed(at, sentences, self.live).map(|()| None)?,
            What::Call(attempt, finish) => self.call(at, attempt, finish.as_ref().map(|finish| (at, finish)))?,
            What::Result(id, finish) => self.finish(at, id, finish)?,
            What::JobEnded(job, finish) => self.end_job(job, finish).map(|()| None)?,
            What::SkillUsed(skill) => self.turn(at, TurnKind::Skill, skill).map(|()| None)?,
            What::Answered => Some(self.ending_after_an_answer()?),
            What::Interrupted => self.turn(at, TurnKind::Interrupt, "").map(|()| Some(Ending::Interrupted))?,
            What::ApiError(text) => self.turn(at, TurnKind::ApiError, text).map(|()| Some(Ending::Failed))?,
            What::OutOfBudget => self.turn(at, TurnKind::OutOfBudget, "").map(|()| Some(Ending::Interrupted))?,
            What::Compacted => {
                // A transcript's compaction is long past, and what was shown since is still in the context.
                if self.live {
                    self.context.empty(self.cx.db)?;
                }
                self.turn(at, TurnKind::Compaction, "").map(|()| None)?
            }
            What::Reset => {
                self.session.closed = true;
                self.context.empty(self.cx.db).map(|()| None)?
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
    fn advance(&mut self, at: Time, ending: Option<Ending>) {
        let session = &mut self.session;
        session.started = session.started.min(at);
        if let Some(ending) = ending.filter(|_| at >= session.last_active) {
            (session.last_active, session.ending, session.closed) = (at, ending, false);
        }
    }

    fn prompt(&mut self, at: Time, text: &str) -> Result<()> {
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

    fn typed(&mut self, at: Time, sentences: &[String], is_hooked: bool) -> Result<()> {
        if !is_hooked {
            return sayings::record_read(self.cx, self.session.key, at, sentences);
        }
        self.totals.said = sayings::record_hooked(self.cx, self.session.key, at, sentences)?;
        Ok(())
    }

    /// Turns have no ids, so a transcript's turn takes the place of one that a hook saw with the same text.
    fn turn(&self, at: Time, kind: TurnKind, text: &str) -> Result<()> {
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
    fn call(&mut self, at: Time, attempt: &Attempt, result: Option<(Time, &Finish)>) -> Result<Option<Ending>> {
        let db = self.cx.db;
        if let Some(known) = self.key_if_known(at, attempt, result.map(|(end, _)| end))? {
            db.run(
                "UPDATE calls SET round = ?1 WHERE key = ?2 AND round IS NULL AND ?1 IS NOT NULL",
                (&attempt.round, known),
            )?;
            self.note_source(known, at, attempt)?;
            return result.map_or(Ok(Some(Ending::Interrupted)), |(end, finish)| self.finish(end, &attempt.id, finish));
        }
        let mut call = Facts::started(&self.session, at, attempt);
        self.totals.tool_calls += u32::from(self.session.host.is_some());
        let Some((end, finish)) = result else {
            return self
                .note_source(call.insert(self.cx, attempt, None)?, at, attempt)
                .map(|()| Some(Ending::Interrupted));
        };
        call.end(Some(end), finish);
        let verdict = call.judge(&self.session);
        let key = call.insert(self.cx, attempt, Some(&verdict))?;
        call.mark.call = key.0;
        self.note_source(key, at, attempt)?;
        self.follow_up(end, &call, finish, &verdict)
    }

    fn source(&self) -> &'static str {
        if self.live { "hooked" } else { "logged" }
    }

    /// Calls that share a short id are told apart by when each source showed them.
    fn note_source(&self, call: CallKey, at: Time, attempt: &Attempt) -> Result<()> {
        if attempt.id.len() >= UNIQUE_ID {
            return Ok(());
        }
        let sql = format!("UPDATE calls SET {} = ? WHERE key = ?", self.source());
        self.cx.db.run(&sql, (at.timestamp_millis(), call)).map(drop)
    }

    /// `end` is when its result came, if that is known.
    fn key_if_known(&self, at: Time, attempt: &Attempt, end: Option<Time>) -> Result<Option<CallKey>> {
        let (db, Attempt { id, tool, target, .. }) = (self.cx.db, attempt);
        // A rule may have rewritten the call between the transcript and the hook.
        let is_unique = id.len() >= UNIQUE_ID;
        let known = match is_unique {
            true => db.value(
                "SELECT key FROM calls WHERE session = ? AND id = ? AND tool = ?",
                (self.session.key, id, tool),
            )?,
            false => {
                // It is one that this source showed at this very time, or else the first that it has not shown yet.
                let own = format!(
                    "SELECT key FROM calls WHERE session = ?1 AND id = ?2 AND tool = ?3 AND target = ?4
                     AND (abs({source} - ?5) <= ?6 AND input = ?7 OR {source} IS NULL AND (at >= ?8 OR report IS NULL))
                     ORDER BY {source} IS NULL, key LIMIT 1",
                    source = self.source()
                );
                let (slack, since) = if self.live { (TWIN_HOOK_MS, at - HOOK_DELAY) } else { (0, Time::UNIX_EPOCH) };
                db.value(
                    &own,
                    (self.session.key, id, tool, target, at.timestamp_millis(), slack, Json(&attempt.input), since),
                )?
            }
        };
        if known.is_some() || self.live {
            return Ok(known);
        }
        // A forked session repeats its parent's calls, and a hook saw each of those only when it ended.
        let latest = if is_unique { end.map_or(at + HOOK_DELAY, |end| end + TimeDelta::seconds(10)) } else { at };
        let parents = "SELECT key FROM calls WHERE workspace = ? AND at BETWEEN ? AND ? AND id = ? AND tool = ? AND (? OR target = ?)";
        db.value(parents, (self.cx.ws.id, at, latest, id, tool, is_unique, target))
    }

    fn finish(&mut self, at: Time, id: &str, finish: &Finish) -> Result<Option<Ending>> {
        let open =
            "session = ? AND id = ? AND (report IS NULL OR report = 'no_status' AND ?) ORDER BY key DESC LIMIT 1";
        let knows_more = !self.live && finish.report != Report::NoStatus;
        let Some(mut call) = Facts::select(self.cx.db, open, (self.session.key, id, knows_more))?.pop() else {
            return Ok(None);
        };
        call.end(Some(at), finish);
        let verdict = call.judge(&self.session);
        call.save_end(self.cx.db, &verdict)?;
        self.follow_up(at, &call, finish, &verdict)
    }

    /// The later result of a command in the background belongs to the call that started it.
    fn end_job(&mut self, job: &str, finish: &Finish) -> Result<()> {
        let started = "session = ? AND job = ? ORDER BY key DESC LIMIT 1";
        let Some(mut call) = Facts::select(self.cx.db, started, (self.session.key, job))?.pop() else { return Ok(()) };
        let was_running = call.report == Some(Report::Running);
        // A notice of its end may come before its output is fetched.
        let lacks_output = call.report == Some(Report::Unseen)
            || (call.report == Some(Report::Error) && call.output.lines().count() <= 1);
        let brings_it = lacks_output && finish.output_hash.is_some() && finish.output != Some(call.output.clone());
        if !was_running && !brings_it {
            return Ok(());
        }
        call.end(None, finish);
        let verdict = call.judge(&self.session);
        call.save_end(self.cx.db, &verdict)?;
        if was_running {
            self.count(finish.report, verdict.outcome);
        }
        // Its remedy may be among the calls that were made while it ran.
        if self.live && verdict.fault.is_some() {
            self.unlearned = self.unlearned.into_iter().chain([call.mark.at]).min();
        }
        self.learn(&call, &verdict)
    }

    /// Returns whether `poll` was a look at a command in the background that had ended.
    fn end_polled_job(&mut self, poll: &Facts, finish: &Finish) -> Result<bool> {
        let job =
            ["task_id", "bash_id", "sessionId", "session_id"].iter().find_map(|key| poll.input.get(*key)?.as_str());
        match job.zip(finish.ends.as_deref()).filter(|_| ToolKind::of(&poll.tool) == ToolKind::Chore) {
            Some((job, end)) => self.end_job(job, end).map(|()| true),
            None => Ok(false),
        }
    }

    /// What a call's result means for lessons, skills and the session.
    fn follow_up(&mut self, at: Time, call: &Facts, finish: &Finish, verdict: &Verdict) -> Result<Option<Ending>> {
        if !self.end_polled_job(call, finish)? {
            self.learn(call, verdict)?;
        }
        let loads_skills = self.session.host.is_none_or(|host| host.can().load_a_skill_by_reading)
            || ToolKind::of(&call.tool) != ToolKind::Read;
        if let Some(skill) =
            call.view(&self.session).skill().filter(|_| loads_skills && verdict.outcome == Outcome::Worked)
        {
            self.turn(call.mark.at, TurnKind::Skill, skill)?;
        }
        if let (Report::Refused, Some(reason)) = (finish.report, &finish.output) {
            self.turn(at, TurnKind::Correction, reason)?;
            // Another server's tool can word its error like a refusal.
            self.typed(at, &finish.typed, self.live && ToolKind::of(&call.tool) != ToolKind::Other)?;
        }
        self.count(finish.report, verdict.outcome);
        let is_named = verdict.fault.as_ref().is_some_and(|fault| !fault.patterns.is_empty());
        Ok(Some(if is_named { Ending::Failed } else { Ending::Interrupted }))
    }

    /// History is not read in the order of time, so it is learned from afterwards.
    fn learn(&mut self, call: &Facts, verdict: &Verdict) -> Result<()> {
        if !self.live {
            let is_an_agents = self.session.host.is_some();
            self.unlearned = self.unlearned.into_iter().chain(is_an_agents.then_some(call.mark.at)).min();
            return Ok(());
        }
        let (reaction, news): (Reaction, News) = learning::follow(self.cx, &self.session, call, verdict)?;
        self.totals.reaction = Some(reaction);
        if self.awaited { self.context.judge(self.cx.db, CallKey(call.mark.call), &news) } else { Ok(()) }
    }

    fn count(&mut self, report: Report, outcome: Outcome) {
        let totals = &mut *self.totals;
        if self.session.host.is_none() {
            return totals.log_errors += 1;
        }
        totals.flagged_errors += u32::from(matches!(report, Report::Error | Report::Refused | Report::Cancelled));
        totals.failures += u32::from(matches!(outcome, Outcome::Failed | Outcome::Hidden));
        totals.hidden_failures += u32::from(outcome == Outcome::Hidden);
        totals.refusals += u32::from(outcome == Outcome::Refused);
        totals.cancelled += u32::from(outcome == Outcome::Cancelled);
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
