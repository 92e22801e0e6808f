//! What happens at each moment of an agent's work: it is recorded, and answered with a lesson or a rule.

use std::time::Duration;

use anyhow::Result;
use serde_json::Value;

use super::recall::{self, Recall};
use crate::change::rule::{Action, Rule, Setting};
use crate::change::{Proposal, Status, rule_sets, solidify};
use crate::env::{Cx, Env};
use crate::ledger::Door;
use crate::memory::{language, mirror};
use crate::observe::record::{self, Batch, Totals};
use crate::observe::spool::{self, Place};
use crate::observe::{Attempt, Event, Finish, Host, MARK, Session, ToolCall, ToolKind, What, field_text, settle};
use crate::store::Sql;
use crate::{review, shell};

pub struct Hooked {
    pub host: Host,
    pub place: Place,
    pub session: String,
    pub model: Option<String>,
    /// Others than the owner read the answer.
    pub in_group: bool,
    pub moment: Moment,
}

pub enum Moment {
    Start {
        after_compaction: bool,
    },
    /// `opens` where the host has no event for a session's start.
    Prompt {
        text: String,
        opens: bool,
    },
    BeforeCall(Tool),
    /// `heard` is false if the host will not pass the answer on.
    AfterCall {
        tool: Tool,
        finish: Finish,
        heard: bool,
    },
    Other(What),
}

pub struct Tool {
    pub name: String,
    pub call_id: Option<String>,
    pub input: Value,
}

/// There is no way to say "allow": that would skip the person's own permission prompt.
#[derive(Debug, Default)]
pub struct Answer {
    pub context: Option<String>,
    /// For the person, not the model.
    pub notice: Option<String>,
    pub objection: Option<Objection>,
}

#[derive(Debug)]
pub enum Objection {
    Block(String),
    Ask(String),
}

impl Tool {
    fn field(&self, name: Option<&str>) -> Option<String> {
        self.input.get(name.or_else(|| Attempt::target_key(&self.input))?).map(|value| field_text(value).into_owned())
    }
}

impl Hooked {
    /// Needs neither the configuration nor the database, so it holds when they fail.
    pub fn owners_decision(&self) -> Option<Answer> {
        let Moment::BeforeCall(tool) = &self.moment else { return None };
        let decides =
            ToolKind::of(&tool.name) == ToolKind::Shell && shell::makes_an_owners_decision(&tool.field(None)?);
        let question = "This evolve command makes a decision that belongs to the owner, and needs their consent.";
        decides.then(|| Answer { objection: Some(Objection::Ask(question.into())), ..Answer::default() })
    }

    pub fn batch(&self, at: crate::clock::Instant) -> Batch {
        let what = match &self.moment {
            Moment::Start { after_compaction } => after_compaction.then_some(What::Compacted),
            Moment::Prompt { text, .. } => What::from_user(text),
            Moment::BeforeCall(_) => None,
            Moment::AfterCall { tool, finish, .. } => {
                let id = tool.call_id.clone().unwrap_or_else(|| crate::text::random_hex(16));
                Some(What::Call(Attempt::new(&id, &tool.name, &tool.input, None), Some(finish.clone())))
            }
            Moment::Other(what) => Some(what.clone()),
        };
        let events = what.map(|what| Event { at, what }).into_iter().collect();
        Batch { host: Some(self.host), session: self.session.clone(), model: self.model.clone(), live: true, events }
    }
}

/// `report` takes each fault that does not prevent an answer.
pub fn answer(env: &Env, hooked: &Hooked, report: &dyn Fn(anyhow::Error)) -> Result<Answer> {
    if env.config().excludes(hooked.place.folder()) {
        return Ok(Answer::default());
    }
    let (batch, mut totals) = (hooked.batch(env.clock.now()), Totals::default());
    let keep_for_later = || if batch.events.is_empty() { Ok(()) } else { spool::put(env, &hooked.place, &batch) };
    let ws = hooked.place.workspace(env).or_else(|error| keep_for_later().and(Err(error)))?;
    if env.config().excludes(&ws.root) {
        return Ok(Answer::default());
    }
    let attempt = |result: Result<()>| result.map_err(report).is_ok();
    let before_call = matches!(hooked.moment, Moment::BeforeCall(_));
    let drained = before_call || attempt(spool::drain(env, 20, &mut totals));
    env.with(&ws, |cx| {
        // Losing a hook's last events to a power cut costs nothing: the transcript has them too.
        cx.db.pragma_update(None, "synchronous", "NORMAL")?;
        let recorded = before_call || (drained && attempt(record::record(cx, &batch, &mut totals).map(drop)));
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
        if !before_call {
            attempt(super::ingest::learn(cx, &mut totals));
        }
        Responder { cx, hooked, session: session.as_ref(), setting, attempt: &attempt }.respond()
    })
}

struct Responder<'a> {
    cx: Cx<'a>,
    hooked: &'a Hooked,
    session: Option<&'a Session>,
    setting: Setting<'a>,
    attempt: &'a dyn Fn(Result<()>) -> bool,
}

