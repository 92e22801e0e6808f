//! The owner's decisions. No agent's door leads here.

use anyhow::{Context, Result, bail, ensure};
use rusqlite::Connection;

use super::{Change, Proposal, Status, apply, evaluate, follow, pipeline, rule_sets, solidify};
use crate::audit::{protected, witness};
use crate::choice::choice;
use crate::env::{Cx, Env};
use crate::files;
use crate::home::Lock;
use crate::ledger::{Act, Door};
use crate::memory::{GLOBAL, Item};
use crate::workspace::Workspace;

pub(super) const LOCK: &str = "changes";

choice!(Vote { Good = "good", Bad = "bad", Neutral = "neutral" });

/// Workspaces can share a skill, so one lock covers every change in the home.
pub(super) fn lock(cx: Cx) -> Result<Lock> {
    let lock = cx.env.home.lock(LOCK)?;
    recover_interrupted(cx.env, cx.db)?;
    Ok(lock)
}

/// What a process does at its start: finishes or undoes what a killed one left half done.
pub fn recover(env: &Env) -> Result<()> {
    files::finish_torn_appends(&env.home)?;
    let db = env.store.connect()?;
    if interrupted(&db)?.is_empty() {
        return Ok(());
    }
    // If the lock is held, the change is not interrupted but under way.
    env.home.try_lock(LOCK)?.map_or(Ok(()), |_lock| recover_interrupted(env, &db))
}

fn interrupted(db: &Connection) -> Result<Vec<Proposal>> {
    Proposal::select(db, "status IN ('approved', 'trial', 'kept') AND history ->> 'in_flight' IS NOT NULL", [])
}

fn recover_interrupted(env: &Env, db: &Connection) -> Result<()> {
    for mut proposal in interrupted(db)? {
        let ws = Workspace::by_id(env, db, proposal.workspace)?;
        pipeline::recover(Cx { env, db, ws: &ws }, Door::Scheduler, &mut proposal)?;
    }
    Ok(())
}

/// Runs `decision` on the proposal's latest state, and then whatever that makes room for.
fn deciding(cx: Cx, door: Door, id: &str, decision: impl FnOnce(&mut Proposal) -> Result<()>) -> Result<Proposal> {
    let _lock = lock(cx)?;
    let mut proposal = Proposal::by_id(cx.db, id)?;
    decision(&mut proposal)?;
    start_waiting(cx, door)?;
    publish_rules(cx).with_context(|| format!("{id} is {}, but the list of rules is out of date", proposal.status))?;
    Ok(proposal)
}

fn expect(proposal: &Proposal, allowed: &[Status], what: &str) -> Result<()> {
    let why = proposal
        .history
        .reason
        .as_ref()
        .filter(|_| proposal.history.withdrawn)
        .map(|reason| format!(", since {reason}"));
    ensure!(
        allowed.contains(&proposal.status),
        "{} is {}{}; only {what}",
        proposal.id(),
        proposal.status,
        why.unwrap_or_default()
    );
    Ok(())
}

/// Makes a pending proposal ready to be shown: checks that it still fits its file, and runs the evaluator.
pub fn prepare(cx: Cx, door: Door, id: &str) -> Result<Proposal> {
    follow::lessons(cx, door)?;
    let mut proposal = Proposal::by_id(cx.db, id)?;
    expect(&proposal, &[Status::Pending], "a pending proposal can be approved")?;
    pipeline::admit(cx)?;
    let fits = match &proposal.draft.change {
        Change::Patch { path, span, .. } => {
            span.apply(&files::read(path)?).map(drop).ok_or_else(|| apply::changed_since(path))
        }
        _ => Ok(()),
    };
    // Not under the lock, since an evaluator can take minutes.
    let evaluation = match (&fits, proposal.history.evaluation.take()) {
        (Ok(()), None) => evaluate::evaluate(cx, &proposal.draft.change)?,
        (_, earlier) => earlier,
    };
    deciding(cx, door, id, |proposal| {
        expect(proposal, &[Status::Pending], "a pending proposal can be approved")?;
        proposal.history.evaluation.clone_from(&evaluation);
        let (status, reason) = match (fits, evaluation) {
            (Err(stale), _) => (Status::Stale, stale.to_string()),
            (_, Some(evaluation)) if !evaluation.losses.is_empty() => {
                (Status::Rejected, format!("the evaluator found a loss: {evaluation}"))
            }
            _ => return proposal.save(cx),
        };
        proposal.advance(cx, door, status, Some(reason.clone()))?;
        bail!("{id} is {status}: {reason}")
    })
}

/// A proposal never changes once stored, so approving it by id approves the diff that was shown.
pub fn approve(cx: Cx, door: Door, id: &str) -> Result<Proposal> {
    prepare(cx, door, id)?;
    deciding(cx, door, id, |proposal| {
        expect(proposal, &[Status::Pending], "a pending proposal can be approved")?;
        pipeline::admit(cx)?;
        proposal.history.approved_through = Some(door);
        let ahead = on_trial_for_same_skill(cx, proposal)?;
        proposal.advance(
            cx,
            door,
            Status::Approved,
            ahead.as_ref().map(|ahead| format!("waits until the trial of {} ends", ahead.id())),
        )?;
        if ahead.is_none() {
            pipeline::run(cx, door, proposal)?;
            ensure!(
                proposal.status == Status::Trial,
                "{id} is {}: {}",
                proposal.status,
                proposal.history.reason.as_deref().unwrap_or_default()
            );
        }
        Ok(())
    })
}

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
            let lang = crate::memory::language(cx)?;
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

