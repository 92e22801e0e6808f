//! Claude Code: the server in `.claude.json`, and hooks in `settings.json`.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::{Value, json};

use super::{Launch, Row, Survey, program_of};
use crate::home;
use crate::setup::edit::Edit;
use crate::setup::settings::Settings;
use crate::text::pattern;

pub const ROW: Row = Row { title: "Claude Code", folder: home::claude_dir, survey, failure_event };

/// The plugin's hooks are the one definition of what is registered.
const HOOKS: &str = include_str!("../../../integrations/claude-code/hooks/hooks.json");
const HOOK_ARGUMENTS: &str = " hook claude-code";

fn survey(survey: &mut Survey, launch: &Launch) -> Result<()> {
    let settings_file = survey.folder.join("settings.json");
    let servers_file = match home::path_variable("CLAUDE_CONFIG_DIR") {
        Some(_) => survey.folder.join(".claude.json"),
        None => home::user_home()?.join(".claude.json"),
    };
    let settings = Settings::read(&settings_file)?;
    let settings = settings.value();
    if settings["disableAllHooks"] == true {
        survey
            .obstacles
            .push(format!("No hook runs until you remove disableAllHooks from {}.", settings_file.display()));
    }
    let commands: Vec<&str> = handlers(settings).filter_map(|(_, handler)| handler["command"].as_str()).collect();
    if commands.iter().any(|command| pattern!("self-improv.*(activator|error-detector)").is_match(command)) {
        survey.notice(
            "The self-improvement skill's hooks",
            "They remind the agent to log on every prompt and error. evolve sees errors by itself and reads the same .learnings/.",
            &format!("remove them from {}", settings_file.display()),
            Vec::new(),
        );
    }
    let mut plugins = settings["enabledPlugins"].as_object().into_iter().flatten();
    if plugins.any(|(name, enabled)| name.starts_with("evolve@") && *enabled == true) {
        // The plugin brings the server, the hooks and the skill, and runs the `evolve` on the PATH.
        survey.own_files.clear();
        (survey.server_program, survey.hook_program) = (Some("evolve".into()), Some("evolve".into()));
        return Ok(());
    }
    survey.server_program = program_of(&Settings::read(&servers_file)?.value()["mcpServers"]["evolve"]);
    survey.hook_program = commands.into_iter().find_map(hook_program);
    survey.edits.push((servers_file, Edit::entry(&["mcpServers", "evolve"], launch.server(&["serve"]))));
    for (event, handler) in handlers(&serde_json::from_str(HOOKS)?) {
        let mut handler = handler.clone();
        let mark = if handler["type"] == "command" {
            handler["command"] = hook_command(launch)?.into();
            HOOK_ARGUMENTS
        } else {
            handler["server"] = "evolve".into();
            r#""server":"evolve""#
        };
        survey.edits.push((settings_file.clone(), Edit::item(&["hooks", event], json!({"hooks": [handler]}), mark)));
    }
    Ok(())
}

/// Each hook, with its event.
fn handlers(settings: &Value) -> impl Iterator<Item = (&str, &Value)> {
    fn items(list: &Value) -> impl Iterator<Item = &Value> {
        list.as_array().into_iter().flatten()
    }
    settings["hooks"].as_object().into_iter().flatten().flat_map(|(event, groups)| {
        items(groups).flat_map(|group| items(&group["hooks"])).map(move |handler| (event.as_str(), handler))
    })
}

fn hook_command(launch: &Launch) -> Result<String> {
    let home = launch.home().map(shlex::try_quote).transpose()?;
    let home = home.map(|home| format!("EVOLVE_HOME={home} ")).unwrap_or_default();
    Ok(format!("{home}{}{HOOK_ARGUMENTS}", shlex::try_quote(&launch.program)?))
}

fn hook_program(command: &str) -> Option<PathBuf> {
    let program = shlex::split(command.split_once(HOOK_ARGUMENTS)?.0)?.pop()?;
    Some(home::expand(Path::new(&program.replace("$HOME", "~"))))
}

fn failure_event(folder: &Path, command: &str, error: &str) -> Value {
    json!({
        "hook_event_name": "PostToolUseFailure", "session_id": "doctor", "cwd": folder, "tool_use_id": "call-1",
        "tool_name": "Bash", "tool_input": {"command": command}, "error": format!("Exit code 1\n{error}"),
    })
}
