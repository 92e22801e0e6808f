//! Changes to what an agent is told. Whoever proposes one, it takes the same checks, approval, ledger and rollback.

mod apply;
pub mod decide;
mod proposal;
pub mod propose;
pub mod skill;
mod span;

pub use proposal::{Case, Change, Proposal, Status, Summary};
