//! Telegram's markup, its length limit, and its Bot API.

use std::time::Duration;

use anyhow::Result;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Report;
use crate::config::Config;
use crate::{net, redact, text};

/// Telegram allows 4,096 after parsing. Counting UTF-16 units with the markup is safe under every reading.
const MESSAGE_UNITS: usize = 4_096;
/// Short enough that a line fits one message even if every character must be escaped.
const LINE_CHARS: usize = 800;

/// The reports as HTML messages, split between lines so that no tag or entity is cut.
pub fn messages(reports: &[Report]) -> Vec<String> {
    let plain = |line: &str| {
        let line = text::clip(&text::printable(&redact::mask(line)), LINE_CHARS);
        line.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
    };
    let bold = |line: &str| format!("<b>{}</b>", plain(line));
    let lines =
        reports.iter().flat_map(|report| [report.lines("•", [&bold, &bold, &plain]), vec![String::new()]].concat());
    let mut messages = vec![String::new()];
    for line in lines {
        match messages.last_mut() {
            Some(last) if last.encode_utf16().count() + line.encode_utf16().count() < MESSAGE_UNITS => {
                *last += &format!("{line}\n")
            }
            _ => messages.push(format!("{line}\n")),
        }
    }
    messages.iter().map(|message| message.trim().to_owned()).filter(|message| !message.is_empty()).collect()
}

pub struct Bot {
    client: reqwest::Client,
    base_url: String,
    token: String,
}

#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error("Telegram asks to wait {0} seconds")]
    Wait(u32),
    #[error("the group became the supergroup {0}")]
    Moved(i64),
    /// Telegram will not take this message for this chat.
    #[error("Telegram refused: {0}")]
    Rejected(String),
    #[error("cannot reach Telegram: {0}")]
    Unavailable(String),
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Reply {
    ok: bool,
    result: Value,
    error_code: u16,
    description: String,
    parameters: Parameters,
}

#[derive(Default, Deserialize)]
struct Parameters {
    retry_after: Option<u32>,
    migrate_to_chat_id: Option<i64>,
}

impl Bot {
    /// `None` if this process has no token.
    pub fn configured(config: &Config) -> Result<Option<Self>> {
        let Some(token) = config.telegram.token() else { return Ok(None) };
        let base_url = config.telegram.api_url.as_deref().unwrap_or("https://api.telegram.org");
        let client = net::client(config)?.timeout(Duration::from_secs(30)).build()?;
        Ok(Some(Self { client, base_url: base_url.trim_end_matches('/').to_owned(), token }))
    }

    /// Returns the message's id, the only proof of delivery.
    pub fn send(&self, chat: &str, html: &str) -> Result<i64, Refusal> {
        let chat = chat.parse::<i64>().map_or_else(|_| json!(chat), Value::from);
        let body =
            json!({"chat_id": chat, "text": html, "parse_mode": "HTML", "link_preview_options": {"is_disabled": true}});
        let sent = self.call("sendMessage", &body)?;
        sent["message_id"].as_i64().ok_or_else(|| Refusal::Unavailable("the answer had no message id".into()))
    }

    pub fn call(&self, method: &str, body: &Value) -> Result<Value, Refusal> {
        let request = self.client.post(format!("{}/bot{}/{method}", self.base_url, self.token)).json(body);
        let reply: Reply = net::block_on(async { request.send().await?.json().await }).map_err(|error| {
            Refusal::Unavailable(self.without_token(&format!("{:#}", anyhow::Error::new(error.without_url()))))
        })?;
        let description = self.without_token(&format!("{} {}", reply.error_code, reply.description));
        match reply {
            Reply { ok: true, result, .. } => Ok(result),
            Reply { parameters: Parameters { retry_after: Some(seconds), .. }, .. } => Err(Refusal::Wait(seconds)),
            Reply { parameters: Parameters { migrate_to_chat_id: Some(chat), .. }, .. } => Err(Refusal::Moved(chat)),
            Reply { error_code: 400, .. } => Err(Refusal::Rejected(description)),
            Reply { error_code: 401 | 404, .. } => {
                Err(Refusal::Unavailable(format!("{description}; check the bot's token")))
            }
            _ => Err(Refusal::Unavailable(description)),
        }
    }

    fn without_token(&self, message: &str) -> String {
        text::brief(&redact::mask(&message.replace(&self.token, "[token]")), 300)
    }
}
