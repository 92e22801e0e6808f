//! Lessons and changes that the owner should look at.

use std::ops::Range;

use anyhow::Result;
use evolve_base::clock::Time;
use evolve_store::Cx;
use evolve_store::config::Language;
use evolve_store::memory::{Item, State};

use super::digest::phrase;
use crate::change::{Proposal, Status, Summary};
use crate::observe::contradictions;

/// Lessons that do not help, that a success contradicts, or whose fix waits for the owner.
pub fn doubtful_lessons(cx: Cx, lang: Language, entries: &[Item], period: &Range<Time>) -> Result<Vec<String>> {
    let mut points = Vec::new();
    for entry in entries
        .iter()
        .filter(|entry| !entry.content.state().is_some_and(State::is_closed) || entry.is_unhelpful())
        .filter(|entry| !entry.is_retired())
    {
        let Item { reference, shown, recurred, worked, .. } = entry;
        if let Some(fix) = &entry.withheld_fix {
            let why = lang.pick(
                "its fix gets around a safeguard, so it is not recalled",
                "它的做法绕过了安全措施，因此不会被召回",
            );
            points.push(format!("{reference}: {why}\n{}\nevolve accept {reference}", phrase(fix, 160)));
        } else if entry.is_unhelpful() && !entry.is_discredited() {
            points.push(lang.pick(
                format!("{reference} does not help: shown {shown} times, the error came back {recurred} times and the next attempt worked {worked}"),
                format!("{reference} 没有帮助：展示 {shown} 次，错误重现 {recurred} 次，下次尝试成功 {worked} 次"),
            ));
        }
    }
    for (entry, call) in contradictions::contradicted(cx, entries, period)? {
        let (id, command) = (entry.reference, call.describe(60));
        points.push(lang.pick(
            format!("{id} may be out of date: it says that something does not work, but `{command}` succeeded"),
            format!("{id} 可能已过时：它说行不通，但 `{command}` 成功了"),
        ));
    }
    Ok(points)
}

/// What was applied, kept or reverted in the period, and what is built on a lesson that was marked wrong.
pub fn changes(cx: Cx, lang: Language, period: &Range<Time>) -> Result<Vec<String>> {
    let mut points = Vec::new();
    for proposal in Proposal::all(cx)?.into_iter().filter(|proposal| !proposal.draft.change.is_a_saying()) {
        let applied = proposal.history.trial.as_ref().is_some_and(|trial| period.contains(&trial.started));
        let settled = period.contains(&proposal.changed)
            && matches!(proposal.status, Status::Kept | Status::Reverted | Status::Failed | Status::Stale);
        if !(applied || settled || proposal.status.is_in_force()) {
            continue;
        }
        let Summary { id, title, status, reason, built_on_wrong, approved_without_terminal, .. } =
            Summary::of(cx, &proposal)?;
        let notes = [
            reason.filter(|_| settled).map(|reason| phrase(&reason, 160)),
            (applied && approved_without_terminal).then(|| {
                lang.pick("It was approved without a terminal.", "它是在没有终端的情况下被批准的。").to_owned()
            }),
            (status.is_in_force() && !built_on_wrong.is_empty()).then(|| {
                format!(
                    "{}{}",
                    lang.pick("It is built on what was marked wrong: ", "它依据的经验已被标为错误："),
                    built_on_wrong.join(", ")
                )
            }),
        ];
        if applied || settled || notes[2].is_some() {
            points.push(
                std::iter::once(format!("{id} {status}: {}", phrase(&title, 100)))
                    .chain(notes.into_iter().flatten())
                    .collect::<Vec<_>>()
                    .join("\n"),
            );
        }
    }
    Ok(points)
}
