//! What is around a page's content: the document, the navigation, and the outcome of the last action.

use std::collections::HashSet;

use anyhow::Result;
use axum::http::StatusCode;
use axum::response::{Html, IntoResponse, Response};
use evolve_base::clock::Time;
use evolve_base::text::pattern;
use evolve_store::Cx;
use evolve_store::config::Language;
use evolve_store::ids::WorkspaceId;
use evolve_store::memory::Item;
use evolve_store::workspace::Workspace;
use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::access::Fields;
use super::{LOGO, STYLE, parts};
use crate::change::Proposal;
use crate::safety;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Tab {
    Overview,
    Briefing,
    Impact,
    Lessons,
    Reviews,
    Proposals,
    Trials,
    System,
}

const TABS: [(Tab, &str); 8] = [
    (Tab::Overview, "Overview"),
    (Tab::Briefing, "Briefing"),
    (Tab::Impact, "Impact"),
    (Tab::Lessons, "Lessons"),
    (Tab::Reviews, "Reviews"),
    (Tab::Proposals, "Proposals"),
    (Tab::Trials, "Trials"),
    (Tab::System, "System"),
];

impl Tab {
    pub fn path(self, workspace: WorkspaceId) -> String {
        let rest = match self {
            Self::Overview => "",
            Self::Briefing => "/briefing",
            Self::Impact => "/impact",
            Self::Lessons => "/lessons",
            Self::Reviews => "/reviews",
            Self::Proposals => "/proposals",
            Self::Trials => "/trials",
            Self::System => "/system",
        };
        format!("/w/{workspace}{rest}")
    }
}

pub struct Content {
    pub title: String,
    pub body: Markup,
}

pub struct Notice {
    pub message: String,
    /// The form, if its action failed.
    pub refused: Option<Fields>,
}

/// What every page of a workspace needs.
pub struct View {
    workspace: Workspace,
    workspaces: Vec<Workspace>,
    waiting: usize,
    blockages: Vec<safety::Blockage>,
    /// Those that have a page here.
    ids: HashSet<String>,
    csrf: String,
    notice: Option<Notice>,
}

impl View {
    pub fn new(cx: Cx, csrf: String, notice: Option<Notice>) -> Result<Self> {
        let (proposals, mut ids) = (Proposal::all(cx)?, Item::ids(cx)?);
        ids.extend(proposals.iter().map(Proposal::id));
        Ok(Self {
            workspace: cx.ws.clone(),
            workspaces: Workspace::active(cx.store)?,
            waiting: proposals.iter().filter(|proposal| proposal.needs_the_owner()).count(),
            blockages: safety::blockages(cx, Language::En)?,
            ids,
            csrf,
            notice,
        })
    }

    pub fn blockages(&self) -> &[safety::Blockage] {
        &self.blockages
    }

    /// Like [`parts::prose`], with each id as a link.
    pub fn prose(&self, words: &str) -> Markup {
        parts::marked_up(words, &|plain| {
            let mut shown = 0;
            let named = pattern!(r"(?-u:\b)[A-Za-z]{1,8}-[0-9a-f](?:[0-9A-Za-z_-]*[0-9A-Za-z])?").find_iter(plain);
            let has_a_page =
                |id: &str| self.ids.contains(id) || pattern!("^(L-[0-9a-f]{7}|ref-[0-9a-f]{10})$").is_match(id);
            html! {
                @for found in named.filter(|found| has_a_page(found.as_str())) {
                    @let id = found.as_str();
                    (plain[std::mem::replace(&mut shown, found.end())..found.start()])
                    a href=(self.link(if id.starts_with("P-") { Tab::Proposals } else { Tab::Lessons }, id)) { (id) }
                }
                (plain[shown..])
            }
        })
    }

    pub fn path(&self, tab: Tab) -> String {
        tab.path(self.workspace.id)
    }

    /// The page of one lesson, review or proposal. `name` is ours, and safe in a path.
    pub fn link(&self, tab: Tab, name: impl std::fmt::Display) -> String {
        format!("{}/{name}", self.path(tab))
    }

