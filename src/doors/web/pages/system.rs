//! The safety state, the jobs, the outbox and the ledger.

use anyhow::{Result, bail};
use axum::extract::{Path, Query};
use axum::response::Response;
use evolve_base::text;
use evolve_store::config::Language;
use evolve_store::ids::WorkspaceId;
use evolve_store::{Cx, ledger};
use maud::{Markup, html};

use super::Paging;
use crate::app::{Operation, status};
use crate::chat::outbox;
use crate::doors::web::access::{Done, Submission, Visit};
use crate::doors::web::layout::{Content, Tab, View};
use crate::doors::web::parts::{Tone, badge, card, counted, heading, page_of, pager, prose, table};
use crate::{safety, schedule};

const OUTBOX_ROWS: u32 = 10;

pub async fn page(visit: Visit, Path(workspace): Path<WorkspaceId>, Query(paging): Query<Paging>) -> Response {
    visit
        .page(workspace, Tab::System, move |op, view| {
            let sign_out = html! { div.actions {
                button { "Sign out" }
                button name="where" value="everywhere" { "Sign out everywhere" }
            } };
            let body = html! {
                (heading("System", html! { span { "evolve " (env!("CARGO_PKG_VERSION")) } span { "Times are in " (op.cx.ws.zone) } }))
                (card("Safety", safety_state(op, view)?))
                div.columns { (card("Jobs", jobs(op.cx, view)?)) (card("Outbox", messages(op.cx, view)?)) }
                (card("Ledger", events(op.cx, view, paging.page)?))
                (view.form("/sign-out", sign_out))
            };
            Ok(Content { title: "System".into(), body })
        })
        .await
}

fn safety_state(op: Operation, view: &View) -> Result<Markup> {
    let state = safety::status(op.cx.store, op.cx.db)?;
    let blockages = view.blockages();
    let doubts = status::status(op, status::Args::default())?.safety;
    let flagged = [
        ("Approved without a terminal, perhaps by an agent’s shell:", &doubts.approved_without_terminal),
        ("Built on a lesson that was marked wrong:", &doubts.built_on_wrong_lessons),
    ];
    let switch = html! { div.actions {
        @if !state.paused { button.danger name="switch" value="pause" { "Pause" } }
        @if blockages.iter().any(|blockage| blockage.is_lifted_by_resume) { button.primary name="switch" value="resume" { "Resume" } }
    } };
    Ok(html! {
        @if blockages.is_empty() { p { (badge(Tone::Good, state.level)) " " (state.describe(Language::En)) "." } }
        @for blockage in blockages { p.notice.bad { (blockage.what) ". " (prose(&blockage.way_out)) } }
        p.footnote { "A pause stops changes, model calls and background work. Logging, search, rollback and the digest go on." }
        @for (why, ids) in flagged { @if !ids.is_empty() {
            p.notice.warn { (why) @for id in ids { " " a href=(view.link(Tab::Proposals, id)) { (id) } } }
        } }
        (view.form(&view.path(Tab::System), switch))
    })
}

fn jobs(cx: Cx, view: &View) -> Result<Markup> {
    let time = |at: Option<_>, or: &str| at.map_or_else(|| html! { (or) }, |at| view.time(at));
    let timetable = schedule::timetable(cx)?;
    let rows = timetable.iter().map(|row| {
        [html! { (row.job.as_str().replace('_', " ")) }, time(row.last_finished, "never"), time(row.next, "off")]
    });
    let hint = prose("Jobs run while a server is up. `evolve service install` keeps one up.");
    Ok(html! { (table("Jobs", ["Job", "Last run", "Next"], rows)) p.footnote { (hint) } })
}

fn messages(cx: Cx, view: &View) -> Result<Markup> {
    let (backlog, latest) = (outbox::backlog(cx.db)?, outbox::latest(cx.db, OUTBOX_ROWS)?);
    Ok(html! {
        @if latest.is_empty() {
            p.quiet { (prose("No messages yet. Set `token` and `chat_id` under `[telegram]` in `config.toml`, and try `evolve review --send`.")) }
        } @else {
            ul.rows {
                @for part in &latest {
                    li {
                        div.grow {
                            (view.time(part.created)) " to " (part.channel)
                            @if let Some(error) = &part.error { p.quiet { (error) " (" (counted(part.attempts, "attempt")) ")" } }
                        }
                        @if part.status == "queued" && backlog.last_error.is_some() { (badge(Tone::Bad, "blocked")) }
                    @else { (badge(if part.error.is_some() { Tone::Bad } else { Tone::Plain }, &part.status)) }
                    }
                }
            }
            p.footnote { "Of all workspaces, " (backlog.waiting) " waiting and " (backlog.given_up) " given up." }
        }
    })
}

fn events(cx: Cx, view: &View, page: Option<usize>) -> Result<Markup> {
    let mut events = ledger::after(cx, 0)?;
    events.reverse();
    let (shown, page, pages) = page_of(&events, page);
    let row = |event: &ledger::Event| {
        let is_a_file = event.event == ledger::Act::EditedOutside;
        let file = std::path::Path::new(&event.subject);
        [
            html! { (event.event.as_str().replace('_', " ")) },
            match is_a_file {
                true => {
                    html! { span title=(event.subject) { (file.strip_prefix(&cx.ws.root).unwrap_or(file).display()) } }
                }
                false => html! { span title=(event.subject) { (view.prose(&text::clip(&event.subject, 18))) } },
            },
            view.time(event.at),
            html! { @if is_a_file { "unknown" } @else { (event.who) small { " via " (event.door) } } },
            html! { span.mono.tight title=(event.hash) { (event.hash.chars().take(10).collect::<String>()) } },
        ]
    };
    Ok(html! {
        @match ledger::first_break(cx.db, 1)? {
            Some(broken) => p.notice.bad { (broken) },
            None => p.footnote { (prose("The hash chain is intact. `evolve verify` checks more.")) },
        }
        @if events.is_empty() { p.quiet { "Every proposal and decision will be recorded here." } }
        @else { (table("Ledger", ["Event", "Subject", "When", "Who", "Hash"], shown.iter().map(row))) (pager("?", page, pages)) }
    })
}

pub async fn switch(Path(workspace): Path<WorkspaceId>, form: Submission) -> Response {
    form.act(workspace, Tab::System.path(workspace), |Operation { cx, door, .. }, fields| {
        let message = match fields.get("switch") {
            "pause" => safety::pause(cx, door).map(|()| "Paused.")?,
            "resume" => crate::change::decide::resume(cx, door).map(|()| "Resumed.")?,
            _ => bail!("the form says neither pause nor resume"),
        };
        Ok(Done { message: message.into(), next: None })
    })
    .await
}
