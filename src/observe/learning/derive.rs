//! Derives outcomes and lessons again from a time on, by playing the stored calls through the learner in order.

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use evolve_base::clock::Time;
use evolve_learn::{Book, Call, Lesson, Mark, Trail, VERSION, Verdict};
use evolve_store::Cx;
use evolve_store::database::Sql;
use evolve_store::ids::SessionKey;

use super::{save_trail, shelf};
use crate::observe::facts::Facts;
use crate::observe::{Session, habits};

const CALLS_A_TASK: usize = 100;
/// The commands that follow a failure are likely to be compared with it. Most others are never parsed.
const PARSED_AHEAD: usize = 12;
/// As many calls as a hook can go through well within its deadline.
const QUICK: u32 = 5_000;
/// An episode can last this long, so one that a late call belongs to began no earlier.
const LEAD: chrono::TimeDelta = chrono::TimeDelta::hours(2);

pub(super) fn note_version(cx: Cx) -> Result<()> {
    cx.db.run("INSERT OR IGNORE INTO learning VALUES (?, ?, NULL)", (cx.ws.id, VERSION)).map(drop)
}

/// The learner has not seen the calls from this time on, or not in their order.
pub fn mark_stale(cx: Cx, since: Time) -> Result<()> {
    let sql = "INSERT INTO learning VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET stale_since = min(coalesce(stale_since, ?3), ?3)";
    cx.db.run(sql, (cx.ws.id, VERSION, since)).map(drop)
}

pub fn mark_outdated(cx: Cx) -> Result<()> {
    cx.db.run("INSERT OR REPLACE INTO learning VALUES (?, 0, NULL)", [cx.ws.id]).map(drop)
}

/// Whether another version of the learner derived the workspace's lessons.
pub fn is_outdated(cx: Cx) -> Result<bool> {
    Ok(cx
        .db
        .value::<u32>("SELECT version FROM learning WHERE workspace = ?", [cx.ws.id])?
        .is_some_and(|version| version != VERSION))
}

/// For a hook after an upgrade. The workspace stays outdated, since the hosts' history is still to be read again.
pub fn catch_up_if_quick(cx: Cx) -> Result<()> {
    let has_none = "SELECT NOT EXISTS (SELECT 1 FROM lessons WHERE workspace = ?1)
        AND (SELECT count(*) FROM (SELECT 1 FROM calls WHERE workspace = ?1 LIMIT ?2 + 1)) <= ?2";
    if !is_outdated(cx)? || cx.db.value(has_none, (cx.ws.id, QUICK))? != Some(true) {
        return Ok(());
    }
    let Some(_only_one) = cx.store.home.try_lock(&format!("learning-{}", cx.ws.id))? else { return Ok(()) };
    derive(cx, Time::UNIX_EPOCH, || Ok(()))
}

pub(super) fn catch_up(cx: Cx) -> Result<()> {
    let stale_since = || cx.db.value::<Time>("SELECT stale_since FROM learning WHERE workspace = ?", [cx.ws.id]);
    if !is_outdated(cx)? && stale_since()?.is_none() {
        return Ok(());
    }
    let _only_one = cx.store.home.lock(&format!("learning-{}", cx.ws.id))?;
    let stale = stale_since()?;
    let Some(since) = is_outdated(cx)?.then_some(Time::UNIX_EPOCH).or(stale.map(|since| since - LEAD)) else {
        return Ok(());
    };
    let newest = || cx.db.value::<i64>("SELECT max(key) FROM calls", []);
    let seen = newest()?;
    derive(cx, since, || {
        // History that came in meanwhile leaves it stale.
        let sql = "UPDATE learning SET version = ?2, stale_since = (SELECT min(at) FROM calls WHERE key > ?3 AND +workspace = ?1) WHERE workspace = ?1";
        cx.db.run(sql, (cx.ws.id, VERSION, seen.unwrap_or(0))).map(drop)
    })
}

