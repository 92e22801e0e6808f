//! What was put before the agent in a context, and whether a lesson helped at the next attempt.

use anyhow::Result;
use chrono::TimeDelta;
use evolve_base::clock::Time;
use evolve_base::text;
use evolve_learn::News;
use evolve_store::database::{Json, Sql};
use evolve_store::ids::{CallKey, ItemKey, SessionKey};
use evolve_store::memory::Item;
use rusqlite::Connection;

use super::ToolCall;

/// What was told this lately is not said again at its error.
const JUST_NOW: (u32, TimeDelta) = (5, TimeDelta::minutes(10));
const OWN: &str = "session = ?1 AND agent = ?2";

/// What one model has before it. A session has one for its agent, and one for each subagent.
#[derive(Debug, Clone, Copy)]
pub struct Context<'a> {
    pub session: SessionKey,
    /// Empty for the session's own.
    pub agent: &'a str,
    /// What is said now is gone when the turn ends.
    pub is_fleeting: bool,
}

#[derive(Debug, Clone, Copy)]
pub struct Showing<'a> {
    pub subject: &'a str,
    /// Empty for a step that is only noted as taken.
    pub line: &'a str,
    pub at: Time,
    /// The entry or memory behind it.
    pub item: Option<ItemKey>,
    /// An earlier call or a prompt brought it up.
    pub cued: bool,
}

impl<'a> Context<'a> {
    pub fn of(session: SessionKey, agent: Option<&'a str>) -> Self {
        Self { session, agent: agent.unwrap_or_default(), is_fleeting: false }
    }

