//! A proposal: one change, the case for it, and what has become of it.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use evolve_base::choice::choice;
use evolve_base::clock::Time;
use evolve_base::{paths, text};
use evolve_store::Cx;
use evolve_store::database::{self, Json, Sql};
use evolve_store::ids::{ItemKey, ProposalNumber, WorkspaceId};
use evolve_store::ledger::{self, Act, Door};
use evolve_store::memory::instruction::Word;
use rusqlite::{Connection, Params};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::backtest::Backtest;
use super::evaluate::Evaluation;
use super::pipeline::InFlight;
use super::rule::Rule;
use super::span::{Placement, Span};
use super::trial::Trial;

choice! {
    Status {
        Pending = "pending", Approved = "approved", Trial = "trial", Kept = "kept",
        Reverted = "reverted", Rejected = "rejected", Stale = "stale", Failed = "failed",
    }
}

choice!(ChangeKind { Patch = "patch", Create = "create", Rule = "rule", Promotion = "promotion", Instruction = "instruction" });

impl Status {
    fn reached_by(self) -> Act {
        match self {
            Self::Pending => Act::Proposed,
            Self::Approved => Act::Approved,
            Self::Trial => Act::Applied,
            Self::Kept => Act::Kept,
            Self::Reverted => Act::Reverted,
            Self::Rejected => Act::Rejected,
            Self::Stale => Act::Stale,
            Self::Failed => Act::Failed,
        }
    }

