//! What evolve needs in a host's settings, and the edits that put it there. Nothing here writes.

pub mod edit;
pub mod settings;

use std::path::{Path, PathBuf};

use anyhow::Result;
use evolve_base::paths;
use evolve_base::text::{self, pattern};
use serde::Serialize;
use serde_json::{Map, Value, json};

use crate::Host;
use edit::Edit;

const SKILL: &str = include_str!("../../../../integrations/claude-code/skills/evolve/SKILL.md");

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
    /// What is left for the user to do in the host.
    pub reminders: Vec<String>,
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

impl Host {
    /// `program` is how the host is to start evolve.
    pub fn survey(self, program: &Path) -> Result<Survey> {
        let folder = std::path::absolute(self.folder()?)?;
        let own_files = vec![(folder.join("skills/evolve/SKILL.md"), SKILL.to_owned())];
        let mut survey = Survey { folder, own_files, ..Survey::default() };
        (self.row().survey)(&mut survey, &Launch::of(program))?;
        Ok(survey)
    }
}

impl Survey {
    pub(crate) fn notice(&mut self, what: &str, overlap: &str, remedy: &str, edits: Vec<(PathBuf, Edit)>) {
        let [what, overlap, remedy] = [what, overlap, remedy].map(str::to_owned);
        self.older.push(Overlap { what, overlap, remedy, automatic: !edits.is_empty(), edits });
    }

    /// Notices the jobs of a `jobs.json` that review the agent's work.
    pub(crate) fn notice_review_jobs_in(&mut self, file: &Path) {
        // The file is the host's business, so one that cannot be read does not stop set-up.
        let Ok(jobs) = settings::Settings::read(file) else { return };
        for job in jobs.value()["jobs"].as_array().into_iter().flatten() {
            let off = Edit::overriding(&["jobs", job["id"].as_str().unwrap_or_default(), "enabled"], false);
            self.notice_if_review_job(job, "disable the job", vec![(file.to_owned(), off)]);
        }
    }

    pub(crate) fn notice_if_review_job(&mut self, job: &Value, remedy: &str, edits: Vec<(PathBuf, Edit)>) {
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
pub(crate) struct Launch {
    program: String,
    places: Map<String, Value>,
}

impl Launch {
    fn of(program: &Path) -> Self {
        let place = |name: &str| {
            let path = std::path::absolute(paths::path_variable(name)?).ok()?;
            Some((name.to_owned(), path.to_string_lossy().into()))
        };

        // Some hosts give a server almost none of their environment, so these are written down if they are set.
        let names = ["EVOLVE_HOME"].into_iter().chain(crate::variables()).chain(["HF_HOME"]);
        Self { program: program.to_string_lossy().into_owned(), places: names.filter_map(place).collect() }
    }

    pub fn server(&self, arguments: &[&str]) -> Value {
        let mut entry = json!({"command": self.program, "args": arguments});
        if !self.places.is_empty() {
            entry["env"] = self.places.clone().into();
        }
        entry
    }

    /// A plugin's settings. Its hooks inherit the host's own variables.
    pub fn plugin(&self) -> Value {
        match self.home() {
            Some(home) => json!({"command": self.program, "env": {"EVOLVE_HOME": home}}),
            None => json!({"command": self.program}),
        }
    }

    /// For a host that runs its hooks in a shell.
    pub fn hook_command(&self, host: Host) -> Result<String> {
        let home = self.home().map(shlex::try_quote).transpose()?;
        let home = home.map(|home| format!("EVOLVE_HOME={home} ")).unwrap_or_default();
        Ok(format!("{home}{} hook {host}", shlex::try_quote(&self.program)?))
    }

    fn home(&self) -> Option<&str> {
        self.places.get("EVOLVE_HOME")?.as_str()
    }
}

pub(crate) fn program_of(entry: &Value) -> Option<PathBuf> {
    entry["command"].as_str().map(|command| paths::expand(Path::new(command)))
}

pub(crate) fn lists_evolve(list: &Value) -> bool {
    list.as_array().is_some_and(|names| names.contains(&json!("evolve")))
}

/// Each hook with its event, from settings that have a list of groups of them under `hooks`.
pub(crate) fn handlers(settings: &Value) -> impl Iterator<Item = (&str, &Value)> {
    fn items(list: &Value) -> impl Iterator<Item = &Value> {
        list.as_array().into_iter().flatten()
    }
    settings["hooks"].as_object().into_iter().flatten().flat_map(|(event, groups)| {
        items(groups).flat_map(|group| items(&group["hooks"])).map(move |handler| (event.as_str(), handler))
    })
}

/// The program in a command like those of [`Launch::hook_command`].
pub(crate) fn hook_program(command: &str, host: Host) -> Option<PathBuf> {
    let program = shlex::split(command.split_once(&format!(" hook {host}"))?.0)?.pop()?;
    Some(paths::expand(Path::new(&program.replace("$HOME", "~"))))
}
