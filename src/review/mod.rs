//! The daily review: gathers a day's facts, keeps its best lessons, and words the result.

mod attention;
mod custody;
mod day;
pub mod digest;
mod findings;
pub mod impact;
mod instructions;
mod lessons;
mod points;
pub mod reflection;
pub mod retrospective;
mod unlogged;
mod wording;

use anyhow::Result;
use chrono::NaiveDate;
use evolve_store::Cx;
use evolve_store::database::Sql;
use evolve_store::memory::{Item, Kind, Priority, daily, language, long_term, mirror};
use schemars::JsonSchema;
use serde::Serialize;

pub use day::Day;
pub use findings::{Finding, Grade};
pub use instructions::Repeated;
pub use unlogged::{is_logged, reads_like_a_lesson, unlogged};
pub use wording::at_most;

use crate::chat::Report;

pub struct Review {
    pub day: Day,
    points: Vec<points::Point>,
    /// Every point.
    pub report: Report,
    pub findings: Vec<Finding>,
    pub figures: Figures,
    pub warnings: Vec<String>,
}

impl Review {
    /// With a model's claims about the day, and the figures behind the findings.
    pub fn in_full(&self, cx: Cx) -> Result<Report> {
        let (lang, mut report) = (language(cx)?, self.report.clone());
        reflection::Reflection::stored(cx, self.day.date)?
            .iter()
            .for_each(|reflection| reflection.add_claims(lang, &mut report));
        findings::add_details(lang, &mut report, &self.day.analysis);
        Ok(report)
    }

