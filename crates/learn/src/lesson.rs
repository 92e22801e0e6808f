//! A lesson: the episodes of one mistake, and what they add up to.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use crate::call::{Mark, ToolKind};
use crate::cause::Cause;
use crate::episode::{Cost, Episode};
use crate::remedy::{Change, Finding, Proof, Remedy};
use crate::shell::{Role, is_viewer};
use crate::token;
use crate::trigger::{Shape, Trigger};

/// The newest episodes, and the newest marks of each kind, that are kept.
const MOST_EPISODES: usize = 24;
const MOST_MARKS: usize = 12;
const MOST_EARLIER: usize = 200;
/// A mistake that needs bad luck is over once its trigger has worked unaided on this many occasions.
const CLEAR_OCCASIONS: usize = 8;
/// Evidence counts half after this many days.
const HALF_LIFE: f64 = 30.0;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Lesson {
    /// The sign of its mistake, or the key of a remedy that cures many.
    pub key: String,
    /// Oldest first, like the marks.
    pub episodes: Vec<Episode>,
    /// One mark for each occasion whose episodes are no longer kept.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub earlier: Vec<Mark>,
    /// One of the errors that a shared remedy cures came again, however that ended.
    pub recurred: Vec<Mark>,
    /// The trigger worked.
    pub clear: Vec<Mark>,
    /// The remedy was used.
    pub followed: Vec<Mark>,
    /// The remedy was tried, and the error came back.
    pub refuted: Vec<Mark>,
    /// The agent has been asked what helped.
    pub asked: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    /// Its trigger works again.
    Retired,
    /// There is nothing to say yet.
    Open,
    /// One episode that does not explain itself.
    Tentative,
    Confirmed,
}

/// What a lesson's evidence comes to.
#[derive(Debug, Clone, PartialEq)]
pub struct Reading<'a> {
    pub standing: Standing,
    /// The episodes that show the chosen remedy, or all if there is none. Oldest first, and never empty.
    pub support: Vec<&'a Episode>,
    pub finding: Option<&'a Finding>,
    /// The trigger fails every time.
    pub is_steady: bool,
    /// On how many occasions the mistake was made.
    pub occasions: usize,
    /// Its frequency and cost, counted as of `last`.
    pub evidence: f64,
    /// When the mistake was last made, and when it or its remedy was last seen.
    pub last_made: Mark,
    pub last: DateTime<Utc>,
}

/// One mark for each occasion. `marks` are in order.
fn occasions(marks: impl IntoIterator<Item = Mark>) -> Vec<Mark> {
    let mut firsts: Vec<Mark> = Vec::new();
    for mark in marks {
        if !firsts.iter().any(|first| first.shares_occasion(&mark)) {
            firsts.push(mark);
        }
    }
    firsts
}

fn faded(at: DateTime<Utc>, now: DateTime<Utc>) -> f64 {
    0.5f64.powf((now - at).num_minutes() as f64 / 1440.0 / HALF_LIFE)
}

/// How likely something is to be needed, given the evidence for it and the days since. Lessons, entries and memories share it.
pub fn need(evidence: f64, days: i64) -> f64 {
    evidence / (1.0 + days.max(0) as f64 / HALF_LIFE)
}

/// Adds a mark unless its occasion has one since `since`.
pub(crate) fn mark_once(marks: &mut Vec<Mark>, mark: Mark, since: Mark) {
    if marks.iter().any(|other| other.shares_occasion(&mark) && *other >= since) {
        return;
    }
    marks.insert(marks.partition_point(|other| *other < mark), mark);
    marks.drain(..marks.len().saturating_sub(MOST_MARKS));
}

impl Lesson {
    /// Adds the episode, in place of its earlier state.
    pub(crate) fn put(&mut self, episode: Episode) {
        self.remove(episode.mark);
        self.episodes.insert(self.episodes.partition_point(|other| other.mark < episode.mark), episode);
        if self.episodes.len() > MOST_EPISODES {
            // A run of failures with no way out must not push out the few that had one.
            let oldest = self.episodes[..MOST_EPISODES / 2].iter().position(|episode| episode.finding.is_none());
            let dropped = self.episodes.remove(oldest.unwrap_or(0)).mark;
            if !self.earlier.iter().rev().any(|mark| mark.shares_occasion(&dropped)) {
                self.earlier.insert(self.earlier.partition_point(|mark| *mark < dropped), dropped);
                self.earlier.drain(..self.earlier.len().saturating_sub(MOST_EARLIER));
            }
        }
    }

    pub(crate) fn remove(&mut self, mark: Mark) {
        self.episodes.retain(|episode| episode.mark.call != mark.call);
    }

