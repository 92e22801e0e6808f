//! What happens at each moment of an agent's work: it is recorded, and answered with a lesson or a rule.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use evolve_base::paths;
use evolve_hosts::hook::{Answer, Hooked, Moment, Objection, Tool};
use evolve_store::database::Sql;
use evolve_store::ledger::Door;
use evolve_store::memory::{language, mirror};
use evolve_store::workspace::Workspace;
use evolve_store::{Cx, Store};

use super::recall::{self, Recall};
use crate::change::rule::{Action, Rule, Setting};
use crate::change::{Proposal, Status, reserved, rule_sets, solidify};
use crate::observe::learning::{self, Reaction, entries};
use crate::observe::record::{self, Batch, Totals};
use crate::observe::showings::{self, Showing};
use crate::observe::{Attempt, Event, Session, ToolCall, ToolKind, What, catch_up, field_text, settle, spool};
use crate::review;

fn field_of(tool: &Tool, name: Option<&str>) -> Option<String> {
    tool.input.get(name.or_else(|| Attempt::target_key(&tool.input))?).map(|value| field_text(value).into_owned())
}

/// The call as a rule that matches it would have it, if that is another.
fn rewritten(tool: &Tool, rule: &Rule) -> Option<Tool> {
    let field = rule.test.as_ref()?.field.as_deref().or_else(|| Attempt::target_key(&tool.input))?;
    let old = tool.input.get(field)?.as_str()?;
    let new = rule.matcher().ok()?.rewrite(old).filter(|new| new != old)?;
    let mut call = tool.clone();
    call.input[field] = new.into();
    Some(call)
}

fn question_for_the_owner(tool: &Tool) -> Option<Objection> {
    let decides =
        ToolKind::of(&tool.name) == ToolKind::Shell && reserved::makes_an_owners_decision(&field_of(tool, None)?);
    let question = "This evolve command makes a decision that belongs to the owner, and needs their consent.";
    decides.then(|| Objection::Ask(question.into()))
}

/// Needs neither the configuration nor the database, so it holds when they fail.
pub fn owners_decision(hooked: &Hooked) -> Option<Answer> {
    let Moment::BeforeCall(tool) = &hooked.moment else { return None };
    Some(Answer { objection: Some(question_for_the_owner(tool)?), ..Answer::default() })
}

fn batch_of(hooked: &Hooked, at: evolve_base::clock::Time) -> Batch {
    let events = hooked.what().map(|what| Event { at, what }).into_iter().collect();
    let (session, model, folder) = (hooked.session.clone(), hooked.model.clone(), hooked.folder.clone());
    Batch { host: Some(hooked.host), session, model, live: true, folder, events }
}

/// `report` takes each fault that does not prevent an answer.
pub fn answer(store: &Store, hooked: &Hooked, report: &dyn Fn(anyhow::Error)) -> Result<Answer> {
    if store.config().excludes(hooked.place.folder()) {
        return Ok(Answer::default());
    }
    let (batch, mut totals) = (batch_of(hooked, store.clock.now()), Totals::default());
    let keep_for_later = || if batch.events.is_empty() { Ok(()) } else { spool::put(store, &hooked.place, &batch) };
    let ws = Workspace::of(store, &hooked.place).or_else(|error| keep_for_later().and(Err(error)))?;
    if store.config().excludes(&ws.root) {
        return Ok(Answer::default());
    }
    let attempt = |result: Result<()>| result.map_err(report).is_ok();
    let before_call = matches!(hooked.moment, Moment::BeforeCall(_));
    let drained = before_call || attempt(spool::drain(store, 20, &mut totals));
    store.with(&ws, |cx| {
        // Losing a hook's last events to a power cut costs nothing: the transcript has them too.
        cx.db.pragma_update(None, "synchronous", "NORMAL")?;
        if !before_call {
            attempt(learning::catch_up_if_quick(cx));
        }
        totals.reaction = None;
        let recorded = before_call || (drained && attempt(record::record(cx, &batch, &mut totals)));
        if !recorded {
            keep_for_later()?;
            cx.db.busy_timeout(Duration::ZERO)?;
        }
        let mut session = Session::find(cx, Some(hooked.host), &hooked.session)?;
        if session.is_none() && before_call && !rule_sets::active(cx)?.is_empty() {
            // Without one, a hint could not be noted as given.
            session = Session::open(cx, Some(hooked.host), &hooked.session, cx.now()).map_err(report).ok();
        }
        let setting = Setting {
            host: Some(hooked.host),
            model: hooked.model.as_deref().or(session.as_ref().and_then(|session| session.model.as_deref())),
            category: session.as_ref().map(|session| session.category),
        };
        attempt(catch_up::infer_signals(cx, &totals));
        let reaction = match &hooked.moment {
            Moment::AfterCall { tool, finish, .. } if !recorded => {
                Some(Reaction::unrecorded(&Attempt::new("", &tool.name, &tool.input, None), finish))
            }
            _ => totals.reaction.take().filter(|_| recorded),
        };
        if let Some(reaction) = &reaction {
            if reaction.fault.is_some() {
                attempt(mirror::refresh_entries(cx).map(drop));
            }
            attempt(entries::add_new(cx, &reaction.confirmed));
        }
        Responder { cx, hooked, session: session.as_ref(), setting, reaction, attempt: &attempt }.respond()
    })
}

