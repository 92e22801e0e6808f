//! Registers evolve with the hosts, takes that back, and checks that it works.

pub mod doctor;
pub mod here;
mod plan;
mod probe;
mod receipt;
pub mod server;
mod target;

pub use plan::{Goal, Plan};
