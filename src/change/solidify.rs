//! Judges the trials, reverts what did harm, and tells the owner of each verdict.

use anyhow::Result;
use chrono::TimeDelta;
use evolve_store::Cx;
use evolve_store::config::Language;
use evolve_store::database::Sql;
use evolve_store::ids::ProposalNumber;
use evolve_store::ledger::{Act, Door};
use evolve_store::memory::language;

use super::gate::{Measure, Verdict};
use super::span::Presence;
use super::{Case, Change, Proposal, Status, apply, instructions, lock, pipeline, propose, queue, rule_sets, trial};

/// A kept patch that has been gone from its file for this long is offered again.
const GONE: TimeDelta = TimeDelta::days(1);

/// Returns the proposals about which there is news.
pub fn solidify(cx: Cx, door: Door) -> Result<Vec<Proposal>> {
    super::follow::lessons(cx, door)?;
    let _lock = lock::take(cx)?;
    let mut news = Vec::new();
    for mut proposal in watch_files(cx, door)? {
        let changed = match proposal.status {
            Status::Trial => judge(cx, door, &mut proposal)?,
            _ => offer_again_if_gone(cx, door, &mut proposal)?,
        };
        news.extend(changed.then_some(proposal));
    }
    news.extend(take_out_returned(cx, door)?);
    news.extend(queue::start_waiting(cx, door)?);
    rule_sets::publish(cx)?;
    Ok(news)
}

/// A change that was missing or committed when it was rolled back may come back with a checkout or a restored folder.
fn take_out_returned(cx: Cx, door: Door) -> Result<Vec<Proposal>> {
    let mut taken_out = Vec::new();
    for mut proposal in
        Proposal::select(cx.db, "workspace = ? AND status = 'reverted' AND history ->> 'may_return'", [cx.ws.id])?
    {
        let is_wanted_again = Proposal::all(cx)?
            .iter()
            .any(|other| other.status.is_in_force() && other.draft.change == proposal.draft.change);
        apply::follow_rename(cx, &mut proposal)?;
        if !is_wanted_again && matches!(apply::presence(cx, &proposal), Ok(Presence::At(_))) {
            pipeline::revert(cx, door, &mut proposal, "it came back after it was rolled back".into())?;
            tell(cx, &proposal, language(cx)?.pick("Change reverted", "改动已撤销"), "")?;
            taken_out.push(proposal);
        }
    }
    Ok(taken_out)
}

/// Notes which changes are in their files right now, so that uses without one do not count for it.
pub fn watch(cx: Cx, door: Door) -> Result<()> {
    if Proposal::with_status(cx, Status::Trial)?.is_empty() && instructions::in_the_way(cx)?.is_empty() {
        return Ok(());
    }
    // Whoever holds the lock is looking at the files already.
    cx.store.home.try_lock(lock::NAME)?.map_or(Ok(()), |_lock| watch_files(cx, door).map(drop))
}

fn watch_files(cx: Cx, door: Door) -> Result<Vec<Proposal>> {
    if !instructions::in_the_way(cx)?.is_empty() && pipeline::admit(cx).is_ok() {
        // A block that cannot be moved just now must not hold up the trials.
        instructions::make_way(cx).unwrap_or_else(|error| tracing::warn!("{error:#}"));
    }
    let mut in_force = Proposal::select(cx.db, "workspace = ? AND status IN ('trial', 'kept')", [cx.ws.id])?;
    for proposal in &mut in_force {
        if proposal.history.in_flight.is_some() {
            continue;
        }
        let has_moved = apply::follow_rename(cx, proposal)?;
        let present = !apply::is_gone(cx, proposal)?;
        let news = proposal.history.trial.as_mut().is_some_and(|trial| trial.note_presence(present, cx.now()));
        if news || has_moved || proposal.status == Status::Trial {
            proposal.save(cx)?;
        }
        if news {
            proposal.record(cx, door, if present { Act::BackInFile } else { Act::GoneFromFile })?;
        }
    }
    Ok(in_force)
}

