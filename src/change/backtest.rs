//! Replays a rule on the recorded calls, to show what it would have done.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap};

use anyhow::Result;
use evolve_store::Cx;
use evolve_store::config::Language;
use evolve_store::ids::CallKey;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::requirement::Watch;
use super::rule::{Action, Moment, Rule, Setting};
use crate::observe::{Session, ToolCall};

const MOST_CALLS: u32 = 50_000;

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Backtest {
    pub action: Action,
    pub failures_matched: usize,
    /// Of the rule's tool.
    pub failures: usize,
    pub successes_matched: usize,
    pub successes: usize,
    /// For a rule on the end of a turn: the turns that it would have sent back, and those that set it off.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub turns: Option<[usize; 2]>,
}

/// The result on the workspace's latest calls, and the commonest fingerprint among the failures that the rule would have caught.
pub fn replay(cx: Cx, rule: &Rule) -> Result<(Backtest, Option<String>)> {
    let mut backtest = Backtest {
        action: rule.action,
        failures_matched: 0,
        failures: 0,
        successes_matched: 0,
        successes: 0,
        turns: None,
    };
    if rule.moment() == Some(Moment::Finish) {
        return Ok((Backtest { turns: Some(turns_sent_back(cx, rule)?), ..backtest }, None));
    }
    let mut caught: BTreeMap<String, u32> = BTreeMap::new();
    each_call(cx, rule, |call, matched| {
        let (total, hits) = match is_bad(rule, &call) {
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
        is_met = matched && !is_bad(rule, &call);
        !is_met
    })?;
    Ok(is_met)
}

/// A red test was a good call to make, unless it lacked the step that had to come first.
fn is_bad(rule: &Rule, call: &ToolCall) -> bool {
    call.failed() && (!call.is_red_run() || rule.requirement.is_some())
}

/// Gives `take` each call of the rule's tool, newest first, and whether the rule matches it, until that returns false.
fn each_call(cx: Cx, rule: &Rule, mut take: impl FnMut(ToolCall, bool) -> bool) -> Result<()> {
    let (matcher, mut sessions) = (rule.matcher()?, HashMap::new());
    let stopped = rule.requirement.as_ref().map(|_| calls_stopped(cx, rule)).transpose()?;
    ToolCall::each_judged(cx, MOST_CALLS, |call| {
        if !rule.covers_tool(&call.tool) {
            return Ok(true);
        }
        let session = match sessions.entry(call.session) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(Session::by_key(cx.db, call.session)?),
        };
        let setting = session.as_ref().map(Setting::of).unwrap_or_default();
        Ok(match stopped.as_ref().map(|stopped| stopped.get(&call.key)) {
            Some(Some(is_stopped)) => take(call, *is_stopped),
            Some(None) => true,
            None => {
                let matched = matcher.matches(setting, &call.tool, &call.input.clone().into());
                take(call, matched)
            }
        })
    })
}

/// For each call of the latest sessions, whether a requirement would have stopped it.
fn calls_stopped(cx: Cx, rule: &Rule) -> Result<HashMap<CallKey, bool>> {
    let (matcher, mut stopped) = (rule.matcher()?, HashMap::new());
    for session in Session::for_a_trial(cx, None)? {
        let Some(mut watch) = Watch::new(&matcher, &session) else { break };
        for call in ToolCall::of_session(cx.db, session.key)? {
            let input = call.input.clone().into();
            stopped.insert(
                call.key,
                matcher.matches(Setting::of(&session), &call.tool, &input) && !watch.allows(&call.tool, &input),
            );
            watch.follow(&call);
        }
    }
    Ok(stopped)
}

fn turns_sent_back(cx: Cx, rule: &Rule) -> Result<[usize; 2]> {
    let (matcher, mut sent_back, mut set_off) = (rule.matcher()?, 0, 0);
    for session in Session::for_a_trial(cx, None)? {
        let mut prompts = session.turns(cx.db)?;
        prompts.retain(|turn| turn.is_from_user());
        let turn_of = |call: &ToolCall| prompts.partition_point(|prompt| prompt.at <= call.at);
        for turn in ToolCall::of_session(cx.db, session.key)?.chunk_by(|a, b| turn_of(a) == turn_of(b)) {
            let Some(mut watch) = Watch::new(&matcher, &session) else { break };
            set_off += usize::from(turn.iter().any(|call| watch.is_set_off_by(call)));
            turn.iter().for_each(|call| watch.follow(call));
            sent_back += usize::from(!watch.is_met());
        }
    }
    Ok([sent_back, set_off])
}

impl Backtest {
    pub fn describe(&self, lang: Language) -> String {
        let Self { action, failures_matched, failures, successes_matched, successes, turns } = self;
        if let Some([sent_back, set_off]) = turns {
            return lang.pick(
                format!("would have sent the agent back in {sent_back} of the {set_off} turns that it concerns"),
                format!("在相关的 {set_off} 轮中，本会让智能体返工 {sent_back} 次"),
            );
        }
        let did = match action {
            Action::Block | Action::Require => lang.pick("stopped", "拦下"),
            Action::Rewrite => lang.pick("changed", "改写"),
            Action::Hint | Action::Warn => lang.pick("flagged", "提示"),
        };
        lang.pick(
            format!("would have caught {failures_matched} of {failures} failures and {did} {successes_matched} of {successes} good calls"),
            format!("本可命中 {failures} 次失败中的 {failures_matched} 次，并{did} {successes} 次正常调用中的 {successes_matched} 次"),
        )
    }
}
