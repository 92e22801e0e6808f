//! The append-only record of what was decided and changed. It holds ids and hashes, never a memory's text.

use anyhow::Result;
use serde::Serialize;
use serde_json::Value;

use crate::choice::choice;
use crate::clock::Instant;
use crate::env::Cx;
use crate::store::{self, Sql};
use crate::text;

choice! {
    /// The way by which a request came in. `Shell` is the command line without a terminal.
    Door { Mcp = "mcp", Terminal = "terminal", Shell = "shell", Hook = "hook", Scheduler = "scheduler" }
}

#[derive(Debug, Serialize)]
pub struct Event {
    pub seq: i64,
    pub at: Instant,
    pub door: Door,
    pub event: String,
    pub subject: String,
    pub detail: Value,
    /// Covers this event and the hash of the one before it.
    pub hash: String,
}

pub fn record(cx: Cx, door: Door, event: &str, subject: &str, detail: Value) -> Result<()> {
    cx.db.atomically(|| {
        let previous: String =
            cx.db.value("SELECT hash FROM ledger ORDER BY seq DESC LIMIT 1", [])?.unwrap_or_default();
        let (at, workspace, detail) = (cx.now().to_rfc3339(), cx.ws.id.to_string(), detail.to_string());
        let hash = text::sha256([&previous, &at, &workspace, door.as_str(), event, subject, &detail].join("\0"));
        let sql = "INSERT INTO ledger (at, workspace, door, event, subject, detail, hash) VALUES (?, ?, ?, ?, ?, ?, ?)";
        cx.db.run(sql, (at, cx.ws.id, door, event, subject, detail, hash)).map(drop)
    })
}

/// The workspace's events after number `seq`, oldest first.
pub fn after(cx: Cx, seq: i64) -> Result<Vec<Event>> {
    cx.db.rows("SELECT * FROM ledger WHERE workspace = ? AND seq > ? ORDER BY seq", (cx.ws.id, seq), |row| {
        Ok(Event {
            seq: row.get("seq")?,
            at: row.get("at")?,
            door: row.get("door")?,
            event: row.get("event")?,
            subject: row.get("subject")?,
            detail: store::json(row, "detail")?,
            hash: row.get("hash")?,
        })
    })
}
