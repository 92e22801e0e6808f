//! Turns evidence into proposals, with no language model.

mod from_calls;
mod from_learned;
mod from_lessons;
mod from_signals;

use anyhow::Result;
use chrono::TimeDelta;
use evolve_store::Cx;
use evolve_store::ledger::Door;
use evolve_store::memory::{language, mirror};

pub use from_lessons::case as promotion_case;
pub use from_signals::open_clusters;

use super::propose::{self, Checked};
use super::strategy::Mix;
use super::{Case, Proposal, Status, evidence, follow, genes};
use crate::observe::record::Totals;
use crate::observe::{history, learning};

/// How far back lessons and calls are looked at.
const WINDOW: TimeDelta = TimeDelta::days(30);
/// New evidence that it takes to raise a decided topic again unasked.
const ENOUGH_TO_REOPEN: usize = 3;

struct Candidate {
    /// Why not, if the change does not pass its checks.
    change: Result<Checked>,
    case: Case,
}

pub struct Distilled {
    pub proposals: Vec<Proposal>,
    /// What had the evidence but could not be proposed, and why.
    pub skipped: Vec<String>,
}

/// `cluster_size` is how many alike signals make a skill's trouble worth a patch.
pub fn distill(cx: Cx, door: Door, cluster_size: usize) -> Result<Distilled> {
    mirror::refresh_entries(cx)?;
    let mut distilled = Distilled { proposals: Vec::new(), skipped: read_fresh_log_lines(cx)? };
    follow::lessons(cx, door)?;
    let mix = Mix::now(cx)?;
    let (lang, period) = (language(cx)?, cx.now() - WINDOW..cx.now() + TimeDelta::seconds(1));
    let sources = [
        from_signals::candidates(cx, lang, cluster_size)?,
        from_lessons::candidates(cx, lang)?,
        from_learned::candidates(cx, lang, &period)?,
        from_calls::candidates(cx, lang, &period)?,
    ];
    for Candidate { change, case } in sources.into_iter().flatten() {
        if is_due(cx, &case)? {
            let title = case.title.clone();
            let admitted = change.and_then(|change| mix.admit(cx, door, change.change(), &case).map(|()| change));
            match admitted.and_then(|change| propose::submit(cx, door, change, case)) {
                Ok(proposal) => distilled.proposals.push(proposal),
                Err(error) => distilled.skipped.push(format!("{title}: {error:#}")),
            }
        }
    }
    // Last, since a fix that was seen to work here comes before a general one.
    genes::offer(cx, door, lang, mix, &mut distilled)?;
    Ok(distilled)
}

/// Returns what could not be read.
fn read_fresh_log_lines(cx: Cx) -> Result<Vec<String>> {
    let mut read = Totals::default();
    history::read_log_files(cx, &mut read);
    // After an upgrade, the history is read again first.
    if !learning::is_outdated(cx)? {
        learning::catch_up(cx)?;
    }
    Ok(read.problems)
}

fn is_due(cx: Cx, case: &Case) -> Result<bool> {
    let Some(last) =
        Proposal::select(cx.db, "workspace = ? AND draft ->> '$.case.topic' = ?", (cx.ws.id, &case.topic))?.pop()
    else {
        return Ok(true);
    };
    Ok(match last.status {
        Status::Stale => true,
        _ if last.history.withdrawn => true,
        // A lesson is put to the owner once, for as long as it says the same.
        status if case.basis.is_some() => {
            !status.is_open() && status != Status::Kept && case.basis != last.draft.case.basis
        }
        // Only a skill can need a second change for the same trouble.
        Status::Kept if last.draft.change.skill().is_none() => false,
        status => {
            !status.is_open()
                && evidence::newer_than(cx, &case.evidence, &last.draft.case.evidence, last.changed)?
                    >= ENOUGH_TO_REOPEN
        }
    })
}
