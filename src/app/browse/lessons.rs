//! Lessons by the hundred: narrowed down, put in order, and closed many at once.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use chrono::TimeDelta;
use evolve_base::choice::choice;
use evolve_store::memory::{Item, Kind, State, mirror, recurrence};
use evolve_store::{Cx, Filter, limits};

use crate::app::{Operation, update};
use crate::search::{self, Mode, Query};

/// The best matches of a search that are listed.
const MATCHES: usize = 100;

choice!(Progress { Open = "open", Closed = "closed" });
choice!(Order { Newest = "newest", Oldest = "oldest", Repeated = "repeated", Helpful = "helpful" });

#[derive(Debug, Default)]
pub struct Selection {
    pub query: Option<String>,
    /// By default, entries of every kind.
    pub kind: Option<Kind>,
    pub progress: Option<Progress>,
    pub area: Option<String>,
    pub older_than_days: Option<u16>,
    /// By default the best match first, or without a query the newest.
    pub order: Option<Order>,
}

pub struct Lesson {
    pub item: Item,
    pub times_seen: u32,
}

pub struct Listing {
    pub lessons: Vec<Lesson>,
    /// Of all entries, to narrow down by.
    pub areas: BTreeSet<String>,
    pub workspace_is_empty: bool,
    pub warnings: Vec<String>,
}

pub struct Detail {
    pub lesson: Lesson,
    /// The entries that record the same trouble, oldest first.
    pub chain: Vec<Item>,
}

pub fn is_open(item: &Item) -> bool {
    item.kind.is_entry() && !item.content.state().is_some_and(State::is_closed)
}

fn areas_of(item: &Item) -> impl Iterator<Item = String> {
    let areas = item.content.area.iter().flat_map(|area| area.split([',', '|']));
    areas.map(|area| area.trim().to_lowercase()).filter(|area| !area.is_empty())
}

pub fn list(op: Operation, selection: &Selection) -> Result<Listing> {
    let cx = op.cx;
    let mut warnings = mirror::refresh(cx)?;
    let entries = Item::entries(cx)?;
    let (areas, workspace_is_empty) = (entries.iter().flat_map(areas_of).collect(), entries.is_empty());
    let query = limits::optional("query", selection.query.as_deref(), limits::LINE)?;
    let mut items = match (&query, selection.kind) {
        (Some(query), _) => matches(op, query, selection, &mut warnings)?,
        (None, None) => entries,
        (None, Some(kind)) => Item::of_kind(cx, kind)?,
    };
    let cutoff = selection.older_than_days.map(|days| cx.today() - TimeDelta::days(days.into()));
    items.retain(|item| {
        selection.progress.is_none_or(|progress| is_open(item) == (progress == Progress::Open))
            && selection.area.as_ref().is_none_or(|wanted| areas_of(item).any(|area| area == *wanted))
            && cutoff.is_none_or(|cutoff| item.content.logged.is_some_and(|logged| logged < cutoff))
    });
    let mut lessons = items.into_iter().map(|item| Ok(with_chain(cx, item)?.lesson)).collect::<Result<Vec<_>>>()?;
    if let Some(order) = selection.order.or(query.is_none().then_some(Order::Newest)) {
        lessons.sort_by_key(|Lesson { item, .. }| Reverse((item.content.logged, item.key)));
        match order {
            Order::Newest => {}
            Order::Oldest => lessons.reverse(),
            Order::Repeated => lessons.sort_by_key(|lesson| Reverse(lesson.times_seen)),
            Order::Helpful => lessons.sort_by_key(|Lesson { item, .. }| Reverse(item.helped + item.worked)),
        }
    }
    Ok(Listing { lessons, areas, workspace_is_empty, warnings })
}

fn matches(op: Operation, query: &str, selection: &Selection, warnings: &mut Vec<String>) -> Result<Vec<Item>> {
    let named = Item::named(op.cx, query)?;
    if !named.is_empty() {
        return Ok(named);
    }
    let kinds = selection.kind.map_or(vec![Kind::Learning, Kind::Error, Kind::Feature], |kind| vec![kind]);
    let filter = Filter { kinds, area: selection.area.clone(), ..Filter::visible(op.cx)? };
    let has_model = op.cx.store.config().embedding.provider != evolve_store::config::Provider::None;
    let mode = if has_model { Mode::Hybrid } else { Mode::Keyword };
    let found = search::search(op.cx, op.models, &Query { text: query, filter: &filter, mode, limit: MATCHES })?;
    warnings.extend(found.notice);
    Ok(found.hits.into_iter().map(|hit| hit.item).collect())
}

pub fn detail(cx: Cx, name: &str) -> Result<Detail> {
    mirror::refresh(cx)?;
    with_chain(cx, Item::only(cx, "lesson", name)?)
}

fn with_chain(cx: Cx, item: Item) -> Result<Detail> {
    let chain = recurrence::family(cx, &item)?;
    Ok(Detail { lesson: Lesson { item, times_seen: recurrence::times_seen(&chain) }, chain })
}

/// Gives each entry the state. One that cannot be changed does not stop the others. Returns how many were changed.
pub fn set_state(op: Operation, names: &[String], state: State) -> Result<usize> {
    ensure!(!names.is_empty(), "no lesson is selected; tick at least one");
    let change = |name: &String| {
        let status = Some(state.to_string());
        let args = update::Args { id: name.clone(), status, note: None, verdict: None, repeat_of: None, forget: false };
        update::update(op, args).err()
    };
    let mut failures: Vec<_> = names.iter().filter_map(change).collect();
    let changed = names.len() - failures.len();
    match failures.pop() {
        Some(error) => Err(error.context(format!("{changed} of {} were changed", names.len()))),
        None => Ok(changed),
    }
}
