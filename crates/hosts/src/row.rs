//! What a host's folder has to provide, and what can be asked of all hosts at once.

use std::path::{Path, PathBuf};

use anyhow::Result;
use evolve_base::paths;

use crate::Host;
use crate::history::History;
use crate::hook::Dialect;
use crate::setup::{Launch, Survey};

macro_rules! table {
    ($($host:ident = $word:literal => $row:path),+ $(,)?) => {
        evolve_base::choice!(Host { $($host = $word),+ });

        impl Host {
            pub const ALL: &[Self] = &[$(Self::$host),+];

            pub fn row(self) -> &'static Row {
                match self { $(Self::$host => &$row),+ }
            }
        }
    };
}
pub(crate) use table;

pub struct Row {
    pub title: &'static str,
    pub can: Abilities,
    pub places: Places,
    pub skills: Skills,
    pub instructions: Instructions,
    pub hook: Dialect,
    pub history: History,
    pub(crate) survey: fn(&mut Survey, &Launch) -> Result<()>,
}

/// Every host can stop a call. What else it cannot do is made up for in [`crate::hook::Hooked::spell`].
#[derive(Clone, Copy, serde::Serialize, serde::Deserialize)]
pub struct Abilities {
    /// The answer before a call can carry text for the model.
    pub advise_before_a_call: bool,
    /// The answer after a call always reaches the model.
    pub hear_a_result: bool,
    /// What it is told with a prompt outlasts that turn.
    pub keep_prompt_text: bool,
    pub rewrite_a_call: bool,
    /// It can put a call to the person, and does not run it unasked.
    pub ask: bool,
    /// An agent that has given its answer can be made to go on.
    pub send_back: bool,
    /// It can show the person a line that the model does not get.
    pub show_a_notice: bool,
    /// Its prompt hook can call the running server.
    pub call_a_tool_from_a_hook: bool,
    /// The agent takes up a skill by reading its file. Elsewhere it reads that only to work on it.
    pub load_a_skill_by_reading: bool,
}

pub struct Places {
    /// Where it keeps its settings.
    pub(crate) folder: fn() -> Result<PathBuf>,
    /// The variables that move its files.
    pub(crate) variables: &'static [&'static str],
    /// The variable in which it names the project to the programs that it starts.
    pub(crate) project_variable: Option<&'static str>,
    /// Its settings, in its folder and in a project. No change may write them.
    pub settings: &'static [&'static str],
    pub project_settings: &'static [&'static str],
    /// Whether the second folder is one that it keeps for an agent. The first is its own.
    pub(crate) is_its_workspace: fn(&Path, &Path) -> bool,
    /// The files that together mark a folder as its agent's, if any do.
    pub(crate) workspace_files: &'static [&'static str],
}

/// Where it looks for skills, each list in its order of precedence.
pub struct Skills {
    pub in_a_project: &'static [&'static str],
    /// Given its folder and the user's home.
    pub(crate) of_the_user: fn(&Path, &Path) -> Vec<PathBuf>,
    /// Of two skills with one name, it takes the user's.
    pub the_users_come_first: bool,
}

/// The files that it reads as a project's standing instructions.
pub struct Instructions {
    /// Those that it reads in a project, if these are the ones that exist. One file can hide another.
    pub read: fn(&Path, Exists) -> Vec<PathBuf>,
    /// The further ones that it always loads, given the project and those that it reads there.
    pub further: fn(&Path, &[PathBuf]) -> Vec<PathBuf>,
    /// Those that a line for it may go to, the best first.
    pub places: &'static [&'static str],
    /// One that comes before them if the owner lets evolve write the team's file.
    pub teams_place: Option<&'static str>,
    /// It also reads them when it starts in a folder below, and in its subagents.
    pub reach_everywhere: bool,
}

pub type Exists<'a> = &'a dyn Fn(&Path) -> bool;

/// For a host that reads only one of several files.
pub(crate) fn first_found(root: &Path, names: &[&str], exists: Exists) -> Vec<PathBuf> {
    Vec::from_iter(names.iter().map(|name| root.join(name)).find(|file| exists(file)))
}

impl Host {
    pub fn users_skill_roots(self) -> Result<Vec<PathBuf>> {
        Ok((self.row().skills.of_the_user)(&self.folder()?, &paths::user_home()?))
    }

    pub fn can(self) -> &'static Abilities {
        &self.row().can
    }

    pub fn folder(self) -> Result<PathBuf> {
        (self.row().places.folder)()
    }

    /// The hosts that have a folder on this machine.
    pub fn found() -> Vec<Self> {
        Self::ALL.iter().copied().filter(|host| host.folder().is_ok_and(|folder| folder.is_dir())).collect()
    }

    /// All of them, as in "A, B or C".
    pub fn listed(name: impl Fn(Self) -> &'static str) -> String {
        let mut names: Vec<&str> = Self::ALL.iter().copied().map(name).collect();
        let last = names.pop().unwrap_or_default();
        format!("{} or {last}", names.join(", "))
    }

    /// Whether the folder is one of its agents', by where it is or by its files.
    pub fn owns(self, folder: &Path) -> bool {
        self.keeps(folder) || self.has_marked(folder)
    }

    fn keeps(self, folder: &Path) -> bool {
        self.folder().is_ok_and(|own| (self.row().places.is_its_workspace)(&own, folder))
    }

    fn has_marked(self, folder: &Path) -> bool {
        let files = self.row().places.workspace_files;
        !files.is_empty() && files.iter().all(|name| folder.join(name).is_file())
    }
}

pub(crate) fn named_or(variable: &str, in_the_home: &str) -> Result<PathBuf> {
    paths::path_variable(variable).map_or_else(|| Ok(paths::user_home()?.join(in_the_home)), Ok)
}

/// No clone or download ends up there.
pub fn is_a_hosts_own_folder(folder: &Path) -> bool {
    Host::ALL.iter().any(|host| host.keeps(folder))
}

/// Any repository can ship those.
pub fn has_an_agents_files(folder: &Path) -> bool {
    Host::ALL.iter().any(|host| host.has_marked(folder))
}

/// The project that the host which started this process has named.
pub fn project_folder() -> Option<PathBuf> {
    Host::ALL.iter().find_map(|host| paths::path_variable(host.row().places.project_variable?))
}

/// The variables that say where the hosts' files are.
pub fn variables() -> impl Iterator<Item = &'static str> {
    Host::ALL.iter().flat_map(|host| host.row().places.variables).copied()
}