    /// An agent that only ran on its own schedule, and met nothing of note, has been idle.
    fn was_busy(&self) -> bool {
        use points::{Topic, Worth};
        let is_news =
            |point: &points::Point| point.worth == Worth::News && !matches!(point.topic, Topic::Urgent | Topic::Record);
        let was_asked =
            self.day.analysis.scores.iter().any(|score| score.user_turns > 0) || !self.day.signals.is_empty();
        self.day.had_activity() && (was_asked || self.points.iter().any(is_news))
    }
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Figures {
    pub learnings: usize,
    pub errors: usize,
    pub features: usize,
    pub notes: usize,
    pub signals: usize,
    pub repeated_mistakes: usize,
    pub pending_too_long: usize,
    pub failing_skills: usize,
    pub proposals_waiting: usize,
    /// The day's lessons that are in long-term memory.
    pub remembered: usize,
}

/// Reviews a day, and writes the result into its daily file. Running it again duplicates nothing.
pub fn run(cx: Cx, date: NaiveDate) -> Result<Review> {
    run_as_mirrored(cx, date, mirror::refresh(cx)?)
}

/// Reviews the days that were missed, oldest first. Before the last week, a day on which nothing happened is left out.
pub fn run_missed(cx: Cx, dates: &[NaiveDate]) -> Result<Vec<Review>> {
    let (warnings, mut reviews) = (mirror::refresh(cx)?, Vec::new());
    for (later, date) in (0..dates.len()).rev().zip(dates) {
        if later < 7 || Day::has_records(cx, *date)? {
            reviews.push(run_as_mirrored(cx, *date, warnings.clone())?);
        }
    }
    Ok(reviews)
}

fn run_as_mirrored(cx: Cx, date: NaiveDate, warnings: Vec<String>) -> Result<Review> {
    let mut review = compose(cx, date, warnings, remember_valuable)?;
    let markdown = review.in_full(cx)?.to_markdown();
    cx.db.run(
        "INSERT OR REPLACE INTO reviews VALUES (?, ?, ?, ?)",
        (cx.ws.id, date, markdown.join("\n"), review.day.activity()),
    )?;
    // A folder that was deleted is not brought back by a review.
    let is_gone = cx.ws.notes() == cx.ws.root && !cx.ws.root.is_dir();
    if !is_gone
        && let Err(error) = daily::write_review(cx, date, &digest::for_the_daily_file(cx, &review)?.to_markdown())
    {
        review.warnings.push(format!("the review is not in the daily file: {error:#}"));
    }
    Ok(review)
}

/// The review as it would read now. Nothing is written or remembered.
pub fn preview(cx: Cx, date: NaiveDate) -> Result<Review> {
    compose(cx, date, mirror::refresh(cx)?, |_, _| Ok(0))
}

fn compose(cx: Cx, date: NaiveDate, warnings: Vec<String>, remember: fn(Cx, &Day) -> Result<usize>) -> Result<Review> {
    let day = Day::gather(cx, date)?;
    let of_kind = |kind| day.entries.iter().filter(|entry| entry.kind == kind).count();
    let figures = Figures {
        learnings: of_kind(Kind::Learning),
        errors: of_kind(Kind::Error),
        features: of_kind(Kind::Feature),
        notes: day.notes.len(),
        signals: day.signals.len(),
        repeated_mistakes: day.repeated_mistakes(),
        pending_too_long: day.overdue.len(),
        failing_skills: day.failing_skills.len(),
        proposals_waiting: day.waiting.len(),
        remembered: remember(cx, &day)?,
    };
    let lang = language(cx)?;
    let findings = findings::findings(lang, &day.analysis);
    let points = points::of(cx, lang, &day, &findings, &warnings)?;
    let report = points::report(cx, lang, &day, &figures, &points)?;
    let findings = day
        .instructions
        .repeated
        .iter()
        .map(|repeated| findings::of_a_repeat(lang, repeated))
        .chain(findings)
        .collect();
    Ok(Review { day, points, report, findings, figures, warnings })
}

/// Reviews a day again if more happened after its review, as in the hour after 23:00.
pub fn run_again_if_outdated(cx: Cx, date: NaiveDate) -> Result<Option<Review>> {
    let sql = "SELECT activity FROM reviews WHERE workspace = ? AND day = ?";
    let Some(reviewed) = cx.db.value::<u32>(sql, (cx.ws.id, date))? else { return Ok(None) };
    mirror::refresh(cx)?;
    (Day::gather(cx, date)?.activity() > reviewed).then(|| run(cx, date)).transpose()
}

/// A lesson is valuable if it says what to do, and is urgent, a correction, a repeat, or known to help.
fn remember_valuable(cx: Cx, day: &Day) -> Result<usize> {
    let mut lessons: Vec<(&Item, f64)> = day.repeats.iter().map(|repeat| (&repeat.latest, 0.9)).collect();
    for entry in day.first_time_entries().filter(|entry| entry.kind != Kind::Feature) {
        if entry.content.rank() >= Priority::High
            || entry.helped > 0
            || (entry.kind == Kind::Learning && entry.is_mistake())
        {
            lessons.push((entry, if entry.content.rank() == Priority::Critical { 0.9 } else { 0.7 }));
        }
    }
    let mut kept = 0;
    // What the learner wrote changes with the evidence, and a copy would not.
    let may_be_copied = |lesson: &Item| !lesson.is_distrusted() && !lesson.is_observed() && !lesson.from_repository;
    for (lesson, importance) in lessons.into_iter().filter(|(lesson, _)| may_be_copied(lesson)) {
        if lesson.content.fix().is_some() || lesson.kind == Kind::Learning {
            kept += usize::from(long_term::keep_lesson(cx, lesson, importance)?);
        }
    }
    Ok(kept)
}

/// A stored review as Markdown.
pub fn stored(cx: Cx, date: NaiveDate) -> Result<Option<String>> {
    cx.db.value("SELECT markdown FROM reviews WHERE workspace = ? AND day = ?", (cx.ws.id, date))
}

/// The days that have a review, newest first.
pub fn stored_days(cx: Cx) -> Result<Vec<NaiveDate>> {
    cx.db.column("SELECT day FROM reviews WHERE workspace = ? ORDER BY day DESC", [cx.ws.id])
}

pub fn latest_with_news(cx: Cx) -> Result<Option<NaiveDate>> {
    cx.db.value("SELECT max(day) FROM reviews WHERE workspace = ? AND activity", [cx.ws.id])
}
