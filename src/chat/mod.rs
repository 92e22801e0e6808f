//! Messages to the owner: a channel-neutral report, the stored outbox, and Telegram.

pub mod outbox;
mod report;
pub mod telegram;

pub use report::Report;
