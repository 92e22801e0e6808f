//! Lessons: the list with its search and filters, one lesson with its chain, and resolving them.

use anyhow::{Context, Result};
use axum::extract::{Path, Query};
use axum::response::Response;
use evolve_base::text;
use evolve_store::ids::WorkspaceId;
use evolve_store::memory::{Item, Kind, Priority, State};
use maud::{Markup, html};
use serde::{Deserialize, Serialize};

use crate::app::browse::lessons::{self, Detail, Lesson, Listing, Order, Progress, Selection, is_open};
use crate::doors::web::access::{Done, Submission, Visit};
use crate::doors::web::layout::{Content, Tab, View};
use crate::doors::web::parts::{
    Tone, badge, card, counted, empty, excerpt, heading, page_of, pager, prose, stat, verbatim,
};
use crate::reflect;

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
                (heading("Lessons", html! { (found.len()) " found, " (open) " open" }))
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
            span.tick { @if is_open(item) { input type="checkbox" name="lesson" value=(item.handle) checked[ticked] aria-label={ "Select " (item.label()) }; } }
            div.grow {
                a.title href=(view.link(Tab::Lessons, &item.handle)) { (excerpt(&item.content.summary, 220)) }
                @if let Some(fix) = item.content.fix() { p.fix { (excerpt(fix, 200)) } }
                div.meta { (marks(lesson)) }
            }
            @if is_open(item) { button.small name="resolve" value=(item.handle) aria-label={ "Resolve " (item.label()) } { "Resolve" } }
        }
    }
}

fn marks(Lesson { item, times_seen }: &Lesson) -> Markup {
    let helped = item.helped + item.worked;
    html! {
        (state_badge(item))
        @if is_open(item) && item.content.rank() >= Priority::High { (badge(Tone::Bad, item.content.rank())) }
        @if *times_seen > 1 { (badge(Tone::Bad, format!("seen {times_seen}×"))) }
        @if helped > 0 { (badge(Tone::Good, format!("helped {helped}×"))) }
        @if reflect::is_model_written(item) { (badge(Tone::Info, "model-written")) }
        @if item.is_discredited() { (badge(Tone::Bad, "marked wrong")) }
        span { (item.id.as_deref().unwrap_or(item.kind.as_str())) }
        @if let Some(logged) = item.content.logged { span { (logged) } }
        @if let Some(area) = &item.content.area { span { (text::brief(area, 40)) } }
    }
}

fn state_badge(item: &Item) -> Markup {
    let tone = match item.content.state() {
        Some(State::Resolved | State::Promoted) => Tone::Good,
        Some(State::InProgress) => Tone::Info,
        Some(State::Pending) => Tone::Warn,
        Some(State::WontFix) | None => Tone::Plain,
    };
    html! { @if let Some(status) = &item.content.status { (badge(tone, text::brief(status, 24))) } }
}

pub async fn page(visit: Visit, Path((workspace, name)): Path<(WorkspaceId, String)>) -> Response {
    visit
        .page(workspace, Tab::Lessons, move |op, view| {
            let Detail { lesson, chain } = lessons::detail(op.cx, &name)?;
            let (item, content) = (&lesson.item, &lesson.item.content);
            let text_block = |words: &str| html! { p.text { (prose(words)) } };
            let sections = [
                ("What to do", content.suggested_action.as_deref().map(text_block)),
                ("A fix that is not recalled, since it gets around a safeguard, until you run `evolve accept`", item.withheld_fix.as_deref().map(verbatim)),
                ("Error", content.error.as_deref().map(verbatim)),
                ("Command", content.command.as_deref().map(verbatim)),
                ("Details", content.details.as_deref().map(text_block)),
                ("Resolution", content.resolution.as_deref().map(text_block)),
                ("More", content.other.as_deref().map(text_block)),
            ];
            let labels = [
                ("Category", content.category.clone()),
                ("Pattern key", content.pattern_key.clone()),
                ("Tags", text::non_empty(&content.tags.join(", "))),
                ("See also", text::non_empty(&content.see_also.join(", "))),
                ("Source", content.source.clone()),
                ("File", item.file.as_ref().map(|file| format!("{file}:{}", item.line.unwrap_or(1)))),
            ];
            let buttons = html! {
                input type="hidden" name="lesson" value=(item.handle);
                input type="hidden" name="stay" value="true";
                div.actions {
                    @if is_open(item) {
                        button.primary name="state" value="resolved" { "Resolve" }
                        button name="state" value="wont_fix" { "Won’t fix" }
                    } @else { button name="state" value="pending" { "Reopen" } }
                }
            };
            let body = html! {
                (heading(&content.summary, marks(&lesson)))
                @if item.kind.is_entry() { (view.form(&view.path(Tab::Lessons), buttons)) }
                section.card.document {
                    @for (title, block) in &sections { @if let Some(block) = block { h2 { (prose(title)) } (block) } }
                    dl { @for (label, value) in &labels { @if let Some(value) = value { dt { (label) } dd { (prose(value)) } } } }
                }
                div.stats {
                    (stat("Shown to the agent", item.shown, "by a hook"))
                    (stat("Next attempt worked", item.worked, "after it was shown"))
                    (stat("Error came back", item.recurred, "after it was shown"))
                    (stat("Marked as helpful", item.helped, &format!("and {}× as wrong", item.wrong)))
                }
                @if chain.len() > 1 { (card("Recurrence chain", timeline(view, &chain, item))) }
            };
            Ok(Content { title: item.label().to_owned(), body })
        })
        .await
}

fn timeline(view: &View, chain: &[Item], current: &Item) -> Markup {
    html! {
        ol.timeline {
            @for item in chain {
                li aria-current=[(item.key == current.key).then_some("true")] {
                    a.title href=(view.link(Tab::Lessons, &item.handle)) { (excerpt(&item.content.summary, 220)) }
                    div.meta { (state_badge(item)) span { (item.label()) } @if let Some(logged) = item.content.logged { span { (logged) } } }
                }
            }
        }
    }
}

pub async fn change(Path(workspace): Path<WorkspaceId>, Query(filters): Query<Filters>, form: Submission) -> Response {
    let back = match form.fields.get("stay") {
        "" => format!("{}page={}", filters.path(workspace), filters.page.unwrap_or(1)),
        _ => format!(
            "{}/{}",
            Tab::Lessons.path(workspace),
            form.fields.get("lesson").replace(|c: char| !c.is_ascii_alphanumeric(), "-")
        ),
    };
    form.act(workspace, back, |op, fields| {
        // A row's own button leaves the ticked rows alone.
        let (names, state) = match fields.get("resolve") {
            "" => (fields.all("lesson"), State::parse(fields.get("state")).context("the form names no status")?),
            one => (vec![one.to_owned()], State::Resolved),
        };
        let changed = lessons::set_state(op, &names, state)?;
        Ok(Done { message: format!("Set {} to {state}.", counted(changed, "lesson")), next: None })
    })
    .await
}
