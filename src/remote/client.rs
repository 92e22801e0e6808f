//! A hook's side: it asks the server, and answers by itself when that takes too long.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use evolve_base::text;
use evolve_hosts::hook::{Answer, Hooked, Moment, Objection};
use evolve_store::Store;

use super::Link;
use super::shelf::{Shelf, Waiting};
use super::wire::{self, HOOK_PATH, Reply, Request};
use crate::app::hooked;
use crate::change::rule::Setting;

pub const HOOK_PATIENCE: Duration = Duration::from_millis(1_500);
/// An agent makes many calls, and must not wait that long at each.
const PATIENCE_WHILE_SLOW: Duration = Duration::from_millis(300);
const PATIENCE_WITH_NO_AGENT: Duration = Duration::from_secs(15);

/// Sends the oldest of the `waiting` events along.
fn exchange(link: &Link, shelf: &Shelf, waiting: &[PathBuf], request: Request, patience: Duration) -> Result<Reply> {
    let (late, covered) = shelf.load(waiting);
    let reply = link.post(HOOK_PATH, &Request { late, rules: wire::stamp_of(&shelf.rules())?, ..request }, patience)?;
    // Another hook may have sent them too.
    waiting[..covered].iter().for_each(|path| _ = std::fs::remove_file(path));
    shelf.keep(&reply).map(|()| reply)
}

/// `report` takes each fault that does not prevent an answer.
pub fn answer(link: &Link, hooked: &Hooked, report: &dyn Fn(anyhow::Error)) -> Result<Answer> {
    let call = if let Moment::BeforeCall(tool) = &hooked.moment { Some(tool) } else { None };
    if hooked.off_the_record && call.is_none() {
        return Ok(Answer::default());
    }
    let (shelf, at) = (Shelf::of(link), link.store.clock.now());
    let opens = match hooked.moment {
        Moment::Start { .. } => true,
        Moment::Prompt { opens, heard, .. } => {
            heard
                && (!hooked.can.keep_prompt_text
                    || (opens && shelf.begin(&hooked.session).map_err(report).unwrap_or(true)))
        }
        _ => false,
    };
    let event = Waiting {
        id: text::random_hex(16),
        at,
        workspace: shelf.workspace(),
        event: link.masked(serde_json::to_value(hooked.for_a_server())?),
    };
    // Of a conversation that is not recorded nothing leaves, and its call is held to the rules here.
    let request = Request {
        now: (!hooked.off_the_record).then(|| event.delivery(at)),
        wants_a_briefing: opens,
        ..Request::default()
    };
    let (was_slow, waiting) = (shelf.is_slow(), shelf.waiting());
    let patience = if was_slow { PATIENCE_WHILE_SLOW } else { HOOK_PATIENCE };
    let (mut answer, applying) = match exchange(link, &shelf, &waiting, request, patience) {
        Ok(reply) => (reply.answer, Some(reply.applying).filter(|_| !hooked.off_the_record)),
        Err(error) => {
            if !was_slow && error.downcast_ref().is_some_and(reqwest::Error::is_timeout) {
                shelf.note_slowness().unwrap_or_else(report);
            }
            if !hooked.whats().is_empty() {
                shelf.put(&event, waiting.len()).unwrap_or_else(report);
            }
            let is_for_the_owner =
                matches!(hooked.moment, Moment::Start { .. }) && !hooked.in_group && !hooked.in_a_subagent;
            let notice = is_for_the_owner.then(|| {
                format!("evolve: {error}. It goes on with the last briefing and rules, and sends its events later.")
            });
            // Once for an outage is enough.
            waiting.is_empty().then(|| report(error));
            (
                Answer { context: shelf.briefing().filter(|_| opens && !hooked.in_group), notice, ..Answer::default() },
                None,
            )
        }
    };
    // The server has seen only a masked excerpt of the call, so what stops or changes it is decided here.
    let rules = || {
        let (mut rules, setting) =
            (shelf.rules(), Setting { host: Some(hooked.host), model: hooked.model.as_deref(), category: None });
        rules.retain(|(id, rule)| applying.as_ref().map_or_else(|| rule.applies_in(setting), |ids| ids.contains(id)));
        rules
    };
    if let (Moment::AfterCall { tool, .. }, None, false) = (&hooked.moment, &applying, hooked.can.advise_before_a_call)
    {
        answer.context = hooked::by_rules_alone(hooked, tool, &rules())?.context;
    }
    if let Some(call) = call {
        let mut own = hooked::by_rules_alone(hooked, call, &rules())?;
        own.context = own.context.filter(|_| hooked.can.advise_before_a_call);
        if matches!(own.objection, Some(Objection::Block(_))) || applying.is_none() {
            answer = own;
        } else {
            answer.rewritten = own.rewritten.filter(|_| answer.objection.is_none());
        }
    }
    Ok(answer)
}

/// Takes the way of a hook, and returns the name of the server's workspace. It keeps nothing.
pub fn greet(link: &Link) -> Result<String> {
    link.post(HOOK_PATH, &Request::default(), PATIENCE_WITH_NO_AGENT).map(|reply: Reply| reply.workspace)
}

/// So that even the first session has a briefing and rules if the server is down by then.
pub fn stock_up(link: &Link) -> Result<()> {
    let request = Request { wants_a_briefing: true, ..Request::default() };
    exchange(link, &Shelf::of(link), &[], request, PATIENCE_WITH_NO_AGENT).map(drop)
}

/// Returns how many events that was.
pub fn send_what_waits(store: &Store) -> Result<usize> {
    let mut sent = 0;
    for link in &Link::all(store) {
        let shelf = Shelf::of(link);
        let mut waiting = shelf.waiting();
        while !waiting.is_empty() {
            exchange(link, &shelf, &waiting, Request::default(), PATIENCE_WITH_NO_AGENT)?;
            let before = waiting.len();
            waiting.retain(|path| path.exists());
            anyhow::ensure!(waiting.len() < before, "cannot remove {}", waiting[0].display());
            sent += before - waiting.len();
        }
    }
    Ok(sent)
}
