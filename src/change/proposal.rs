//! A proposal: one change, the case for it, and what has become of it.

use std::path::PathBuf;

use anyhow::{Context, Result};
use rusqlite::{Connection, Params};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::span::{Placement, Span};
use crate::choice::choice;
use crate::clock::Instant;
use crate::env::Cx;
use crate::ledger::{self, Door};
use crate::store::{self, Json, Sql};
use crate::text;

choice! {
    Status {
        Pending = "pending", Approved = "approved", Trial = "trial", Kept = "kept",
        Reverted = "reverted", Rejected = "rejected", Stale = "stale", Failed = "failed",
    }
}

impl Status {
    pub fn is_in_force(self) -> bool {
        matches!(self, Self::Trial | Self::Kept)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Change {
    Patch { skill: String, path: PathBuf, span: Span },
    Create { skill: String, path: PathBuf, content: String },
}

/// What the owner is asked to approve. It never changes once it is stored.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Draft {
    pub change: Change,
    pub case: Case,
    pub diff: String,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Case {
    pub title: String,
    pub rationale: String,
    pub evidence: Vec<String>,
    pub expected_impact: Option<String>,
    pub risk: Option<String>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct History {
    /// Why it has its status.
    pub reason: Option<String>,
    pub approved_through: Option<Door>,
    pub placement: Option<Placement>,
}

#[derive(Debug, Clone)]
pub struct Proposal {
    pub number: i64,
    pub workspace: i64,
    pub status: Status,
    pub created: Instant,
    pub changed: Instant,
    pub draft: Draft,
    pub history: History,
}

impl Proposal {
    pub fn id(&self) -> String {
        format!("P-{}", self.number)
    }

    /// Ids are unique in a home, so the owner can decide from any folder.
    pub fn by_id(db: &Connection, id: &str) -> Result<Self> {
        let number = id.trim().trim_start_matches(['P', 'p', '-']).parse::<i64>().ok();
        Self::select(db, "number = ?", [number])?
            .pop()
            .with_context(|| format!("there is no proposal {id}; `evolve proposals --all` lists them"))
    }

    /// The workspace's proposals, oldest first.
    pub fn all(cx: Cx) -> Result<Vec<Self>> {
        Self::select(cx.db, "workspace = ?", [cx.ws.id])
    }

    pub fn with_status(cx: Cx, status: Status) -> Result<Vec<Self>> {
        Self::select(cx.db, "workspace = ? AND status = ?", (cx.ws.id, status))
    }

    pub(super) fn select(db: &Connection, condition: &str, params: impl Params) -> Result<Vec<Self>> {
        db.rows(&format!("SELECT * FROM proposals WHERE {condition} ORDER BY number"), params, |row| {
            Ok(Self {
                number: row.get("number")?,
                workspace: row.get("workspace")?,
                status: row.get("status")?,
                created: row.get("created")?,
                changed: row.get("changed")?,
                draft: store::json(row, "draft")?,
                history: store::json(row, "history")?,
            })
        })
    }

    pub(super) fn insert(cx: Cx, door: Door, draft: Draft) -> Result<Self> {
        cx.db.atomically(|| {
            let (status, now) = (Status::Pending, cx.now());
            let sql = "INSERT INTO proposals (workspace, status, created, changed, draft, history) VALUES (?1, ?2, ?3, ?3, ?4, '{}')";
            cx.db.run(sql, (cx.ws.id, status, now, Json(&draft)))?;
            let proposal = Self { number: cx.db.last_insert_rowid(), workspace: cx.ws.id, status, created: now, changed: now, draft, history: History::default() };
            proposal.record(cx, door, "proposed")?;
            Ok(proposal)
        })
    }

    /// Stores the new status together with its line in the ledger.
    pub(super) fn advance(&mut self, cx: Cx, door: Door, status: Status, reason: Option<String>) -> Result<()> {
        (self.status, self.changed, self.history.reason) = (status, cx.now(), reason);
        cx.db.atomically(|| {
            self.save(cx)?;
            self.record(cx, door, if status == Status::Trial { "applied" } else { status.as_str() })
        })
    }

    pub(super) fn save(&self, cx: Cx) -> Result<()> {
        let sql = "UPDATE proposals SET status = ?, changed = ?, history = ? WHERE number = ?";
        cx.db.run(sql, (self.status, self.changed, Json(&self.history), self.number)).map(drop)
    }

    pub(super) fn record(&self, cx: Cx, door: Door, event: &str) -> Result<()> {
        ledger::record(
            cx,
            door,
            event,
            &self.id(),
            json!({"kind": self.draft.change.kind(), "diff_sha256": text::sha256(&self.draft.diff)}),
        )
    }

    pub fn summary(&self) -> Summary {
        let Draft { change, case, diff } = &self.draft;
        let size =
            |sign: char| diff.lines().skip(2).filter_map(|line| line.strip_prefix(sign)).map(tokens_in).sum::<i64>();
        Summary {
            id: self.id(),
            kind: change.kind(),
            status: self.status,
            skill: change.skill().map(str::to_owned),
            title: case.title.clone(),
            rationale: case.rationale.clone(),
            evidence: case.evidence.clone(),
            expected_impact: case.expected_impact.clone(),
            risk: case.risk.clone(),
            added_tokens: size('+') - size('-'),
            diff: Some(diff.clone()),
            reason: self.history.reason.clone(),
            approved_without_terminal: self.history.approved_through == Some(Door::Shell),
            created: self.created,
        }
    }
}

/// An estimate: four characters a token, and one for each CJK character.
fn tokens_in(line: &str) -> i64 {
    line.chars().map(|c| if text::is_cjk(c) { 4 } else { 1 }).sum::<usize>().div_ceil(4) as i64
}

impl Change {
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Patch { .. } => "patch",
            Self::Create { .. } => "create",
        }
    }

    pub fn skill(&self) -> Option<&str> {
        match self {
            Self::Patch { skill, .. } | Self::Create { skill, .. } => Some(skill),
        }
    }
}

/// A proposal as people and agents see it.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Summary {
    pub id: String,
    pub kind: &'static str,
    pub status: Status,
    pub skill: Option<String>,
    pub title: String,
    pub rationale: String,
    pub evidence: Vec<String>,
    pub expected_impact: Option<String>,
    pub risk: Option<String>,
    pub added_tokens: i64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub diff: Option<String>,
    pub reason: Option<String>,
    pub approved_without_terminal: bool,
    pub created: Instant,
}
