//! Lessons: the list with its search and filters, and resolving many at once.

use anyhow::{Context, Result};
use axum::extract::{Path, Query};
use axum::response::Response;
use evolve_base::text;
use evolve_store::ids::WorkspaceId;
use evolve_store::memory::{Item, Kind, Priority, State};
use maud::{Markup, html};
use serde::{Deserialize, Serialize};

use crate::app::browse::lessons::{self, Lesson, Listing, MATCHES, Order, Progress, Selection, Set, is_open};
use crate::doors::web::access::{Done, Submission, Visit};
use crate::doors::web::layout::{Content, Tab, View};
use crate::doors::web::parts::{Tone, badge, counted, empty, excerpt, heading, page_of, pager, prose};
use crate::reflect;

/// Starts the name of an entry's checkbox.
const TICK: &str = "lesson.";

/// The list's query string. An empty value narrows nothing down.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Filters {
    q: String,
    status: String,
    kind: String,
    area: String,
    older: String,
    order: String,
    #[serde(skip_serializing)]
    page: Option<usize>,
    /// Lists every match on one page, ticked.
    #[serde(skip_serializing)]
    all: bool,
}

impl Filters {
    fn selection(&self) -> Result<Selection> {
        fn chosen<T>(name: &str, value: &str, parse: impl Fn(&str) -> Option<T>) -> Result<Option<T>> {
            (!value.is_empty())
                .then(|| parse(value).with_context(|| format!("`{name}` cannot be {value:?}")))
                .transpose()
        }
        Ok(Selection {
            query: text::non_empty(&self.q),
            kind: chosen("kind", &self.kind, Kind::parse)?,
            progress: chosen("status", &self.status, Progress::parse)?,
            area: text::non_empty(&self.area),
            older_than_days: chosen("older", &self.older, |days| days.parse().ok())?,
            order: chosen("order", &self.order, Order::parse)?,
        })
    }

    /// The list's path with these filters, ready for one more parameter.
    fn path(&self, workspace: WorkspaceId) -> String {
        format!("{}?{}&", Tab::Lessons.path(workspace), serde_urlencoded::to_string(self).unwrap_or_default())
    }

    fn form(&self, listing: &Listing) -> Markup {
        let menu = |name: &str, label: &str, current: &str, options: &[(&str, &str)]| {
            html! { select name=(name) aria-label=(label) { @for (value, words) in options { option value=(value) selected[*value == current] { (words) } } } }
        };
        let areas: Vec<_> =
            std::iter::once(("", "Any area")).chain(listing.areas.iter().map(|area| (&**area, &**area))).collect();
        html! {
            form.filters role="search" {
                input type="search" name="q" value=(self.q) aria-label="Search" placeholder="Words, an error message or an id";
                (menu("status", "Status", &self.status, &[("", "Any status"), ("open", "Open"), ("closed", "Closed")]))
                (menu("kind", "Kind", &self.kind, &[("", "All entries"), ("error", "Errors"), ("learning", "Learnings"), ("feature", "Feature requests"), ("memory", "Memories"), ("note", "Daily notes")]))
                (menu("area", "Area", &self.area, &areas))
                (menu("older", "Age", &self.older, &[("", "Any age"), ("7", "Over a week"), ("30", "Over 30 days"), ("90", "Over 90 days")]))
                (menu("order", "Order", &self.order, &[("", "Best or newest"), ("oldest", "Oldest"), ("repeated", "Most repeated"), ("helpful", "Most helpful")]))
                button.primary { "Search" }
            }
        }
    }
}

