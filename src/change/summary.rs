//! A proposal as people and agents see it.

use anyhow::Result;
use evolve_base::clock::Time;
use evolve_base::text;
use evolve_store::Cx;
use evolve_store::ledger::Door;
use schemars::JsonSchema;
use serde::Serialize;

use super::backtest::Backtest;
use super::evaluate::Evaluation;
use super::trial::{self, Standing};
use super::{Proposal, Status, content, evidence};

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Summary {
    pub id: String,
    /// patch, create, rule, promotion or instruction
    pub kind: &'static str,
    pub status: Status,
    pub skill: Option<String>,
    pub title: String,
    pub rationale: String,
    pub evidence: Vec<String>,
    pub expected_impact: Option<String>,
    pub risk: Option<String>,
    pub added_tokens: i64,
    /// What the content checks flagged in the added text.
    pub findings: Vec<String>,
    /// Commands that run once it is applied.
    pub validation: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub diff: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub backtest: Option<Backtest>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub evaluation: Option<Evaluation>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trial: Option<Standing>,
    /// Why it has its status.
    pub reason: Option<String>,
    /// The lessons among its evidence that have been marked wrong.
    pub built_on_wrong: Vec<String>,
    pub approved_without_terminal: bool,
    pub created: Time,
}

impl Summary {
    /// `cx` is the proposal's own workspace.
    pub fn of(cx: Cx, proposal: &Proposal) -> Result<Self> {
        let (draft, case, history) = (&proposal.draft, &proposal.draft.case, &proposal.history);
        let size = |sign: char| {
            draft.diff.lines().skip(2).filter_map(|line| line.strip_prefix(sign)).map(tokens_in).sum::<i64>()
        };
        Ok(Self {
            id: proposal.id(),
            kind: draft.change.kind().as_str(),
            status: proposal.status,
            skill: draft.change.skill().map(|(name, _)| name.to_owned()),
            title: case.title.clone(),
            rationale: case.rationale.clone(),
            evidence: case.evidence.clone(),
            expected_impact: case.expected_impact.clone(),
            risk: case.risk.clone(),
            added_tokens: size('+') - size('-'),
            findings: content::findings(&draft.diff),
            validation: case
                .validation
                .iter()
                .map(|words| Ok(shlex::try_join(words.iter().map(String::as_str))?))
                .collect::<Result<_>>()?,
            diff: Some(draft.diff.clone()),
            backtest: case.backtest.clone(),
            evaluation: history.evaluation.clone(),
            trial: trial::standing(cx, proposal)?,
            reason: history.reason.clone(),
            built_on_wrong: evidence::marked_wrong(cx, &case.evidence)?,
            approved_without_terminal: history.approved_through == Some(Door::Shell),
            created: proposal.created,
        })
    }

    /// The case for it and what has become of it, as labelled lines.
    pub fn facts(&self) -> Vec<(&'static str, String)> {
        let facts = [
            ("Warning, it adds", Some(self.findings.join("; "))),
            ("Why", Some(self.rationale.clone())),
            ("Evidence", Some(self.evidence.join(", "))),
            ("Marked wrong since", Some(self.built_on_wrong.join(", "))),
            ("Backtest", self.backtest.as_ref().map(Backtest::to_string)),
            ("Evaluation", self.evaluation.as_ref().map(Evaluation::to_string)),
            ("Runs after applying", Some(self.validation.join("\n"))),
            ("Expected effect", self.expected_impact.clone()),
            ("Risk", self.risk.clone()),
            ("Added tokens", Some(self.added_tokens.to_string())),
            ("Approved", self.approved_without_terminal.then(|| "without a terminal".to_owned())),
            ("Trial", self.trial.as_ref().map(Standing::to_string)),
            ("Reason", self.reason.clone()),
        ];
        facts.into_iter().filter_map(|(label, value)| Some((label, value.filter(|value| !value.is_empty())?))).collect()
    }
}

/// An estimate: four characters a token, and one for each CJK character.
fn tokens_in(line: &str) -> i64 {
    line.chars().map(|c| if text::is_cjk(c) { 4 } else { 1 }).sum::<usize>().div_ceil(4) as i64
}
