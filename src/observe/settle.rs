//! What follows from a session's events: inferred signals, and its record in the daily file.

use anyhow::Result;
use evolve_base::clock::Time;
use evolve_base::text;
use evolve_store::Cx;
use evolve_store::database::{RESTORED_AT, Sql};
use evolve_store::ids::SessionKey;
use evolve_store::memory::signals::{self, Signal};
use evolve_store::memory::{daily, language};

use super::session::Turn;
use super::{Ending, Outcome, Session, ToolCall, TurnKind};

/// Turns each use of a skill into a signal. Running it again revises them, as when a correction follows.
///
/// A use that was over before `since` is left as it is.
pub fn infer_signals(cx: Cx, session: SessionKey, since: Time) -> Result<()> {
    if cx.db.value::<bool>("SELECT 1 FROM turns WHERE session = ? AND kind = 'skill'", [session])?.is_none() {
        return Ok(());
    }
    let Some(session) = Session::select(cx.db, "key = ?", [session])?.pop() else { return Ok(()) };
    let turns = session.turns(cx.db)?;
    let requests: Vec<&Turn> = turns.iter().filter(|turn| turn.is_from_user()).collect();
    let mut seen = std::collections::HashSet::new();
    let mut inferred = Vec::new();
    for used in turns.iter().filter(|turn| turn.kind == TurnKind::Skill) {
        let (before, after) = requests.split_at(requests.partition_point(|request| request.at <= used.at));
        let reply = after.first().copied();
        if reply.is_some_and(|reply| reply.at < since) || !seen.insert((&used.text, before.len())) {
            continue;
        }
        let id =
            format!("s_{}", &text::key_of(&[&session.key.to_string(), &used.text, &before.len().to_string()])[..16]);
        let within = "session = ? AND at > ? AND at < coalesce(?, '9999') ORDER BY at, key";
        let calls = ToolCall::select(cx.db, within, (session.key, used.at, reply.map(|reply| reply.at)))?;
        let later = &turns[turns.partition_point(|turn| turn.at <= used.at)..];
        let mut during = later.iter().take_while(|turn| reply.is_none_or(|reply| turn.at < reply.at));
        let interrupted = during.any(|turn| turn.kind == TurnKind::Interrupt);
        inferred.push(signal_for(
            id,
            &session,
            &Use { used, request: before.last().copied(), reply, interrupted, calls },
        ));
    }
    if inferred.is_empty() {
        return Ok(());
    }
    cx.db.atomically(|| inferred.iter().try_for_each(|signal| signals::record(cx, signal)))
}

/// A use of a skill lasts until the user speaks again, and what they say then judges it.
struct Use<'a> {
    used: &'a Turn,
    request: Option<&'a Turn>,
    reply: Option<&'a Turn>,
    interrupted: bool,
    calls: Vec<ToolCall>,
}

fn signal_for(id: String, session: &Session, Use { used, request, reply, interrupted, calls }: &Use) -> Signal {
    let failures = calls.iter().filter(|call| call.is_a_mistake()).count() as u32;
    let correction = reply.filter(|reply| reply.kind == TurnKind::Correction);
    let stopped = *interrupted || calls.last().is_some_and(|call| call.outcome == Some(Outcome::Refused));
    let outcome = match correction {
        Some(_) => signals::Outcome::UserCorrected,
        None if stopped => signals::Outcome::Rejected,
        None if failures >= 2 || calls.last().is_some_and(|call| call.pattern.is_some()) => {
            signals::Outcome::MultiIteration
        }
        None => signals::Outcome::Pass,
    };
    Signal {
        id,
        skill: used.text.clone(),
        at: used.at,
        outcome,
        trigger: None,
        iterations: Some(failures + 1),
        corrections: Some(correction.is_some().into()),
        user_feedback: correction.map(|turn| turn.text.clone()),
        duration_s: calls
            .last()
            .map(|call| (call.at - used.at).as_seconds_f64() + f64::from(call.duration_ms.unwrap_or(0)) / 1e3),
        cost: Some(calls.len() as f64 + 1.0),
        task_summary: request.map(|turn| turn.text.clone()),
        session: Some(session.id.clone()),
        inferred: true,
    }
}

