//! A proposal as people and agents see it.

use anyhow::Result;
use evolve_base::clock::Time;
use evolve_base::text;
use evolve_store::Cx;
use evolve_store::config::Language;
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

    /// The case for it and what has become of it, as labelled texts. `evidence` is in words.
    pub fn facts(&self, lang: Language, evidence: &[String]) -> Vec<(&'static str, String)> {
        let of = |label, value: Option<String>| {
            Vec::from_iter(value.filter(|value| !value.is_empty()).map(|value| (label, value)))
        };
        let each = |label, values: &[String]| values.iter().map(|value| (label, value.clone())).collect();
        let unseen = lang.pick("without a terminal", "没有终端");
        [
            of(lang.pick("Warning, it adds", "警告，它新增了"), Some(self.findings.join("; "))),
            of(lang.pick("Why", "原因"), Some(self.rationale.clone())),
            each(lang.pick("Evidence", "依据"), evidence),
            of(lang.pick("Marked wrong since", "已被标为错误"), Some(self.built_on_wrong.join(", "))),
            of(lang.pick("Backtest", "回测"), self.backtest.as_ref().map(|backtest| backtest.describe(lang))),
            of(lang.pick("Evaluation", "评估"), self.evaluation.as_ref().map(|evaluation| evaluation.describe(lang))),
            each(lang.pick("Runs after applying", "应用后运行"), &self.validation),
            of(lang.pick("Expected effect", "预期效果"), self.expected_impact.clone()),
            of(lang.pick("Risk", "风险"), self.risk.clone()),
            of(lang.pick("Added tokens", "新增 token"), Some(self.added_tokens.to_string())),
            of(lang.pick("Approved", "批准方式"), self.approved_without_terminal.then(|| unseen.to_owned())),
            of(lang.pick("Trial", "试用"), self.trial.as_ref().map(|trial| trial.describe(lang))),
            of(lang.pick("Reason", "理由"), self.reason.clone()),
        ]
        .concat()
    }
}

/// An estimate: four characters a token, and one for each CJK character.
fn tokens_in(line: &str) -> i64 {
    line.chars().map(|c| if text::is_cjk(c) { 4 } else { 1 }).sum::<usize>().div_ceil(4) as i64
}
