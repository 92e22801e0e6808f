//! Keeps the HTTP server up under systemd or launchd, so that the schedule and the buttons need no open agent.

mod launchd;
pub mod running;
mod systemd;

use std::fs;
use std::io::Write;
use std::net::{SocketAddr, TcpListener};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use evolve_base::{paths, text};
use evolve_store::config::Config;
use evolve_store::home::Home;
use serde::Serialize;

use crate::system::process;
use running::Starter;

/// Variables that say where things are, beside the hosts' own. A service starts with almost none, so it is given these.
const PASSED_ON: [&str; 5] = ["PATH", "TZ", "HF_HOME", "HF_ENDPOINT", "XDG_CACHE_HOME"];

/// What the manager is to run.
struct Definition {
    command: Vec<String>,
    variables: Vec<(&'static str, String)>,
}

trait Manager {
    fn name(&self) -> &'static str;
    fn file(&self) -> &Path;
    fn render(&self, definition: &Definition) -> String;
    /// Has the manager take up the file, and start it at every login.
    fn enable(&self) -> Result<()>;
    /// The reverse, while the file is still there.
    fn disable(&self) -> Result<()>;
    fn start(&self) -> Result<()>;
    /// Does nothing if it is not running.
    fn stop(&self) -> Result<()>;
    fn state(&self) -> Result<State>;
    /// Where to read the server's log.
    fn log(&self) -> String;
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    NotInstalled,
    Stopped,
    Running,
    /// It ended with an error, and may be waiting for its next start.
    Failing,
}

#[derive(Debug, Serialize)]
pub struct Status {
    pub manager: &'static str,
    pub file: PathBuf,
    pub state: State,
    pub url: Option<String>,
    pub log: String,
}

pub struct Service<'a> {
    home: &'a Home,
    manager: Box<dyn Manager>,
}

impl<'a> Service<'a> {
    /// Under whichever manager's command is on the `PATH`.
    pub fn of(home: &'a Home) -> Result<Self> {
        let manager: Box<dyn Manager> = if on_path("systemctl").next().is_some() {
            Box::new(systemd::Systemd::new()?)
        } else if on_path("launchctl").next().is_some() {
            Box::new(launchd::Launchd::new(home)?)
        } else {
            bail!(
                "neither systemctl nor launchctl is on the PATH; run `evolve serve --http ADDR` under your own supervisor"
            )
        };
        Ok(Self { home, manager })
    }

    /// Writes the definition and starts it, in place of an earlier one.
    pub fn install(&self, address: SocketAddr) -> Result<()> {
        let (file, content) = (self.manager.file(), self.manager.render(&self.definition(address)?));
        let installed = file.exists();
        let own_address = running::started_by(self.home, Starter::Service)?.map(|server| server.address);
        if own_address.is_none_or(|own| own.port() != address.port()) {
            TcpListener::bind(address)
                .with_context(|| format!("cannot listen on {address}; give another with --http"))?;
        }
        write(file, &content).with_context(|| format!("cannot write {}", file.display()))?;
        if let Err(error) = self.manager.enable() {
            if !installed {
                fs::remove_file(file)?;
            }
            return Err(error);
        }
        self.stop()?;
        self.start()
    }

    /// Returns once the server listens.
    pub fn start(&self) -> Result<()> {
        self.expect_installed()?;
        self.manager.start()?;
        let failed = || format!("the service did not come up; see {}", self.manager.log());
        let up = running::wait_for(|| {
            let server = running::started_by(self.home, Starter::Service)?;
            ensure!(server.is_some() || self.manager.state()? != State::Failing, failed());
            Ok(server)
        })?;
        up.map(drop).with_context(failed)
    }

    pub fn stop(&self) -> Result<()> {
        self.expect_installed()?;
        self.manager.stop()
    }

    pub fn uninstall(&self) -> Result<()> {
        let file = self.manager.file();
        if file.exists() {
            self.manager.stop()?;
            self.manager.disable()?;
            fs::remove_file(file).with_context(|| format!("cannot remove {}", file.display()))?;
        }
        Ok(())
    }

    pub fn status(&self) -> Result<Status> {
        let file = self.manager.file().to_owned();
        Ok(Status {
            manager: self.manager.name(),
            state: if file.exists() { self.manager.state()? } else { State::NotInstalled },
            url: running::started_by(self.home, Starter::Service)?.map(|server| server.url()),
            log: self.manager.log(),
            file,
        })
    }

    fn expect_installed(&self) -> Result<()> {
        ensure!(self.manager.file().exists(), "the service is not installed; run `evolve service install`");
        Ok(())
    }

    fn definition(&self, address: SocketAddr) -> Result<Definition> {
        evolve_base::program::settle(&self.home.folder("")?)?;
        let program = self.home.program()?;
        let text_of = |path: &Path| {
            path.to_str().map(str::to_owned).with_context(|| format!("the path {} is not valid UTF-8", path.display()))
        };
        let arguments = ["serve", "--http", &address.to_string(), "--started-by", Starter::Service.as_str()];
        let mut variables = vec![("EVOLVE_HOME", text_of(&paths::resolve(&self.home.folder("")?))?)];
        variables.extend(
            PASSED_ON
                .into_iter()
                .chain(evolve_hosts::variables())
                .filter_map(|name| Some((name, std::env::var(name).ok()?))),
        );
        let command: Vec<_> = std::iter::once(text_of(&program)?).chain(arguments.map(str::to_owned)).collect();
        for value in command.iter().chain(variables.iter().map(|(_, value)| value)) {
            ensure!(
                !value.contains(char::is_control),
                "{value:?} has a control character, which a service cannot be given"
            );
        }
        Ok(Definition { command, variables })
    }
}

/// The names of variables that are set here, may hold a secret, and so are not written into the definition.
pub fn withheld_variables(config: &Config) -> Vec<String> {
    let secret =
        text::pattern!("(?i)^(?:EVOLVE_.*(?:TOKEN|KEY|SECRET)|(?:ANTHROPIC|OPENAI)_API_KEY|(?:HTTPS?|ALL)_PROXY)$");
    let names = std::env::vars_os().filter_map(|(name, _)| name.into_string().ok());
    let holds_a_key = |name: &String| config.models.iter().any(|model| model.api_key_env.as_ref() == Some(name));
    names.filter(|name| secret.is_match(name) || holds_a_key(name)).collect()
}

fn on_path(program: &str) -> impl Iterator<Item = PathBuf> {
    let folders: Vec<_> = std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).collect();
    folders.into_iter().map(move |folder| folder.join(program)).filter(|path| path.is_file())
}

fn write(path: &Path, content: &str) -> Result<()> {
    let folder = path.parent().context("it has no folder")?;
    fs::create_dir_all(folder)?;
    let mut draft = tempfile::NamedTempFile::new_in(folder)?;
    draft.write_all(content.as_bytes())?;
    draft.persist(path)?;
    Ok(())
}

fn ask(program: &str, arguments: &[&str]) -> Result<process::Finished> {
    process::run(Command::new(program).args(arguments), Stdio::null(), Duration::from_secs(60))
}

/// What a manager's command printed, if it succeeded.
fn order(program: &str, arguments: &[&str]) -> Result<String> {
    let answer = ask(program, arguments)?;
    ensure!(
        answer.status.success(),
        "`{program} {}` failed: {}",
        arguments.join(" "),
        text::brief(&answer.stderr, 500)
    );
    Ok(answer.stdout)
}
