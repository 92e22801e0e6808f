//! The commands and their flags. Help text comes from here.

use std::path::PathBuf;

use chrono::{DateTime, FixedOffset};
use clap::{Parser, Subcommand};

use crate::app;

/// Stops AI agents from repeating their mistakes
#[derive(Parser)]
#[command(name = "evolve", version)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    /// The agent's or project's folder [default: EVOLVE_WORKSPACE, else the one around here]
    #[arg(long, global = true, value_name = "DIR")]
    pub workspace: Option<PathBuf>,
    /// Print the result as JSON
    #[arg(long, global = true)]
    pub json: bool,
}

#[derive(Subcommand)]
pub enum Command {
    /// Serve MCP over stdio or HTTP, and run the schedule
    Serve {
        /// Serve /mcp and /sse at an address such as 127.0.0.1:8765
        #[arg(long, value_name = "ADDR")]
        http: Option<String>,
        /// Take requests without a token (loopback only)
        #[arg(long, requires = "http")]
        no_auth: bool,
    },
    /// Run the whole loop on a sample workspace
    Demo,
    /// Add an entry
    Log(app::log::Args),
    /// Search entries, notes and memories
    Search {
        #[command(flatten)]
        args: app::find::Args,
        /// In every workspace
        #[arg(long)]
        all: bool,
    },
    /// Print an entry, a note, a memory or a proposal
    Show { id: String },
    /// List the entries in file order
    List,
    /// Keep a note or a long-term memory
    Remember(app::remember::Args),
    /// Close, annotate or judge an entry, or forget a memory
    Update(app::update::Args),
    /// Review a day
    Review {
        #[command(flatten)]
        args: app::daily_review::Args,
        /// Of every workspace
        #[arg(long)]
        all: bool,
    },
    /// Show how each skill is doing and what to do next
    Status {
        #[command(flatten)]
        args: app::status::Args,
        /// Of every workspace
        #[arg(long)]
        all: bool,
    },
    /// List proposals
    Proposals {
        /// Of every workspace
        #[arg(long)]
        all: bool,
    },
    /// Show a proposal's diff, ask, and apply it
    Approve {
        id: String,
        /// Do not ask
        #[arg(long, short)]
        yes: bool,
    },
    /// Turn a proposal down
    Reject {
        id: String,
        #[arg(long)]
        reason: Option<String>,
    },
    /// Undo an applied change, keeping other edits
    Rollback { id: String },
    /// Print the ledger
    Events {
        /// Keep printing new events
        #[arg(long)]
        follow: bool,
    },
    /// Run every job that is due, send the outbox, and exit
    Tick {
        /// Act as if it were this time
        #[arg(long, value_name = "RFC3339")]
        now: Option<DateTime<FixedOffset>>,
    },
    /// Rebuild the keyword and vector indexes
    Reindex,
    /// Manage bearer tokens for HTTP
    #[command(subcommand)]
    Token(TokenAction),
    /// List or forget workspaces
    #[command(subcommand)]
    Workspace(WorkspaceAction),
    /// Write each tool's JSON schemas into a folder
    #[command(hide = true)]
    Schemas { folder: PathBuf },
}

#[derive(Subcommand)]
pub enum TokenAction {
    /// Create a token that is bound to the workspace
    Create {
        #[arg(long)]
        name: Option<String>,
    },
    /// List the tokens
    List,
    /// Revoke a token by its id
    Revoke { id: String },
}

#[derive(Subcommand)]
pub enum WorkspaceAction {
    /// List the registered workspaces
    List,
    /// Take a workspace off the schedule; its files stay
    Forget {
        /// Its name or folder [default: the current one]
        name: Option<String>,
    },
}
