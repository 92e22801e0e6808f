//! Changes to what an agent is told. Whoever proposes one, it takes the same checks, approval, ledger, trial and rollback.

mod apply;
pub mod backtest;
pub mod blame;
pub mod block;
pub mod cases;
pub mod content;
pub mod decide;
pub mod distill;
mod evaluate;
pub mod evidence;
pub mod follow;
mod gate;
pub mod genes;
mod git;
pub mod lock;
pub mod modify;
pub mod notice;
pub mod pick;
mod pipeline;
mod proposal;
pub mod propose;
mod queue;
pub mod reserved;
pub mod retract;
pub mod rule;
pub mod rule_sets;
pub mod skill;
mod snapshot;
pub mod solidify;
mod span;
pub mod strategy;
mod summary;
pub mod trial;
mod validate;

pub use proposal::{Case, Change, Proposal, Status};
pub use summary::Summary;
