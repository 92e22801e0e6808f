//! Claude Code's JSONL records. A subagent's file carries its parent's session id.

use serde_json::Value;

use super::{Record, Thread};
use crate::text::{self, pattern};
use crate::{Attempt, Finish, Host, ToolKind, What, text_of};

/// Slash commands that are not skills.
const BUILT_IN: &str = "add-dir agents bashes bug clear compact config context copy cost doctor effort exit export fast feedback help hooks ide \
    init install-github-app login logout mcp memory model output-style permissions plan plugin pr-comments release-notes rename resume review \
    rewind sandbox security-review skills stats status statusline tasks terminal-setup theme todos upgrade usage vim";

const MOST_WAITING: usize = 32;

pub fn events(record: &Record, thread: &mut Thread) -> Vec<What> {
    thread.host = Some(Host::ClaudeCode);
    if let Some(session) = record.session_id.as_str() {
        session.clone_into(&mut thread.session);
    }
    // The agent changes folders as it works; the session belongs where it began.
    thread.folder = thread.folder.take().or_else(|| record.cwd.as_str().map(Into::into));
    match record.kind.as_str() {
        Some("assistant") => assistant(record, thread),
        Some("user") => user(record, thread),
        _ if record.subtype == "compact_boundary" => vec![What::Compacted],
        _ => Vec::new(),
    }
}

fn blocks<'a>(record: &'a Record, kind: &'a str) -> impl Iterator<Item = &'a Value> {
    record.message["content"].as_array().into_iter().flatten().filter(move |block| block["type"] == kind)
}

fn assistant(record: &Record, thread: &mut Thread) -> Vec<What> {
    let message = &record.message;
    let text = text_of(&message["content"]);
    if record.is_api_error_message == true {
        return vec![What::from_api_error(&text)];
    }
    if let Some(model) =
        message["model"].as_str().filter(|model| record.is_sidechain != true && !model.starts_with('<'))
    {
        thread.model = Some(model.to_owned());
    }
    let call = |block: &Value| {
        let (id, tool) = (block["id"].as_str()?, block["name"].as_str()?);
        if ToolKind::of(tool) == ToolKind::Shell {
            // A call that never got a result must not stay for ever.
            thread.commands.drain(..thread.commands.len().saturating_sub(MOST_WAITING));
            thread.commands.push(id.to_owned());
        }
        let attempt = Attempt::new(id, tool, &block["input"], message["id"].as_str());
        Some(What::Call(attempt.made_in(record.cwd.as_str(), record.agent_id.as_str()), None))
    };
    let mut events: Vec<What> = blocks(record, "tool_use").filter_map(call).collect();
    if message["stop_reason"] == "max_tokens" {
        events.push(What::OutOfBudget);
    } else if events.is_empty() && !text.is_empty() && message["model"] != "<synthetic>" {
        events.push(What::Answered);
    }
    events
}

fn user(record: &Record, thread: &mut Thread) -> Vec<What> {
    let result = |block: &Value| {
        // Claude Code adds the schema to the error of a tool that the model had not loaded.
        let said = text_of(&block["content"]);
        let said = text::before(&said, "\n\nThis tool's input schema was not in your prompt");
        let id = block["tool_use_id"].as_str()?;
        let command = thread.commands.iter().position(|waiting| waiting == id).map(|at| thread.commands.remove(at));
        let finish = match (block["is_error"] == true, command) {
            (true, _) => Finish::flagged(said),
            (false, Some(_)) => Finish::of_command(said),
            (false, None) => Finish::of_tool(said),
        };
        Some(What::Result(id.to_owned(), finish))
    };
    let mut events: Vec<What> = blocks(record, "tool_result").filter_map(result).collect();
    if [&record.is_meta, &record.is_sidechain, &record.is_compact_summary].iter().all(|flag| **flag != true) {
        let text = text_of(&record.message["content"]);
        let is_a_command = text.trim_start().starts_with("<command-");
        match is_a_command.then(|| pattern!("<command-name>/?([^<]+)</command-name>").captures(&text)).flatten() {
            Some(command) if BUILT_IN.split(' ').any(|name| *name == command[1]) => {}
            Some(command) => {
                let arguments =
                    pattern!("(?s)<command-args>(.*)</command-args>").captures(&text).map(|found| found[1].to_owned());
                events.extend(What::from_user(&format!("/{} {}", &command[1], arguments.unwrap_or_default())));
                events.push(What::SkillUsed(text::brief(command[1].rsplit(':').next().unwrap_or_default(), 100)));
            }
            None => events.extend(What::from_user(&text)),
        }
    }
    events
}
