//! Recorded calls give skills for routines, and hints against waste.

use std::collections::BTreeSet;
use std::ops::Range;

use anyhow::Result;

use super::Candidate;
use crate::change::backtest::Recorded;
use crate::change::rule::Rule;
use crate::change::skill::Reach;
use crate::change::{Case, propose};
use crate::clock::Instant;
use crate::config::Language;
use crate::env::Cx;
use crate::observe::waste::{self, Run};
use crate::observe::{ToolCall, ToolKind};
use crate::shell::{Part, Role};
use crate::{guard, text};

/// Programs that every agent knows how to use.
const EVERYDAY: &str = "git gh rm cp mv mkdir touch chmod kill pkill curl python python3 node bash sh xargs";

pub(super) fn candidates(
    cx: Cx,
    lang: Language,
    period: &Range<Instant>,
    recorded: &Recorded,
) -> Result<Vec<Candidate>> {
    let calls = ToolCall::during(cx, period)?;
    let mut candidates = routines(cx, lang, &calls);
    candidates.extend(
        [ToolKind::Read, ToolKind::Search]
            .into_iter()
            .filter_map(|kind| hint_against_waste(cx, lang, &calls, kind, recorded)),
    );
    Ok(candidates)
}

fn latest_ids<'a>(calls: impl DoubleEndedIterator<Item = &'a ToolCall>) -> Vec<String> {
    calls.rev().take(10).map(ToolCall::id).collect()
}

/// A step that an agent could not have guessed, unlike a commit, a test run or an install.
fn is_particular(call: &ToolCall) -> bool {
    let is_everyday = |part: &Part| {
        part.texts().iter().take(2).any(|word| text::among(EVERYDAY, word) || text::among("install add", word))
    };
    call.main_command().is_some_and(|part| part.role() == Role::Acts && !is_everyday(&part))
}

/// Three commands that ran in a row in three sessions, and nearly always worked. Two must be the project's own.
fn routines(cx: Cx, lang: Language, calls: &[ToolCall]) -> Vec<Candidate> {
    let mut runs = waste::command_runs(calls, 3);
    runs.sort_by(|a, b| a.gists.cmp(&b.gists));
    let mut groups: Vec<&[Run]> = runs.chunk_by(|a, b| a.gists == b.gists).collect();
    groups.sort_by_key(|group| std::cmp::Reverse(group.len()));
    let mut taken = BTreeSet::new();
    let routine = |group: &[Run]| {
        let good: Vec<&Run> = group.iter().filter(|run| run.calls.iter().all(|call| call.worked())).collect();
        let sessions = good.iter().map(|run| run.calls[0].session).collect::<BTreeSet<_>>().len();
        let latest = good.iter().max_by_key(|run| run.calls[0].at)?;
        let safe = latest.calls.iter().all(|call| !call.target.contains('\n') && !guard::bypasses(&call.target));
        // Overlapping windows of one longer routine make one skill.
        if sessions < 3
            || good.len() * 10 < group.len() * 9
            || !safe
            || latest.calls.iter().filter(|call| is_particular(call)).count() < 2
            || latest.gists.iter().any(|gist| taken.contains(gist))
        {
            return None;
        }
        taken.extend(latest.gists.clone());
        let (name, chain) = (skill_name(&latest.gists), latest.gists.join(", "));
        let case = Case {
            title: lang.pick(format!("New skill for a routine: {chain}"), format!("为常用流程新建技能：{chain}")),
            rationale: lang.pick(
                format!("These commands worked in this order {} times in {sessions} sessions.", good.len()),
                format!("这些命令按此顺序在 {sessions} 个会话中成功了 {} 次。", good.len()),
            ),
            evidence: latest_ids(good.iter().map(|run| run.calls[0])),
            expected_impact: Some(
                lang.pick("The agent need not work the steps out again.", "智能体不必重新摸索步骤。").to_owned(),
            ),
            risk: Some(lang.pick("The arguments are those of the last run.", "参数取自最近一次运行。").to_owned()),
            topic: Some(format!("routine {chain}")),
            ..Case::default()
        };
        Some(Candidate {
            change: propose::skill_change(cx, Reach::Workspace, &name, "", &skill_text(lang, &name, latest)),
            case,
        })
    };
    groups.into_iter().filter_map(routine).collect()
}

fn skill_name(gists: &[String]) -> String {
    let mut words: Vec<String> = gists
        .iter()
        .filter_map(|gist| crate::terms::all(gist).into_iter().rfind(|word| word.is_ascii() && word != "sh"))
        .collect();
    words.iter_mut().for_each(|word| word.truncate(18));
    [vec!["run".to_owned()], words].concat().join("-")
}

fn skill_text(lang: Language, name: &str, run: &Run) -> String {
    let (chain, last) = (run.gists.join(", "), &run.gists[run.gists.len() - 1]);
    let description = lang.pick(
        format!("Runs {chain} in the order that works here. Use when a task calls for {last}."),
        format!("按本项目验证过的顺序运行 {chain}。任务需要 {last} 时使用。"),
    );
    let intro = lang.pick(
        "Run these in order, adapting the arguments to the task. If one fails, stop and fix the cause first.",
        "按顺序运行，并根据任务调整参数。某一步失败时，先停下来解决原因。",
    );
    let commands =
        crate::markdown::fenced(&run.calls.iter().map(|call| call.target.as_str()).collect::<Vec<_>>().join("\n"));
    format!(
        "---\nname: {name}\ndescription: {}\n---\n\n# {name}\n\n{intro}\n\n{commands}\n",
        serde_json::Value::from(description)
    )
}

/// Waste is systematic at ten needless calls in three sessions.
fn hint_against_waste(
    cx: Cx,
    lang: Language,
    calls: &[ToolCall],
    kind: ToolKind,
    recorded: &Recorded,
) -> Option<Candidate> {
    let needless = waste::needless_repeats(calls, kind);
    let (times, sessions) = (needless.len(), needless.iter().map(|call| call.session).collect::<BTreeSet<_>>().len());
    let (topic, message) = match kind {
        ToolKind::Read => (
            "waste rereads",
            lang.pick(
                "A file that was read in this session and has not changed need not be read again.",
                "本会话中读过且未改动的文件不必再读。",
            ),
        ),
        _ => (
            "waste searches",
            lang.pick(
                "A search that was already run in this session gives the same result until files change.",
                "文件没有改动时，重复同样的搜索只会得到同样的结果。",
            ),
        ),
    };
    let case = Case {
        title: format!("{}{message}", lang.pick("Hint: ", "提示：")),
        rationale: lang.pick(
            format!("{times} calls in {sessions} sessions repeated an earlier one with the same result."),
            format!("{sessions} 个会话中有 {times} 次调用只是重复，结果相同。"),
        ),
        evidence: latest_ids(needless.into_iter()),
        expected_impact: Some(lang.pick("Fewer calls a session.", "每个会话的调用更少。").to_owned()),
        risk: Some(lang.pick("Low: one line at the start of a session.", "低：只在会话开始时多一行。").to_owned()),
        topic: Some(topic.to_owned()),
        ..Case::default()
    };
    (times >= 10 && sessions >= 3)
        .then(|| Candidate { change: propose::rule(cx, Rule::hint(message.to_owned()), recorded), case })
}
