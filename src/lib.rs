//! evolve: an MCP server that stops AI agents from repeating their mistakes.
//!
//! The product is the `evolve` binary; `docs/reference/architecture.md` maps its inside.

mod app;
mod audit;
mod change;
mod chat;
mod doors;
mod exchange;
mod journal;
mod llm;
mod observe;
mod reflect;
mod remote;
mod review;
mod safety;
mod schedule;
mod search;
mod service;
mod setup;
mod system;
mod upkeep;

pub use doors::cli::run;
