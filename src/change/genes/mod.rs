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
pub use record::Origin;
pub use record::PastRun;
pub use record::events;
pub use save::SaveAs;
pub use save::save;
pub use select::Standing;
pub use select::standings;
