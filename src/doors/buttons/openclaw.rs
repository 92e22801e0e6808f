//! Presses and replies on OpenClaw's own Telegram bot, which our plugin passes on.

use anyhow::{Context, Result};
use evolve_store::ledger::Door;
use serde::{Deserialize, Serialize};

use super::press::{self, Source};
use crate::app::{App, orders};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Passed {
    sender_id: String,
    chat_id: String,
    /// The message that was pressed, or replied to.
    message_id: String,
    #[serde(flatten)]
    what: What,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
enum What {
    Data(String),
    Reply(String),
}

#[derive(Serialize)]
struct Outcome {
    taken: bool,
    /// Why a press was not taken.
    refusal: Option<String>,
}

/// Gives `answer` one line of JSON before it carries out the order, so that the plugin need not wait for that.
pub fn pass_on(app: &App, input: impl std::io::Read, answer: impl FnOnce(&str) -> Result<()>) -> Result<()> {
    let Passed { sender_id, chat_id, message_id, what } = serde_json::from_reader(input)
        .context("stdin must be JSON with the strings `senderId`, `chatId`, `messageId`, and `data` or `reply`")?;
    let source = Source { door: Door::Openclaw, user: sender_id, message_id };
    let outcome = match what {
        What::Data(data) => {
            let press::Answer { taken, text } = press::press(&app.store, &source, &data, None)?;
            Outcome { taken, refusal: (!taken).then_some(text) }
        }
        What::Reply(words) => Outcome { taken: press::reply(&app.store, &source, &chat_id, &words)?, refusal: None },
    };
    answer(&serde_json::to_string(&outcome)?)?;
    if outcome.taken { orders::work_off(app) } else { Ok(()) }
}
