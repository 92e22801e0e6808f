//! Proposals: their list, one with its diff and evidence, and the owner's decisions.

use anyhow::{Context, Result, bail};
use axum::extract::{Path, Query};
use axum::response::Response;
use evolve_base::text;
use evolve_store::config::Language;
use evolve_store::ids::WorkspaceId;
use evolve_store::limits;
use maud::{Markup, html};

use super::{Paging, trials};
use crate::app::Operation;
use crate::app::browse::proposals::{self, Dossier};
use crate::change::decide::{self, Vote};
use crate::change::evidence::Evidence;
use crate::change::modify::{self, Modification};
use crate::change::{Proposal, Status, Summary};
use crate::doors::web::access::{Done, Fields, Submission, Visit};
use crate::doors::web::layout::{Content, Tab, View};
use crate::doors::web::parts::{self, Tone, badge, card, empty, excerpt, heading, page_of, pager, status_badge};

pub async fn list(visit: Visit, Path(workspace): Path<WorkspaceId>, Query(paging): Query<Paging>) -> Response {
    visit
        .page(workspace, Tab::Proposals, move |op, view| {
            let waits = |one: &Summary| one.status == Status::Pending || one.trial.as_ref().is_some_and(|trial| trial.awaits_owner);
            let (waiting, decided): (Vec<_>, Vec<_>) = proposals::all(op.cx)?.into_iter().partition(waits);
            let (shown, page, pages) = page_of(&decided, paging.page);
            let body = html! {
                (heading("Proposals", html! { "A change is applied only when you approve it, and then goes on trial." }))
                @if waiting.is_empty() {
                    (empty("Nothing waits for you", "Agents propose changes with `propose_patch` and `propose_rule`. `evolve distill` drafts some from what keeps going wrong."))
                } @else { section.card.attention { h2 { "Waiting for you" } (rows(view, &waiting)) } }
                @if !shown.is_empty() { (card("Decided", rows(view, shown))) (pager("?", page, pages)) }
            };
            Ok(Content { title: "Proposals".into(), body })
        })
        .await
}

fn rows(view: &View, proposals: &[Summary]) -> Markup {
    html! {
        ul.rows {
            @for proposal in proposals {
                li { div.grow {
                    a.title href=(view.link(Tab::Proposals, &proposal.id)) { (excerpt(&proposal.title, 200)) }
                    p.quiet { (excerpt(proposal.reason.as_ref().unwrap_or(&proposal.rationale), 200)) }
                    div.meta { (marks(view, proposal)) }
                } }
            }
        }
    }
}

pub fn marks(view: &View, proposal: &Summary) -> Markup {
    html! {
        (status_badge(proposal.status))
        span { (proposal.id) }
        span { (proposal.kind) @if let Some(skill) = &proposal.skill { " for " (skill) } }
        (view.time(proposal.created))
    }
}

pub async fn page(visit: Visit, Path((workspace, id)): Path<(WorkspaceId, String)>) -> Response {
    visit
        .page(workspace, Tab::Proposals, move |op, view| {
            let dossier = proposals::dossier(op.cx, &id)?;
            let summary = &dossier.summary;
            // The evidence and the trial have cards of their own.
            let facts = Summary { trial: None, ..summary.clone() }.facts(Language::En, &[]);
            let body = html! {
                (heading(&summary.title, marks(view, summary)))
                (card("The case", html! { dl { @for (label, value) in &facts { dt { (label) } dd.text { (view.prose(value)) } } } }))
                (card("The change", diff(summary.diff.as_deref().unwrap_or_default())))
                @if let Some(trial) = &summary.trial { (card("The trial", trials::figures(view, summary.status, trial))) }
                @if summary.status.is_open() || summary.status.is_in_force() { (card("Your decision", decisions(view, &dossier))) }
                @if !dossier.episodes.is_empty() { (card("What happened", parts::episodes(&dossier.episodes, |at| view.time(at)))) }
                @if !dossier.evidence.is_empty() {
                    (card("Evidence", html! { ul.rows { @for (id, found) in &dossier.evidence { li { div.grow { (evidence(view, id, found.as_ref())) } } } } }))
                }
            };
            Ok(Content { title: summary.id.clone(), body })
        })
        .await
}

fn diff(diff: &str) -> Markup {
    let class = |at: usize, line: &str| match line.chars().next() {
        _ if at < 2 => "file",
        Some('+') => "added",
        Some('-') => "removed",
        Some('@') => "hunk",
        _ => "same",
    };
    html! { pre.diff { @for (at, line) in text::printable(diff).lines().enumerate() { span class=(class(at, line)) { (line) "\n" } } } }
}

