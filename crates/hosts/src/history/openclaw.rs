//! OpenClaw's events.

use serde_json::Value;

use super::{Record, Thread};
use crate::{Attempt, Finish, Host, MARK, Report, ToolKind, What, text, text_of};

pub(super) fn events(record: &Record, thread: &mut Thread) -> Vec<What> {
    thread.host = Some(Host::Openclaw);
    let message = &record.message;
    if record.kind == "session" {
        thread.session = record.id.as_str().unwrap_or(&thread.session).to_owned();
        thread.folder = record.cwd.as_str().map(Into::into);
    }
    match message["role"].as_str() {
        Some("user") => Vec::from_iter(What::from_user(&text_of(&message["content"]))),
        Some("assistant") => {
            thread.model = message["model"].as_str().map(str::to_owned).or(thread.model.take());
            assistant(message)
        }
        Some("toolResult") => Vec::from_iter(
            message["toolCallId"]
                .as_str()
                .map(|id| What::Result(id.to_owned(), finish(message["toolName"].as_str(), message, None))),
        ),
        _ if record.kind == "compaction" => vec![What::Compacted],
        _ => Vec::new(),
    }
}

/// Tools behind OpenClaw's tool search are all called through `tool_call`.
pub fn real_call<'a>(tool: &'a str, input: &'a Value) -> (&'a str, &'a Value) {
    match input["id"].as_str().and_then(|id| id.rsplit(':').next()) {
        Some(inner) if tool == "tool_call" => (inner, &input["args"]),
        _ => (tool, input),
    }
}

/// How a call ended, from its result as a transcript or a hook has it. `error` may be only its first line.
pub fn finish(tool: Option<&str>, result: &Value, error: Option<&str>) -> Finish {
    let details = &result["details"];
    let (status, code) = (details["status"].as_str().unwrap_or_default(), details["exitCode"].as_i64());
    let said = [&details["result"], result].into_iter().find_map(|part| text::non_empty(&text_of(part)));
    // In a transcript, the lesson that our plugin added follows.
    let said = text::before(said.as_deref().or(error).unwrap_or_default(), &format!("\n{}", MARK.0));
    let exited_badly = code.is_some_and(|code| code != 0) || status == "failed";
    let is_a_poll = tool == Some("process");
    // A tool that threw has JSON for its text, and `tool_call` puts a security notice around the real result.
    let thrown = [&details["error"], &details["error"]["message"], &details["message"]]
        .map(|said| said.as_str().unwrap_or_default());
    let has_thrown = !matches!(&details["error"], Value::Null | Value::Bool(false)) && details["error"] != "";
    match status {
        "blocked" | "approval-unavailable" => Finish::reported(Report::Refused),
        _ if has_thrown && thrown.iter().any(|said| !said.is_empty()) && code.is_none() => {
            Finish::flagged(thrown.join("\n").trim())
        }
        "running" | "approval-pending" if !is_a_poll => Finish::running(details["sessionId"].as_str()),
        "completed" | "failed" if is_a_poll && (code.is_some() || status == "completed") => {
            Finish::polled(exited_badly, said)
        }
        _ if exited_badly || has_thrown || error.is_some() || result["isError"] == true || details["ok"] == false => {
            Finish::flagged(said)
        }
        "error" | "forbidden" | "timeout" => Finish::flagged(said),
        _ if code.is_some() || tool.is_some_and(|tool| ToolKind::of(tool) == ToolKind::Shell) => {
            Finish::of_command(said)
        }
        _ => Finish::ok(said),
    }
}

fn assistant(message: &Value) -> Vec<What> {
    let calls: Vec<&Value> =
        message["content"].as_array().into_iter().flatten().filter(|block| block["type"] == "toolCall").collect();
    let call = |block: &&Value| {
        let (tool, input) = real_call(block["name"].as_str()?, &block["arguments"]);
        Some(What::Call(Attempt::new(block["id"].as_str()?, tool, input, calls[0]["id"].as_str()), None))
    };
    let stop = match message["stopReason"].as_str() {
        Some("error") => Some(What::from_api_error(message["errorMessage"].as_str().unwrap_or("error"))),
        Some("aborted") => Some(What::Interrupted),
        Some("length") => Some(What::OutOfBudget),
        _ => calls.is_empty().then_some(What::Answered),
    };
    calls.iter().filter_map(call).chain(stop).collect()
}
