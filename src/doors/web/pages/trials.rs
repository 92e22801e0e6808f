//! Trials: before and after, and how sure the difference is.

use crate::change::decide::Vote;
use axum::extract::{Path, Query};
use axum::response::Response;
use evolve_store::config::Language;
use evolve_store::ids::WorkspaceId;
use maud::{Markup, html};

use super::Paging;
use super::proposals::marks;
use crate::app::browse::proposals::{self, CREDIBILITY, plausible_rates};
use crate::change::trial::Standing;
use crate::change::{Status, Summary};
use crate::doors::web::access::Visit;
use crate::doors::web::chart;
use crate::doors::web::layout::{Content, Tab, View};
use crate::doors::web::parts::{counted, empty, excerpt, heading, page_of, pager, percent, prose, stat};

pub async fn list(visit: Visit, Path(workspace): Path<WorkspaceId>, Query(paging): Query<Paging>) -> Response {
    visit
        .page(workspace, Tab::Trials, move |op, view| {
            let mut tried = proposals::all(op.cx)?;
            tried.retain(|proposal| proposal.trial.is_some());
            tried.sort_by_key(|proposal| proposal.status != Status::Trial);
            let (shown, page, pages) = page_of(&tried, paging.page);
            let body = html! {
                (heading("Trials", html! { "An approved change is measured against the time before it, and reverted if it does harm." }))
                @if tried.is_empty() { (empty("No trials yet", "Approve a proposal, and its trial starts here.")) }
                @for proposal in shown { @if let Some(trial) = &proposal.trial {
                    section.card.trial {
                        h2 { a.title href=(view.link(Tab::Proposals, &proposal.id)) { (excerpt(&proposal.title, 200)) } }
                        div.meta { (marks(view, proposal)) }
                        @if let Some(reason) = &proposal.reason { p.quiet { (prose(reason)) } }
                        (figures(view, proposal.status, trial))
                        @if proposal.status == Status::Trial { (buttons(view, proposal, true)) }
                    }
                } }
                (pager("?", page, pages))
            };
            Ok(Content { title: "Trials".into(), body })
        })
        .await
}

pub fn figures(view: &View, status: Status, trial: &Standing) -> Markup {
    let (measured, votes) = (&trial.comparison, trial.votes);
    let side = |label: &str, passes: usize, uses: usize| {
        let (rate, plausible) = ((uses > 0).then(|| passes as f64 / uses as f64), plausible_rates(passes, uses));
        html! {
            div class={ "side " (label.to_lowercase()) } {
                p { span { (label) } b { (percent(rate)) } }
                (chart::band(rate, &plausible))
                small {
                    @if uses == 0 { "No uses " @if status == Status::Trial && label == "After" { "yet" } @else { "on record" } }
                    @else { (passes) " of " (uses) " passed; likely " (percent(Some(*plausible.start()))) " to " (percent(Some(*plausible.end()))) }
                }
            }
        }
    };
    // Without uses on both sides, the chance would come from the prior alone.
    let comparable = measured.uses_before.min(measured.uses_after) > 0;
    html! {
        @if trial.paused { p.notice.warn { "The trial is paused, since the change is absent from its file." } }
        @if trial.awaits_owner { p.notice.warn { "The trial can go no further. Keep the change, or roll it back." } }
        div.sides {
            (side("Before", trial.truly_before().0, trial.truly_before().1))
            (side("After", measured.passes_after, measured.uses_after))
        }
        @if let Some(note) = trial.note_on_the_baseline(Language::En) {
            p.footnote { "The change is " (note) ". Bad luck would else make any change look good." }
        }
        div.stats.inner {
            (stat("Chance that it is better", if comparable { chance(measured.chance_better) } else { "–".into() }, &format!("after {}", counted(measured.uses_after, "use"))))
            @for (label, shift) in [("Time", measured.time), ("Cost", measured.cost)] { @if let Some(shift) = shift {
                (stat(label, format!("×{:.2}", shift.ratio), &format!("{} chance that it is higher", chance(shift.chance_higher))))
            } }
            (stat("Your votes", votes.good + votes.neutral + votes.bad, &format!("{} good, {} neutral, {} bad", votes.good, votes.neutral, votes.bad)))
        }
        p.footnote { "Started " (view.time(trial.started)) ". A band holds the true pass rate with a chance of " (percent(Some(CREDIBILITY))) "." }
    }
}

/// Never rounded to a certainty.
fn chance(chance: f64) -> String {
    match chance {
        0.99.. => "over 99%".into(),
        ..0.01 => "under 1%".into(),
        _ => percent(Some(chance)),
    }
}

pub fn buttons(view: &View, proposal: &Summary, can_roll_back: bool) -> Markup {
    let controls = html! {
        div.actions {
            @for (vote, label) in [(Vote::Good, "Good"), (Vote::Neutral, "Neutral"), (Vote::Bad, "Bad")] {
                @let is_cast = proposal.trial.as_ref().is_some_and(|trial| trial.open_vote == Some(vote));
                button name="decision" value=(vote) aria-pressed=(is_cast) { (label) }
            }
            button name="decision" value="keep" { "Keep now" }
            @if can_roll_back { button.danger name="decision" value="rollback" { "Roll back" } }
        }
    };
    view.form(&view.link(Tab::Proposals, &proposal.id), controls)
}
