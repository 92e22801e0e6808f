//! `session_context`: what an agent should know when it starts.

use std::cmp::Reverse;
use std::collections::HashSet;

use anyhow::Result;
use chrono::TimeDelta;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Call;
use crate::limits::{self, TEXT};
use crate::memory::{Item, Kind, Priority, State, long_term, mirror};
use crate::search::{self, Filter, Mode, Query};
use crate::text;

#[derive(Debug, Default, Deserialize, JsonSchema)]
pub struct Args {
    /// What you are about to do
    pub task: Option<String>,
    /// Default 3000
    #[schemars(range(min = 1, max = 100_000))]
    pub max_chars: Option<u32>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Context {
    pub text: String,
    pub warnings: Vec<String>,
}

pub fn context(Call { cx, models, .. }: Call, args: Args) -> Result<Context> {
    let budget = limits::within("max_chars", args.max_chars.unwrap_or(3_000), 1, 100_000)? as usize;
    let warnings = mirror::refresh(cx)?;
    let mut entries = Item::entries(cx)?;
    entries.retain(|entry| !entry.is_discredited());
    entries.sort_by_key(|entry| Reverse((entry.content.count().min(5), entry.content.rank(), entry.content.logged)));
    let lessons: Vec<Item> = match limits::optional("task", args.task.as_deref(), TEXT)? {
        Some(task) => {
            let filter = Filter { kinds: vec![Kind::Learning, Kind::Error, Kind::Memory], ..Filter::visible(cx) };
            let found =
                search::search(cx, models, &Query { text: &task, filter: &filter, mode: Mode::Hybrid, limit: 5 })?;
            found.hits.into_iter().map(|hit| hit.item).filter(|item| !item.is_discredited()).collect()
        }
        None => entries
            .iter()
            .filter(|entry| entry.kind != Kind::Feature && entry.content.fix().is_some())
            .take(5)
            .cloned()
            .collect(),
    };
    let open = entries.iter().filter(|entry| {
        entry.content.state() == Some(State::InProgress)
            || (entry.content.state() == Some(State::Pending) && entry.content.rank() >= Priority::High)
    });
    let notes = Item::select(
        cx.db,
        "workspace = ? AND kind = 'note' AND day >= ? AND present ORDER BY day DESC, line DESC LIMIT 8",
        (cx.ws.id, cx.today() - TimeDelta::days(3)),
    )?;
    let (mut text, mut shown) = (String::new(), HashSet::new());
    for (heading, items) in [
        ("Lessons", lessons),
        ("Memories", long_term::most_important(cx, 6)?),
        ("Open work", open.take(4).cloned().collect()),
        ("Recent notes", notes),
    ] {
        let mut heading = Some(format!("{heading}:\n"));
        for item in items.iter().filter(|item| shown.insert(item.origin.unwrap_or(item.key))) {
            let fix =
                item.content.fix().map(|fix| format!(" Recorded fix: {}", text::brief(fix, 240))).unwrap_or_default();
            let line = format!(
                "{}- [{}] {}{fix}\n",
                heading.as_deref().unwrap_or_default(),
                item.reference,
                text::brief(&item.content.summary, 240)
            );
            if text.chars().count() + line.chars().count() <= budget {
                text += &line;
                heading = None;
            }
        }
    }
    Ok(Context { text, warnings })
}
