//! What the lessons have saved, in all and one by one.

use axum::extract::Path;
use axum::response::Response;
use evolve_store::config::Language;
use evolve_store::ids::WorkspaceId;
use maud::{Markup, html};

use crate::doors::web::access::Visit;
use crate::doors::web::layout::{Content, Tab, View};
use crate::doors::web::parts::{card, empty, excerpt, heading, prose, stat, table};
use crate::observe::impact::{Interval, Tally};
use crate::review::impact::{self, Impact, Lesson};

pub async fn page(visit: Visit, Path(workspace): Path<WorkspaceId>) -> Response {
    visit
        .page(workspace, Tab::Impact, |op, view| {
            let impact = impact::of(op.cx, None)?;
            let body = html! {
                (heading("Impact", html! { "A chance is a session that did the job which a lesson is about." }))
                @if impact.lessons.is_empty() {
                    (empty("No lesson from calls yet", "evolve learns as your agent works. `evolve init` also reads the history that it already has."))
                } @else {
                    (in_all(view, &impact, false))
                    (card("Lesson by lesson", lessons(view, &impact.lessons)))
                }
            };
            Ok(Content { title: "Impact".into(), body })
        })
        .await
}

pub fn in_all(view: &View, impact: &Impact, with_a_link: bool) -> Markup {
    let (is_holdout, comparison) = impact::best(&impact.figures);
    let rate = |label: &str, Tally { chances, mistakes }| {
        let share = if chances == 0 {
            "–".to_owned()
        } else {
            format!("{:.0}%", 100.0 * f64::from(mistakes) / f64::from(chances))
        };
        stat(label, share, &format!("{mistakes} of {chances} chances"))
    };
    let amount = |label: &str, interval: Option<Interval>| match interval {
        Some(Interval { estimate, low, high }) => {
            let [estimate, low, high] = [estimate, low, high].map(impact::whole);
            stat(label, estimate, &format!("likely {low} to {high}"))
        }
        None => stat(label, "–", "too early to tell"),
    };
    let [untold, told] = if is_holdout {
        ["Mistakes, held out", "Mistakes, briefed"]
    } else {
        ["Mistakes before", "Mistakes since told"]
    };
    let body = html! {
        p { (impact.summary) }
        div.stats.inner {
            (rate(untold, comparison.untold))
            (rate(told, comparison.told))
            (amount("Calls saved", comparison.saved.map(|saved| saved.calls)))
            (amount("Minutes saved", comparison.saved.map(|saved| saved.minutes)))
        }
        p.footnote { (prose(impact.caveat())) @if with_a_link { " " a href=(view.path(Tab::Impact)) { "Lesson by lesson" } } }
    };
    card("What the lessons have saved", body)
}

fn lessons(view: &View, lessons: &[Lesson]) -> Markup {
    let row = |Lesson { id, text, figures }: &Lesson| {
        let rates = |side: fn(&crate::observe::impact::Comparison) -> Tally, label: &str| {
            html! {
                span.tight { (impact::rate(Language::En, side(&figures.before_and_since))) }
                @if let Some(holdout) = &figures.holdout { br; small.tight { (impact::rate(Language::En, side(holdout))) " " (label) } }
            }
        };
        let saved = html! {
            @match impact::best(figures).1.saved {
                Some(saved) => {
                    span.tight { (impact::interval(Language::En, saved.calls, " calls")) } br;
                    small.tight { (impact::interval(Language::En, saved.minutes, " minutes")) }
                }
                None => span.quiet.tight { "too early to tell" },
            }
        };
        let lesson = html! { a.title href=(view.link(Tab::Lessons, id)) { (excerpt(text, 200)) } };
        [
            lesson,
            rates(|comparison| comparison.untold, "held out"),
            rates(|comparison| comparison.told, "briefed"),
            saved,
        ]
    };
    table("Lessons", ["Lesson", "Made before", "Made since", "Saved"], lessons.iter().map(row))
}
