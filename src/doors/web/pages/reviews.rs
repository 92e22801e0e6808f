//! Daily reviews: their list, a day or a week, and the same as a file to share.

use axum::extract::{Path, Query};
use axum::response::Response;
use evolve_store::ids::WorkspaceId;
use maud::{Markup, html};
use serde::Deserialize;

use super::{Paging, analysis};
use crate::app::browse::period::{self, Period};
use crate::app::parse_day;
use crate::chat::Report;
use crate::doors::web::access::Visit;
use crate::doors::web::chart;
use crate::doors::web::layout::{self, Content, Tab};
use crate::doors::web::parts::{
    Tone, badge, card, counted, empty, excerpt, heading, page_of, pager, percent, prose, score, stat, verbatim,
};
use crate::review;

/// Of a section, before the rest is folded away.
const MOST_POINTS: usize = 6;

pub async fn list(visit: Visit, Path(workspace): Path<WorkspaceId>, Query(paging): Query<Paging>) -> Response {
    visit
        .page(workspace, Tab::Reviews, move |op, view| {
            let days = period::active_days(op.cx)?;
            let (shown, page, pages) = page_of(&days, paging.page);
            let body = html! {
                (heading("Reviews", html! {
                    a href=(view.link(Tab::Reviews, "today")) { "Today so far" }
                    a href={ (view.link(Tab::Reviews, "today")) "?week=true" } { "The last seven days" }
                }))
                @if days.is_empty() { (empty("Nothing to review yet", "A day appears here once an agent works or logs a lesson on it. `evolve init` connects your agents.")) } @else {
                    div.card { ul.rows {
                        @for (date, day) in shown {
                            li {
                                div.grow {
                                    a.title href=(view.link(Tab::Reviews, date)) { (date.format("%A, %-d %B %Y")) }
                                    @if let Some(entry) = day.entries.first() { p.quiet { (excerpt(&entry.content.summary, 130)) } }
                                    div.meta {
                                        @if !day.entries.is_empty() { span { (counted(day.entries.len(), "lesson")) } }
                                        @if let Some(calls) = &day.calls {
                                            span { (counted(calls.sessions, "session")) }
                                            span { "quality " (score(calls.mean_score)) }
                                            @if calls.failed > 0 { (badge(Tone::Bad, counted(calls.failed, "failed call"))) }
                                        }
                                    }
                                }
                            }
                        }
                    } }
                    (pager("?", page, pages))
                }
            };
            Ok(Content { title: "Reviews".into(), body })
        })
        .await
}

#[derive(Deserialize)]
pub struct Span {
    #[serde(default)]
    week: bool,
}

pub async fn page(
    visit: Visit,
    Path((workspace, date)): Path<(WorkspaceId, String)>,
    Query(span): Query<Span>,
) -> Response {
    visit
        .page(workspace, Tab::Reviews, move |op, view| {
            let date = parse_day(op.cx, "date", &date)?;
            let period = period::of(op.cx, if span.week { period::week_until(date) } else { date..=date })?;
            let (title, path) = (title(&period), view.link(Tab::Reviews, date));
            let ([before, after], tag) = (period::neighbours(op.cx, date)?, op.cx.ws.tag(op.cx.store, op.cx.db)?);
            let body = html! {
                (heading(&title, html! {
                    @if !span.week {
                        @if let Some(day) = before { a href=(view.link(Tab::Reviews, day)) rel="prev" { "← Previous day" } }
                        @if let Some(day) = after { a href=(view.link(Tab::Reviews, day)) rel="next" { "Next day →" } }
                    }
                    @if span.week { a href=(path) { "Only the last day" } } @else { a href={ (path) "?week=true" } { "The week up to this day" } }
                    span { "To share it: " code { "evolve review --date " (date) @if span.week { " --week" } " --html review.html --workspace @" (tag) } }
                }))
                (contents(&period, &|words| view.prose(words)))
                // Sessions expire and entries are edited, so the day may have read differently then.
                @if !span.week { @if let Some(written) = review::stored(op.cx, date)? {
                    details.card { summary { "As it read when it was made" } (verbatim(&written)) }
                } }
            };
            Ok(Content { title, body })
        })
        .await
}

/// A day or a week as one self-contained page.
pub fn shared_review(workspace: &str, period: &Period) -> String {
    let title = title(period);
    let body = html! { (heading(&title, html! { "Review of " (workspace) })) (contents(period, &prose)) };
    layout::standalone(Content { title: format!("{title} · {workspace}"), body })
}

fn title(period: &Period) -> String {
    match (period.dates.start(), period.dates.end()) {
        (first, last) if first == last => last.format("%A, %-d %B %Y").to_string(),
        (first, last) => format!("{} – {}", first.format("%-d %B"), last.format("%-d %B %Y")),
    }
}

/// `prose` shows a text, with links where there are pages to link to.
fn contents(period: &Period, prose: &dyn Fn(&str) -> Markup) -> Markup {
    let figures = &period.analysis;
    html! {
        div.stats {
            (stat("Repeated mistakes", period.repeated_mistakes, &format!("{} logged", counted(period.entries, "lesson"))))
            (stat("Sessions", figures.sessions, &counted(figures.calls, "tool call")))
            (stat("Session quality", score(figures.mean_score), &figures.earlier_mean_score.map_or("from 0 to 1".into(), |earlier| format!("{earlier:.2} the week before"))))
            (stat("Tool success", percent(figures.success_rate), &counted(figures.failures, "failure")))
        }
        @if figures.calls > 0 { (chart::trends(&period.trends)) }
        @for (date, report) in &period.digests {
            @if period.dates.start() != period.dates.end() { h2.part { (date.format("%A, %-d %B")) } }
            (digest(report, prose))
        }
        @if figures.sessions > 0 || !figures.errors.patterns.is_empty() { (analysis::section(figures, prose)) }
    }
}

fn digest(report: &Report, prose: &dyn Fn(&str) -> Markup) -> Markup {
    let point = |point: &str| {
        let (first, rest) = point.split_once('\n').unwrap_or((point, ""));
        html! { li { div.grow { (prose(first)) @if !rest.is_empty() { p.quiet.text { (prose(rest)) } } } } }
    };
    html! {
        @if report.sections.is_empty() { p.quiet.text { (report.headline) } }
        div.masonry {
            @for section in &report.sections {
                (card(&section.heading, html! { ul.rows { @for one in section.points.iter().take(MOST_POINTS) { (point(one)) } }
                    @if let Some(rest) = section.points.get(MOST_POINTS..).filter(|rest| !rest.is_empty()) {
                        details { summary { (rest.len()) " more" } ul.rows { @for one in rest { (point(one)) } } }
                    }
                }))
            }
        }
    }
}
