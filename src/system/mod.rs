//! The network, other programs, threads and the terminal.

pub mod mcp_client;
pub mod net;
pub mod process;
pub mod progress;
pub mod threads;
