//! A day's record of who we are and where the files and the ledger stood. It is checked around each change.

use anyhow::{Result, bail};
use chrono::TimeDelta;
use evolve_base::clock::Time;
use evolve_base::text;
use evolve_store::database::Sql;
use evolve_store::{Cx, ledger};
use rusqlite::Connection;
use serde::{Deserialize, Serialize};

use super::witness::Witness;

const VALID: TimeDelta = TimeDelta::hours(24);
/// The first record that has to be intact. The owner's `resume` moves it past known damage.
const TRUSTED_FROM: &str = "passport.from";

#[derive(Serialize, Deserialize)]
struct Passport {
    fingerprint: String,
    root: String,
    tip: String,
    issued: Time,
    /// Binds the other four.
    seal: String,
}

impl Passport {
    fn expected_seal(&self) -> String {
        text::sha256(
            [&self.fingerprint, &self.root, &self.tip, &self.issued.to_rfc3339()].map(String::as_str).join("\0"),
        )
    }
}

/// Tells this home and workspace from a copy of them elsewhere.
fn fingerprint(cx: Cx) -> String {
    text::key_of(&[
        &evolve_base::paths::resolve(&cx.store.home.path("")).to_string_lossy(),
        &cx.ws.root.to_string_lossy(),
    ])
}

fn key(cx: Cx) -> String {
    format!("passport.{}", cx.ws.id)
}

pub fn issue(cx: Cx, witness: &Witness) -> Result<()> {
    let mut passport = Passport {
        fingerprint: fingerprint(cx),
        root: witness.root.clone(),
        tip: witness.tip.clone(),
        issued: cx.now(),
        seal: String::new(),
    };
    passport.seal = passport.expected_seal();
    cx.db.set_setting(&key(cx), &serde_json::to_string(&passport)?)
}

/// Fails if the ledger is broken, or no longer leads through a valid passport.
pub fn check(cx: Cx) -> Result<()> {
    let Some(problem) = problem(cx)? else { return Ok(()) };
    bail!("no change is made while {problem}; look at `evolve verify`, and `evolve resume` goes on from here")
}

pub fn problem(cx: Cx) -> Result<Option<String>> {
    let from = cx.db.setting(TRUSTED_FROM)?.and_then(|number| number.parse().ok()).unwrap_or(1);
    let stored = cx.db.setting(&key(cx))?.map(|stored| serde_json::from_str::<Passport>(&stored));
    let problem = match (ledger::first_break(cx.db, from)?, stored) {
        (Some(broken), _) => broken.to_string(),
        (_, None) => return Ok(None),
        (_, Some(Ok(passport))) if passport.seal == passport.expected_seal() => match passport {
            Passport { issued, .. } if cx.now() - issued > VALID => return Ok(None),
            Passport { fingerprint: own, .. } if own != fingerprint(cx) => {
                "the passport is for a home or workspace in another place".to_owned()
            }
            Passport { root, tip, .. } if !ledger::has_witness(cx.db, &root, &tip)? => {
                "the ledger no longer holds the passport's tip".to_owned()
            }
            _ => return Ok(None),
        },
        _ => "the passport was altered".to_owned(),
    };
    Ok(Some(problem))
}

pub fn start_afresh(db: &Connection) -> Result<()> {
    db.remove_settings("passport.")?;
    let broken = ledger::first_break(db, 1)?.is_some();
    db.set_setting(TRUSTED_FROM, &if broken { ledger::last_number(db)? } else { 1 }.to_string())
}
