//! A team's hub: any git remote, which holds what its members have shared and how that has fared with each.
//!
//! A member only ever adds and removes its own files, and each is named by its hash, so nothing can conflict.

mod arrivals;
mod backtest;
mod git;
mod record;
mod records;
pub mod shares;
mod sync;

pub(super) use arrivals::{Arrival, take};
pub use record::Shared;
pub(super) use records::tallies;
pub use sync::{Depth, check, sync};
