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

/// How the prompts of heartbeats, wake-ups and subagents begin, as they are sent and as they are stored.
const NOT_THE_OWNERS: [&str; 9] = [
    "[OpenClaw ",
    "[cron:",
    "[Subagent Context]",
    "Read HEARTBEAT.md",
    "Follow the heartbeat monitor",
    "An async command you ran earlier",
    "A scheduled reminder has been triggered",
    "A new session was started via",
    "Pre-compaction memory flush",
];
/// Ends the heading of each part of an envelope.
const ENVELOPE_MARKS: [&str; 3] = ["⟦openclaw:ctx⟧", "(untrusted metadata):", "(untrusted, for context):"];

pub fn user_message(message: &str) -> UserMessage {
    UserMessage::of(&without_envelope(message), |words| {
        Some(words).filter(|words| !text::starts_with_any(words, &NOT_THE_OWNERS))
    })
}

/// Whether its envelope says that it was written in a group.
pub fn names_a_group(message: &str) -> bool {
    text::has_any(message, &["\"is_group_chat\": true", "\"is_group_chat\":true", "\"group_subject\""])
}

/// Without the time in front, and the parts that say who wrote it, where, and in answer to what.
fn without_envelope(message: &str) -> String {
    let (mut kept, mut lines) = (Vec::new(), message.trim_start().lines().peekable());
    while let Some(line) = lines.next() {
        if line.trim() == "Context: ⟦openclaw:ctx⟧" {
            break;
        } else if !ENVELOPE_MARKS.iter().any(|mark| line.trim_end().ends_with(mark)) {
            kept.push(line);
        } else if lines.next_if(|line| line.starts_with("```")).is_some() {
            lines.find(|line| line.trim() == "```");
        } else {
            lines.find(|line| line.trim().is_empty());
        }
    }
    let words = kept.join("\n");
    let after_the_time =
        words.trim_start().strip_prefix('[').and_then(|rest| rest.split_once(']')).filter(|(inside, _)| {
            matches!(
                inside.as_bytes(),
                [b'A'..=b'Z', _, _, b' ', b'0'..=b'9', _, _, _, b'-', _, _, b'-', _, _, b' ', ..]
            )
        });
    after_the_time.map_or(words.as_str(), |(_, rest)| rest).to_owned()
}

/// `provenance` is OpenClaw's word for where a message came from.
pub fn is_from_a_person(provenance: &Text) -> bool {
    provenance.get().is_none_or(|kind| kind == "external_user")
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
