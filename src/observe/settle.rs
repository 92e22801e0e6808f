//! What follows from a session's events: inferred signals, and its record in the daily file.

use anyhow::Result;

use super::session::Turn;
use super::{Ending, Outcome, Session, ToolCall, TurnKind};
use crate::clock::Instant;
use crate::env::Cx;
use crate::memory::daily;
use crate::memory::signals::{self, Signal};
use crate::store::{RESTORED_AT, Sql};
use crate::text;

/// Turns each use of a skill into a signal. Running it again revises them, as when a correction follows.
pub fn infer_signals(cx: Cx, session: &Session) -> Result<()> {
    let turns = session.turns(cx.db)?;
    if turns.iter().all(|turn| turn.kind != TurnKind::Skill) {
        return Ok(());
    }
    let calls = ToolCall::of_session(cx.db, session.key)?;
    let mut seen = std::collections::HashSet::new();
    for used in turns.iter().filter(|turn| turn.kind == TurnKind::Skill) {
        let requests_before = turns.iter().filter(|turn| turn.is_from_user() && turn.at <= used.at).count();
        let id =
            format!("s_{}", &text::key_of(&[&session.key.to_string(), &used.text, &requests_before.to_string()])[..16]);
        if seen.insert(id.clone()) {
            signals::record(cx, &signal_for(id, session, used, &turns, &calls))?;
        }
    }
    Ok(())
}

/// A use lasts until the user speaks again, and what they say then judges it.
fn signal_for(id: String, session: &Session, used: &Turn, turns: &[Turn], calls: &[ToolCall]) -> Signal {
    let reply = turns.iter().find(|turn| turn.is_from_user() && turn.at > used.at);
    let within = |at: Instant| at > used.at && reply.is_none_or(|reply| at < reply.at);
    let calls: Vec<&ToolCall> = calls.iter().filter(|call| within(call.at)).collect();
    let failures = calls.iter().filter(|call| call.pattern.is_some() && !call.is_red_run()).count() as u32;
    let correction = reply.filter(|reply| reply.kind == TurnKind::Correction);
    let stopped = turns.iter().any(|turn| turn.kind == TurnKind::Interrupt && within(turn.at))
        || calls.last().is_some_and(|call| call.outcome == Some(Outcome::Refused));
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
        task_summary: turns
            .iter()
            .rfind(|turn| turn.is_from_user() && turn.at <= used.at)
            .map(|turn| turn.text.clone()),
        session: Some(session.id.clone()),
        inferred: true,
    }
}

/// Appends a record of each session that is over and has none yet for its latest activity.
pub fn write_session_records(cx: Cx) -> Result<()> {
    let unwritten = || {
        let mut sessions = Session::select(
            cx.db,
            "workspace = ? AND host IS NOT NULL AND last_active > coalesce(written_until, '') ORDER BY last_active",
            [cx.ws.id],
        )?;
        // A restored database does not know which records the files got after its backup.
        let restored: Option<Instant> = cx.db.setting(RESTORED_AT)?.and_then(|time| time.parse().ok());
        sessions.retain(|session| session.is_over(cx.now()) && Some(session.last_active) > restored);
        anyhow::Ok(sessions)
    };
    if unwritten()?.is_empty() {
        return Ok(());
    }
    let _only_writer = cx.env.home.lock(&format!("sessions-{}", cx.ws.id))?;
    for session in unwritten()? {
        if let Some(record) = record_of(cx, &session)? {
            daily::add_session_record(cx, cx.ws.day_of(session.last_active), &record)?;
        }
        cx.db.run("UPDATE sessions SET written_until = ? WHERE key = ?", (session.last_active, session.key))?;
    }
    Ok(())
}

fn record_of(cx: Cx, session: &Session) -> Result<Option<String>> {
    let is_new = |at: Instant| session.written_until.is_none_or(|written| at > written);
    let requests: Vec<Turn> =
        session.turns(cx.db)?.into_iter().filter(|turn| turn.is_from_user() && is_new(turn.at)).collect();
    let mut calls = ToolCall::of_session(cx.db, session.key)?;
    calls.retain(|call| is_new(call.at));
    let Some(start) = requests.first().map(|turn| turn.at).or(calls.first().map(|call| call.at)) else {
        return Ok(None);
    };

    let host = session.host.map_or("", |host| host.as_str());
    let when = if cx.ws.day_of(start) == cx.ws.day_of(session.last_active) { "at %H:%M" } else { "from %F %H:%M" };
    let mut parts = vec![format!(
        "Session {} ({host}, {} call{}).",
        start.with_timezone(&cx.ws.zone).format(when),
        calls.len(),
        if calls.len() == 1 { "" } else { "s" }
    )];
    parts.extend(requests.first().map(|request| format!("Asked: “{}”", text::brief(&request.text, 140))));
    // Commands and kinds only: the daily file is read back to the agent, and a tool's output is not to be trusted there.
    let mut seen = std::collections::HashSet::new();
    let failures = calls.iter().filter(|call| call.pattern.is_some() && seen.insert(call.describe(50)));
    let mut failures: Vec<&ToolCall> = failures.collect();
    failures.sort_by_key(|call| !call.can_teach());
    if !failures.is_empty() {
        let named: Vec<String> = failures.iter().take(3).map(|call| call.describe_failure(50)).collect();
        parts.push(format!(
            "Failed: {}{}.",
            named.join(", "),
            if failures.len() > 3 { format!(" and {} more", failures.len() - 3) } else { String::new() }
        ));
    }
    if session.ending != Ending::Completed {
        parts.push(format!(
            "Unfinished ({}){}",
            session.ending,
            requests.last().map_or(".".to_owned(), |last| format!(": “{}”", text::brief(&last.text, 100)))
        ));
    }
    Ok(Some(parts.join(" ")))
}
