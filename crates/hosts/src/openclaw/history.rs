//! OpenClaw's events, as lines of a transcript or as rows of `transcript_events`.

use std::io::Read;

use anyhow::Result;
use evolve_base::json;
use rusqlite::Connection;
use serde::Deserialize;
use serde_json::Value;

use super::wording::{self, Details};
use crate::history::{ROWS_A_COMMIT, Sink, Thread, parse_record};
use crate::wire::{Blocks, Flag, Stamp, Table, Text};
use crate::{Attempt, Host, What};

const EVENT_BYTES: u64 = 64 << 20;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Record {
    #[serde(rename = "type")]
    kind: Text,
    id: Text,
    cwd: Text,
    timestamp: Stamp,
    message: Table<Message>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Message {
    role: Text,
    content: Blocks<Block>,
    model: Text,
    stop_reason: Text,
    error_message: Text,
    tool_call_id: Text,
    tool_name: Text,
    is_error: Flag,
    details: Table<Details>,
    provenance: Table<Provenance>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Provenance {
    kind: Text,
}

/// A text or a `toolCall`.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Block {
    #[serde(rename = "type")]
    kind: Text,
    text: Text,
    id: Text,
    name: Text,
    arguments: Value,
}

pub fn read(line: &str, thread: &mut Thread) -> Option<(Stamp, Vec<What>)> {
    let record: Record = json::parse(line).ok()?;
    let (message, text) = (&record.message, || record.message.content.text(|block| &block.text));
    let whats = match (&*record.kind, &*message.role) {
        ("session", _) => {
            thread.session = record.id.get().unwrap_or(&thread.session).to_owned();
            thread.folder = record.cwd.get().map(Into::into);
            Vec::new()
        }
        ("compaction", _) => vec![What::Compacted],
        ("message", "user") => {
            let is_a_persons = wording::is_from_a_person(&message.provenance.kind);
            let text = text();
            wording::user_message(&text)
                .sent_by_the_owner(is_a_persons)
                .sent_by_a_stranger(wording::names_a_group(&text))
                .whats()
        }
        ("message", "assistant") => {
            thread.model = message.model.owned().or(thread.model.take());
            assistant(message)
        }
        ("message", "toolResult") => {
            let finish = wording::finish(&message.tool_name, &text(), message.is_error.is_true(), &message.details);
            Vec::from_iter(message.tool_call_id.owned().map(|id| What::Result(id, finish)))
        }
        _ => Vec::new(),
    };
    Some((record.timestamp, whats))
}

fn assistant(message: &Message) -> Vec<What> {
    let calls: Vec<&Block> = message.content.list.iter().filter(|block| block.kind == "toolCall").collect();
    let call = |block: &&Block| {
        let (tool, input) = wording::real_call(block.name.get()?, &block.arguments);
        Some(What::Call(Attempt::new(block.id.get()?, tool, input, calls[0].id.get()), None))
    };
    let stop = match &*message.stop_reason {
        "error" => Some(What::from_api_error(message.error_message.get().unwrap_or("error"))),
        "aborted" => Some(What::Interrupted),
        "length" => Some(What::OutOfBudget),
        _ => calls.is_empty().then_some(What::Answered),
    };
    calls.iter().filter_map(call).chain(stop).collect()
}

pub fn read_database(theirs: &Connection, sink: &mut dyn Sink) -> Result<()> {
    let mut sessions = theirs.prepare("SELECT session_id, max(seq) FROM transcript_events GROUP BY session_id")?;
    let sessions: Vec<(String, i64)> = sessions.query_map([], |row| row.try_into())?.collect::<Result<_, _>>()?;
    let mut later = theirs.prepare(
        "SELECT seq, event_json, event_zstd FROM transcript_events WHERE session_id = ? AND seq >= ? ORDER BY seq LIMIT ?",
    )?;
    for (session, last) in sessions {
        let mut position = sink.position(Some(&session))?;
        position.thread.host = Some(Host::Openclaw);
        while (position.next as i64) <= last {
            let rows = later.query_map((&session, position.next as i64, ROWS_A_COMMIT), |row| row.try_into())?;
            let rows: Vec<(i64, Option<String>, Option<Vec<u8>>)> = rows.collect::<Result<_, _>>()?;
            position.next = rows.last().map_or(last, |(seq, ..)| *seq) as u64 + 1;
            let (mut events, mut skipped) = (Vec::new(), 0);
            for (_, json, compressed) in rows {
                let json = json.or_else(|| decompress(&compressed?));
                let parsed = json.and_then(|json| parse_record(&json, &mut position.thread, sink.now()));
                skipped += u32::from(parsed.is_none());
                events.extend(parsed.into_iter().flatten());
            }
            position.thread.session.clone_from(&session);
            sink.commit(Some(&session), &position, events, skipped)?;
        }
    }
    Ok(())
}

fn decompress(bytes: &[u8]) -> Option<String> {
    std::io::read_to_string(zstd::Decoder::new(bytes).ok()?.take(EVENT_BYTES)).ok()
}
