//! The events that our OpenClaw plugin passes on.

use serde_json::{Value, json};

use super::{around, context_with_notice, said, session_id};
use crate::app::hooked::{Answer, Hooked, Moment, Objection, Tool};
use crate::observe::spool::Place;
use crate::observe::{Finish, Host, What, text_of};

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
            Moment::AfterCall { tool: tool()?, finish: finish(input).taking(input["durationMs"].as_f64()), heard: true }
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
        moment,
    })
}

fn finish(input: &Value) -> Finish {
    let (result, error) = (&input["result"], said(input, "error"));
    let exited_badly = result["details"]["exitCode"].as_i64().is_some_and(|code| code != 0);
    let flagged = error.is_some() || exited_badly || result["isError"] == true;
    // `error` may hold only the first line of what the result has whole.
    Finish::of(flagged, &crate::text::non_empty(&text_of(result)).or(error).unwrap_or_default())
}

pub fn write(_: &Value, answer: Answer) -> Option<Value> {
    match &answer.objection {
        Some(Objection::Block(reason)) => Some(json!({"block": true, "blockReason": reason})),
        Some(Objection::Ask(question)) => Some(json!({"ask": question})),
        None => context_with_notice(&answer).map(|context| json!({"context": context})),
    }
}