pub(super) fn end_trial(cx: Cx, door: Door, proposal: &mut Proposal, status: Status, reason: String) -> Result<()> {
    proposal.history.trial.iter_mut().for_each(|trial| trial.ended = trial.ended.or(Some(cx.now())));
    proposal.advance(cx, door, status, Some(reason))
}

pub fn reject(cx: Cx, door: Door, id: &str, reason: Option<String>) -> Result<Proposal> {
    deciding(cx, door, id, |proposal| {
        expect(proposal, &[Status::Pending, Status::Approved], "a proposal that is not applied yet can be rejected")?;
        proposal.advance(cx, door, Status::Rejected, reason)
    })
}

pub fn rollback(cx: Cx, door: Door, id: &str, reason: Option<String>) -> Result<Proposal> {
    deciding(cx, door, id, |proposal| {
        expect(proposal, &[Status::Trial, Status::Kept], "an applied change can be rolled back")?;
        pipeline::revert(cx, door, proposal, reason.unwrap_or_else(|| "rolled back by the owner".into()))
    })
}

pub fn keep(cx: Cx, door: Door, id: &str) -> Result<Proposal> {
    deciding(cx, door, id, |proposal| {
        expect(proposal, &[Status::Trial], "a change on trial can be kept")?;
        end_trial(cx, door, proposal, Status::Kept, "kept by the owner's decision".into())
    })
}

/// The vote is counted when the trial is next judged.
pub fn vote(cx: Cx, door: Door, id: &str, vote: Vote) -> Result<Proposal> {
    deciding(cx, door, id, |proposal| {
        expect(proposal, &[Status::Trial], "a change on trial takes votes")?;
        let votes = &mut proposal.history.trial.as_mut().context("the proposal has no trial")?.votes;
        let (count, act) = match vote {
            Vote::Good => (&mut votes.good, Act::VotedGood),
            Vote::Bad => (&mut votes.bad, Act::VotedBad),
            Vote::Neutral => (&mut votes.neutral, Act::VotedNeutral),
        };
        *count += 1;
        proposal.save(cx)?;
        proposal.record(cx, door, act)
    })
}

/// Puts exactly the rules of an earlier version in force, as a new version. Version 0 has none.
pub fn restore_rules(cx: Cx, door: Door, version: u32) -> Result<()> {
    let _lock = lock(cx)?;
    let found =
        rule_sets::versions(cx)?.into_iter().find(|known| known.version == version).map(|known| known.proposals);
    let wanted = found
        .or_else(|| (version == 0).then(Vec::new))
        .with_context(|| format!("there is no version {version}; `evolve rules` lists them"))?;
    let mut rules = Proposal::all(cx)?;
    rules.retain(|proposal| {
        matches!(proposal.draft.change, Change::Rule(_))
            && wanted.contains(&proposal.id()) != proposal.status.is_in_force()
    });
    // Taking rules out is a rollback, which always works. Putting one back is a change.
    if rules.iter().any(|rule| !rule.status.is_in_force()) {
        pipeline::admit(cx)?;
    }
    for mut rule in rules {
        let status = if rule.status.is_in_force() { Status::Reverted } else { Status::Kept };
        end_trial(cx, door, &mut rule, status, format!("the owner restored rule set {version}"))?;
    }
    publish_rules(cx)
}

/// Brings the list of rules and their versions up to date, and takes what that writes as our own doing.
pub(super) fn publish_rules(cx: Cx) -> Result<()> {
    let path = rule_sets::list_path(cx);
    let before = protected::hash(&path);
    rule_sets::publish(cx)?;
    if protected::hash(&path) == before { Ok(()) } else { witness::written_by_us(cx, &path) }
}

/// Records outside edits and a witness of the files, at a moment when no change is under way.
pub fn witness_files(cx: Cx, door: Door) -> Result<()> {
    let _lock = lock(cx)?;
    witness::observe(cx, door).map(drop)
}

/// Rolls back and blanks the proposals that quote an item which is being forgotten.
pub fn erase_promotions_of(cx: Cx, door: Door, item: &Item) -> Result<()> {
    const WHY: &str = "what it was made from was forgotten";
    let _lock = lock(cx)?;
    for mut proposal in Proposal::select(cx.db, "draft ->> '$.change.kind' IN ('instruction', 'memory')", [])? {
        let made_it = proposal.history.memory == Some(item.key);
        let is_its_own = item.workspace == proposal.workspace || item.workspace == GLOBAL;
        if !(made_it || is_its_own && proposal.draft.case.evidence.first() == Some(&item.reference)) {
            continue;
        }
        let ws = Workspace::by_id(cx.env, cx.db, proposal.workspace)?;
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
