//! Messages are stored first and sent later, part by part, at least once and in order for each chat.

use std::collections::{BTreeMap, BTreeSet};
use std::thread::sleep;
use std::time::Duration;

use anyhow::Result;
use chrono::TimeDelta;
use clap::ValueEnum;
use evolve_base::choice::choice;
use evolve_base::clock::Time;
use evolve_store::config::{Channel, Chat, Config};
use evolve_store::database::{Json, Sql};
use evolve_store::{Cx, Store};
use rusqlite::Connection;
use schemars::JsonSchema;
use serde::Serialize;

use super::card::{Card, Face, Purpose, Subject};
use super::{Refusal, Report, channel, telegram};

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
pub fn enqueue(db: &Connection, now: Time, chats: &[Chat], reports: &[Report]) -> Result<Vec<i64>> {
    let bodies = |chat: &Chat| channel::of(chat.channel).messages(reports);
    let parts = chats.iter().flat_map(|chat| bodies(chat).into_iter().map(move |body| (chat, body)));
    db.atomically(|| parts.map(|(chat, body)| keep(db, now, chat, Kind::Text, None, &body)).collect())
}

pub fn send(store: &Store, chat: &Chat, reports: &[Report]) -> Result<()> {
    enqueue(&*store.connect()?, store.clock.now(), std::slice::from_ref(chat), reports).map(drop)
}

pub fn say(store: &Store, chat: &Chat, answer: &str) -> Result<()> {
    send(store, chat, &[Report::titled(answer)])
}

/// Posts a card in each of the workspace's chats. What does not fit on it goes ahead of it.
pub fn post_card(cx: Cx, purpose: Purpose, subject: &Subject, face: Face) -> Result<()> {
    let (face, attachment) = face.fitted();
    cx.db.atomically(|| {
        for chat in &cx.ws.chats {
            let card = Some(Card::insert(cx, chat, purpose, subject, &face)?);
            for (kind, body) in attachment.iter().flat_map(|text| channel::of(chat.channel).attachment(text)) {
                keep(cx.db, cx.now(), chat, kind, card, &body)?;
            }
            keep(cx.db, cx.now(), chat, Kind::Card, card, "")?;
        }
        Ok(())
    })
}

/// Stores the changed card, and edits its message where the channel can.
pub fn edit_card(db: &Connection, now: Time, card: &Card) -> Result<()> {
    db.atomically(|| {
        card.save(db)?;
        if channel::of(card.chat.channel).edits_cards() {
            keep(db, now, &card.chat, Kind::Card, Some(card.id), "")?;
        }
        Ok(())
    })
}

/// Asks in Telegram for a reply about the card.
pub fn ask(db: &Connection, now: Time, card: &Card, asking: &str, current: &str) -> Result<()> {
    let question = telegram::question(card.face.language, asking, current);
    keep(db, now, &card.chat, Kind::Question, Some(card.id), &question).map(drop)
}

pub fn has_asked(db: &Connection, card: &Card) -> Result<bool> {
    Ok(db.count("SELECT count(*) FROM outbox WHERE card = ? AND kind = 'question'", [card.id])? > 0)
}

/// The card that a Telegram message shows or asks about.
pub fn card_behind(store: &Store, db: &Connection, chat: &str, message_id: &str) -> Result<Option<Card>> {
    // A quick reply can arrive before the sender has recorded the message's id.
    let _recorded = store.home.lock(LOCK)?;
    let sql = "id IN (SELECT card FROM outbox WHERE channel = 'telegram' AND message_id = ?)";
    for card in Card::select(db, sql, [message_id])? {
        if address(db, &card.chat)?.group() == chat {
            return Ok(Some(card));
        }
    }
    Ok(None)
}

fn keep(db: &Connection, now: Time, chat: &Chat, kind: Kind, card: Option<i64>, body: &str) -> Result<i64> {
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
    pub created: Time,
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

pub struct Part {
    pub id: i64,
    pub chat: Chat,
    pub kind: Kind,
    card: Option<i64>,
    pub body: String,
    pub created: String,
    attempts: u32,
}

impl Part {
    /// Done on the way out, since a key in a variable is known only to some processes.
    fn mask_keys(&mut self, config: &Config) {
        self.body = match self.kind {
            Kind::File => config.mask_keys(&self.body),
            Kind::Text | Kind::Question | Kind::Card => channel::of(self.chat.channel).without_keys(config, &self.body),
        };
    }
}

/// Sends what is due, and returns how many parts went out. It leaves those of a channel that it has no keys for.
pub fn flush(store: &Store) -> Result<u32> {
    let (db, config) = (store.connect()?, store.config());
    let mut usable = Channel::value_variants().to_vec();
    usable.retain(|channel| channel::of(*channel).is_usable(&config));
    if next_part(&db, store.clock.now(), &usable)?.is_none() {
        return Ok(0);
    }
    let connect = |channel: &Channel| Ok((*channel, channel::of(*channel).connect(&config, store.clock)?));
    let senders = usable.iter().map(connect).collect::<Result<BTreeMap<_, _>>>()?;
    let _only_sender = store.home.lock(LOCK)?;
    let (mut sent, mut used_chats) = (0, BTreeSet::new());
    while let Some(mut part) = next_part(&db, store.clock.now(), &usable)? {
        if !used_chats.insert(part.chat.clone()) {
            sleep(PACE);
        }
        let mut card = Card::select(&db, "id = ?", [part.card])?.pop();
        part.mask_keys(&config);
        card.iter_mut().for_each(|card| card.face.mask_keys(&config));
        let result = senders[&part.chat.channel].deliver(&address(&db, &part.chat)?, &part, card.as_ref());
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
                postpone(store, &db, &part, card.as_ref(), &refusal)?;
            }
        }
    }
    Ok(sent)
}

fn moved_key(chat: &Chat) -> String {
    format!("telegram.moved.{}", chat.group())
}

/// The chat's id today, which changes when a group becomes a supergroup.
fn address(db: &Connection, chat: &Chat) -> Result<Chat> {
    Ok(db.setting(&moved_key(chat))?.map_or_else(|| chat.clone(), |moved| Chat::in_telegram(&moved, chat.topic())))
}

fn next_part(db: &Connection, now: Time, channels: &[Channel]) -> Result<Option<Part>> {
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

fn postpone(store: &Store, db: &Connection, part: &Part, card: Option<&Card>, refusal: &Refusal) -> Result<()> {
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
    let due = store.clock.now() + TimeDelta::seconds(wait_s.into());
    db.run(
        "UPDATE outbox SET attempts = attempts + 1, due = ?, error = ?, status = ? WHERE id = ?",
        (due, refusal.to_string(), status, part.id),
    )?;
    if early && wait_s <= SHORT_WAIT_S {
        sleep(Duration::from_secs(wait_s.into()));
    }
    Ok(())
}
