//! Hermes's hook events.

use serde_json::{Value, json};

use super::{Answer, Hooked, Moment, Objection, Tool, around, context_with_notice, said, session_id};
use crate::{Finish, Host, MARK, Report, What, field_text, text_of};

pub fn read(input: &Value) -> Option<Hooked> {
    let extra = &input["extra"];
    let tool = || {
        Some(Tool {
            name: said(input, "tool_name")?,
            call_id: said(extra, "tool_call_id"),
            input: input["tool_input"].clone(),
        })
    };
    let moment = match input["hook_event_name"].as_str()? {
        "pre_llm_call" => Moment::Prompt { text: text_of(&extra["user_message"]), opens: true },
        "pre_tool_call" => Moment::BeforeCall(tool()?),
        "post_tool_call" => Moment::AfterCall {
            tool: tool()?,
            finish: finish(extra).taking(extra["duration_ms"].as_f64()),
            heard: extra["evolve_delivers"] == true,
        },
        // It fires after every turn.
        "on_session_end" if extra["interrupted"] == true || extra["completed"] == false => {
            Moment::Other(What::Interrupted)
        }
        "on_session_end" => Moment::Other(What::Answered),
        _ => return None,
    };
    // On a chat platform, only a chat that is known to be direct is private.
    let on_a_chat_platform =
        said(extra, "platform").is_some_and(|platform| !["cli", "tui", "acp", "cron"].contains(&platform.as_str()));
    let in_group = said(extra, "chat_type")
        .map_or(on_a_chat_platform, |kind| !["dm", "private", "direct"].contains(&kind.as_str()));
    Some(Hooked {
        host: Host::Hermes,
        place: around(said(input, "cwd").map(Into::into)),
        session: session_id(said(input, "session_id")),
        model: said(extra, "model"),
        folder: said(input, "cwd"),
        agent: None,
        in_group,
        moment,
    })
}

fn finish(extra: &Value) -> Finish {
    let result = if extra["result"].is_null() { "".into() } else { field_text(&extra["result"]) };
    match (extra["status"].as_str(), Finish::from_json_result(&result)) {
        (Some("blocked"), _) => Finish::reported(Report::Refused),
        (Some("error"), Finish { report: Report::Ok, ends: None, .. }) => {
            Finish::flagged(&said(extra, "error_message").unwrap_or_else(|| result.into_owned()))
        }
        (_, finish) => finish,
    }
}

/// A Hermes hook cannot ask the person, so a question stops the call.
pub fn write(_: &Value, answer: Answer) -> Option<Value> {
    match &answer.objection {
        Some(Objection::Block(reason)) => Some(json!({"decision": "block", "reason": reason})),
        Some(Objection::Ask(question)) => Some(
            json!({"decision": "block", "reason": format!("{}{question} They can run it in their own terminal.{}", MARK.0, MARK.1)}),
        ),
        // Nor can it change a call, so the agent is told to.
        None if let Some(input) = &answer.rewritten => Some(json!({
            "decision": "block",
            "reason": format!("{}A rule that the owner approved asks for this call instead: {input}{}", MARK.0, MARK.1),
        })),
        None => context_with_notice(&answer).map(|context| json!({"context": context})),
    }
}
