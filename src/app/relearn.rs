//! `evolve relearn`, and the briefing that follows from what has been learned.

use anyhow::Result;
use evolve_store::Cx;
use evolve_store::workspace::Workspace;
use serde::Serialize;

use super::recall::Recall;
use super::{App, ingest};
use crate::observe::ToolCall;
use crate::observe::learning::{self, Card};

#[derive(Debug, Serialize)]
pub struct Relearned {
    pub workspaces: Vec<Learned>,
    /// The entries that were written.
    pub entries: Vec<String>,
    pub problems: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct Learned {
    pub workspace: String,
    pub calls: u32,
    /// The confirmed ones.
    pub lessons: u32,
    /// What a new session is told of them.
    pub briefing: Option<String>,
    #[serde(skip)]
    pub id: evolve_store::ids::WorkspaceId,
}

pub fn relearn(app: &App) -> Result<Relearned> {
    for ws in Workspace::all(&app.store)? {
        app.store.with(&ws, learning::mark_outdated)?;
    }
    let totals = ingest::sweep(&app.store)?;
    Ok(Relearned { workspaces: learned(app)?, entries: totals.entries, problems: totals.problems })
}

/// Each workspace that has calls, the one with most lessons first.
pub fn learned(app: &App) -> Result<Vec<Learned>> {
    let of = |cx: Cx| {
        let mut recall = Recall::new(cx, None, None, true);
        recall.brief()?;
        Ok(Learned {
            workspace: cx.ws.name.clone(),
            calls: ToolCall::count(cx)?,
            lessons: Card::confirmed(cx)?.len() as u32,
            briefing: recall.finish(),
            id: cx.ws.id,
        })
    };
    let mut all =
        Workspace::included(&app.store)?.iter().map(|ws| app.store.with(ws, of)).collect::<Result<Vec<_>>>()?;
    all.retain(|learned| learned.calls > 0 || learned.lessons > 0);
    all.sort_by_key(|learned| std::cmp::Reverse(learned.lessons));
    Ok(all)
}

impl Learned {
    /// Each line of the briefing after a line break.
    pub fn told(&self) -> String {
        let lines = self.briefing.iter().flat_map(|briefing| briefing.lines()).filter(|line| line.starts_with("- "));
        lines.map(|line| format!("\n{line}")).collect()
    }

    pub fn describe(&self) -> String {
        let (Self { workspace, calls, lessons, .. }, told) = (self, self.told());
        let lead = if told.is_empty() { "" } else { " A new session is told:" };
        format!(
            "{workspace}: {lessons} confirmed lesson{} from {calls} calls.{lead}{told}",
            if *lessons == 1 { "" } else { "s" }
        )
    }
}
