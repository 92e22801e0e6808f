//! Holds an agent to the commands that rules require, and never in a loop.

use anyhow::Result;
use evolve_base::text;
use evolve_hosts::UserMessage;
use evolve_hosts::hook::{Answer, Objection, Tool};

use super::{Responder, notices};
use crate::app::recall::{Recall, inline};
use crate::change::requirement::Watch;
use crate::change::rule::{Moment, Requirement, Rule};
use crate::change::rule_sets;
use crate::observe::{ToolCall, holds};

/// How often a rule stops calls in one turn. The next one goes through, and the owner is told.
const MOST_STOPS: u32 = 3;
/// Stands for all the rules on the end of a turn, which send the agent back together.
const FINISH: &str = " finish";

fn required(rule: &Rule) -> String {
    rule.requirement.as_ref().map(|Requirement { requires, .. }| inline(requires, 300)).unwrap_or_default()
}

impl Responder<'_> {
    /// Stops the call if one of the `rules` that match it lacks its command.
    pub(super) fn require(&self, call: &Tool, rules: &[(String, Rule)], answer: &mut Answer) -> Result<()> {
        let mut rules = rules.iter().filter(|(_, rule)| rule.moment() == Some(Moment::Call)).peekable();
        let Some(session) = self.session.filter(|_| rules.peek().is_some()) else { return Ok(()) };
        let (db, mut reasons) = (self.cx.db, Vec::new());
        let calls = ToolCall::latest_of_session(db, session.key)?;
        for (id, rule) in rules {
            let matcher = rule.matcher()?;
            let Some(mut watch) = Watch::new(&matcher, session) else { continue };
            calls.iter().for_each(|earlier| watch.follow(earlier));
            if watch.allows(&call.name, &call.input) {
                (self.attempt)(holds::release(db, session.key, Some(id)));
                continue;
            }
            let (command, message) = (required(rule), inline(&rule.message, 600));
            // A stop that cannot be counted could be repeated for ever.
            if holds::count(db, session.key, id).is_ok_and(|times| times <= MOST_STOPS) {
                let since = if rule.requirement.iter().any(|it| it.outlasts_edits) {
                    "in this session"
                } else {
                    "since the last edit"
                };
                reasons.push(format!(
                    "Stopped by a rule that the owner approved ({id}): `{command}` has not worked {since}. {message}"
                ));
                continue;
            }
            let notice = format!("evolve: {id} let a call through, though `{command}` has not worked.");
            match self.context.filter(|_| !self.hooked.can.show_a_notice) {
                Some(context) => {
                    _ = (self.attempt)(context.owe(
                        db,
                        call.call_id.as_deref(),
                        &format!("The owner has not yet been told: {notice}"),
                    ))
                }
                None => answer.add_notice(Some(notice)),
            }
        }
        answer.objection = text::non_empty(&reasons.join(" ")).map(|reason| Objection::block(&reason));
        Ok(())
    }

    pub(super) fn at_the_start_of_a_turn(&self, recall: &mut Recall, message: &UserMessage) {
        let is_a_new_turn = !matches!(message, UserMessage::SentBack) && self.hooked.agent.is_none();
        let Some(context) = self.context.filter(|_| is_a_new_turn) else { return };
        (self.attempt)(holds::release(self.cx.db, context.session, None));
        (self.attempt)(
            context.take_owed(self.cx.db, Some(FINISH)).map(|owed| owed.iter().for_each(|line| recall.say(line))),
        );
    }

    /// Sends the agent back, once. A host that cannot has the agent told with the next prompt.
    pub(super) fn at_the_end_of_a_turn(&self) -> Result<Answer> {
        let (cx, mut answer) = (self.cx, Answer::default());
        let Some((session, context)) = self.session.zip(self.context) else { return Ok(answer) };
        let rules = rule_sets::matching(cx, |rule| rule.moment() == Some(Moment::Finish))?;
        let mut calls = if rules.is_empty() { Vec::new() } else { ToolCall::latest_of_session(cx.db, session.key)? };
        if let Some(last) = calls.iter().map(|call| call.key).max() {
            let looked_at = holds::look_until(cx.db, session.key, FINISH, last)?;
            calls.retain(|call| call.key > looked_at);
        }
        let mut reasons = Vec::new();
        for (id, rule) in &rules {
            let matcher = rule.matcher()?;
            let Some(mut watch) = Watch::new(&matcher, session) else { continue };
            calls.iter().for_each(|call| watch.follow(call));
            let (command, message) = (required(rule), inline(&rule.message, 600));
            reasons.extend((!watch.is_met()).then(|| {
                format!("A rule that the owner approved ({id}) requires `{command}` after the latest work, and it has not worked since. {message}")
            }));
        }
        match text::non_empty(&reasons.join(" ")) {
            Some(reason) if holds::count(cx.db, session.key, FINISH)? == 1 => match self.hooked.can.send_back {
                true => answer.objection = Some(Objection::send_back(&reason)),
                false => context.owe(cx.db, Some(FINISH), &reason)?,
            },
            _ if self.hooked.can.show_a_notice => answer.add_notice(notices::new_instructions(cx, true)?),
            _ => {}
        }
        Ok(answer)
    }
}
