//! A skill has one trial at a time, so approved changes to it wait their turn.

use anyhow::Result;
use evolve_store::Cx;
use evolve_store::ledger::Door;

use super::{Proposal, Status, pipeline, solidify};

pub(super) fn on_trial_for_same_skill(cx: Cx, proposal: &Proposal) -> Result<Option<Proposal>> {
    Ok(Proposal::select(cx.db, "status = 'trial'", [])?
        .into_iter()
        .find(|other| other.draft.change.is_to_same_skill_as(&proposal.draft.change)))
}

/// Starts the approved changes whose turn has come, and those that a crash interrupted.
pub(super) fn start_waiting(cx: Cx, door: Door) -> Result<Vec<Proposal>> {
    let mut waiting = Proposal::with_status(cx, Status::Approved)?;
    waiting.sort_by_key(|proposal| proposal.changed);
    let mut started = Vec::new();
    for mut proposal in waiting {
        if on_trial_for_same_skill(cx, &proposal)?.is_none() && pipeline::admit(cx).is_ok() {
            pipeline::run(cx, door, &mut proposal)?;
            let lang = evolve_store::memory::language(cx)?;
            let title = if proposal.status == Status::Trial {
                lang.pick("A waiting change is now on trial", "排队的改动开始试用")
            } else {
                lang.pick("A waiting change could not be applied", "排队的改动无法应用")
            };
            solidify::tell(cx, &proposal, title, "")?;
            started.push(proposal);
        }
    }
    Ok(started)
}
