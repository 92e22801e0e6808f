//! The owner's decisions. No agent's door leads here.

use anyhow::{Result, ensure};

use super::apply::{self, Stale};
use super::{Proposal, Status};
use crate::env::Cx;
use crate::ledger::Door;

/// Runs `decision` on the proposal's latest state, while no other process decides anything.
pub(super) fn deciding(cx: Cx, id: &str, decision: impl FnOnce(&mut Proposal) -> Result<()>) -> Result<Proposal> {
    let _lock = cx.env.home.lock("changes")?;
    let mut proposal = Proposal::by_id(cx.db, id)?;
    decision(&mut proposal)?;
    Ok(proposal)
}

pub fn check_open(proposal: &Proposal) -> Result<()> {
    ensure!(
        matches!(proposal.status, Status::Pending | Status::Approved),
        "{} is {}, and no longer waits for a decision",
        proposal.id(),
        proposal.status
    );
    Ok(())
}

pub fn approve(cx: Cx, door: Door, id: &str) -> Result<Proposal> {
    deciding(cx, id, |proposal| {
        check_open(proposal)?;
        proposal.history.approved_through = Some(door);
        proposal.advance(cx, door, Status::Approved, None)?;
        match apply::apply(cx, proposal) {
            Ok(()) => proposal.advance(cx, door, Status::Trial, None),
            Err(error) => {
                let status = if error.is::<Stale>() { Status::Stale } else { Status::Failed };
                proposal.advance(cx, door, status, Some(format!("{error:#}")))?;
                Err(error.context(format!("{} is {status}", proposal.id())))
            }
        }
    })
}

pub fn reject(cx: Cx, door: Door, id: &str, reason: Option<String>) -> Result<Proposal> {
    deciding(cx, id, |proposal| {
        check_open(proposal)?;
        proposal.advance(cx, door, Status::Rejected, reason)
    })
}

pub fn rollback(cx: Cx, door: Door, id: &str) -> Result<Proposal> {
    deciding(cx, id, |proposal| {
        ensure!(
            proposal.status.is_in_force(),
            "{id} is {}; only an applied change can be rolled back",
            proposal.status
        );
        apply::undo(cx, proposal)?;
        proposal.advance(cx, door, Status::Reverted, Some("rolled back by the owner".into()))
    })
}
