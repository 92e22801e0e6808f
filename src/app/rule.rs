//! `propose_rule`: an agent asks for a hint, a warning, a block, a rewrite or a requirement. Only the owner can put it in force.

use anyhow::{Result, ensure};
use evolve_base::text;
use evolve_learn::redact;
use evolve_store::limits::{self, TEXT};
use schemars::JsonSchema;
use serde::Deserialize;

use super::Operation;
use super::patch::Proposed;
use crate::change::rule::{Action, Moment, Operator, Requirement, Rule, Test};
use crate::change::{Case, propose};
use crate::observe::{Category, Host};

/// Characters in a rule's message, and in its pattern.
const RULE_CHARS: usize = 1_000;

#[derive(Debug, Deserialize, JsonSchema)]
pub struct Args {
    /// What the agent is told: the reason and the working alternative
    pub message: String,
    pub rationale: String,
    pub action: Action,
    /// Such as Bash
    pub tool: Option<String>,
    /// Of the tool's input; default its command, file or query. `written` is the text that it writes
    pub field: Option<String>,
    pub operator: Option<Operator>,
    pub pattern: Option<String>,
    /// For rewrite: replaces the matching part
    pub replacement: Option<String>,
    /// For require: a command that must have worked since the last edit
    pub requires: Option<String>,
    /// For require: before the matching call (default), or after it and before the turn ends
    pub moment: Option<Moment>,
    /// Only on this host, named as in `evolve hook <host>`
    #[schemars(with = "Option<String>")]
    pub host: Option<Host>,
    pub model: Option<String>,
    pub task_category: Option<Category>,
    #[serde(default)]
    pub evidence: Vec<String>,
}

pub fn propose(Operation { cx, door, .. }: Operation, args: Args) -> Result<Proposed> {
    let field = limits::name("field", args.field.as_deref())?;
    ensure!(
        args.pattern.is_some() || (field.is_none() && args.operator.is_none()),
        "`pattern` is missing; `field` and `operator` need one"
    );
    ensure!(args.moment.is_none() || args.requires.is_some(), "`requires` is missing; `moment` needs it");
    for (name, text) in [("pattern", &args.pattern), ("replacement", &args.replacement), ("requires", &args.requires)] {
        let text = text.as_deref().unwrap_or_default();
        limits::check(name, text, RULE_CHARS)?;
        ensure!(
            redact::mask(text) == text,
            "`{name}` contains a secret, which is never stored; match its shape instead"
        );
    }
    let rule = Rule {
        message: limits::required("message", &args.message, RULE_CHARS)?,
        action: args.action,
        tool: limits::name("tool", args.tool.as_deref())?,
        test: args.pattern.map(|pattern| Test {
            field,
            operator: args.operator.unwrap_or(Operator::RegexMatch),
            pattern,
        }),
        replacement: args.replacement,
        requirement: args.requires.map(|requires| Requirement {
            requires: requires.trim().to_owned(),
            moment: args.moment.unwrap_or(Moment::Call),
            outlasts_edits: false,
        }),
        host: args.host,
        model: limits::name("model", args.model.as_deref())?,
        task_category: args.task_category,
    };
    let risk = match rule.action {
        Action::Block => "It stops every matching call, also one that would have worked.",
        Action::Rewrite => "It changes every matching call, also one that would have worked.",
        Action::Require if args.moment == Some(Moment::Finish) => "It can send the agent back once in each turn.",
        Action::Require => "It stops a matching call until the command has worked, three times in a turn at most.",
        Action::Warn | Action::Hint => "Low: it only adds a line to the agent's context.",
    };
    let case = Case {
        title: format!("{}: {}", rule.action, text::brief(&rule.message, 100)),
        rationale: limits::required("rationale", &args.rationale, TEXT)?,
        evidence: limits::names("evidence", &args.evidence)?,
        expected_impact: Some("Fewer failures of the kind that it matches.".into()),
        risk: Some(risk.into()),
        ..Case::default()
    };
    let checked = propose::rule(cx, rule)?;
    Proposed::new(cx, &propose::submit(cx, door, checked, case)?, Vec::new())
}
