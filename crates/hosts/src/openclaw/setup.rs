//! OpenClaw: the server and a plugin in `openclaw.json`, and a workspace for each agent.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use evolve_base::paths;
use rusqlite::{Connection, OpenFlags};
use serde_json::{Value, json};

use crate::setup::edit::Edit;
use crate::setup::settings::Settings;
use crate::setup::{Launch, Survey, lists_evolve, program_of};

const PLUGIN: [(&str, &str); 4] = [
    ("buttons.js", include_str!("../../../../integrations/openclaw/buttons.js")),
    ("index.js", include_str!("../../../../integrations/openclaw/index.js")),
    ("openclaw.plugin.json", include_str!("../../../../integrations/openclaw/openclaw.plugin.json")),
    ("package.json", include_str!("../../../../integrations/openclaw/package.json")),
];
/// OpenClaw's own limit.
const INCLUDE_DEPTH: usize = 10;

pub fn survey(survey: &mut Survey, launch: &Launch) -> Result<()> {
    let file = paths::path_variable("OPENCLAW_CONFIG_PATH").unwrap_or_else(|| survey.folder.join("openclaw.json"));
    let config = with_includes(&file, Settings::read(&file)?.value(), 0)?;
    let plugins = &config["plugins"];
    survey.workspaces = workspaces(&survey.folder, &config["agents"]);
    let plugin = survey.folder.join("extensions/evolve");
    survey.own_files.extend(PLUGIN.map(|(name, content)| (plugin.join(name), content.to_owned())));

    // The plugin names the agent's workspace in each call. This one serves a call that comes without.
    let fallback = survey.workspaces.iter().filter(|folder| folder.is_dir()).find_map(|folder| folder.to_str());
    let server = fallback.map_or(vec!["serve"], |folder| vec!["serve", "--workspace", folder]);
    let entry = json!({"enabled": true, "hooks": {"allowConversationAccess": true}, "config": launch.plugin()});
    let mut edits = vec![
        Edit::entry(&["mcp", "servers", "evolve"], launch.server(&server)),
        Edit::entry(&["plugins", "entries", "evolve"], entry),
    ];
    // Starting such a list would shut every other plugin out.
    if plugins["allow"].as_array().is_some_and(|allowed| !allowed.is_empty()) {
        edits.push(Edit::item(&["plugins", "allow"], json!("evolve"), r#""evolve""#));
    }
    survey.edits = placed(&file, edits)?;

    let ours = &plugins["entries"]["evolve"];
    survey.server_program = program_of(&config["mcp"]["servers"]["evolve"]);
    survey.hook_program = program_of(&ours["config"]).or_else(|| ours.is_object().then(|| "evolve".into()));
    for (blocked, remedy) in [
        (plugins["enabled"] == false, "set plugins.enabled to true"),
        (lists_evolve(&plugins["deny"]), "remove evolve from plugins.deny"),
        (ours["enabled"] == false, "set plugins.entries.evolve.enabled to true"),
        (
            ours.is_object() && ours["hooks"]["allowConversationAccess"] != true,
            "set plugins.entries.evolve.hooks.allowConversationAccess to true",
        ),
        (config["mcp"]["servers"]["evolve"]["enabled"] == false, "remove mcp.servers.evolve.enabled"),
    ] {
        survey
            .obstacles
            .extend(blocked.then(|| format!("evolve cannot work until you {remedy} in {}.", file.display())));
    }
    notice_older(survey, &file, &config)
}

fn notice_older(survey: &mut Survey, file: &Path, config: &Value) -> Result<()> {
    const MEMORY: &str = "memory-lancedb-pro";
    let (memory, in_slot) = (&config["plugins"]["entries"][MEMORY], config["plugins"]["slots"]["memory"] == MEMORY);
    if (memory.is_object() || in_slot) && memory["enabled"] != false {
        let off = Edit::overriding(&["plugins", "entries", MEMORY, "enabled"], false);
        let slot = in_slot.then(|| Edit::overriding(&["plugins", "slots", "memory"], "memory-core"));
        survey.notice(
            MEMORY,
            "It also keeps memories and puts them into prompts, so the agent can get the same thing twice.",
            "disable the plugin; its memories stay on disk, but are no longer recalled",
            placed(file, [off].into_iter().chain(slot))?,
        );
    }
    if config["hooks"]["internal"]["entries"]["self-improvement"]["enabled"] == true {
        survey.notice(
            "The self-improvement hook",
            "It reminds the agent to log at each start. evolve sees errors by itself and reads the same .learnings/.",
            "disable the hook",
            placed(file, [Edit::overriding(&["hooks", "internal", "entries", "self-improvement", "enabled"], false)])?,
        );
    }
    if config["skills"]["workshop"]["autonomous"]["mode"].as_str().is_none_or(|mode| mode == "auto") {
        survey.notice(
            "OpenClaw's own skill editing",
            "It rewrites skills without asking, which blurs whether a change that you approved helped.",
            "set skills.workshop.autonomous.mode to \"propose\", so that its edits wait for you",
            placed(file, [Edit::overriding(&["skills", "workshop", "autonomous", "mode"], "propose")])?,
        );
    }
    survey.notice_review_jobs_in(&survey.folder.join("cron/jobs.json"));
    // Newer releases keep jobs in a database that only the gateway may write.
    for job in stored_jobs(&survey.folder.join("state/openclaw.sqlite")).unwrap_or_default() {
        let id = shlex::try_quote(job["id"].as_str().unwrap_or_default()).unwrap_or_default();
        survey.notice_if_review_job(&job, &format!("run `openclaw cron disable {id}`"), Vec::new());
    }
    Ok(())
}

fn stored_jobs(database: &Path) -> Result<Vec<Value>> {
    let db = Connection::open_with_flags(database, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
    let mut jobs = db.prepare("SELECT job_json FROM cron_jobs WHERE enabled")?;
    Ok(jobs.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?)
}

/// Each agent's workspace, by OpenClaw's rules. The default agent's comes first.
fn workspaces(state: &Path, agents: &Value) -> Vec<PathBuf> {
    let listed =
        agents["list"].as_array().into_iter().flatten().filter_map(|agent| Some((agent["id"].as_str()?, agent)));
    let entries = agents["entries"].as_object().into_iter().flatten().map(|(id, agent)| (id.as_str(), agent));
    let mut roster: Vec<(&str, &Value)> = entries.chain(listed).collect();
    if roster.is_empty() {
        roster.push(("main", &Value::Null));
    }
    let is_legacy_list = agents["list"].is_array() && agents["ownership"] != "explicit";
    let marked = roster.iter().position(|(_, agent)| agent["default"] == true);
    let default = marked.or((roster.len() == 1 || is_legacy_list).then_some(0));
    let folder = |agent: &Value| agent["workspace"].as_str().map(|path| paths::expand(Path::new(path.trim())));
    let shared = folder(&agents["defaults"]);
    let mut folders: Vec<PathBuf> = Vec::new();
    for (at, (id, agent)) in roster.into_iter().enumerate() {
        let usual = match (&shared, Some(at) == default) {
            (Some(shared), true) => shared.clone(),
            (Some(shared), false) => shared.join(id.to_lowercase()),
            (None, true) => state.join("workspace"),
            (None, false) => state.join(format!("workspace-{}", id.to_lowercase())),
        };
        folders.insert(if Some(at) == default { 0 } else { at }, folder(agent).unwrap_or(usual));
    }
    folders
}

/// The value with each `$include` replaced by what it names.
fn with_includes(file: &Path, value: &Value, depth: usize) -> Result<Value> {
    ensure!(depth <= INCLUDE_DEPTH, "the $include of {} goes round in a circle", file.display());
    let Some(table) = value.as_object() else { return Ok(value.clone()) };
    let mut merged = json!({});
    let names = value["$include"].as_array().map_or(std::slice::from_ref(&value["$include"]), Vec::as_slice);
    for included in names.iter().filter_map(Value::as_str).map(|name| file.with_file_name("").join(name)) {
        merge(&mut merged, with_includes(&included, Settings::read(&included)?.value(), depth + 1)?);
    }
    for (key, inner) in table.iter().filter(|(key, _)| *key != "$include") {
        merge(&mut merged[key], with_includes(file, inner, depth)?);
    }
    Ok(merged)
}

fn merge(into: &mut Value, value: Value) {
    match value {
        Value::Object(table) if into.is_object() => {
            table.into_iter().for_each(|(key, inner)| merge(&mut into[key], inner));
        }
        value => *into = value,
    }
}

/// Each edit with its file: a table that is nothing but an `$include` is edited where it really stands.
fn placed(file: &Path, edits: impl IntoIterator<Item = Edit>) -> Result<Vec<(PathBuf, Edit)>> {
    let place = |mut edit: Edit| {
        let mut file = file.to_owned();
        loop {
            let settings = Settings::read(&file)?;
            let included = (0..edit.keys().len()).find_map(|depth| {
                let table = settings.get(&edit.keys()[..depth])?.as_object().filter(|table| table.len() == 1)?;
                Some((depth, table.get("$include")?.as_str()?))
            });
            let Some((depth, name)) = included else { return Ok((file, edit)) };
            (file, edit) = (file.with_file_name("").join(name).components().collect(), edit.below(depth));
        }
    };
    edits.into_iter().map(place).collect()
}
