//! The guards around every change, in the order in which they run. The caller holds the lock on changes.

use std::path::PathBuf;

use anyhow::{Context, Result};
use evolve_store::Cx;
use evolve_store::database::Sql;
use evolve_store::ledger::Door;
use serde::{Deserialize, Serialize};

use super::apply::{self, Stale};
use super::snapshot::Snapshot;
use super::trial::Trial;
use super::{Change, Proposal, Status, block, git, instructions, rule_sets, skill, validate};
use crate::audit::{passport, protected, witness};
use crate::safety::{self, Work};

/// Stored before a file is touched, so that the next start knows what a crash interrupted.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum InFlight {
    Applying,
    Reverting { reason: String },
}

/// The kill switch, the circuit breaker and the passport. A change that they stop stays as it is.
pub fn admit(cx: Cx) -> Result<()> {
    safety::check(cx.store, cx.db, Work::Change)?;
    passport::check(cx)
}

/// Applies an approved change and opens its trial, or leaves the files as they were and records why.
pub fn run(cx: Cx, door: Door, proposal: &mut Proposal) -> Result<()> {
    admit(cx)?;
    if let Change::Instruction { .. } = proposal.draft.change {
        // The project may have got other files since this was proposed.
        instructions::make_way(cx)?;
        *proposal = Proposal::by_id(cx.db, &proposal.id())?;
    }
    let (started, target) = (std::time::Instant::now(), target(cx, &proposal.draft.change));
    passport::issue(cx, &witness::observe(cx, door)?)?;
    let commit = git::prepare(cx, proposal, target.as_deref());
    proposal.history.in_flight = Some(InFlight::Applying);
    proposal.save(cx)?;

    let mut guarded = || {
        let trial = Trial::open(cx, proposal)?;
        let snapshot = step("snapshot", || Snapshot::take(cx, &proposal.id(), target.as_deref()))?;
        step("path guard", || guard_path(cx, &proposal.draft.change))?;
        step("apply", || apply::apply(cx, proposal))?;
        step("checks", || apply::check_result(cx, proposal))?;
        let validated = step("validation", || validate::run(cx, &proposal.draft.case.validation));
        // Also after a failed validation, which may have done its harm first.
        step("integrity gate", || snapshot.check_protected(cx).and_then(|()| passport::check(cx)))?;
        validated?;
        let mut applied = proposal.clone();
        // The owner's own word is not put on trial.
        applied.history.trial = Some(trial).filter(|_| !applied.draft.change.is_a_saying());
        let status = if applied.history.trial.is_some() { Status::Trial } else { Status::Kept };
        step("record", || settle(cx, door, &mut applied, status, None))?;
        anyhow::Ok(applied)
    };
    match guarded() {
        Ok(applied) => *proposal = applied,
        Err(error) => {
            let status = if error.is::<Stale>() { Status::Stale } else { Status::Failed };
            let not_undone = take_back(cx, proposal).err().map(|cause| format!("; it could not be undone: {cause:#}"));
            settle(cx, door, proposal, status, Some(format!("{error:#}{}", not_undone.unwrap_or_default())))?;
        }
    }
    if proposal.status == Status::Trial {
        commit
            .iter()
            .for_each(|commit| commit.make(&format!("Apply {}: {}", proposal.id(), proposal.draft.case.title)));
    }
    if proposal.status != Status::Stale {
        safety::note_change(cx, door, &proposal.id(), proposal.status == Status::Failed, started.elapsed())?;
    }
    passport::issue(cx, &witness::observe(cx, door)?)
}

/// Takes a change out again. No guard stops this.
pub fn revert(cx: Cx, door: Door, proposal: &mut Proposal, mut reason: String) -> Result<()> {
    apply::follow_rename(cx, proposal)?;
    apply::check_branch(cx, proposal)?;
    let file = target(cx, &proposal.draft.change);
    file.iter().try_for_each(|path| cx.ws.check_link(path))?;
    let is_gone = apply::is_gone(cx, proposal)?;
    proposal.history.may_return |= (is_gone && file.is_some()) || apply::is_committed(proposal);
    if let Some(path) = file.filter(|_| is_gone) {
        reason += &format!("; it is not in {} now, and is taken out if it comes back", path.display());
    }
    witness::observe(cx, door)?;
    let commit = git::prepare(cx, proposal, target(cx, &proposal.draft.change).as_deref());
    proposal.history.in_flight = Some(InFlight::Reverting { reason: reason.clone() });
    proposal.save(cx)?;
    if let Err(error) = step("undo", || apply::undo(cx, proposal)) {
        proposal.history.in_flight = None;
        proposal.save(cx)?;
        return Err(error);
    }
    settle(cx, door, proposal, Status::Reverted, Some(reason))?;
    commit.iter().for_each(|commit| commit.make(&format!("Revert {}: {}", proposal.id(), proposal.draft.case.title)));
    Ok(())
}

