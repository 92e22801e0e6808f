//! Takes back what was made from something that the owner has had forgotten.

use anyhow::Result;
use evolve_store::Cx;
use evolve_store::ledger::Door;
use evolve_store::memory::{GLOBAL, Item};
use evolve_store::workspace::Workspace;

use super::{Proposal, Status, lock, pipeline};

/// Rolls back and blanks the proposals that quote an item which is being forgotten.
pub fn promotions_of(cx: Cx, door: Door, item: &Item) -> Result<()> {
    const WHY: &str = "what it was made from was forgotten";
    let _lock = lock::take(cx)?;
    for mut proposal in Proposal::select(cx.db, "draft ->> '$.change.kind' IN ('instruction', 'memory', 'saying')", [])?
    {
        let made_it = proposal.history.memory == Some(item.key);
        let is_its_own = item.workspace == proposal.workspace || item.workspace == GLOBAL;
        if !(made_it || is_its_own && proposal.draft.case.evidence.first() == Some(&item.reference)) {
            continue;
        }
        let ws = Workspace::by_id(cx.store, cx.db, proposal.workspace)?;
        let cx = Cx { ws: &ws, ..cx };
        // A line that the owner has edited since is theirs, and cannot be rolled back.
        let stays =
            proposal.status.is_in_force() && !made_it && pipeline::revert(cx, door, &mut proposal, WHY.into()).is_err();
        proposal.erase_text(cx)?;
        if stays || proposal.status.is_open() || proposal.status == Status::Kept {
            proposal.advance(cx, door, Status::Stale, Some(WHY.into()))?;
        }
    }
    Ok(())
}
