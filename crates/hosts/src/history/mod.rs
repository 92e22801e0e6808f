//! One record of a host's history as events.

mod claude_code;
mod message;
pub(crate) mod openclaw;

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::{Event, Host, Instant, json};

/// What earlier records said about the session that later ones belong to.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Thread {
    pub host: Option<Host>,
    pub session: String,
    pub folder: Option<PathBuf>,
    pub model: Option<String>,
    /// The ids of the shell calls that wait for their result. Only their output can hide a failure.
    #[serde(default)]
    pub commands: Vec<String>,
}

/// One line of either host's transcript. Unnamed fields, which hold most of the bytes, are skipped unread.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Record {
    #[serde(rename = "type")]
    kind: serde_json::Value,
    subtype: serde_json::Value,
    id: serde_json::Value,
    session_id: serde_json::Value,
    cwd: serde_json::Value,
    agent_id: serde_json::Value,
    timestamp: serde_json::Value,
    is_meta: serde_json::Value,
    is_sidechain: serde_json::Value,
    is_compact_summary: serde_json::Value,
    is_api_error_message: serde_json::Value,
    #[serde(deserialize_with = "message::pruned")]
    message: serde_json::Value,
}

/// `None` if the line is not a JSON object. A record of an unknown type has no events.
pub fn parse_record(line: &str, thread: &mut Thread, fallback_time: Instant) -> Option<Vec<Event>> {
    let record: Record = json::parse(line).ok()?;
    let written = record.timestamp.as_str().and_then(|time| time.parse().ok());
    let at = written.or_else(|| chrono::DateTime::from_timestamp_millis(record.timestamp.as_i64()?));
    // A year that SQLite cannot order is as good as none.
    let at = at.filter(|at| (2000..3000).contains(&chrono::Datelike::year(at))).unwrap_or(fallback_time);
    let whats = match record.kind.as_str() {
        Some("user" | "assistant" | "system") => claude_code::events(&record, thread),
        Some("session" | "message" | "compaction") => openclaw::events(&record, thread),
        _ => Vec::new(),
    };
    Some(whats.into_iter().map(|what| Event { at, what }).collect())
}
