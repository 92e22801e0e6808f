//! Typed commands. Telegram keeps a message for a day, but a press only for minutes.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use evolve_base::text;
use evolve_store::config::Chat;
use evolve_store::ledger::{self, Door};
use evolve_store::memory::language;
use evolve_store::workspace::Workspace;

use super::in_background;
use crate::app::find::{self, Scope};
use crate::app::orders::{self, Order};
use crate::app::{App, Caller, Operation, cards, daily_review};
use crate::change::Proposal;
use crate::change::skill::Reach;
use crate::chat::card::Action;
use crate::chat::{Report, outbox};
use crate::safety;

const HELP: &str = "evolve\n/approve ID\n/reject ID [reason]\n/rollback ID [reason]\n/keep ID\n/status\n/search WORDS\n/review [date]\n/pause\n/resume";

pub fn is_known(name: &str) -> bool {
    name == "help" || HELP.split_whitespace().any(|word| word.strip_prefix('/') == Some(name))
}

/// What changes something is stored here, so that it keeps its order. Questions are answered in the background.
pub fn run(app: &Arc<App>, chat: Chat, user: &str, name: &str, argument: &str) -> Result<()> {
    let done = match (name, Action::parse(name)) {
        (_, Some(action @ (Action::Approve | Action::Reject | Action::Rollback | Action::Keep))) => {
            order(app, &chat, user, action, argument)
        }
        ("pause" | "resume", _) => ledger::as_user(Door::Telegram, user, || switch(app, &chat, name == "pause")),
        _ => {
            let (name, argument) = (name.to_owned(), argument.to_owned());
            in_background(app, move |app| {
                match answer(app, &chat, &name, &argument) {
                    Ok(reports) => outbox::send(&app.store, &chat, &reports)?,
                    Err(error) => outbox::say(&app.store, &chat, &format!("/{name}\n{error:#}"))?,
                }
                outbox::flush(&app.store).map(drop)
            });
            return Ok(());
        }
    };
    done.or_else(|error| outbox::say(&app.store, &chat, &format!("/{name}\n{error:#}")))?;
    in_background(app, orders::work_off);
    Ok(())
}

fn order(app: &App, chat: &Chat, user: &str, action: Action, argument: &str) -> Result<()> {
    let (id, words) = argument.split_once(char::is_whitespace).unwrap_or((argument, ""));
    ensure!(!id.is_empty(), "give a proposal's id, as in /{action} P-1; /status lists them");
    let db = app.store.connect()?;
    let (proposal, words) = (Proposal::by_id(&db, id)?.number, text::non_empty(words.trim()));
    Order { proposal, action, words, door: Door::Telegram, user: user.to_owned(), chat: chat.clone(), typed: true }
        .store(&db)
}

fn switch(app: &App, chat: &Chat, pause: bool) -> Result<()> {
    let state = within(app, &workspaces(app, chat)?[0], |Operation { cx, door, .. }| {
        if pause {
            safety::pause(cx, door)?
        } else {
            safety::resume(cx, door)?
        };
        safety::status(cx.store, cx.db)
    })?;
    outbox::say(&app.store, chat, &format!("evolve is {state}"))
}

fn answer(app: &App, chat: &Chat, name: &str, argument: &str) -> Result<Vec<Report>> {
    let each = |report: &dyn Fn(Operation) -> Result<Report>| {
        workspaces(app, chat)?.iter().map(|ws| within(app, ws, report)).collect::<Result<Vec<_>>>()
    };
    match name {
        "status" => {
            let safety = safety::status(&app.store, &*app.store.connect()?)?;
            Ok([vec![Report::titled(&format!("evolve is {safety}"))], each(&status)?].concat())
        }
        "review" => each(&|op| {
            let args = daily_review::Args { date: text::non_empty(argument), ..Default::default() };
            daily_review::review(op, args).map(|review| Report::titled(&review.text))
        }),
        "search" => within(app, &workspaces(app, chat)?[0], |op| search(op, argument)).map(|found| vec![found]),
        _ => Ok(vec![Report::titled(HELP)]),
    }
}

fn status(Operation { cx, .. }: Operation) -> Result<Report> {
    let lang = language(cx)?;
    let open = Proposal::all(cx)?.into_iter().filter(|proposal| proposal.status.is_open());
    let line = |proposal: Proposal| {
        format!("{} {}\n{}", proposal.id(), proposal.draft.case.title, cards::outcome(lang, &proposal))
    };
    Ok(listing(&cx.ws.name, open.map(line).collect(), lang.pick("No open proposals.", "没有未结的提案。")))
}

fn search(op: Operation, query: &str) -> Result<Report> {
    let found =
        find::search(op, find::Args { query: query.to_owned(), scope: Some(Scope::All), ..Default::default() })?;
    let line = |hit: &find::Hit| {
        let action = hit.suggested_action.as_ref().map(|action| format!("\n→ {}", text::brief(action, 300)));
        format!("{} {}{}", hit.reference, text::brief(&hit.summary, 300), action.unwrap_or_default())
    };
    let nothing = language(op.cx)?.pick("Nothing found.", "没有找到。");
    Ok(listing(&text::brief(query, 100), found.results.iter().map(line).collect(), nothing))
}

fn listing(title: &str, lines: Vec<String>, if_none: &str) -> Report {
    Report::titled(&format!("{title}\n{}", text::non_empty(&lines.join("\n")).as_deref().unwrap_or(if_none)))
}

/// The workspaces that report to this chat, or else all. Never none.
fn workspaces(app: &App, chat: &Chat) -> Result<Vec<Workspace>> {
    let (own, others): (Vec<_>, Vec<_>) =
        Workspace::active(&app.store)?.into_iter().partition(|ws| ws.chats.contains(chat));
    [own, others].into_iter().find(|found| !found.is_empty()).context("no workspace is registered yet")
}

fn within<T>(app: &App, ws: &Workspace, operation: impl FnOnce(Operation) -> Result<T>) -> Result<T> {
    app.call(Caller { workspace: ws.id, door: Door::Telegram, reach: Reach::Everywhere }, operation)
}
