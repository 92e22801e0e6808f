//! `self_improvement_log`: a new entry, or one more sighting of an old one.

use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, LazyLock};

use anyhow::{Result, ensure};
use evolve_base::choice::choice;
use evolve_base::text;
use evolve_store::Cx;
use evolve_store::keyword::{self, Terms};
use evolve_store::limits::{self, LINE, TEXT};
use evolve_store::memory::entry::{self, Amendment, Writer};
use evolve_store::memory::{Addition, Content, Item, Kind, Priority, State, recurrence};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Operation;
use super::similar::{self, Similar};
use crate::system::threads::beside;

choice!(EntryType { Learning = "learning", Error = "error", Feature = "feature" });

#[derive(Debug, Deserialize, JsonSchema, clap::Args)]
pub struct Args {
    #[serde(rename = "type")]
    #[arg(long = "type", default_value = "learning", ignore_case = true)]
    pub entry_type: EntryType,
    /// One line: what went wrong or what was learned
    #[arg(long, allow_hyphen_values = true)]
    pub summary: String,
    /// What happened, and why
    #[arg(long, allow_hyphen_values = true)]
    pub details: Option<String>,
    /// What to do next time
    #[arg(long, allow_hyphen_values = true)]
    pub suggested_action: Option<String>,
    /// The exact error output
    #[arg(long, allow_hyphen_values = true)]
    pub error: Option<String>,
    /// The command that failed
    #[arg(long, allow_hyphen_values = true)]
    pub command: Option<String>,
    /// correction, insight, knowledge_gap or best_practice
    #[arg(long)]
    pub category: Option<String>,
    #[arg(long)]
    pub area: Option<String>,
    #[arg(long, ignore_case = true)]
    pub priority: Option<Priority>,
    /// A stable name for this trouble, such as cron.telegram-delivery
    #[arg(long)]
    pub pattern_key: Option<String>,
    #[serde(default)]
    #[arg(long, value_delimiter = ',')]
    pub tags: Vec<String>,
    /// Ids of related entries
    #[serde(default)]
    #[arg(long, value_delimiter = ',')]
    pub see_also: Vec<String>,
    /// Id of the entry that this repeats
    #[arg(long)]
    pub repeat_of: Option<String>,
    #[arg(long)]
    pub session_id: Option<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Logged {
    pub id: String,
    #[serde(rename = "ref")]
    pub reference: String,
    /// False for an exact repeat, which adds no entry.
    pub created: bool,
    pub recurrence_count: u32,
    pub see_also: Vec<String>,
    /// What was suggested the last time that this happened.
    pub earlier_action: Option<String>,
    /// If one of these is the same trouble, call update_learning with repeat_of.
    pub similar: Vec<Similar>,
    pub file: Option<String>,
    pub line: Option<u32>,
    pub warnings: Vec<String>,
}

pub fn log(Operation { cx, .. }: Operation, args: Args) -> Result<Logged> {
    let (kind, content) = checked(&args)?;
    let (store, ws) = (cx.store, cx.ws);
    // This thread writes, and waits for the disk. Another does the work on the words meanwhile.
    let terms = LazyLock::new(|| Terms::of(ws.id, kind, &content));
    let (hand_over, handed) = mpsc::channel::<Arc<Addition>>();
    let writing = || {
        let writer = Writer::open(cx)?;
        let is_indexed = keyword::catch_up(cx.db);
        anyhow::Ok((write(cx, writer, &args, kind, content.clone(), || &terms, hand_over)?, is_indexed))
    };
    let reading = |cx: Cx| {
        LazyLock::force(&terms);
        let search = similar::Search::new(cx, &content)?;
        // Waits until the writer has updated the index. It then sends the new entry, or hangs up.
        handed.into_iter().take(1).for_each(|addition| addition.read_ahead());
        search.run()
    };
    let (written, alike) = beside(writing, || store.with(ws, reading))?;
    let (Written { item, created, earlier, mut warnings }, is_indexed) = written?;
    let warn = |error| warnings.push(format!("{:#}", store.explain(error)));
    let mut alike = is_indexed.and(alike).map_err(warn).unwrap_or_default();
    alike.retain(|other| other.key != item.key && earlier.iter().all(|linked| linked.key != other.key));
    Ok(Logged {
        id: item.label().to_owned(),
        created,
        recurrence_count: item.content.count(),
        earlier_action: recurrence::latest_fix(&earlier).map(|(entry, fix)| entry.attributed(text::clip(fix, LINE))),
        similar: alike.into_iter().take(3).map(Similar::of).collect(),
        see_also: item.content.see_also,
        reference: item.reference,
        file: item.file,
        line: item.line,
        warnings,
    })
}

struct Written {
    item: Item,
    created: bool,
    /// The entries that already recorded this trouble.
    earlier: Vec<Item>,
    warnings: Vec<String>,
}

fn write<'a>(
    cx: Cx,
    writer: Writer,
    args: &Args,
    kind: Kind,
    mut content: Content,
    terms: impl FnOnce() -> &'a Terms,
    hand_over: Sender<Arc<Addition>>,
) -> Result<Written> {
    let session = limits::name("session_id", args.session_id.as_deref())?;
    let repeat_of = limits::name("repeat_of", args.repeat_of.as_deref())?;
    let named = repeat_of.map(|name| earlier_entry(cx, &name)).transpose()?;

    // Once the entry is in its file, a later failure must not read as "not logged".
    let mut warnings = writer.problems.clone();
    let mut warn = |error: anyhow::Error| warnings.push(format!("{error:#}"));
    let (item, created, earlier) = if let Some(same) = recurrence::exact_repeat(cx, kind, &content)? {
        drop(hand_over);
        let item = if recurrence::seen_in_session(cx, &same, session.as_deref())? {
            reopen(&writer, same)?
        } else {
            count_again(cx, &writer, &same)?
        };
        let family = recurrence::family(cx, &item)?;
        recurrence::record_occurrence(cx, &item, session.as_deref(), cx.today()).unwrap_or_else(&mut warn);
        (item, false, family)
    } else {
        let previous = match named {
            Some(named) => Some(named),
            None => recurrence::latest_with_its_pattern(cx, &content)?,
        };
        let mut family = Vec::new();
        if let Some(previous) = &previous {
            family = recurrence::family(cx, previous)?;
            content.recurrence_count = Some(recurrence::times_seen(&family).saturating_add(1));
            if !content.see_also.iter().any(|id| id == previous.label()) {
                content.see_also.insert(0, previous.label().to_owned());
            }
        }
        let draft = writer.draft(kind, &content, cx.now())?;
        // If nobody takes it, it is read here.
        let _ = hand_over.send(draft.addition.clone());
        let item = draft.append_and(|item| {
            previous.iter().try_for_each(|previous| recurrence::link(cx, item, previous))?;
            recurrence::record_occurrence(cx, item, session.as_deref(), cx.today())?;
            // Indexing here saves a sync of the disk. A damaged index must not cost the entry.
            keyword::add(cx.db, item, terms()).unwrap_or_else(&mut warn);
            Ok(())
        })?;
        (item, true, family)
    };
    let is_linked = |name: &&String| item.content.see_also.iter().any(|id| id.eq_ignore_ascii_case(name));
    let unlinked = content.see_also.iter().filter(|name| created && !is_linked(name));
    warnings.extend(unlinked.map(|name| format!("`see_also`: {name:?} is not an id, and was kept as plain text")));
    Ok(Written { item, created, earlier, warnings })
}

