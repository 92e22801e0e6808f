//! What sessions do again and again. Each is tallied once, and again only when it has changed.

use std::collections::BTreeMap;

use anyhow::Result;
use evolve_base::choice::choice;
use evolve_base::clock::Time;
use evolve_base::text;
use evolve_learn::shell::{Part, Role};
use evolve_store::Cx;
use evolve_store::database::{Json, Sql};
use evolve_store::ids::{CallKey, SessionKey};
use rusqlite::Connection;

use super::{ToolCall, ToolKind, waste};

choice!(Kind { Routine = "routine", Reread = "reread", Search = "search" });

/// Programs that every agent knows how to use.
const EVERYDAY: &str = "git gh rm cp mv mkdir touch chmod kill pkill curl python python3 node bash sh xargs";
const SESSIONS_A_COMMIT: usize = 200;

pub struct Habit {
    /// A routine's commands, one on each line.
    pub what: String,
    pub times: u32,
    /// The times at which every call worked, and the sessions that had one.
    pub good: u32,
    pub sessions: u32,
}

pub fn tally_again(db: &Connection, session: SessionKey) -> Result<()> {
    db.run("UPDATE sessions SET tallied = NULL WHERE key = ?", [session]).map(drop)
}

/// Calls from before `since` are left out.
pub fn catch_up(cx: Cx, since: Time) -> Result<()> {
    let sql = "SELECT key, stored FROM sessions WHERE workspace = ? AND last_active >= ? AND host IS NOT NULL AND tallied IS NOT stored";
    let changed = cx.db.rows(sql, (cx.ws.id, since), |row| <(SessionKey, String)>::try_from(row))?;
    for sessions in changed.chunks(SESSIONS_A_COMMIT) {
        let tally_one = |(session, _): &(SessionKey, String)| {
            Ok(tally(&ToolCall::select(cx.db, "session = ? AND at >= ? ORDER BY at, key", (session, since))?))
        };
        let tallies: Vec<Tally> = sessions.iter().map(tally_one).collect::<Result<_>>()?;
        cx.db.atomically(|| {
            for ((session, stored), tally) in sessions.iter().zip(tallies) {
                cx.db.run("DELETE FROM habits WHERE session = ?", [session])?;
                for ((kind, what), Count { at, times, good, calls }) in tally {
                    cx.db.run(
                        "INSERT INTO habits VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
                        (session, cx.ws.id, kind, what, at, times, good, Json(calls)),
                    )?;
                }
                cx.db.run("UPDATE sessions SET tallied = ? WHERE key = ?", (stored, session))?;
            }
            Ok(())
        })?;
    }
    Ok(())
}

type Tally = BTreeMap<(Kind, String), Count>;

#[derive(Default)]
struct Count {
    at: Time,
    times: u32,
    good: u32,
    calls: Vec<CallKey>,
}

fn tally(calls: &[ToolCall]) -> Tally {
    let mut tally = Tally::new();
    let mut count = |kind: Kind, what: String, calls: &[&ToolCall]| {
        let count = tally.entry((kind, what)).or_default();
        (count.at, count.times) = (calls[0].at, count.times + 1);
        if calls.iter().all(|call| call.worked()) {
            (count.good, count.calls) = (count.good + 1, calls.iter().map(|call| call.key).collect());
        }
    };
    for run in waste::command_runs(calls, 3)
        .iter()
        .filter(|run| run.calls.iter().filter(|call| is_particular(call)).count() >= 2)
    {
        count(Kind::Routine, run.gists.join("\n"), &run.calls);
    }
    for (kind, tool) in [(Kind::Reread, ToolKind::Read), (Kind::Search, ToolKind::Search)] {
        waste::needless_repeats(calls, tool).into_iter().for_each(|call| count(kind, String::new(), &[call]));
    }
    tally
}

/// A step that an agent could not have guessed, unlike a commit, a test run or an install.
fn is_particular(call: &ToolCall) -> bool {
    let is_everyday = |part: &Part| {
        part.texts().iter().take(2).any(|word| text::among(EVERYDAY, word) || text::among("install add", word))
    };
    call.main_command().is_some_and(|part| part.role() == Role::Acts && !is_everyday(&part))
}

/// Those of three sessions or more, the commonest first.
pub fn since(cx: Cx, kind: Kind, since: Time) -> Result<Vec<Habit>> {
    let sql = "SELECT what, sum(times), sum(good), sum(good > 0) AS sessions FROM habits WHERE workspace = ? AND kind = ? AND at >= ?
        GROUP BY what HAVING sessions >= 3 ORDER BY sum(times) DESC, what LIMIT 100";
    cx.db.rows(sql, (cx.ws.id, kind, since), |row| {
        Ok(Habit { what: row.get(0)?, times: row.get(1)?, good: row.get(2)?, sessions: row.get(3)? })
    })
}

/// The keys of the calls at its last good time in each of the latest sessions, the newest first.
pub fn latest(cx: Cx, kind: Kind, habit: &Habit) -> Result<Vec<Vec<CallKey>>> {
    let sql =
        "SELECT calls FROM habits WHERE workspace = ? AND kind = ? AND what = ? AND good ORDER BY at DESC LIMIT 10";
    Ok(cx.db.column(sql, (cx.ws.id, kind, &habit.what))?.into_iter().map(|Json(calls)| calls).collect())
}