fn evidence(view: &View, id: &str, found: Option<&Evidence>) -> Markup {
    html! {
        @match found {
            Some(Evidence::Lesson(item)) => {
                a.title href=(view.link(Tab::Lessons, &item.handle)) { (excerpt(&item.content.summary, 220)) }
                div.meta { span { (id) } @if item.is_discredited() { (badge(Tone::Bad, "marked wrong")) } }
            }
            Some(Evidence::Signal(signal)) => {
                (excerpt(signal.user_feedback.as_ref().or(signal.task_summary.as_ref()).unwrap_or(&signal.skill), 300))
                div.meta { (badge(Tone::Plain, signal.outcome)) (view.time(signal.at)) }
            }
            Some(Evidence::Call(op)) => {
                p.mono { (text::printable(&op.describe(160))) }
                @if let Some(error) = &op.error { p.quiet { (text::printable(&text::brief(error, 300))) } }
                div.meta { (view.time(op.at)) }
            }
            None => { span.quiet { (id) " is not, or no longer, on record." } }
        }
    }
}

fn decisions(view: &View, Dossier { summary, editable_text, awaits_evaluation, .. }: &Dossier) -> Markup {
    let action = view.link(Tab::Proposals, &summary.id);
    let with_reason =
        |decision: &str, label: &str| {
            view.form(&action, html! { div.actions {
            input name="reason" value=[view.typed("reason")] aria-label="Reason" placeholder="Reason (optional)";
            button.danger name="decision" value=(decision) { (label) }
        } })
        };
    // A browser drops the first line break of a text area.
    let text_area = |name: &str, label: &str, rows: u8, initial: &str| {
        html! { label { (label) textarea name=(name) rows=(rows) required { "\n" (view.typed(name).unwrap_or(initial)) } } }
    };
    html! {
        div.decisions {
            @match summary.status {
                Status::Pending if *awaits_evaluation => (view.form(&action, html! {
                    button.primary name="decision" value="evaluate" { "Run the evaluator" }
                    p.footnote { "It can take minutes. You approve once you have seen its figures." }
                })),
                Status::Pending => (view.form(&action, html! { button.primary name="decision" value="approve" { "Approve" } })),
                Status::Trial => (trials::buttons(view, summary, false)),
                _ => {}
            }
            @if summary.status.is_in_force() { (with_reason("rollback", "Roll back")) } @else { (with_reason("reject", "Reject")) }
        }
        @if summary.status == Status::Pending {
            details.modify open[view.typed("text").or(view.typed("note")).is_some()] {
                summary { "Modify" }
                (view.form(&action, html! { (text_area("text", "Reword it. You get a new proposal to approve.", 6, editable_text)) button name="decision" value="reword" { "Propose this wording" } }))
                (view.form(&action, html! { (text_area("note", "Or tell the agent what to draft instead.", 2, "")) button name="decision" value="send_back" { "Send back" } }))
            }
        }
    }
}

pub async fn decide(Path((workspace, id)): Path<(WorkspaceId, String)>, form: Submission) -> Response {
    let page_of = move |id: &str| format!("{}/{id}", Tab::Proposals.path(workspace));
    let back = page_of(&id.replace(|c: char| !c.is_ascii_alphanumeric(), "-"));
    form.act(workspace, back, move |op, fields| {
        let (id, message) = decided(op, &proposals::own(op.cx, &id)?, fields)?;
        Ok(Done { message, next: Some(page_of(&id)) })
    })
    .await
}

/// The proposal to show next, and what happened.
fn decided(Operation { cx, door, .. }: Operation, proposal: &Proposal, fields: &Fields) -> Result<(String, String)> {
    let (id, reason) = (&proposal.id(), limits::optional("reason", Some(fields.get("reason")), limits::LINE)?);
    let typed = |name| fields.get(name).replace("\r\n", "\n");
    let modified = |how| modify::modify(cx, door, id, how);
    let (result, said, done): (_, _, &[Status]) = match fields.get("decision") {
        "evaluate" => (decide::prepare(cx, door, id), "is evaluated, and waits for your approval", &[]),
        "approve" if proposals::awaits_evaluation(cx, proposal) => bail!("{id} is not evaluated yet"),
        "approve" => (decide::approve(cx, door, id), "is approved", &[Status::Approved, Status::Trial, Status::Kept]),
        "reject" => (decide::reject(cx, door, id, reason), "is rejected", &[Status::Rejected]),
        "rollback" => (decide::rollback(cx, door, id, reason), "is rolled back", &[Status::Reverted]),
        "keep" => (decide::keep(cx, door, id), "is kept", &[Status::Kept]),
        "reword" => (modified(Modification::Text(typed("text"))), "has your wording and waits for your approval", &[]),
        "send_back" => (modified(Modification::Note(typed("note"))), "is sent back to the agent", &[]),
        other => (
            decide::vote(cx, door, id, Vote::parse(other).context("the form names no decision")?),
            "has your vote",
            &[],
        ),
    };
    // A second tap finds that the first has done it.
    let proposal = result
        .or_else(|error| Some(Proposal::by_id(cx.db, id)?).filter(|now| done.contains(&now.status)).ok_or(error))?;
    Ok((proposal.id(), format!("{} {said}.", proposal.id())))
}
