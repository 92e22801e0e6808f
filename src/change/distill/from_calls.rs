//! Recorded calls give skills for routines, and hints against waste.

use std::collections::BTreeSet;
use std::ops::Range;

use anyhow::Result;
use evolve_base::clock::Time;
use evolve_learn::guard;
use evolve_store::Cx;
use evolve_store::config::Language;
use evolve_store::ids::CallKey;

use super::Candidate;
use crate::change::rule::Rule;
use crate::change::skill::Reach;
use crate::change::{Case, propose};
use crate::observe::ToolCall;
use crate::observe::habits::{self, Habit, Kind};

pub(super) fn candidates(cx: Cx, lang: Language, period: &Range<Time>) -> Result<Vec<Candidate>> {
    habits::catch_up(cx, period.start)?;
    let mut candidates = routines(cx, lang, period.start)?;
    for kind in [Kind::Reread, Kind::Search] {
        // Waste is systematic at ten needless calls.
        for habit in habits::since(cx, kind, period.start)?.iter().filter(|habit| habit.times >= 10) {
            candidates.push(hint_against_waste(cx, lang, kind, habit)?);
        }
    }
    Ok(candidates)
}

fn first_ids(times: &[Vec<CallKey>]) -> Vec<String> {
    times.iter().filter_map(|calls| Some(format!("call-{}", calls.first()?))).collect()
}

/// Three commands that ran in a row in three sessions, and nearly always worked.
fn routines(cx: Cx, lang: Language, since: Time) -> Result<Vec<Candidate>> {
    let (mut candidates, mut taken) = (Vec::new(), BTreeSet::new());
    for habit in habits::since(cx, Kind::Routine, since)? {
        let (gists, Habit { good, sessions, .. }): (Vec<String>, _) =
            (habit.what.lines().map(str::to_owned).collect(), &habit);
        // Overlapping windows of one longer routine make one skill.
        if good * 10 < habit.times * 9 || gists.iter().any(|gist| taken.contains(gist)) {
            continue;
        }
        let latest = habits::latest(cx, Kind::Routine, &habit)?;
        let calls = ToolCall::with_keys(cx.db, latest.first().map_or(&[], Vec::as_slice))?;
        if calls.len() != gists.len()
            || calls.iter().any(|call| call.target.contains('\n') || guard::bypasses(&call.target))
        {
            continue;
        }
        taken.extend(gists.clone());
        let (name, chain) = (skill_name(&gists), gists.join(", "));
        let case = Case {
            title: lang.pick(format!("New skill for a routine: {chain}"), format!("为常用流程新建技能：{chain}")),
            rationale: lang.pick(
                format!("These commands worked in this order {good} times in {sessions} sessions."),
                format!("这些命令按此顺序在 {sessions} 个会话中成功了 {good} 次。"),
            ),
            evidence: first_ids(&latest),
            expected_impact: Some(
                lang.pick("The agent need not work the steps out again.", "智能体不必重新摸索步骤。").to_owned(),
            ),
            risk: Some(lang.pick("The arguments are those of the last run.", "参数取自最近一次运行。").to_owned()),
            topic: Some(format!("routine {chain}")),
            ..Case::default()
        };
        let change = propose::skill_change(cx, Reach::Workspace, &name, "", &skill_text(lang, &name, &gists, &calls));
        candidates.push(Candidate { change, case });
    }
    Ok(candidates)
}

fn skill_name(gists: &[String]) -> String {
    let mut words: Vec<String> = gists
        .iter()
        .filter_map(|gist| {
            evolve_base::search_terms::all(gist).into_iter().rfind(|word| word.is_ascii() && word != "sh")
        })
        .collect();
    words.iter_mut().for_each(|word| word.truncate(18));
    [vec!["run".to_owned()], words].concat().join("-")
}

fn skill_text(lang: Language, name: &str, gists: &[String], calls: &[ToolCall]) -> String {
    let (chain, last) = (gists.join(", "), &gists[gists.len() - 1]);
    let description = lang.pick(
        format!("Runs {chain} in the order that works here. Use when a task calls for {last}."),
        format!("按本项目验证过的顺序运行 {chain}。任务需要 {last} 时使用。"),
    );
    let intro = lang.pick(
        "Run these in order, adapting the arguments to the task. If one fails, stop and fix the cause first.",
        "按顺序运行，并根据任务调整参数。某一步失败时，先停下来解决原因。",
    );
    let commands =
        evolve_entries::markdown::fenced(&calls.iter().map(|call| call.target.as_str()).collect::<Vec<_>>().join("\n"));
    format!(
        "---\nname: {name}\ndescription: {}\n---\n\n# {name}\n\n{intro}\n\n{commands}\n",
        serde_json::Value::from(description)
    )
}

fn hint_against_waste(cx: Cx, lang: Language, kind: Kind, habit: &Habit) -> Result<Candidate> {
    let Habit { times, sessions, .. } = habit;
    let (topic, message) = match kind {
        Kind::Reread => (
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
        evidence: first_ids(&habits::latest(cx, kind, habit)?),
        expected_impact: Some(lang.pick("Fewer calls a session.", "每个会话的调用更少。").to_owned()),
        risk: Some(lang.pick("Low: one line at the start of a session.", "低：只在会话开始时多一行。").to_owned()),
        topic: Some(topic.to_owned()),
        ..Case::default()
    };
    Ok(Candidate { change: propose::rule(cx, Rule::hint(message.to_owned())), case })
}
