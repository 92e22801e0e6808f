//! The facts of one day in one workspace.

use std::cmp::Reverse;
use std::collections::HashSet;

use anyhow::Result;
use chrono::{NaiveDate, TimeDelta};
use evolve_store::Cx;
use evolve_store::ids::ItemKey;
use evolve_store::memory::signals::{self, CLUSTER_DAYS, CLUSTER_SIZE, Cluster, Signal};
use evolve_store::memory::{Item, State, daily, language, lost, queries, recurrence};

use super::attention::{self, Matter};
use super::instructions::Instructions;
use super::lessons::{self, Lessons};
use crate::change::Proposal;
use crate::observe::Session;
use crate::observe::analysis::{self, Analysis};
use crate::observe::learning::Card;

/// An entry that is still pending after more days than this is overdue.
pub const PENDING_DAYS: i64 = 7;

pub struct Day {
    pub date: NaiveDate,
    /// Logged on the day, most important first.
    pub entries: Vec<Item>,
    pub repeats: Vec<Repeat>,
    pub lessons: Lessons,
    /// What the agent or its host wrote into the daily file.
    pub notes: Vec<Item>,
    pub has_session_records: bool,
    pub signals: Vec<Signal>,
    pub overdue: Vec<Item>,
    pub failing_skills: Vec<Cluster>,
    pub waiting: Vec<Proposal>,
    pub instructions: Instructions,
    pub analysis: Analysis,
    pub doubtful_lessons: Vec<Matter>,
    pub changes: Vec<Matter>,
    /// What we wrote and was found gone on the day.
    pub lost: Vec<Item>,
    /// The entries that are reported as repeats or as lessons of the learner.
    repeated: HashSet<ItemKey>,
}

/// A mistake that was made on the day, and not for the first time.
pub struct Repeat {
    pub latest: Item,
    pub times: u32,
    /// The entry that already had a fix, and that fix.
    pub earlier_fix: Option<(String, String)>,
}

impl Day {
    pub fn gather(cx: Cx, date: NaiveDate) -> Result<Self> {
        let mut all = Item::entries(cx)?;
        // The agent reads the review too. `doctor` names what is left out.
        all.retain(|entry| !entry.is_suspect());
        for entry in all.iter_mut().filter(|entry| entry.from_repository) {
            entry.content.summary = entry.attributed(entry.content.summary.clone());
        }
        all.sort_by_key(|entry| (Reverse(entry.content.rank()), entry.content.day()));
        let seen_again = recurrence::keys_seen_on(cx, date)?;
        let touched = |entry: &&Item| {
            [entry.content.day(), entry.content.last_seen].contains(&Some(date)) || seen_again.contains(&entry.key)
        };

        let learners = Card::with_entries(cx.db, cx.ws.id)?.into_iter().filter_map(|card| Some(card.entry?.item));
        let (mut repeats, mut repeated): (_, HashSet<ItemKey>) = (Vec::new(), learners.collect());
        let mut mistakes: Vec<&Item> = all.iter().filter(touched).filter(|entry| entry.is_mistake()).collect();
        mistakes.sort_by_key(|entry| Reverse((entry.content.day(), entry.content.count(), entry.key)));
        for entry in mistakes {
            let mut family = recurrence::family(cx, entry)?;
            family.retain(|member| member.content.day() <= Some(date));
            let times = recurrence::times_seen(&family);
            if times > 1 && !repeated.contains(&entry.key) {
                repeated.extend(family.iter().map(|member| member.key));
                let earlier: Vec<Item> = family.iter().filter(|member| member.key != entry.key).cloned().collect();
                let fix = recurrence::latest_fix(&earlier).or_else(|| recurrence::latest_fix(&family));
                repeats.push(Repeat {
                    latest: entry.clone(),
                    times,
                    earlier_fix: fix.map(|(item, fix)| (item.reference.clone(), item.attributed(fix.to_owned()))),
                });
            }
        }
        repeats.sort_by_key(|repeat| Reverse((repeat.times, repeat.latest.content.rank())));

        let is_overdue = |entry: &&Item| {
            entry.content.state() == Some(State::Pending)
                && entry.content.day().is_some_and(|logged| (date - logged).num_days() > PENDING_DAYS)
        };
        let span = cx.ws.span_of(date);
        let week = signals::during(cx, span.end - TimeDelta::days(CLUSTER_DAYS)..span.end)?;
        let mut notes = Item::notes(cx, date..=date)?;
        notes.retain(|note| !note.is_suspect());
        notes.iter_mut().for_each(|note| note.content.summary = note.attributed(note.content.summary.clone()));
        let lines_in_file = notes.len();
        notes.retain(|note| note.content.source.as_deref() != Some(daily::SESSION_SOURCE));
        let (lang, proposals, analysis) = (language(cx)?, Proposal::all(cx)?, analysis::of(cx, &span)?);
        Ok(Self {
            date,
            entries: all.iter().filter(|entry| entry.content.day() == Some(date)).cloned().collect(),
            overdue: all.iter().filter(is_overdue).cloned().collect(),
            failing_skills: signals::clusters(&week, CLUSTER_SIZE),
            lessons: lessons::on(cx, lang, date, analysis.failures > 0)?,
            waiting: proposals
                .into_iter()
                .filter(|proposal| {
                    proposal.needs_the_owner() && !proposal.draft.change.is_a_saying() && proposal.created < span.end
                })
                .collect(),
            instructions: Instructions::on(cx, date)?,
            lost: lost::for_review(cx, date)?,
            analysis,
            doubtful_lessons: attention::doubtful_lessons(cx, lang, &all, &span)?,
            changes: attention::changes(cx, lang, &span)?,
            signals: signals::during(cx, span)?,
            has_session_records: notes.len() < lines_in_file,
            notes,
            repeats,
            repeated,
        })
    }

    /// Whether anything was logged or recorded on the day. It costs far less than gathering it.
    pub fn has_records(cx: Cx, date: NaiveDate) -> Result<bool> {
        Ok(queries::any_on(cx, date)? || Session::any_during(cx, &cx.ws.span_of(date))?)
    }

    /// The day's entries that are not reported as repeated mistakes.
    pub fn first_time_entries(&self) -> impl Iterator<Item = &Item> {
        self.entries.iter().filter(|entry| !self.repeated.contains(&entry.key))
    }

    /// How many things happened. It grows if more do after a review.
    pub fn activity(&self) -> u32 {
        let analysis = &self.analysis;
        let observed =
            analysis.sessions + analysis.calls + analysis.errors.patterns.len() + analysis.errors.outages.len();
        (self.entries.len() + self.repeats.len() + self.signals.len() + self.notes.len() + observed) as u32
    }

    pub fn had_activity(&self) -> bool {
        self.activity() > 0
    }

    /// Those that were logged, and those that the calls show.
    pub fn repeated_mistakes(&self) -> usize {
        self.repeats.len() + self.lessons.repeats
    }
}
