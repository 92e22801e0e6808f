//! The operations that every door calls. Each takes a caller's raw arguments, checks them, and returns plain data.
//!
//! An argument struct is also the tool's schema and the command's flags.

pub mod browse;
pub mod cards;
pub mod context;
pub mod daily_review;
pub mod erasure;
pub mod find;
mod forget;
pub mod hooked;
pub mod ingest;
pub mod log;
mod open_work;
pub mod patch;
pub mod recall;
pub mod relearn;
pub mod remember;
pub mod resources;
pub mod restore;
pub mod rule;
pub mod signal;
pub mod status;
pub mod update;

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use chrono::NaiveDate;

use crate::change::skill::Reach;
use crate::clock::Clock;
use crate::env::{Cx, Env};
use crate::home::Home;
use crate::ledger::Door;
use crate::search::{Models, Patience};
use crate::workspace::Workspace;

/// How long an operation waits for another process's write.
const DATABASE_PATIENCE: Duration = Duration::from_secs(30);

pub struct App {
    pub env: Env,
    pub models: Models,
}

/// Who is asking.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Caller {
    pub workspace: i64,
    pub door: Door,
    /// A bearer token reaches its workspace and the global memories, and nothing else.
    pub reach: Reach,
}

/// One operation under way.
#[derive(Clone, Copy)]
pub struct Call<'a> {
    pub cx: Cx<'a>,
    pub models: &'a Models,
    pub door: Door,
    pub reach: Reach,
}

impl App {
    pub fn open(home: Home, clock: Clock, patience: Patience) -> Result<Self> {
        Ok(Self { env: Env::open(home, clock, DATABASE_PATIENCE)?, models: Models::new(patience) })
    }

    pub fn call<T>(&self, caller: Caller, operation: impl FnOnce(Call) -> Result<T>) -> Result<T> {
        let db = self.env.store.connect()?;
        let ws = Workspace::by_id(&self.env, &db, caller.workspace)?;
        operation(Call {
            cx: Cx { env: &self.env, db: &db, ws: &ws },
            models: &self.models,
            door: caller.door,
            reach: caller.reach,
        })
        .map_err(|error| self.env.store.explain(error))
    }
}

impl Call<'_> {
    /// Runs the operation in another of the owner's workspaces. It registers none.
    pub fn in_workspace_at<T>(self, folder: &Path, operation: impl FnOnce(Call) -> Result<T>) -> Result<T> {
        ensure!(self.reach == Reach::Everywhere, "a token reaches only its own workspace");
        let ws = Workspace::registered_at(self.cx.env, self.cx.db, folder)?
            .with_context(|| format!("{} is not a registered workspace; run `evolve init`", folder.display()))?;
        operation(Call { cx: Cx { ws: &ws, ..self.cx }, ..self })
    }
}

/// A date in the workspace's time zone. A full time stands for its day.
pub fn parse_day(cx: Cx, argument: &str, text: &str) -> Result<NaiveDate> {
    match text.trim().to_lowercase().as_str() {
        "today" => Some(cx.today()),
        "yesterday" => cx.today().pred_opt(),
        _ => text.trim().parse().ok().or_else(|| Some(cx.ws.day_of(crate::clock::parse_instant(argument, text).ok()?))),
    }
    .filter(|day| (1970..=9998).contains(&chrono::Datelike::year(day)))
    .with_context(|| format!("`{argument}` must be a date such as 2026-03-25, or today or yesterday"))
}
