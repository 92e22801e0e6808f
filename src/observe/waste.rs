//! Effort that bought nothing, found in a period's calls.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use schemars::JsonSchema;
use serde::Serialize;

use super::score::Score;
use super::{ToolCall, ToolKind};

/// A session is far too long at this many times the ideal rounds for each user turn.
const TOO_MANY_ROUNDS: u32 = 3;

#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct Waste {
    pub slowest: Vec<Slow>,
    /// Files read again unchanged.
    pub rereads: Vec<Repeated>,
    pub repeated_searches: Vec<Repeated>,
    pub long_sessions: Vec<Score>,
    /// Commands that keep being run one after another, and could be one call.
    pub chains: Vec<Repeated>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Slow {
    pub id: String,
    pub call: String,
    pub seconds: f64,
}

/// Something that happened again and again.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Repeated {
    pub what: String,
    pub times: usize,
    pub sessions: usize,
    /// The ids of the latest calls.
    pub evidence: Vec<String>,
}

/// Counts calls under a description, most frequent first.
pub fn tally<'a>(found: impl IntoIterator<Item = (String, &'a ToolCall)>) -> Vec<Repeated> {
    let mut groups: BTreeMap<String, Vec<&ToolCall>> = BTreeMap::new();
    for (what, call) in found {
        groups.entry(what).or_default().push(call);
    }
    let repeated = |(what, calls): (String, Vec<&ToolCall>)| Repeated {
        what,
        times: calls.len(),
        sessions: calls.iter().map(|call| call.session).collect::<BTreeSet<_>>().len(),
        evidence: calls.iter().rev().take(5).map(|call| call.id()).collect(),
    };
    let mut all: Vec<Repeated> = groups.into_iter().map(repeated).collect();
    all.sort_by_key(|repeated| Reverse(repeated.times));
    all
}

/// `calls` are session by session and in order.
pub fn find(calls: &[ToolCall], scores: &[Score]) -> Waste {
    // An edit takes no time of its own, only that until someone allows it. A subagent's time is that of its calls.
    let waits_for_another = |call: &ToolCall| {
        matches!(call.kind(), ToolKind::Wait | ToolKind::Write)
            || ToolKind::of(call.tool.rsplit("__").next().unwrap_or_default()) == ToolKind::Wait
            || evolve_base::text::among("Task Agent task delegate_task", &call.tool)
            || call.is_an_outage()
    };
    let mut timed: Vec<&ToolCall> = calls
        .iter()
        .filter(|call| call.duration_ms.is_some() && (call.worked() || call.failed()) && !waits_for_another(call))
        .collect();
    timed.sort_by_key(|call| Reverse(call.duration_ms));
    let slow = |call: &&ToolCall| Slow {
        id: call.id(),
        call: call.describe_slow(70),
        seconds: f64::from(call.duration_ms.unwrap_or(0)) / 1e3,
    };
    let described = |kind| tally(needless_repeats(calls, kind).into_iter().map(|call| (call.describe(70), call)));
    let runs = command_runs(calls, 2);
    let mut chains = tally(
        runs.iter()
            .filter(|run| run.calls.iter().all(|call| call.worked()))
            .map(|run| (run.gists.join(" → "), run.calls[0])),
    );
    chains.retain(|chain| chain.times >= 3);
    Waste {
        slowest: timed.iter().take(10).map(slow).collect(),
        rereads: described(ToolKind::Read),
        repeated_searches: described(ToolKind::Search),
        long_sessions: scores
            .iter()
            .filter(|score| score.rounds > TOO_MANY_ROUNDS * score.ideal_rounds * score.user_turns.max(1))
            .cloned()
            .collect(),
        chains,
    }
}

/// Reads or searches that repeat an earlier one of their session and got the same answer.
///
/// Where the answer was not seen, nothing may have been written in between.
pub fn needless_repeats(calls: &[ToolCall], kind: ToolKind) -> Vec<&ToolCall> {
    let mut repeats = Vec::new();
    for session in calls.chunk_by(|a, b| a.session == b.session) {
        let (mut earlier, mut writes) = (HashMap::new(), 0);
        for call in session.iter().filter(|call| call.worked()) {
            let looks_only = call.kind() == ToolKind::Shell && call.main_command().is_none();
            let greps = looks_only && ["grep ", "rg ", "find "].iter().any(|program| call.target.starts_with(program));
            writes += u32::from(call.kind() == ToolKind::Write || (call.kind() == ToolKind::Shell && !looks_only));
            if call.kind() == kind || (kind == ToolKind::Search && greps) {
                let mut input = call.input.clone();
                input.shift_remove("description");
                let same = |(hash, writes_then): (&Option<String>, u32)| {
                    if hash.is_some() && call.output_hash.is_some() {
                        *hash == call.output_hash
                    } else {
                        writes_then == writes
                    }
                };
                if earlier.insert((&call.tool, input), (&call.output_hash, writes)).is_some_and(same) {
                    repeats.push(call);
                }
            }
        }
    }
    repeats
}

/// Different commands that were run one right after another.
pub struct Run<'a> {
    pub gists: Vec<String>,
    pub calls: Vec<&'a ToolCall>,
}

pub fn command_runs(calls: &[ToolCall], length: usize) -> Vec<Run<'_>> {
    let gist = |call: &ToolCall| call.main_command().map(|part| part.gist());
    let steps: Vec<(Option<String>, &ToolCall)> = calls
        .iter()
        .map(|call| (gist(call), call))
        .filter(|(gist, call)| gist.is_some() || call.kind() == ToolKind::Write)
        .collect();
    let runs = steps
        .windows(length)
        .filter(|window| window.iter().all(|(_, call)| call.session == window[0].1.session))
        .filter_map(|window| {
            let gists: Vec<String> = window.iter().map(|(gist, _)| gist.clone()).collect::<Option<_>>()?;
            (gists.iter().collect::<BTreeSet<_>>().len() == length)
                .then(|| Run { gists, calls: window.iter().map(|(_, call)| *call).collect() })
        });
    runs.collect()
}
