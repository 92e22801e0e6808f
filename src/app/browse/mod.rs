//! What the owner looks through: a workspace at a glance, its lessons, its reviews and its proposals.

pub mod glance;
pub mod lessons;
pub mod period;
pub mod proposals;
