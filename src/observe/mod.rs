//! What agents do, seen through hooks and read from their hosts' history, as one kind of event.
//!
//! Only short, masked excerpts are kept. This layer knows nothing of proposals or reviews.

pub mod analysis;
mod call;
pub mod catch_up;
pub mod contradictions;
mod erased;
mod facts;
pub mod footprint;
pub mod habits;
pub mod history;
pub mod holdout;
pub mod holds;
pub mod impact;
pub mod learning;
pub mod record;
pub mod sayings;
pub mod score;
mod session;
pub mod settle;
pub mod showings;
pub mod spool;
pub mod trend;
pub mod waste;

use anyhow::Result;
use evolve_hosts::classify;
pub use evolve_hosts::classify::Category;
pub use evolve_hosts::{Attempt, Event, Finish, Host, MARK, What, field_text};
pub use evolve_learn::{Outcome, Report, ToolKind};
use evolve_store::database::Sql;
use rusqlite::Connection;

pub use call::{LOG_TOOL, ToolCall};
pub use session::{Ending, Session, TurnKind};

/// The scheduler sweeps the history of registered hosts only.
pub fn set_registered(db: &Connection, host: Host, registered: bool) -> Result<()> {
    db.set_setting(&format!("host.{host}"), &registered.to_string())
}

pub fn registered(db: &Connection) -> Result<Vec<Host>> {
    let settings = db.settings_under("host.")?;
    Ok(settings.iter().filter(|(_, is_on)| is_on == "true").filter_map(|(name, _)| Host::parse(name)).collect())
}
