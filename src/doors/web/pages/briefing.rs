//! What an agent would be told now, line by line.

use axum::extract::{Path, Query};
use axum::response::Response;
use evolve_store::config::Language;
use evolve_store::ids::WorkspaceId;
use maud::{Markup, html};
use serde::Deserialize;

use crate::app::briefing::{self, Line, Moment, Place, When};
use crate::doors::web::access::Visit;
use crate::doors::web::layout::{Content, Tab, View};
use crate::doors::web::parts::{card, counted, heading, percent, prose, verbatim};

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Asked {
    prompt: String,
    command: String,
}

pub async fn page(visit: Visit, Path(workspace): Path<WorkspaceId>, Query(asked): Query<Asked>) -> Response {
    visit
        .page(workspace, Tab::Briefing, move |op, view| {
            let (prompt, command) = (Some(asked.prompt.clone()), Some(asked.command.clone()));
            let briefing = briefing::briefing(op, briefing::Args { prompt, command, host: None })?;
            let (start, later) = briefing.moments.split_at(1);
            let body = html! {
                (heading("Briefing", html! {
                    span { "What a new session of " (briefing.host.row().title) " is told. Open a line to correct it." }
                    @if briefing.holdout > 0.0 { span { (percent(Some(briefing.holdout))) " of contexts are held out." } }
                }))
                @for one in later.iter().chain(start) { (moment(view, one, briefing.limit)) }
                form.card.try {
                    h2 { "What would come with…" }
                    input name="prompt" value=(asked.prompt) aria-label="A prompt" placeholder="A prompt";
                    input name="command" value=(asked.command) aria-label="A shell command" placeholder="A shell command";
                    button { "Show" }
                }
                @if !briefing.others.is_empty() { (card("Also known", lines(view, &briefing.others))) }
            };
            Ok(Content { title: "Briefing".into(), body })
        })
        .await
}

fn moment(view: &View, moment: &Moment, limit: usize) -> Markup {
    let is_silent = moment.lines.is_empty() && moment.rule.is_none();
    let body = html! {
        @if let Some(rule) = &moment.rule { p.notice.warn { (view.prose(rule)) } }
        @if is_silent { p.quiet { "Nothing." } }
        @if !moment.lines.is_empty() {
            (lines(view, &moment.lines))
            details { summary { "The exact text: " (moment.chars) " of " (counted(limit, "character")) } (verbatim(&moment.text)) }
        }
    };
    html! { @if !is_silent || !matches!(moment.when, When::AfterCommand | When::Failure) { (card(moment.when.title(Language::En), body)) } }
}

fn lines(view: &View, lines: &[Line]) -> Markup {
    let page = |line: &Line| match line.place.as_ref()? {
        Place::Known(workspace, id) => Some(format!("{}/{id}", Tab::Lessons.path(*workspace))),
        Place::Proposal(id) => Some(view.link(Tab::Proposals, id)),
    };
    html! {
        ul.rows { @for line in lines { li { div.grow {
            @match page(line) {
                Some(page) => a.title href=(page) { (prose(&line.text)) },
                None => p { (prose(&line.text)) },
            }
            p.quiet { (line.why) }
        } } } }
    }
}
