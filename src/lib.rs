//! evolve: an MCP server that stops AI agents from repeating their mistakes.
//!
//! The product is the `evolve` binary; `docs/architecture.md` maps its inside.

mod app;
mod change;
mod chat;
mod choice;
mod cli;
mod clock;
mod config;
mod env;
mod files;
mod fingerprint;
mod home;
mod ledger;
mod limits;
mod markdown;
mod mcp;
mod memory;
mod net;
mod progress;
mod redact;
mod review;
mod schedule;
mod search;
mod store;
mod terms;
mod text;
mod tokens;
mod workspace;

pub use cli::run;
