//! Registers evolve with the hosts, takes that back, and checks that it works.

pub mod doctor;
mod edit;
pub mod here;
mod hosts;
mod plan;
mod probe;
mod receipt;
mod settings;
mod target;

pub use hosts::{found, row};
pub use plan::{Goal, Plan};
