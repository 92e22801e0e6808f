//! A workspace at a glance.

use std::cmp::Reverse;

use anyhow::Result;
use chrono::NaiveDate;
use evolve_base::clock::Time;
use evolve_store::Cx;
use evolve_store::memory::{Item, mirror, recurrence};

use super::lessons::{Lesson, is_open};
use crate::app::Operation;
use crate::app::status::{self, SkillFigures};
use crate::change::{Proposal, Status};
use crate::observe::analysis::{self, Week};
use crate::observe::learning::Card;
use crate::observe::trend::{self, DayFigures};
use crate::review;
use crate::review::impact::{self, Impact};
use crate::review::retrospective::{self, Retrospective};

const TREND_DAYS: usize = 30;
const RECURRING: usize = 5;

pub struct Glance {
    pub lessons: usize,
    pub open_lessons: usize,
    /// Those that were learned from calls and are told in time.
    pub learned: usize,
    /// How often a lesson was marked as helpful, or the attempt after it worked.
    pub helped: u32,
    pub on_trial: usize,
    pub kept: usize,
    /// What only the owner can move on.
    pub waiting: Vec<Proposal>,
    pub latest_review: Option<NaiveDate>,
}

pub struct Trends {
    pub weeks: Vec<Week>,
    pub days: Vec<DayFigures>,
}

pub struct Overview {
    pub glance: Glance,
    pub impact: Impact,
    pub retrospective: Option<Retrospective>,
    pub trends: Trends,
    /// The latest entry of each trouble that was seen most often.
    pub recurring: Vec<Lesson>,
    pub skills: Vec<SkillFigures>,
}

pub fn glance(cx: Cx) -> Result<Glance> {
    mirror::refresh_entries(cx)?;
    let (entries, proposals) = (Item::entries(cx)?, Proposal::all(cx)?);
    let with = |status| proposals.iter().filter(|proposal| proposal.status == status).count();
    Ok(Glance {
        lessons: entries.len(),
        learned: Card::holding(cx)?.iter().filter(|card| card.is_timely).count(),
        open_lessons: entries.iter().filter(|entry| is_open(entry)).count(),
        helped: entries.iter().map(|entry| entry.helped + entry.worked).sum(),
        on_trial: with(Status::Trial),
        kept: with(Status::Kept),
        waiting: proposals.into_iter().filter(Proposal::needs_the_owner).collect(),
        latest_review: review::latest_with_news(cx)?,
    })
}

pub fn trends(cx: Cx, end: Time) -> Result<Trends> {
    Ok(Trends { weeks: analysis::repeat_rate(cx, end)?, days: trend::days(cx, end, TREND_DAYS)? })
}

pub fn overview(op: Operation) -> Result<Overview> {
    let cx = op.cx;
    let glance = glance(cx)?;
    let mut recurring = Vec::new();
    for item in Item::entries(cx)? {
        let family = recurrence::family(cx, &item)?;
        let times_seen = recurrence::times_seen(&family);
        if times_seen > 1 && family.last().is_some_and(|latest| latest.key == item.key) {
            recurring.push(Lesson { item, times_seen });
        }
    }
    recurring.sort_by_key(|lesson| Reverse((lesson.times_seen, lesson.item.content.day())));
    recurring.truncate(RECURRING);
    let mut skills = status::status(op, status::Args::default())?.skills;
    skills.retain(|skill| skill.signals_30d + skill.candidates + skill.on_trial + skill.kept > 0);
    Ok(Overview {
        glance,
        impact: impact::of(cx, None)?,
        retrospective: retrospective::of(cx, true)?,
        trends: trends(cx, cx.now())?,
        recurring,
        skills,
    })
}
