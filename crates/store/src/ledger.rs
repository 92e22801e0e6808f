//! The append-only hash chain of what was decided and changed. It holds ids and hashes, never a memory's text.

use std::cell::RefCell;
use std::collections::HashSet;
use std::fmt;

use anyhow::Result;
use evolve_base::choice::choice;
use evolve_base::clock::Time;
use evolve_base::text;
use rusqlite::{Connection, Params};
use serde::Serialize;
use serde_json::Value;

use crate::database::{self, Sql};
use crate::ids::WorkspaceId;
use crate::{Cx, Store};

choice! {
    /// The way by which a request came in. `Shell` is the command line without a terminal.
    Door {
        Mcp = "mcp", Terminal = "terminal", Shell = "shell", Dashboard = "dashboard", Hook = "hook", Scheduler = "scheduler",
        Telegram = "telegram", Feishu = "feishu", Openclaw = "openclaw",
    }
}

choice! {
    /// What an event says was done.
    Act {
        Proposed = "proposed", Approved = "approved", Applied = "applied", Kept = "kept", Reverted = "reverted",
        Rejected = "rejected", Stale = "stale", Failed = "failed", VotedGood = "voted_good", VotedBad = "voted_bad",
        VotedNeutral = "voted_neutral", AwaitsOwner = "awaits_owner", GoneFromFile = "gone_from_file",
        BackInFile = "back_in_file", FixAccepted = "fix_accepted", Forgotten = "forgotten", Reflected = "reflected",
        Selected = "selected", RepairLoopStopped = "repair_loop_stopped", GeneSaved = "gene_saved",
        GeneRemoved = "gene_removed", Imported = "imported", ImportAccepted = "import_accepted",
        ImportRejected = "import_rejected", Merged = "merged", Witnessed = "witnessed", EditedOutside = "edited_outside",
        Paused = "paused", Resumed = "resumed", LevelChanged = "level_changed", BreakerOpened = "breaker_opened",
        Restored = "restored", Trusted = "trusted", Erased = "erased", Shared = "shared", Withdrawn = "withdrawn",
    }
}

#[derive(Debug, Serialize)]
pub struct Event {
    pub seq: i64,
    pub at: Time,
    pub who: String,
    pub door: Door,
    pub event: Act,
    pub subject: String,
    pub detail: Value,
    /// Covers this event and the hash of the one before it.
    pub hash: String,
}

thread_local! {
    static ACTOR: RefCell<Option<String>> = const { RefCell::new(None) };
}

/// Records what `work` does on this thread in someone's name, such as a chat user's.
pub fn acting_as<T>(who: String, work: impl FnOnce() -> T) -> T {
    let outer = ACTOR.replace(Some(who));
    let result = work();
    ACTOR.set(outer);
    result
}

fn actor(door: Door) -> String {
    ACTOR.with_borrow(Clone::clone).unwrap_or_else(|| match door {
        Door::Mcp | Door::Hook => "agent".to_owned(),
        Door::Scheduler => "evolve".to_owned(),
        Door::Terminal | Door::Shell => std::env::var("USER").unwrap_or_else(|_| "local user".to_owned()),
        _ => "owner".to_owned(),
    })
}

pub fn record(cx: Cx, door: Door, event: Act, subject: &str, detail: Value) -> Result<()> {
    append(cx.db, cx.now(), Some(cx.ws.id), door, event, subject, &detail)
}

/// For what concerns every workspace.
pub fn record_for_home(
    store: &Store,
    db: &Connection,
    door: Door,
    event: Act,
    subject: &str,
    detail: Value,
) -> Result<()> {
    append(db, store.clock.now(), None, door, event, subject, &detail)
}

fn append(
    db: &Connection,
    at: Time,
    workspace: Option<WorkspaceId>,
    door: Door,
    event: Act,
    subject: &str,
    detail: &Value,
) -> Result<()> {
    db.atomically(|| {
        let (previous, at, who, detail) = (tip(db)?, at.to_rfc3339(), actor(door), detail.to_string());
        let hash = seal(&[&previous, &at, &workspace.map(|id| id.to_string()).unwrap_or_default(), &who, door.as_str(), event.as_str(), subject, &detail]);
        let sql = "INSERT INTO ledger (previous, at, workspace, who, door, event, subject, detail, hash) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)";
        db.run(sql, (previous, at, workspace, who, door, event, subject, detail, hash)).map(drop)
    })
}

fn seal(fields: &[&str]) -> String {
    text::sha256(fields.join("\0"))
}

/// The hash of the last event, which covers them all. Empty before the first.
pub fn tip(db: &Connection) -> Result<String> {
    Ok(db.value("SELECT hash FROM ledger ORDER BY seq DESC LIMIT 1", [])?.unwrap_or_default())
}

/// Whether an event's hash starts with `prefix`.
pub fn contains(db: &Connection, prefix: &str) -> Result<bool> {
    Ok(db.count("SELECT count(*) FROM ledger WHERE substr(hash, 1, length(?1)) = lower(?1)", [prefix])? > 0)
}

pub fn last_number(db: &Connection) -> Result<i64> {
    Ok(db.value("SELECT seq FROM sqlite_sequence WHERE name = 'ledger'", [])?.unwrap_or(0))
}

/// The workspace's and the home's events after number `seq`, oldest first.
pub fn after(cx: Cx, seq: i64) -> Result<Vec<Event>> {
    select(
        cx.db,
        "(workspace IN (SELECT id FROM workspaces WHERE ? IN (id, merged_into)) OR workspace IS NULL) AND seq > ? ORDER BY seq",
        (cx.ws.id, seq),
    )
}

/// What `work` records is put down to a user of a chat.
pub fn as_user<T>(door: Door, user: &str, work: impl FnOnce() -> Result<T>) -> Result<T> {
    acting_as(format!("{door}:{user}"), work)
}

