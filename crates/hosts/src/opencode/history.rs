//! OpenCode's database. It also holds credentials, in tables that are never read.

use std::collections::BTreeMap;

use anyhow::Result;
use evolve_base::clock::Time;
use evolve_base::json;
use rusqlite::Connection;
use serde::Deserialize;
use serde_json::Value;

use super::wording;
use crate::history::{ROWS_A_COMMIT, Sink, Thread};
use crate::wire::{Flag, Number, Stamp, Table, Text};
use crate::{Attempt, Event, Host, What};

/// A row changes in place until its call has ended, so rows are read in the order of their last change.
const LATER_PARTS: &str =
    "SELECT part.time_updated, part.id, part.time_created, part.message_id, part.data, message.data
    FROM part JOIN message ON message.id = part.message_id
    WHERE part.session_id = ? AND (part.time_updated, part.id) > (?, ?) ORDER BY part.time_updated, part.id LIMIT ?";

#[derive(Default, Deserialize)]
#[serde(default)]
struct Message {
    role: Text,
    #[serde(rename = "modelID")]
    model: Text,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Part {
    #[serde(rename = "type")]
    kind: Text,
    text: Text,
    synthetic: Flag,
    /// Why a step has ended.
    reason: Text,
    tool: Text,
    #[serde(rename = "callID")]
    call_id: Text,
    state: Table<State>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct State {
    status: Text,
    input: Value,
    output: Text,
    error: Text,
    metadata: Table<Metadata>,
    time: Table<Times>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Metadata {
    exit: Number,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Times {
    start: Stamp,
    end: Stamp,
}

/// By id: its parent and its folder.
type Sessions = BTreeMap<String, (Option<String>, Option<String>)>;

pub fn read(theirs: &Connection, sink: &mut dyn Sink) -> Result<()> {
    let mut all = theirs.prepare("SELECT id, parent_id, directory FROM session")?;
    let sessions: Sessions =
        all.query_map([], |row| Ok((row.get(0)?, (row.get(1)?, row.get(2)?))))?.collect::<Result<_, _>>()?;
    let mut later = theirs.prepare(LATER_PARTS)?;
    for id in sessions.keys() {
        let mut position = sink.position(Some(id))?;
        position.thread = Thread { model: position.thread.model.take(), ..thread_of(id, &sessions) };
        loop {
            let rows =
                later.query_map((id, position.next as i64, &position.head, ROWS_A_COMMIT), |row| row.try_into())?;
            let rows: Vec<(i64, String, i64, String, String, String)> = rows.collect::<Result<_, _>>()?;
            let Some((changed, last, ..)) = rows.last() else { break };
            (position.next, position.head) = (*changed as u64, last.clone());
            let (mut events, mut skipped) = (Vec::new(), 0);
            for (_, _, created, round, part, message) in &rows {
                let at = Stamp::of_millis(*created).or(sink.now());
                match json::parse(part).and_then(|part| Ok((part, json::parse(message)?))) {
                    Ok((part, message)) => events.extend(events_of(&part, &message, round, at, &mut position.thread)),
                    Err(_) => skipped += 1,
                }
            }
            sink.commit(Some(id), &position, events, skipped)?;
        }
    }
    Ok(())
}

/// A subagent's session counts as part of the outermost one.
fn thread_of(id: &String, sessions: &Sessions) -> Thread {
    let parents = std::iter::successors(Some(id), |id| sessions.get(*id)?.0.as_ref());
    let root = parents.take(sessions.len()).last().unwrap_or(id);
    Thread {
        host: Some(Host::Opencode),
        session: root.clone(),
        folder: sessions.get(root).unwrap_or(&sessions[id]).1.clone().map(Into::into),
        agent: (root != id).then(|| id.clone()),
        ..Thread::default()
    }
}

fn events_of(part: &Part, message: &Message, round: &str, at: Time, thread: &mut Thread) -> Vec<Event> {
    let (state, is_the_sessions) = (&part.state, thread.agent.is_none());
    thread.model = message.model.owned().filter(|_| is_the_sessions).or(thread.model.take());
    let what = match (&*part.kind, &*part.reason) {
        ("tool", _) if state.status == "completed" || state.status == "error" => {
            let (tool, input) = wording::common_call(&part.tool, &state.input);
            let attempt =
                Attempt::new(&part.call_id, &tool, &input, Some(round)).made_in(None, thread.agent.as_deref());
            let error = (state.status == "error").then_some(&*state.error);
            let result =
                What::Result(attempt.id.clone(), wording::finish(&tool, &state.output, state.metadata.exit, error));
            let call = Event { at: state.time.start.or(at), what: What::Call(attempt, None) };
            return vec![call, Event { at: state.time.end.or(at), what: result }];
        }
        _ if !is_the_sessions => None,
        ("text", _) if message.role == "user" && !part.synthetic.is_true() => {
            return wording::user_message(&part.text).whats().into_iter().map(|what| Event { at, what }).collect();
        }
        ("compaction", _) => Some(What::Compacted),
        ("step-finish", "stop") => Some(What::Answered),
        ("step-finish", "length") => Some(What::OutOfBudget),
        _ => None,
    };
    Vec::from_iter(what.map(|what| Event { at, what }))
}