/// Finishes an interrupted revert, and undoes an interrupted change, which stays approved and is tried again.
pub fn recover(cx: Cx, door: Door, proposal: &mut Proposal) -> Result<()> {
    let (status, reason) = match proposal.history.in_flight.clone() {
        Some(InFlight::Applying) => match take_back(cx, proposal) {
            Ok(()) => {
                (Status::Approved, "it was interrupted and undone, and starts again with the next slow loop".to_owned())
            }
            Err(error) => (Status::Failed, format!("it was interrupted and could not be undone: {error:#}")),
        },
        Some(InFlight::Reverting { reason }) => match apply::undo(cx, proposal) {
            Ok(()) => (Status::Reverted, reason),
            Err(error) => {
                (proposal.history.in_flight, proposal.history.reason) = (None, Some(format!("{error:#}")));
                return proposal.save(cx);
            }
        },
        None => return Ok(()),
    };
    settle(cx, door, proposal, status, Some(reason))
}

fn take_back(cx: Cx, proposal: &mut Proposal) -> Result<()> {
    if proposal.history.touched {
        apply::undo(cx, proposal)?;
    }
    let history = &mut proposal.history;
    (history.touched, history.placement, history.memory) = (false, None, None);
    Ok(())
}

/// Stores the outcome, the file's new hash and the end of the flight together.
fn settle(cx: Cx, door: Door, proposal: &mut Proposal, status: Status, reason: Option<String>) -> Result<()> {
    proposal.history.in_flight = None;
    if let Some(trial) = proposal.history.trial.as_mut().filter(|_| status == Status::Reverted) {
        trial.ended = trial.ended.or(Some(cx.now()));
    }
    cx.db.atomically(|| {
        target(cx, &proposal.draft.change).iter().try_for_each(|path| witness::written_by_us(cx, path))?;
        proposal.advance(cx, door, status, reason)
    })
}

/// The one file that a change writes.
pub fn target(cx: Cx, change: &Change) -> Option<PathBuf> {
    match change {
        Change::Patch { path, .. } | Change::Create { path, .. } | Change::Instruction { path, .. } => {
            Some(path.clone())
        }
        Change::Rule(_) => Some(rule_sets::list_path(cx)),
        Change::Memory { .. } | Change::Saying { .. } => None,
    }
}

/// Links may have been made since the change was proposed, so they are resolved again.
pub fn guard_path(cx: Cx, change: &Change) -> Result<()> {
    let Some(path) = target(cx, change) else { return Ok(()) };
    cx.ws.check_link(&path)?;
    if change.skill().is_some() { skill::check_target(&path) } else { block::check_target(&path) }?;
    protected::check_writable(cx, &path)
}

/// Names the step in its error. A debug build can be made to fail or die after it, by `EVOLVE_FAULT`.
fn step<T>(name: &str, work: impl FnOnce() -> Result<T>) -> Result<T> {
    let fault = |when: &str| match std::env::var("EVOLVE_FAULT").ok().filter(|_| cfg!(debug_assertions)) {
        Some(fault) if fault == format!("fail {when} {name}") => Err(anyhow::anyhow!("an injected fault")),
        Some(fault) if fault == format!("die {when} {name}") => std::process::abort(),
        _ => Ok(()),
    };
    let stale_or_named = |error: anyhow::Error| {
        if error.is::<Stale>() { Err(error) } else { Err(error).context(format!("{name} failed")) }
    };
    fault("before").and_then(|()| work()).and_then(|value| fault("after").map(|()| value)).or_else(stale_or_named)
}