    pub fn in_words(self, lang: evolve_store::config::Language) -> &'static str {
        match self {
            Self::Pending => lang.pick("Waiting for you", "等待你的决定"),
            Self::Approved => lang.pick("Approved", "已批准"),
            Self::Trial => lang.pick("Approved, and on trial", "已批准，正在试用"),
            Self::Kept => lang.pick("Kept", "已保留"),
            Self::Reverted => lang.pick("Rolled back", "已回滚"),
            Self::Rejected => lang.pick("Rejected", "已拒绝"),
            Self::Stale => lang.pick("Closed", "已关闭"),
            Self::Failed => lang.pick("Failed", "失败"),
        }
    }

    pub fn is_open(self) -> bool {
        matches!(self, Self::Pending | Self::Approved | Self::Trial)
    }

    pub fn is_in_force(self) -> bool {
        matches!(self, Self::Trial | Self::Kept)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Change {
    Patch {
        skill: String,
        path: PathBuf,
        span: Span,
    },
    Create {
        skill: String,
        path: PathBuf,
        content: String,
    },
    Rule(Rule),
    /// A line for the marked block of an instructions file.
    Instruction {
        path: PathBuf,
        text: String,
    },
    /// A long-term memory. `lesson` is the key of the item that it is made from.
    Memory {
        text: String,
        global: bool,
        lesson: ItemKey,
    },
    /// Something that the owner has said, as a standing instruction. It needs no trial.
    Saying(Word),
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
    pub backtest: Option<Backtest>,
    /// The fingerprint whose return a trial watches for.
    pub pattern: Option<String>,
    /// What a distilled proposal is about, so that it is raised once.
    pub topic: Option<String>,
    /// Programs with their arguments, which must succeed once the change is applied.
    pub validation: Vec<Vec<String>>,
    pub gene: Option<super::genes::Origin>,
    /// The lesson that it stands and falls with.
    pub basis: Option<super::follow::Basis>,
    /// For something that the owner has said: how often.
    pub times_said: usize,
    /// It is another proposal over again, in the owner's words or as it was, and so answers no note.
    pub is_a_copy: bool,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct History {
    /// Why it has its status.
    pub reason: Option<String>,
    pub approved_through: Option<Door>,
    pub evaluation: Option<Evaluation>,
    pub in_flight: Option<InFlight>,
    /// The change has begun to write, so there may be something to undo.
    pub touched: bool,
    pub placement: Option<Placement>,
    /// The change made its file, so undoing it may remove that.
    pub made_file: bool,
    /// The key of the memory that the change made.
    pub memory: Option<ItemKey>,
    pub trial: Option<Trial>,
    /// The proposal that offers this kept change again, since it is gone from its file.
    pub offered_again: Option<ProposalNumber>,
    /// What the owner asked the agent to draft instead.
    pub note: Option<String>,
    /// It ended because its lesson changed, and not by anyone's verdict on it.
    pub withdrawn: bool,
    /// Where its file is now, if that has moved.
    pub moved_to: Option<PathBuf>,
    /// It was not in its file when it was rolled back, so it is taken out if it turns up again.
    pub may_return: bool,
}

#[derive(Debug, Clone)]
pub struct Proposal {
    pub number: ProposalNumber,
    pub workspace: WorkspaceId,
    pub status: Status,
    pub created: Time,
    pub changed: Time,
    pub draft: Draft,
    pub history: History,
}

impl Proposal {
    pub fn id(&self) -> String {
        format!("P-{}", self.number)
    }

    /// It is pending, or its trial can go no further.
    pub fn needs_the_owner(&self) -> bool {
        self.status == Status::Pending
            || (self.status == Status::Trial && self.history.trial.as_ref().is_some_and(|trial| trial.awaits_owner))
    }

    pub fn unknown_evidence(&self, cx: Cx) -> Result<Vec<String>> {
        let unknown =
            |id: &String| super::evidence::find(cx, id).map(|found| found.is_none().then(|| id.clone())).transpose();
        self.draft.case.evidence.iter().filter_map(unknown).collect()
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

    pub fn by_number(db: &Connection, number: ProposalNumber) -> Result<Option<Self>> {
        Ok(Self::select(db, "number = ?", [number])?.pop())
    }

    /// The latest on a topic that has not gone stale.
    pub fn about(cx: Cx, topic: &str) -> Result<Option<Self>> {
        let same = "workspace = ? AND draft ->> '$.case.topic' = ? AND status != 'stale'";
        Ok(Self::select(cx.db, same, (cx.ws.id, topic))?.pop())
    }

    pub(super) fn select(db: &Connection, condition: &str, params: impl Params) -> Result<Vec<Self>> {
        db.rows(&format!("SELECT * FROM proposals WHERE {condition} ORDER BY number"), params, |row| {
            let mut proposal = Self {
                number: row.get("number")?,
                workspace: row.get("workspace")?,
                status: row.get("status")?,
                created: row.get("created")?,
                changed: row.get("changed")?,
                draft: database::json(row, "draft")?,
                history: database::json(row, "history")?,
            };
            proposal.history.moved_to.clone().into_iter().for_each(|moved| proposal.move_to(moved));
            Ok(proposal)
        })
    }

    pub(super) fn move_to(&mut self, moved: PathBuf) {
        if let Change::Patch { path, .. } | Change::Create { path, .. } | Change::Instruction { path, .. } =
            &mut self.draft.change
        {
            path.clone_from(&moved);
            self.history.moved_to = Some(moved);
        }
    }

    pub(super) fn insert(cx: Cx, door: Door, draft: Draft) -> Result<Self> {
        super::pipeline::guard_path(cx, &draft.change)?;
        super::validate::check_allowed(cx, &draft.case.validation)?;
        cx.db.atomically(|| {
            let (status, now) = (Status::Pending, cx.now());
            let sql = "INSERT INTO proposals (workspace, status, created, changed, draft, history) VALUES (?1, ?2, ?3, ?3, ?4, '{}')";
            cx.db.run(sql, (cx.ws.id, status, now, Json(&draft)))?;
            let proposal = Self { number: ProposalNumber(cx.db.last_insert_rowid()), workspace: cx.ws.id, status, created: now, changed: now, draft, history: History::default() };
            proposal.record(cx, door, Act::Proposed)?;
            Ok(proposal)
        })
    }

    /// Stores the new status together with its line in the ledger.
    pub(super) fn advance(&mut self, cx: Cx, door: Door, status: Status, reason: Option<String>) -> Result<()> {
        (self.status, self.changed, self.history.reason) = (status, cx.now(), reason);
        cx.db.atomically(|| {
            self.save(cx)?;
            self.record(cx, door, status.reached_by())
        })
    }

    pub(super) fn end_trial(&mut self, cx: Cx, door: Door, status: Status, reason: String) -> Result<()> {
        self.history.trial.iter_mut().for_each(|trial| trial.ended = trial.ended.or(Some(cx.now())));
        self.advance(cx, door, status, Some(reason))
    }

    pub(super) fn save(&self, cx: Cx) -> Result<()> {
        let sql = "UPDATE proposals SET status = ?, changed = ?, history = ? WHERE number = ?";
        cx.db.run(sql, (self.status, self.changed, Json(&self.history), self.number)).map(drop)
    }

    /// The one exception to a draft never changing.
    pub(super) fn erase_text(&mut self, cx: Cx) -> Result<()> {
        let Draft { change, case, diff } = &mut self.draft;
        if let Change::Instruction { text, .. } | Change::Memory { text, .. } = change {
            text.clear();
        }
        if let Change::Saying(Word { text, quote, .. }) = change {
            text.clear();
            quote.clear();
        }
        (*case, *diff) = (Case { title: "(forgotten)".into(), ..Case::default() }, String::new());
        cx.db.run("UPDATE proposals SET draft = ? WHERE number = ?", (Json(&self.draft), self.number)).map(drop)
    }

    pub(super) fn record(&self, cx: Cx, door: Door, event: Act) -> Result<()> {
        ledger::record(
            cx,
            door,
            event,
            &self.id(),
            json!({"kind": self.draft.change.kind(), "diff_sha256": text::sha256(&self.draft.diff)}),
        )
    }
}

impl Change {
    pub fn kind(&self) -> ChangeKind {
        match self {
            Self::Patch { .. } => ChangeKind::Patch,
            Self::Create { .. } => ChangeKind::Create,
            Self::Rule(_) => ChangeKind::Rule,
            Self::Instruction { .. } | Self::Memory { .. } => ChangeKind::Promotion,
            Self::Saying { .. } => ChangeKind::Instruction,
        }
    }

    pub fn is_a_saying(&self) -> bool {
        matches!(self, Self::Saying { .. })
    }

    /// The skill's name and file.
    pub fn skill(&self) -> Option<(&str, &Path)> {
        match self {
            Self::Patch { skill, path, .. } | Self::Create { skill, path, .. } => Some((skill, path)),
            _ => None,
        }
    }

    pub fn is_to_same_skill_as(&self, other: &Self) -> bool {
        self.skill()
            .zip(other.skill())
            .is_some_and(|((_, own), (_, other))| paths::resolve(own) == paths::resolve(other))
    }
}
