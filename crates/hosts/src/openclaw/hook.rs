//! The events that our OpenClaw plugin passes on.

use std::path::Path;

use evolve_base::paths::Place;
use evolve_base::text;
use serde::Deserialize;
use serde_json::{Value, json};

use super::wording::{self, Details};
use crate::hook::{Answer, Hooked, Moment, Objection, Tool};
use crate::wire::{Flag, Number, Prose, ProseOr, Table, Text};
use crate::{Abilities, Host, What};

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
    parent_session_key: Text,
    in_group: Flag,
    /// Set if OpenClaw's configuration names its owners.
    sender_is_owner: Flag,
    incognito: Flag,
    prompt: Text,
    /// The prompt without what OpenClaw has put around it, where it gives that.
    current_user_message: Text,
    trigger: Text,
    provenance: Text,
    /// Why a session has ended.
    reason: Text,
    /// False where another runtime only reports a result.
    heard: Flag,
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
    let in_a_subagent = event.parent_session_key.get().is_some() || event.session_key.contains(":subagent:");
    let in_group = event.in_group.is_true() || text::has_any(&event.session_key, &[":group:", ":channel:"]);
    let is_a_users_turn = event.trigger.get().is_none_or(|trigger| trigger == "user");
    let moment = match &*event.event {
        "before_prompt_build" => {
            let is_the_owners = is_a_users_turn && wording::is_from_a_person(&event.provenance) && !in_a_subagent;
            let message = wording::user_message(event.current_user_message.get().unwrap_or(&event.prompt));
            let is_a_stranger = event.sender_is_owner.is_false()
                || (!event.sender_is_owner.is_true() && (in_group || wording::names_a_group(&event.prompt)));
            Moment::prompt(message.sent_by_the_owner(is_the_owners).sent_by_a_stranger(is_a_stranger), true)
        }
        "before_tool_call" => {
            let call = Call::deserialize(json)?;
            Moment::BeforeCall(Tool { name: call.tool_name, call_id: call.tool_call_id.owned(), input: call.params })
        }
        "after_tool_call" => after(&event, &Call::deserialize(json)?),
        "agent_end" if event.success.is_false() => {
            Moment::Other(event.error.get().map_or(What::Interrupted, What::from_api_error))
        }
        "agent_end" => Moment::Other(What::Answered),
        "session_end" if text::among("shutdown restart", &event.reason) => Moment::Other(What::Closed),
        // `/new` keeps the session's id.
        "session_end" | "before_reset" => Moment::Other(What::Reset),
        "after_compaction" => Moment::Other(What::Compacted),
        _ => return Ok(None),
    };
    let (session, folder) =
        (event.session_id.get().or(event.session_key.get()), event.workspace_dir.get().or(event.cwd.get()));
    let hooked = Hooked::new(Host::Openclaw, &event.event, session, folder, moment);
    Ok(Some(Hooked {
        place: event.workspace_dir.get().map_or(hooked.place, |folder| Place::Named(folder.into())),
        in_a_subagent,
        off_the_record: event.incognito.is_true() || event.session_key.to_lowercase().contains(":incognito-"),
        in_group,
        // It takes a wake-up, which must follow neither another one nor a stranger's turn.
        can: Abilities {
            send_back: is_a_users_turn && !in_group && !in_a_subagent && !event.sender_is_owner.is_false(),
            ..hooked.can
        },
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
        heard: !event.heard.is_false(),
    }
}

pub fn write(_: &Hooked, answer: Answer) -> Option<Value> {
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
