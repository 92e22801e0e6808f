//! Hermes's hook events, from our plugin or from a shell hook.

use std::path::Path;

use evolve_learn::Report;
use serde::Deserialize;
use serde_json::{Value, json};

use super::wording;
use crate::hook::{Answer, Hooked, Moment, Objection, Tool};
use crate::wire::{Blocks, Flag, Number, Prose, Table, Text};
use crate::{Abilities, Finish, Host, MARK, What, field_text};

#[derive(Default, Deserialize)]
#[serde(default)]
struct Event {
    hook_event_name: Text,
    session_id: Text,
    cwd: Text,
    extra: Table<Extra>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Extra {
    model: Text,
    platform: Text,
    chat_type: Text,
    user_message: Prose,
    tool_call_id: Text,
    /// JSON, usually as a string.
    result: Value,
    status: Text,
    error_message: Text,
    duration_ms: Number,
    /// Our plugin puts the answer into the call's result.
    evolve_delivers: Flag,
    completed: Flag,
    interrupted: Flag,
    parent_session_id: Text,
    /// Hermes goes over the conversation in a copy of its context. Only our plugin says whether this is that.
    background_review: Flag,
    /// Our plugin picks our texts out of the conversation, and a shell hook gets all of it.
    evolve_in_context: Option<Vec<Text>>,
    conversation_history: Blocks<Message>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Message {
    /// As it was typed, and as it was sent.
    content: Prose,
    api_content: Prose,
}

impl Extra {
    fn still_there(&self) -> Option<Vec<String>> {
        let ours = self.evolve_in_context.as_ref().map(|texts| texts.iter().filter_map(Text::owned).collect());
        let history = &self.conversation_history.list;
        let all = || history.iter().flat_map(|message| [&message.content.0, &message.api_content.0]);
        ours.or_else(|| (!history.is_empty()).then(|| all().filter(|text| text.contains(MARK.0)).cloned().collect()))
    }
}

#[derive(Deserialize)]
struct Call {
    tool_name: String,
    #[serde(default)]
    tool_input: Value,
}

pub fn read(json: &Value) -> serde_json::Result<Option<Hooked>> {
    let event = Event::deserialize(json)?;
    let extra = &event.extra;
    let tool = || {
        let Call { tool_name, tool_input } = Call::deserialize(json)?;
        serde_json::Result::Ok(Tool { name: tool_name, call_id: extra.tool_call_id.owned(), input: tool_input })
    };
    let in_a_subagent = extra.parent_session_id.get().is_some();
    // On a chat platform, only a chat that is known to be direct is private.
    let on_a_chat_platform =
        extra.platform.get().is_some_and(|platform| !["cli", "tui", "acp", "cron"].contains(&platform));
    let in_group = extra.chat_type.get().map_or(on_a_chat_platform, wording::is_a_group);
    let moment = match &*event.hook_event_name {
        "pre_llm_call" => Moment::Prompt {
            message: wording::user_message(&extra.user_message.0)
                .sent_by_the_owner(!in_a_subagent && extra.platform != "cron")
                .sent_by_a_stranger(in_group),
            opens: true,
            still_there: extra.still_there(),
            heard: !extra.evolve_delivers.is_false(),
        },
        "pre_tool_call" => Moment::BeforeCall(tool()?),
        "post_tool_call" => Moment::AfterCall {
            tool: tool()?,
            finish: finish(extra).taking(extra.duration_ms.0),
            heard: extra.evolve_delivers.is_true(),
        },
        // It fires after every turn.
        "on_session_end" if extra.interrupted.is_true() || extra.completed.is_false() => {
            Moment::Other(What::Interrupted)
        }
        "on_session_end" | "pre_verify" => Moment::Other(What::Answered),
        _ => return Ok(None),
    };
    Ok(Some(Hooked {
        model: extra.model.owned(),
        in_a_subagent,
        off_the_record: extra.background_review.is_true(),
        can: Abilities {
            // A shell hook's question would be ignored, and the call made.
            ask: extra.background_review.0.is_some(),
            send_back: event.hook_event_name == "pre_verify",
            ..*Host::Hermes.can()
        },
        in_group,
        ..Hooked::new(Host::Hermes, &event.hook_event_name, event.session_id.get(), event.cwd.get(), moment)
    }))
}

fn finish(extra: &Extra) -> Finish {
    let result = if extra.result.is_null() { "".into() } else { field_text(&extra.result) };
    match (&*extra.status, wording::finish(&result)) {
        ("blocked", _) => Finish::reported(Report::Refused),
        ("error", Finish { report: Report::Ok, ends: None, .. }) => {
            wording::flagged(extra.error_message.get().unwrap_or(&result))
        }
        (_, finish) => finish,
    }
}

pub fn write(_: &Hooked, answer: Answer) -> Option<Value> {
    match answer.objection {
        Some(Objection::Block(reason)) => Some(json!({"decision": "block", "reason": reason})),
        Some(Objection::Ask(question)) => Some(json!({"decision": "ask", "reason": question})),
        None => answer.context.map(|context| json!({"context": context})),
    }
}

pub fn sample_failure(folder: &Path, command: &str, error: &str) -> Value {
    let result = json!({"output": error, "exit_code": 1, "error": null}).to_string();
    json!({
        "hook_event_name": "post_tool_call", "session_id": "doctor", "cwd": folder,
        "tool_name": "terminal", "tool_input": {"command": command},
        "extra": {"tool_call_id": "call-1", "status": "ok", "result": result, "evolve_delivers": true},
    })
}
