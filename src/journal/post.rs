//! What the journal says of one day. By default that is its figures, and the lessons that someone put into words.

use anyhow::Result;
use chrono::{SubsecRound, TimeDelta};
use evolve_base::clock::Time;
use evolve_base::text;
use evolve_store::Cx;
use evolve_store::memory::{Item, Kind, language, mirror};

use super::private::Private;
use crate::chat::Report;
use crate::observe::Session;
use crate::observe::learning::advice::may_be_told;
use crate::review::{self, Day};

const MOST_DAYS: usize = 366;

pub struct Post {
    pub file: String,
    pub at: Time,
    pub report: Report,
}

/// One for each reviewed day on which something happened.
pub fn all(cx: Cx, details: bool) -> Result<Vec<Post>> {
    mirror::refresh(cx)?;
    let (mut posts, private) = (Vec::new(), (!details).then(|| Private::of(cx)).transpose()?);
    for date in review::stored_days(cx)?.into_iter().take(MOST_DAYS) {
        if Day::has_records(cx, date)? {
            let (day, report) = match &private {
                Some(private) => {
                    Day::gather(cx, date).and_then(|day| for_anyone(cx, &day, private).map(|report| (day, report)))?
                }
                None => review::preview(cx, date).map(|review| (review.day, Some(review.report)))?,
            };
            let at = last_change(cx, &day)?;
            posts.extend(report.map(|report| Post { file: format!("{date}-{}.html", cx.ws.id), at, report }));
        }
    }
    Ok(posts)
}

/// A feed's reader fetches a post again when this moves.
fn last_change(cx: Cx, day: &Day) -> Result<Time> {
    let span = cx.ws.span_of(day.date);
    let logged = day.entries.iter().filter_map(|entry| entry.content.logged_at.as_deref()?.parse().ok());
    let worked = Session::during(cx, &span)?.into_iter().map(|session| session.last_active);
    Ok(logged.chain(worked).fold(span.start, Time::max).min(span.end - TimeDelta::seconds(1)).trunc_subsecs(0))
}

fn for_anyone(cx: Cx, day: &Day, private: &Private) -> Result<Option<Report>> {
    let (date, lang) = (day.date, language(cx)?);
    // The learner quotes calls, a model quotes notes, and the rest is other people's.
    let is_written_here = |entry: &&Item| {
        let source = entry.content.source.as_deref().unwrap_or_default();
        entry.kind != Kind::Feature
            && may_be_told(entry)
            && !entry.from_repository
            && !text::among("observed model imported hub", source)
    };
    let point = |entry: &Item| {
        let fix = entry.content.fix().map(|fix| format!("\n→ {}", text::brief(fix, 600))).unwrap_or_default();
        let said = format!("{}{fix}", text::brief(&entry.content.summary, 400));
        (!private.is_quoted_in(&said)).then_some(said)
    };
    let lessons: Vec<String> = day.entries.iter().filter(is_written_here).filter_map(point).collect();
    let figures = [
        (day.analysis.sessions, "session", "个会话"),
        (day.analysis.calls, "call", "次调用"),
        (day.analysis.failures, "failure", "次失败"),
        (day.repeated_mistakes(), "repeated mistake", "次重复犯错"),
        (
            day.first_time_entries().count() + day.lessons.sighted.iter().filter(|lesson| lesson.is_new).count(),
            "new lesson",
            "条新经验",
        ),
    ];
    let figures: Vec<String> = figures
        .iter()
        .filter(|figure| figure.0 > 0)
        .map(|(count, english, chinese)| lang.count(*count, english, chinese))
        .collect();
    let mut report =
        Report { title: format!("{} · {date}", cx.ws.name), headline: figures.join(" · "), ..Report::default() };
    report.add(lang.pick("Learned", "所学"), lessons);
    Ok((!figures.is_empty()).then_some(report))
}
