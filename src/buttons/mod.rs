//! The chat door: presses, replies and typed commands, from Telegram, Feishu and OpenClaw's bot.
//!
//! A press is checked, stored as an order and answered at once. The order is carried out afterwards.

mod commands;
pub mod feishu;
pub mod openclaw;
mod orders;
mod press;
pub mod telegram;

use std::sync::Arc;
use std::thread::Builder;

use anyhow::Result;

use crate::app::App;
use crate::chat::{Report, outbox};
use crate::config::Chat;
use crate::env::Env;
use crate::ledger::{self, Door};

/// The ledger says who it was.
fn as_user<T>(door: Door, user: &str, work: impl FnOnce() -> Result<T>) -> Result<T> {
    ledger::acting_as(format!("{door}:{user}"), work)
}

/// The first line is the title.
fn titled(text: &str) -> Report {
    let (title, rest) = text.split_once('\n').unwrap_or((text, ""));
    Report { title: title.to_owned(), headline: rest.to_owned(), sections: Vec::new() }
}

fn say(env: &Env, chat: &Chat, answer: &str) -> Result<()> {
    send(env, chat, &[titled(answer)])
}

fn send(env: &Env, chat: &Chat, reports: &[Report]) -> Result<()> {
    outbox::enqueue(&*env.store.connect()?, env.clock.now(), std::slice::from_ref(chat), reports).map(drop)
}

/// Does `work` on a thread of its own, since it can take minutes and further presses must be answered.
fn in_background(app: &Arc<App>, work: impl FnOnce(&App) -> Result<()> + Send + 'static) {
    let app = app.clone();
    let run = move || work(&app).unwrap_or_else(|error| tracing::warn!("{error:#}"));
    if let Err(error) = Builder::new().name("chat".into()).stack_size(8 << 20).spawn(run) {
        tracing::warn!("cannot start a thread: {error}");
    }
}
