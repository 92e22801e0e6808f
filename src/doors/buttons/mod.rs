//! The chat door: presses, replies and typed commands, from Telegram, Feishu and OpenClaw's bot.
//!
//! A press is checked, stored as an order and answered at once. The order is carried out afterwards.

mod commands;
pub mod feishu;
pub mod openclaw;
mod press;
pub mod telegram;

use std::sync::Arc;
use std::thread::Builder;

use anyhow::Result;

use crate::app::App;

/// Does `work` on a thread of its own, since it can take minutes and further presses must be answered.
fn in_background(app: &Arc<App>, work: impl FnOnce(&App) -> Result<()> + Send + 'static) {
    let app = app.clone();
    let run = move || work(&app).unwrap_or_else(|error| tracing::warn!("{error:#}"));
    if let Err(error) = Builder::new().name("chat".into()).stack_size(8 << 20).spawn(run) {
        tracing::warn!("cannot start a thread: {error}");
    }
}
