//! Plays a history from its start, to see which mistakes were repeats and which of those a lesson would have come before.

use std::collections::{BTreeMap, HashMap};

use crate::book::Book;
use crate::call::{Call, Mark};
use crate::episode::{Cost, Episode};
use crate::outcome::Verdict;
use crate::terms;
use crate::trail::News;

#[derive(Debug, Default)]
pub struct Hindsight {
    book: Book,
    episodes: BTreeMap<Mark, Seen>,
}

#[derive(Debug)]
struct Seen {
    sign: String,
    /// The key of a remedy that cures many errors, which are then one mistake.
    shared: Option<String>,
    is_a_mistake: bool,
    was_known: bool,
    cost: Cost,
}

/// A mistake's first case on an occasion after its first.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Repeat {
    pub mark: Mark,
    pub cost: Cost,
    /// The calls before it had made a lesson that is told in time.
    pub was_known: bool,
}

impl Hindsight {
    /// Calls come in the order of time.
    pub fn take(&mut self, call: &Call, verdict: &Verdict, news: &News) {
        news.episodes.iter().for_each(|episode| self.note(episode));
        self.book.take(call, verdict, news);
    }

    fn note(&mut self, episode: &Episode) {
        let remedy = episode.finding.as_ref().map(|finding| &finding.remedy);
        let shared = remedy.filter(|remedy| remedy.is_shared()).map(|remedy| remedy.key());
        let filed_under = std::iter::once(terms::sign(&episode.sign)).chain(shared.as_deref().map(terms::key));
        let was_known = self.episodes.get(&episode.mark).is_some_and(|seen| seen.was_known)
            || filed_under
                .flat_map(|term| self.book.under(&term))
                .any(|lesson| lesson.was_timely_before(episode.mark.at));
        let is_a_mistake = episode.is_a_mistake();
        let seen = Seen { sign: episode.sign.clone(), shared, is_a_mistake, was_known, cost: episode.cost() };
        self.episodes.insert(episode.mark, seen);
    }

    /// Oldest first.
    pub fn repeats(&self) -> Vec<Repeat> {
        let (mut occasions, mut repeats) = (HashMap::<&str, Vec<Mark>>::new(), Vec::new());
        for (mark, seen) in self.episodes.iter().filter(|(_, seen)| seen.is_a_mistake) {
            let names = || std::iter::once(&seen.sign).chain(&seen.shared).map(String::as_str);
            let earlier = || names().filter_map(|name| occasions.get(name));
            let recent = |marks: &'_ Vec<Mark>| {
                let within_the_hour = marks.iter().rev().take_while(|other| (mark.at - other.at).num_hours() < 1);
                within_the_hour.into_iter().any(|other| other.shares_occasion(mark))
            };
            if earlier().next().is_some() && !earlier().any(recent) {
                repeats.push(Repeat { mark: *mark, cost: seen.cost, was_known: seen.was_known });
            }
            names().for_each(|name| occasions.entry(name).or_default().push(*mark));
        }
        repeats
    }
}
