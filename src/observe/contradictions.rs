//! Entries that later calls contradict.

use std::ops::Range;

use anyhow::Result;
use evolve_base::clock::Time;
use evolve_base::text::pattern;
use evolve_learn::shell::{self, Part};
use evolve_store::Cx;
use evolve_store::memory::{Item, State};

use super::{ToolCall, ToolKind};

/// The entries that say a command does not work, each with a call of the period in which it did.
pub fn contradicted(cx: Cx, entries: &[Item], period: &Range<Time>) -> Result<Vec<(Item, ToolCall)>> {
    let denial = pattern!(
        r"(?i)(does ?n[o']t|do ?n[o']t|never|no longer|won't) works?|not working|is (broken|down|unavailable|unusable|blocked)|(is ?n[o']t|not) (available|installed|supported)|can ?no?'?t be used|always fails|不能用|不可用|无法使用|用不了|不工作"
    );
    let denies = |entry: &&Item| {
        !entry.is_discredited()
            && !entry.is_observed()
            && !entry.content.state().is_some_and(State::is_closed)
            && [Some(&entry.content.summary), entry.content.suggested_action.as_ref()]
                .into_iter()
                .flatten()
                .any(|text| denial.is_match(text))
    };
    let claims: Vec<&Item> = entries.iter().filter(denies).collect();
    let mut calls = if claims.is_empty() { Vec::new() } else { ToolCall::during(cx, period)? };
    calls.sort_by_key(|call| call.at);
    let contradiction = |entry: &Item| {
        let quoted = pattern!("`([^`]+)`").captures(&entry.content.summary).map(|found| found[1].to_owned());
        let command = entry.content.command.clone().or(quoted)?;
        let program = command.split(' ').next()?;
        let runs_it = |call: &&ToolCall| {
            let starts_with_it =
                |part: &Part| format!("{} ", part.texts().join(" ")).starts_with(&format!("{command} "));
            call.tool == command
                || call.target == command
                || (call.kind() == ToolKind::Shell
                    && call.target.contains(program)
                    && shell::parse(&call.target).iter().any(starts_with_it))
        };
        let last = calls.iter().filter(runs_it).rfind(|call| call.worked() || call.failed())?;
        (last.worked() && entry.content.day() <= Some(cx.ws.day_of(last.at))).then(|| (entry.clone(), last.clone()))
    };
    Ok(claims.into_iter().filter_map(contradiction).collect())
}
