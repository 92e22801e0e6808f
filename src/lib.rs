//! evolve: an MCP server that stops AI agents from repeating their mistakes.
//!
//! The product is the `evolve` binary; `docs/architecture.md` maps its inside.

mod app;
mod audit;
mod buttons;
mod change;
mod chat;
mod choice;
mod cli;
mod clock;
mod config;
mod env;
mod exchange;
mod files;
#[cfg(test)]
mod fuzz;
mod home;
mod hook;
mod ledger;
mod limits;
mod llm;
mod markdown;
mod mcp;
mod memory;
mod net;
mod observe;
mod owner;
mod process;
mod progress;
mod reflect;
mod review;
mod safety;
mod schedule;
mod search;
mod service;
mod setup;
mod store;
mod terms;
mod text;
mod tokens;
mod web;
mod workspace;

use evolve_learn::{fingerprint, guard, redact, shell};

pub use cli::run;
