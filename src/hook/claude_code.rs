//! Claude Code's hook events.

use serde_json::{Value, json};

use super::{around, said, session_id};
use crate::app::hooked::{Answer, Hooked, Moment, Objection, Tool};
use crate::home;
use crate::observe::{Finish, Host, Outcome, What};

pub fn read(input: &Value) -> Option<Hooked> {
    let tool = || {
        Some(Tool {
            name: said(input, "tool_name")?,
            call_id: said(input, "tool_use_id"),
            input: input["tool_input"].clone(),
        })
    };
    let after = |finish: Finish| {
        Some(Moment::AfterCall { tool: tool()?, finish: finish.taking(input["duration_ms"].as_f64()), heard: true })
    };
    let moment = match input["hook_event_name"].as_str()? {
        "SessionStart" => Moment::Start { after_compaction: input["source"] == "compact" },
        "UserPromptSubmit" => Moment::Prompt { text: said(input, "prompt")?, opens: false },
        "PreToolUse" => Moment::BeforeCall(tool()?),
        "PostToolUse" => after(Finish::ok(""))?,
        "PostToolUseFailure" if input["is_interrupt"] == true => {
            after(Finish { outcome: Outcome::Cancelled, ..Finish::ok("") })?
        }
        "PostToolUseFailure" => after(Finish::flagged(input["error"].as_str().unwrap_or_default()))?,
        "Stop" => Moment::Other(What::Answered),
        "SessionEnd" => Moment::Other(What::Closed),
        "PreCompact" => Moment::Other(What::Compacted),
        _ => return None,
    };
    // `cwd` follows the agent around; the project folder stays put.
    let folder = home::path_variable("CLAUDE_PROJECT_DIR").or_else(|| said(input, "cwd").map(Into::into));
    Some(Hooked {
        host: Host::ClaudeCode,
        place: around(folder),
        session: session_id(said(input, "session_id")),
        model: said(input, "model"),
        in_group: false,
        moment,
    })
}

pub fn write(input: &Value, answer: Answer) -> Option<Value> {
    let event = &input["hook_event_name"];
    let decision = |decision: &str, reason: String| json!({"hookEventName": event, "permissionDecision": decision, "permissionDecisionReason": reason});
    let specific = match answer.objection {
        Some(Objection::Block(reason)) => Some(decision("deny", reason)),
        Some(Objection::Ask(reason)) => Some(decision("ask", reason)),
        None => answer.context.map(|context| json!({"hookEventName": event, "additionalContext": context})),
    };
    let fields = [("hookSpecificOutput", specific), ("systemMessage", answer.notice.map(Value::from))];
    let output: serde_json::Map<String, Value> =
        fields.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?))).collect();
    (!output.is_empty()).then(|| output.into())
}