    pub fn form(&self, action: &str, controls: Markup) -> Markup {
        html! { form method="post" action=(action) { input type="hidden" name="csrf" value=(self.csrf); (controls) } }
    }

    /// What was typed into a field of a form that was just refused.
    pub fn typed(&self, field: &str) -> Option<&str> {
        Some(self.notice.as_ref()?.refused.as_ref()?.get(field)).filter(|typed| !typed.is_empty())
    }

    pub fn time(&self, at: Time) -> Markup {
        let zone = self.workspace.zone;
        html! { time datetime=(at.to_rfc3339()) { (at.with_timezone(&zone).format("%F %R")) } }
    }

    pub fn frame(&self, status: StatusCode, current: Tab, Content { title, body }: Content) -> Response {
        let page = html! {
            a.skip href="#main" { "Skip to content" }
            header.top {
                a.brand href="/" { (logo()) "evolve" }
                details.switcher {
                    summary aria-label={ "Workspace: " (self.workspace.name) } { span { (self.workspace.name) } }
                    ul {
                        @for ws in &self.workspaces {
                            li { a href=(current.path(ws.id)) { (ws.name) small { (ws.root.display()) } } }
                        }
                    }
                }
                nav aria-label="Pages" {
                    @for (tab, label) in TABS {
                        a href=(self.path(tab)) aria-current=[(tab == current).then_some("page")] {
                            (label)
                            @if tab == Tab::Proposals && self.waiting > 0 { span.count title="Waiting for you" { (self.waiting) } }
                        }
                    }
                }
            }
            main #main {
                @match &self.notice {
                    Some(Notice { message, refused: None }) => p.notice.good role="status" { (message) },
                    Some(Notice { message, .. }) => p.notice.bad role="alert" { (parts::prose(message)) },
                    None => {}
                }
                @for blockage in self.blockages.iter().filter(|_| current != Tab::System) {
                    p.notice.warn { (blockage.what) ". " a href=(self.path(Tab::System)) { "The way out is under System." } }
                }
                (body)
            }
        };
        served(status, &format!("{title} · {}", self.workspace.name), page)
    }
}

/// A page that belongs to no workspace.
pub fn plain(status: StatusCode, Content { title, body }: Content) -> Response {
    served(status, &title, html! { header.top { a.brand href="/" { (logo()) "evolve" } } main #main { (body) } })
}

pub fn trouble(why: &str) -> Content {
    Content { title: "That did not work".into(), body: message("That did not work", parts::prose(why)) }
}

pub fn dead_end(status: StatusCode, title: &str, why: &str) -> Response {
    let body = message(title, html! { (parts::prose(why)) br; a href="/" { "Go to the overview" } });
    plain(status, Content { title: title.into(), body })
}

pub fn signed_out(title: &str) -> Response {
    let how =
        parts::prose("Run `evolve dashboard` on the machine that evolve runs on, and open the link that it prints.");
    plain(StatusCode::UNAUTHORIZED, Content { title: title.into(), body: message(title, how) })
}

fn message(title: &str, words: Markup) -> Markup {
    html! { div.empty { h1 { (title) } p { (words) } } }
}

/// One file that loads nothing and runs nothing.
pub fn standalone(Content { title, body }: Content) -> String {
    let head = html! {
        meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'";
        style { (PreEscaped(STYLE)) }
    };
    document(&title, head, html! { header.top { span.brand { (logo()) "evolve" } } main { (body) } })
}

fn served(status: StatusCode, title: &str, body: Markup) -> Response {
    let head = html! { link rel="stylesheet" href="/style.css"; link rel="icon" href="/logo.svg"; };
    (status, Html(document(title, head, body))).into_response()
}

fn document(title: &str, head: Markup, body: Markup) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · evolve" }
                (head)
            }
            body { (body) }
        }
    };
    page.into_string()
}

fn logo() -> Markup {
    PreEscaped(LOGO.to_owned())
}
