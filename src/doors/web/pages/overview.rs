//! The list of workspaces, and each one's overview.

use axum::extract::Path;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect, Response};
use evolve_store::ids::WorkspaceId;
use evolve_store::workspace::Workspace;
use maud::{Markup, html};

use crate::app::browse::glance::{self, Glance, Overview};
use crate::app::status::SkillFigures;
use crate::doors::web::access::{Visit, describe, owner_in};
use crate::doors::web::chart;
use crate::doors::web::layout::{self, Content, Tab, View};
use crate::doors::web::parts::{
    Tone, badge, card, counted, empty, excerpt, heading, percent, prose, stat, status_badge, table,
};
use crate::review::retrospective::Retrospective;
use crate::review::{Finding, Grade};

const MOST_WAITING: usize = 3;
const MOST_FINDINGS: usize = 5;

pub async fn workspaces(visit: Visit) -> Response {
    visit
        .answer(|app| {
            let all = Workspace::active(&app.store)?;
            if let [only] = &all[..] {
                return Ok(Redirect::to(&Tab::Overview.path(only.id)).into_response());
            }
            let body = html! {
                (heading("Workspaces", html! { "Each agent or project has its own lessons and proposals." }))
                @if all.is_empty() { (empty("No workspace yet", "Run `evolve init` to connect your agents. Each project appears here once an agent works in it.")) }
                div.tiles {
                    @for ws in &all {
                        a.card.tile href=(Tab::Overview.path(ws.id)) {
                            h2 { (ws.name) }
                            small { (ws.root.display()) }
                            @match app.call(owner_in(ws.id), |op| glance::glance(op.cx)) {
                                Ok(glance) => (tile(&glance)),
                                Err(error) => p.notice.bad { (describe(&error)) },
                            }
                        }
                    }
                }
            };
            Ok(layout::plain(StatusCode::OK, Content { title: "Workspaces".into(), body }))
        })
        .await
}

fn tile(glance: &Glance) -> Markup {
    html! {
        p.figure { b { (glance.lessons) } small { "lessons, " (glance.open_lessons) " open" } }
        div.meta {
            @if glance.waiting.is_empty() { "Nothing waits for you" } @else { (badge(Tone::Warn, format!("{} waiting for you", glance.waiting.len()))) }
            @if glance.on_trial > 0 { (badge(Tone::Info, format!("{} on trial", glance.on_trial))) }
        }
    }
}

pub async fn page(visit: Visit, Path(workspace): Path<WorkspaceId>) -> Response {
    visit
        .page(workspace, Tab::Overview, |op, view| {
            let Overview { glance, impact, retrospective, trends, recurring, skills } = glance::overview(op)?;
            let body = html! {
                (heading(&op.cx.ws.name, html! {
                    @if glance.waiting.is_empty() { span { "Nothing waits for you." } }
                    @if let Some(date) = glance.latest_review { a href=(view.link(Tab::Reviews, date)) { "Read the review of " (date) } }
                }))
                @if !impact.lessons.is_empty() { (super::impact::in_all(view, &impact, true)) }
                @if !glance.waiting.is_empty() {
                    section.card.attention {
                        h2 { "Waiting for you" }
                        ul.rows {
                            @for proposal in glance.waiting.iter().take(MOST_WAITING) { li {
                                    div.grow { a.title href=(view.link(Tab::Proposals, proposal.id())) { (excerpt(&proposal.draft.case.title, 200)) } }
                                    (status_badge(proposal.status)) } } }
                        @if glance.waiting.len() > MOST_WAITING { a href=(view.path(Tab::Proposals)) { (glance.waiting.len() - MOST_WAITING) " more" } }
                    }
                }
                div.stats {
                    a href={ (view.path(Tab::Lessons)) "?status=open" } { (stat("Open lessons", glance.open_lessons, &format!("of {}", glance.lessons))) }
                    a href={ (view.path(Tab::Lessons)) "?order=helpful" } { (stat("Lessons helped", format!("{}×", glance.helped), "so far")) }
                    a href=(view.path(Tab::Trials)) { (stat("On trial", glance.on_trial, "being measured")) }
                    a href=(view.path(Tab::Proposals)) { (stat("Changes kept", glance.kept, "in force")) }
                }
                @if trends.days.is_empty() {
                    (empty("No sessions seen yet", "Repeat rate, session quality and tool success are charted here. `evolve init` sets up the hooks, and `evolve ingest` reads the history that your agent already has."))
                } @else { (chart::trends(&trends)) }
                @if let Some(retrospective) = &retrospective { (card("What has cost most", costs(view, retrospective))) }
                div.columns {
                    (card("Keeps coming back", html! {
                        @if recurring.is_empty() { p.quiet { "No lesson has been seen twice." } }
                        ul.rows {
                            @for lesson in &recurring {
                                li {
                                    (badge(Tone::Bad, format!("{}×", lesson.times_seen)))
                                    div.grow { a.title href=(view.link(Tab::Lessons, &lesson.item.handle)) { (excerpt(&lesson.item.content.summary, 140)) } }
                                }
                            }
                        }
                    }))
                    (card("Skills, last 30 days", skill_table(&skills)))
                }
            };
            Ok(Content { title: "Overview".into(), body })
        })
        .await
}

fn skill_table(skills: &[SkillFigures]) -> Markup {
    if skills.is_empty() {
        return html! { p.quiet { (prose("No use of a skill was seen. Agents report them with `record_signal`.")) } };
    }
    let row = |skill: &SkillFigures| {
        let passed =
            html! { div.measure { (chart::bar(skill.pass_rate.unwrap_or(0.0))) span { (percent(skill.pass_rate)) } } };
        [html! { (skill.skill) }, html! { span.tight { (counted(skill.signals_30d, "use")) } }, passed]
    };
    table("Skills", ["Skill", "Used", "Passed"], skills.iter().map(row))
}

/// As `evolve retrospective` has it.
fn costs(view: &View, retrospective: &Retrospective) -> Markup {
    let list = |findings: &[Finding]| {
        html! { ul.rows { @for finding in findings {
            @let (first, rest) = finding.text.split_once('\n').unwrap_or((&finding.text, ""));
            @let tone = match finding.grade { Grade::High => Tone::Bad, Grade::Medium => Tone::Warn, Grade::Low => Tone::Plain };
            li { div.grow { (prose(first)) @if !rest.is_empty() { p.quiet.text { (view.prose(rest)) } } } (badge(tone, finding.grade)) }
        } } }
    };
    let (first, rest) = retrospective.findings.split_at(retrospective.findings.len().min(MOST_FINDINGS));
    html! {
        p.text { (retrospective.report.headline) }
        (list(first))
        @if !rest.is_empty() { details { summary { (rest.len()) " more" } (list(rest)) } }
    }
}
