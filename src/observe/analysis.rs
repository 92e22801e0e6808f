//! The figures of a period: an overview, its errors, its waste, and the repeat rate week by week.

use std::cmp::Reverse;
use std::ops::Range;

use anyhow::Result;
use chrono::{NaiveDate, TimeDelta, Weekday};
use evolve_base::clock::Time;
use evolve_base::text;
use evolve_learn::ErrorKind;
use evolve_store::Cx;
use evolve_store::database::Sql;
use evolve_store::memory::{language, recurrence};
use schemars::JsonSchema;
use serde::Serialize;

use super::call::{LOG_TOOL, name_of};
use super::score::{self, Score};
use super::waste::{self, Repeated, Waste, tally};
use super::{Session, ToolCall, TurnKind, learning};
use evolve_store::config::Language;

const WEEKS: i64 = 8;

#[derive(Debug, Serialize, JsonSchema)]
pub struct Analysis {
    pub sessions: usize,
    pub mean_score: Option<f64>,
    /// The mean score of the seven days before.
    pub earlier_mean_score: Option<f64>,
    pub calls: usize,
    pub failures: usize,
    /// Of the calls that worked or failed. Refused and cancelled ones do not count.
    pub success_rate: Option<f64>,
    /// The weeks with calls, oldest first.
    pub repeat_rate: Vec<Week>,
    pub scores: Vec<Score>,
    pub errors: Errors,
    pub waste: Waste,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Week {
    pub monday: NaiveDate,
    pub calls: u32,
    /// Mistakes that an earlier session had made, or an earlier day of a long chat.
    pub repeats: u32,
    pub per_100_calls: f64,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Errors {
    pub by_tool: Vec<Repeated>,
    pub by_kind: Vec<Repeated>,
    /// Most costly first.
    pub patterns: Vec<Pattern>,
    /// A network or a service was down, which is not the agent's doing.
    pub outages: Vec<Pattern>,
    /// Calls that were made again unchanged and failed again.
    pub retries: Vec<Repeated>,
    /// Failures that set off others, each under the first.
    pub chains: Vec<Repeated>,
    /// What was asked last in sessions that were cut off in the middle of it.
    pub unfinished: Vec<String>,
    pub corrections: Vec<String>,
    pub api_errors: Vec<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Pattern {
    pub error: String,
    pub call: String,
    pub times: usize,
    pub sessions: usize,
    /// Failures of it, in this period, in a later session than its first.
    pub repeats: usize,
    pub lesson: Option<String>,
    pub fix: Option<String>,
    pub evidence: Vec<String>,
}

pub fn of(cx: Cx, period: &Range<Time>) -> Result<Analysis> {
    let (sessions, calls) = (Session::during(cx, period)?, ToolCall::during(cx, period)?);
    let scores = score::scores(cx, &sessions)?;
    let week_before = Session::during(cx, &(period.start - TimeDelta::days(7)..period.start))?;
    let (worked, failures) =
        (calls.iter().filter(|call| call.worked()).count(), calls.iter().filter(|call| call.failed()).count());
    Ok(Analysis {
        sessions: sessions.len(),
        mean_score: score::mean(&scores),
        earlier_mean_score: score::mean(&score::scores(cx, &week_before)?),
        calls: calls.len(),
        failures,
        success_rate: (worked + failures > 0).then(|| worked as f64 / (worked + failures) as f64),
        repeat_rate: repeat_rate(cx, period.end)?,
        errors: errors(cx, period, &sessions, &calls)?,
        waste: waste::find(&calls, &scores),
        scores,
    })
}

/// From the workspace's first call to its last, if it has any.
pub fn whole_history(cx: Cx) -> Result<Option<Range<Time>>> {
    let ends = cx.db.row("SELECT min(at), max(at) FROM calls WHERE workspace = ?", [cx.ws.id], |row| {
        Ok((row.get::<_, Option<Time>>(0)?, row.get::<_, Option<Time>>(1)?))
    })?;
    Ok(ends
        .and_then(|(first, last)| Some(cx.ws.start_of(cx.ws.day_of(first?))..cx.ws.span_of(cx.ws.day_of(last?)).end)))
}

const IS_A_REPEAT: &str =
    "cause NOT IN ('findings', 'outage') AND EXISTS (
    SELECT 1 FROM calls earlier WHERE earlier.workspace = calls.workspace AND earlier.pattern = calls.pattern AND earlier.at < calls.at
      AND (calls.cause != 'no_path' OR earlier.error = calls.error)
    AND (earlier.session != calls.session OR unixepoch(earlier.at) < unixepoch(calls.at) - 86400))";

/// The last weeks with calls before `end`.
pub fn repeat_rate(cx: Cx, mut end: Time) -> Result<Vec<Week>> {
    let mut weeks = Vec::new();
    let own = "workspace = ?1 AND tool != ?2 AND at < ?3";
    while let Some(last) = cx.db.value::<Time>(
        &format!("SELECT at FROM calls WHERE {own} ORDER BY at DESC LIMIT 1"),
        (cx.ws.id, LOG_TOOL, end),
    )? && weeks.len() < WEEKS as usize
    {
        let monday = cx.ws.day_of(last).week(Weekday::Mon).first_day();
        let week = (cx.ws.id, LOG_TOOL, end, cx.ws.start_of(monday));
        let calls = cx.db.count(&format!("SELECT count(*) FROM calls WHERE {own} AND at >= ?4"), week)?;
        let repeats = cx.db.count(
            &format!("SELECT count(*) FROM calls WHERE {own} AND at >= ?4 AND pattern IS NOT NULL AND {IS_A_REPEAT}"),
            week,
        )?;
        weeks.insert(
            0,
            Week {
                monday,
                calls,
                repeats,
                per_100_calls: (f64::from(repeats) * 1e4 / f64::from(calls.max(1))).round() / 100.0,
            },
        );
        end = week.3;
    }
    Ok(weeks)
}

fn errors(cx: Cx, period: &Range<Time>, sessions: &[Session], calls: &[ToolCall]) -> Result<Errors> {
    let failed = || calls.iter().filter(|call| call.failed());
    let lang = language(cx)?;
    let (outages, patterns) = patterns(cx, period)?;
    let mut errors = Errors {
        by_tool: tally(failed().map(|call| (call.tool.clone(), call))),
        by_kind: tally(failed().map(|call| {
            (
                name_of(lang, if call.is_red_run() { ErrorKind::FailingCheck } else { call.error_kind() }).to_owned(),
                call,
            )
        })),
        patterns,
        outages,
        retries: tally(retries(calls).into_iter().map(|call| (call.describe(70), call))),
        chains: chains(lang, calls),
        unfinished: Vec::new(),
        corrections: Vec::new(),
        api_errors: Vec::new(),
    };
    for session in sessions {
        let turns = session.turns(cx.db)?;
        let was_cut_off_by_an_outage = turns.last().is_some_and(|turn| turn.kind == TurnKind::ApiError);
        if session.is_over(cx.now()) && period.contains(&session.last_active) && !was_cut_off_by_an_outage {
            errors.unfinished.extend(session.open_request(cx.db)?);
        }
        for turn in turns.into_iter().filter(|turn| period.contains(&turn.at)) {
            match turn.kind {
                TurnKind::Correction => errors.corrections.push(turn.text),
                TurnKind::ApiError => errors.api_errors.push(turn.text),
                _ => {}
            }
        }
    }
    Ok(errors)
}

/// The outages, and the others.
fn patterns(cx: Cx, period: &Range<Time>) -> Result<(Vec<Pattern>, Vec<Pattern>)> {
    let (mut outages, mut patterns) = (Vec::new(), Vec::new());
    for failures in ToolCall::failures_by_pattern(cx, period)? {
        let Some(last) = failures.iter().rfind(|call| !call.is_red_run()) else { continue };
        let sql = format!(
            "SELECT count(*) FROM calls WHERE workspace = ? AND pattern = ? AND at >= ? AND at < ? AND coalesce(error = ?, 1) AND {IS_A_REPEAT}"
        );
        let mut entries = recurrence::with_error(cx, last.pattern.as_slice())?;
        entries.retain(|entry| entry.workspace == cx.ws.id);
        // One lesson is about one of the many paths that share such a fingerprint.
        entries.retain(|entry| {
            !(entry.is_retired() || entry.is_observed() && last.cause == Some(evolve_learn::Cause::NoPath))
        });
        let observed_fix = learning::remedy_for(cx, last)?;
        if last.is_an_outage() { &mut outages } else { &mut patterns }.push(Pattern {
            error: text::brief(last.error.as_deref().unwrap_or_default(), 200),
            call: last.describe(70),
            times: failures.len(),
            sessions: ToolCall::sessions_among(&failures),
            repeats: cx.db.count(&sql, (cx.ws.id, &last.pattern, period.start, period.end, last.missing()))? as usize,
            lesson: entries.last().map(|entry| entry.label().to_owned()),
            fix: recurrence::latest_fix(&entries)
                .map(|(entry, fix)| entry.attributed(text::brief(fix, 300)))
                .or(observed_fix),
            evidence: failures.iter().rev().take(5).map(ToolCall::id).collect(),
        });
    }
    for found in [&mut outages, &mut patterns] {
        found.sort_by_key(|pattern| Reverse(pattern.times + pattern.repeats));
        found.truncate(20);
    }
    Ok((outages, patterns))
}

/// With nothing but failures and looking around in between, there was no reason to expect another result.
fn retries(calls: &[ToolCall]) -> Vec<&ToolCall> {
    let changes_something =
        |call: &&ToolCall| call.failed() || call.kind() == super::ToolKind::Write || call.main_command().is_some();
    let steps: Vec<&ToolCall> = calls.iter().filter(changes_something).collect();
    let same = |a: &ToolCall, b: &ToolCall| {
        a.failed()
            && !a.is_an_outage()
            && b.failed()
            && (a.session, &a.tool, &a.target, &a.pattern) == (b.session, &b.tool, &b.target, &b.pattern)
    };
    steps
        .windows(2)
        .filter(|pair| {
            same(pair[0], pair[1]) && (pair[0].kind() == super::ToolKind::Shell || pair[0].input == pair[1].input)
        })
        .map(|pair| pair[1])
        .collect()
}

/// Three or more failures, not all alike, with at most one other call between each and the next.
fn chains(lang: Language, calls: &[ToolCall]) -> Vec<Repeated> {
    let failures: Vec<(usize, &ToolCall)> = calls.iter().enumerate().filter(|(_, call)| call.is_a_mistake()).collect();
    let runs = failures.chunk_by(|(at, call), (next_at, next)| call.session == next.session && next_at - at <= 2);
    let chains = runs.filter(|run| run.len() >= 3 && run.iter().any(|(_, call)| call.pattern != run[0].1.pattern));
    tally(chains.flat_map(|run| run[1..].iter().map(|(_, call)| (run[0].1.describe_failure(lang, 50), *call))))
}
