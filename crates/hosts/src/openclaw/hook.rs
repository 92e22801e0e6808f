//! The events that our OpenClaw plugin passes on.

use std::path::Path;

use evolve_base::paths::Place;
use evolve_base::text;
use serde::Deserialize;
use serde_json::{Value, json};

use super::wording::{self, Details};
use crate::hook::{Answer, Hooked, Moment, Objection, Tool};
use crate::wire::{Flag, Number, Prose, ProseOr, Table, Text};
use crate::{Host, What};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Event {
    #[serde(alias = "hook_event_name")]
    event: Text,
    session_id: Text,
    /// Names the agent and the chat, as in `agent:main:telegram:group:1`.
    session_key: Text,
    workspace_dir: Text,
    cwd: Text,
    model: Text,
    prompt: Text,
    result: ProseOr<Outcome>,
    duration_ms: Number,
    /// Of a call or of a turn. It may be only the first line.
    error: Text,
    success: Flag,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Call {
    tool_name: String,
    #[serde(default)]
    tool_call_id: Text,
    #[serde(default)]
    params: Value,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Outcome {
    content: Prose,
    is_error: Flag,
    details: Table<Details>,
}

pub fn read(json: &Value) -> serde_json::Result<Option<Hooked>> {
    let event = Event::deserialize(json)?;
    let moment = match &*event.event {
        "before_prompt_build" => Moment::Prompt { message: wording::user_message(&event.prompt), opens: true },
        "before_tool_call" => {
            let call = Call::deserialize(json)?;
            Moment::BeforeCall(Tool { name: call.tool_name, call_id: call.tool_call_id.owned(), input: call.params })
        }
        "after_tool_call" => after(&event, &Call::deserialize(json)?),
        "agent_end" if event.success.is_false() => {
            Moment::Other(event.error.get().map_or(What::Interrupted, What::from_api_error))
        }
        "agent_end" => Moment::Other(What::Answered),
        "session_end" => Moment::Other(What::Closed),
        "after_compaction" => Moment::Other(What::Compacted),
        _ => return Ok(None),
    };
    let (session, folder) =
        (event.session_id.get().or(event.session_key.get()), event.workspace_dir.get().or(event.cwd.get()));
    let hooked = Hooked::new(Host::Openclaw, &event.event, session, folder, moment);
    Ok(Some(Hooked {
        place: event.workspace_dir.get().map_or(hooked.place, |folder| Place::Named(folder.into())),
        in_group: text::has_any(&event.session_key, &[":group:", ":channel:"]),
        model: event.model.owned(),
        ..hooked
    }))
}

fn after(event: &Event, call: &Call) -> Moment {
    // Before a call, the tool inside a `tool_call` has an event of its own. After it, it has none.
    let (name, params) = wording::real_call(&call.tool_name, &call.params);
    let ProseOr { prose, fields: outcome } = &event.result;
    let said = prose.as_ref().unwrap_or(&outcome.content.0);
    let said = if said.trim().is_empty() { &*event.error } else { said };
    let finish =
        wording::finish(name, said, outcome.is_error.is_true() || event.error.get().is_some(), &outcome.details);
    Moment::AfterCall {
        tool: Tool { name: name.to_owned(), input: params.clone(), call_id: call.tool_call_id.owned() },
        finish: finish.taking(event.duration_ms.0),
        heard: true,
    }
}

pub fn write(_: &str, answer: Answer) -> Option<Value> {
    match answer.objection {
        Some(Objection::Block(reason)) => Some(json!({"block": true, "blockReason": reason})),
        Some(Objection::Ask(question)) => Some(json!({"ask": question})),
        None if answer.rewritten.is_some() => Some(json!({"params": answer.rewritten})),
        None => answer.context.map(|context| json!({"context": context})),
    }
}

pub fn sample_failure(folder: &Path, command: &str, error: &str) -> Value {
    json!({
        "event": "after_tool_call", "sessionId": "doctor", "workspaceDir": folder, "toolCallId": "call-1",
        "toolName": "exec", "params": {"command": command},
        "result": {"content": [{"type": "text", "text": error}], "details": {"status": "completed", "exitCode": 1}},
    })
}
