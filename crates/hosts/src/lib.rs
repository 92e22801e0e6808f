//! Everything that is particular to a host: a folder for each, and a row in the table below.
//!
//! It turns what hosts say and write into one kind of event, and knows nothing of the store.

pub mod classify;
mod event;
mod finish;
pub mod history;
pub mod hook;
mod row;
pub mod setup;
mod wire;

mod claude_code;
mod codex;
mod hermes;
mod openclaw;
mod opencode;

pub use event::{Attempt, Event, MARK, UserMessage, What, field_text};
pub use finish::Finish;
pub use row::{Abilities, Exists, Row, has_an_agents_files, is_a_hosts_own_folder, project_folder, variables};

row::table! {
    ClaudeCode = "claude-code" => claude_code::ROW,
    Openclaw = "openclaw" => openclaw::ROW,
    Hermes = "hermes" => hermes::ROW,
    Codex = "codex" => codex::ROW,
    Opencode = "opencode" => opencode::ROW,
}
