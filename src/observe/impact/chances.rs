//! Finds each chance that the agent had to make a lesson's mistake, and what it had been told by then.

use std::collections::HashMap;

use anyhow::Result;
use evolve_base::clock::Time;
use evolve_learn::{Chances, Episode, Mark, Verdict};
use evolve_store::Cx;
use evolve_store::ids::SessionKey;

use crate::observe::holdout::{self, Draw};
use crate::observe::learning;
use crate::observe::showings::{self, First};

/// A lesson, and how to know it among calls and showings.
pub struct Watched {
    pub chances: Chances,
    pub subjects: Vec<String>,
    /// From then on a rule or a standing instruction has done its work.
    pub seen_to_since: Option<Time>,
}

/// One occasion on which a context did the job that the lesson is about.
#[derive(Debug, Clone, Copy)]
pub struct Chance {
    pub at: Time,
    /// Numbers its context.
    pub context: usize,
    pub made: bool,
    pub was_told: bool,
    /// Set for the first chance after a draw, if the lesson's turn to be told had come by then.
    pub draw: Option<Draw>,
}

type Thread = (SessionKey, String);

/// By lesson: where a context's latest chance began, and its place among that lesson's chances.
type Latest = HashMap<usize, (Mark, usize)>;

/// For each lesson, oldest first.
pub fn of(cx: Cx, lessons: &[Watched]) -> Result<Vec<Vec<Chance>>> {
    let mut shown: HashMap<Thread, Vec<First>> = HashMap::new();
    for first in showings::first_times(cx)? {
        shown.entry((first.session, first.agent.clone())).or_default().push(first);
    }
    let mut found: Vec<Vec<Chance>> = vec![Vec::new(); lessons.len()];
    let mut threads: HashMap<Thread, (usize, Latest)> = HashMap::new();
    learning::each_call(cx, |facts, call| {
        let fault = facts.has_failed().then(|| Verdict::of(call).fault).flatten();
        let sign = fault.and_then(|fault| Episode::of(call, &fault)).map(|episode| episode.sign);
        let (thread, count) = ((facts.session(), facts.agent.clone().unwrap_or_default()), threads.len());
        let shown = shown.get(&thread).map_or(&[][..], Vec::as_slice);
        let (context, latest) = threads.entry(thread).or_insert_with(|| (count, HashMap::new()));
        for (number, lesson) in lessons.iter().enumerate() {
            let made = sign.as_ref().is_some_and(|sign| lesson.chances.is_the_mistake(sign));
            match latest.get(&number).copied() {
                Some((start, at)) if start.shares_occasion(&call.mark) => found[number][at].made |= made,
                earlier if made || lesson.chances.include(call) => {
                    latest.insert(number, (call.mark, found[number].len()));
                    let (was_told, draw) = lesson.standing(shown, call.mark.at, earlier.map(|(start, _)| start.at));
                    found[number].push(Chance { at: call.mark.at, context: *context, made, was_told, draw });
                }
                _ => {}
            }
        }
    })?;
    Ok(found)
}

impl Watched {
    /// Whether the context had been told at a chance, and the draw for which that chance counts.
    fn standing(&self, shown: &[First], at: Time, previous_chance: Option<Time>) -> (bool, Option<Draw>) {
        let shown = &shown[..shown.partition_point(|first| first.at < at)];
        let has = |subject: &str| shown.iter().any(|first| first.subject == subject);
        let was_said = self.subjects.iter().any(|subject| has(subject));
        let had_its_turn = was_said || self.subjects.iter().any(|subject| has(&holdout::withheld(subject)));
        // After its first chance a context may have been told at the error, whichever way it was drawn.
        let draw = shown.iter().rev().find_map(|first| Some((Draw::noted_as(&first.subject)?, first.at)));
        let draw = draw.filter(|(_, drawn)| had_its_turn && previous_chance < Some(*drawn)).map(|(draw, _)| draw);
        let is_held_out = draw.is_some_and(|draw| draw.is_held_out);
        ((was_said && !is_held_out) || self.seen_to_since.is_some_and(|since| since < at), draw)
    }
}
