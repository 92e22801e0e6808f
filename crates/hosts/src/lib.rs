//! What the hosts say to a hook and write into their history, as one kind of event. It knows nothing of the store.

pub mod classify;
mod event;
mod finish;
pub mod history;
pub mod hook;

pub use event::{Attempt, Event, MARK, What, field_text, text_of};
use evolve_base::{choice, json, paths, terms, text};
use evolve_learn::{Report, ToolKind, redact};
pub use finish::Finish;

type Instant = chrono::DateTime<chrono::Utc>;

choice::choice!(Host { ClaudeCode = "claude-code", Openclaw = "openclaw", Hermes = "hermes" });
