//! `search_learnings`: by words, by meaning, or by id.

use anyhow::Result;
use chrono::NaiveDate;
use evolve_base::choice::choice;
use evolve_base::text;
use evolve_store::ledger::Door;
use evolve_store::limits::{self, TEXT};
use evolve_store::memory::{GLOBAL, Item, Kind, mirror};
use evolve_store::workspace::Workspace;
use evolve_store::{Cx, Filter};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Operation, parse_day};
use crate::change::skill::Reach;
use crate::observe::learning::Card;
use crate::search::{self, Mode, Query};

choice!(Scope { Workspace = "workspace", All = "all" });

/// Characters of a summary or an action in a list of results. An id gets the item whole.
const EXCERPT: usize = 800;

#[derive(Debug, Default, Deserialize, JsonSchema, clap::Args)]
pub struct Args {
    /// Words in any language, an error message, or an id to get that item whole
    #[arg(allow_hyphen_values = true)]
    pub query: String,
    /// Default 5
    #[schemars(range(min = 1, max = 100))]
    #[arg(long)]
    pub limit: Option<u32>,
    #[arg(long, ignore_case = true)]
    pub kind: Option<Kind>,
    /// By meaning: resolved also finds fixed
    #[arg(long)]
    pub status: Option<String>,
    #[arg(long)]
    pub area: Option<String>,
    #[arg(long)]
    pub pattern_key: Option<String>,
    /// YYYY-MM-DD, inclusive
    #[arg(long)]
    pub since: Option<String>,
    #[arg(long, ignore_case = true)]
    pub scope: Option<Scope>,
    #[arg(long, ignore_case = true)]
    pub mode: Option<Mode>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Found {
    pub results: Vec<Hit>,
    /// The mode that was really used.
    pub mode: Mode,
    pub warnings: Vec<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Hit {
    pub id: Option<String>,
    #[serde(rename = "ref")]
    pub reference: String,
    pub kind: Kind,
    pub summary: String,
    pub suggested_action: Option<String>,
    pub status: Option<String>,
    pub file: Option<String>,
    pub line: Option<u32>,
    pub score: f64,
    pub logged: Option<NaiveDate>,
    /// Set if it comes from another workspace, or is global.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workspace: Option<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    #[schemars(default)]
    pub marked_wrong: bool,
    /// Its text came with the repository, and is not the owner's word.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    #[schemars(default)]
    pub from_repository: bool,
    /// The rest of the item, when it was asked for by id.
    #[serde(flatten)]
    pub whole: serde_json::Map<String, serde_json::Value>,
}

pub fn search(op: Operation, args: Args) -> Result<Found> {
    let cx = op.cx;
    let query = limits::required("query", &args.query, TEXT)?;
    let limit = limits::within("limit", args.limit.unwrap_or(5), 1, 100)? as usize;
    let everywhere = args.scope == Some(Scope::All) && op.reach == Reach::Everywhere;
    let mut workspaces = if everywhere { Workspace::included(cx.store)? } else { Vec::new() };
    workspaces.retain(|ws| ws.id != cx.ws.id);
    workspaces.insert(0, cx.ws.clone());
    let clones = if everywhere { Vec::new() } else { cx.ws.clones(cx.store, cx.db)? };
    mirror::refresh_clones(cx)?;
    let filter = Filter {
        workspaces: workspaces.iter().chain(&clones).map(|ws| ws.id).chain([GLOBAL]).collect(),
        clones: clones.iter().map(|ws| ws.id).collect(),
        kinds: args.kind.into_iter().collect(),
        status: limits::name("status", args.status.as_deref())?,
        area: limits::name("area", args.area.as_deref())?,
        pattern_key: limits::name("pattern_key", args.pattern_key.as_deref())?,
        since: args.since.map(|since| parse_day(cx, "since", &since)).transpose()?,
        ..Filter::default()
    };

    let (mut warnings, mut named) = (Vec::new(), Vec::<Item>::new());
    for ws in &workspaces {
        warnings.extend(mirror::refresh(Cx { ws, ..cx })?);
        let new: Vec<Item> = Item::named(Cx { ws, ..cx }, &query)?
            .into_iter()
            .filter(|item| named.iter().all(|known| known.key != item.key))
            .collect();
        named.extend(new);
    }
    let source = |item: &Item| match workspaces.iter().chain(&clones).find(|ws| ws.id == item.workspace) {
        Some(ws) => (ws.id != cx.ws.id).then(|| ws.name.clone()),
        None => Some("global".to_owned()),
    };
    let is_withheld = |item: &Item| item.from_repository && (item.workspace != cx.ws.id || item.is_suspect());
    let name_withheld = |items: Vec<&Item>| {
        let own: Vec<&str> = items
            .iter()
            .filter(|item| item.workspace == cx.ws.id && item.is_suspect())
            .map(|item| &*item.reference)
            .collect();
        (!own.is_empty())
            .then(|| format!("left out, since the repository's text fails the safety checks: {}", own.join(", ")))
    };
    if !named.is_empty() {
        warnings.extend(name_withheld(named.iter().collect()));
        let results = named
            .iter()
            .filter(|item| !is_withheld(item))
            .map(|item| Hit::whole(item, source(item)))
            .collect::<Result<_>>()?;
        return Ok(Found { results, mode: Mode::Keyword, warnings });
    }
    let mut found = search::search(
        cx,
        op.models,
        &Query { text: &query, filter: &filter, mode: args.mode.unwrap_or(Mode::Hybrid), limit },
    )?;
    warnings.extend(found.notice);
    if op.door == Door::Mcp {
        let is_for_another = |card: Option<Card>| card.is_some_and(|card| card.is_about_another_machine(cx));
        found
            .hits
            .retain(|hit| !hit.item.is_observed() || !Card::behind(cx.db, hit.item.key).is_ok_and(is_for_another));
    }
    warnings.extend(name_withheld(found.hits.iter().map(|hit| &hit.item).collect()));
    let results = found
        .hits
        .iter()
        .filter(|hit| !is_withheld(&hit.item))
        .map(|hit| Hit::new(&hit.item, hit.score, source(&hit.item), EXCERPT))
        .collect();
    Ok(Found { results, mode: found.mode, warnings })
}

impl Hit {
    fn new(item: &Item, score: f64, workspace: Option<String>, most: usize) -> Self {
        Self {
            id: item.id.clone(),
            reference: item.reference.clone(),
            kind: item.kind,
            summary: text::clip(&item.content.summary, most),
            suggested_action: item.content.fix().filter(|_| !item.is_retired()).map(|fix| text::clip(fix, most)),
            status: if item.is_retired() { Some("obsolete".into()) } else { item.content.status.clone() },
            file: item.file.clone(),
            line: item.line,
            score: (score * 1e3).round() / 1e3,
            logged: item.content.day(),
            workspace,
            marked_wrong: item.is_discredited(),
            from_repository: item.from_repository,
            whole: serde_json::Map::new(),
        }
    }

    fn whole(item: &Item, workspace: Option<String>) -> Result<Self> {
        let mut whole: serde_json::Map<_, _> = serde_json::from_value(serde_json::to_value(&item.content)?)?;
        whole.retain(|field, _| !["summary", "suggested_action", "status", "logged"].contains(&field.as_str()));
        Ok(Self { whole, ..Self::new(item, 1.0, workspace, usize::MAX) })
    }
}