pub fn last_own(cx: Cx) -> Result<Option<Event>> {
    Ok(select(cx.db, "workspace = ? ORDER BY seq DESC LIMIT 1", [cx.ws.id])?.pop())
}

/// Newest first.
pub fn latest(cx: Cx, act: Act, most: u32) -> Result<Vec<Event>> {
    select(cx.db, "workspace = ? AND event = ? ORDER BY seq DESC LIMIT ?", (cx.ws.id, act, most))
}

/// Whether it has this root under this tip.
pub fn has_witness(db: &Connection, root: &str, tip: &str) -> Result<bool> {
    Ok(db.count("SELECT count(*) FROM ledger WHERE hash = ? AND subject = ?", (tip, root))? > 0)
}

fn select(db: &Connection, condition: &str, params: impl Params) -> Result<Vec<Event>> {
    db.rows(&format!("SELECT * FROM ledger WHERE {condition}"), params, |row| {
        Ok(Event {
            seq: row.get("seq")?,
            at: row.get("at")?,
            who: row.get("who")?,
            door: row.get("door")?,
            event: row.get("event")?,
            subject: row.get("subject")?,
            detail: database::json(row, "detail")?,
            hash: row.get("hash")?,
        })
    })
}

choice!(Damage { Altered = "altered", Missing = "missing", Reordered = "reordered" });

/// The first record that is not as it was written.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Break {
    pub record: i64,
    pub damage: Damage,
}

impl fmt::Display for Break {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "record {} of the ledger is {}", self.record, self.damage)
    }
}

/// Checks the chain from record number `first` on.
pub fn first_break(db: &Connection, first: i64) -> Result<Option<Break>> {
    // Read before the rows, so that an event that is added meanwhile does not look missing.
    let last = last_number(db)?;
    let sql = "SELECT seq, hash, previous, at, workspace, who, door, event, subject, detail FROM ledger WHERE seq >= ? ORDER BY seq";
    let rows = db.rows(sql, [first], |row| {
        // Whatever a damaged row holds is compared as text.
        let text = |column| {
            Ok::<_, rusqlite::Error>(row.get_ref(column)?.as_bytes().map_or_else(
                |_| row.get::<_, i64>(column).map(|number| number.to_string()).unwrap_or_default(),
                |bytes| String::from_utf8_lossy(bytes).into_owned(),
            ))
        };
        let fields = (2..10).map(text).collect::<Result<Vec<_>, _>>()?;
        let hash = text(1)?;
        Ok((
            row.get::<_, i64>(0)?,
            seal(&fields.iter().map(String::as_str).collect::<Vec<_>>()) == hash,
            fields[0].clone(),
            hash,
        ))
    })?;
    let hashes: HashSet<&String> = rows.iter().map(|(.., hash)| hash).collect();
    let mut before = (first == 1).then_some("");
    for (record, (seq, intact, previous, hash)) in (first..).zip(&rows) {
        let linked = before.is_none_or(|before| before == previous);
        let damage = match (*seq == record, intact, linked) {
            (true, true, true) => None,
            (true, false, _) => Some((record, Damage::Altered)),
            (_, true, false) if hashes.contains(previous) => Some((record, Damage::Reordered)),
            // The record before was rewritten together with its hash.
            (true, true, false) => Some(((record - 1).max(first), Damage::Altered)),
            (false, ..) => Some((record, Damage::Missing)),
        };
        if let Some((record, damage)) = damage {
            return Ok(Some(Break { record, damage }));
        }
        before = Some(hash);
    }
    let next = first + rows.len() as i64;
    Ok((next <= last).then_some(Break { record: next, damage: Damage::Missing }))
}

#[cfg(test)]
mod tests {
    use rand::RngExt;
    use rand::SeedableRng;
    use rand::rngs::StdRng;

    use super::*;

    #[test]
    fn any_single_damage_is_named_with_its_record() -> Result<()> {
        let mut rng = StdRng::seed_from_u64(7);
        let db = Connection::open_in_memory()?;
        db.execute_batch(include_str!("database/format_1.sql"))?;
        db.execute_batch("DROP TRIGGER ledger_no_update; DROP TRIGGER ledger_no_delete; PRAGMA foreign_keys = OFF;")?;
        for _ in 0..300 {
            db.execute_batch("BEGIN")?;
            let length = rng.random_range(2..12);
            for number in 0..length {
                append(
                    &db,
                    Time::default(),
                    rng.random_bool(0.5).then_some(WorkspaceId(1)),
                    Door::Mcp,
                    Act::Proposed,
                    &format!("P-{number}"),
                    &Value::Null,
                )?;
            }
            assert_eq!(first_break(&db, 1)?, None);
            let record = rng.random_range(1..=length);
            let column = ["at", "workspace", "who", "door", "event", "subject", "detail", "previous", "hash"]
                [rng.random_range(0..9)];
            let (damage, sql) = match rng.random_range(0..3) {
                0 => (Damage::Missing, format!("DELETE FROM ledger WHERE seq = {record}")),
                1 if record < length => {
                    let other = rng.random_range(record + 1..=length);
                    let moves = [(record, 0), (other, record), (0, other)]
                        .map(|(from, to)| format!("UPDATE ledger SET seq = {to} WHERE seq = {from};"));
                    (Damage::Reordered, moves.concat())
                }
                _ => (Damage::Altered, format!("UPDATE ledger SET {column} = 99 WHERE seq = {record}")),
            };
            db.execute_batch(&sql)?;
            assert_eq!(first_break(&db, 1)?, Some(Break { record, damage }), "{sql}");
            db.execute_batch("ROLLBACK")?;
        }
        Ok(())
    }
}
