//! Replays a rule on the recorded calls, to show what it would have done.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap};
use std::fmt;

use anyhow::Result;
use evolve_store::Cx;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::rule::{Action, Rule, Setting};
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

/// The result on the workspace's latest calls, and the commonest fingerprint among the failures that the rule would have caught.
pub fn replay(cx: Cx, rule: &Rule) -> Result<(Backtest, Option<String>)> {
    let mut backtest =
        Backtest { action: rule.action, failures_matched: 0, failures: 0, successes_matched: 0, successes: 0 };
    let mut caught: BTreeMap<String, u32> = BTreeMap::new();
    each_call(cx, rule, |call, matched| {
        let (total, hits) = match is_bad(&call) {
            true => (&mut backtest.failures, &mut backtest.failures_matched),
            false => (&mut backtest.successes, &mut backtest.successes_matched),
        };
        *total += 1;
        *hits += usize::from(matched);
        if matched
            && !call.is_red_run()
            && let Some(pattern) = call.pattern
        {
            *caught.entry(pattern).or_default() += 1;
        }
        true
    })?;
    Ok((backtest, caught.into_iter().max_by_key(|(_, times)| *times).map(|(pattern, _)| pattern)))
}

pub fn meets_a_good_call(cx: Cx, rule: &Rule) -> Result<bool> {
    let mut is_met = false;
    each_call(cx, rule, |call, matched| {
        is_met = matched && !is_bad(&call);
        !is_met
    })?;
    Ok(is_met)
}

/// A red test was a good call to make.
fn is_bad(call: &ToolCall) -> bool {
    call.failed() && !call.is_red_run()
}

/// Gives `take` each call of the rule's tool, newest first, and whether the rule matches it, until that returns false.
fn each_call(cx: Cx, rule: &Rule, mut take: impl FnMut(ToolCall, bool) -> bool) -> Result<()> {
    let (matcher, mut sessions) = (rule.matcher()?, HashMap::new());
    ToolCall::each_judged(cx, MOST_CALLS, |call| {
        if !rule.covers_tool(&call.tool) {
            return Ok(true);
        }
        let session = match sessions.entry(call.session) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(Session::by_key(cx.db, call.session)?),
        };
        let matched = matcher.matches(
            Setting {
                host: session.as_ref().and_then(|session| session.host),
                model: session.as_ref().and_then(|session| session.model.as_deref()),
                category: session.as_ref().map(|session| session.category),
            },
            &call.tool,
            |field| {
                field.map_or(Some(call.target.clone()), |field| Some(field_text(call.input.get(field)?).into_owned()))
            },
        );
        Ok(take(call, matched))
    })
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
