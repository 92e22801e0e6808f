//! Replays a rule on the recorded calls, to show what it would have done.

use std::collections::{BTreeMap, HashMap};
use std::fmt;

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::rule::{Action, Rule, Setting};
use crate::env::Cx;
use crate::observe::{Session, ToolCall, field_text};

const MOST_CALLS: u32 = 50_000;

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Backtest {
    pub action: Action,
    pub failures_matched: usize,
    /// Of the rule's tool.
    pub failures: usize,
    pub successes_matched: usize,
    pub successes: usize,
}

/// The workspace's latest calls, loaded once for any number of rules.
pub struct Recorded {
    calls: Vec<ToolCall>,
    sessions: HashMap<i64, Session>,
}

impl Recorded {
    pub fn load(cx: Cx) -> Result<Self> {
        let sessions = Session::select(cx.db, "workspace = ? AND host IS NOT NULL", [cx.ws.id])?;
        let calls = ToolCall::select(
            cx.db,
            "workspace = ? AND outcome IN ('ok', 'failed', 'hidden') ORDER BY at DESC LIMIT ?",
            (cx.ws.id, MOST_CALLS),
        )?;
        Ok(Self { calls, sessions: sessions.into_iter().map(|session| (session.key, session)).collect() })
    }

    /// The result, and the commonest fingerprint among the failures that the rule would have caught.
    pub fn replay(&self, rule: &Rule) -> Result<(Backtest, Option<String>)> {
        let matcher = rule.matcher()?;
        let mut backtest =
            Backtest { action: rule.action, failures_matched: 0, failures: 0, successes_matched: 0, successes: 0 };
        let mut caught: BTreeMap<&String, u32> = BTreeMap::new();
        for call in self.calls.iter().filter(|call| rule.covers_tool(&call.tool)) {
            let Some(session) = self.sessions.get(&call.session) else { continue };
            let setting =
                Setting { host: session.host, model: session.model.as_deref(), category: Some(session.category) };
            let matched = matcher.matches(setting, &call.tool, |field| {
                field.map_or(Some(call.target.clone()), |field| Some(field_text(call.input.get(field)?).into_owned()))
            });
            // A red test was a good call to make.
            let (total, hits) = if call.failed() && !call.is_red_run() {
                (&mut backtest.failures, &mut backtest.failures_matched)
            } else {
                (&mut backtest.successes, &mut backtest.successes_matched)
            };
            *total += 1;
            *hits += usize::from(matched);
            if let Some(pattern) = call.pattern.as_ref().filter(|_| matched && !call.is_red_run()) {
                *caught.entry(pattern).or_default() += 1;
            }
        }
        Ok((backtest, caught.into_iter().max_by_key(|(_, times)| *times).map(|(pattern, _)| pattern.clone())))
    }
}

impl fmt::Display for Backtest {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { action, failures_matched, failures, successes_matched, successes } = self;
        let did = match action {
            Action::Block => "stopped",
            Action::Rewrite => "changed",
            Action::Hint | Action::Warn => "flagged",
        };
        write!(
            f,
            "would have caught {failures_matched} of {failures} failures and {did} {successes_matched} of {successes} good calls"
        )
    }
}
