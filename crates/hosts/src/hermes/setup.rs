//! Hermes: the server in `config.yaml`, and a plugin, because a shell hook cannot add to a tool's result.

use anyhow::Result;
use serde_json::json;

use crate::setup::edit::Edit;
use crate::setup::settings::Settings;
use crate::setup::{Launch, Survey, lists_evolve, program_of};

const PLUGIN: [(&str, &str); 2] = [
    ("plugin.yaml", include_str!("../../../../integrations/hermes/plugin.yaml")),
    ("__init__.py", include_str!("../../../../integrations/hermes/__init__.py")),
];

pub fn survey(survey: &mut Survey, launch: &Launch) -> Result<()> {
    let (file, plugin) = (survey.folder.join("config.yaml"), survey.folder.join("plugins/evolve"));
    let config = Settings::read(&file)?;
    let config = config.value();
    survey.own_files.extend(PLUGIN.map(|(name, content)| (plugin.join(name), content.to_owned())));
    survey.own_files.push((plugin.join("launch.json"), format!("{:#}\n", launch.plugin())));
    survey.edits = vec![
        (file.clone(), Edit::entry(&["mcp_servers", "evolve"], launch.server(&["serve"]))),
        (file.clone(), Edit::item(&["plugins", "enabled"], json!("evolve"), r#""evolve""#)),
    ];
    survey.server_program = program_of(&config["mcp_servers"]["evolve"]);
    survey.hook_program = program_of(Settings::read(&plugin.join("launch.json"))?.value());
    if lists_evolve(&config["plugins"]["disabled"]) {
        survey.obstacles.push("The evolve plugin is disabled; run `hermes plugins enable evolve`.".to_owned());
    }
    if config["mcp_servers"]["evolve"]["enabled"] == false {
        survey.obstacles.push(format!("The server is off; remove mcp_servers.evolve.enabled from {}.", file.display()));
    }
    if config["skills"]["write_approval"].as_bool().is_none_or(|asks| !asks) {
        survey.notice(
            "Hermes' own skill editing",
            "It rewrites skills without asking, which blurs whether a change that you approved helped.",
            "set skills.write_approval to true, so that its edits wait for you",
            vec![(file, Edit::overriding(&["skills", "write_approval"], true))],
        );
    }
    survey.notice_review_jobs_in(&survey.folder.join("cron/jobs.json"));
    Ok(())
}
