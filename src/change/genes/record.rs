//! How genes and capsules have fared, read from their proposals, so that it holds whichever door decided.

use anyhow::Result;
use evolve_base::choice::choice;
use evolve_base::clock::Time;
use evolve_store::Cx;
use rusqlite::Connection;
use serde::{Deserialize, Serialize};

use crate::change::strategy::Purpose;
use crate::change::{Proposal, Status};

choice!(Outcome { Success = "success", Partial = "partial", Failed = "failed" });

/// The gene that a proposal was made from.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Origin {
    pub id: String,
    pub version: String,
    pub category: Purpose,
    /// Those that matched.
    pub signals: Vec<String>,
    /// The skill that the evidence was about.
    pub skill: Option<String>,
    pub step: Option<Step>,
}

/// A proposal's place in one run of a capsule.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Step {
    pub capsule: String,
    pub name: String,
    /// When the run began, which tells it from others.
    pub run: Time,
    /// The capsule's genes that were not in force then.
    pub genes: Vec<String>,
    pub position: usize,
}

/// A use of a gene before it came here.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PastRun {
    pub gene: String,
    pub at: Time,
    pub succeeded: bool,
}

/// A proposal that was made from a gene.
pub(super) struct Use {
    pub proposal: Proposal,
    pub origin: Origin,
}

impl Use {
    /// In every workspace, oldest first.
    pub fn all(db: &Connection) -> Result<Vec<Self>> {
        let proposals = Proposal::select(db, "draft ->> '$.case.gene' IS NOT NULL", [])?;
        let of = |proposal: Proposal| Some(Self { origin: proposal.draft.case.gene.clone()?, proposal });
        Ok(proposals.into_iter().filter_map(of).collect())
    }

    /// `None` if the change was never applied.
    pub fn succeeded(&self) -> Option<bool> {
        match self.proposal.status {
            Status::Trial | Status::Kept => Some(true),
            Status::Failed | Status::Reverted => Some(false),
            Status::Pending | Status::Approved | Status::Rejected | Status::Stale => None,
        }
    }
}

/// The uses of each capsule run, in order.
pub(super) fn runs<'a>(uses: impl IntoIterator<Item = &'a Use>) -> Vec<Vec<(&'a Use, &'a Step)>> {
    let mut steps: Vec<_> = uses.into_iter().filter_map(|used| Some((used, used.origin.step.as_ref()?))).collect();
    steps.sort_by_key(|(_, step)| step.run);
    steps.chunk_by(|a, b| a.1.run == b.1.run).map(<[_]>::to_vec).collect()
}

/// A line of Evolver's `events.jsonl`.
#[derive(Debug, Serialize)]
pub struct Event {
    pub timestamp: Time,
    #[serde(flatten)]
    pub applied: Applied,
    pub signal: String,
    pub status: Outcome,
    pub proposals: Vec<String>,
}

#[derive(Debug, Serialize)]
#[serde(tag = "type", rename_all_fields = "camelCase")]
pub enum Applied {
    #[serde(rename = "gene_applied")]
    Gene { gene_id: String, version: String },
    #[serde(rename = "capsule_applied")]
    Capsule { capsule_id: String, genes_applied: usize, genes_skipped: usize },
}

/// What was applied in the workspace and how that stands now, oldest first.
pub fn events(cx: Cx) -> Result<Vec<Event>> {
    let mut uses = Use::all(cx.db)?;
    uses.retain(|used| used.proposal.workspace == cx.ws.id && used.succeeded().is_some());
    let event = |Use { proposal, origin }: &Use, applied, status, proposals| Event {
        // When it was applied, which stays the same as its trial goes on.
        timestamp: proposal.history.trial.as_ref().map_or(proposal.changed, |trial| trial.started),
        signal: origin.signals.join("; "),
        applied,
        status,
        proposals,
    };
    let of_gene = |used: &Use| {
        let applied = Applied::Gene { gene_id: used.origin.id.clone(), version: used.origin.version.clone() };
        let status = if used.succeeded() == Some(true) { Outcome::Success } else { Outcome::Failed };
        event(used, applied, status, vec![used.proposal.id()])
    };
    let of_run = |run: Vec<(&Use, &Step)>| {
        let (last, step) = run[run.len() - 1];
        let genes_applied = run.iter().filter(|(used, _)| used.succeeded() == Some(true)).count();
        let genes_skipped = step.genes.len().saturating_sub(genes_applied);
        let status = match (genes_applied, genes_skipped) {
            (0, _) => Outcome::Failed,
            (_, 0) => Outcome::Success,
            _ => Outcome::Partial,
        };
        let applied = Applied::Capsule { capsule_id: step.capsule.clone(), genes_applied, genes_skipped };
        event(last, applied, status, run.iter().map(|(used, _)| used.proposal.id()).collect())
    };
    let mut events: Vec<Event> = uses.iter().map(of_gene).chain(runs(&uses).into_iter().map(of_run)).collect();
    events.sort_by_key(|event| event.timestamp);
    Ok(events)
}

impl std::fmt::Display for Event {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{:<7} {} ", self.status, self.proposals.join(", "))?;
        match &self.applied {
            Applied::Gene { gene_id, version } => write!(f, "{gene_id} {version}"),
            Applied::Capsule { capsule_id, genes_applied, genes_skipped } => {
                write!(f, "capsule {capsule_id}: {genes_applied} applied, {genes_skipped} not")
            }
        }
    }
}
