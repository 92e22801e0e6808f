//! The owner's words: which part of a message they typed, whether it may state a rule, and what that rule is about.
//!
//! ```text
//! message ──> sentences ──> Lasting ──> Gist ──> groups
//! ```

mod gist;
mod lasting;
mod quote;
mod sentences;
mod topics;
mod words;

pub use gist::{Gist, Nearness, group};
pub use lasting::Lasting;
pub use quote::{Addition, addition, find_quote, is_a_translation, without_prohibitions};
pub use sentences::{MESSAGE_BYTES, sentences, typed};
pub use topics::{can_be_cued, topics_of_call};
