//! What is remembered: entries and daily notes in the user's files, long-term memories, and skill signals.
//!
//! This layer knows nothing of search, of hosts, or of who is calling.

pub mod daily;
pub mod entry;
mod ids;
mod item;
mod language;
pub mod long_term;
pub mod lost;
pub mod mirror;
pub mod observed;
pub mod recurrence;
pub mod signals;

pub use item::{Content, GLOBAL, Item, Kind, Priority, State};
pub use language::language;
