//! The hosts' transcripts still hold what was erased. A trace of it keeps it from being recorded again.

use anyhow::Result;
use evolve_base::clock::Time;
use rusqlite::Connection;
use serde::{Deserialize, Serialize};

use super::Blot;
use super::needle::{Needle, Trace};
use crate::Cx;
use crate::database::{Json, Sql};
use crate::ids::WorkspaceId;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Erased {
    Text(Trace),
    /// The text of an item, and when it was forgotten. Said again later, it is news.
    Item(Trace, Time),
    Session(String, Time),
}

fn leave(db: &Connection, workspace: Option<WorkspaceId>, erased: Erased) -> Result<()> {
    db.run("INSERT INTO erased VALUES (?, ?)", (workspace, Json(erased))).map(drop)
}

pub fn of_text(db: &Connection, needle: &Needle) -> Result<()> {
    leave(db, None, Erased::Text(needle.trace()))
}

pub fn of_item(db: &Connection, workspace: Option<WorkspaceId>, needle: &Needle, now: Time) -> Result<()> {
    leave(db, workspace, Erased::Item(needle.trace(), now))
}

pub fn of_session(db: &Connection, id: &str, now: Time) -> Result<()> {
    leave(db, None, Erased::Session(id.to_owned(), now))
}

fn all(db: &Connection, workspace: WorkspaceId) -> Result<Vec<Erased>> {
    let all: Vec<Json<Erased>> =
        db.column("SELECT trace FROM erased WHERE coalesce(workspace, ?1) = ?1", [workspace])?;
    Ok(all.into_iter().map(|Json(erased)| erased).collect())
}

/// The erased texts, and the ids of the erased sessions.
pub fn of_the_home(db: &Connection) -> Result<(Option<Blot>, Vec<String>)> {
    let (mut texts, mut sessions) = (Vec::new(), Vec::new());
    for erased in all(db, crate::memory::GLOBAL)? {
        match erased {
            Erased::Text(trace) => texts.push(trace),
            Erased::Session(id, _) => sessions.push(id),
            Erased::Item(..) => {}
        }
    }
    Ok(((!texts.is_empty()).then(|| Blot::of_each(texts, Trace::erase_from)), sessions))
}

/// What must be kept out of a session's new events.
pub struct Screen {
    pub texts: Blot,
    /// The texts of forgotten items, which count only where they are copies.
    pub items: Blot,
    /// The session was erased up to here.
    pub until: Option<Time>,
}

/// `None` if nothing was erased that concerns events from `first` on.
pub fn screen(cx: Cx, session: &str, first: Option<Time>) -> Result<Option<Screen>> {
    let (mut texts, mut items, mut until) = (Vec::new(), Vec::new(), None);
    for erased in all(cx.db, cx.ws.id)? {
        match erased {
            Erased::Text(trace) => texts.push(trace),
            // A hook reports a call a moment after it was made.
            Erased::Item(trace, at) if first.is_some_and(|first| first < at + chrono::TimeDelta::minutes(1)) => {
                items.push(trace)
            }
            Erased::Session(id, at) if id == session => until = until.max(Some(at)),
            _ => {}
        }
    }
    Ok((!texts.is_empty() || !items.is_empty() || until.is_some()).then(|| Screen {
        texts: Blot::of_each(texts, Trace::erase_from),
        items: Blot::of_each(items, Trace::erase_from),
        until,
    }))
}
