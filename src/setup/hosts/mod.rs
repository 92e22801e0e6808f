//! The table of hosts: where each keeps its settings, and what evolve needs in them.

mod claude_code;
mod hermes;
mod openclaw;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::Serialize;
use serde_json::{Map, Value, json};

use super::edit::Edit;
use crate::home;
use crate::observe::Host;
use crate::text::{self, pattern};

const SKILL: &str = include_str!("../../../integrations/claude-code/skills/evolve/SKILL.md");

/// Some hosts give a server almost none of their environment, so these are written down if they are set.
const PLACES: [&str; 5] = ["EVOLVE_HOME", "CLAUDE_CONFIG_DIR", "OPENCLAW_STATE_DIR", "HERMES_HOME", "HF_HOME"];

pub struct Row {
    pub title: &'static str,
    folder: fn() -> Result<PathBuf>,
    survey: fn(&mut Survey, &Launch) -> Result<()>,
    /// What the host gives its hook when `command` fails in `folder`.
    pub failure_event: fn(folder: &Path, command: &str, error: &str) -> Value,
}

const HOSTS: [(Host, Row); 3] =
    [(Host::ClaudeCode, claude_code::ROW), (Host::Openclaw, openclaw::ROW), (Host::Hermes, hermes::ROW)];

pub fn row(host: Host) -> Row {
    HOSTS.into_iter().find_map(|(listed, row)| (listed == host).then_some(row)).expect("each host has a row")
}

/// The hosts that have a folder on this machine.
pub fn found() -> Vec<Host> {
    let has_folder = |row: &Row| (row.folder)().is_ok_and(|folder| folder.is_dir());
    HOSTS.into_iter().filter(|(_, row)| has_folder(row)).map(|(host, _)| host).collect()
}

/// What a host has, and what it should have.
#[derive(Default)]
pub struct Survey {
    pub folder: PathBuf,
    pub edits: Vec<(PathBuf, Edit)>,
    pub own_files: Vec<(PathBuf, String)>,
    pub workspaces: Vec<PathBuf>,
    pub older: Vec<Overlap>,
    /// Settings of the user's that keep evolve from running, each with its remedy.
    pub obstacles: Vec<String>,
    /// The programs that the settings name now.
    pub server_program: Option<PathBuf>,
    pub hook_program: Option<PathBuf>,
}

/// A part of an older set-up that does some of evolve's work.
#[derive(Serialize)]
pub struct Overlap {
    pub what: String,
    pub overlap: String,
    pub remedy: String,
    /// Whether `--replace-older` applies the remedy.
    pub automatic: bool,
    #[serde(skip)]
    pub edits: Vec<(PathBuf, Edit)>,
}

pub fn survey(host: Host) -> Result<Survey> {
    let row = row(host);
    let folder = std::path::absolute((row.folder)()?)?;
    let own_files = vec![(folder.join("skills/evolve/SKILL.md"), SKILL.to_owned())];
    let mut survey = Survey { folder, own_files, ..Survey::default() };
    (row.survey)(&mut survey, &Launch::current()?)?;
    Ok(survey)
}

impl Survey {
    fn notice(&mut self, what: &str, overlap: &str, remedy: &str, edits: Vec<(PathBuf, Edit)>) {
        let [what, overlap, remedy] = [what, overlap, remedy].map(str::to_owned);
        self.older.push(Overlap { what, overlap, remedy, automatic: !edits.is_empty(), edits });
    }

    /// Notices the jobs of a `jobs.json` that review the agent's work.
    fn notice_review_jobs_in(&mut self, file: &Path) {
        // The file is the host's business, so one that cannot be read does not stop set-up.
        let Ok(jobs) = super::settings::Settings::read(file) else { return };
        for job in jobs.value()["jobs"].as_array().into_iter().flatten() {
            let off = Edit::overriding(&["jobs", job["id"].as_str().unwrap_or_default(), "enabled"], false);
            self.notice_if_review_job(job, "disable the job", vec![(file.to_owned(), off)]);
        }
    }

    fn notice_if_review_job(&mut self, job: &Value, remedy: &str, edits: Vec<(PathBuf, Edit)>) {
        let reviews = pattern!(
            r"(?i)\.learnings|self[-_ ]?(improv|evol|review|reflect)|(daily|nightly)[-_ ](review|retro|reflect)|复盘|自我(进化|改进|反思)|每日(回顾|反思)"
        );
        let words = json!([job["name"], job["prompt"], job["payload"]]).to_string();
        let is_the_users = job["id"].is_string() && job["declarationKey"].is_null();
        if is_the_users && job["enabled"] != false && reviews.is_match(&words) {
            let name = text::brief(job["name"].as_str().or(job["id"].as_str()).unwrap_or_default(), 60);
            let overlap = "evolve reviews each day by itself, so you would get two reviews.";
            self.notice(&format!("The cron job \"{name}\""), overlap, remedy, edits);
        }
    }
}

/// How a host starts this program.
struct Launch {
    program: String,
    places: Map<String, Value>,
}

impl Launch {
    fn current() -> Result<Self> {
        let running = std::env::current_exe().context("cannot find the evolve program")?;
        // A package manager's link on the PATH outlives the versioned file behind it.
        let folders = std::env::var_os("PATH").unwrap_or_default();
        let link = std::env::split_paths(&folders)
            .map(|folder| folder.join("evolve"))
            .find(|link| link.is_absolute() && home::resolve(link) == home::resolve(&running));
        let place = |name: &str| {
            let path = std::path::absolute(home::path_variable(name)?).ok()?;
            Some((name.to_owned(), path.to_string_lossy().into()))
        };
        let program = link.unwrap_or(running).to_string_lossy().into_owned();
        Ok(Self { program, places: PLACES.into_iter().filter_map(place).collect() })
    }

    fn server(&self, arguments: &[&str]) -> Value {
        let mut entry = json!({"command": self.program, "args": arguments});
        if !self.places.is_empty() {
            entry["env"] = self.places.clone().into();
        }
        entry
    }

    /// A plugin's settings. Its hooks inherit the host's own variables.
    fn plugin(&self) -> Value {
        match self.home() {
            Some(home) => json!({"command": self.program, "env": {"EVOLVE_HOME": home}}),
            None => json!({"command": self.program}),
        }
    }

    fn home(&self) -> Option<&str> {
        self.places.get("EVOLVE_HOME")?.as_str()
    }
}

fn program_of(entry: &Value) -> Option<PathBuf> {
    entry["command"].as_str().map(|command| home::expand(Path::new(command)))
}

fn lists_evolve(list: &Value) -> bool {
    list.as_array().is_some_and(|names| names.contains(&json!("evolve")))
}
