//! Hermes's `state.db`.

use std::path::{Path, PathBuf};

use anyhow::Result;
use chrono::DateTime;
use evolve_base::{json, paths};
use rusqlite::{Connection, Row};
use serde::Deserialize;
use serde_json::Value;

use super::wording;
use crate::history::{Position, ROWS_A_COMMIT, Sink, Thread};
use crate::setup::settings::Settings;
use crate::wire::{Blocks, Prose, Table, Text};
use crate::{Attempt, Event, Host, What};

struct Message {
    id: i64,
    thread: Thread,
    events: Vec<Event>,
}

/// As OpenAI has it, or with the function's fields at the top.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Call {
    id: Text,
    function: Option<Box<Table<Self>>>,
    name: Text,
    /// JSON, usually as a string.
    arguments: Value,
}

pub fn read(theirs: &Connection, sink: &mut dyn Sink) -> Result<()> {
    let mut next = sink.position(None)?.next as i64;
    let last: Option<i64> = theirs.query_row("SELECT max(id) FROM messages", [], |row| row.get(0))?;
    if last.is_some_and(|last| last + 1 < next) {
        next = 0;
    }
    let if_there =
        |column| theirs.column_exists(None::<&str>, "sessions", column).map(|is| if is { column } else { "NULL" });
    let (source, chat_type) = (if_there("source")?, if_there("chat_type")?);
    let mut later = theirs.prepare(&format!(
        "SELECT m.id, session_id, role, content, tool_call_id, tool_calls, timestamp, cwd, model, {source} AS source,
             {chat_type} AS chat_type
         FROM messages m JOIN sessions s ON s.id = session_id WHERE m.id >= ? ORDER BY m.id LIMIT ?"
    ))?;
    let folder = gateway_folder();
    loop {
        let messages: Vec<Message> =
            later.query_map((next, ROWS_A_COMMIT), |row| message(row, folder.as_deref()))?.collect::<Result<_, _>>()?;
        if messages.is_empty() {
            return Ok(());
        }
        for run in messages.chunk_by(|a, b| a.thread == b.thread) {
            next = run[run.len() - 1].id + 1;
            let position = Position { next: next as u64, thread: run[0].thread.clone(), ..Position::default() };
            sink.commit(None, &position, run.iter().flat_map(|message| message.events.clone()).collect(), 0)?;
        }
    }
}

/// A gateway's sessions have no folder on record. Its agent works where `terminal.cwd` says.
fn gateway_folder() -> Option<PathBuf> {
    let config = Settings::read(&Host::Hermes.folder().ok()?.join("config.yaml")).ok()?;
    Some(paths::expand(Path::new(config.value()["terminal"]["cwd"].as_str()?))).filter(|folder| folder.is_absolute())
}

fn message(row: &Row, gateway_folder: Option<&Path>) -> rusqlite::Result<Message> {
    let text = |column: &str| {
        Ok::<_, rusqlite::Error>(
            row.get_ref(column)?.as_bytes().map(|bytes| String::from_utf8_lossy(bytes).into_owned()).ok(),
        )
    };
    let content = text("content")?.unwrap_or_default();
    let blocks = content.strip_prefix("\0json:").and_then(|json| json::parse(json).ok());
    let Prose(content) = blocks.unwrap_or(Prose(content));
    let id: i64 = row.get("id")?;
    let whats = match text("role")?.as_deref() {
        Some("user" | "assistant") if wording::is_a_summary(&content) && text("tool_calls")?.is_none() => {
            vec![What::Compacted]
        }
        Some("user") => {
            let is_a_persons = !matches!(text("source")?.as_deref(), Some("subagent" | "cron"));
            let in_group = text("chat_type")?.is_some_and(|kind| wording::is_a_group(&kind));
            wording::user_message(&content).sent_by_the_owner(is_a_persons).sent_by_a_stranger(in_group).whats()
        }
        Some("tool") => {
            Vec::from_iter(text("tool_call_id")?.map(|id| What::Result(id, wording::finish(unwrapped(&content)))))
        }
        Some("assistant") => {
            let calls: Blocks<Call> = text("tool_calls")?.and_then(|json| json::parse(&json).ok()).unwrap_or_default();
            let attempts = calls.list.iter().filter_map(|call| attempt(call, id));
            attempts.chain(calls.list.is_empty().then_some(What::Answered)).collect()
        }
        _ => Vec::new(),
    };
    let at = DateTime::from_timestamp_millis((row.get::<_, Option<f64>>("timestamp")?.unwrap_or(0.0) * 1e3) as i64)
        .unwrap_or_default();
    let thread = Thread {
        host: Some(Host::Hermes),
        session: row.get("session_id")?,
        folder: text("cwd")?.map(Into::into).or_else(|| gateway_folder.map(Path::to_owned)),
        model: text("model")?,
        ..Thread::default()
    };
    Ok(Message { id, thread, events: whats.into_iter().map(|what| Event { at, what }).collect() })
}

/// The history has the result of a web or MCP tool inside a warning, which a hook does not get.
fn unwrapped(result: &str) -> &str {
    let inner = || Some(result.strip_prefix("<untrusted_tool_result")?.split_once("\n\n")?.1);
    inner().map_or(result, |inner| inner.trim_end().trim_end_matches("</untrusted_tool_result>"))
}

fn attempt(call: &Call, message: i64) -> Option<What> {
    let function = call.function.as_ref().map_or(call, |function| &function.0);
    let parsed: Option<Value> = function.arguments.as_str().and_then(|json| json::parse(json).ok());
    let arguments = parsed.as_ref().unwrap_or(&function.arguments);
    Some(What::Call(Attempt::new(call.id.get()?, function.name.get()?, arguments, Some(&message.to_string())), None))
}
