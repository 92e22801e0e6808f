//! The events that our OpenCode plugin passes on.

use std::path::Path;

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::wording;
use crate::hook::{Answer, Hooked, Moment, Objection, Tool};
use crate::wire::{Flag, Number, Text};
use crate::{Host, What};

#[derive(Default, Deserialize)]
#[serde(default)]
struct Event {
    event: Text,
    directory: Text,
    /// The outermost session, and a subagent's own.
    session: Text,
    subagent: Text,
    model: Text,
    prompt: Text,
    /// No part of the prompt was typed.
    synthetic: Flag,
    output: Text,
    exit_code: Number,
    duration_ms: Number,
    /// What a tool threw, or what ended the turn.
    error: Text,
    error_name: Text,
}

#[derive(Deserialize)]
struct Call {
    tool: String,
    #[serde(default)]
    call_id: Text,
    #[serde(default)]
    args: Value,
}

pub fn read(json: &Value) -> serde_json::Result<Option<Hooked>> {
    let event = Event::deserialize(json)?;
    let in_a_subagent = event.subagent.get().is_some();
    let tool = || {
        let call = Call::deserialize(json)?;
        let (name, input) = wording::common_call(&call.tool, &call.args);
        serde_json::Result::Ok(Tool { name, call_id: call.call_id.owned(), input })
    };
    let moment = match &*event.event {
        "prompt" => {
            let is_the_owners = !event.synthetic.is_true() && !in_a_subagent;
            Moment::prompt(wording::user_message(&event.prompt).sent_by_the_owner(is_the_owners), true)
        }
        "before_call" => Moment::BeforeCall(tool()?),
        "after_call" => {
            let tool = tool()?;
            let finish = wording::finish(&tool.name, &event.output, event.exit_code, event.error.get());
            Moment::AfterCall { tool, finish: finish.taking(event.duration_ms.0), heard: true }
        }
        "compacted" => Moment::Other(What::Compacted),
        // A subagent's end is not its session's.
        _ if in_a_subagent => return Ok(None),
        "idle" => Moment::Other(What::Answered),
        "error" if event.error_name == "MessageAbortedError" => Moment::Other(What::Interrupted),
        "error" => Moment::Other(What::from_api_error(event.error.get().unwrap_or(&event.error_name))),
        "deleted" => Moment::Other(What::Closed),
        _ => return Ok(None),
    };
    Ok(Some(Hooked {
        model: event.model.owned(),
        agent: event.subagent.owned(),
        in_a_subagent,
        ..Hooked::new(Host::Opencode, &event.event, event.session.get(), event.directory.get(), moment)
    }))
}

pub fn write(hooked: &Hooked, answer: Answer) -> Option<Value> {
    let said = match (answer.objection, answer.rewritten, &hooked.moment) {
        (Some(Objection::Block(reason) | Objection::Ask(reason)), ..) => Some(("block", reason.into())),
        (None, Some(input), Moment::BeforeCall(tool)) => Some(("args", wording::own_input(&tool.name, &input))),
        _ => answer.context.map(|context| ("context", context.into())),
    };
    let fields = said.into_iter().chain(answer.notice.map(|notice| ("notice", notice.into())));
    let output: Map<String, Value> = fields.map(|(name, value)| (name.to_owned(), value)).collect();
    (!output.is_empty()).then(|| output.into())
}

pub fn sample_failure(folder: &Path, command: &str, error: &str) -> Value {
    json!({
        "event": "after_call", "session": "doctor", "directory": folder, "call_id": "call-1",
        "tool": "bash", "args": {"command": command}, "output": error, "exit_code": 1,
    })
}