pub(super) fn earlier_entry(cx: Cx, name: &str) -> Result<Item> {
    let item = Item::only(cx, "repeat_of", name)?;
    ensure!(item.kind.is_entry(), "`repeat_of` must name an LRN, ERR or FEAT entry, and {name} is a {}", item.kind);
    Ok(item)
}

fn checked(args: &Args) -> Result<(Kind, Content)> {
    let long = |name, value: &Option<String>| limits::optional(name, value.as_deref(), TEXT);
    let (kind, usual_category) = match args.entry_type {
        EntryType::Learning => (Kind::Learning, "best_practice"),
        EntryType::Error => (Kind::Error, "error"),
        EntryType::Feature => (Kind::Feature, "feature_request"),
    };
    let content = Content {
        summary: limits::required("summary", &args.summary, LINE)?
            .lines()
            .map(str::trim)
            .filter(|line| !line.is_empty())
            .collect::<Vec<_>>()
            .join(" "),
        details: long("details", &args.details)?,
        error: long("error", &args.error)?,
        command: long("command", &args.command)?,
        suggested_action: long("suggested_action", &args.suggested_action)?,
        category: Some(limits::name("category", args.category.as_deref())?.unwrap_or(usual_category.into())),
        area: Some(limits::name("area", args.area.as_deref())?.unwrap_or("config".into())),
        priority: Some(args.priority.unwrap_or(Priority::Medium).to_string()),
        status: Some(State::Pending.to_string()),
        pattern_key: limits::name("pattern_key", args.pattern_key.as_deref())?
            .and_then(|key| text::non_empty(entry::without_marks(&key))),
        recurrence_count: Some(1),
        tags: limits::names("tags", &args.tags)?,
        see_also: limits::names("see_also", &args.see_also)?,
        ..Content::default()
    };
    Ok((kind, content))
}

fn reopened_status(item: &Item) -> Option<String> {
    item.content.state().is_some_and(State::is_closed).then(|| State::Pending.to_string())
}

fn reopen(writer: &Writer, item: Item) -> Result<Item> {
    match reopened_status(&item) {
        None => Ok(item),
        status => writer.amend(&item, &Amendment { status, ..Amendment::default() }),
    }
}

fn count_again(cx: Cx, writer: &Writer, item: &Item) -> Result<Item> {
    let times = recurrence::times_seen(&recurrence::family(cx, item)?).saturating_add(1);
    writer.amend(
        item,
        &Amendment {
            status: reopened_status(item),
            recurrence_count: Some(times),
            last_seen: Some(cx.today()),
            ..Amendment::default()
        },
    )
}