    /// Forgets what the calls showed that are about to be read again.
    pub fn rewind(&mut self, is_read_again: impl Fn(&Mark) -> bool) {
        self.episodes.retain(|episode| !is_read_again(&episode.mark));
        for marks in [&mut self.earlier, &mut self.recurred, &mut self.clear, &mut self.followed, &mut self.refuted] {
            marks.retain(|mark| !is_read_again(mark));
        }
    }

    /// Whether it would have been told in time, given only what had happened before.
    pub fn was_timely_before(&self, at: DateTime<Utc>) -> bool {
        let mut earlier = self.clone();
        // Without the episodes of that time, a mistake that had come back by then is judged by the later ones.
        if self.earlier.iter().filter(|mark| mark.at < at).count() < 2 {
            earlier.rewind(|mark| mark.at >= at);
        }
        earlier.read().is_some_and(|reading| reading.is_timely() && !reading.is_a_bypass())
    }

    /// Set if it is about one machine, and holds on no other.
    pub fn machine(&self) -> Option<i64> {
        self.episodes.last().filter(|episode| episode.depends_on_the_machine()).map(|episode| episode.machine)
    }

    pub(crate) fn holds_on(&self, machine: i64) -> bool {
        self.machine().is_none_or(|own| own == machine)
    }

    /// What its mistake costs on average.
    pub fn cost(&self) -> Cost {
        Cost::mean(self.episodes.iter().map(Episode::cost))
    }

    /// When the mistake was made: the first time on each occasion, oldest first.
    pub fn made(&self) -> Vec<Mark> {
        let mut all = [self.failures(), self.earlier.clone()].concat();
        all.sort();
        occasions(all)
    }

    fn failures(&self) -> Vec<Mark> {
        let mut failures: Vec<Mark> =
            self.episodes.iter().map(|episode| episode.mark).chain(self.recurred.iter().copied()).collect();
        failures.sort();
        failures
    }

    /// The episodes of the remedy that has most support, where recent and evident ones count more.
    fn vote(&self, now: DateTime<Utc>) -> Vec<&Episode> {
        let mut camps: BTreeMap<String, Vec<&Episode>> = BTreeMap::new();
        for episode in &self.episodes {
            if let Some(finding) = &episode.finding {
                camps.entry(finding.remedy.key()).or_default().push(episode);
            }
        }
        let weight = |episode: &&Episode| {
            let proof = episode.finding.as_ref().map_or(0.0, |finding| match finding.proof {
                _ if finding.bypass => 0.01,
                Proof::Loose => 0.4,
                Proof::Close => 1.0,
                Proof::Evident => 1.5,
            });
            proof * faded(episode.mark.at, now)
        };
        let score = |camp: &Vec<&Episode>| camp.iter().map(weight).sum::<f64>();
        camps.into_values().max_by(|a, b| score(a).total_cmp(&score(b))).unwrap_or_default()
    }

