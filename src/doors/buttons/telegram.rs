//! The keeper's long poll for Telegram's presses and messages.

use std::sync::Arc;
use std::thread::sleep;
use std::time::Duration;

use anyhow::{Context, Result};
use chrono::TimeDelta;
use evolve_base::text::pattern;
use evolve_store::config::Chat;
use evolve_store::home::Lock;
use evolve_store::ledger::Door;
use rusqlite::ErrorCode;
use serde_json::{Value, json};

use super::press::{self, Source};
use super::{commands, in_background};
use crate::app::{App, orders};
use crate::chat::Refusal;
use crate::chat::polling::{CONFLICT, POLLING, bot_to_poll, keep, recall};
use crate::chat::telegram::Bot;

/// Less than the client's time limit.
const LONG_POLL_S: u32 = 25;
/// Between looks at the configuration while approvals are off.
const IDLE: Duration = Duration::from_secs(5);
const FIRST_BACK_OFF: Duration = Duration::from_secs(2);
const LONGEST_BACK_OFF: Duration = Duration::from_secs(300);
/// After an idle week Telegram starts its ids anywhere, and an old offset would swallow the lower ones.
const OFFSET_LIFE: TimeDelta = TimeDelta::days(3);

/// Never returns. It also takes up the orders that a process left when it died.
pub fn poll(app: &Arc<App>) {
    let (mut reported, mut back_off, mut last_failure) = (String::new(), FIRST_BACK_OFF, std::time::Instant::now());
    let mut polling = None;
    loop {
        let error = match poll_once(app, &mut polling) {
            Ok(pause) => {
                sleep(pause);
                continue;
            }
            Err(error) => error,
        };
        // Two readers take turns at winning, so one good poll does not show that the other has gone.
        if last_failure.elapsed() > 2 * LONGEST_BACK_OFF {
            (reported, back_off) = (String::new(), FIRST_BACK_OFF);
        }
        last_failure = std::time::Instant::now();
        if reported != format!("{error:#}") {
            reported = format!("{error:#}");
            tracing::warn!("not polling Telegram: {reported}");
        }
        match error.downcast_ref() {
            Some(Refusal::Wait(seconds)) => sleep(Duration::from_secs((*seconds).max(1).into())),
            Some(refusal) => {
                sleep(back_off);
                // A press lasts 150 seconds, so the poll must be back well within that once the network is.
                let longest = if matches!(refusal, Refusal::Shared(_)) { LONGEST_BACK_OFF } else { 6 * IDLE };
                back_off = (2 * back_off).min(longest);
            }
            None => sleep(IDLE),
        }
    }
}

/// Returns how long to pause.
fn poll_once(app: &Arc<App>, polling: &mut Option<Lock>) -> Result<Duration> {
    let (store, db) = (&app.store, app.store.connect()?);
    if orders::any(&db)? {
        in_background(app, orders::work_off);
    }
    let held = polling.take();
    let Some(bot) = bot_to_poll(&store.config())? else { return Ok(IDLE) };
    *polling = Some(held.map_or_else(|| store.home.lock(POLLING), Ok)?);
    let key = format!("telegram.offset.{}", bot.id());
    let offset = recall::<i64>(&db, &key)?.filter(|offset| store.clock.now() - offset.at < OFFSET_LIFE);
    let request = json!({
        "offset": offset.map_or(0, |offset| offset.value),
        "timeout": LONG_POLL_S,
        "allowed_updates": ["message", "callback_query"],
    });
    let updates = bot.call("getUpdates", &request);
    if let Err(Refusal::Shared(description)) = &updates {
        keep(&db, CONFLICT, store.clock.now(), description)?;
    }
    let updates: Vec<Value> = serde_json::from_value(updates?).context("Telegram's answer was no list of updates")?;
    for update in &updates {
        let id = update["update_id"].as_i64().context("an update had no id")?;
        match handle(app, &bot, update) {
            // The offset stays, so Telegram gives the update again.
            Err(error) if will_pass(&error) => return Err(error),
            // One update that cannot be handled must not hold up the rest for ever.
            Err(error) => tracing::warn!("a Telegram update was not handled: {error:#}"),
            Ok(()) => {}
        }
        keep(&db, &key, store.clock.now(), id + 1)?;
    }
    Ok(if updates.is_empty() { Duration::from_millis(200) } else { Duration::ZERO })
}

