//! Who may come in: agents with a bearer token, and the owner with a pass for the dashboard.

pub mod bearer;
pub mod passes;
