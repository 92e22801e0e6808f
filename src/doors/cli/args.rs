//! The commands and their flags. Help text comes from here.

use std::net::SocketAddr;
use std::path::PathBuf;

use chrono::{DateTime, FixedOffset};
use clap::{Parser, Subcommand};

use crate::app;
use crate::change::decide::Vote;
use crate::change::propose::Promotion;
use crate::observe::Host;
use crate::service::running::Starter;

/// Stops AI agents from repeating their mistakes
#[derive(Parser)]
#[command(name = "evolve", version)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Option<Command>,
    /// The agent's or project's folder, or @NAME of a known one [default: EVOLVE_WORKSPACE, else the one around here]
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
        /// Serve /mcp, /sse and the dashboard at an address such as 127.0.0.1:8765
        #[arg(long, value_name = "ADDR")]
        http: Option<String>,
        /// Take MCP requests without a token (loopback only)
        #[arg(long, requires = "http")]
        no_auth: bool,
        #[arg(long, requires = "http", hide = true)]
        started_by: Option<Starter>,
    },
    /// Print a link that signs in to the dashboard, and start its server if none is up
    Dashboard {
        /// Stop the server that this command started
        #[arg(long)]
        stop: bool,
    },
    /// Keep the server up under systemd or launchd
    #[command(subcommand)]
    Service(ServiceAction),
    /// Run the whole loop on a sample workspace
    Demo,
    /// Set evolve up for the agents on this machine, and look back on their history
    Init(super::setup::Args),
    /// Try the hooks, the server, the model and the chat, and say how to mend what fails
    Doctor,
    /// Show what an agent would be told now, and why
    Briefing {
        #[command(flatten)]
        args: app::briefing::Args,
        /// List every other lesson too
        #[arg(long)]
        full: bool,
    },
    /// Show what the lessons have saved
    Impact {
        /// In the last N days [default: all that is on record]
        #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=36_500))]
        days: Option<u32>,
        /// For every workspace
        #[arg(long)]
        all: bool,
    },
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
    /// Print a lesson with its evidence, a note, a memory or a proposal
    Show { id: String },
    /// List the entries in file order
    List,
    /// Keep a note or a long-term memory
    Remember(app::remember::Args),
    /// List your standing instructions, and the things you said that may be such
    Instructions {
        #[command(subcommand)]
        action: Option<InstructionsAction>,
    },
    /// Reword, mute, close or forget a lesson, a note or a memory
    Update {
        #[command(flatten)]
        args: app::update::Args,
        /// Tell it to no agent; it can still be searched for
        #[arg(long, conflicts_with_all = ["unmute", "forget"])]
        mute: bool,
        /// Tell it again
        #[arg(long, conflicts_with = "forget")]
        unmute: bool,
    },
    /// Show where a text or a session is kept, ask, and erase it from all of that
    Erase {
        #[arg(required_unless_present = "session", conflicts_with = "session")]
        text: Option<String>,
        /// The host's id for the session
        #[arg(long, value_name = "ID")]
        session: Option<String>,
        /// Do not ask
        #[arg(long, short)]
        yes: bool,
    },
    /// Review a day
    Review {
        #[command(flatten)]
        args: app::daily_review::Args,
        #[command(flatten)]
        page: ReviewPage,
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
    /// Turn a proposal or a quarantined import down
    Reject {
        id: String,
        #[arg(long)]
        reason: Option<String>,
    },
    /// Undo an applied change, keeping other edits
    Rollback {
        id: String,
        #[arg(long)]
        reason: Option<String>,
    },
    /// End a trial and keep the change
    Keep { id: String },
    /// Vote on a change that is on trial
    Feedback {
        id: String,
        #[arg(ignore_case = true)]
        vote: Vote,
    },
    /// Allow what waits for your word: an import, a repository's entry, or a way around a safeguard
    Accept { id: String },
    /// List the rules in force and their versions
    Rules {
        #[command(subcommand)]
        action: Option<RulesAction>,
    },
    /// Answer one event of a host, read from stdin; always exits 0
    Hook { host: Host },
    /// Take a press or a reply on OpenClaw's Telegram bot, which the plugin writes to stdin
    #[command(hide = true)]
    Press,
    /// Read transcripts or host databases [default: each host's own history]
    Ingest { paths: Vec<PathBuf> },
    /// Learn again from all recorded calls and the hosts' history
    Relearn,
    /// Show what the agent keeps getting wrong, over all its recorded history
    Retrospective {
        /// For every workspace
        #[arg(long)]
        all: bool,
        /// With every finding
        #[arg(long)]
        full: bool,
    },
    /// List the skills that went wrong the same way three times this week
    Observe,
    /// Draft proposals now from what keeps going wrong
    Distill,
    /// Propose a lesson or a preference as a standing instruction or a memory
    Promote {
        id: String,
        #[arg(long, default_value = "instructions")]
        to: Promotion,
    },
    /// Pick a promising proposal, show it, and ask
    Inject {
        /// Do not ask
        #[arg(long, short)]
        yes: bool,
        /// Make the draw repeatable
        #[arg(long)]
        seed: Option<u64>,
    },
    /// Judge the trials: keep what helped and revert what did harm
    Solidify,
    /// Have a model find a day's root causes and draft changes
    Reflect {
        /// YYYY-MM-DD, today or yesterday
        #[arg(long, default_value = "yesterday")]
        date: String,
        /// Print what would be sent, and send nothing
        #[arg(long)]
        dry_run: bool,
    },
    /// Trace a skill's changed lines to their proposals, lessons and sessions
    Blame { skill: String },
    /// Stop changes, model calls and background work until `resume`
    Pause,
    /// Go on after a pause or a safety stop
    Resume,
    /// Check the record of changes, and name files that were edited outside evolve
    Verify {
        /// A tip from a digest, which the ledger must still hold
        #[arg(long, value_name = "HASH")]
        tip: Option<String>,
        /// Print the proof that a file is under the latest witness's root
        #[arg(long, value_name = "FILE", conflicts_with = "tip")]
        prove: Option<PathBuf>,
    },
    /// Copy the database and the files in the home [default: into the home's backups folder]
    Backup { file: Option<PathBuf> },
    /// Go back to a backup [default: the latest]
    Restore { file: Option<PathBuf> },
    /// Put back entries and notes that evolve wrote and that are gone from their files
    Recover { ids: Vec<String> },
    /// List the reusable fixes with their scores, or save or remove one
    Genes {
        #[command(subcommand)]
        action: Option<super::sharing::GenesAction>,
    },
    /// Show exactly what would leave for your team's hub, ask, and share it
    Share(super::team::ShareArgs),
    /// Exchange what is shared with your team's hub
    Sync,
    /// Write a bundle to share, and signals, proposals and events as JSONL
    Export(crate::exchange::ExportArgs),
    /// Read a bundle, or another tool's memories, signals or genes
    Import(crate::exchange::ImportArgs),
    /// Show what was imported and waits to be accepted or rejected
    Quarantine,
    /// Print the record of changes and decisions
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
    /// List, trust, merge or forget workspaces
    #[command(subcommand)]
    Workspace(WorkspaceAction),
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
    /// Write each tool's JSON schemas into a folder
    #[command(hide = true)]
    Schemas { folder: PathBuf },
}

