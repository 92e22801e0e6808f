//! What OpenClaw writes in the user's name and into tools' results, in hooks and history alike.

use evolve_base::text;
use evolve_learn::{Report, ToolKind};
use serde::Deserialize;
use serde_json::Value;

use crate::finish::Wording;
use crate::wire::{Flag, Number, Prose, Text};
use crate::{Finish, MARK, UserMessage};

const WORDING: Wording = Wording {
    cancelled: &["skipped due to queued user message", "tool execution was aborted"],
    refused: &["exec denied", "hook error", "blocked by hook"],
    cut_off: &["Command aborted"],
    ..Wording::PLAIN
};

/// What a result says beside its text.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Details {
    status: Text,
    exit_code: Number,
    /// Of a command in the background.
    session_id: Text,
    ok: Flag,
    /// What a tool threw: a text, or something with a `message`.
    error: Value,
    message: Text,
    /// `tool_call` has the real result here, and puts a security notice around it in its text.
    result: Prose,
}

pub fn user_message(message: &str) -> UserMessage {
    UserMessage::of(message, |mut words| {
        if words.contains("(untrusted metadata)") {
            words = words.rsplit("```").next().unwrap_or(words).trim_start();
        }
        Some(words).filter(|words| !words.starts_with("Read HEARTBEAT.md"))
    })
}

/// Tools behind OpenClaw's tool search are all called through `tool_call`.
pub fn real_call<'a>(tool: &'a str, input: &'a Value) -> (&'a str, &'a Value) {
    match input["id"].as_str().and_then(|id| id.rsplit(':').next()) {
        Some(inner) if tool == "tool_call" => (inner, &input["args"]),
        _ => (tool, input),
    }
}

pub fn finish(tool: &str, text: &str, is_flagged: bool, details: &Details) -> Finish {
    let said = if details.result.0.trim().is_empty() { text } else { &details.result.0 };
    // In a transcript, the lesson that our plugin added follows.
    let said = text::before(said, &format!("\n{}", MARK.0));
    let (status, has_code, is_a_poll) = (&*details.status, details.exit_code.0.is_some(), tool == "process");
    let exited_badly = details.exit_code.failure().is_some() || status == "failed";
    let thrown = [details.error.as_str(), details.error["message"].as_str(), details.message.get()];
    let thrown = thrown.map(Option::unwrap_or_default).join("\n");
    let has_thrown = !matches!(details.error, Value::Null | Value::Bool(false)) && details.error != "";
    match status {
        "blocked" | "approval-unavailable" => Finish::reported(Report::Refused),
        _ if has_thrown && !thrown.trim().is_empty() && !has_code => Finish::flagged(thrown.trim(), &WORDING),
        "running" | "approval-pending" if !is_a_poll => Finish::running(details.session_id.get()),
        "completed" | "failed" if is_a_poll && (has_code || status == "completed") => {
            Finish::polled(exited_badly, said)
        }
        _ if exited_badly || has_thrown || is_flagged || details.ok.is_false() => Finish::flagged(said, &WORDING),
        "error" | "forbidden" | "timeout" => Finish::flagged(said, &WORDING),
        _ if has_code || ToolKind::of(tool) == ToolKind::Shell => {
            match said.trim_start().strip_prefix("Command still running (session ") {
                Some(job) => Finish::running(job.split(['.', ',', ')', ' ']).next()),
                None => Finish::of_command(said),
            }
        }
        _ => Finish::ok(said),
    }
}