impl Responder<'_> {
    fn respond(&self) -> Result<Answer> {
        let (cx, private) = (self.cx, !self.hooked.in_group);
        let (mut answer, mut recall) = (Answer::default(), Recall::new(cx, self.session));
        // Only Claude Code takes context before a call; the others get hints and warnings with its result.
        let advises_before = self.hooked.host == Host::ClaudeCode;
        match &self.hooked.moment {
            Moment::Start { .. } => answer.notice = self.start(&mut recall)?,
            Moment::Prompt { text, opens } => {
                (self.attempt)(mirror::refresh_entries(cx).map(drop));
                self.unheard_failure(&mut recall)?;
                if let Some(words) = What::own_words(text) {
                    recall.for_prompt(&words, private)?;
                }
                if *opens
                    && self.session.is_none_or(|session| {
                        crate::observe::showings::claim(cx.db, session, "start", None, None).unwrap_or(false)
                    })
                {
                    answer.notice = self.start(&mut recall)?;
                }
            }
            Moment::BeforeCall(tool) => {
                let rules = self.rules_for(tool)?;
                match rules.iter().find(|(_, rule)| rule.action == Action::Block) {
                    Some((id, rule)) => {
                        let reason = format!(
                            "{}Blocked by a rule that the owner approved ({id}): {}{}",
                            MARK.0,
                            recall::inline(&rule.message, 1_000),
                            MARK.1
                        );
                        answer.objection = Some(Objection::Block(reason));
                    }
                    None if advises_before => advise(&mut recall, &rules),
                    None => {}
                }
            }
            Moment::AfterCall { tool, finish, heard } if ToolKind::of(&tool.name) != ToolKind::Ours => {
                let mut unnoted = Recall::new(cx, None);
                let recall = if *heard { &mut recall } else { &mut unnoted };
                if !finish.patterns.is_empty() {
                    (self.attempt)(mirror::refresh_entries(cx).map(drop));
                    recall.for_failure(&finish.patterns, self.latest_failure()?.map(|call| call.key), private)?;
                }
                if !advises_before {
                    advise(recall, &self.rules_for(tool)?);
                }
                answer.context = unnoted.finish();
            }
            Moment::Other(What::Closed) => drop((self.attempt)(settle::write_session_records(cx))),
            Moment::AfterCall { .. } | Moment::Other(_) => {}
        }
        answer.context = answer.context.or(recall.finish());
        Ok(answer)
    }

    fn start(&self, recall: &mut Recall) -> Result<Option<String>> {
        (self.attempt)(mirror::refresh(self.cx).map(drop));
        (self.attempt)(solidify::watch(self.cx, Door::Hook));
        recall.for_start(self.setting, !self.hooked.in_group)?;
        if self.hooked.in_group {
            return Ok(None);
        }
        let mut notice = None;
        (self.attempt)(days_notice(self.cx).map(|line| notice = line));
        Ok(notice)
    }

    fn rules_for(&self, tool: &Tool) -> Result<Vec<(String, Rule)>> {
        let mut rules = rule_sets::active(self.cx)?;
        rules.retain(|(_, rule)| {
            rule.covers_tool(&tool.name)
                && rule
                    .matcher()
                    .is_ok_and(|matcher| matcher.matches(self.setting, &tool.name, |field| tool.field(field)))
        });
        Ok(rules)
    }

    fn latest_failure(&self) -> Result<Option<ToolCall>> {
        let Some(session) = self.session else { return Ok(None) };
        Ok(ToolCall::select(
            self.cx.db,
            "session = ? AND pattern IS NOT NULL ORDER BY at DESC, key DESC LIMIT 1",
            [session.key],
        )?
        .pop())
    }

    /// A Hermes shell hook cannot answer a failed call, so its lesson comes with the next prompt.
    fn unheard_failure(&self, recall: &mut Recall) -> Result<()> {
        match self.latest_failure()?.filter(|call| self.hooked.host == Host::Hermes && call.fix.is_none()) {
            Some(call) => recall.for_failure(call.pattern.as_slice(), Some(call.key), !self.hooked.in_group),
            None => Ok(()),
        }
    }
}

/// A hint is given once a session, a warning every time.
fn advise(recall: &mut Recall, rules: &[(String, Rule)]) {
    for (id, rule) in rules {
        let message = recall::inline(&rule.message, 600);
        match rule.action {
            Action::Hint => recall.say_once(id, &format!("The owner approved this hint ({id}): {message}")),
            Action::Warn => recall.say(&format!("The owner approved this warning ({id}): {message}")),
            Action::Block => {}
        }
    }
}

/// For an owner with no chat: one line in the day's first session.
fn days_notice(cx: Cx) -> Result<Option<String>> {
    let key = format!("notice.{}", cx.ws.id);
    let last: Option<crate::clock::Instant> = cx.db.setting(&key)?.and_then(|time| time.parse().ok());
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
