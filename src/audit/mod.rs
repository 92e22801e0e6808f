//! Evidence that nothing changed unseen: which files are watched, witnesses of them, and the passport.

mod merkle;
pub mod passport;
pub mod protected;
pub mod witness;

use std::path::PathBuf;

use anyhow::Result;
use evolve_store::Store;
use evolve_store::ledger::{self, Break};
use rusqlite::Connection;
use serde::Serialize;

#[derive(Debug, Serialize)]
pub struct Verification {
    pub ok: bool,
    pub records: i64,
    pub tip: String,
    pub first_break: Option<Break>,
    /// Why it is not ok.
    pub problems: Vec<String>,
    /// No fault: hosts and owners edit these files routinely.
    pub changed_outside: Vec<PathBuf>,
}

/// `known_tip` is a copy from off the machine, such as a digest's.
pub fn verify(store: &Store, db: &Connection, known_tip: Option<&str>) -> Result<Verification> {
    let first_break = ledger::first_break(db, 1)?;
    let mut problems: Vec<String> = first_break.iter().map(Break::to_string).chain(witness::first_false(db)?).collect();
    if let Some(tip) = known_tip
        && !ledger::contains(db, tip)?
    {
        problems.push(format!("no record has the hash {tip}, so the ledger was rewritten or restored since then"));
    }
    let changed_outside = witness::changed_outside(db, store.clock.now())?;
    Ok(Verification {
        ok: problems.is_empty(),
        records: ledger::last_number(db)?,
        tip: ledger::tip(db)?,
        first_break,
        problems,
        changed_outside,
    })
}
