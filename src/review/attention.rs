//! Lessons and changes that the owner should look at.

use std::ops::Range;

use anyhow::Result;
use evolve_base::clock::Time;
use evolve_store::Cx;
use evolve_store::config::Language;
use evolve_store::memory::{Item, State};

use super::wording::phrase;
use crate::change::{Proposal, Status, Summary};
use crate::observe::contradictions;
use evolve_store::workspace::Naming;

#[derive(Debug, Clone)]
pub struct Matter {
    pub text: String,
    /// False for what has been so for a while, and is brought up once a week.
    pub is_news: bool,
}

/// Lessons that do not help, that a success contradicts, or whose fix waits for the owner.
pub fn doubtful_lessons(cx: Cx, lang: Language, entries: &[Item], period: &Range<Time>) -> Result<Vec<Matter>> {
    let (mut points, naming) = (Vec::new(), Naming::of(cx)?);
    for entry in entries
        .iter()
        .filter(|entry| !entry.content.state().is_some_and(State::is_closed) || entry.is_unhelpful())
        .filter(|entry| !entry.is_retired() && !entry.muted)
    {
        let (Item { shown, recurred, worked, .. }, reference) = (entry, naming.id(&entry.reference));
        let is_news = entry.content.day().max(entry.content.last_seen) == Some(cx.ws.day_of(period.start));
        let mut add = |text| points.push(Matter { text, is_news });
        if let Some(fix) = &entry.withheld_fix {
            let why = lang.pick(
                "its fix gets around a safeguard, so it is not recalled",
                "它的做法绕过了安全措施，因此不会被召回",
            );
            add(format!("{reference}: {why}\n{}\nevolve accept {reference}", phrase(fix, 160)));
        } else if entry.is_unhelpful() && !entry.is_discredited() {
            add(lang.pick(
                format!("{reference} does not help: shown {shown} times, the error came back {recurred} times and the next attempt worked {worked}"),
                format!("{reference} 没有帮助：展示 {shown} 次，错误重现 {recurred} 次，下次尝试成功 {worked} 次"),
            ));
        }
    }
    for (entry, call) in contradictions::contradicted(cx, entries, period)? {
        let (id, command) = (naming.id(&entry.reference), call.describe(60));
        let text = lang.pick(
            format!("{id} may be out of date: it says that something does not work, but `{command}` succeeded"),
            format!("{id} 可能已过时：它说行不通，但 `{command}` 成功了"),
        );
        points.push(Matter { text, is_news: true });
    }
    Ok(points)
}

/// What was applied, kept or reverted in the period, and what is built on a lesson that was marked wrong.
pub fn changes(cx: Cx, lang: Language, period: &Range<Time>) -> Result<Vec<Matter>> {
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
            let head = format!("{id} {}: {}", status.in_words(lang), phrase(&title, 100));
            let text = std::iter::once(head).chain(notes.into_iter().flatten()).collect::<Vec<_>>().join("\n");
            points.push(Matter { text, is_news: applied || settled });
        }
    }
    Ok(points)
}
