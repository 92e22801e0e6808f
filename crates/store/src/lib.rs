//! What evolve keeps: the home, its configuration, workspaces, the user's files, SQLite, and what is remembered there.
//!
//! It knows nothing of hosts or of LanceDB.

pub mod access;
pub mod config;
mod cx;
pub mod database;
pub mod erased;
pub mod files;
mod filter;
pub mod home;
pub mod ids;
pub mod job_runs;
pub mod keyword;
pub mod ledger;
pub mod limits;
pub mod memory;
mod store;
pub mod workspace;

pub use cx::Cx;
pub use filter::Filter;
pub use store::{AgentFolders, Store};
