//! The daily review: gathers a day's facts, keeps its best lessons, and words the result.

mod attention;
mod custody;
mod day;
mod digest;
mod findings;
mod instructions;
pub mod reflection;
mod unlogged;

use anyhow::Result;
use chrono::NaiveDate;
use evolve_store::Cx;
use evolve_store::database::Sql;
use evolve_store::memory::{Item, Kind, Priority, daily, language, long_term, mirror};
use schemars::JsonSchema;
use serde::Serialize;

pub use day::Day;
pub use digest::catch_up;
pub use findings::Finding;
pub use instructions::Repeated;
pub use unlogged::{is_logged, reads_like_a_lesson, unlogged};

use crate::chat::Report;
use crate::observe::analysis;

pub struct Review {
    pub day: Day,
    /// For a chat.
    pub digest: Report,
    /// The digest and the figures behind it.
    pub report: Report,
    pub findings: Vec<Finding>,
    pub figures: Figures,
    pub warnings: Vec<String>,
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
    let markdown = review.report.to_markdown();
    cx.db.run(
        "INSERT OR REPLACE INTO reviews VALUES (?, ?, ?, ?)",
        (cx.ws.id, date, markdown.join("\n"), review.day.activity()),
    )?;
    if let Err(error) = daily::write_review(cx, date, &markdown) {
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
        repeated_mistakes: day.repeats.len(),
        pending_too_long: day.overdue.len(),
        failing_skills: day.failing_skills.len(),
        proposals_waiting: day.waiting.len(),
        remembered: remember(cx, &day)?,
    };
    let lang = language(cx)?;
    let findings = findings::findings(lang, &day.analysis);
    let mut digest = digest::report(cx, &day, &figures, &findings, &warnings)?;
    custody::add_to(&mut digest, cx, lang, &day)?;
    reflection::add_last_night(cx, lang, date, &mut digest)?;
    let mut report = digest.clone();
    if let Some(reflection) = reflection::Reflection::stored(cx, date)? {
        reflection.add_claims(lang, &mut report);
    }
    report.add(
        lang.pick("Further findings", "其他发现"),
        findings.iter().skip(digest::FINDINGS).map(|finding| findings::graded(lang, finding)).collect(),
    );
    findings::add_details(lang, &mut report, &day.analysis);
    let findings = day
        .instructions
        .repeated
        .iter()
        .map(|repeated| findings::of_a_repeat(lang, repeated))
        .chain(findings)
        .collect();
    Ok(Review { day, digest, report, findings, figures, warnings })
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

/// What the agent keeps getting wrong over all its recorded history, with the number of its failures.
pub fn retrospective(cx: Cx) -> Result<Option<(usize, Report)>> {
    let Some(period) = analysis::whole_history(cx)? else { return Ok(None) };
    mirror::refresh_entries(cx)?;
    let (lang, analysis) = (language(cx)?, analysis::of(cx, &period)?);
    let (first, last) = (cx.ws.day_of(period.start), cx.ws.day_of(period.end - chrono::TimeDelta::seconds(1)));
    let title = format!("{} · {} · {first} – {last}", lang.pick("Retrospective", "回顾"), cx.ws.name);
    let mut report = Report { title, headline: findings::headline(lang, &analysis).join("\n"), sections: Vec::new() };
    let graded = findings::findings(lang, &analysis).into_iter().map(|finding| findings::graded(lang, &finding));
    report.add(lang.pick("Findings", "发现"), digest::at_most(lang, 8, graded));
    findings::add_error_counts(lang, &mut report, &analysis);
    Ok(Some((analysis.failures, report)))
}