pub async fn list(visit: Visit, Path(workspace): Path<WorkspaceId>, Query(filters): Query<Filters>) -> Response {
    visit
        .page(workspace, Tab::Lessons, move |op, view| {
            let listing = lessons::list(op, &filters.selection()?)?;
            let (found, path) = (&listing.lessons, filters.path(workspace));
            let open = found.iter().filter(|lesson| is_open(&lesson.item)).count();
            let (shown, page, pages) = if filters.all { (&found[..], 1, 1) } else { page_of(found, filters.page) };
            let rows = html! {
                // Going back, a browser knows a form by its first two fields and a tick by its name, so those must not shift.
                input type="hidden" name="list" value="lessons";
                @if open > 0 {
                    div.toolbar {
                        @if filters.all { a href=(path) { "Select none" } } @else { a href={ (path) "all=true" } { "Select all " (open) } }
                        button.bulk name="state" value="resolved" { "Resolve selected" }
                        button.bulk name="state" value="wont_fix" { "Won’t fix" }
                    }
                }
                ul.rows { @for lesson in shown { (row(view, lesson, filters.all)) } }
            };
            let body = html! {
                (heading("Lessons", html! {
                    @if listing.is_capped { "The best " (MATCHES) " matches; add a word or a filter for the others. " }
                    (found.len()) @if listing.is_capped { " listed, " } @else { " found, " } (open) " open"
                }))
                (filters.form(&listing))
                @for warning in &listing.warnings { p.notice.warn { (prose(warning)) } }
                @if !found.is_empty() {
                    div.card.lessons { (view.form(&format!("{path}page={page}"), rows)) }
                    (pager(&path, page, pages))
                } @else if listing.workspace_is_empty {
                    (empty("No lessons yet", "Agents add them with `self_improvement_log`, and you can with `evolve log --summary \"…\"`."))
                } @else {
                    (empty("Nothing matches", "Try fewer words, or loosen a filter."))
                }
            };
            Ok(Content { title: "Lessons".into(), body })
        })
        .await
}

fn row(view: &View, lesson: &Lesson, ticked: bool) -> Markup {
    let item = &lesson.item;
    html! {
        li {
            span.tick { @if is_open(item) { input type="checkbox" name={ (TICK) (item.handle) } checked[ticked] aria-label={ "Select " (item.label()) }; } }
            div.grow {
                a.title href=(view.link(Tab::Lessons, &item.handle)) { (excerpt(&item.content.summary, 220)) }
                @if let Some(fix) = item.content.fix() { p.fix { (excerpt(fix, 200)) } }
                div.meta { (marks(lesson)) }
            }
            @if is_open(item) { button.small name="resolve" value=(item.handle) aria-label={ "Resolve " (item.label()) } { "Resolve" } }
        }
    }
}

pub fn marks(Lesson { item, times_seen }: &Lesson) -> Markup {
    let helped = item.helped + item.worked;
    html! {
        (state_badge(item))
        @if is_open(item) && item.content.rank() >= Priority::High { (badge(Tone::Bad, item.content.rank())) }
        @if *times_seen > 1 { (badge(Tone::Bad, format!("seen {times_seen}×"))) }
        @if helped > 0 { (badge(Tone::Good, format!("helped {helped}×"))) }
        @if reflect::is_model_written(item) { (badge(Tone::Info, "model-written")) }
        @if item.is_discredited() { (badge(Tone::Bad, "marked wrong")) }
        @if item.muted { (badge(Tone::Plain, "muted")) }
        span { (item.id.as_deref().unwrap_or(item.kind.as_str())) }
        @if let Some(logged) = item.content.day() { span { (logged) } }
        @if let Some(area) = &item.content.area { span { (text::brief(area, 40)) } }
    }
}

pub fn state_badge(item: &Item) -> Markup {
    let tone = match item.content.state() {
        Some(State::Resolved | State::Promoted) => Tone::Good,
        Some(State::InProgress) => Tone::Info,
        Some(State::Pending) => Tone::Warn,
        Some(State::WontFix) | None => Tone::Plain,
    };
    html! { @if let Some(status) = &item.content.status { (badge(tone, text::brief(status, 24))) } }
}

pub async fn change(Path(workspace): Path<WorkspaceId>, Query(filters): Query<Filters>, form: Submission) -> Response {
    let back = format!("{}page={}", filters.path(workspace), filters.page.unwrap_or(1));
    form.act(workspace, back, |op, fields| {
        // A row's own button leaves the ticked rows alone.
        let (names, state) = match fields.get("resolve") {
            "" => (fields.named(TICK), State::parse(fields.get("state")).context("the form names no status")?),
            one => (vec![one.to_owned()], State::Resolved),
        };
        Ok(Done { message: outcome(&lessons::set_state(op, &names, state, "")?, state), next: None })
    })
    .await
}

pub fn outcome(Set { changed, left }: &Set, state: State) -> String {
    let named = left.iter().map(|item| {
        format!(
            " Left {} as it is, since it has become {}.",
            item.reference,
            item.content.status.as_deref().unwrap_or("open")
        )
    });
    format!("Set {} to {state}.{}", counted(*changed, "lesson"), named.collect::<String>())
}
