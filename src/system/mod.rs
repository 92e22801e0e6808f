//! The network, other programs and the terminal.

pub mod mcp_client;
pub mod net;
pub mod process;
pub mod progress;
