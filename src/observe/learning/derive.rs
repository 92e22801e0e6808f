//! Derives outcomes and lessons again from a time on, by playing the stored calls through the learner in order.

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use evolve_learn::{Book, Lesson, Mark, Trail, VERSION, Verdict};
use rayon::prelude::*;

use super::{save_trail, shelf};
use crate::clock::Instant;
use crate::env::Cx;
use crate::observe::facts::Facts;
use crate::observe::{Session, ToolKind};
use crate::store::Sql;

const CALLS_A_READ: usize = 2_000;
/// As many calls as a hook can go through well within its deadline.
const QUICK: u32 = 5_000;
/// An episode can last this long, so one that a late call belongs to began no earlier.
const LEAD: chrono::TimeDelta = chrono::TimeDelta::hours(2);

pub(super) fn note_version(cx: Cx) -> Result<()> {
    cx.db.run("INSERT OR IGNORE INTO learning VALUES (?, ?, NULL)", (cx.ws.id, VERSION)).map(drop)
}

/// The learner has not seen the calls from this time on, or not in their order.
pub fn mark_stale(cx: Cx, since: Instant) -> Result<()> {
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
    let Some(_only_one) = cx.env.home.try_lock(&format!("learning-{}", cx.ws.id))? else { return Ok(()) };
    derive(cx, Instant::UNIX_EPOCH, || Ok(()))
}

pub(super) fn catch_up(cx: Cx) -> Result<()> {
    let stale_since = || cx.db.value::<Instant>("SELECT stale_since FROM learning WHERE workspace = ?", [cx.ws.id]);
    if !is_outdated(cx)? && stale_since()?.is_none() {
        return Ok(());
    }
    let _only_one = cx.env.home.lock(&format!("learning-{}", cx.ws.id))?;
    let stale = stale_since()?;
    let Some(since) = is_outdated(cx)?.then_some(Instant::UNIX_EPOCH).or(stale.map(|since| since - LEAD)) else {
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
fn derive(cx: Cx, since: Instant, also: impl FnOnce() -> Result<()>) -> Result<()> {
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
            (cx.ws.id, crate::store::Json(kept)),
        )?;
        for lesson in replay
            .book
            .lessons()
            .filter(|lesson| since == Instant::UNIX_EPOCH || before.get(&lesson.key) != Some(lesson))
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

struct Replay<'a> {
    cx: Cx<'a>,
    book: Book,
    /// By session and agent.
    threads: HashMap<(i64, String), Trail>,
    /// Each with the skills that it used and when, the latest first.
    sessions: HashMap<i64, (Session, Vec<(Instant, String)>)>,
    last: Mark,
}

impl Replay<'_> {
    fn run(&mut self) -> Result<()> {
        let (db, workspace) = (self.cx.db, self.cx.ws.id);
        let next = format!(
            "workspace = ?1 AND at >= ?2 AND (at > ?2 OR key > ?3) AND report IS NOT NULL ORDER BY at, key LIMIT {CALLS_A_READ}"
        );
        loop {
            let facts = Facts::select(db, &next, (workspace, self.last.at, self.last.call))?;
            let Some(last) = facts.last() else { return Ok(()) };
            self.last = last.mark;
            facts.iter().try_for_each(|call| self.meet_session(call.mark.session))?;
            self.play(&facts)?;
        }
    }

    fn meet_session(&mut self, key: i64) -> Result<()> {
        if !self.sessions.contains_key(&key)
            && let Some(session) = Session::select(self.cx.db, "key = ?", [key])?.pop()
        {
            let sql = "SELECT at, text FROM turns WHERE session = ? AND kind = 'skill' ORDER BY at DESC";
            self.sessions.insert(key, (session, self.cx.db.rows(sql, [key], |row| row.try_into())?));
        }
        Ok(())
    }

    fn play(&mut self, facts: &[Facts]) -> Result<()> {
        let sessions = &self.sessions;
        // Parsing commands and reading errors is most of the work, and needs no order.
        let judged: Vec<_> = (facts.par_iter())
            .filter_map(|facts| {
                let call = facts.view(&sessions.get(&facts.mark.session)?.0);
                if call.kind == ToolKind::Shell {
                    call.parts();
                }
                Some((facts, Verdict::of(&call), call))
            })
            .collect();
        for (facts, verdict, call) in &judged {
            let (session, skills) = &sessions[&call.mark.session];
            if session.host.is_none() {
                continue;
            }
            let trail = self.threads.entry((session.key, facts.agent.clone().unwrap_or_default())).or_default();
            if verdict.fault.is_some()
                && let Some((_, skill)) = skills.iter().find(|(at, _)| *at <= call.mark.at)
            {
                trail.use_skill(skill);
            }
            let news = trail.follow(call, verdict);
            self.book.take(call, verdict, &news);
        }
        let revised: Vec<_> = judged.iter().filter(|(facts, verdict, _)| facts.differs_from(verdict)).collect();
        if revised.is_empty() {
            return Ok(());
        }
        self.cx
            .db
            .atomically(|| revised.iter().try_for_each(|(facts, verdict, _)| facts.save_verdict(self.cx.db, verdict)))
    }
}