fn judge(cx: Cx, door: Door, proposal: &mut Proposal) -> Result<bool> {
    let (Some(standing), Some(trial)) = (trial::standing(cx, proposal)?, &proposal.history.trial) else {
        return Ok(false);
    };
    let (lang, id) = (language(cx)?, proposal.id());
    let observed = standing.comparison.verdict(trial.is_out_of_time(cx.now()));
    let (keep, why) = match (observed, standing.votes.verdict()) {
        _ if standing.paused => return Ok(false),
        (Verdict::Loss(measure), _) => (
            Some(false),
            lang.pick(format!("{} got worse", name(lang, measure)), format!("{}变差了", name(lang, measure))),
        ),
        (_, Some(keep)) => (Some(keep), lang.pick("by your votes", "根据你的投票").to_owned()),
        (Verdict::Gain(measure), None) => (
            Some(true),
            lang.pick(format!("{} improved", name(lang, measure)), format!("{}改善了", name(lang, measure))),
        ),
        (Verdict::NoEffect, None) => (None, lang.pick("no measurable effect", "没有可测量的效果").to_owned()),
        (Verdict::TooEarly, None) => return Ok(false),
    };
    let reason = format!("{why}: {}", standing.describe(lang));
    let question = match keep {
        Some(true) => {
            let kept = cx.db.atomically(|| {
                proposal.end_trial(cx, door, Status::Kept, reason)?;
                tell(cx, proposal, lang.pick("Change kept", "改动已保留"), &format!("evolve rollback {id}"))
            });
            return kept.map(|()| true);
        }
        Some(false) => match pipeline::revert(cx, door, proposal, reason.clone()) {
            Ok(()) => return tell(cx, proposal, lang.pick("Change reverted", "改动已撤销"), "").map(|()| true),
            Err(error) => format!("{reason}; {error:#}"),
        },
        None => reason,
    };
    if standing.awaits_owner {
        return Ok(false);
    }
    proposal.history.trial.iter_mut().for_each(|trial| trial.awaits_owner = true);
    (proposal.changed, proposal.history.reason) = (cx.now(), Some(question));
    cx.db.atomically(|| {
        proposal.save(cx)?;
        proposal.record(cx, door, Act::AwaitsOwner)?;
        tell(
            cx,
            proposal,
            lang.pick("Your decision is needed", "需要你决定"),
            &format!("evolve keep {id}\nevolve rollback {id}"),
        )
    })?;
    Ok(true)
}

fn name(lang: Language, measure: Measure) -> &'static str {
    match measure {
        Measure::Precision => lang.pick("the pass rate", "通过率"),
        Measure::Time => lang.pick("time", "耗时"),
        Measure::Cost => lang.pick("cost", "成本"),
    }
}

fn offer_again_if_gone(cx: Cx, door: Door, kept: &mut Proposal) -> Result<bool> {
    let gone_for_long =
        kept.history.trial.as_ref().and_then(|trial| trial.absent_since).is_some_and(|since| cx.now() - since >= GONE);
    if let Some(number) = kept.history.offered_again {
        let back = matches!(apply::presence(cx, kept), Ok(Presence::At(_)));
        return settle_offer(cx, door, kept, number, back).map(|()| false);
    }
    let Change::Patch { skill, path, span } = &kept.draft.change else { return Ok(false) };
    let Some(Ok(draft)) = gone_for_long.then(|| propose::patch(skill.clone(), path.clone(), &span.old, &span.new))
    else {
        return Ok(false);
    };
    let rationale = format!(
        "{} was kept, but has been gone from the file for a day, perhaps through an update. {}",
        kept.id(),
        kept.draft.case.rationale
    );
    let lang = language(cx)?;
    cx.db.atomically(|| {
        let offer =
            Proposal::insert(cx, door, draft.with(Case { rationale, is_a_copy: true, ..kept.draft.case.clone() }))?;
        kept.history.offered_again = Some(offer.number);
        kept.save(cx)?;
        tell(
            cx,
            &offer,
            lang.pick("A kept change is gone from its file", "已保留的改动从文件中消失了"),
            &format!("evolve approve {}", offer.id()),
        )
    })?;
    Ok(true)
}

/// The offer lapses if the patch comes back by itself, and replaces the old proposal if it is taken.
fn settle_offer(cx: Cx, door: Door, kept: &mut Proposal, number: ProposalNumber, back: bool) -> Result<()> {
    let Some(mut offer) = Proposal::select(cx.db, "number = ?", [number])?.pop() else { return Ok(()) };
    match offer.status {
        Status::Pending if back => {
            kept.history.offered_again = None;
            kept.save(cx)?;
            offer.advance(cx, door, Status::Stale, Some(format!("{} is back in the file", kept.id())))
        }
        Status::Pending | Status::Approved => Ok(()),
        _ => {
            kept.advance(cx, door, Status::Stale, Some(format!("gone from its file; offered again as {}", offer.id())))
        }
    }
}

/// Without a chat, the owner hears of it in the review and at the day's first session.
pub(super) fn tell(cx: Cx, proposal: &Proposal, title: &str, commands: &str) -> Result<()> {
    super::notice::post(cx, proposal, title, commands)
}
