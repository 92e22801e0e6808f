//! What only the owner does to a lesson, an entry or a memory: muting it, and forgetting it.

use anyhow::Result;
use evolve_store::memory::Item;
use serde::Serialize;

use super::known::Subject;
use super::{Operation, naming};
use crate::change::follow;
use crate::upkeep::forget;

#[derive(Debug, Serialize)]
pub struct Steered {
    pub id: String,
    pub muted: bool,
    pub warnings: Vec<String>,
}

/// What is muted is told to no agent, and can still be searched for.
pub fn mute(op: Operation, id: &str, muted: bool) -> Result<Steered> {
    naming::at_its_place(op, id, |Operation { cx, door, .. }, id| {
        let subject = Subject::named(cx, "ID", id)?;
        match &subject {
            Subject::Item(item) => item.set_muted(cx.db, muted)?,
            Subject::Lesson(card) => card.set_muted(cx.db, muted)?,
        }
        follow::lessons(cx, door)?;
        Ok(Steered { id: subject.id(), muted, warnings: Vec::new() })
    })
}

pub fn forget(op: Operation, id: &str) -> Result<Steered> {
    naming::at_its_place(op, id, |Operation { cx, door, .. }, id| {
        // One that was deleted from its file by hand is still in the database.
        let deleted = || Some(Subject::Item(Item::deleted(cx, id).ok()??.into()));
        let subject = Subject::named(cx, "ID", id).or_else(|error| deleted().ok_or(error))?;
        let warnings = match &subject {
            Subject::Item(item) => forget::forget(cx, door, item)?,
            Subject::Lesson(card) => forget::lesson(cx, door, card)?,
        };
        Ok(Steered { id: subject.id(), muted: false, warnings })
    })
}