    /// `None` for a lesson without episodes.
    pub fn read(&self) -> Option<Reading<'_>> {
        let newest = self.episodes.last()?;
        let mut support = self.vote(newest.mark.at);
        let agreeing = occasions(support.iter().map(|episode| episode.mark)).len();
        let best = support.iter().filter_map(|episode| episode.finding.as_ref()).map(|finding| finding.proof).max();
        if best == Some(Proof::Loose)
            && agreeing < 2
            && !matches!(newest.cause, Cause::NoProgram | Cause::NoDependency | Cause::Usage | Cause::Unavailable)
        {
            support.clear();
        }
        let finding = support.last().and_then(|episode| episode.finding.as_ref());
        if support.is_empty() {
            support = self.episodes.iter().collect();
        }
        let failures = self.failures();
        let (last_made, failures) = (failures[failures.len() - 1], occasions(failures));
        let example = support[support.len() - 1];
        let relapses = self
            .episodes
            .windows(2)
            .filter(|pair| {
                pair[0].is_flaky || self.clear.iter().any(|mark| (pair[0].mark..pair[1].mark).contains(mark))
            })
            .count();
        let needs_bad_luck = match finding.map(|finding| &finding.remedy) {
            Some(Remedy::Step(_) | Remedy::Root | Remedy::Folder(_) | Remedy::Quotes) => true,
            Some(Remedy::Arguments(_)) if example.form.is_some() => true,
            Some(Remedy::Tool(_) | Remedy::Command { .. })
                if example.site.is_some() && example.cause == Cause::Other =>
            {
                true
            }
            Some(Remedy::Arguments(changes)) if example.cause == Cause::Other => {
                changes.iter().all(|change| matches!(change, Change::Added { .. }))
            }
            _ if example.form.as_ref().is_some_and(|form| form.role() == Role::Checks)
                && example.cause == Cause::Unavailable =>
            {
                true
            }
            Some(Remedy::Tool(_) | Remedy::Command { .. }) if example.cause == Cause::Guard => true,
            _ => matches!(example.cause, Cause::Findings | Cause::NoDependency),
        };
        let is_steady = !needs_bad_luck && (relapses < 2 || matches!(example.cause, Cause::NoProgram | Cause::NoPath));
        let cleared = occasions(self.clear.iter().copied().filter(|mark| *mark > last_made)).len();
        let standing = match finding {
            _ if cleared >= if is_steady { 1 } else { CLEAR_OCCASIONS } => Standing::Retired,
            Some(_) if self.refuted.len() > agreeing => Standing::Open,
            Some(finding) => {
                let stands_alone =
                    (is_steady || example.cause != Cause::Other || finding.remedy.is_shared()) && relapses < 2;
                let explains_itself = best == Some(Proof::Evident) && stands_alone;
                if agreeing >= 2 || explains_itself { Standing::Confirmed } else { Standing::Tentative }
            }
            None if is_steady && relapses == 0 && !newest.is_past && self.is_simply_off(failures.len()) => {
                Standing::Confirmed
            }
            None => Standing::Open,
        };
        let last = self.followed.last().map_or(last_made.at, |mark| mark.at.max(last_made.at));
        let cost = |mark: &Mark| {
            let again = self
                .episodes
                .iter()
                .filter(|episode| episode.mark.shares_occasion(mark))
                .map(|episode| episode.failures)
                .sum::<u32>();
            (0.75 + 0.25 * f64::from(again.clamp(1, 5))) * faded(mark.at, last)
        };
        let made: f64 = failures.iter().map(cost).sum();
        // A lesson that is followed leaves no failures, and must not fade for that. Nor may use alone make it great.
        let used: f64 = self.followed.iter().map(|mark| 0.2 * faded(mark.at, last)).sum();
        let evidence = made + used.min(failures.len() as f64 / 2.0);
        let earlier =
            self.earlier.iter().filter(|mark| !failures.iter().any(|kept| kept.shares_occasion(mark))).count();
        Some(Reading {
            standing,
            support,
            finding,
            is_steady,
            occasions: failures.len() + earlier,
            evidence,
            last_made,
            last,
        })
    }

    /// Whether it is worth telling that the call fails, with no way out known.
    fn is_simply_off(&self, occasions: usize) -> bool {
        let Some(newest) = self.episodes.last() else { return false };
        let failures: u32 = self.episodes.iter().map(|episode| episode.failures).sum();
        let same_call = self.episodes.iter().all(|episode| episode.trigger == newest.trigger);
        match (newest.cause, &newest.trigger) {
            _ if !same_call => false,
            (Cause::Unavailable, _) => occasions >= 2 || failures >= 3,
            (Cause::NoProgram, _) => occasions >= 2,
            (Cause::Usage, _) => occasions >= 2 && newest.is_pointed,
            // A dated file is missing only until it is written.
            (Cause::NoPath, Trigger::Path(path)) if path.ends_with(".git") => occasions >= 2,
            (Cause::NoPath, Trigger::Path(path)) => {
                occasions >= 3 && path.bytes().filter(u8::is_ascii_digit).count() < 6
            }
            (Cause::Guard | Cause::Other, Trigger::Tool(_)) => {
                occasions >= 3
                    && !matches!(ToolKind::of(&newest.tool), ToolKind::Read | ToolKind::Write | ToolKind::Chore)
                    && newest.place.is_none()
            }
            (Cause::Outage, Trigger::Tool(_)) => occasions >= 4 && self.clear.is_empty(),
            _ => false,
        }
    }
}

