//! Whether Telegram's bot is polled for presses, and what the poll has met.

use anyhow::{Context, Result, ensure};
use evolve_base::clock::Time;
use evolve_store::config::Config;
use evolve_store::database::Sql;
use evolve_store::home::Home;
use rusqlite::Connection;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::telegram::Bot;

pub const CONFLICT: &str = "telegram.conflict";
/// Held for as long as a process has a bot to poll.
pub const POLLING: &str = "telegram-poll";

/// A value with the time when it was stored.
#[derive(Serialize, Deserialize)]
pub struct Dated<T> {
    pub at: Time,
    pub value: T,
}

/// The bot to poll. `None` if approvals are off, and an error if they are on but cannot work.
pub fn bot_to_poll(config: &Config) -> Result<Option<Bot>> {
    if !config.telegram.approvals {
        return Ok(None);
    }
    ensure!(
        !config.telegram.allowed_users.is_empty(),
        "`telegram.approvals` is on, but `telegram.allowed_users` is empty, so nobody could act; list your Telegram user id"
    );
    Bot::configured(config)?
        .context("`telegram.approvals` is on, but this process has no token; set `telegram.token`")
        .map(Some)
}

/// Telegram's words the last time that it refused a poll because the bot has another reader.
pub fn last_conflict(db: &Connection) -> Result<Option<Dated<String>>> {
    recall(db, CONFLICT)
}

pub fn is_polled(home: &Home) -> Result<bool> {
    Ok(home.try_lock(POLLING)?.is_none())
}

pub fn keep(db: &Connection, key: &str, at: Time, value: impl Serialize) -> Result<()> {
    db.set_setting(key, &serde_json::to_string(&Dated { at, value })?)
}

pub fn recall<T: DeserializeOwned>(db: &Connection, key: &str) -> Result<Option<Dated<T>>> {
    Ok(db.setting(key)?.map(|stored| serde_json::from_str(&stored)).transpose()?)
}