fn will_pass(error: &anyhow::Error) -> bool {
    matches!(error.downcast_ref::<Refusal>(), Some(Refusal::Wait(_) | Refusal::Unavailable(_)))
        || error.downcast_ref().and_then(rusqlite::Error::sqlite_error_code) == Some(ErrorCode::DatabaseBusy)
}

fn handle(app: &Arc<App>, bot: &Bot, update: &Value) -> Result<()> {
    let source = |from: &Value, message: &Value| Source {
        door: Door::Telegram,
        user: from["id"].to_string(),
        message_id: message["message_id"].to_string(),
    };
    if let Some(query) = update.get("callback_query") {
        let data = query["data"].as_str().unwrap_or_default();
        let answer = press::press(&app.store, &source(&query["from"], &query["message"]), data, None)?;
        let answered = bot.call("answerCallbackQuery", &json!({"callback_query_id": query["id"], "text": answer.text}));
        if answer.taken {
            in_background(app, orders::work_off);
        }
        // Not an error, since the press must not be taken again.
        answered.err().iter().for_each(|refusal| tracing::warn!("a press was not answered: {refusal}"));
        return Ok(());
    }
    let message = &update["message"];
    let (source, chat) = (source(&message["from"], &message["reply_to_message"]), message["chat"]["id"].to_string());
    // A forwarded message is somebody else's words.
    let is_owners =
        press::is_allowed(&app.store.config(), source.door, &source.user) && message.get("forward_origin").is_none();
    let Some(words) = message["text"].as_str().filter(|_| is_owners) else { return Ok(()) };
    // In a topic, a plain message counts as a reply to the one that opened it.
    let is_reply = message.get("reply_to_message").is_some_and(|earlier| earlier.get("forum_topic_created").is_none());
    let topic = message["message_thread_id"].as_u64().filter(|_| message["is_topic_message"] == true);
    let command = pattern!(r"(?s)^/([A-Za-z]+)(?:@([A-Za-z0-9_]+))?(?:\s+(.*))?$").captures(words.trim());
    // A skill's new text can start with a command of the agent's, such as /compact.
    if let Some(command) = command.filter(|command| !is_reply || commands::is_known(&command[1].to_lowercase())) {
        if let Some(addressee) = command.get(2)
            && !bot.call("getMe", &json!({}))?["username"]
                .as_str()
                .is_some_and(|name| name.eq_ignore_ascii_case(addressee.as_str()))
        {
            return Ok(());
        }
        let typed = as_typed(words, &message["entities"]);
        let argument = typed.trim().split_once(char::is_whitespace).map_or("", |(_, argument)| argument.trim_start());
        return commands::run(
            app,
            Chat::in_telegram(&chat, topic.and_then(|topic| topic.try_into().ok())),
            &source.user,
            &command[1].to_lowercase(),
            argument,
        );
    }
    if is_reply && press::reply(&app.store, &source, &chat, &as_typed(words, &message["entities"]))? {
        in_background(app, orders::work_off);
    }
    Ok(())
}

/// Telegram's apps turn typed marks into formatting, but a skill is Markdown and needs them.
fn as_typed(text: &str, entities: &Value) -> String {
    let mut marks = Vec::new();
    for entity in entities.as_array().into_iter().flatten() {
        let [start, length] = ["offset", "length"].map(|field| entity[field].as_u64().unwrap_or_default() as usize);
        let language = entity["language"].as_str().unwrap_or_default();
        let around = |mark: &str| (mark.to_owned(), mark.to_owned());
        let (opening, closing) = match entity["type"].as_str() {
            Some("code") => around("`"),
            Some("bold") => around("**"),
            Some("italic") => around("__"),
            Some("strikethrough") => around("~~"),
            Some("spoiler") => around("||"),
            // A text that was copied from our question is one such block, which nobody typed.
            Some("pre") if length < text.encode_utf16().count() || !language.is_empty() => {
                (format!("```{language}\n"), "\n```".to_owned())
            }
            _ => continue,
        };
        marks.insert(0, (start + length, closing));
        marks.push((start, opening));
    }
    let (mut typed, mut at) = (String::new(), 0);
    for c in text.chars().map(Some).chain([None]) {
        typed.extend(marks.iter().filter(|(place, _)| *place == at).map(|(_, mark)| mark.as_str()));
        typed.extend(c);
        at += c.map_or(0, char::len_utf16);
    }
    typed
}
