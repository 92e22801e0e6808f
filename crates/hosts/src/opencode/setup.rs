//! OpenCode: the server in its settings, and a plugin, since it has no command hooks.

use std::path::{Path, PathBuf};

use anyhow::Result;
use evolve_base::{file, paths};
use serde_json::{Value, json};

use super::{PLUGIN_FILE, SETTINGS};
use crate::setup::edit::Edit;
use crate::setup::settings::Settings;
use crate::setup::{Launch, Survey, program_of};

const PLUGIN: &str = include_str!("plugin.js");
const LAUNCH: (&str, &str) = ("const LAUNCH = ", r#"{ command: "evolve", env: {} }"#);

pub fn survey(survey: &mut Survey, launch: &Launch) -> Result<()> {
    let (file, ours) = settings_file(&survey.folder)?;
    let plugin = survey.folder.join(PLUGIN_FILE);
    survey.server_program = ours["command"][0].as_str().map(|program| paths::expand(Path::new(program)));
    survey.hook_program = program_in(&file::read(&plugin)?);
    if ours["enabled"] == false {
        survey.obstacles.push(format!("The server is off; remove mcp.evolve.enabled from {}.", file.display()));
    }
    let server = launch.server(&["serve"]);
    let mut entry = json!({"type": "local", "command": [server["command"], "serve"]});
    server.get("env").into_iter().for_each(|variables| entry["environment"] = variables.clone());
    survey.edits.push((file, Edit::entry(&["mcp", "evolve"], entry)));
    let filled = PLUGIN.replacen(&[LAUNCH.0, LAUNCH.1].concat(), &format!("{}{}", LAUNCH.0, launch.plugin()), 1);
    survey.own_files.push((plugin, filled));
    Ok(())
}

/// The file that has our server, or else the first that exists. With it, what it says of our server.
fn settings_file(folder: &Path) -> Result<(PathBuf, Value)> {
    let mut found = Vec::new();
    for file in SETTINGS.map(|name| folder.join(name)) {
        found.push((Settings::read(&file)?.value()["mcp"]["evolve"].clone(), file));
    }
    found.sort_by_key(|(ours, file)| (ours.is_null(), !file.exists()));
    let (ours, file) = found.swap_remove(0);
    Ok((file, ours))
}

/// A plugin that was copied by hand runs the `evolve` on the `PATH`.
fn program_in(plugin: &[u8]) -> Option<PathBuf> {
    let source = String::from_utf8_lossy(plugin);
    let launch = source.lines().find_map(|line| line.strip_prefix(LAUNCH.0))?.trim_end_matches(';');
    serde_json::from_str(launch).map_or(Some("evolve".into()), |launch| program_of(&launch))
}
