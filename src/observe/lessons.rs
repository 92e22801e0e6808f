//! Lessons that write themselves from recurring failures, and lessons that later calls contradict.

use std::collections::BTreeSet;
use std::ops::Range;

use anyhow::{Context, Result};
use chrono::NaiveDate;

use super::fixes::Fix;
use super::{ToolCall, ToolKind};
use crate::clock::Instant;
use crate::env::Cx;
use crate::memory::entry::{Amendment, Writer};
use crate::memory::{Content, Item, Kind, OBSERVED, Priority, State, recurrence};
use crate::store::Sql;
use crate::text::pattern;

const LATEST: &str = "FROM calls WHERE workspace = ? AND pattern = ? ORDER BY at DESC, key DESC LIMIT 500";

/// What the index says of a failed call. A hook looks at hundreds, and has no time to read their rows.
struct Failure {
    call: i64,
    session: i64,
    sighting_of: Option<i64>,
}

impl Failure {
    /// Those that can teach, newest first.
    fn latest(cx: Cx, pattern: &str) -> Result<Vec<Self>> {
        let rows =
            cx.db.rows(&format!("SELECT key, session, sighting_of, teaches {LATEST}"), (cx.ws.id, pattern), |row| {
                let failure = Self { call: row.get(0)?, session: row.get(1)?, sighting_of: row.get(2)? };
                Ok(row.get::<_, bool>(3)?.then_some(failure))
            })?;
        Ok(rows.into_iter().flatten().collect())
    }

    /// Its session's id, and its day.
    fn seen(&self, cx: Cx) -> Result<(String, NaiveDate)> {
        let sql = "SELECT sessions.id, at FROM calls JOIN sessions ON sessions.key = session WHERE calls.key = ?";
        let seen = cx.db.row(sql, [self.call], |row| Ok((row.get(0)?, cx.ws.day_of(row.get(1)?))))?;
        seen.context("the failed call has expired")
    }
}

/// Writes an ERR entry once a failure was seen in two sessions and put right in one. Returns it if it is new.
///
/// An entry that we wrote earlier has its count raised. The user's own entries are left as they are.
pub fn learn_from(cx: Cx, pattern: &str) -> Result<Option<Item>> {
    let failures = Failure::latest(cx, pattern)?;
    let sessions = failures.iter().map(|failure| failure.session).collect::<BTreeSet<_>>().len() as u32;
    if sessions < 2 {
        return Ok(None);
    }
    let writer = Writer::open(cx)?;
    let known =
        recurrence::with_error(cx, &[pattern.to_owned()])?.into_iter().rfind(|entry| entry.workspace == cx.ws.id);
    let last_seen = || anyhow::Ok(Some(failures[0].seen(cx)?.1));
    if let Some(entry) = known {
        note_sightings(cx, &entry, &failures)?;
        if entry.content.source.as_deref() == Some(OBSERVED) && entry.content.count() < sessions {
            writer.amend(
                &entry,
                &Amendment { recurrence_count: Some(sessions), last_seen: last_seen()?, ..Amendment::default() },
            )?;
        }
        return Ok(None);
    }
    let drafted = cx
        .db
        .count("SELECT count(*) FROM drafted_patterns WHERE workspace = ? AND pattern = ?", (cx.ws.id, pattern))?
        > 0;
    if drafted {
        return Ok(None);
    }
    let with_a_fix = format!("key IN (SELECT key {LATEST}) AND teaches AND fix IS NOT NULL ORDER BY at DESC, key DESC");
    let fixed = ToolCall::select(cx.db, &with_a_fix, (cx.ws.id, pattern))?;
    let Some((example, fix)) = best_fix(&fixed) else { return Ok(None) };
    // The summary is recalled, so it holds the agent's own command and nothing of the output.
    let content = Content {
        summary: format!("{} keeps failing the same way", example.describe_failure(80)),
        category: Some(OBSERVED.into()),
        error: example.error.clone(),
        command: (example.kind() == ToolKind::Shell).then(|| example.target.clone()),
        suggested_action: Some(fix.describe()),
        priority: Some(Priority::Medium.to_string()),
        status: Some(State::Pending.to_string()),
        area: Some("infra".into()),
        source: Some(OBSERVED.into()),
        recurrence_count: Some(sessions),
        last_seen: last_seen()?,
        ..Content::default()
    };
    let entry = writer.add(Kind::Error, &content)?;
    cx.db.run("INSERT INTO drafted_patterns VALUES (?, ?)", (cx.ws.id, pattern))?;
    note_sightings(cx, &entry, &failures)?;
    Ok(Some(entry))
}

/// The newest fix, preferring one that gets around no safeguard. `failures` are newest first.
pub fn best_fix<'a>(failures: impl IntoIterator<Item = &'a ToolCall>) -> Option<(&'a ToolCall, &'a Fix)> {
    let fixed = failures.into_iter().filter_map(|call| Some((call, call.fix.as_ref()?)));
    fixed.min_by_key(|(_, fix)| crate::shell::bypasses_a_safeguard(&fix.describe()))
}

fn note_sightings(cx: Cx, entry: &Item, failures: &[Failure]) -> Result<()> {
    let new: Vec<&Failure> = failures.iter().filter(|failure| failure.sighting_of != Some(entry.key)).collect();
    if new.is_empty() {
        return Ok(());
    }
    cx.db.atomically(|| {
        for failure in new {
            if cx.db.run("UPDATE calls SET sighting_of = ? WHERE key = ?", (entry.key, failure.call))? > 0 {
                let (session, day) = failure.seen(cx)?;
                recurrence::record_occurrence(cx, entry, Some(&session), day)?;
            }
        }
        Ok(())
    })
}

/// The entries that say a command does not work, each with a call of the period in which it did.
pub fn contradicted(cx: Cx, entries: &[Item], period: &Range<Instant>) -> Result<Vec<(Item, ToolCall)>> {
    let denial = pattern!(
        r"(?i)(does ?n[o']t|do ?n[o']t|never|no longer|won't) works?|not working|is (broken|down|unavailable|unusable|blocked)|(is ?n[o']t|not) (available|installed|supported)|can ?no?'?t be used|always fails|不能用|不可用|无法使用|用不了|不工作"
    );
    let denies = |entry: &&Item| {
        !entry.is_discredited()
            && !entry.content.state().is_some_and(State::is_closed)
            && [Some(&entry.content.summary), entry.content.suggested_action.as_ref()]
                .into_iter()
                .flatten()
                .any(|text| denial.is_match(text))
    };
    let claims: Vec<&Item> = entries.iter().filter(denies).collect();
    let mut calls = if claims.is_empty() { Vec::new() } else { ToolCall::during(cx, period)? };
    calls.sort_by_key(|call| call.at);
    let contradiction = |entry: &Item| {
        let quoted = pattern!("`([^`]+)`").captures(&entry.content.summary).map(|found| found[1].to_owned());
        let command = entry.content.command.clone().or(quoted)?;
        let runs_it = |call: &&ToolCall| {
            let starts_with_it =
                |words: &Vec<&str>| format!("{} ", words.join(" ")).starts_with(&format!("{command} "));
            call.tool == command
                || call.target == command
                || (call.kind() == ToolKind::Shell && crate::shell::commands(&call.target).iter().any(starts_with_it))
        };
        let last = calls.iter().filter(runs_it).rfind(|call| call.worked() || call.failed())?;
        (last.worked() && entry.content.logged <= Some(cx.ws.day_of(last.at))).then(|| (entry.clone(), last.clone()))
    };
    Ok(claims.into_iter().filter_map(contradiction).collect())
}
