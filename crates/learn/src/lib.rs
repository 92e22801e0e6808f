//! Learns lessons from an agent's tool calls.
//!
//! ```text
//! Call ──> Verdict ──> Trail ──> Episode ──> Book ──> Lesson ──> Words
//! ```
//!
//! It is pure: it knows no database, file, clock or host.

mod book;
mod call;
mod cause;
mod chance;
mod clause;
mod episode;
mod error_kind;
pub mod fingerprint;
mod form;
pub mod guard;
mod hindsight;
mod lesson;
mod outcome;
pub mod output;
pub mod owner;
pub mod redact;
mod remedy;
pub mod shell;
pub mod terms;
pub mod text;
mod token;
mod trail;
mod trigger;
mod wording;
pub mod written;

pub use book::Book;
pub use call::{Call, Mark, Report, ToolKind};
pub use cause::Cause;
pub use chance::Chances;
pub use episode::{Cost, Episode, WayOut};
pub use error_kind::ErrorKind;
pub use hindsight::{Hindsight, Repeat};
pub use lesson::{Lesson, Reading, Standing, need};
pub use outcome::{Fault, Outcome, Verdict};
pub use remedy::Remedy;
pub use trail::{News, Trail};
pub use trigger::{Holds, OTHER_OPTIONS, Shape, Trigger};
pub use wording::{Language, Words, loop_warning};

/// Raise it whenever the same calls would give other outcomes or lessons. Each home then derives them again.
pub const VERSION: u32 = 2;