    /// False if the agent still has the subject. Else it is noted as shown now.
    pub fn claim(self, db: &Connection, showing: Showing) -> Result<bool> {
        db.atomically(|| {
            if self.has(db, showing.subject)? {
                return Ok(false);
            }
            let noted = (self.session, self.agent, showing.subject, showing.item, showing.at, showing.cued, self.is_fleeting, trace_of(showing.line));
            // A line that is given anew at each turn counts once.
            let renewed = format!(
                "UPDATE showings SET in_context = 1, item = ?4, at = ?5, cued = ?6, fleeting = ?7, trace = ?8 WHERE {OWN} AND subject = ?3 AND fleeting"
            );
            if db.run(&renewed, noted.clone())? == 0 {
                let sql = "INSERT INTO showings (session, agent, subject, item, at, cued, fleeting, trace, since)
                           VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?5)";
                db.run(sql, noted)?;
                showing.item.iter().try_for_each(|item| Item::count_showing(db, *item))?;
            }
            Ok(true)
        })
    }

    /// Like [`Self::claim`] for the answer to a failed call, which is held back only if it was just given.
    ///
    /// Either way, the attempt after `failed_call` counts for or against it.
    pub fn claim_at_error(self, db: &Connection, showing: Showing, failed_call: Option<CallKey>) -> Result<bool> {
        let own = format!("{OWN} AND subject = ?3 AND in_context");
        db.atomically(|| {
            let is_fresh = format!(
                "SELECT at > ?4 AND (SELECT count(*) FROM (SELECT 1 FROM calls WHERE session = ?1 AND at > showings.at
                     AND coalesce(calls.agent, '') = ?2 LIMIT ?5 + 1)) <= ?5 FROM showings WHERE {own}"
            );
            let lately = (self.session, self.agent, showing.subject, showing.at - JUST_NOW.1, JUST_NOW.0);
            let is_fresh = db.value(&is_fresh, lately)? == Some(true);
            let is_news = self.claim(db, showing)? || !is_fresh;
            let sql = format!(
                "UPDATE showings SET awaiting = ?4, item = ?5, at = iif(?6, ?7, at), fleeting = iif(?6, ?8, fleeting),
                     trace = iif(?6, ?9, trace) WHERE {own}"
            );
            let (awaited, trace) = (failed_call.filter(|_| showing.item.is_some()), trace_of(showing.line));
            db.run(
                &sql,
                (
                    self.session,
                    self.agent,
                    showing.subject,
                    awaited,
                    showing.item,
                    is_news,
                    showing.at,
                    self.is_fleeting,
                    trace,
                ),
            )?;
            Ok(is_news)
        })
    }

    pub fn has(self, db: &Connection, subject: &str) -> Result<bool> {
        let sql = format!("SELECT count(*) FROM showings WHERE {OWN} AND subject = ?3 AND in_context");
        Ok(db.count(&sql, (self.session, self.agent, subject))? > 0)
    }

    /// Whether this very agent made the call.
    pub fn has_made(self, db: &Connection, call: CallKey) -> Result<bool> {
        let sql = "SELECT count(*) FROM calls WHERE key = ? AND session = ? AND coalesce(agent, '') = ?";
        Ok(db.count(sql, (call, self.session, self.agent))? > 0)
    }

    /// How many lessons cues have brought since a time.
    pub fn cued_since(self, db: &Connection, since: Time) -> Result<u32> {
        let sql = format!("SELECT count(*) FROM showings WHERE {OWN} AND cued AND in_context AND at > ?3");
        db.count(&sql, (self.session, self.agent, since))
    }

    /// After a compaction or a reset, everything may be shown again, and what was shown has no more credit or blame.
    pub fn empty(self, db: &Connection) -> Result<()> {
        self.forget(db, "true").map(drop)
    }

    pub fn end_turn(self, db: &Connection) -> Result<()> {
        self.forget(db, "fleeting").map(drop)
    }

    /// Forgets each line that none of these texts holds. Returns whether there was one.
    pub fn keep_only(self, db: &Connection, texts: &[String]) -> Result<bool> {
        // A text that came in a tool's result is still escaped as JSON.
        let lines = texts.iter().flat_map(|text| text.split('\n')).flat_map(|line| line.split("\\n- "));
        let traces: Vec<String> = lines.filter_map(|line| trace_of(text::before(line, "\\n<"))).collect();
        let sql = format!(
            "UPDATE showings SET in_context = 0, awaiting = NULL WHERE {OWN} AND in_context AND trace NOTNULL
             AND trace NOT IN (SELECT value FROM json_each(?3))"
        );
        Ok(db.run(&sql, (self.session, self.agent, Json(traces)))? > 0)
    }

    fn forget(self, db: &Connection, which: &str) -> Result<usize> {
        let sql = format!("UPDATE showings SET in_context = 0, awaiting = NULL WHERE {OWN} AND in_context AND {which}");
        db.run(&sql, (self.session, self.agent))
    }

    /// Keeps a line until the call's result can carry it.
    pub fn owe(self, db: &Connection, call: Option<&str>, line: &str) -> Result<()> {
        db.run("INSERT INTO notes_due VALUES (?, ?, ?)", (self.session, call, line)).map(drop)
    }

    pub fn take_owed(self, db: &Connection, call: Option<&str>) -> Result<Vec<String>> {
        let own = "FROM notes_due WHERE session = ? AND call IS ?";
        let owed: Vec<String> = db.column(&format!("SELECT DISTINCT text {own}"), (self.session, call))?;
        if !owed.is_empty() {
            db.run(&format!("DELETE {own}"), (self.session, call))?;
        }
        Ok(owed)
    }

    pub(super) fn awaits_an_attempt(self, db: &Connection) -> Result<bool> {
        let sql = format!("SELECT count(*) FROM showings WHERE {OWN} AND awaiting IS NOT NULL");
        Ok(db.count(&sql, (self.session, self.agent))? > 0)
    }

    /// Credits or blames each lesson that waits for the next attempt, if `call` is that attempt.
    pub(super) fn judge(self, db: &Connection, call: CallKey, news: &News) -> Result<()> {
        let Some(call) = ToolCall::select(db, "key = ?", [call])?.pop() else { return Ok(()) };
        let sql = format!("SELECT rowid, item, awaiting FROM showings WHERE {OWN} AND awaiting != ?3");
        let waiting: Vec<(i64, ItemKey, CallKey)> =
            db.rows(&sql, (self.session, self.agent, call.key), |row| row.try_into())?;
        for (showing, item, awaiting) in waiting {
            let Some(failure) =
                ToolCall::select(db, "key = ?", [awaiting])?.pop().filter(|failure| failure.at <= call.at)
            else {
                continue;
            };
            let recurred = call.pattern.is_some() && call.pattern == failure.pattern;
            let is_past_it = news.episodes.iter().any(|episode| episode.is_past && episode.pattern == failure.pattern);
            let worked =
                call.worked() && (is_past_it || (&call.tool, &call.target) == (&failure.tool, &failure.target));
            if recurred || worked {
                Item::count_attempt(db, item, worked, recurred)?;
                db.run("UPDATE showings SET awaiting = NULL WHERE rowid = ?", [showing])?;
            }
        }
        Ok(())
    }
}

/// When each context of the workspace first got each subject.
pub(super) fn first_times(cx: evolve_store::Cx) -> Result<Vec<First>> {
    let sql = "SELECT session, agent, subject, since FROM showings
               WHERE session IN (SELECT key FROM sessions WHERE workspace = ?) AND since NOTNULL ORDER BY since";
    cx.db.rows(sql, [cx.ws.id], |row| {
        Ok(First { session: row.get(0)?, agent: row.get(1)?, subject: row.get(2)?, at: row.get(3)? })
    })
}

pub(super) struct First {
    pub session: SessionKey,
    pub agent: String,
    pub subject: String,
    pub at: Time,
}

/// Of its first letters and digits, which outlast escaping and cutting.
fn trace_of(line: &str) -> Option<String> {
    let letters: String = line.chars().filter(|c| c.is_alphanumeric()).take(80).collect();
    (!letters.is_empty()).then(|| text::key_of(&[&letters])[..12].to_owned())
}
