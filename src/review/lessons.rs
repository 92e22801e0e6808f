//! What the learner learned on a day, and which of the mistakes that it knew were made again.

use std::collections::BTreeSet;

use anyhow::Result;
use chrono::NaiveDate;

use evolve_store::Cx;
use evolve_store::config::Language;
use evolve_store::memory::Item;

use crate::observe::learning::advice::Advice;
use crate::observe::learning::{self, Card};

pub struct Sighted {
    pub id: String,
    pub text: String,
    /// Occasions on the day.
    pub today: usize,

    /// It was not ready to be told before the day.
    pub is_new: bool,
}

pub struct Lessons {
    /// The most needed first.
    pub sighted: Vec<Sighted>,
    /// The day's cases of a mistake that had been made before, with or without a lesson.
    pub repeats: usize,
}

/// A mistake for which someone has logged an entry is left to that entry.
pub fn on(cx: Cx, lang: Language, date: NaiveDate, has_failures: bool) -> Result<Lessons> {
    let (span, mut sighted) = (cx.ws.span_of(date), Vec::new());
    // As the retrospective counts them.
    let all = if has_failures { learning::repeats(cx)? } else { Vec::new() };
    let mut repeats: BTreeSet<i64> =
        all.iter().filter(|repeat| span.contains(&repeat.mark.at)).map(|repeat| repeat.mark.call).collect();
    for card in Card::made_since(cx, span.start)? {
        let lesson = card.lesson(cx.db)?;
        let made = lesson.made();
        let today = made.iter().filter(|mark| span.contains(&mark.at)).count();
        let advice = (today > 0).then(|| Advice::of_card(cx, &card, lang)).transpose()?.flatten();
        let entry = advice.as_ref().and_then(|advice| advice.item).map(|key| Item::by_key(cx.db, key)).transpose()?;
        if entry.as_ref().is_some_and(|entry| !entry.is_observed()) {
            made.iter().for_each(|mark| _ = repeats.remove(&mark.call));
            continue;
        }
        if let Some(advice) = advice.filter(|_| lesson.was_timely_before(span.end)) {
            let id = entry.map_or_else(|| card.name(), |entry| entry.reference);
            sighted.push(Sighted {
                id,
                text: advice.text().to_owned(),
                today,
                is_new: !lesson.was_timely_before(span.start),
            });
        }
    }
    Ok(Lessons { sighted, repeats: repeats.len() })
}