impl<'a> Reading<'a> {
    /// The latest episode that shows it.
    pub fn example(&self) -> &'a Episode {
        self.support[self.support.len() - 1]
    }

    pub fn trigger(&self) -> &'a Trigger {
        let of =
            |episode: &'a Episode| Some(if self.finding.is_some() { episode.best_trigger() } else { &episode.trigger });
        self.commonest(of, 1).pop().unwrap_or(&self.example().trigger)
    }

    /// Whether it is told before its error comes: it is confirmed, or the mistake has come back and one way out is known.
    pub fn is_timely(&self) -> bool {
        let has_come_back =
            self.standing == Standing::Tentative && self.occasions >= 2 && self.example().cause.is_a_mistake();
        self.standing == Standing::Confirmed || has_come_back
    }

    pub fn remedy(&self) -> Option<&'a Remedy> {
        self.finding.map(|finding| &finding.remedy)
    }

    /// Its remedy gets around a safeguard, and is not told until the owner accepts it.
    pub fn is_a_bypass(&self) -> bool {
        self.finding.is_some()
            && self.support.iter().any(|episode| episode.finding.as_ref().is_some_and(|finding| finding.bypass))
    }

    /// Orders lessons by frequency, cost and recency, the same way on any day.
    pub fn rank(&self) -> f64 {
        self.evidence.log2() + self.last.timestamp() as f64 / 86_400.0 / HALF_LIFE
    }

    /// Its cause lies in the machine or the host, and neither it nor its remedy says anything of the project.
    pub fn is_about_the_machine(&self) -> bool {
        let is_general = match self.remedy() {
            None | Some(Remedy::Tool(_)) => true,
            Some(Remedy::Command { form, replacement, .. }) => replacement.is_some() || is_viewer(form.program()),
            Some(Remedy::Arguments(changes)) => changes.iter().all(|change| {
                !matches!(change, Change::Set { .. } | Change::Moved { .. } | Change::Added { value: Some(_), .. })
            }),
            Some(Remedy::Quotes) => return true,
            Some(_) => false,
        };
        is_general
            && !self.is_a_bypass()
            && match (self.example().cause, self.trigger()) {
                (Cause::NoProgram, Trigger::Command(shape)) => token::lasts(&shape.words[0]),
                (Cause::Usage, Trigger::Command(shape)) => {
                    is_viewer(&shape.words[0]) && shape.words.iter().all(|word| token::lasts(word))
                }
                (Cause::Usage | Cause::Unavailable, Trigger::Tool(_)) => !self.example().is_pointed,
                _ => false,
            }
    }

    /// The shape of call that shows the remedy in use.
    pub(crate) fn remedy_in_use(&self) -> Option<Trigger> {
        match self.remedy()? {
            Remedy::Command { form, added, .. } => {
                let mut shape = Shape::of(form.head());
                shape
                    .words
                    .extend(added.iter().filter(|word| !form.head().contains(word) && !word.ends_with('=')).cloned());
                Some(Trigger::Command(shape))
            }
            Remedy::Step(form) => {
                let fixes = form.0.iter().filter(|word| crate::text::among("--fix --write", word));
                Some(Trigger::Command(Shape::of(&form.head().iter().chain(fixes).cloned().collect::<Vec<_>>())))
            }
            Remedy::Name(path) => Some(Trigger::Path(path.clone())),
            Remedy::Tool(name) => {
                Some(Trigger::Tool(crate::trigger::ToolShape { name: name.clone(), ..Default::default() }))
            }
            Remedy::Root | Remedy::Folder(_) | Remedy::Quotes | Remedy::Value(_) | Remedy::Arguments(_) => None,
        }
    }

    /// The shapes whose working unaided shows that the mistake is over.
    pub(crate) fn watched(&self) -> Vec<&'a Trigger> {
        match self.remedy() {
            // They are about the shell, whatever is run.
            Some(Remedy::Root | Remedy::Quotes | Remedy::Folder(_)) => Vec::new(),
            Some(Remedy::Arguments(_)) if !self.is_steady => Vec::new(),
            _ if !self.is_steady && self.example().site.is_some() => Vec::new(),
            None if !self.is_steady => Vec::new(),
            Some(Remedy::Step(_)) => self.commonest(|episode| Some(&episode.trigger), 1),
            _ => vec![self.trigger()],
        }
    }

    /// The values that most supporting episodes have, the commonest first, and among equals the latest.
    pub(crate) fn commonest<T: PartialEq>(&self, of: impl Fn(&'a Episode) -> Option<T>, most: usize) -> Vec<T> {
        let mut counted: Vec<(T, usize)> = Vec::new();
        for value in self.support.iter().rev().filter_map(|episode| of(episode)) {
            match counted.iter_mut().find(|(known, _)| *known == value) {
                Some((_, count)) => *count += 1,
                None => counted.push((value, 1)),
            }
        }
        counted.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
        counted.into_iter().take(most).map(|(value, _)| value).collect()
    }

    /// The value that at least two, and at least half, of the supporting episodes have.
    pub(crate) fn usual(&self, of: impl Fn(&'a Episode) -> Option<&'a str> + Copy) -> Option<&'a str> {
        let value = self.commonest(of, 1).pop()?;
        let count = self.support.iter().filter(|episode| of(episode) == Some(value)).count();
        (count >= 2 && count * 2 >= self.support.len()).then_some(value)
    }
}
