//! Messages are stored first and sent later, part by part, at least once and in order for each chat.

use std::collections::BTreeSet;
use std::thread::sleep;
use std::time::Duration;

use anyhow::Result;
use chrono::TimeDelta;
use rusqlite::Connection;
use schemars::JsonSchema;
use serde::Serialize;

use super::Report;
use super::telegram::{self, Bot, Refusal};
use crate::choice::choice;
use crate::clock::Instant;
use crate::env::Env;
use crate::store::Sql;

/// Telegram takes about one message a second for a chat.
const PACE: Duration = Duration::from_millis(1_050);
/// A `retry_after` up to this long is waited out on the spot.
const SHORT_WAIT_S: u32 = 5;
/// A message that Telegram rejects this often is given up, so that it does not block the chat.
const REJECTIONS: u32 = 8;

choice!(DeliveryStatus { NotRequested = "not_requested", NotConfigured = "not_configured", Queued = "queued", Sent = "sent", Failed = "failed" });

#[derive(Debug, Serialize, JsonSchema)]
pub struct Delivery {
    pub status: DeliveryStatus,
    pub message_ids: Vec<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

impl Delivery {
    pub fn without_message(status: DeliveryStatus, error: Option<&str>) -> Self {
        Self { status, message_ids: Vec::new(), error: error.map(str::to_owned) }
    }
}

/// Stores the reports as one message, in as many parts as it needs. Returns the parts' numbers.
pub fn enqueue(db: &Connection, now: Instant, chat: &str, reports: &[Report]) -> Result<Vec<i64>> {
    let store = |html: &String| {
        db.run(
            "INSERT INTO outbox (channel, chat, body, created, due) VALUES ('telegram', ?1, ?2, ?3, ?3)",
            (chat, html, now),
        )?;
        Ok(db.last_insert_rowid())
    };
    db.atomically(|| telegram::messages(reports).iter().map(store).collect())
}

pub fn delivery(db: &Connection, parts: &[i64]) -> Result<Delivery> {
    let mut delivery = Delivery::without_message(DeliveryStatus::Sent, None);
    for part in parts {
        let sql = "SELECT status, message_id, error FROM outbox WHERE id = ?";
        match db.row(sql, [part], |row| Ok((row.get(0)?, row.get(1)?, row.get(2)?)))? {
            Some((_, Some(message_id), _)) => delivery.message_ids.push(message_id),
            Some((status, None, error)) => {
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
    chat: String,
    html: String,
    attempts: u32,
}

/// Sends what is due, and returns how many parts went out. Without a token it leaves them all.
pub fn flush(env: &Env) -> Result<u32> {
    let db = env.store.connect()?;
    if next_part(&db, env.clock.now())?.is_none() {
        return Ok(0);
    }
    let Some(bot) = Bot::configured(&env.config())? else { return Ok(0) };
    let _only_sender = env.home.lock("outbox")?;
    let (mut sent, mut used_chats) = (0, BTreeSet::new());
    while let Some(part) = next_part(&db, env.clock.now())? {
        if !used_chats.insert(part.chat.clone()) {
            sleep(PACE);
        }
        let moved_key = format!("telegram.moved.{}", part.chat);
        match bot.send(&db.setting(&moved_key)?.unwrap_or_else(|| part.chat.clone()), &part.html) {
            Ok(message_id) => {
                db.run(
                    "UPDATE outbox SET status = 'sent', message_id = ?, body = '', error = NULL WHERE id = ?",
                    (message_id, part.id),
                )?;
                sent += 1;
            }
            Err(refusal) => {
                if let Refusal::Moved(chat) = refusal {
                    db.set_setting(&moved_key, &chat.to_string())?;
                }
                postpone(env, &db, &part, &refusal)?;
            }
        }
    }
    Ok(sent)
}

fn next_part(db: &Connection, now: Instant) -> Result<Option<Part>> {
    let sql = "SELECT id, chat, body, attempts FROM outbox
               WHERE id IN (SELECT min(id) FROM outbox WHERE status = 'queued' GROUP BY chat) AND due <= ? ORDER BY id";
    db.row(sql, [now], |row| Ok(Part { id: row.get(0)?, chat: row.get(1)?, html: row.get(2)?, attempts: row.get(3)? }))
}

fn postpone(env: &Env, db: &Connection, part: &Part, refusal: &Refusal) -> Result<()> {
    tracing::warn!("{refusal}");
    let early = part.attempts < 3;
    let wait_s = match *refusal {
        Refusal::Wait(seconds) => seconds.max(1),
        Refusal::Moved(_) if early => 0,
        _ => (30 << part.attempts.min(7)).min(3_600),
    };
    let given_up = matches!(refusal, Refusal::Rejected(_)) && part.attempts + 1 >= REJECTIONS;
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
