//! Runs the learner over the stored calls, and keeps what it derives. `evolve_learn` does the thinking.

pub mod advice;
mod derive;
pub mod entries;
pub mod episodes;
mod replay;
mod shelf;
mod sightings;
pub mod team;

use anyhow::Result;
use evolve_learn::{Book, Call, Fault, Lesson, News, Outcome, Trail, Verdict, terms};
use evolve_store::Cx;
use evolve_store::database::{Json, Sql};
use evolve_store::ids::{CallKey, SessionKey};
use evolve_store::memory::language;

pub use derive::{catch_up_if_quick, is_outdated, mark_outdated, mark_stale};
pub use replay::{each_call, repeats};
pub use shelf::{Card, expire, forget_sessions};

use super::facts::Facts;
use super::{Attempt, Finish, Session, ToolCall};

/// What a hook may have to say about the call that it has just recorded.
#[derive(Debug, Clone, Default)]
pub struct Reaction {
    pub call: CallKey,
    pub fault: Option<Fault>,
    /// The key of the workspace's lesson for its failure.
    pub answer: Option<String>,
    pub sign: Option<String>,
    /// How often this very call has failed in a row.
    pub streak: u32,
    /// A failure that the agent has got past, and that we would ask about.
    pub riddle: Option<Lesson>,
    /// The keys of the lessons that may have earned an entry.
    pub confirmed: Vec<String>,
    pub cues: Vec<String>,
}

impl Reaction {
    /// For a call that could not be stored yet. What someone logged for its error can still be told.
    pub fn unrecorded(attempt: &Attempt, finish: &Finish) -> Self {
        let call = Call::new(
            &attempt.tool,
            &attempt.target,
            &attempt.input,
            finish.report,
            finish.output.as_deref().unwrap_or_default(),
        );
        let verdict = Verdict::of(&call);
        let sign = Trail::default().follow(&call, &verdict).sign;
        Self { fault: verdict.fault, answer: sign.clone(), sign, ..Self::default() }
    }
}

/// Learns from one call as it happens. Only the lessons that it concerns are read.
pub(super) fn follow(cx: Cx, session: &Session, facts: &Facts, verdict: &Verdict) -> Result<(Reaction, News)> {
    let (call, agent) = (facts.view(session), facts.agent.as_deref().unwrap_or_default());
    derive::note_version(cx)?;
    let stored =
        cx.db.value::<String>("SELECT state FROM trails WHERE session = ? AND agent = ?", (session.key, agent))?;
    // Another version's trail is not worth a fault: it holds only the last few calls.
    let before: Trail = stored.and_then(|state| serde_json::from_str(&state).ok()).unwrap_or_default();
    let mut trail = before.clone();
    if verdict.fault.is_some() {
        let sql = "SELECT text FROM turns WHERE session = ? AND kind = 'skill' ORDER BY at DESC LIMIT 1";
        cx.db.value::<String>(sql, [session.key])?.iter().for_each(|skill| trail.use_skill(skill));
    }
    let news = trail.follow(&call, verdict);
    if trail != before {
        save_trail(cx, session.key, agent, &trail)?;
    }
    let (own, elsewhere) = shelf::concerned(cx, &Book::concerned(&call, verdict, &news))?;
    let mut book = Book::new(own);
    book.take(&call, verdict, &news);
    let riddle = book.riddle(&news);
    book.changed().try_for_each(|lesson| shelf::save(cx, lesson))?;
    if verdict.outcome == Outcome::Worked {
        spare(cx, &call, &elsewhere)?;
    }
    let is_confirmed = |lesson: &&Lesson| {
        !news.episodes.is_empty() && lesson.read().is_some_and(|reading| entries::earns_one(&reading))
    };
    let reaction = Reaction {
        call: CallKey(facts.mark.call),
        fault: verdict.fault.clone(),
        answer: news.sign.as_ref().and_then(|sign| book.answer(sign, call.machine)).map(|lesson| lesson.key.clone()),
        sign: news.sign.clone(),
        streak: news.streak,
        riddle,
        confirmed: book.changed().filter(is_confirmed).map(|lesson| lesson.key.clone()).collect(),
        cues: terms::cued_by_call(&call),
    };
    Ok((reaction, news))
}

fn save_trail(cx: Cx, session: SessionKey, agent: &str, trail: &Trail) -> Result<()> {
    let sql = "INSERT INTO trails SELECT key, ?2, ?3 FROM sessions WHERE key = ?1 ON CONFLICT DO UPDATE SET state = excluded.state";
    cx.db.run(sql, (session, agent, Json(trail))).map(drop)
}

/// A program that one project lacks may be there in another.
fn spare(cx: Cx, call: &Call, lessons: &[(i64, Lesson)]) -> Result<()> {
    for (id, lesson) in lessons {
        if lesson.read().is_some_and(|reading| reading.is_steady && reading.trigger().is_met_by(call)) {
            cx.db.run("INSERT OR IGNORE INTO spared VALUES (?, ?)", (id, cx.ws.id))?;
        }
    }
    Ok(())
}

/// Brings lessons, their entries and the sightings of logged entries up to date. Returns the entries that it wrote.
pub fn catch_up(cx: Cx) -> Result<Vec<String>> {
    derive::catch_up(cx)?;
    // A workspace whose folder was deleted is not brought back by an entry.
    let written =
        if cx.ws.files == cx.ws.root && !cx.ws.root.is_dir() { Vec::new() } else { entries::keep_in_step(cx)? };
    sightings::note(cx).map(|()| written)
}

pub fn mark_all_stale(cx: Cx) -> Result<()> {
    mark_stale(cx, evolve_base::clock::Time::UNIX_EPOCH + chrono::TimeDelta::days(1))
}

/// Derives every outcome and lesson from the stored calls again, and writes no file.
pub fn derive_again(cx: Cx) -> Result<()> {
    mark_all_stale(cx)?;
    if is_outdated(cx)? { Ok(()) } else { derive::catch_up(cx) }
}

/// The lesson for a failed call's error.
pub fn remedy_for(cx: Cx, call: &ToolCall) -> Result<Option<String>> {
    let audience = advice::Audience { host: None, private: false, lang: language(cx)? };
    let advice = advice::for_pattern(cx, call.pattern.as_ref(), audience)?;
    Ok(advice.map(|advice| advice.text().to_owned()))
}
