//! What a chat service has to provide. Each is one implementation, and one arm in [`of`].

use anyhow::Result;
use evolve_base::clock::Clock;
use evolve_store::config::{Channel, Chat, Config};

use super::card::Card;
use super::outbox::{Kind, Part};
use super::{Refusal, Report, feishu, telegram};

pub trait Service {
    /// The reports in its markup, in as many messages as they need.
    fn messages(&self, reports: &[Report]) -> Vec<String>;
    /// The parts that carry what does not fit on a card.
    fn attachment(&self, text: &str) -> Vec<(Kind, String)>;
    /// One of our messages without the configured keys, which its markup may spell differently.
    fn without_keys(&self, config: &Config, message: &str) -> String;

    fn edits_cards(&self) -> bool;
    fn takes_presses(&self, config: &Config) -> bool;
    fn takes_replies(&self) -> bool;

    /// Whether this process has what it takes to send.
    fn is_usable(&self, config: &Config) -> bool;
    fn connect<'a>(&self, config: &'a Config, clock: Clock) -> Result<Box<dyn Sender + 'a>>;
}

pub trait Sender {
    /// Returns the message's id. `card` is the one that the part shows or belongs to.
    fn deliver(&self, chat: &Chat, part: &Part, card: Option<&Card>) -> Result<String, Refusal>;
}

pub fn of(channel: Channel) -> &'static dyn Service {
    match channel {
        Channel::Telegram => &telegram::Telegram,
        Channel::Feishu => &feishu::Way::App,
        Channel::FeishuWebhook => &feishu::Way::Webhook,
    }
}
