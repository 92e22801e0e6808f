//! `session_context`: what an agent should know when it starts.

use std::collections::HashSet;

use anyhow::Result;
use chrono::TimeDelta;
use evolve_hosts::UserMessage;
use evolve_store::Filter;
use evolve_store::limits::{self, TEXT};
use evolve_store::memory::{Item, Kind, instruction, language, long_term, mirror, vetting};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Operation;
use super::open_work::open_work;
use super::recall::{self, Recall, inline};
use crate::change::{modify, rule_sets};
use crate::observe::learning::advice::{self, Advice, Audience};
use crate::observe::{Host, Session, showings};
use crate::search::{self, Mode, Query};

#[derive(Debug, Default, Deserialize, JsonSchema)]
pub struct Args {
    /// What you are about to do
    pub task: Option<String>,
    /// Default 3000
    #[schemars(range(min = 1, max = 100_000))]
    pub max_chars: Option<u32>,
    pub session_id: Option<String>,
    /// For hooks: only lessons that clearly fit the task
    #[serde(default)]
    pub on_prompt: bool,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Context {
    pub text: String,
    /// The answer is for a hook, which takes `text` alone.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    #[schemars(default)]
    pub on_prompt: bool,
    pub warnings: Vec<String>,
}

pub fn context(op: Operation, args: Args) -> Result<Context> {
    let cx = op.cx;
    if args.on_prompt {
        // A hook's fault must not reach the agent.
        let text = for_prompt(op, &args)
            .inspect_err(|error| tracing::warn!("no recall for the prompt: {error:#}"))
            .ok()
            .flatten();
        return Ok(Context { text: text.unwrap_or_default(), on_prompt: true, warnings: Vec::new() });
    }
    let budget = limits::within("max_chars", args.max_chars.unwrap_or(3_000), 1, 100_000)? as usize;
    let mut warnings = mirror::refresh(cx)?;
    mirror::refresh_clones(cx)?;
    let lang = language(cx)?;
    let told = |items: Vec<Item>| {
        items.iter().filter_map(|item| Advice::up_to_date(cx, item, lang).transpose()).collect::<Result<Vec<_>>>()
    };
    // A token's workspace is not shared, so it hears of no other.
    let briefing = advice::for_briefing(cx, Audience { host: None, private: true, lang })?;
    let lessons = match limits::optional("task", args.task.as_deref(), TEXT)? {
        Some(task) => {
            let filter = Filter { kinds: vec![Kind::Learning, Kind::Error, Kind::Memory], ..Filter::visible(cx)? };
            let found =
                search::search(cx, op.models, &Query { text: &task, filter: &filter, mode: Mode::Hybrid, limit: 5 })?;
            let learned = briefing.into_iter().filter(|advice| advice.is_learned).take(6);
            told(found.hits.into_iter().map(|hit| hit.item).collect())?.into_iter().chain(learned).collect()
        }
        None => [
            briefing.into_iter().take(12).collect(),
            told(Item::latest_lessons(cx, cx.today() - TimeDelta::days(14), 3)?)?,
        ]
        .concat(),
    };
    let hints = rule_sets::written_hints(cx).map_err(|error| warnings.push(format!("{error:#}"))).unwrap_or_default();
    let (owners_hints, mut repositorys_hints) =
        if rule_sets::hints_are_the_owners(cx) { (hints, Vec::new()) } else { (Vec::new(), hints) };
    repositorys_hints.retain(|hint| vetting::passes(hint));
    let rules = rule_sets::active(cx)?
        .into_iter()
        .map(|(id, rule)| format!("[{id}] {}", rule.describe()))
        .chain(owners_hints)
        .map(|rule| inline(&rule, 400));
    let mut shown = HashSet::new();
    let mut lines = |all: Vec<Advice>| {
        all.into_iter()
            .filter(|advice| shown.insert(advice.subject.clone()))
            .map(|advice| advice.line)
            .collect::<Vec<_>>()
    };
    let instructions = instruction::standing(cx)?.into_iter().map(|instruction| instruction.item).collect();
    let sections = [
        ("The owner's instructions", lines(told(instructions)?)),
        ("Rules and hints", rules.collect()),
        ("The owner asks for a new draft", modify::sent_back(cx)?.iter().map(recall::sent_back_line).collect()),
        ("Lessons", lines(lessons)),
        ("Open work", open_work(cx, None)?),
        ("Memories, which the owner need not have seen", lines(told(long_term::most_important(cx, 6)?)?)),
        ("Recent notes", lines(told(Item::latest_notes(cx, cx.today() - TimeDelta::days(3), 8)?)?)),
        (
            "In PERFORMANCE.md",
            repositorys_hints.iter().map(|hint| format!("{} {}", vetting::LABEL, inline(hint, 400))).collect(),
        ),
    ];
    Ok(Context { text: within_budget(&sections, budget), on_prompt: false, warnings })
}

/// Takes a line from each section in turn, so that a long one does not crowd out the others.
fn within_budget(sections: &[(&str, Vec<String>)], mut room: usize) -> String {
    let mut texts = vec![String::new(); sections.len()];
    for rank in 0..sections.iter().map(|(_, lines)| lines.len()).max().unwrap_or(0) {
        for ((heading, lines), text) in sections.iter().zip(&mut texts).filter(|((_, lines), _)| rank < lines.len()) {
            let addition =
                format!("{}- {}\n", if text.is_empty() { format!("{heading}:\n") } else { String::new() }, lines[rank]);
            if let Some(left) = room.checked_sub(addition.chars().count()) {
                room = left;
                *text += &addition;
            }
        }
    }
    texts.concat()
}

/// A prompt hook that calls the running server gets the model that a hook process lacks.
fn for_prompt(Operation { cx, models, .. }: Operation, args: &Args) -> Result<Option<String>> {
    let host = Host::ALL.iter().copied().find(|host| host.can().call_a_tool_from_a_hook);
    let message = host.zip(args.task.as_deref()).map(|(host, task)| (host.row().hook.user_message)(task));
    let words = message.as_ref().and_then(UserMessage::words).filter(|_| !cx.store.config().excludes(&cx.ws.root));
    let Some(words) = words else { return Ok(None) };
    mirror::refresh_entries(cx)?;
    mirror::refresh_clones(cx)?;
    let session = limits::name("session_id", args.session_id.as_deref())?
        .map(|id| Session::open(cx, host, &id, cx.now()))
        .transpose()?;
    let mut recall = Recall::new(cx, session.map(|session| showings::Context::of(session.key, None)), host, true);
    recall.for_prompt_by_meaning(models, &evolve_learn::redact::mask(&evolve_base::text::clip(words, 2_000)))?;
    Ok(recall.finish())
}
