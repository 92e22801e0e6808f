//! `propose_patch`: an agent asks for a change to a skill. Only the owner can apply it.

use anyhow::Result;
use evolve_base::text;
use evolve_learn::redact;
use evolve_store::Cx;
use evolve_store::limits::{self, LINE, TEXT};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Operation;
use crate::change::{Case, Proposal, Summary, propose};

#[derive(Debug, Deserialize, JsonSchema)]
pub struct Args {
    /// The skill's name
    pub skill: String,
    /// Exact text that occurs once in its SKILL.md; empty to create the skill
    pub old_string: String,
    pub new_string: String,
    pub rationale: String,
    pub title: Option<String>,
    /// Ids of entries and signals
    #[serde(default)]
    pub evidence: Vec<String>,
    pub expected_impact: Option<String>,
    pub risk: Option<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Proposed {
    #[serde(flatten)]
    pub proposal: Summary,
    pub next: String,
    pub warnings: Vec<String>,
}

impl Proposed {
    pub(super) fn new(cx: Cx, proposal: &Proposal, mut warnings: Vec<String>) -> Result<Self> {
        let unknown = proposal.unknown_evidence(cx)?;
        warnings.extend(
            (!unknown.is_empty()).then(|| format!("`evidence` names nothing known here: {}", unknown.join(", "))),
        );
        Ok(Self {
            proposal: Summary::of(cx, proposal)?,
            next: format!("Nothing changes until the owner approves {}.", proposal.id()),
            warnings,
        })
    }
}

pub fn propose(op: Operation, args: Args) -> Result<Proposed> {
    let skill = limits::required("skill", &args.skill, LINE)?;
    limits::check("old_string", &args.old_string, TEXT)?;
    limits::check("new_string", &args.new_string, TEXT)?;
    let rationale = limits::required("rationale", &args.rationale, TEXT)?;
    let title = limits::optional("title", args.title.as_deref(), LINE)?;
    let case = Case {
        title: title
            .map_or_else(|| format!("{skill}: {}", text::brief(&rationale, 100)), |title| text::one_line(&title)),
        rationale,
        evidence: limits::names("evidence", &args.evidence)?,
        expected_impact: limits::optional("expected_impact", args.expected_impact.as_deref(), LINE)?,
        risk: limits::optional("risk", args.risk.as_deref(), LINE)?,
        ..Case::default()
    };
    let new = redact::mask(&args.new_string);
    let warnings = Vec::from_iter((new != args.new_string).then(|| "a secret in `new_string` was masked".to_owned()));
    let change = propose::skill_change(op.cx, op.reach, skill.trim(), &args.old_string, &new)?;
    Proposed::new(op.cx, &propose::submit(op.cx, op.door, change, case)?, warnings)
}
