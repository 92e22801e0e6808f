//! A set of lessons, and what each call does to them. It may hold all of a project's, or only those that a call concerns.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use crate::call::{Call, Mark};
use crate::cause::Cause;
use crate::clause;
use crate::episode::Episode;
use crate::lesson::{Lesson, Standing, mark_once};
use crate::outcome::{Outcome, Verdict};
use crate::terms;
use crate::trail::News;
use crate::trigger::Trigger;

/// Occasions on which a failure must have come, with no remedy in sight, before the agent is asked.
const OCCASIONS_TO_ASK: usize = 3;

#[derive(Debug, Default)]
pub struct Book {
    pages: BTreeMap<String, Page>,
    /// The keys of the lessons under each term.
    index: HashMap<String, BTreeSet<String>>,
    changed: BTreeSet<String>,
}

/// A lesson, with what every call needs of its reading.
#[derive(Debug, Default)]
struct Page {
    lesson: Lesson,
    terms: Vec<String>,
    watched: Vec<Trigger>,
    remedy: Option<Trigger>,
    is_steady: bool,
}

impl Book {
    pub fn new(lessons: impl IntoIterator<Item = Lesson>) -> Self {
        let mut book = Self::default();
        for lesson in lessons {
            book.change(&lesson.key.clone(), |own| *own = lesson);
        }
        book.changed.clear();
        book
    }

    /// The terms of the lessons that [`Self::take`] needs for this call.
    pub fn concerned(call: &Call, verdict: &Verdict, news: &News) -> Vec<String> {
        let own = |episode: &Episode| {
            let shared = episode.finding.iter().map(|finding| finding.remedy.key());
            let keys: Vec<String> =
                shared.chain(episode.refuted.clone()).chain([episode.first_key(), episode.lesson_key()]).collect();
            keys.into_iter().map(|key| terms::key(&key)).chain([terms::sign(&episode.sign)])
        };
        let watching = if verdict.outcome == Outcome::Worked { terms::watching(call) } else { Vec::new() };
        news.episodes.iter().flat_map(own).chain(watching).collect()
    }

    pub fn take(&mut self, call: &Call, verdict: &Verdict, news: &News) {
        news.episodes.iter().for_each(|episode| self.file(episode, call.mark));
        if verdict.outcome != Outcome::Worked || self.pages.is_empty() {
            return;
        }
        let keys: BTreeSet<String> =
            terms::watching(call).iter().filter_map(|term| self.index.get(term)).flatten().cloned().collect();
        for key in keys {
            let Some(page) = self.pages.get_mut(&key).filter(|page| page.lesson.holds_on(call.machine)) else {
                continue;
            };
            let (lesson, mark) = (&mut page.lesson, call.mark);
            let Some(failed) = lesson.episodes.last().map(|episode| episode.mark).max(lesson.recurred.last().copied())
            else {
                continue;
            };
            let has_one = |marks: &[Mark]| marks.iter().any(|other| other.shares_occasion(&mark) && *other >= failed);
            let was_helped = has_one(&lesson.followed) || failed.shares_occasion(&mark);
            let is_clear = !has_one(&lesson.clear)
                && (page.is_steady || !was_helped)
                && page.watched.iter().any(|trigger| trigger.is_met_by(call));
            let is_followed = !was_helped && page.remedy.as_ref().is_some_and(|remedy| remedy.is_met_by(call));
            if is_clear && (page.is_steady || !is_followed) {
                self.change(&key, |lesson| mark_once(&mut lesson.clear, mark, failed));
            } else if is_followed {
                self.change(&key, |lesson| mark_once(&mut lesson.followed, mark, failed));
            }
        }
    }

    fn file(&mut self, episode: &Episode, now: Mark) {
        let (own, first) = (episode.lesson_key(), episode.first_key());
        match own == first {
            false => {
                self.change(&first, |lesson| lesson.remove(episode.mark));
                self.change(&own, |lesson| lesson.put(episode.clone()));
            }
            true => {
                self.change(&own, |lesson| lesson.put(episode.clone()));
                let others = self
                    .under(&terms::sign(&episode.sign))
                    .filter(|lesson| lesson.key != own && lesson.holds_on(episode.machine))
                    .map(|lesson| lesson.key.clone());
                for key in others.collect::<Vec<_>>() {
                    self.change(&key, |lesson| mark_once(&mut lesson.recurred, episode.mark, Mark::default()));
                }
            }
        }
        for key in episode
            .refuted
            .iter()
            .filter(|key| !episode.is_past && self.pages.contains_key(*key))
            .cloned()
            .collect::<Vec<_>>()
        {
            self.change(&key, |lesson| mark_once(&mut lesson.refuted, now, episode.mark));
        }
    }

