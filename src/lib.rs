//! evolve: an MCP server that stops AI agents from repeating their mistakes.
//!
//! The product is the `evolve` binary; `docs/architecture.md` maps its inside.

mod app;
mod audit;
mod buttons;
mod change;
mod chat;
mod cli;
mod clock;
mod config;
mod env;
mod erase;
mod exchange;
mod files;
mod home;
mod hook;
mod leaps;
mod ledger;
mod limits;
mod llm;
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
mod tokens;
mod upgrade;
mod web;
mod workspace;

use evolve_base::{choice, json, terms, text};
use evolve_entries::markdown;
use evolve_learn::{fingerprint, guard, redact, shell};

pub use cli::run;
