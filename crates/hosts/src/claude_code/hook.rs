//! Claude Code's hook events.

use std::path::Path;

use evolve_base::paths;
use evolve_learn::{Report, ToolKind};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{PROJECT_VARIABLE, wording};
use crate::hook::{Answer, Hooked, Moment, Objection, Prompt, around, tool_of};
use crate::wire::{Flag, Number, ProseOr, Table, Text};
use crate::{Abilities, Finish, Host, What};

/// What every event has.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Common {
    hook_event_name: Text,
    session_id: Text,
    cwd: Text,
    model: Text,
    /// Only in a subagent, whose session id is its parent's.
    agent_id: Text,
    source: Text,
    /// A hook has already sent the agent back.
    stop_hook_active: Flag,
}

#[derive(Deserialize)]
struct Batch {
    tool_calls: Vec<Value>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Ending {
    duration_ms: Number,
    tool_response: ProseOr<Response>,
    error: Text,
    is_interrupt: Flag,
    last_assistant_message: Text,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Response {
    stdout: Text,
    stderr: Text,
    output: Text,
    interrupted: Flag,
    background_task_id: Text,
    /// Of a command in the background that was asked after, here or in `task`.
    status: Text,
    exit_code: Number,
    task: Option<Box<Table<Self>>>,
    success: Flag,
    error: Text,
}

pub fn read(event: &Value) -> serde_json::Result<Option<Hooked>> {
    let common = Common::deserialize(event)?;
    let tool = || tool_of(event);
    let moment = match &*common.hook_event_name {
        "SessionStart" => Moment::Start { after_compaction: common.source == "compact" },
        "SubagentStart" => Moment::Start { after_compaction: false },
        "UserPromptSubmit" => {
            let is_a_persons = common.source.get().is_none_or(|source| ["user", "sdk"].contains(&source));
            Moment::prompt(
                wording::user_message(&Prompt::deserialize(event)?.prompt).sent_by_the_owner(is_a_persons),
                false,
            )
        }
        "PreToolUse" => Moment::BeforeCall(tool()?),
        name @ ("PostToolUse" | "PostToolUseFailure") => {
            let (tool, ending) = (tool()?, Ending::deserialize(event)?);
            let finish = match name {
                "PostToolUse" => unflagged(&tool.name, &ending.tool_response),
                _ if ending.is_interrupt.is_true() => Finish::reported(Report::Cancelled),
                _ => wording::flagged(&ending.error),
            };
            Moment::AfterCall { tool, finish: finish.taking(ending.duration_ms.0), heard: true }
        }
        // The only event that tells of a call which the person has refused.
        "PostToolBatch" => {
            let calls = Batch::deserialize(event)?.tool_calls;
            let refused = |call: &Value| {
                let said = call["tool_response"].as_str().filter(|said| said.starts_with("The user "))?;
                let (tool, finish) = (tool_of(call).ok()?, wording::flagged(said));
                (tool.call_id.is_some() && !finish.typed.is_empty()).then_some(Moment::AfterCall {
                    tool,
                    finish,
                    heard: true,
                })
            };
            let Some(moment) = calls.iter().find_map(refused) else { return Ok(None) };
            moment
        }
        "Stop" => Moment::Other(What::Answered),
        "StopFailure" => {
            let Ending { last_assistant_message: said, error, .. } = Ending::deserialize(event)?;
            Moment::Other(What::from_api_error(said.get().unwrap_or(&error)))
        }
        "SessionEnd" => Moment::Other(What::Closed),
        "PreCompact" => Moment::Other(What::Compacted),
        _ => return Ok(None),
    };
    let hooked =
        Hooked::new(Host::ClaudeCode, &common.hook_event_name, common.session_id.get(), common.cwd.get(), moment);
    Ok(Some(Hooked {
        // `cwd` follows the agent around; the project folder stays put.
        place: paths::path_variable(PROJECT_VARIABLE).map_or(hooked.place, around),
        model: common.model.owned(),
        agent: common.agent_id.owned(),
        in_a_subagent: common.agent_id.get().is_some(),
        can: Abilities { send_back: !common.stop_hook_active.is_true(), ..hooked.can },
        ..hooked
    }))
}

/// How a call ended that Claude Code takes to have worked.
fn unflagged(tool: &str, ProseOr { prose, fields: response }: &ProseOr<Response>) -> Finish {
    let printed = |from: &Response| [&*from.stdout, &from.stderr, &from.output].join("\n");
    let task = response.task.as_ref().map_or(response, |task| &task.0);
    match (ToolKind::of(tool), &*task.status) {
        (ToolKind::Shell, _) if response.interrupted.is_true() => Finish::reported(Report::Cancelled),
        (ToolKind::Shell, _) if let Some(job) = response.background_task_id.get() => Finish::running(Some(job)),
        (ToolKind::Shell, _) => wording::of_command(&prose.clone().unwrap_or_else(|| printed(response))),
        (ToolKind::Chore, status @ ("completed" | "failed")) => {
            Finish::polled(status == "failed" || task.exit_code.failure().is_some(), &printed(task))
        }
        (ToolKind::Chore, _) => wording::of_tool(prose.as_deref().unwrap_or_default()),
        _ if response.success.is_false() => wording::flagged(&response.error),
        _ => Finish::ok(""),
    }
}

pub fn write(Hooked { name: event, .. }: &Hooked, answer: Answer) -> Option<Value> {
    let decision = |decision: &str, reason: String| json!({"hookEventName": event, "permissionDecision": decision, "permissionDecisionReason": reason});
    let specific = match answer.objection {
        Some(Objection::Block(reason)) if event == "Stop" => {
            return Some(json!({"decision": "block", "reason": reason}));
        }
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

pub fn sample_failure(folder: &Path, command: &str, error: &str) -> Value {
    json!({
        "hook_event_name": "PostToolUseFailure", "session_id": "doctor", "cwd": folder, "tool_use_id": "call-1",
        "tool_name": "Bash", "tool_input": {"command": command}, "error": format!("Exit code 1\n{error}"),
    })
}