/// Hooks go on meanwhile: only the last calls and the result are written under the database's lock, with what `also` does.
fn derive(cx: Cx, since: Time, also: impl FnOnce() -> Result<()>) -> Result<()> {
    let before: HashMap<String, Lesson> =
        shelf::all(cx)?.into_iter().map(|lesson| (lesson.key.clone(), lesson)).collect();
    let stored: HashSet<i64> = match before.is_empty() {
        true => HashSet::new(),
        false => cx
            .db
            .column("SELECT key FROM calls WHERE workspace = ? AND at >= ?", (cx.ws.id, since))?
            .into_iter()
            .collect(),
    };
    // What expired calls showed cannot be had again, so it stays.
    let rewound = before.values().cloned().map(|mut lesson| {
        lesson.rewind(|mark| stored.contains(&mark.call));
        lesson
    });
    let mut replay = Replay {
        cx,
        book: Book::new(rewound),
        threads: HashMap::new(),
        sessions: HashMap::new(),
        last: Mark { at: since, ..Mark::default() },
    };
    replay.run()?;
    cx.db.atomically(|| {
        replay.run()?;
        let kept: Vec<&String> = replay.book.lessons().map(|lesson| &lesson.key).collect();
        cx.db.run(
            "DELETE FROM lessons WHERE workspace = ? AND key NOT IN (SELECT value FROM json_each(?))",
            (cx.ws.id, evolve_store::database::Json(kept)),
        )?;
        for lesson in
            replay.book.lessons().filter(|lesson| since == Time::UNIX_EPOCH || before.get(&lesson.key) != Some(lesson))
        {
            shelf::save(cx, lesson)?;
        }
        for ((session, agent), trail) in
            replay.threads.iter().filter(|((session, _), _)| cx.now() - replay.sessions[session].0.last_active < LEAD)
        {
            save_trail(cx, *session, agent, trail)?;
        }
        also()
    })
}

/// Each with the skills that it used and when, the latest first.
type Sessions = HashMap<SessionKey, (Session, Vec<(Time, String)>)>;

struct Replay<'a> {
    cx: Cx<'a>,
    book: Book,
    /// By session and agent.
    threads: HashMap<(SessionKey, String), Trail>,
    sessions: Sessions,
    last: Mark,
}

impl Replay<'_> {
    fn run(&mut self) -> Result<()> {
        let cx = self.cx;
        let after = |last: Mark| super::replay::calls_after(cx, last);
        let mut facts = after(self.last)?;
        while let Some(last) = facts.last().map(|call| call.mark) {
            self.last = last;
            facts.iter().try_for_each(|call| self.meet_session(call.session()))?;
            facts = self.play(&facts, || after(last))?;
        }
        Ok(())
    }

    fn meet_session(&mut self, key: SessionKey) -> Result<()> {
        if !self.sessions.contains_key(&key)
            && let Some(session) = Session::select(self.cx.db, "key = ?", [key])?.pop()
        {
            let sql = "SELECT at, text FROM turns WHERE session = ? AND kind = 'skill' ORDER BY at DESC";
            self.sessions.insert(key, (session, self.cx.db.rows(sql, [key], |row| row.try_into())?));
        }
        Ok(())
    }

    /// Reading errors and parsing commands is most of the work and needs no order, so other threads do it ahead of us.
    fn play<T>(&mut self, facts: &[Facts], meanwhile: impl FnOnce() -> Result<T>) -> Result<T> {
        let Self { cx, book, threads, sessions, .. } = self;
        let sessions = &*sessions;
        let mut revised = Vec::new();
        let other_work = rayon::in_place_scope_fifo(|scope| {
            let start = |chunk| {
                let (done, judged) = std::sync::mpsc::channel();
                scope.spawn_fifo(move |_| drop(done.send(judge(chunk, sessions))));
                judged
            };
            let chunks: Vec<_> = facts.chunks(CALLS_A_TASK).map(start).collect();
            let other_work = meanwhile();
            for (facts, verdict, call) in chunks.into_iter().flatten().flatten() {
                let (session, skills) = &sessions[&facts.session()];
                if session.host.is_some() {
                    let trail = threads.entry((session.key, facts.agent.clone().unwrap_or_default())).or_default();
                    if verdict.fault.is_some()
                        && let Some((_, skill)) = skills.iter().find(|(at, _)| *at <= call.mark.at)
                    {
                        trail.use_skill(skill);
                    }
                    book.take(&call, &verdict, &trail.follow(&call, &verdict));
                }
                if facts.differs_from(&verdict) {
                    revised.push((facts, verdict));
                }
            }
            other_work
        });
        if !revised.is_empty() {
            cx.db.atomically(|| {
                revised.iter().try_for_each(|(facts, verdict)| {
                    facts.save_verdict(cx.db, verdict).and_then(|()| habits::tally_again(cx.db, facts.session()))
                })
            })?;
        }
        other_work
    }
}

fn judge<'a>(facts: &'a [Facts], sessions: &'a Sessions) -> Vec<(&'a Facts, Verdict, Call<'a>)> {
    let mut to_parse = 0_usize;
    let one = |facts: &'a Facts| {
        let call = facts.view(&sessions.get(&facts.session())?.0);
        let verdict = Verdict::of(&call);
        to_parse = if verdict.fault.is_some() { PARSED_AHEAD } else { to_parse.saturating_sub(1) };
        if to_parse > 0 {
            call.parts();
        }
        Some((facts, verdict, call))
    };
    facts.iter().filter_map(one).collect()
}
