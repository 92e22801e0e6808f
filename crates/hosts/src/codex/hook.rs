//! Codex's hook events.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::history;
use super::wording::{self, PATCH, SHELL};
use crate::hook::{Answer, Hooked, Moment, Objection, Prompt, Tool, tool_of};
use crate::wire::{Flag, Prose, ProseOr, Text};
use crate::{Abilities, Finish, Host, What};

/// How much of a rollout's end is searched for a call: first a little, then enough for the longest output.
const TAILS: [u64; 2] = [128 << 10, 4 << 20];

#[derive(Default, Deserialize)]
#[serde(default)]
struct Event {
    hook_event_name: Text,
    session_id: Text,
    /// Only in a subagent, whose session id is its parent's.
    agent_id: Text,
    transcript_path: Text,
    cwd: Text,
    model: Text,
    source: Text,
    /// A hook has already sent the agent back.
    stop_hook_active: Flag,
    tool_response: ProseOr<McpResult>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct McpResult {
    content: Prose,
    is_error: Flag,
}

pub fn read(json: &Value) -> serde_json::Result<Option<Hooked>> {
    let event = Event::deserialize(json)?;
    let in_a_subagent = event.agent_id.get().is_some();
    let tool = || tool_of(json);
    let moment = match &*event.hook_event_name {
        "SessionStart" | "SubagentStart" => Moment::Start { after_compaction: event.source == "compact" },
        "UserPromptSubmit" => Moment::prompt(
            wording::user_message(&Prompt::deserialize(json)?.prompt).sent_by_the_owner(!in_a_subagent),
            false,
        ),
        "PreToolUse" => Moment::BeforeCall(tool()?),
        // Starting a subagent and waiting for one are not its work.
        "PostToolUse" if tool()?.name.ends_with("_agent") && !tool()?.name.starts_with("mcp__") => return Ok(None),
        "PostToolUse" => after(&event, tool()?),
        "PostCompact" => Moment::Other(What::Compacted),
        "Stop" => Moment::Other(What::Answered),
        "Interrupt" => Moment::Other(What::Interrupted),
        "SessionEnd" => Moment::Other(What::Closed),
        _ => return Ok(None),
    };
    Ok(Some(Hooked {
        model: event.model.owned(),
        agent: event.agent_id.owned(),
        in_a_subagent,
        can: Abilities { send_back: !event.stop_hook_active.is_true(), ..*Host::Codex.can() },
        ..Hooked::new(Host::Codex, &event.hook_event_name, event.session_id.get(), event.cwd.get(), moment)
    }))
}

fn after(event: &Event, mut tool: Tool) -> Moment {
    let ProseOr { prose, fields: result } = &event.tool_response;
    let said = prose.as_ref().unwrap_or(&result.content.0);
    let finish = match tool.name.as_str() {
        // The event has no exit code, but the rollout has it by now.
        SHELL => tool
            .call_id
            .as_ref()
            .and_then(|id| from_the_rollout(Path::new(&*event.transcript_path), id))
            .unwrap_or_else(|| history::of_output(said).unwrap_or_else(|| wording::without_status(said))),
        _ if result.is_error.is_true() => wording::flagged(said),
        _ => Finish::ok(said),
    };
    if tool.name == PATCH {
        tool.input = wording::patch_input(tool.input["command"].as_str().unwrap_or_default());
    }
    Moment::AfterCall { tool, finish, heard: true }
}

fn from_the_rollout(rollout: &Path, call: &str) -> Option<Finish> {
    let length = rollout.metadata().ok().filter(|metadata| metadata.is_file())?.len();
    let in_the_last = |bytes: u64| {
        let (mut file, mut tail) = (File::open(rollout).ok()?, Vec::new());
        file.seek(SeekFrom::Start(length.saturating_sub(bytes))).ok()?;
        file.take(bytes).read_to_end(&mut tail).ok()?;
        let names_it = |line: &&[u8]| memchr::memmem::find(line, call.as_bytes()).is_some();
        let lines = tail.rsplit(|byte| *byte == b'\n').filter(names_it);
        lines.into_iter().find_map(|line| history::end_of(&String::from_utf8_lossy(line), call))
    };
    TAILS.into_iter().find_map(in_the_last)
}

/// Codex's schemas admit no other field.
pub fn write(Hooked { name: event, .. }: &Hooked, answer: Answer) -> Option<Value> {
    let specific = match answer.objection {
        Some(Objection::Block(reason)) if event == "Stop" => {
            return Some(json!({"decision": "block", "reason": reason}));
        }
        Some(Objection::Block(reason) | Objection::Ask(reason)) => {
            Some(json!({"hookEventName": event, "permissionDecision": "deny", "permissionDecisionReason": reason}))
        }
        None => answer.context.map(|context| json!({"hookEventName": event, "additionalContext": context})),
    };
    let mut output = Map::new();
    output.extend(specific.map(|specific| ("hookSpecificOutput".to_owned(), specific)));
    output.extend(answer.notice.map(|notice| ("systemMessage".to_owned(), notice.into())));
    (!output.is_empty()).then(|| output.into())
}

pub fn sample_failure(folder: &Path, command: &str, error: &str) -> Value {
    json!({
        "hook_event_name": "PostToolUse", "session_id": "doctor", "cwd": folder, "tool_use_id": "call-1",
        "tool_name": SHELL, "tool_input": {"command": command}, "tool_response": error,
    })
}
