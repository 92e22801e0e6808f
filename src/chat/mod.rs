//! Messages to the owner: channel-neutral reports and cards, the stored outbox, Telegram and Feishu.

pub mod card;
pub mod channel;
pub mod feishu;
pub mod outbox;
pub mod polling;
mod report;
pub mod telegram;

use evolve_base::text;
use evolve_learn::redact;

pub use report::Report;

/// Why a chat service did not do what was asked.
#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error("the chat service asks to wait {0} seconds")]
    Wait(u32),
    #[error("the group became the supergroup {0}")]
    Moved(i64),
    #[error("something else reads this bot's updates ({0})")]
    Shared(String),
    /// It will not take this message for this chat.
    #[error("{0}")]
    Rejected(String),
    #[error("{0}")]
    Unavailable(String),
}

/// Text as it may leave the machine: no secrets, and nothing invisible.
fn shown(text: &str) -> String {
    text::printable(&redact::mask(text))
}

/// The lines in as few messages as hold them, none larger than `room`.
fn pack(lines: impl Iterator<Item = String>, room: usize, size: fn(&str) -> usize) -> Vec<String> {
    let mut messages: Vec<String> = Vec::new();
    for line in lines {
        match messages.last_mut() {
            Some(last) if size(last) + size(&line) < room => *last += &format!("{line}\n"),
            _ => messages.push(format!("{line}\n")),
        }
    }
    messages.iter().filter_map(|message| text::non_empty(message.trim())).collect()
}
