//! Recorded calls give rules for failures with a known fix, skills for routines, and hints against waste.

use std::collections::BTreeSet;
use std::ops::Range;

use anyhow::Result;

use super::Candidate;
use crate::change::backtest::Recorded;
use crate::change::rule::{Action, Operator, Rule, Test};
use crate::change::skill::Reach;
use crate::change::{Case, propose};
use crate::clock::Instant;
use crate::config::Language;
use crate::env::Cx;
use crate::memory::recurrence;
use crate::observe::fixes::Fix;
use crate::observe::waste::{self, Run};
use crate::observe::{ToolCall, ToolKind, lessons};
use crate::{shell, text};

pub(super) fn candidates(cx: Cx, lang: Language, period: &Range<Instant>) -> Result<Vec<Candidate>> {
    let (recorded, calls) = (Recorded::load(cx)?, ToolCall::during(cx, period)?);
    let mut candidates = Vec::new();
    for mut failures in ToolCall::failures_by_pattern(cx, period)? {
        failures.retain(|call| call.kind() == ToolKind::Shell && call.can_teach());
        if failures.len() >= 3 && ToolCall::sessions_among(&failures) >= 2 {
            candidates.extend(rule_against(cx, lang, &failures, &recorded)?);
        }
    }
    candidates.extend(routines(cx, lang, &calls));
    candidates.extend(
        [ToolKind::Read, ToolKind::Search]
            .into_iter()
            .filter_map(|kind| hint_against_waste(cx, lang, &calls, kind, &recorded)),
    );
    Ok(candidates)
}

fn latest_ids<'a>(calls: impl DoubleEndedIterator<Item = &'a ToolCall>) -> Vec<String> {
    calls.rev().take(10).map(ToolCall::id).collect()
}

fn rule_against(cx: Cx, lang: Language, failures: &[ToolCall], recorded: &Recorded) -> Result<Option<Candidate>> {
    let last = &failures[failures.len() - 1];
    let mut entries = recurrence::with_error(cx, last.pattern.as_slice())?;
    entries.retain(|entry| entry.workspace == cx.ws.id);
    let observed = lessons::best_fix(failures.iter().rev()).map(|(_, fix)| fix);
    let fix = match recurrence::latest_fix(&entries) {
        Some((entry, fix)) => (!entry.is_unhelpful()).then(|| fix.to_owned()),
        None => observed.map(Fix::describe).filter(|fix| entries.is_empty() && !shell::bypasses_a_safeguard(fix)),
    };
    let Some(fix) = fix else { return Ok(None) };
    let message = lang.pick(
        format!("This command keeps failing here ({}). Recorded fix: ", last.error_kind()),
        format!("这条命令在这里反复失败（{}）。已记录的做法：", last.error_kind()),
    ) + &text::brief(&fix, 400);

    let mut best: Option<(i64, Rule)> = None;
    for pattern in command_patterns(last) {
        let test = Test { field: Some("command".into()), operator: Operator::RegexMatch, pattern };
        let mut rule = Rule {
            action: Action::Warn,
            tool: Some(last.tool.clone()),
            test: Some(test),
            ..Rule::hint(message.clone())
        };
        let (backtest, _) = recorded.replay(&rule)?;
        // Blocking takes a known other command, and no good call that it would have stopped.
        if backtest.successes_matched == 0 && matches!(observed, Some(Fix::Command { .. })) {
            rule.action = Action::Block;
        }
        let matcher = rule.matcher()?;
        let caught = failures
            .iter()
            .filter(|call| matcher.matches(Default::default(), &call.tool, |_| Some(call.target.clone())))
            .count() as i64;
        let worth = caught - backtest.successes_matched as i64;
        if caught >= 2 && worth >= 0 && best.as_ref().is_none_or(|(best, _)| worth > *best) {
            best = Some((worth, rule));
        }
    }
    let Some((_, rule)) = best else { return Ok(None) };
    let (times, sessions, command) = (failures.len(), ToolCall::sessions_among(failures), last.describe(60));
    let case = Case {
        title: lang.pick(format!("Head off `{command}` before it fails"), format!("在 `{command}` 失败之前提醒")),
        rationale: lang.pick(
            format!("It failed the same way {times} times in {sessions} sessions."),
            format!("它在 {sessions} 个会话中以同样的方式失败了 {times} 次。"),
        ),
        evidence: entries.iter().map(|entry| entry.reference.clone()).chain(latest_ids(failures.iter())).collect(),
        expected_impact: Some(lang.pick("The agent uses the fix at once.", "智能体直接采用正确做法。").to_owned()),
        risk: Some(
            lang.pick("It also meets the command once that would work again.", "即使这条命令恢复正常，规则仍会生效。")
                .to_owned(),
        ),
        pattern: last.pattern.clone(),
        topic: last.pattern.as_ref().map(|pattern| format!("rule {}", text::key_of(&[pattern]))),
        ..Case::default()
    };
    Ok(Some(Candidate { change: propose::rule(cx, rule, recorded), case }))
}

/// Patterns for the failed command, from the whole of it to just its program.
fn command_patterns(failure: &ToolCall) -> Vec<String> {
    let words =
        shell::main_command(&failure.target).or_else(|| shell::commands(&failure.target).pop()).unwrap_or_default();
    let pattern = |length: usize, end: &str| {
        format!(
            r"(^|[;&|] *){}{end}",
            words[..length].iter().map(|word| regex::escape(word)).collect::<Vec<_>>().join(" +")
        )
    };
    // A program that is not there fails whatever it is given.
    if words.first().is_some_and(|program| failure.pattern == Some(format!("command not found: {program}"))) {
        return vec![pattern(1, "( |$)")];
    }
    let whole = (1..=8).contains(&words.len()).then(|| pattern(words.len(), " *($|[;&|]|2>)"));
    whole.into_iter().chain((1..=words.len().min(4)).rev().map(|length| pattern(length, "( |$)"))).collect()
}

/// Three commands that ran in a row in three sessions, and nearly always worked.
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
        let safe =
            latest.calls.iter().all(|call| !call.target.contains('\n') && !shell::bypasses_a_safeguard(&call.target));
        // Overlapping windows of one longer routine make one skill.
        if sessions < 3
            || good.len() * 10 < group.len() * 9
            || !safe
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