#[derive(clap::Args)]
pub struct ReviewPage {
    /// Also write it as one self-contained web page
    #[arg(long, value_name = "FILE", conflicts_with = "all")]
    pub html: Option<PathBuf>,
    /// The page covers the seven days that end with the date
    #[arg(long, requires = "html")]
    pub week: bool,
    /// Also write the reviews and the shared lessons as a static site with a feed
    #[arg(long, value_name = "FOLDER")]
    pub site: Option<PathBuf>,
    /// Print only the digest, as a chat gets it
    #[arg(long)]
    pub digest: bool,
}

#[derive(Subcommand)]
pub enum ServiceAction {
    /// Start it now and at every login, and again after a failure
    Install {
        /// Where it serves MCP and the dashboard
        #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8765")]
        http: SocketAddr,
    },
    /// Start it
    Start,
    /// Stop it until the next start or login
    Stop,
    /// Show whether it runs, and where its log is
    Status,
    /// Stop it and remove its definition; your data stays
    Uninstall,
}

#[derive(Subcommand)]
pub enum TokenAction {
    /// Create a token that is bound to the workspace
    Create {
        #[arg(long)]
        name: Option<String>,
        /// Let it also add, replace and forget global memories
        #[arg(long)]
        global: bool,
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
    /// Take the text in a project's own files as yours, and follow its links
    Trust {
        /// Its name or folder [default: the current one]
        name: Option<String>,
    },
    /// Give one workspace's lessons, notes and history to another, for good
    Merge {
        /// The name or folder of the one that ends
        from: String,
        /// The name or folder of the one that stays
        into: String,
    },
    /// Take a workspace off the schedule; its files stay
    Forget {
        /// Its name or folder [default: the current one]
        name: Option<String>,
    },
}

#[derive(Subcommand)]
pub enum InstructionsAction {
    /// Look through your prompts for rules, and keep or drop each with one key
    Choose,
}

#[derive(Subcommand)]
pub enum RulesAction {
    /// Put the rules of an earlier version in force; 0 has none
    Restore { version: u32 },
}
