//! Codex's rollouts. A current one has a finished item for each call, and an older one the model's calls and their outputs.

use evolve_base::{json, text};
use evolve_learn::{Report, shell};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::wording::{self, PATCH, SHELL};
use crate::history::Thread;
use crate::wire::{Number, Prose, Stamp, Table, Text};
use crate::{Attempt, Finish, What};

/// The `history_mode` of rollouts with items. Calls made from a script are nowhere else.
const WITH_ITEMS: &str = "paginated";
const SHELL_TOOLS: &str = "shell shell_command exec_command local_shell container.exec";
const POLL: &str = "write_stdin";

#[derive(Default, Deserialize)]
#[serde(default)]
struct Record {
    #[serde(rename = "type")]
    kind: Text,
    timestamp: Stamp,
    payload: Table<Payload>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Payload {
    #[serde(rename = "type")]
    kind: Text,
    /// In `session_meta`: the thread, and the session whose subagent it may be.
    id: Text,
    session_id: Text,
    history_mode: Text,
    cwd: Text,
    model: Text,
    item: Table<Item>,
    started_at_ms: Number,
    completed_at_ms: Number,
    /// In an older rollout.
    message: Text,
    call_id: Text,
    name: Text,
    namespace: Text,
    arguments: Text,
    input: Text,
    output: Prose,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Item {
    #[serde(rename = "type")]
    kind: Text,
    id: Text,
    status: Text,
    content: Prose,
    /// A shell, its flag and the command.
    command: Value,
    /// A `file:` URL.
    cwd: Text,
    exit_code: Number,
    aggregated_output: Text,
    changes: Table<Map<String, Value>>,
    stderr: Text,
    server: Text,
    tool: Text,
    arguments: Value,
    result: Prose,
    error: Table<Fault>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Fault {
    message: Text,
}

pub fn read(line: &str, thread: &mut Thread) -> Option<(Stamp, Vec<What>)> {
    let Record { kind, timestamp, payload } = json::parse(line).ok()?;
    let has_items = thread.form.as_deref() == Some(WITH_ITEMS);
    let prompt = |text: &str| wording::user_message(text).sent_by_the_owner(thread.agent.is_none()).whats();
    let whats = match (&*kind, &*payload.kind) {
        // A fork can repeat its parent's after its own.
        ("session_meta", _) if thread.folder.is_none() => {
            let session = payload.session_id.get().or(payload.id.get());
            thread.session = session.unwrap_or(&thread.session).to_owned();
            thread.agent = payload.id.owned().filter(|id| *id != thread.session);
            (thread.folder, thread.form) = (payload.cwd.get().map(Into::into), payload.history_mode.owned());
            Vec::new()
        }
        ("turn_context", _) if thread.agent.is_none() => {
            thread.model = payload.model.owned().or(thread.model.take());
            Vec::new()
        }
        ("compacted", _) => vec![What::Compacted],
        ("event_msg", "task_complete") if thread.agent.is_none() => vec![What::Answered],
        ("event_msg", "turn_aborted") if thread.agent.is_none() => vec![What::Interrupted],
        ("event_msg", "user_message") => prompt(&payload.message),
        ("event_msg", "item_completed") if payload.item.kind == "UserMessage" => prompt(&payload.item.content.0),
        ("event_msg", "item_completed") => {
            let Some((attempt, finish)) = call_in(&payload, thread.agent.as_deref()) else {
                return Some((timestamp, Vec::new()));
            };
            let started = payload.started_at_ms.0.map_or(timestamp, |at| Stamp::of_millis(at as i64));
            let result = What::Result(attempt.id.clone(), finish);
            return Some((started, vec![What::Call(attempt, None), result]));
        }
        ("response_item", "function_call" | "custom_tool_call") if !has_items => {
            Vec::from_iter(older_call(&payload, thread))
        }
        ("response_item", "function_call_output" | "custom_tool_call_output") if !has_items => {
            Vec::from_iter(payload.call_id.owned().map(|id| {
                let finish = older_finish(
                    &payload.output.0,
                    thread.take_command(&id),
                    thread.take_command(&format!("{POLL} {id}")),
                );
                What::Result(id, finish)
            }))
        }
        _ => Vec::new(),
    };
    Some((timestamp, whats))
}

/// How a call ended, if this line of a rollout says so.
pub fn end_of(line: &str, call: &str) -> Option<Finish> {
    let Record { payload, .. } = json::parse(line).ok()?;
    match &*payload.kind {
        "item_completed" if payload.item.id == call => Some(call_in(&payload, None)?.1),
        "function_call_output" if payload.call_id == call => {
            of_output(&payload.output.0).filter(|end| end.report != Report::Running)
        }
        _ => None,
    }
}

fn call_in(payload: &Payload, agent: Option<&str>) -> Option<(Attempt, Finish)> {
    let item = &payload.item;
    let failure = |said: &str| (item.status == "failed").then(|| wording::flagged(said));
    let (tool, input, finish) = match &*item.kind {
        "CommandExecution" => {
            let finish = match item.exit_code.0.map(|code| code as i64) {
                // It was killed when the session ended.
                Some(-1) => Finish::reported(Report::Cancelled),
                Some(code) => Finish::of_exit(code, &item.aggregated_output),
                None => wording::without_status(&item.aggregated_output),
            };
            (SHELL.to_owned(), json!({"command": command_line(&item.command)}), finish)
        }
        "FileChange" => (
            PATCH.to_owned(),
            json!({"path": item.changes.keys().next()}),
            failure(&item.stderr).unwrap_or(Finish::ok("")),
        ),
        "McpToolCall" => {
            let said = item.error.message.get().unwrap_or(&item.result.0);
            let name = format!("mcp__{}__{}", &*item.server, &*item.tool);
            (name, item.arguments.clone(), failure(said).unwrap_or_else(|| Finish::ok(said)))
        }
        _ => return None,
    };
    let finish = if item.status == "declined" { Finish::reported(Report::Refused) } else { finish };
    let folder = url::Url::parse(&item.cwd).ok().and_then(|url| url.to_file_path().ok());
    let attempt = Attempt::new(item.id.get()?, &tool, &input, None);
    let took = payload.completed_at_ms.0.zip(payload.started_at_ms.0).map(|(end, start)| end - start);
    Some((attempt.made_in(folder.as_ref().and_then(|folder| folder.to_str()), agent), finish.taking(took)))
}

/// The script that a shell was given, or else the words as one line.
fn command_line(command: &Value) -> String {
    let words: Vec<&str> = command.as_array().into_iter().flatten().filter_map(Value::as_str).collect();
    match words[..] {
        [program, "-c" | "-lc", script] if shell::base_name(program).ends_with("sh") => script.to_owned(),
        [] => command.as_str().unwrap_or_default().to_owned(),
        _ => shlex::try_join(words).unwrap_or_default(),
    }
}

fn older_call(payload: &Payload, thread: &mut Thread) -> Option<What> {
    let (id, name) = (payload.call_id.get()?, payload.name.get()?);
    let arguments: Value = json::parse(&payload.arguments).unwrap_or_default();
    let (tool, input) = match name {
        PATCH => (
            name.to_owned(),
            wording::patch_input(payload.input.get().or(arguments["input"].as_str()).unwrap_or_default()),
        ),
        POLL => {
            thread.note_command(&format!("{POLL} {id}"));
            ("process".to_owned(), json!({"session_id": crate::field_text(&arguments["session_id"])}))
        }
        _ if text::among(SHELL_TOOLS, name) => {
            thread.note_command(id);
            (SHELL.to_owned(), json!({"command": command_line(arguments.get("cmd").unwrap_or(&arguments["command"]))}))
        }
        _ => (payload.namespace.get().map_or(name.to_owned(), |server| format!("{server}__{name}")), arguments.clone()),
    };
    let attempt = Attempt::new(id, &tool, &input, None).made_in(arguments["workdir"].as_str(), thread.agent.as_deref());
    Some(What::Call(attempt, None))
}

fn older_finish(output: &str, is_a_command: bool, is_a_poll: bool) -> Finish {
    const FAILED: [&str; 5] =
        ["apply_patch verification failed", "failed to parse", "unsupported call", "err: ", "tool call error"];
    match of_output(output) {
        Some(end) if is_a_poll && end.report != Report::Running => {
            Finish { ends: Some(Box::new(end)), ..Finish::ok(output) }
        }
        Some(end) if !is_a_poll => end,
        None if is_a_command || text::starts_with_any(output, &FAILED) || output.starts_with("aborted") => {
            wording::flagged(output)
        }
        _ => Finish::ok(output),
    }
}

/// A command's output as the model gets it: JSON, or text after a heading. `None` if it has no exit code.
pub fn of_output(output: &str) -> Option<Finish> {
    #[derive(Deserialize)]
    struct Wrapped {
        output: String,
        metadata: Metadata,
    }
    #[derive(Deserialize)]
    struct Metadata {
        exit_code: i64,
    }
    if let Some(Wrapped { output, metadata }) = output.starts_with('{').then(|| json::parse(output).ok()).flatten() {
        return Some(Finish::of_exit(metadata.exit_code, &output));
    }
    let (heading, printed) = output.split_once("\nOutput:").filter(|(heading, _)| heading.lines().count() <= 5)?;
    let after = |leads: &[&str]| heading.lines().find_map(|line| text::after_any(line, leads)).map(str::trim);
    match after(&["Exit code: ", "Process exited with code "]) {
        Some(code) => Some(Finish::of_exit(code.parse().ok()?, printed.trim_start_matches('\n'))),
        None => after(&["Process running with session ID "]).map(|job| Finish::running(Some(job))),
    }
}
