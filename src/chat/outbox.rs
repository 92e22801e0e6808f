//! Messages are stored first and sent later, part by part, at least once and in order for each chat.

use std::collections::BTreeSet;
use std::thread::sleep;
use std::time::Duration;

use anyhow::Result;
use chrono::TimeDelta;
use rusqlite::Connection;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::json;

use super::card::{Card, Face, Purpose, Subject};
use super::{Refusal, Report, feishu, telegram};
use crate::choice::choice;
use crate::clock::Instant;
use crate::config::{Channel, Chat, Config};
use crate::env::{Cx, Env};
use crate::store::{Json, Sql};
use crate::text;

/// Telegram takes about one message a second for a chat, and a Feishu webhook 100 a minute.
const PACE: Duration = Duration::from_millis(1_050);
/// A `retry_after` up to this long is waited out on the spot.
const SHORT_WAIT_S: u32 = 5;
/// A message that is rejected this often is given up, so that it does not block the chat.
const REJECTIONS: u32 = 8;
const LOCK: &str = "outbox";

choice!(DeliveryStatus { NotRequested = "not_requested", NotConfigured = "not_configured", Queued = "queued", Sent = "sent", Failed = "failed" });

choice! {
    /// A `Card` part has no body: it sends or edits its card as that is by then.
    Kind { Text = "text", File = "file", Question = "question", Card = "card" }
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Delivery {
    pub status: DeliveryStatus,
    /// In Telegram.
    pub message_ids: Vec<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

impl Delivery {
    pub fn without_message(status: DeliveryStatus, error: Option<&str>) -> Self {
        Self { status, message_ids: Vec::new(), error: error.map(str::to_owned) }
    }
}

/// Stores the reports as one message to each chat, in as many parts as it needs. Returns the parts' numbers.
pub fn enqueue(db: &Connection, now: Instant, chats: &[Chat], reports: &[Report]) -> Result<Vec<i64>> {
    let bodies = |chat: &Chat| match chat.channel {
        Channel::Telegram => telegram::messages(reports),
        Channel::Feishu | Channel::FeishuWebhook => feishu::messages(reports),
    };
    let parts = chats.iter().flat_map(|chat| bodies(chat).into_iter().map(move |body| (chat, body)));
    db.atomically(|| parts.map(|(chat, body)| store(db, now, chat, Kind::Text, None, &body)).collect())
}

/// Posts a card in each of the workspace's chats. What does not fit on it goes ahead of it.
pub fn post_card(cx: Cx, purpose: Purpose, subject: &Subject, face: Face) -> Result<()> {
    let (face, attachment) = face.fitted();
    cx.db.atomically(|| {
        for chat in &cx.ws.chats {
            let card = Some(Card::insert(cx, chat, purpose, subject, &face)?);
            let (kind, ahead) = match chat.channel {
                Channel::Telegram => (Kind::File, Vec::from_iter(attachment.clone())),
                _ => (Kind::Text, attachment.iter().flat_map(|text| feishu::verbatim(text)).collect()),
            };
            ahead.iter().try_for_each(|body| store(cx.db, cx.now(), chat, kind, card, body).map(drop))?;
            store(cx.db, cx.now(), chat, Kind::Card, card, "")?;
        }
        Ok(())
    })
}

/// Stores the changed card, and edits its message where the channel can.
pub fn edit_card(db: &Connection, now: Instant, card: &Card) -> Result<()> {
    db.atomically(|| {
        card.save(db)?;
        if card.chat.channel != Channel::FeishuWebhook {
            store(db, now, &card.chat, Kind::Card, Some(card.id), "")?;
        }
        Ok(())
    })
}

/// Asks in Telegram for a reply about the card.
pub fn ask(db: &Connection, now: Instant, card: &Card, asking: &str, current: &str) -> Result<()> {
    let question = telegram::question(card.face.language, asking, current);
    store(db, now, &card.chat, Kind::Question, Some(card.id), &question).map(drop)
}

pub fn has_asked(db: &Connection, card: &Card) -> Result<bool> {
    Ok(db.count("SELECT count(*) FROM outbox WHERE card = ? AND kind = 'question'", [card.id])? > 0)
}

/// The card that a Telegram message shows or asks about.
pub fn card_behind(env: &Env, db: &Connection, chat: &str, message_id: &str) -> Result<Option<Card>> {
    // A quick reply can arrive before the sender has recorded the message's id.
    let _recorded = env.home.lock(LOCK)?;
    let sql = "id IN (SELECT card FROM outbox WHERE channel = 'telegram' AND message_id = ?)";
    for card in Card::select(db, sql, [message_id])? {
        if address(db, &card.chat)? == chat {
            return Ok(Some(card));
        }
    }
    Ok(None)
}

fn store(db: &Connection, now: Instant, chat: &Chat, kind: Kind, card: Option<i64>, body: &str) -> Result<i64> {
    let sql = "INSERT INTO outbox (channel, chat, kind, card, body, created, due) VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?6)";
    db.run(sql, (chat.channel, &chat.id, kind, card, body, now))?;
    Ok(db.last_insert_rowid())
}

pub fn delivery(db: &Connection, parts: &[i64]) -> Result<Delivery> {
    let mut delivery = Delivery::without_message(DeliveryStatus::Sent, None);
    for part in parts {
        let sql = "SELECT status, iif(channel = 'telegram', message_id, NULL), error FROM outbox WHERE id = ?";
        match db.row(sql, [part], |row| Ok((row.get(0)?, row.get::<_, Option<i64>>(1)?, row.get(2)?)))? {
            Some((DeliveryStatus::Sent, message_id, _)) => delivery.message_ids.extend(message_id),
            Some((status, _, error)) => {
                let error = Option::or(error, Some("waiting for a process that has the Telegram token".to_owned()));
                return Ok(Delivery { status, error, ..delivery });
            }
            None => {}
        }
    }
    Ok(delivery)
}

#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct Backlog {
    pub waiting: u32,
    pub given_up: u32,
    pub last_error: Option<String>,
}

pub fn backlog(db: &Connection) -> Result<Backlog> {
    let with_status = |status: DeliveryStatus| db.count("SELECT count(*) FROM outbox WHERE status = ?", [status]);
    Ok(Backlog {
        waiting: with_status(DeliveryStatus::Queued)?,
        given_up: with_status(DeliveryStatus::Failed)?,
        last_error: db
            .value("SELECT error FROM outbox WHERE status = 'queued' AND error IS NOT NULL ORDER BY id DESC", [])?,
    })
}

/// A part of a message, without its text.
pub struct Posted {
    pub channel: String,
    pub created: Instant,
    pub status: String,
    pub attempts: u32,
    pub error: Option<String>,
}

/// The last parts, newest first.
pub fn latest(db: &Connection, most: u32) -> Result<Vec<Posted>> {
    db.rows("SELECT channel, created, status, attempts, error FROM outbox ORDER BY id DESC LIMIT ?", [most], |row| {
        Ok(Posted {
            channel: row.get(0)?,
            created: row.get(1)?,
            status: row.get(2)?,
            attempts: row.get(3)?,
            error: row.get(4)?,
        })
    })
}

struct Part {
    id: i64,
    chat: Chat,
    kind: Kind,
    card: Option<i64>,
    body: String,
    created: String,
    attempts: u32,
}

impl Part {
    /// Done on the way out, since a key in a variable is known only to some processes.
    fn mask_keys(&mut self, config: &Config) {
        self.body = match (self.kind, self.chat.channel) {
            (Kind::File, _) => config.mask_keys(&self.body),
            (_, Channel::Telegram) => telegram::without_keys(config, &self.body),
            _ => feishu::without_keys(config, &self.body),
        };
    }
}

/// Sends what is due, and returns how many parts went out. It leaves those of a channel that it has no keys for.
pub fn flush(env: &Env) -> Result<u32> {
    let (db, config) = (env.store.connect()?, env.config());
    let usable = [
        config.telegram.token().map(|_| Channel::Telegram),
        config.feishu.app_id.as_ref().map(|_| Channel::Feishu),
        config.feishu.webhook.as_ref().map(|_| Channel::FeishuWebhook),
    ];
    if next_part(&db, env.clock.now(), &usable)?.is_none() {
        return Ok(0);
    }
    let (telegram, feishu) = (telegram::Bot::configured(&config)?, feishu::Bots::new(&config, env.clock)?);
    let _only_sender = env.home.lock(LOCK)?;
    let (mut sent, mut used_chats) = (0, BTreeSet::new());
    while let Some(mut part) = next_part(&db, env.clock.now(), &usable)? {
        if !used_chats.insert(part.chat.clone()) {
            sleep(PACE);
        }
        let mut card = Card::select(&db, "id = ?", [part.card])?.pop();
        part.mask_keys(&config);
        card.iter_mut().for_each(|card| card.face.mask_keys(&config));
        let result = match telegram.as_ref().filter(|_| part.chat.channel == Channel::Telegram) {
            Some(bot) => to_telegram(bot, &address(&db, &part.chat)?, &part, card.as_ref()),
            None => to_feishu(&feishu, &part, card.as_ref()),
        };
        let card = card.filter(|_| part.kind == Kind::Card);
        match result {
            Ok(message_id) => {
                db.atomically(|| {
                    card.iter().try_for_each(|card| card.record_message(&db, &message_id))?;
                    let sql = "UPDATE outbox SET status = 'sent', message_id = ?, body = '', error = NULL WHERE id = ?";
                    db.run(sql, (&message_id, part.id))
                })?;
                sent += 1;
            }
            Err(refusal) => {
                if let Refusal::Moved(chat) = refusal {
                    db.set_setting(&moved_key(&part.chat), &chat.to_string())?;
                }
                postpone(env, &db, &part, card.as_ref(), &refusal)?;
            }
        }
    }
    Ok(sent)
}

fn to_telegram(bot: &telegram::Bot, chat: &str, part: &Part, card: Option<&Card>) -> Result<String, Refusal> {
    match (part.kind, card) {
        (Kind::Card, Some(card)) => bot.show(chat, card),
        (Kind::File, Some(card)) => bot.send_file(chat, &format!("P-{}.diff", card.subject.proposal), &part.body),
        (Kind::Question, _) => bot.send(chat, &part.body, Some(json!({"force_reply": true}))),
        _ => bot.send(chat, &part.body, None),
    }
}

fn to_feishu(bots: &feishu::Bots, part: &Part, card: Option<&Card>) -> Result<String, Refusal> {
    let card = card.filter(|_| part.kind == Kind::Card);
    let content = card.map_or_else(|| feishu::text_card(&part.body), feishu::card);
    match (part.chat.channel, card.and_then(|card| card.message_id.as_ref())) {
        (Channel::FeishuWebhook, _) => bots.send_by_webhook(&content).map(|()| String::new()),
        (_, Some(message_id)) => bots.edit(message_id, &content).map(|()| message_id.clone()),
        (_, None) => bots.send(&part.chat.id, &content, &text::key_of(&[&part.id.to_string(), &part.created])),
    }
}

fn moved_key(chat: &Chat) -> String {
    format!("telegram.moved.{}", chat.id)
}

/// The chat's id today, which changes when a group becomes a supergroup.
fn address(db: &Connection, chat: &Chat) -> Result<String> {
    Ok(db.setting(&moved_key(chat))?.unwrap_or_else(|| chat.id.clone()))
}

fn next_part(db: &Connection, now: Instant, channels: &[Option<Channel>]) -> Result<Option<Part>> {
    let sql = "SELECT * FROM outbox
               WHERE id IN (SELECT min(id) FROM outbox WHERE status = 'queued' GROUP BY channel, chat) AND due <= ?
               AND channel IN (SELECT value FROM json_each(?)) ORDER BY id";
    db.row(sql, (now, Json(channels)), |row| {
        Ok(Part {
            id: row.get("id")?,
            chat: Chat { channel: row.get("channel")?, id: row.get("chat")? },
            kind: row.get("kind")?,
            card: row.get("card")?,
            body: row.get("body")?,
            created: row.get("created")?,
            attempts: row.get("attempts")?,
        })
    })
}

fn postpone(env: &Env, db: &Connection, part: &Part, card: Option<&Card>, refusal: &Refusal) -> Result<()> {
    tracing::warn!("{refusal}");
    let early = part.attempts < 3;
    let wait_s = match *refusal {
        Refusal::Wait(seconds) => seconds.max(1),
        Refusal::Moved(_) if early => 0,
        _ => (30 << part.attempts.min(7)).min(3_600),
    };
    // A card that was deleted from the chat can never be edited.
    let is_edit = card.is_some_and(|card| card.message_id.is_some());
    let given_up = matches!(refusal, Refusal::Rejected(_)) && (is_edit || part.attempts + 1 >= REJECTIONS);
    if let Some(card) = card.filter(|_| given_up && !is_edit) {
        // Without a card the proposal counts as not sent, and is offered again.
        card.delete(db)?;
        db.run("UPDATE outbox SET status = 'failed' WHERE card = ? AND status = 'queued'", [card.id])?;
    }
    if given_up && matches!(part.kind, Kind::File | Kind::Text) {
        Card::select(db, "id = ?", [part.card])?.into_iter().try_for_each(|card| card.lose_attachment(db))?;
    }
    let status = if given_up { DeliveryStatus::Failed } else { DeliveryStatus::Queued };
    let due = env.clock.now() + TimeDelta::seconds(wait_s.into());
    db.run(
        "UPDATE outbox SET attempts = attempts + 1, due = ?, error = ?, status = ? WHERE id = ?",
        (due, refusal.to_string(), status, part.id),
    )?;
    if early && wait_s <= SHORT_WAIT_S {
        sleep(Duration::from_secs(wait_s.into()));
    }
    Ok(())
}
