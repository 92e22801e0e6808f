//! Lessons by the hundred: narrowed down, put in order, and closed many at once.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use chrono::TimeDelta;
use evolve_base::choice::choice;
use evolve_store::memory::{GLOBAL, Item, Kind, State, mirror, recurrence};
use evolve_store::{Cx, Filter, limits};

use crate::app::{Operation, update};
use crate::search::{self, Mode, Query};

/// The best matches of a search that are listed.
pub const MATCHES: usize = 100;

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
    /// More than [`MATCHES`] match the search.
    pub is_capped: bool,
    pub warnings: Vec<String>,
}

pub struct Detail {
    pub lesson: Lesson,
    /// The entries that record the same trouble, oldest first.
    pub chain: Vec<Item>,
    /// What its See Also names, and what names it.
    pub cited: Vec<Item>,
    pub citing: Vec<Item>,
}

pub struct Set {
    pub changed: usize,
    /// Those that got another status after the owner had seen them.
    pub left: Vec<Item>,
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
    let cutoff = selection.older_than_days.map(|days| cx.today() - TimeDelta::days(days.into()));
    let mut items = match (&query, selection.kind) {
        (Some(query), _) => matches(op, query, selection, cutoff, &mut warnings)?,
        (None, None) => entries,
        (None, Some(kind)) => Item::of_kind(cx, kind)?,
    };
    let is_capped = query.is_some() && items.len() > MATCHES;
    items.truncate(if is_capped { MATCHES } else { usize::MAX });
    items.retain(|item| {
        selection.progress.is_none_or(|progress| is_open(item) == (progress == Progress::Open))
            && selection.area.as_ref().is_none_or(|wanted| areas_of(item).any(|area| area == *wanted))
            && cutoff.is_none_or(|cutoff| item.content.day().is_some_and(|logged| logged < cutoff))
    });
    let mut lessons = items
        .into_iter()
        .map(|item| Ok(Lesson { times_seen: recurrence::times_seen(&recurrence::family(cx, &item)?), item }))
        .collect::<Result<Vec<_>>>()?;
    if let Some(order) = selection.order.or(query.is_none().then_some(Order::Newest)) {
        lessons.sort_by_key(|Lesson { item, .. }| Reverse((item.content.day(), item.key)));
        match order {
            Order::Newest => {}
            Order::Oldest => lessons.reverse(),
            Order::Repeated => lessons.sort_by_key(|lesson| Reverse(lesson.times_seen)),
            Order::Helpful => lessons.sort_by_key(|Lesson { item, .. }| Reverse(item.helped + item.worked)),
        }
    }
    Ok(Listing { lessons, areas, workspace_is_empty, is_capped, warnings })
}

fn matches(
    op: Operation,
    query: &str,
    selection: &Selection,
    before: Option<chrono::NaiveDate>,
    warnings: &mut Vec<String>,
) -> Result<Vec<Item>> {
    let named = Item::named(op.cx, query)?;
    if !named.is_empty() {
        return Ok(named);
    }
    let kinds = selection.kind.map_or(vec![Kind::Learning, Kind::Error, Kind::Feature], |kind| vec![kind]);
    let open = selection.progress.map(|progress| progress == Progress::Open);
    // A clone's entries have their pages there.
    let filter = Filter {
        workspaces: vec![op.cx.ws.id, GLOBAL],
        kinds,
        area: selection.area.clone(),
        open,
        before,
        ..Filter::default()
    };
    let has_model = op.cx.store.config().embedding.provider != evolve_store::config::Provider::None;
    let mode = if has_model { Mode::Hybrid } else { Mode::Keyword };
    let found = search::search(op.cx, op.models, &Query { text: query, filter: &filter, mode, limit: MATCHES + 1 })?;
    warnings.extend(found.notice);
    Ok(found.hits.into_iter().map(|hit| hit.item).collect())
}

/// Everything that has this id.
pub fn namesakes(cx: Cx, name: &str) -> Result<Vec<Item>> {
    mirror::refresh(cx).and_then(|_| Item::named(cx, name))
}

pub fn detail(cx: Cx, item: Item) -> Result<Detail> {
    let chain = recurrence::family(cx, &item)?;
    let mut cited = item.content.see_also.iter().map(|id| Item::named(cx, id)).collect::<Result<Vec<_>>>()?.concat();
    cited.retain(|other| other.key != item.key && other.present);
    Ok(Detail {
        cited,
        citing: item.citing(cx)?,
        lesson: Lesson { item, times_seen: recurrence::times_seen(&chain) },
        chain,
    })
}

/// Gives each entry the state. To close one it must still be open, and to reopen one it must still have the status that was `seen`.
///
/// One that cannot be changed does not stop the others.
pub fn set_state(op: Operation, names: &[String], state: State, seen: &str) -> Result<Set> {
    ensure!(!names.is_empty(), "no lesson is selected; tick at least one");
    mirror::refresh_entries(op.cx)?;
    let mut set = Set { changed: 0, left: Vec::new() };
    let mut change = |name: &String| {
        let item = Item::only(op.cx, "lesson", name)?;
        let is_as_seen = if state.is_closed() { is_open(&item) } else { item.content.status.as_deref() == Some(seen) };
        // A second tap finds it done.
        if item.content.state() != Some(state) {
            if !is_as_seen {
                set.left.push(item);
                return Ok(());
            }
            update::update(
                op,
                update::Args { id: name.clone(), status: Some(state.to_string()), ..Default::default() },
            )?;
        }
        set.changed += 1;
        anyhow::Ok(())
    };
    match names.iter().filter_map(|name| change(name).err()).last() {
        Some(error) => Err(error.context(format!("{} of {} were changed", set.changed, names.len()))),
        None => Ok(set),
    }
}
