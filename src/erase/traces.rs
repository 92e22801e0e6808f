//! The hosts' transcripts still hold what was erased. A trace of it keeps it from being recorded again.

use std::borrow::Cow;

use anyhow::Result;
use rusqlite::Connection;
use serde::{Deserialize, Serialize};

use super::Blot;
use super::needle::{Needle, Trace};
use crate::clock::Instant;
use crate::env::Cx;
use crate::observe::{Event, What};
use crate::store::{Json, Sql};

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Erased {
    Text(Trace),
    /// The text of an item, and when it was forgotten. Said again later, it is news.
    Item(Trace, Instant),
    Session(String, Instant),
}

fn leave(db: &Connection, workspace: Option<i64>, erased: Erased) -> Result<()> {
    db.run("INSERT INTO erased VALUES (?, ?)", (workspace, Json(erased))).map(drop)
}

pub fn of_text(db: &Connection, needle: &Needle) -> Result<()> {
    leave(db, None, Erased::Text(needle.trace()))
}

pub fn of_item(db: &Connection, workspace: Option<i64>, needle: &Needle, now: Instant) -> Result<()> {
    leave(db, workspace, Erased::Item(needle.trace(), now))
}

pub fn of_session(db: &Connection, id: &str, now: Instant) -> Result<()> {
    leave(db, None, Erased::Session(id.to_owned(), now))
}

fn all(db: &Connection, workspace: i64) -> Result<Vec<Erased>> {
    let all: Vec<Json<Erased>> =
        db.column("SELECT trace FROM erased WHERE coalesce(workspace, ?1) = ?1", [workspace])?;
    Ok(all.into_iter().map(|Json(erased)| erased).collect())
}

/// The erased texts, and the ids of the erased sessions.
pub fn of_the_home(db: &Connection) -> Result<(Option<Blot>, Vec<String>)> {
    let (mut texts, mut sessions) = (Vec::new(), Vec::new());
    for erased in all(db, 0)? {
        match erased {
            Erased::Text(trace) => texts.push(trace),
            Erased::Session(id, _) => sessions.push(id),
            Erased::Item(..) => {}
        }
    }
    Ok(((!texts.is_empty()).then(|| Blot::of_each(texts, Trace::erase_from)), sessions))
}

/// The session's events without what was erased. `None` if that was all of them.
pub fn kept_out<'a>(cx: Cx, session: &str, events: &'a [Event]) -> Result<Option<Cow<'a, [Event]>>> {
    let (mut texts, mut items, mut until) = (Vec::new(), Vec::new(), None);
    for erased in all(cx.db, cx.ws.id)? {
        match erased {
            Erased::Text(trace) => texts.push(trace),
            // A hook reports a call a moment after it was made.
            Erased::Item(trace, at)
                if events.first().is_some_and(|event| event.at < at + chrono::TimeDelta::minutes(1)) =>
            {
                items.push(trace)
            }
            Erased::Session(id, at) if id == session => until = until.max(Some(at)),
            _ => {}
        }
    }
    if texts.is_empty() && items.is_empty() && until.is_none() {
        return Ok(Some(events.into()));
    }
    let (texts, items) = (Blot::of_each(texts, Trace::erase_from), Blot::of_each(items, Trace::erase_from));
    let clean = |event: &Event| {
        let holds_copies = match &event.what {
            What::Call(call, _) => {
                call.tool.contains("evolve")
                    || crate::text::has_any(&call.target, &["evolve ", ".learnings", "memory/"])
            }
            what => matches!(what, What::Prompt(_)),
        };
        let mut what = serde_json::to_value(&event.what)?;
        // A bare word is the name of an event that has no text.
        let is_changed =
            what.is_object() && (texts.value("", &mut what) | (holds_copies && items.value("", &mut what)));
        Ok(if is_changed { Event { at: event.at, what: serde_json::from_value(what)? } } else { event.clone() })
    };
    let kept = events.iter().filter(|event| Some(event.at) > until).map(clean).collect::<Result<Vec<_>>>()?;
    Ok((!kept.is_empty() || events.is_empty()).then(|| kept.into()))
}
