//! The service as a launchd agent.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use evolve_base::paths;
use evolve_base::text::pattern;
use evolve_store::home::Home;
use maud::html;

use super::{Definition, Manager, State, ask, order, running};

const LABEL: &str = "local.evolve";
/// launchd gives 256, which is fewer than the connections alone.
const OPEN_FILES: usize = 8 * evolve_store::limits::CONNECTIONS;

pub struct Launchd {
    file: PathBuf,
    log: PathBuf,
    /// That of the login at the screen, and the one that is there without it, as over SSH.
    domains: [String; 2],
}

impl Launchd {
    pub fn new(home: &Home) -> Result<Self> {
        // SAFETY: a plain system call that cannot fail.
        let user = unsafe { libc::getuid() };
        Ok(Self {
            file: paths::user_home()?.join(format!("Library/LaunchAgents/{LABEL}.plist")),
            log: home.path("service.log"),
            domains: ["gui", "user"].map(|kind| format!("{kind}/{user}")),
        })
    }

    /// The agent's name in its domain and launchd's description of it, if it is loaded.
    fn loaded(&self) -> Result<Option<(String, String)>> {
        for target in self.domains.iter().map(|domain| format!("{domain}/{LABEL}")) {
            let answer = ask("launchctl", &["print", &target])?;
            if answer.status.success() {
                return Ok(Some((target, answer.stdout)));
            }
        }
        Ok(None)
    }

    fn in_either_domain<T>(&self, order: impl Fn(&str) -> Result<T>) -> Result<()> {
        let [screen, background] = &self.domains;
        order(screen).or_else(|first| order(background).with_context(|| format!("{first:#}"))).map(drop)
    }
}

impl Manager for Launchd {
    fn name(&self) -> &'static str {
        "launchd"
    }

    fn file(&self) -> &Path {
        &self.file
    }

    fn render(&self, Definition { command, variables }: &Definition) -> String {
        let element = |name: &str, text: &str| format!("<{name}>{}</{name}>", html! { (text) }.into_string());
        let arguments: String = command.iter().map(|word| format!("\n    {}", element("string", word))).collect();
        let variables: String = variables
            .iter()
            .map(|(name, value)| format!("\n    {}{}", element("key", name), element("string", value)))
            .collect();
        let log = element("string", &self.log.to_string_lossy());
        format!(
            r#"<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE plist PUBLIC "-//Apple//DTD PLIST 1.0//EN" "http://www.apple.com/DTDs/PropertyList-1.0.dtd">
<plist version="1.0">
<dict>
  <key>Label</key><string>{LABEL}</string>
  <key>ProgramArguments</key>
  <array>{arguments}
  </array>
  <key>EnvironmentVariables</key>
  <dict>{variables}
  </dict>
  <key>LimitLoadToSessionType</key><array><string>Aqua</string><string>Background</string></array>
  <key>ProcessType</key><string>Interactive</string>
  <key>SoftResourceLimits</key><dict><key>NumberOfFiles</key><integer>{OPEN_FILES}</integer></dict>
  <key>RunAtLoad</key><true/>
  <key>KeepAlive</key><dict><key>SuccessfulExit</key><false/></dict>
  <key>StandardErrorPath</key>{log}
</dict>
</plist>
"#
        )
    }

    fn enable(&self) -> Result<()> {
        self.in_either_domain(|domain| order("launchctl", &["enable", &format!("{domain}/{LABEL}")]))
    }

    /// launchd loads whatever is in the folder at login, so removing the file is enough.
    fn disable(&self) -> Result<()> {
        Ok(())
    }

    fn start(&self) -> Result<()> {
        match self.loaded()? {
            Some((target, _)) => order("launchctl", &["kickstart", &target]).map(drop),
            None => {
                self.in_either_domain(|domain| order("launchctl", &["bootstrap", domain, &self.file.to_string_lossy()]))
            }
        }
    }

    fn stop(&self) -> Result<()> {
        // After an install over SSH and a login at the screen, both domains have it.
        for target in self.domains.iter().map(|domain| format!("{domain}/{LABEL}")) {
            if ask("launchctl", &["print", &target])?.status.success() {
                order("launchctl", &["bootout", &target])?;
            }
        }
        // `bootout` returns before the agent is gone, and until then it cannot be loaded again.
        running::wait_for(|| Ok(self.loaded()?.is_none().then_some(())))?.context("launchd did not stop the service")
    }

    fn state(&self) -> Result<State> {
        Ok(match self.loaded()? {
            Some((_, report)) if pattern!(r"(?m)^\s*state = running").is_match(&report) => State::Running,
            Some((_, report)) if pattern!(r"(?m)^\s*last exit code = [1-9]").is_match(&report) => State::Failing,
            _ => State::Stopped,
        })
    }

    fn log(&self) -> String {
        self.log.display().to_string()
    }
}