/// Appends a record of each session, or of `only` one, that is over and has none yet for its latest activity.
pub fn write_session_records(cx: Cx, only: Option<&Session>) -> Result<()> {
    let (column, value) = only.map_or(("workspace", cx.ws.id.0), |session| ("key", session.key.0));
    let condition =
        format!("{column} = ? AND host IS NOT NULL AND last_active > coalesce(written_until, '') ORDER BY last_active");
    let unwritten = || {
        let mut sessions = Session::select(cx.db, &condition, [value])?;
        // A restored database does not know which records the files got after its backup.
        let restored: Option<Time> = cx.db.setting(RESTORED_AT)?.and_then(|time| time.parse().ok());
        sessions.retain(|session| session.is_over(cx.now()) && Some(session.last_active) > restored);
        anyhow::Ok(sessions)
    };
    if unwritten()?.is_empty() {
        return Ok(());
    }
    let _only_writer = cx.store.home.lock(&format!("sessions-{}", cx.ws.id))?;
    let day_of = |session: &Session| cx.ws.day_of(session.last_active);
    for sessions in unwritten()?.chunk_by(|a, b| day_of(a) == day_of(b)) {
        let records: Vec<String> =
            sessions.iter().filter_map(|session| record_of(cx, session).transpose()).collect::<Result<_>>()?;
        if !records.is_empty() {
            daily::add_session_records(cx, day_of(&sessions[0]), &records)?;
        }
        let sql = "UPDATE sessions SET written_until = ? WHERE key = ?";
        cx.db.atomically(|| {
            sessions.iter().try_for_each(|session| cx.db.run(sql, (session.last_active, session.key)).map(drop))
        })?;
    }
    Ok(())
}

fn record_of(cx: Cx, session: &Session) -> Result<Option<String>> {
    let is_new = |at: Time| session.written_until.is_none_or(|written| at > written);
    let requests: Vec<Turn> =
        session.turns(cx.db)?.into_iter().filter(|turn| turn.is_from_user() && is_new(turn.at)).collect();
    let new_calls = "session = ? AND at > coalesce(?, '')";
    let since = (session.key, session.written_until);
    let tally = cx.db.row(&format!("SELECT count(*), min(at) FROM calls WHERE {new_calls}"), since, |row| {
        <(u32, Option<Time>)>::try_from(row)
    })?;
    let (calls, first_call) = tally.unwrap_or_default();
    let Some(start) = requests.first().map(|turn| turn.at).or(first_call) else {
        return Ok(None);
    };

    let host = session.host.map_or("", |host| host.as_str());
    let (lang, is_of_one_day) = (language(cx)?, cx.ws.day_of(start) == cx.ws.day_of(session.last_active));
    let when = if is_of_one_day {
        lang.pick("Session at %H:%M", "会话 %H:%M")
    } else {
        lang.pick("Session from %F %H:%M", "会话始于 %F %H:%M")
    };
    let mut parts = vec![format!(
        "{} ({host}, {}).",
        start.with_timezone(&cx.ws.zone).format(when),
        lang.count(calls as usize, "call", "次调用")
    )];
    parts.extend(
        requests
            .first()
            .map(|request| format!("{}“{}”", lang.pick("Asked: ", "请求："), text::brief(&request.text, 140))),
    );
    // Commands and kinds only: the daily file is read back to the agent, and a tool's output is not to be trusted there.
    let mut seen = std::collections::HashSet::new();
    let mut failures =
        ToolCall::select(cx.db, &format!("{new_calls} AND pattern IS NOT NULL ORDER BY at, key"), since)?;
    failures.retain(|call| seen.insert(call.describe(50)));
    failures.sort_by_cached_key(|call| !call.is_a_mistake());
    if !failures.is_empty() {
        let named: Vec<String> = failures.iter().take(3).map(|call| call.describe_failure(lang, 50)).collect();
        let more = if failures.len() > named.len() { ", …" } else { "." };
        parts.push(format!("{}{}{more}", lang.pick("Failed: ", "失败："), named.join(", ")));
    }
    if let Some(request) = session.open_request(cx.db)? {
        let how = if session.ending == Ending::Failed {
            lang.pick("Unfinished (failed): ", "未完成（失败）：")
        } else {
            lang.pick("Unfinished (interrupted): ", "未完成（中断）：")
        };
        parts.push(format!("{how}“{}”", text::brief(&request, 100)));
    }
    Ok(Some(parts.join(" ")))
}
