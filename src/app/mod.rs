//! The operations that every door calls. Each takes a caller's raw arguments, checks them, and returns plain data.
//!
//! An argument struct is also the tool's schema and the command's flags.

pub mod briefing;
pub mod browse;
pub mod cards;
pub mod context;
pub mod daily_review;
pub mod find;
pub mod hooked;
pub mod ingest;
pub mod instructions;
pub mod known;
pub mod log;
pub mod naming;
mod open_work;
pub mod orders;
pub mod patch;
pub mod recall;
pub mod reindex;
pub mod relearn;
pub mod remember;
pub mod resources;
pub mod rule;
pub mod signal;
mod similar;
pub mod status;
pub mod steer;
pub mod update;

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use chrono::NaiveDate;
use evolve_base::clock::Clock;
use evolve_store::home::Home;
use evolve_store::ids::{MachineId, WorkspaceId};
use evolve_store::ledger::Door;
use evolve_store::workspace::Workspace;
use evolve_store::{AgentFolders, Cx, Store};

use crate::change::skill::Reach;
use crate::search::{Models, Patience};

/// How long an operation waits for another process's write.
const DATABASE_PATIENCE: Duration = Duration::from_secs(30);

pub const AGENT_FOLDERS: AgentFolders =
    AgentFolders { by_place: evolve_hosts::is_a_hosts_own_folder, by_files: evolve_hosts::has_an_agents_files };

pub struct App {
    pub store: Store,
    pub models: Models,
}

/// Who is asking.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Caller {
    pub workspace: WorkspaceId,
    pub door: Door,
    /// A bearer token reaches its workspace and the global memories, and nothing else.
    pub reach: Reach,
    pub machine: MachineId,
}

impl Caller {
    /// Someone on this machine, who reaches every workspace.
    pub fn local(workspace: WorkspaceId, door: Door) -> Self {
        Self { workspace, door, reach: Reach::Everywhere, machine: MachineId::default() }
    }
}

/// One operation under way.
#[derive(Clone, Copy)]
pub struct Operation<'a> {
    pub cx: Cx<'a>,
    pub models: &'a Models,
    pub door: Door,
    pub reach: Reach,
}

impl App {
    pub fn open(home: Home, clock: Clock, patience: Patience) -> Result<Self> {
        Ok(Self { store: Store::open(home, clock, DATABASE_PATIENCE, AGENT_FOLDERS)?, models: Models::new(patience) })
    }

    pub fn call<T>(&self, caller: Caller, operation: impl FnOnce(Operation) -> Result<T>) -> Result<T> {
        let db = self.store.connect()?;
        let mut ws = Workspace::by_id(&self.store, &db, caller.workspace)?;
        ws.asked_from = caller.machine;
        operation(Operation {
            cx: Cx { store: &self.store, db: &db, ws: &ws },
            models: &self.models,
            door: caller.door,
            reach: caller.reach,
        })
        .map_err(|error| self.store.explain(error))
    }
}

impl Operation<'_> {
    /// Runs the operation in another of the owner's workspaces. It registers none.
    pub fn in_workspace_at<T>(self, folder: &Path, operation: impl FnOnce(Operation) -> Result<T>) -> Result<T> {
        ensure!(self.reach == Reach::Everywhere, "a token reaches only its own workspace");
        let ws = Workspace::registered_at(self.cx.store, self.cx.db, folder)?
            .with_context(|| format!("{} is not a registered workspace; run `evolve init`", folder.display()))?;
        operation(Operation { cx: Cx { ws: &ws, ..self.cx }, ..self })
    }
}

/// A date in the workspace's time zone. A full time stands for its day.
pub fn parse_day(cx: Cx, argument: &str, text: &str) -> Result<NaiveDate> {
    match text.trim().to_lowercase().as_str() {
        "today" => Some(cx.today()),
        "yesterday" => cx.today().pred_opt(),
        _ => text
            .trim()
            .parse()
            .ok()
            .or_else(|| Some(cx.ws.day_of(evolve_base::clock::parse_time(argument, text).ok()?))),
    }
    .filter(|day| (1970..=9998).contains(&chrono::Datelike::year(day)))
    .with_context(|| format!("`{argument}` must be a date such as 2026-03-25, or today or yesterday"))
}
