//! Goes through a workspace's stored calls in the order of time, and changes nothing.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use anyhow::Result;
use evolve_learn::{Call, Hindsight, Mark, Repeat, Trail, Verdict};
use evolve_store::Cx;
use evolve_store::database::Sql;
use evolve_store::ids::{SessionKey, WorkspaceId};

use crate::observe::Session;
use crate::observe::facts::Facts;

const CALLS_A_READ: usize = 2_000;

/// The next calls that have a result.
pub(super) fn calls_after(cx: Cx, last: Mark) -> Result<Vec<Facts>> {
    let next = format!(
        "workspace = ?1 AND at >= ?2 AND (at > ?2 OR key > ?3) AND report IS NOT NULL ORDER BY at, key LIMIT {CALLS_A_READ}"
    );
    Facts::select(cx.db, &next, (cx.ws.id, last.at, last.call))
}

/// The lines of log files are left out.
pub fn each_call(cx: Cx, mut take: impl FnMut(&Facts, &Call)) -> Result<()> {
    let agents = Session::select(cx.db, "workspace = ? AND host NOTNULL", [cx.ws.id])?;
    let sessions: HashMap<SessionKey, Session> = agents.into_iter().map(|session| (session.key, session)).collect();
    let mut read = calls_after(cx, Mark::default())?;
    while let Some(last) = read.last().map(|facts| facts.mark) {
        for facts in &read {
            sessions.get(&facts.session()).iter().for_each(|session| take(facts, &facts.view(session)));
        }
        read = calls_after(cx, last)?;
    }
    Ok(())
}

/// The repeated mistakes among the stored calls, as a learner that began with the first would have met them.
pub fn repeats(cx: Cx) -> Result<Vec<Repeat>> {
    /// The home and the workspace, with the number of its calls that have a result and the last of them.
    type Calls = (PathBuf, WorkspaceId, Option<(i64, Option<i64>)>);
    // A week's page and a journal ask for one day after another.
    static LATEST: Mutex<Option<(Calls, Vec<Repeat>)>> = Mutex::new(None);
    let latest = || LATEST.lock().unwrap_or_else(PoisonError::into_inner);
    let sql = "SELECT count(*), max(key) FROM calls WHERE workspace = ? AND report NOT IN ('running')";
    let calls = (cx.store.home.path(""), cx.ws.id, cx.db.row(sql, [cx.ws.id], |row| row.try_into())?);
    if let Some((_, repeats)) = latest().as_ref().filter(|(known, _)| *known == calls) {
        return Ok(repeats.clone());
    }
    let (mut hindsight, mut trails) = (Hindsight::default(), HashMap::<_, Trail>::new());
    each_call(cx, |facts, call| {
        let verdict = Verdict::of(call);
        let news = trails.entry((facts.session(), facts.agent.clone())).or_default().follow(call, &verdict);
        hindsight.take(call, &verdict, &news);
    })?;
    Ok(latest().insert((calls, hindsight.repeats())).1.clone())
}
