//! The service as a systemd user unit.

use std::path::{Path, PathBuf};

use anyhow::Result;
use evolve_base::paths;

use super::{Definition, Manager, State, order};

const UNIT: &str = "evolve.service";

pub struct Systemd {
    file: PathBuf,
}

impl Systemd {
    pub fn new() -> Result<Self> {
        let config = paths::path_variable("XDG_CONFIG_HOME")
            .map_or_else(|| anyhow::Ok(paths::user_home()?.join(".config")), Ok)?;
        Ok(Self { file: config.join("systemd/user").join(UNIT) })
    }
}

fn systemctl(arguments: &[&str]) -> Result<String> {
    order("systemctl", &[&["--user"], arguments].concat())
}

fn quoted(word: &str) -> String {
    format!("\"{}\"", word.replace('\\', r"\\").replace('"', "\\\"").replace('%', "%%"))
}

impl Manager for Systemd {
    fn name(&self) -> &'static str {
        "systemd"
    }

    fn file(&self) -> &Path {
        &self.file
    }

    fn render(&self, Definition { command, variables }: &Definition) -> String {
        let command: Vec<String> = command.iter().map(|word| quoted(word)).collect();
        let variables: String = variables
            .iter()
            .map(|(name, value)| format!("Environment={}\n", quoted(&format!("{name}={value}"))))
            .collect();
        // The colon turns off the expansion of `$`. Without a start limit, it also comes back from a long outage.
        format!(
            "[Unit]\nDescription=evolve: schedule, approvals and dashboard\nStartLimitIntervalSec=0\n\n\
             [Service]\nExecStart=:{}\n{variables}Restart=on-failure\nRestartSec=10\n\n\
             [Install]\nWantedBy=default.target\n",
            command.join(" ")
        )
    }

    fn enable(&self) -> Result<()> {
        systemctl(&["daemon-reload"])?;
        systemctl(&["enable", UNIT]).map(drop)
    }

    fn disable(&self) -> Result<()> {
        systemctl(&["disable", UNIT]).map(drop)
    }

    fn start(&self) -> Result<()> {
        systemctl(&["start", UNIT]).map(drop)
    }

    fn stop(&self) -> Result<()> {
        systemctl(&["stop", UNIT]).map(drop)
    }

    fn state(&self) -> Result<State> {
        Ok(match systemctl(&["show", "--property=SubState", "--value", UNIT])?.trim() {
            "running" => State::Running,
            state if state.starts_with("failed") || state.contains("auto-restart") => State::Failing,
            _ => State::Stopped,
        })
    }

    fn log(&self) -> String {
        format!("journalctl --user -u {UNIT}")
    }
}
