//! What the lessons have saved: by the time before each was told, and by the contexts that were held out.

mod chances;
mod estimate;
#[cfg(test)]
mod simulation;

use std::collections::HashMap;

use anyhow::Result;
use evolve_base::choice::choice;
use evolve_base::clock::Time;
use evolve_learn::{Chances, Cost};
use evolve_store::Cx;
use evolve_store::config::Language;
use evolve_store::database::Sql;
use schemars::JsonSchema;
use serde::Serialize;

pub use estimate::{Interval, Tally};

use super::learning::Card;
use super::learning::advice::{self, Advice};
use chances::{Chance, Watched};
use estimate::{Amount, Sample};

/// Contexts on each side before a figure is given for one lesson, and for all.
const FEWEST: (usize, usize) = (5, 10);

choice!(Verdict { TooEarly = "too_early", Unclear = "unclear", Saved = "saved", Worse = "worse" });

/// How often the mistake was made without and with the lesson, and what the difference comes to.
#[derive(Debug, Clone, Copy, Serialize, JsonSchema)]
pub struct Comparison {
    pub untold: Tally,
    pub told: Tally,
    pub verdict: Verdict,
    /// `None` while it is too early to tell.
    pub saved: Option<Saved>,
}

#[derive(Debug, Clone, Copy, Serialize, JsonSchema)]
pub struct Saved {
    pub mistakes: Interval,
    pub calls: Interval,
    pub minutes: Interval,
}

#[derive(Debug, Clone, Copy, Serialize, JsonSchema)]
pub struct Figures {
    /// Mistakes also fade by themselves, which this cannot tell from a lesson's effect.
    pub before_and_since: Comparison,
    /// Set once contexts have been drawn.
    pub holdout: Option<Comparison>,
}

pub struct Measured {
    pub in_all: Figures,
    pub lessons: Vec<(Card, Figures)>,
}

/// One lesson's evidence.
struct Record {
    before: Tally,
    chances: Vec<Chance>,
    cost: Cost,
}

/// Prevented mistakes, calls and minutes.
type Amounts = [Amount; 3];

/// Of the lessons that are told in time, or were. `seen_to` has the stamps of those that a rule stands in for, and since when.
pub fn measure(cx: Cx, since: Time, seen_to: &HashMap<String, Time>) -> Result<Measured> {
    let (mut cards, mut watched, mut costs) = (Vec::new(), Vec::new(), Vec::new());
    for card in Card::worth_measuring(cx)? {
        let lesson = card.lesson(cx.db)?;
        let Some(chances) = Chances::of(&lesson) else { continue };
        let advice = Advice::of_card(cx, &card, Language::En)?;
        let stamp = advice.as_ref().map_or(&card.stamp, |advice| &advice.stamp);
        let entry = card.entry.as_ref().map(|written| advice::subject_of_item(written.item));
        let subjects = [Some(card.subject()), entry, advice.as_ref().map(|advice| advice.subject.clone())];
        watched.push(Watched {
            chances,
            subjects: subjects.into_iter().flatten().collect(),
            seen_to_since: seen_to.get(stamp).copied(),
        });
        costs.push(lesson.cost());
        cards.push(card);
    }
    let found = if cards.is_empty() { Vec::new() } else { chances::of(cx, &watched)? };
    let mut records = Vec::new();
    for ((card, mut chances), cost) in cards.iter().zip(found).zip(costs) {
        let before = baseline(cx, card, &chances)?;
        chances.retain(|chance| chance.at >= since);
        records.push(Record { before, chances, cost });
    }
    // Draws with another share are from another time, when the mistakes may have been commoner.
    let drawn =
        records.iter().flat_map(|record| &record.chances).filter_map(|chance| Some((chance.at, chance.draw?.share)));
    let share = drawn.max_by_key(|(at, _)| *at).map(|(_, share)| share);
    let own = records.iter().map(|record| figures(std::slice::from_ref(record), share, FEWEST.0));
    Ok(Measured { lessons: cards.into_iter().zip(own).collect(), in_all: figures(&records, share, FEWEST.1) })
}

