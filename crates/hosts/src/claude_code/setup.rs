//! Claude Code: the server in `.claude.json`, and hooks in `settings.json`.

use anyhow::Result;
use evolve_base::paths;
use evolve_base::text::pattern;
use serde_json::json;

use crate::Host;
use crate::setup::edit::Edit;
use crate::setup::settings::Settings;
use crate::setup::{Launch, Survey, handlers, hook_program, program_of};

/// The plugin's hooks are the one definition of what is registered.
const HOOKS: &str = include_str!("../../../../integrations/claude-code/hooks/hooks.json");
const HOOK_ARGUMENTS: &str = " hook claude-code";

pub fn survey(survey: &mut Survey, launch: &Launch) -> Result<()> {
    let settings_file = survey.folder.join("settings.json");
    let servers_file = match paths::path_variable(super::FOLDER_VARIABLE) {
        Some(_) => survey.folder.join(".claude.json"),
        None => paths::user_home()?.join(".claude.json"),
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
    survey.hook_program = commands.into_iter().find_map(|command| hook_program(command, Host::ClaudeCode));
    survey.edits.push((servers_file, Edit::entry(&["mcpServers", "evolve"], launch.server(&["serve"]))));
    for (event, handler) in handlers(&serde_json::from_str(HOOKS)?) {
        let mut handler = handler.clone();
        let mark = if handler["type"] == "command" {
            handler["command"] = launch.hook_command(Host::ClaudeCode)?.into();
            HOOK_ARGUMENTS
        } else {
            handler["server"] = "evolve".into();
            r#""server":"evolve""#
        };
        survey.edits.push((settings_file.clone(), Edit::item(&["hooks", event], json!({"hooks": [handler]}), mark)));
    }
    Ok(())
}
