//! Hermes's `state.db`. Only its `sessions` and `messages` tables are read.

use std::path::Path;

use anyhow::Result;
use chrono::DateTime;
use rusqlite::{Connection, Row};
use serde_json::Value;

use super::{Position, ROWS_A_COMMIT, Reader, Thread};
use crate::observe::{Attempt, Event, Finish, Host, What, text_of};
use crate::store::Sql;

struct Message {
    id: i64,
    thread: Thread,
    events: Vec<Event>,
}

pub fn read_database(reader: &mut Reader, theirs: &Connection, path: &Path) -> Result<()> {
    let source = path.to_string_lossy();
    let mut next = reader.destination.position(reader.db, &source)?.next as i64;
    if theirs.value::<i64>("SELECT max(id) FROM messages", [])?.is_some_and(|last| last + 1 < next) {
        next = 0;
    }
    loop {
        let sql = "SELECT m.id, session_id, role, content, tool_call_id, tool_calls, timestamp, cwd, model
                   FROM messages m JOIN sessions s ON s.id = session_id WHERE m.id >= ? ORDER BY m.id LIMIT ?";
        let messages = theirs.rows(sql, (next, ROWS_A_COMMIT), message)?;
        if messages.is_empty() {
            return Ok(());
        }
        for run in messages.chunk_by(|a, b| a.thread == b.thread) {
            next = run[run.len() - 1].id + 1;
            let position = Position { next: next as u64, thread: run[0].thread.clone(), ..Position::default() };
            reader.commit(&source, &position, run.iter().flat_map(|message| message.events.clone()).collect())?;
        }
    }
}

fn message(row: &Row) -> rusqlite::Result<Message> {
    let text = |column: &str| {
        Ok::<_, rusqlite::Error>(
            row.get_ref(column)?.as_bytes().map(|bytes| String::from_utf8_lossy(bytes).into_owned()).ok(),
        )
    };
    let content = text("content")?.unwrap_or_default();
    let content = content
        .strip_prefix("\0json:")
        .and_then(|json| crate::json::parse(json).ok())
        .map_or(content.clone(), |blocks: Value| text_of(&blocks));
    let id: i64 = row.get("id")?;
    let whats = match text("role")?.as_deref() {
        Some("user") => Vec::from_iter(What::from_user(&content)),
        Some("tool") => Vec::from_iter(
            text("tool_call_id")?.map(|id| What::Result(id, Finish::from_json_result(unwrapped(&content)))),
        ),
        Some("assistant") => {
            let calls: Vec<Value> =
                text("tool_calls")?.and_then(|json| crate::json::parse(&json).ok()).unwrap_or_default();
            if calls.is_empty() {
                vec![What::Answered]
            } else {
                calls.iter().filter_map(|call| attempt(call, id)).collect()
            }
        }
        _ => Vec::new(),
    };
    let at = DateTime::from_timestamp_millis((row.get::<_, Option<f64>>("timestamp")?.unwrap_or(0.0) * 1e3) as i64)
        .unwrap_or_default();
    let thread = Thread {
        host: Some(Host::Hermes),
        session: row.get("session_id")?,
        folder: text("cwd")?.map(Into::into),
        model: text("model")?,
        commands: Vec::new(),
    };
    Ok(Message { id, thread, events: whats.into_iter().map(|what| Event { at, what }).collect() })
}

/// The history has the result of a web or MCP tool inside a warning, which a hook does not get.
fn unwrapped(result: &str) -> &str {
    let inner = || Some(result.strip_prefix("<untrusted_tool_result")?.split_once("\n\n")?.1);
    inner().map_or(result, |inner| inner.trim_end().trim_end_matches("</untrusted_tool_result>"))
}

fn attempt(call: &Value, message: i64) -> Option<What> {
    let function = call.get("function").unwrap_or(call);
    let arguments = function["arguments"]
        .as_str()
        .and_then(|json| crate::json::parse(json).ok())
        .unwrap_or_else(|| function["arguments"].clone());
    Some(What::Call(
        Attempt::new(call["id"].as_str()?, function["name"].as_str()?, &arguments, Some(&message.to_string())),
        None,
    ))
}
