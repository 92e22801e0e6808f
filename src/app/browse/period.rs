//! The review of a day or of several, put together without writing anything.

use std::collections::{BTreeMap, HashSet};
use std::ops::RangeInclusive;

use anyhow::{Result, ensure};
use chrono::NaiveDate;
use evolve_store::Cx;
use evolve_store::memory::{Item, language, mirror};

use super::glance::{self, Trends};
use crate::chat::Report;
use crate::observe::analysis::{self, Analysis};
use crate::observe::trend::{self, DayFigures};
use crate::review;
use crate::review::reflection::Reflection;

/// The days with calls that the list of reviews reaches back to. Days with entries are always listed.
const DAYS_WITH_CALLS: usize = 90;

pub struct Period {
    pub dates: RangeInclusive<NaiveDate>,
    pub entries: usize,
    pub repeated_mistakes: usize,
    pub analysis: Analysis,
    /// The last day and the days with activity, newest first.
    pub digests: Vec<(NaiveDate, Report)>,
    pub trends: Trends,
}

/// A day on which something happened.
#[derive(Default)]
pub struct ActiveDay {
    pub entries: Vec<Item>,
    pub calls: Option<DayFigures>,
}

pub fn of(cx: Cx, dates: RangeInclusive<NaiveDate>) -> Result<Period> {
    let (first, last) = (*dates.start(), *dates.end());
    ensure!(last <= cx.today(), "{last} is in the future; today is {} in this workspace", cx.today());
    let mut reviews = first
        .iter_days()
        .take_while(|day| *day <= last)
        .map(|day| review::preview(cx, day))
        .collect::<Result<Vec<_>>>()?;
    reviews.retain(|review| review.day.had_activity() || review.day.date == last);
    for review in &mut reviews {
        add_reflection(cx, review.day.date, &mut review.report)?;
    }
    // What stays true from day to day, such as a failing skill, is told once.
    let mut told = HashSet::new();
    for digest in reviews.iter_mut().rev().map(|review| &mut review.report) {
        digest.sections.retain(|section| told.insert((section.heading.clone(), section.points.clone())));
    }
    let span = cx.ws.start_of(first)..cx.ws.span_of(last).end;
    Ok(Period {
        dates,
        entries: reviews.iter().map(|review| review.day.entries.len()).sum(),
        repeated_mistakes: reviews.iter().map(|review| review.figures.repeated_mistakes).sum(),
        analysis: analysis::of(cx, &span)?,
        digests: reviews.into_iter().rev().map(|review| (review.day.date, review.report)).collect(),
        trends: glance::trends(cx, span.end)?,
    })
}

/// The night's whole report, but for the plain findings, which the digest has.
fn add_reflection(cx: Cx, date: NaiveDate, digest: &mut Report) -> Result<()> {
    let Some(stored) = Reflection::stored(cx, date)? else { return Ok(()) };
    let lang = language(cx)?;
    for section in (Reflection { findings: Vec::new(), ..stored }).report(lang, &cx.ws.name).sections {
        digest.add(format!("{} · {}", lang.pick("Reflection", "深度反思"), section.heading), section.points);
    }
    Ok(())
}

/// The seven days that end with `last`.
pub fn week_until(last: NaiveDate) -> RangeInclusive<NaiveDate> {
    last - chrono::TimeDelta::days(6)..=last
}

/// The nearest days before and after it on which anything happened.
pub fn neighbours(cx: Cx, date: NaiveDate) -> Result<[Option<NaiveDate>; 2]> {
    let logged = Item::entries(cx)?.into_iter().filter_map(|entry| entry.content.day());
    let days: Vec<NaiveDate> = logged
        .chain(review::stored_days(cx)?)
        .chain(trend::days_around(cx, date)?)
        .filter(|day| *day <= cx.today())
        .collect();
    Ok([days.iter().filter(|day| **day < date).max().copied(), days.iter().filter(|day| **day > date).min().copied()])
}

/// The days that have a review, an entry or a call, newest first.
pub fn active_days(cx: Cx) -> Result<Vec<(NaiveDate, ActiveDay)>> {
    mirror::refresh_entries(cx)?;
    let mut days: BTreeMap<_, _> =
        review::stored_days(cx)?.into_iter().map(|date| (date, ActiveDay::default())).collect();
    for entry in Item::entries(cx)? {
        if let Some(date) = entry.content.day().filter(|date| *date <= cx.today()) {
            days.entry(date).or_default().entries.push(entry);
        }
    }
    for figures in trend::days(cx, cx.now(), DAYS_WITH_CALLS)? {
        let day = days.entry(figures.date).or_default();
        day.calls = Some(figures);
    }
    Ok(days.into_iter().rev().collect())
}