    fn change(&mut self, key: &str, change: impl FnOnce(&mut Lesson)) {
        let page = self.pages.entry(key.to_owned()).or_default();
        key.clone_into(&mut page.lesson.key);
        change(&mut page.lesson);
        let reading = page.lesson.read();
        page.watched = reading.iter().flat_map(|reading| reading.watched()).cloned().collect();
        page.remedy = reading.as_ref().and_then(|reading| reading.remedy_in_use());
        page.is_steady = reading.is_some_and(|reading| reading.is_steady);
        let terms = terms::of(&page.lesson);
        if terms != page.terms {
            for term in std::mem::replace(&mut page.terms, terms) {
                self.index.entry(term).or_default().remove(key);
            }
            for term in &page.terms {
                self.index.entry(term.clone()).or_default().insert(key.to_owned());
            }
        }
        self.changed.insert(key.to_owned());
    }

    pub fn lessons(&self) -> impl Iterator<Item = &Lesson> {
        self.pages.values().map(|page| &page.lesson)
    }

    /// The lessons that calls have changed. One without episodes is to be forgotten.
    pub fn changed(&self) -> impl Iterator<Item = &Lesson> {
        self.changed.iter().map(|key| &self.pages[key].lesson)
    }

    pub fn under(&self, term: &str) -> impl Iterator<Item = &Lesson> + use<'_> {
        self.index.get(term).into_iter().flatten().map(|key| &self.pages[key].lesson)
    }

    /// The lesson that best answers a failure with this sign.
    pub fn answer(&self, sign: &str, machine: i64) -> Option<&Lesson> {
        let fit = |lesson: &Lesson| {
            let reading = lesson.read().filter(|reading| reading.standing >= Standing::Tentative)?;
            let same = reading.support.iter().filter(|episode| episode.sign == sign).count();
            // One red run that passed after some step is no reason to expect it of the next.
            let is_chance = reading.standing == Standing::Tentative && !reading.example().cause.is_a_mistake();
            (!is_chance).then(|| (reading.finding.is_some() && !reading.is_a_bypass(), same, reading.standing))
        };
        self.under(&terms::sign(sign))
            .filter(|lesson| lesson.holds_on(machine))
            .filter_map(|lesson| Some((fit(lesson)?, lesson)))
            .max_by_key(|(fit, _)| *fit)
            .map(|(_, lesson)| lesson)
    }

    /// A failure that keeps coming back with no remedy in sight, and that the agent has just got past. Each is named once.
    pub fn riddle(&mut self, news: &News) -> Option<Lesson> {
        let is_one = |episode: &&Episode| {
            let is_worth_it = match episode.cause {
                // Of red runs, only a rule that a commit hook enforces.
                Cause::Findings => {
                    episode.form.as_ref().is_some_and(|form| form.lasting().contains(&"commit"))
                        && clause::gist(&episode.error).is_some_and(|said| !said.contains('.'))
                }
                cause => !matches!(cause, Cause::NoPath | Cause::Guard | Cause::Outage),
            };
            let is_answered = self
                .answer(&episode.sign, episode.machine)
                .and_then(Lesson::read)
                .is_some_and(|reading| reading.finding.is_some());
            let keeps_coming = |page: &Page| {
                !page.lesson.asked && page.lesson.read().is_some_and(|reading| reading.occasions >= OCCASIONS_TO_ASK)
            };
            episode.is_past
                && is_worth_it
                && !is_answered
                && self.pages.get(&episode.first_key()).is_some_and(keeps_coming)
        };
        let key = &news.episodes.iter().find(is_one)?.first_key();
        self.change(key, |lesson| lesson.asked = true);
        Some(self.pages[key].lesson.clone())
    }
}
