//! Finds the workspace that an id belongs to.

use anyhow::{Context, Result, ensure};
use evolve_store::Cx;
use evolve_store::memory::{GLOBAL, Item, mirror};
use evolve_store::workspace::Workspace;

use super::Operation;
use crate::change::skill::Reach;
use crate::observe::learning::Card;

/// Runs the operation where the id says, as `shop/ERR-20260325-001` and a learned lesson's do, or else here. It gets the plain id.
pub fn at_its_place<T>(op: Operation, id: &str, operation: impl FnOnce(Operation, &str) -> Result<T>) -> Result<T> {
    let (cx, id) = (op.cx, id.trim().trim_matches(['[', ']']));
    let (ws, id) = match id.split_once('/') {
        Some((tag, id)) => (Workspace::by_tag(cx.store, cx.db, tag), id),
        None if Card::is_a_name(id) => {
            (lesson(cx, id).and_then(|card| Workspace::by_id(cx.store, cx.db, card.workspace)), id)
        }
        None => return operation(op, id),
    };
    // The same words whether or not that workspace exists.
    let is_here = ws.as_ref().is_ok_and(|ws| ws.id == cx.ws.id);
    ensure!(is_here || op.reach == Reach::Everywhere, "a token reaches only its own workspace, which has no {id}");
    operation(Operation { cx: Cx { ws: &ws?, ..cx }, ..op }, id)
}

/// For an owner who is in no workspace: a plain id gets the tag of the only one among these that has it.
pub fn qualified(cx: Cx, among: &[Workspace], id: &str) -> Result<String> {
    let mut spellings = Vec::new();
    for ws in among.iter().filter(|_| !id.contains('/') && !Card::is_a_name(id)) {
        mirror::refresh(Cx { ws, ..cx })?;
        if Item::named(Cx { ws, ..cx }, id)?.iter().any(|item| item.workspace != GLOBAL) {
            spellings.push(format!("{}/{id}", ws.tag(cx.store, cx.db)?));
        }
    }
    ensure!(spellings.len() <= 1, "{id} is in several workspaces; name one of {}", spellings.join(", "));
    Ok(spellings.pop().unwrap_or_else(|| id.to_owned()))
}

pub fn lesson(cx: Cx, name: &str) -> Result<Card> {
    Card::by_name(cx.db, name)?
        .with_context(|| format!("no lesson has the id {name}; `evolve briefing --full` lists them"))
}
