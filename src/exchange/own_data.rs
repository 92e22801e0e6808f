//! Memories of memory-lancedb-pro and signals of double-evolution, which the owner brings along.

use anyhow::{Context, Result, bail, ensure};
use evolve_base::text::{self, pattern};
use evolve_store::Cx;
use evolve_store::database::Sql;
use evolve_store::ids::WorkspaceId;
use evolve_store::limits::{self, LINE, NAME, TEXT};
use evolve_store::memory::GLOBAL;
use evolve_store::memory::long_term::{self, Memory};
use evolve_store::memory::signals::{self, Signal};
use serde_json::Value;

use super::fields::Fields;

pub const GLOBAL_SCOPE: &str = "global";

/// A memory's scope. Without one it is global, as in the program that wrote it.
pub fn scope(fields: Fields) -> Result<String> {
    Ok(fields.checked("scope", NAME)?.map_or(GLOBAL_SCOPE.to_owned(), |scope| text::one_line(&scope)))
}

/// Whether it was new, here and in `signal`.
pub fn memory(cx: Cx, fields: Fields) -> Result<bool> {
    let (text, scope) = (limits::required("text", &fields.required("text")?, TEXT)?, scope(fields)?);
    let metadata = match fields.get("metadata") {
        Some(Value::String(json)) => serde_json::from_str(json).unwrap_or_default(),
        other => other.cloned().unwrap_or_default(),
    };
    let has_ended = metadata["invalidated_at"].as_f64().is_some_and(|at| at > 0.0);
    ensure!(!has_ended, "it was superseded or invalidated there");
    let kind = match fields.text("category")?.unwrap_or_default().trim().to_lowercase().as_str() {
        "preference" => "preference",
        "decision" => "decision",
        "reflection" => "procedure",
        _ => "fact",
    };
    let (importance, global) =
        (fields.number("importance", 1.0)?.unwrap_or(0.5), scope.eq_ignore_ascii_case(GLOBAL_SCOPE));
    let day = if fields.has("timestamp") { cx.ws.day_of(fields.time(cx, "timestamp")?) } else { cx.today() };
    // Its mark outlives it, so that a later import does not bring back what was forgotten.
    let key = text::key_of(&["memory", &fields.text("id")?.unwrap_or_default(), &text]);
    let (memory, tags) = (Memory { text: &text, kind, importance, global }, Vec::from_iter((!global).then_some(scope)));
    Ok(mark(cx, if global { GLOBAL } else { cx.ws.id }, &key)?
        && long_term::import(cx, &memory, "memory-lancedb-pro", day, tags)?)
}

/// `at` and `session` are the names in our own export.
pub fn signal(cx: Cx, fields: Fields) -> Result<bool> {
    let context = fields.object("context")?.unwrap_or(fields);
    let either = |names, max| Ok::<_, anyhow::Error>(fields.checked(names, max)?.or(context.checked(names, max)?));
    let mut signal = Signal {
        id: fields.text("id")?.unwrap_or_default().trim().to_owned(),
        skill: text::one_line(&limits::required("skill", &fields.required("skill")?, NAME)?),
        at: fields.time(cx, "ts|timestamp|at")?,
        outcome: fields.word("outcome")?.context("`outcome` is missing or empty")?,
        trigger: fields.word("trigger")?,
        iterations: fields.count("iterations")?,
        corrections: fields.count("corrections")?,
        user_feedback: fields.checked("user_feedback", LINE)?,
        duration_s: fields.number("duration_s", 1e9)?,
        cost: fields.number("cost", 1e9)?,
        task_summary: either("task_summary", LINE)?,
        session: either("session_id|session", NAME)?,
        inferred: match fields.get("inferred") {
            Some(Value::Bool(inferred)) => *inferred,
            Some(_) => bail!("`inferred` must be true or false"),
            None => false,
        },
    };
    let is_here = signals::by_id(cx, &signal.id)?.is_some_and(|own| own.at == signal.at && own.is_of(&signal.skill));
    let said = [&signal.user_feedback, &signal.task_summary].map(|said| said.as_deref().unwrap_or_default());
    let (at, outcome) = (signal.at.to_rfc3339(), signal.outcome.as_str());
    let key = text::key_of(&["signal", &signal.id, &signal.skill, &at, outcome, said[0], said[1]]);
    if is_here || !mark(cx, cx.ws.id, &key)? {
        return Ok(false);
    }
    if !pattern!("^s_[0-9a-f]{8}$").is_match(&signal.id) || signals::is_taken(cx, &signal.id)? {
        signal.id = signals::free_id(cx)?;
    }
    signals::record(cx, &signal).map(|()| true)
}

/// Notes that a record has been imported. False if that was known.
fn mark(cx: Cx, workspace: WorkspaceId, key: &str) -> Result<bool> {
    Ok(cx.db.run("INSERT OR IGNORE INTO imported VALUES (?, ?)", (workspace, key))? > 0)
}
