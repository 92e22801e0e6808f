//! How OpenCode names calls and words their ends, in hooks and history alike.

use evolve_base::text;
use serde_json::Value;

use crate::finish::Wording;
use crate::wire::Number;
use crate::{Finish, MARK, UserMessage};

const WORDING: Wording = Wording {
    cancelled: &["tool execution aborted", "tool execution was interrupted"],
    refused: &["has specified a rule which prevents"],
    cut_off: &[],
    reason: |said| Some(said.split_once("with the following feedback:")?.1.trim()),
};
/// Its names for the fields of its file tools, and those that the learner and rules know.
const FIELDS: [(&str, &str); 3] = [("filePath", "file_path"), ("oldString", "old_string"), ("newString", "new_string")];

pub fn user_message(message: &str) -> UserMessage {
    UserMessage::of(message, |words| Some(words))
}

/// The call under the names that it has on other hosts.
pub fn common_call(tool: &str, input: &Value) -> (String, Value) {
    let name = match tool.strip_prefix("evolve_") {
        Some(ours) => format!("evolve__{ours}"),
        None if tool == "skill" => "Skill".to_owned(),
        None => tool.to_owned(),
    };
    (name, renamed(tool, input, FIELDS))
}

pub fn own_input(tool: &str, input: &Value) -> Value {
    renamed(tool, input, FIELDS.map(|(own, common)| (common, own)))
}

fn renamed(tool: &str, input: &Value, names: [(&str, &str); 3]) -> Value {
    let Some(fields) = input.as_object().filter(|_| text::among("read edit write", tool)) else { return input.clone() };
    let new_name = |old: &str| names.iter().find(|(from, _)| *from == old).map_or(old, |(_, to)| to).to_owned();
    fields.iter().map(|(name, value)| (new_name(name), value.clone())).collect()
}

pub fn finish(tool: &str, output: &str, exit_code: Number, error: Option<&str>) -> Finish {
    // In the history, the lesson that our plugin added follows.
    let output = text::before(output, &format!("\n\n{}", MARK.0));
    match (error, exit_code.0) {
        (Some(error), _) => Finish::flagged(error, &WORDING),
        (None, Some(code)) => Finish::of_exit(code as i64, output),
        (None, None) if output.contains("User aborted the command") => {
            Finish::reported(evolve_learn::Report::Cancelled)
        }
        // It ran out of time.
        (None, None) if tool == "bash" && output.contains("_metadata>") => Finish::failed(output),
        (None, None) if tool == "bash" => Finish::of_command(output),
        (None, None) => Finish::ok(output),
    }
}
