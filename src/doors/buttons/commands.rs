//! Typed commands. Telegram keeps a message for a day, but a press only for minutes.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use evolve_base::text;
use evolve_store::config::Chat;
use evolve_store::ledger::{self, Door};
use evolve_store::memory::language;
use evolve_store::workspace::{Naming, Workspace};

use super::in_background;
use crate::app::find::{self, Scope};
use crate::app::known::Subject;
use crate::app::orders::{self, Order};
use crate::app::{App, Caller, Operation, briefing, cards, daily_review, naming, steer, update};
use crate::change::{Proposal, decide};
use crate::chat::card::Action;
use crate::chat::{Report, outbox};
use crate::review::impact;
use crate::safety;

const HELP: &str = "evolve\n/approve ID\n/reject ID [reason]\n/rollback ID [reason]\n/keep ID\n/status\n/search WORDS\n/review [date]\n/briefing\n/impact\n/show ID\n/edit ID SUMMARY\n/fix ID WHAT-TO-DO\n/mute ID\n/unmute ID\n/forget ID\n/pause\n/resume";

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
        ("edit" | "fix" | "mute" | "unmute" | "forget", _) => ledger::as_user(Door::Telegram, user, || {
            about(app, &chat, name, argument, |op, id, words| steer(op, name, id, words))
        })
        .and_then(|said| outbox::say(&app.store, &chat, &said)),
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

/// Runs an operation on what the argument's first word names. It also gets the words after that.
fn about<T>(
    app: &App,
    chat: &Chat,
    name: &str,
    argument: &str,
    operation: impl FnOnce(Operation, &str, &str) -> Result<T>,
) -> Result<T> {
    let (id, words) = argument.split_once(char::is_whitespace).unwrap_or((argument, ""));
    ensure!(!id.is_empty(), "give a lesson's id, as in /{name} ERR-20260325-001; /briefing lists them");
    let own = workspaces(app, chat)?;
    within(app, &own[0], |op| {
        naming::at_its_place(op, &naming::qualified(op.cx, &own, id)?, |op, id| operation(op, id, words.trim()))
    })
}

fn steer(op: Operation, name: &str, id: &str, words: &str) -> Result<String> {
    let (lang, naming) = (language(op.cx)?, Naming::of(op.cx)?);
    let (id, said) = match name {
        "mute" => (
            steer::mute(op, id, true)?.id,
            lang.pick("is muted. /unmute takes that back.", "已静音。可用 /unmute 恢复。"),
        ),
        "unmute" => (steer::mute(op, id, false)?.id, lang.pick("is no longer muted.", "已取消静音。")),
        "forget" => (steer::forget(op, id)?.id, lang.pick("is forgotten.", "已遗忘。")),
        _ => {
            ensure!(!words.is_empty(), "give the new words after the id");
            let (summary, suggested_action) =
                if name == "edit" { (Some(words.to_owned()), None) } else { (None, Some(words.to_owned())) };
            let args = update::Args { id: id.to_owned(), summary, suggested_action, ..Default::default() };
            (update::update(op, args)?.item.reference, lang.pick("has your words now.", "已改为你的措辞。"))
        }
    };
    Ok(format!("{} {said}", naming.id(&id)))
}

fn switch(app: &App, chat: &Chat, pause: bool) -> Result<()> {
    let state = within(app, &workspaces(app, chat)?[0], |Operation { cx, door, .. }| {
        if pause {
            safety::pause(cx, door)?
        } else {
            decide::resume(cx, door)?
        };
        Ok(safety::status(cx.store, cx.db)?.describe(language(cx)?))
    })?;
    outbox::say(&app.store, chat, &state)
}

fn answer(app: &App, chat: &Chat, name: &str, argument: &str) -> Result<Vec<Report>> {
    let each = |report: &dyn Fn(Operation) -> Result<Report>| {
        workspaces(app, chat)?.iter().map(|ws| within(app, ws, report)).collect::<Result<Vec<_>>>()
    };
    match name {
        "status" => {
            let state = within(app, &workspaces(app, chat)?[0], |Operation { cx, .. }| {
                let lang = language(cx)?;
                let stopped: Vec<String> = safety::stoppages(cx, lang)?.iter().map(ToString::to_string).collect();
                Ok(text::non_empty(&stopped.join("\n")).unwrap_or(safety::status(cx.store, cx.db)?.describe(lang)))
            })?;
            Ok([vec![Report::titled(&state)], each(&status)?].concat())
        }
        "review" => each(&|op| {
            let args = daily_review::Args { date: text::non_empty(argument), ..Default::default() };
            daily_review::review(op, args).map(|review| Report::titled(&review.text))
        }),
        "briefing" => each(&|op| {
            let most = if argument.is_empty() { 3 } else { usize::MAX };
            Ok(briefing::briefing(op, briefing::Args::default())?.report(most, "/briefing full"))
        }),
        "impact" => each(&|op| Ok(impact::of(op.cx, None)?.report())),
        "show" => about(app, chat, name, argument, |Operation { cx, .. }, id, _| {
            let subject = Subject::named(cx, "ID", id)?;
            let id = Naming::of(cx)?.id(&subject.id());
            Ok(vec![Report::titled(&format!("{id}\n{}", subject.open(cx)?.describe(cx, 5)))])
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

/// The workspaces that report to this topic, or else to its group, or else all. Never none.
fn workspaces(app: &App, chat: &Chat) -> Result<Vec<Workspace>> {
    let all = Workspace::active(&app.store)?;
    let with =
        |fits: &dyn Fn(&Chat) -> bool| Vec::from_iter(all.iter().filter(|ws| ws.chats.iter().any(fits)).cloned());
    let nearest = [
        with(&|own| own == chat),
        with(&|own| own.channel == chat.channel && own.group() == chat.group()),
        all.clone(),
    ];
    nearest.into_iter().find(|found| !found.is_empty()).context("no workspace is registered yet")
}

fn within<T>(app: &App, ws: &Workspace, operation: impl FnOnce(Operation) -> Result<T>) -> Result<T> {
    app.call(Caller::local(ws.id, Door::Telegram), operation)
}
