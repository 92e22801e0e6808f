//! The service as a launchd agent.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use evolve_base::paths;
use evolve_base::text::pattern;
use evolve_store::home::Home;
use maud::html;

use super::{Definition, Manager, State, ask, order, running};

const LABEL: &str = "local.evolve";

pub struct Launchd {
    file: PathBuf,
    log: PathBuf,
    domain: String,
    target: String,
}

impl Launchd {
    pub fn new(home: &Home) -> Result<Self> {
        // SAFETY: a plain system call that cannot fail.
        let domain = format!("gui/{}", unsafe { libc::getuid() });
        Ok(Self {
            file: paths::user_home()?.join(format!("Library/LaunchAgents/{LABEL}.plist")),
            log: home.path("service.log"),
            target: format!("{domain}/{LABEL}"),
            domain,
        })
    }

    /// launchd's description of the agent, if it is loaded.
    fn loaded(&self) -> Result<Option<String>> {
        let answer = ask("launchctl", &["print", &self.target])?;
        Ok(answer.status.success().then_some(answer.stdout))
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
  <key>RunAtLoad</key><true/>
  <key>KeepAlive</key><dict><key>SuccessfulExit</key><false/></dict>
  <key>StandardErrorPath</key>{log}
</dict>
</plist>
"#
        )
    }

    fn enable(&self) -> Result<()> {
        order("launchctl", &["enable", &self.target]).map(drop)
    }

    /// launchd loads whatever is in the folder at login, so removing the file is enough.
    fn disable(&self) -> Result<()> {
        Ok(())
    }

    fn start(&self) -> Result<()> {
        match self.loaded()? {
            Some(_) => order("launchctl", &["kickstart", &self.target]),
            None => order("launchctl", &["bootstrap", &self.domain, &self.file.to_string_lossy()]),
        }
        .map(drop)
    }

    fn stop(&self) -> Result<()> {
        if self.loaded()?.is_some() {
            order("launchctl", &["bootout", &self.target])?;
        }
        // `bootout` returns before the agent is gone, and until then it cannot be loaded again.
        running::wait_for(|| Ok(self.loaded()?.is_none().then_some(())))?.context("launchd did not stop the service")
    }

    fn state(&self) -> Result<State> {
        Ok(match self.loaded()? {
            Some(report) if pattern!(r"(?m)^\s*state = running").is_match(&report) => State::Running,
            Some(report) if pattern!(r"(?m)^\s*last exit code = [1-9]").is_match(&report) => State::Failing,
            _ => State::Stopped,
        })
    }

    fn log(&self) -> String {
        self.log.display().to_string()
    }
}
