//! What agents do, seen through hooks and read from their hosts' history, as one kind of event.
//!
//! Only short, masked excerpts are kept. This layer knows nothing of proposals or reviews.

pub mod analysis;
mod call;
pub mod contradictions;
mod facts;
pub mod habits;
pub mod history;
pub mod learning;
pub mod record;
pub mod score;
mod session;
pub mod settle;
pub mod showings;
pub mod spool;
pub mod trend;
pub mod waste;

use anyhow::Result;
use rusqlite::Connection;

pub use call::{LOG_TOOL, ToolCall};
use evolve_hosts::classify;
pub use evolve_hosts::classify::Category;
pub use evolve_hosts::{Attempt, Event, Finish, Host, MARK, What, field_text, text_of};
pub use evolve_learn::{Outcome, Report, ToolKind};
pub use session::{Ending, Session, TurnKind};

use crate::store::Sql;

/// The scheduler sweeps the history of registered hosts only.
pub fn set_registered(db: &Connection, host: Host, registered: bool) -> Result<()> {
    db.set_setting(&format!("host.{host}"), &registered.to_string())
}

pub fn registered(db: &Connection) -> Result<Vec<Host>> {
    let names: Vec<String> =
        db.column("SELECT substr(key, 6) FROM state WHERE key LIKE 'host.%' AND value = 'true'", [])?;
    Ok(names.iter().filter_map(|name| Host::parse(name)).collect())
}
