//! Codex: the server in `config.toml`, and hooks in `hooks.json`.

use std::path::Path;

use anyhow::Result;
use evolve_base::text;
use serde_json::{Value, json};

use crate::Host;
use crate::setup::edit::Edit;
use crate::setup::settings::Settings;
use crate::setup::{Launch, Survey, handlers, hook_program, program_of};

const MARK: &str = " hook codex";
/// Each with its name in the record of trusted hooks, and its time limit in seconds.
const EVENTS: [(&str, &str, u32); 9] = [
    ("SessionStart", "session_start", 10),
    ("SubagentStart", "subagent_start", 10),
    ("UserPromptSubmit", "user_prompt_submit", 10),
    ("PreToolUse", "pre_tool_use", 10),
    ("PostToolUse", "post_tool_use", 10),
    ("PostCompact", "post_compact", 10),
    ("Stop", "stop", 10),
    ("Interrupt", "interrupt", 3),
    ("SessionEnd", "session_end", 3),
];

pub fn survey(survey: &mut Survey, launch: &Launch) -> Result<()> {
    let (config_file, hooks_file) = (survey.folder.join("config.toml"), survey.folder.join("hooks.json"));
    let (config, hooks) = (Settings::read(&config_file)?, Settings::read(&hooks_file)?);
    let (config, hooks) = (config.value(), hooks.value());
    survey.server_program = program_of(&config["mcp_servers"]["evolve"]);
    survey.hook_program =
        handlers(hooks).find_map(|(_, handler)| hook_program(handler["command"].as_str()?, Host::Codex));
    survey.edits.push((config_file.clone(), Edit::entry(&["mcp_servers", "evolve"], launch.server(&["serve"]))));
    for (event, _, timeout) in EVENTS {
        let handler = json!({"type": "command", "command": launch.hook_command(Host::Codex)?, "timeout": timeout});
        survey.edits.push((hooks_file.clone(), Edit::item(&["hooks", event], json!({"hooks": [handler]}), MARK)));
    }
    for (switch, name) in [
        (&config["features"]["hooks"], "features.hooks"),
        (&config["mcp_servers"]["evolve"]["enabled"], "mcp_servers.evolve.enabled"),
    ] {
        let remedy = || format!("evolve cannot work until you remove {name} from {}.", config_file.display());
        survey.obstacles.extend((*switch == false).then(remedy));
    }
    if !EVENTS
        .iter()
        .all(|(event, name, _)| is_trusted(&config["hooks"]["state"], &hooks_file, &hooks["hooks"][event], name))
    {
        let reminder = "Codex skips evolve's hooks until you trust them: start it and accept them, or use /hooks.";
        survey.reminders.push(reminder.to_owned());
    }
    Ok(())
}

/// Codex notes a hash of each hook that the person has trusted, under the hook's place in its file.
fn is_trusted(state: &Value, file: &Path, groups: &Value, event: &str) -> bool {
    let numbered = |list: &Value| list.as_array().cloned().unwrap_or_default().into_iter().enumerate();
    numbered(groups).any(|(outer, group)| {
        numbered(&group["hooks"]).any(|(inner, hook)| {
            let timeout = hook["timeout"].as_u64().unwrap_or(600);
            let handler = json!({"async": false, "command": hook["command"], "timeout": timeout, "type": "command"});
            let mut definition = json!({"event_name": event, "hooks": [handler]});
            group.get("matcher").into_iter().for_each(|matcher| definition["matcher"] = matcher.clone());
            let noted = &state[format!("{}:{event}:{outer}:{inner}", file.display())];
            hook["command"].as_str().is_some_and(|command| command.contains(MARK))
                && noted["trusted_hash"] == format!("sha256:{}", text::sha256(definition.to_string()))
                && noted["enabled"] != false
        })
    })
}