/// The chances before the first at which the lesson had been told. They are kept, since their calls expire.
fn baseline(cx: Cx, card: &Card, chances: &[Chance]) -> Result<Tally> {
    let sql = "SELECT chances, mistakes, until FROM baselines WHERE workspace = ? AND key = ?";
    let kept = cx.db.row(sql, (cx.ws.id, &card.key), |row| {
        Ok((Tally { chances: row.get(0)?, mistakes: row.get(1)? }, row.get::<_, Time>(2)?))
    })?;
    let until =
        kept.map(|(_, until)| until).or_else(|| chances.iter().find(|chance| chance.was_told).map(|first| first.at));
    let earlier = chances.iter().take_while(|chance| until.is_none_or(|until| chance.at < until));
    let counted: Tally = earlier.map(|chance| Tally::of(chance.made)).sum();
    match (kept, until) {
        (Some((kept, _)), _) if kept.chances >= counted.chances => Ok(kept),
        (_, Some(until)) => {
            let sql = "INSERT OR REPLACE INTO baselines VALUES (?, ?, ?, ?, ?)";
            cx.db.run(sql, (cx.ws.id, &card.key, counted.chances, counted.mistakes, until)).map(|_| counted)
        }
        (_, None) => Ok(counted),
    }
}

fn figures(records: &[Record], share: Option<f64>, fewest: usize) -> Figures {
    Figures {
        before_and_since: before_and_since(records, fewest),
        holdout: share.map(|share| holdout(records, share, fewest)),
    }
}

/// Lesson by lesson, since each has its own rate.
fn before_and_since(records: &[Record], fewest: usize) -> Comparison {
    let told = |record: &Record| {
        Sample::of(record.chances.iter().filter(|chance| chance.was_told).map(|chance| (chance.context, chance.made)))
    };
    let sides: Vec<(Sample, Sample, Cost)> = records
        .iter()
        .map(|record| (Sample::independent(record.before.without_its_first_mistake()), told(record), record.cost))
        .filter(|(before, told, _)| before.contexts > 0 && told.contexts > 0)
        .collect();
    let each: Vec<Amounts> = sides.iter().map(|(before, told, cost)| priced(told.prevented(*before), *cost)).collect();
    let is_enough = sides.iter().map(|side| side.0.contexts).sum::<usize>() >= fewest
        && sides.iter().map(|side| side.1.contexts).sum::<usize>() >= fewest;
    Comparison::new(
        records.iter().map(|record| record.before).sum(),
        records.iter().map(|record| told(record).tally).sum(),
        is_enough.then(|| [0, 1, 2].map(|kind| each.iter().map(|amounts| amounts[kind]).sum())),
    )
}

/// All lessons at once, since chance alone put a context on its side.
fn holdout(records: &[Record], share: f64, fewest: usize) -> Comparison {
    let drawn = || {
        let all = records.iter().flat_map(|record| record.chances.iter().map(|chance| (chance, record.cost)));
        all.filter(move |(chance, _)| chance.draw.is_some_and(|draw| draw.share == share))
    };
    let [held_out, briefed] = [true, false].map(|side| {
        let own = drawn().filter(|(chance, _)| chance.draw.is_some_and(|draw| draw.is_held_out == side));
        Sample::of(own.map(|(chance, _)| (chance.context, chance.made)))
    });
    let usual = Cost::mean(drawn().filter(|(chance, _)| chance.made).map(|(_, cost)| cost));
    let is_enough = held_out.contexts.min(briefed.contexts) >= fewest;
    Comparison::new(held_out.tally, briefed.tally, is_enough.then(|| priced(briefed.prevented(held_out), usual)))
}

fn priced(mistakes: Amount, cost: Cost) -> Amounts {
    [mistakes, mistakes.times(cost.calls), mistakes.times(cost.minutes)]
}

impl Comparison {
    fn new(untold: Tally, told: Tally, amounts: Option<Amounts>) -> Self {
        let saved = amounts.map(|amounts| amounts.map(Amount::interval));
        let saved = saved.map(|[mistakes, calls, minutes]| Saved { mistakes, calls, minutes });
        let verdict = match saved {
            None => Verdict::TooEarly,
            Some(Saved { mistakes, calls, .. }) if mistakes.low > 0.0 && calls.low > 0.0 => Verdict::Saved,
            Some(Saved { mistakes, calls, .. }) if mistakes.high < 0.0 || calls.high < 0.0 => Verdict::Worse,
            Some(_) => Verdict::Unclear,
        };
        Self { untold, told, verdict, saved }
    }
}
