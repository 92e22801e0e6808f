//! The owner's decisions. No agent's door leads here.

use anyhow::{Context, Result, bail, ensure};
use evolve_base::choice::choice;
use evolve_store::ledger::{Act, Door};
use evolve_store::memory::language;
use evolve_store::workspace::Workspace;
use evolve_store::{Cx, files};

use super::{Change, Proposal, Status, apply, evaluate, follow, lock, pipeline, queue, rule_sets, trial};

choice!(Vote { Good = "good", Bad = "bad", Neutral = "neutral" });

impl Vote {
    pub fn count_in(self, votes: &mut super::gate::Votes) -> &mut u32 {
        match self {
            Self::Good => &mut votes.good,
            Self::Bad => &mut votes.bad,
            Self::Neutral => &mut votes.neutral,
        }
    }
}

/// Runs `decision` on the proposal's latest state, and then whatever that makes room for.
fn deciding(cx: Cx, door: Door, id: &str, decision: impl FnOnce(&mut Proposal) -> Result<()>) -> Result<Proposal> {
    let _lock = lock::take(cx)?;
    let mut proposal = Proposal::by_id(cx.db, id)?;
    decision(&mut proposal)?;
    queue::start_waiting(cx, door)?;
    rule_sets::publish(cx)
        .with_context(|| format!("{id} is {}, but the list of rules is out of date", proposal.status))?;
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
                (Status::Rejected, format!("the evaluator found a loss: {}", evaluation.describe(language(cx)?)))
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
        let ahead = queue::on_trial_for_same_skill(cx, proposal)?;
        proposal.advance(
            cx,
            door,
            Status::Approved,
            ahead.as_ref().map(|ahead| format!("waits until the trial of {} ends", ahead.id())),
        )?;
        if ahead.is_none() {
            pipeline::run(cx, door, proposal)?;
            ensure!(
                proposal.status.is_in_force(),
                "{id} is {}: {}",
                proposal.status,
                proposal.history.reason.as_deref().unwrap_or_default()
            );
        }
        Ok(())
    })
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
        proposal.end_trial(cx, door, Status::Kept, "kept by the owner's decision".into())
    })
}

/// The vote is counted when the trial is next judged. On the dashboard it replaces the last one, until the change is used again.
pub fn vote(cx: Cx, door: Door, id: &str, vote: Vote) -> Result<Proposal> {
    deciding(cx, door, id, |proposal| {
        expect(proposal, &[Status::Trial], "a change on trial takes votes")?;
        let standing = trial::standing(cx, proposal)?;
        let (standing, trial) = standing.zip(proposal.history.trial.as_mut()).context("the proposal has no trial")?;
        if door == Door::Dashboard {
            match standing.open_vote {
                Some(earlier) if earlier == vote => return Ok(()),
                Some(earlier) => *earlier.count_in(&mut trial.votes) -= 1,
                None => {}
            }
            trial.open_vote = Some((vote, standing.comparison.uses_after));
        }
        *vote.count_in(&mut trial.votes) += 1;
        let act = match vote {
            Vote::Good => Act::VotedGood,
            Vote::Bad => Act::VotedBad,
            Vote::Neutral => Act::VotedNeutral,
        };
        proposal.save(cx)?;
        proposal.record(cx, door, act)
    })
}

/// Lifts what has stopped evolve, and starts the approved changes that had to wait, in every workspace.
pub fn resume(cx: Cx, door: Door) -> Result<()> {
    crate::safety::resume(cx, door)?;
    for ws in &Workspace::active(cx.store)? {
        let cx = Cx { ws, ..cx };
        if !Proposal::with_status(cx, Status::Approved)?.is_empty() {
            let _lock = lock::take(cx)?;
            queue::start_waiting(cx, door)?;
            rule_sets::publish(cx)?;
        }
    }
    Ok(())
}

/// Puts exactly the rules of an earlier version in force, as a new version. Version 0 has none.
pub fn restore_rules(cx: Cx, door: Door, version: u32) -> Result<()> {
    let _lock = lock::take(cx)?;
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
        rule.end_trial(cx, door, status, format!("the owner restored rule set {version}"))?;
    }
    rule_sets::publish(cx)
}
