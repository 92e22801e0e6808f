//! Claude Code's hook events.

use serde_json::{Value, json};

use super::{Answer, Hooked, Moment, Objection, Tool, around, said, session_id};
use crate::paths;
use crate::{Finish, Host, Report, ToolKind, What};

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
        "PostToolUse" => after(unflagged(&tool()?.name, &input["tool_response"]))?,
        "PostToolUseFailure" if input["is_interrupt"] == true => after(Finish::reported(Report::Cancelled))?,
        "PostToolUseFailure" => after(Finish::flagged(input["error"].as_str().unwrap_or_default()))?,
        "Stop" => Moment::Other(What::Answered),
        "SessionEnd" => Moment::Other(What::Closed),
        "PreCompact" => Moment::Other(What::Compacted),
        _ => return None,
    };
    // `cwd` follows the agent around; the project folder stays put.
    let folder = paths::path_variable("CLAUDE_PROJECT_DIR").or_else(|| said(input, "cwd").map(Into::into));
    Some(Hooked {
        host: Host::ClaudeCode,
        place: around(folder),
        session: session_id(said(input, "session_id")),
        model: said(input, "model"),
        folder: said(input, "cwd"),
        agent: said(input, "agent_id"),
        in_group: false,
        moment,
    })
}

/// How a call ended that Claude Code takes to have worked.
fn unflagged(tool: &str, response: &Value) -> Finish {
    let printed =
        |from: &Value| ["stdout", "stderr", "output"].map(|key| from[key].as_str().unwrap_or_default()).join("\n");
    let task = response.get("task").unwrap_or(response);
    match (ToolKind::of(tool), task["status"].as_str()) {
        (ToolKind::Shell, _) if response["interrupted"] == true => Finish::reported(Report::Cancelled),
        (ToolKind::Shell, _) if let Some(job) = response["backgroundTaskId"].as_str() => Finish::running(Some(job)),
        (ToolKind::Shell, _) => Finish::of_command(&response.as_str().map_or_else(|| printed(response), str::to_owned)),
        (ToolKind::Chore, Some(status @ ("completed" | "failed"))) => Finish::polled(
            status == "failed" || task["exitCode"].as_i64().is_some_and(|code| code != 0),
            &printed(task),
        ),
        (ToolKind::Chore, _) => Finish::of_tool(response.as_str().unwrap_or_default()),
        _ if response["success"] == false => Finish::flagged(response["error"].as_str().unwrap_or_default()),
        _ => Finish::ok(""),
    }
}

pub fn write(input: &Value, answer: Answer) -> Option<Value> {
    let event = &input["hook_event_name"];
    let decision = |decision: &str, reason: String| json!({"hookEventName": event, "permissionDecision": decision, "permissionDecisionReason": reason});
    let specific = match answer.objection {
        Some(Objection::Block(reason)) => Some(decision("deny", reason)),
        Some(Objection::Ask(reason)) => Some(decision("ask", reason)),
        // With no decision, the new input goes through the usual permission checks.
        None if answer.rewritten.is_some() => {
            Some(json!({"hookEventName": event, "updatedInput": answer.rewritten, "additionalContext": answer.context}))
        }
        None => answer.context.map(|context| json!({"hookEventName": event, "additionalContext": context})),
    };
    let fields = [("hookSpecificOutput", specific), ("systemMessage", answer.notice.map(Value::from))];
    let output: serde_json::Map<String, Value> =
        fields.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?))).collect();
    (!output.is_empty()).then(|| output.into())
}
