//! What Codex writes in the user's name and into tools' results, in hooks and rollouts alike.

use evolve_base::text;
use evolve_learn::Report;
use serde_json::{Value, json};

use crate::finish::Wording;
use crate::{Finish, UserMessage};

/// The names that hooks give these tools, whatever the model calls them.
pub const SHELL: &str = "Bash";
pub const PATCH: &str = "apply_patch";

const WORDING: Wording = Wording {
    cancelled: &["aborted by user", "tool call cancelled"],
    refused: &["rejected by user", "blocked by pretooluse hook"],
    ..Wording::PLAIN
};

pub fn user_message(message: &str) -> UserMessage {
    UserMessage::of(message, |words| {
        // An editor's extension puts the open files before the request.
        let words = words.rsplit_once("## My request for Codex:").map_or(words, |(_, request)| request.trim_start());
        Some(words).filter(|words| !text::starts_with_any(words, &["# AGENTS.md instructions", "<hook_prompt"]))
    })
}

pub fn flagged(said: &str) -> Finish {
    Finish::flagged(said, &WORDING)
}

pub fn without_status(printed: &str) -> Finish {
    Finish { report: Report::NoStatus, ..Finish::of_command(printed) }
}

/// A patch is kept as the first file that it changes.
pub fn patch_input(patch: &str) -> Value {
    let leads = ["*** Update File: ", "*** Add File: ", "*** Delete File: "];
    json!({"path": patch.lines().find_map(|line| text::after_any(line, &leads))})
}
