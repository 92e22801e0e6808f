//! A proposal follows the lesson that it was made from: when that is edited, marked wrong or retired, it is withdrawn.

use std::collections::HashMap;

use anyhow::Result;
use evolve_base::clock::Time;
use evolve_learn::Standing;
use evolve_store::Cx;
use evolve_store::config::Language;
use evolve_store::database::Sql;
use evolve_store::ids::ItemKey;
use evolve_store::ledger::Door;
use evolve_store::memory::{Item, language, mirror};
use serde::{Deserialize, Serialize};

use super::evidence::{self, Evidence};
use super::{Change, Proposal, Status, lock, pipeline, rule_sets, solidify};
use crate::observe::learning::Card;
use crate::observe::learning::advice::Advice;

/// A lesson, as it was when a proposal was made from it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Basis {
    pub source: Source,
    pub stamp: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    Lesson(String),
    Entry(ItemKey),
}

impl Basis {
    pub fn of_entry(cx: Cx, entry: &Item) -> Result<Option<Self>> {
        let advice = entry
            .kind
            .is_entry()
            .then(|| Advice::of_item(cx, &Item::by_key(cx.db, entry.key)?, Language::En))
            .transpose()?
            .flatten();
        Ok(advice.map(|advice| Self { source: Source::Entry(entry.key), stamp: advice.stamp }))
    }

    /// Why it no longer holds. A change that is `in_force` outlives an entry that was only tidied away.
    fn lapse(&self, cx: Cx, in_force: bool) -> Result<Option<&'static str>> {
        let (card, entry) = match &self.source {
            Source::Lesson(key) => Card::by_key(cx, key)
                .map(|card| (card.as_ref().and_then(|card| Some(card.entry.as_ref()?.item)), card))
                .map(|(entry, card)| (card, entry))?,
            Source::Entry(key) => (Card::behind(cx.db, *key)?, Some(*key)),
        };
        let entry = entry.map(|key| Item::find(cx.db, key)).transpose()?.flatten();
        // The owner who mutes a lesson has not taken back a change that they approved.
        if card.as_ref().is_some_and(|card| card.is_muted)
            || entry.as_ref().is_some_and(|entry| entry.muted && !entry.is_discredited())
        {
            return Ok((!in_force).then_some("its lesson was muted"));
        }
        let now = match (&card, &entry) {
            (_, Some(entry)) if entry.is_discredited() => return Ok(Some("its lesson was marked wrong")),
            (Some(card), _) if card.standing != Standing::Confirmed => return Ok(Some("its lesson has retired")),
            (_, Some(entry)) if !entry.present => return Ok((!in_force).then_some("its lesson was deleted")),
            (Some(card), _) => Advice::of_card(cx, card, Language::En)?,
            (None, Some(entry)) => Advice::of_item(cx, entry, Language::En)?,
            (None, None) => None,
        };
        Ok(now.map_or(Some("its lesson has retired"), |now| {
            (now.stamp != self.stamp).then_some("its lesson has changed")
        }))
    }
}

fn lapse(cx: Cx, proposal: &Proposal) -> Result<Option<&'static str>> {
    let (case, in_force) = (&proposal.draft.case, proposal.status.is_in_force());
    if let Some(basis) = &case.basis {
        return basis.lapse(cx, in_force);
    }
    // Format 1 drafted these from its own pairing of calls.
    let is_first_learners = matches!(proposal.draft.change, Change::Rule(_))
        && case.topic.as_ref().is_some_and(|topic| topic.starts_with("rule "));
    let cites_retired = || {
        Ok::<_, anyhow::Error>(
            evidence::find_all(cx, &case.evidence)?
                .iter()
                .any(|found| matches!(found, Evidence::Lesson(entry) if entry.is_retired())),
        )
    };
    Ok((!in_force && case.topic.is_some() && (is_first_learners || cites_retired()?))
        .then_some("its lesson has been judged again"))
}

/// Withdraws each proposal whose lesson no longer says what it said. The next drafting proposes what that says now.
pub fn lessons(cx: Cx, door: Door) -> Result<()> {
    let lapsed = || {
        let live = "workspace = ? AND status IN ('pending', 'approved', 'trial', 'kept')";
        let with_reason = |proposal: Proposal| lapse(cx, &proposal).map(|reason| Some((reason?, proposal))).transpose();
        Proposal::select(cx.db, live, [cx.ws.id])?.into_iter().filter_map(with_reason).collect::<Result<Vec<_>>>()
    };
    mirror::refresh_entries(cx)?;
    if lapsed()?.is_empty() {
        return Ok(());
    }
    let _lock = lock::take(cx)?;
    for (reason, mut proposal) in lapsed()? {
        proposal.history.withdrawn = true;
        if !proposal.status.is_in_force() {
            proposal.advance(cx, door, Status::Stale, Some(reason.into()))?;
        } else if pipeline::revert(cx, door, &mut proposal, reason.into()).is_ok() {
            // One that cannot be taken out, as after an edit by hand, stays flagged in the review.
            solidify::tell(cx, &proposal, language(cx)?.pick("Change reverted", "改动已撤销"), "")?;
        }
    }
    rule_sets::publish(cx)
}

/// Whether a hook should still enforce a rule, between the lapse of its lesson and its withdrawal.
pub fn still_holds(cx: Cx, proposal: &Proposal) -> Result<bool> {
    if proposal.draft.case.basis.is_some() {
        // A file that cannot be read just now leaves the lesson as it was last seen.
        let _ = mirror::refresh_entries(cx);
    }
    Ok(lapse(cx, proposal)?.is_none())
}

/// The stamps of the lessons that need no line in a briefing: a standing instruction says them, or a rule `rewrites` their call.
/// Each with the time since when.
pub fn seen_to(cx: Cx, rewrites: bool) -> Result<HashMap<String, Time>> {
    let sql = "SELECT draft ->> '$.case.basis.stamp' AS stamp, coalesce(history ->> '$.trial.started', changed) FROM proposals WHERE workspace = ? AND status IN ('trial', 'kept')
        AND stamp IS NOT NULL AND history ->> '$.trial.absent_since' IS NULL
        AND (draft ->> '$.change.kind' = 'instruction' OR (? AND draft ->> '$.change.action' = 'rewrite'))";
    Ok(cx.db.rows(sql, (cx.ws.id, rewrites), |row| row.try_into())?.into_iter().collect())
}

/// One that the owner has approved is their own by now, and stays. Returns whether one was waiting.
pub fn withdraw_if_waiting(cx: Cx, door: Door, topic: &str, reason: &str) -> Result<bool> {
    let _lock = lock::take(cx)?;
    let Some(mut proposal) = Proposal::about(cx, topic)?.filter(|proposal| proposal.status == Status::Pending) else {
        return Ok(false);
    };
    proposal.history.withdrawn = true;
    proposal.advance(cx, door, Status::Stale, Some(reason.to_owned())).map(|()| true)
}
