//! Genes are reusable fixes, and capsules ordered sets of them. Each use is an ordinary proposal.
//!
//! Nothing here writes a user's file, and what became of a use is read from its proposal's status.

mod gene;
pub mod library;
mod offer;
mod record;
mod save;
mod select;
mod trouble;

pub use gene::{Capsule, Conditions, Gene, Mutation};
pub(super) use offer::offer;
pub use record::{Origin, PastRun, events};
pub use save::{SaveAs, save};
pub use select::{Standing, standings};
