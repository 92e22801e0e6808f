//! Claude Code's transcripts. A subagent's file carries its parent's session id.

use evolve_base::{json, text};
use evolve_learn::ToolKind;
use serde::Deserialize;
use serde_json::Value;

use super::wording::{self, inside};
use crate::history::Thread;
use crate::wire::{Blocks, Flag, Prose, Stamp, Table, Text};
use crate::{Attempt, What};

/// Slash commands that are not skills.
const BUILT_IN: &str = "add-dir advisor agents allowed-tools android app artifacts auto-mode-setup autocompact \
    autofix-pr background bashes bg branch btw bug cd checkpoint checkup chrome clear color compact config context \
    continue copy cost design-login desktop diff doctor effort exit export extra-usage fast feedback focus fork \
    goal heapdump help hooks ide import init insights install-github-app install-slack-app ios keybindings \
    list-agents login logout mcp memory mobile model new output-style passes peers permissions plan plugin powerup \
    pr-comments privacy-settings proactive quit radio rate-limit-options rc recap release-notes reload-plugins \
    reload-skills remote-control remote-env rename reset resume review rewind routines sandbox schedule \
    scroll-speed security-review settings setup-bedrock setup-vertex share skill-doctor skills stats status \
    statusline stickers stop subtask tasks team-onboarding teleport terminal-setup theme todos tp tui ultraplan \
    ultrareview undo upgrade usage usage-credits vim voice web-setup workflows";

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Record {
    #[serde(rename = "type")]
    kind: Text,
    subtype: Text,
    session_id: Text,
    cwd: Text,
    agent_id: Text,
    timestamp: Stamp,
    is_meta: Flag,
    is_sidechain: Flag,
    is_compact_summary: Flag,
    is_api_error_message: Flag,
    message: Table<Message>,
    attachment: Table<Attachment>,
}

/// A `queued_command` is a message that came in the middle of a turn.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Attachment {
    #[serde(rename = "type")]
    kind: Text,
    prompt: Prose,
    command_mode: Text,
    is_meta: Flag,
    origin: Table<Origin>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Origin {
    kind: Text,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Message {
    /// The calls of one response share it.
    id: Text,
    model: Text,
    stop_reason: Text,
    content: Blocks<Block>,
}

/// A text, a `tool_use` or a `tool_result`.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Block {
    #[serde(rename = "type")]
    kind: Text,
    text: Text,
    id: Text,
    name: Text,
    input: Value,
    tool_use_id: Text,
    is_error: Flag,
    content: Prose,
}

impl Message {
    fn text(&self) -> String {
        self.content.text(|block| &block.text)
    }

    fn blocks(&self, kind: &'static str) -> impl Iterator<Item = &Block> {
        self.content.list.iter().filter(move |block| block.kind == kind)
    }
}

pub fn read(line: &str, thread: &mut Thread) -> Option<(Stamp, Vec<What>)> {
    let record: Record = json::parse(line).ok()?;
    let whats = match &*record.kind {
        "assistant" => assistant(&record, thread),
        "user" => user(&record, thread),
        "attachment" if record.attachment.kind == "queued_command" => queued(&record),
        "system" => Vec::from_iter((record.subtype == "compact_boundary").then_some(What::Compacted)),
        _ => return Some((record.timestamp, Vec::new())),
    };
    record.session_id.get().iter().for_each(|session| (*session).clone_into(&mut thread.session));
    // The agent changes folders as it works; the session belongs where it began.
    thread.folder = thread.folder.take().or_else(|| record.cwd.get().map(Into::into));
    Some((record.timestamp, whats))
}

fn assistant(record: &Record, thread: &mut Thread) -> Vec<What> {
    let (message, text) = (&record.message, record.message.text());
    if record.is_api_error_message.is_true() {
        return vec![What::from_api_error(&text)];
    }
    if let Some(model) = message.model.get().filter(|model| !record.is_sidechain.is_true() && !model.starts_with('<')) {
        thread.model = Some(model.to_owned());
    }
    let call = |block: &Block| {
        let (id, tool) = (block.id.get()?, block.name.get()?);
        if ToolKind::of(tool) == ToolKind::Shell {
            thread.note_command(id);
        }
        let attempt = Attempt::new(id, tool, &block.input, message.id.get());
        Some(What::Call(attempt.made_in(record.cwd.get(), record.agent_id.get()), None))
    };
    let mut events: Vec<What> = message.blocks("tool_use").filter_map(call).collect();
    if message.stop_reason == "max_tokens" {
        events.push(What::OutOfBudget);
    } else if events.is_empty() && !text.is_empty() && message.model != "<synthetic>" {
        events.push(What::Answered);
    }
    events
}

fn user(record: &Record, thread: &mut Thread) -> Vec<What> {
    let result = |block: &Block| {
        // Claude Code adds the schema to the error of a tool that the model had not loaded.
        let said = text::before(&block.content.0, "\n\nThis tool's input schema was not in your prompt");
        let id = block.tool_use_id.get()?;
        let finish = match (block.is_error.is_true(), thread.take_command(id)) {
            (true, _) => wording::flagged(said),
            (false, true) => wording::of_command(said),
            (false, false) => wording::of_tool(said),
        };
        Some(What::Result(id.to_owned(), finish))
    };
    let mut events: Vec<What> = record.message.blocks("tool_result").filter_map(result).collect();
    if ![record.is_meta, record.is_sidechain, record.is_compact_summary].into_iter().any(Flag::is_true) {
        events.extend(typed(&record.message.text()));
    }
    events
}

fn queued(Record { attachment, is_sidechain, .. }: &Record) -> Vec<What> {
    let is_a_persons = attachment.command_mode.get().is_none_or(|mode| mode == "prompt")
        && attachment.origin.kind.get().is_none_or(|kind| kind == "human")
        && !attachment.is_meta.is_true()
        && !is_sidechain.is_true();
    wording::user_message(&attachment.prompt.0).sent_by_the_owner(is_a_persons).whats()
}

/// A prompt, or a slash command.
fn typed(text: &str) -> Vec<What> {
    let command = text.trim_start().starts_with("<command-").then(|| inside(text, "command-name")).flatten();
    let Some(command) = command.map(|name| name.trim_start_matches('/')) else {
        return wording::user_message(text).whats();
    };
    if text::among(BUILT_IN, command) {
        return Vec::new();
    }
    let prompt = wording::user_message(&format!("/{command} {}", inside(text, "command-args").unwrap_or_default()));
    let skill = What::SkillUsed(text::brief(command.rsplit(':').next().unwrap_or_default(), 100));
    prompt.whats().into_iter().chain([skill]).collect()
}
