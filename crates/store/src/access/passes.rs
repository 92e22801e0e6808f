//! The owner's sign-in to the dashboard. It shares nothing with agents' tokens, and only hashes are stored.

use anyhow::Result;
use chrono::TimeDelta;
use evolve_base::choice::choice;
use evolve_base::text;

use crate::Store;
use crate::database::Sql;

pub const LINK_LIFE: TimeDelta = TimeDelta::minutes(10);
pub const SESSION_LIFE: TimeDelta = TimeDelta::days(30);

choice!(Pass { Link = "link", Session = "session" });

/// A code that signs in one browser.
pub fn invite(store: &Store) -> Result<String> {
    issue(store, Pass::Link, LINK_LIFE)
}

/// Trades a code for a session's secret. `None` if the code is unknown, used or too old.
pub fn sign_in(store: &Store, code: &str) -> Result<Option<String>> {
    let sql = "DELETE FROM owner_passes WHERE hash = ? AND kind = ? AND expires > ?";
    let used = store.connect()?.run(sql, (text::sha256(code), Pass::Link, store.clock.now()))?;
    (used > 0).then(|| issue(store, Pass::Session, SESSION_LIFE)).transpose()
}

pub fn is_signed_in(store: &Store, secret: &str) -> Result<bool> {
    let sql = "SELECT count(*) FROM owner_passes WHERE hash = ? AND kind = ? AND expires > ?";
    Ok(store.connect()?.count(sql, (text::sha256(secret), Pass::Session, store.clock.now()))? > 0)
}

pub fn sign_out(store: &Store, secret: &str) -> Result<()> {
    store.connect()?.run("DELETE FROM owner_passes WHERE hash = ?", [text::sha256(secret)]).map(drop)
}

/// Ends every session, and voids the links that are not used yet.
pub fn sign_out_everywhere(store: &Store) -> Result<()> {
    store.connect()?.run("DELETE FROM owner_passes", []).map(drop)
}

fn issue(store: &Store, kind: Pass, life: TimeDelta) -> Result<String> {
    let (db, now, secret) = (store.connect()?, store.clock.now(), text::random_hex(48));
    db.run("DELETE FROM owner_passes WHERE expires <= ?", [now])?;
    db.run("INSERT INTO owner_passes VALUES (?, ?, ?)", (text::sha256(&secret), kind, now + life))?;
    Ok(secret)
}
