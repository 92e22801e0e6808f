//! What the learner learned on a day, and which of the mistakes that it knew were made again.

use std::collections::BTreeSet;

use anyhow::Result;
use chrono::NaiveDate;
use evolve_learn::Episode;
use evolve_store::Cx;
use evolve_store::config::Language;
use evolve_store::memory::Item;

use crate::observe::learning::Card;
use crate::observe::learning::advice::Advice;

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
pub fn on(cx: Cx, lang: Language, date: NaiveDate) -> Result<Lessons> {
    let (span, mut sighted, mut repeats) = (cx.ws.span_of(date), Vec::new(), BTreeSet::new());
    for card in Card::made_since(cx, span.start)? {
        let lesson = card.lesson(cx.db)?;
        let made = lesson.made();
        let today = made.iter().filter(|mark| span.contains(&mark.at)).count();
        let advice = (today > 0).then(|| Advice::of_card(cx, &card, lang)).transpose()?.flatten();
        let entry = advice.as_ref().and_then(|advice| advice.item).map(|key| Item::by_key(cx.db, key)).transpose()?;
        if entry.as_ref().is_some_and(|entry| !entry.is_observed()) {
            continue;
        }
        if lesson.episodes.iter().any(Episode::is_a_mistake) {
            repeats.extend(made.iter().skip(1).filter(|mark| span.contains(&mark.at)).map(|mark| mark.call));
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
