//! What is remembered: entries and daily notes in the user's files, long-term memories, and skill signals.
//!
//! This layer knows nothing of search, of hosts, or of who is calling.

mod addition;
pub mod daily;
pub mod embedded;
pub mod entry;
pub mod instruction;
mod item;
mod language;
pub mod long_term;
pub mod lost;
pub mod mirror;
mod numbering;
pub mod observed;
pub mod queries;
pub mod recurrence;
pub mod signals;
pub mod vetting;

pub use evolve_entries::{Content, Found, Kind, Priority, State};

pub use addition::Addition;
pub use item::{FROM_THE_HUB, GLOBAL, Item};
pub use language::language;
