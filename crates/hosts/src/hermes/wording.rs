//! What Hermes writes in the user's name and into tools' results, in hooks and history alike.

use evolve_base::{json, text};
use serde::Deserialize;

use crate::finish::Wording;
use crate::wire::{Flag, Number, Table, Text};
use crate::{Finish, UserMessage, What};

const WORDING: Wording =
    Wording { cancelled: &["[tool execution cancelled"], cut_off: &["[Command interrupted]"], ..Wording::PLAIN };

/// Hermes flags nothing; its tools answer with JSON that tells.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Outcome {
    output: Text,
    error: Text,
    success: Flag,
    exit_code: Number,
    exit_code_meaning: Text,
    /// These are about a command in the background.
    pid: Number,
    session_id: Text,
    status: Text,
    output_preview: Text,
}

pub fn user_message(message: &str) -> UserMessage {
    const OWN: [&str; 6] = [
        "[ASYNC DELEGATION",
        "[IMPORTANT: ",
        "[System",
        "[Continuing toward",
        "(The user sent",
        "Review the conversation above and",
    ];
    if is_a_summary(message) {
        return UserMessage::News(What::Compacted);
    }
    UserMessage::of(message, |words| {
        let words = without_notes(words);
        match words.rsplit_once("alongside the skill invocation: ") {
            Some((_, typed)) => Some(text::before(typed, "\n\n[Runtime note:")),
            None => Some(words).filter(|words| !text::starts_with_any(words, &OWN)),
        }
    })
}

/// Without what the gateway puts in front: the message that is answered, attachments and its own remarks.
fn without_notes(mut message: &str) -> &str {
    while text::starts_with_any(message, &["[Replying to", "[System note:", "[The user sent"]) {
        let end = if message.starts_with("[Replying to") { "\"]\n" } else { "]\n" };
        message = message.split_once(end).map_or("", |(_, rest)| rest.trim_start());
    }
    message
}

pub fn is_a_group(chat_type: &str) -> bool {
    !text::among("dm private direct", chat_type)
}

/// What stands for the messages that a compaction has dropped.
pub fn is_a_summary(message: &str) -> bool {
    text::starts_with_any(message.trim_start(), &["[CONTEXT COMPACTION", "[CONTEXT SUMMARY]", "[PRIOR CONTEXT"])
}

pub fn flagged(said: &str) -> Finish {
    Finish::flagged(said, &WORDING)
}

pub fn finish(result: &str) -> Finish {
    // Hermes may add a hint after the JSON.
    let json = json::without_halves(result);
    let first = serde_json::Deserializer::from_str(&json).into_iter().next().and_then(Result::ok);
    let Some(Table::<Outcome>(outcome)) = first.filter(|_| result.trim_start().starts_with('{')) else {
        return if result.starts_with("Error executing tool") { flagged(result.trim()) } else { Finish::ok(result) };
    };
    // Such as a `grep` that finds nothing.
    let exit_code = outcome.exit_code.failure().filter(|_| !outcome.exit_code_meaning.contains("not an error"));
    if text::among("exited already_exited", &outcome.status) {
        return Finish::polled(exit_code.is_some(), &[&*outcome.output, &outcome.output_preview].concat());
    }
    if exit_code.is_some() || !outcome.error.is_empty() || outcome.success.is_false() {
        let exit_line = exit_code.map(|code| format!("Exit code {code}")).unwrap_or_default();
        return flagged([&*outcome.error, &exit_line, &outcome.output].join("\n").trim());
    }
    match outcome.exit_code.0 {
        Some(_) if outcome.pid.0.is_some() || outcome.output.starts_with("Background process started") => {
            Finish::running(outcome.session_id.get())
        }
        Some(_) => Finish::of_command(&outcome.output),
        None => Finish::ok(result),
    }
}
