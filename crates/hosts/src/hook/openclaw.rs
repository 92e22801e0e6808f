//! The events that our OpenClaw plugin passes on.

use serde_json::{Value, json};

use super::{Answer, Hooked, Moment, Objection, Place, Tool, around, context_with_notice, said, session_id};
use crate::history::openclaw::{finish, real_call};
use crate::{Host, What};

pub fn read(input: &Value) -> Option<Hooked> {
    let tool = || {
        Some(Tool {
            name: said(input, "toolName")?,
            call_id: said(input, "toolCallId"),
            input: input["params"].clone(),
        })
    };
    let moment = match input["event"].as_str().or(input["hook_event_name"].as_str())? {
        "before_prompt_build" => Moment::Prompt { text: said(input, "prompt").unwrap_or_default(), opens: true },
        "before_tool_call" => Moment::BeforeCall(tool()?),
        "after_tool_call" => {
            // Before a call, the tool inside a `tool_call` has an event of its own. After it, it has none.
            let outer = tool()?;
            let (name, params) = real_call(&outer.name, &outer.input);
            Moment::AfterCall {
                tool: Tool { name: name.to_owned(), input: params.clone(), call_id: outer.call_id.clone() },
                finish: finish(Some(name), &input["result"], said(input, "error").as_deref())
                    .taking(input["durationMs"].as_f64()),
                heard: true,
            }
        }
        "agent_end" if input["success"] == false => {
            Moment::Other(said(input, "error").map_or(What::Interrupted, |error| What::from_api_error(&error)))
        }
        "agent_end" => Moment::Other(What::Answered),
        "session_end" => Moment::Other(What::Closed),
        "after_compaction" => Moment::Other(What::Compacted),
        _ => return None,
    };
    let key = said(input, "sessionKey");
    Some(Hooked {
        host: Host::Openclaw,
        place: said(input, "workspaceDir")
            .map_or_else(|| around(said(input, "cwd").map(Into::into)), |folder| Place::Named(folder.into())),
        in_group: key.as_ref().is_some_and(|key| key.contains(":group:") || key.contains(":channel:")),
        session: session_id(said(input, "sessionId").or(key)),
        model: said(input, "model"),
        folder: said(input, "workspaceDir").or_else(|| said(input, "cwd")),
        agent: None,
        moment,
    })
}

pub fn write(_: &Value, answer: Answer) -> Option<Value> {
    match &answer.objection {
        Some(Objection::Block(reason)) => Some(json!({"block": true, "blockReason": reason})),
        Some(Objection::Ask(question)) => Some(json!({"ask": question})),
        None if answer.rewritten.is_some() => Some(json!({"params": answer.rewritten})),
        None => context_with_notice(&answer).map(|context| json!({"context": context})),
    }
}