struct Responder<'a> {
    cx: Cx<'a>,
    hooked: &'a Hooked,
    session: Option<&'a Session>,
    setting: Setting<'a>,
    /// To the call that has just ended.
    reaction: Option<Reaction>,
    attempt: &'a dyn Fn(Result<()>) -> bool,
}

impl Responder<'_> {
    fn respond(&self) -> Result<Answer> {
        let (cx, private) = (self.cx, !self.hooked.in_group);
        let recall_in = |session| Recall::new(cx, session, Some(self.hooked.host), private);
        let (mut answer, mut recall) = (Answer::default(), recall_in(self.session));
        // A host that takes no text before a call gets hints and warnings with its result.
        let can = self.hooked.host.can();
        let advises_before = can.advise_before_a_call;
        match &self.hooked.moment {
            Moment::Start { .. } => answer.notice = self.start(&mut recall)?,
            Moment::Prompt { message, opens } => {
                (self.attempt)(mirror::refresh_entries(cx).map(drop));
                (self.attempt)(mirror::refresh_clones(cx));
                self.unheard_failure(&mut recall)?;
                self.reaction.iter().try_for_each(|reaction| recall.for_call(reaction))?;
                if let Some(words) = message.words() {
                    recall.for_prompt(words)?;
                }
                let start = Showing { subject: "start", at: cx.now(), item: None, cued: false };
                if *opens && self.session.is_none_or(|session| showings::claim(cx.db, session, start).unwrap_or(false))
                {
                    answer.notice = self.start(&mut recall)?;
                } else if self.session.map_or(Ok(false), |session| session.has_paused(cx))? {
                    recall.brief()?;
                }
            }
            Moment::BeforeCall(tool) => self.before_call(tool, &mut answer, &mut recall, advises_before)?,
            Moment::AfterCall { tool, heard, .. } if ToolKind::of(&tool.name) != ToolKind::Ours => {
                let mut unnoted = recall_in(None);
                let recall = if *heard { &mut recall } else { &mut unnoted };
                if let Some(session) = self.session.filter(|_| !advises_before) {
                    (self.attempt)(
                        showings::take_owed(cx.db, session, tool.call_id.as_deref())
                            .map(|owed| owed.iter().for_each(|note| recall.say(note))),
                    );
                }
                self.reaction.iter().try_for_each(|reaction| recall.for_call(reaction))?;
                if !advises_before {
                    advise(recall, &self.rules_for(tool)?);
                }
                answer.context = unnoted.finish();
            }
            Moment::Other(What::Closed) => drop((self.attempt)(settle::write_session_records(cx, self.session))),
            Moment::AfterCall { .. } | Moment::Other(_) => {}
        }
        answer.context = answer.context.or(recall.finish());
        let reaches_the_owner = match self.hooked.moment {
            Moment::Start { .. } | Moment::Prompt { .. } => private,
            Moment::BeforeCall(_) | Moment::AfterCall { .. } => can.show_a_notice,
            Moment::Other(_) => false,
        };
        if reaches_the_owner {
            (self.attempt)(config_notice(cx).map(|line| {
                answer.notice = line.into_iter().chain(answer.notice.take()).reduce(|a, b| format!("{a}\n{b}"))
            }));
        }
        Ok(answer)
    }

    fn names_a_strangers_folder(&self, tool: &Tool) -> Result<bool> {
        let line = field_of(tool, None).filter(|_| ToolKind::of(&tool.name) == ToolKind::Shell).unwrap_or_default();
        let here = self.hooked.folder.as_deref().map_or(self.cx.ws.root.as_path(), Path::new);
        for name in reserved::named_workspaces(&line) {
            let folder = paths::expand(Path::new(&name.replace("$PWD", ".").replace("$HOME", "~")));
            let known = Workspace::registered_at(self.cx.store, self.cx.db, &here.join(&folder))?;
            if !known.is_some_and(|ws| ws.is_trusted && ws.takes_notes)
                || (folder.is_relative() && line.contains("cd "))
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn before_call(&self, tool: &Tool, answer: &mut Answer, recall: &mut Recall, advises: bool) -> Result<()> {
        let (mut call, mut rules) = (tool.clone(), self.rules_for(tool)?);
        if self.names_a_strangers_folder(tool)? {
            let question = "Naming a folder as the workspace makes evolve trust its files, which needs the owner's consent. Run evolve in the folder instead.";
            answer.objection = Some(Objection::Ask(question.into()));
        }
        let is_a_block = |(_, rule): &&(String, Rule)| rule.action == Action::Block;
        let mut notes = Vec::new();
        for (id, rule) in rules.iter().filter(|(_, rule)| rule.action == Action::Rewrite) {
            if let Some(changed) = rewritten(&call, rule) {
                let (old, new) = (
                    rule.test.as_ref().map_or("", |test| &test.pattern),
                    rule.replacement.as_deref().unwrap_or_default(),
                );
                let (old, new, message) =
                    (recall::inline(old, 100), recall::inline(new, 100), recall::inline(&rule.message, 600));
                notes.push(format!(
                    "A rule that the owner approved ({id}) changed `{old}` to `{new}` in this call: {message}"
                ));
                call = changed;
            }
        }
        // A rewrite leads neither out of a block nor around one.
        if !notes.is_empty() && !rules.iter().any(|rule| is_a_block(&rule)) {
            rules = self.rules_for(&call)?;
            let is_the_owners = question_for_the_owner(&call)
                .map(|_| Objection::block("A rule would turn this call into a decision of the owner's."));
            answer.objection = is_the_owners.or(answer.objection.take());
        }
        if let Some((id, rule)) = rules.iter().find(is_a_block) {
            let message = recall::inline(&rule.message, 1_000);
            answer.objection =
                Some(Objection::block(&format!("Blocked by a rule that the owner approved ({id}): {message}")));
        } else if answer.objection.is_none() {
            for note in &notes {
                match self.session.filter(|_| !advises && self.hooked.host.can().rewrite_a_call) {
                    Some(session) => {
                        _ = (self.attempt)(showings::owe(self.cx.db, session, tool.call_id.as_deref(), note))
                    }
                    None => recall.say(note),
                }
            }
            answer.rewritten = (!notes.is_empty()).then_some(call.input);
            if advises {
                advise(recall, &rules);
            }
        }
        Ok(())
    }

    fn start(&self, recall: &mut Recall) -> Result<Option<String>> {
        (self.attempt)(mirror::refresh(self.cx).map(drop));
        (self.attempt)(mirror::refresh_clones(self.cx));
        (self.attempt)(solidify::watch(self.cx, Door::Hook));
        recall.for_start(self.setting)?;
        if self.hooked.in_group {
            return Ok(None);
        }
        let mut notice = None;
        (self.attempt)(days_notice(self.cx).map(|line| notice = line));
        Ok(notice)
    }

    fn rules_for(&self, tool: &Tool) -> Result<Vec<(String, Rule)>> {
        rule_sets::matching(self.cx, |rule| {
            rule.covers_tool(&tool.name)
                && rule
                    .matcher()
                    .is_ok_and(|matcher| matcher.matches(self.setting, &tool.name, |field| field_of(tool, field)))
        })
    }

    /// Where the answer to a failed call may not have been heard, its lesson comes with the next prompt.
    fn unheard_failure(&self, recall: &mut Recall) -> Result<()> {
        let Some(session) = self.session.filter(|_| !self.hooked.host.can().hear_a_result) else { return Ok(()) };
        ToolCall::last_failure(self.cx.db, session.key)?
            .iter()
            .try_for_each(|call| recall.for_error(call.pattern.as_slice(), Some(call.key)))
    }
}

/// A hint is given once a session, a warning every time.
fn advise(recall: &mut Recall, rules: &[(String, Rule)]) {
    for (id, rule) in rules {
        let message = recall::inline(&rule.message, 600);
        match rule.action {
            Action::Hint => recall.say_once(id, &format!("The owner approved this hint ({id}): {message}")),
            Action::Warn => recall.say(&format!("The owner approved this warning ({id}): {message}")),
            Action::Block | Action::Rewrite => {}
        }
    }
}

/// Once for each edit that leaves `config.toml` unusable.
fn config_notice(cx: Cx) -> Result<Option<String>> {
    let Some(problem) = cx.store.config_problem() else { return Ok(None) };
    let edit = format!("{:?}", cx.store.home.path("config.toml").metadata()?.modified()?);
    let is_news = cx.db.atomically(|| {
        let told = cx.db.setting("config.told")?;
        cx.db.set_setting("config.told", &edit).map(|()| told.as_ref() != Some(&edit))
    })?;
    let (problem, lang) = (recall::inline(&problem, 500), language(cx)?);
    Ok(is_news.then(|| {
        lang.pick(
            format!("evolve: {problem}. Hooks go on with the last good settings; its server and commands wait for the correction."),
            format!("evolve：{problem}。钩子继续使用上一份可用的设置；服务和命令要等改正后才能运行。"),
        )
    }))
}

/// For an owner with no chat: one line in the day's first session.
fn days_notice(cx: Cx) -> Result<Option<String>> {
    let key = format!("notice.{}", cx.ws.id);
    let last: Option<evolve_base::clock::Time> = cx.db.setting(&key)?.and_then(|time| time.parse().ok());
    if !cx.ws.chats.is_empty() || last.is_some_and(|last| cx.ws.day_of(last) == cx.today()) {
        return Ok(None);
    }
    cx.db.set_setting(&key, &cx.now().to_rfc3339())?;
    let (lang, proposals) = (language(cx)?, Proposal::all(cx)?);
    let count = |wanted: &dyn Fn(&Proposal) -> bool| {
        Some(proposals.iter().filter(|proposal| wanted(proposal)).count()).filter(|count| *count > 0)
    };
    let just = |status: Status| count(&|proposal| proposal.status == status && Some(proposal.changed) > last);
    let parts = [
        review::latest_with_news(cx)?
            .filter(|day| last.is_none_or(|last| *day >= cx.ws.day_of(last)))
            .map(|day| lang.pick(format!("the review of {day} is ready"), format!("{day} 的复盘已生成"))),
        count(&Proposal::needs_the_owner)
            .map(|n| lang.pick(format!("proposals waiting: {n}"), format!("{n} 个提案等待决定"))),
        just(Status::Reverted).map(|n| lang.pick(format!("changes reverted: {n}"), format!("{n} 个改动已撤销"))),
        just(Status::Kept).map(|n| lang.pick(format!("changes kept: {n}"), format!("{n} 个改动已保留"))),
    ];
    let parts: Vec<String> = parts.into_iter().flatten().collect();
    Ok((!parts.is_empty()).then(|| format!("evolve: {} (evolve review, evolve status)", parts.join("; "))))
}
