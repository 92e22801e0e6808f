//! Runs the server and a hook as a host would, in a home of their own, so that the user's history stays clean.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use evolve_base::text;
use evolve_store::files;
use serde_json::json;
use tempfile::TempDir;

use crate::observe::Host;
use crate::system::mcp_client::Client;
use crate::system::net;

const COMMAND: &str = "make docs";
const ERROR: &str = "Error: the manual's index is out of date";
const LESSON: &str = "## [ERR-20260101-001] make\n\n### Summary\nThe manual does not build\n\n### Error\n```\nError: the manual's index is out of date\n```\n\n### Suggested Fix\nRun make index first\n";
const LESSON_ID: &str = "ERR-20260101-001";
const PATIENCE: Duration = Duration::from_secs(30);

/// A home, and a workspace with one lesson.
struct Scratch(TempDir);

impl Scratch {
    fn new() -> Result<Self> {
        let scratch = Self(tempfile::Builder::new().prefix("evolve-doctor-").tempdir()?);
        fs::create_dir_all(scratch.workspace().join(".learnings"))?;
        fs::write(scratch.workspace().join(".learnings/ERRORS.md"), LESSON)?;
        fs::write(scratch.0.path().join("config.toml"), "[embedding]\nprovider = \"none\"\n")?;
        Ok(scratch)
    }

    fn workspace(&self) -> PathBuf {
        self.0.path().join("project")
    }

    fn command(&self, program: &Path, arguments: &[&str]) -> Command {
        let mut command = Command::new(program);
        command.args(arguments).current_dir(self.workspace());
        command.env("EVOLVE_HOME", self.0.path()).env("EVOLVE_WORKSPACE", self.workspace());
        command.env_remove("EVOLVE_TELEGRAM_TOKEN");
        command
    }
}

pub fn server(program: &Path) -> Result<String> {
    let scratch = Scratch::new()?;
    let client = Client::start(scratch.command(program, &["serve"]))?;
    let found = client.call("search_learnings", json!({"query": ERROR}));
    client.close()?;
    ensure!(found?["results"][0]["id"] == LESSON_ID, "it answered, but did not find a sample lesson");
    Ok("it started and found a sample lesson".to_owned())
}

pub fn hook(program: &Path, host: Host) -> Result<String> {
    let scratch = Scratch::new()?;
    let event = scratch.0.path().join("event.json");
    fs::write(&event, (host.row().hook.sample_failure)(&scratch.workspace(), COMMAND, ERROR).to_string())?;
    let mut command = tokio::process::Command::from(scratch.command(program, &["hook", host.as_str()]));
    command.stdin(fs::File::open(&event)?).kill_on_drop(true);
    let output = net::block_on(async { tokio::time::timeout(PATIENCE, command.output()).await });
    let output = output.context("it did not answer")?.context("cannot start the hook")?;
    let complaint = [output.stderr, files::read(&scratch.0.path().join("hook.log"))?].concat();
    ensure!(
        output.status.success() && String::from_utf8_lossy(&output.stdout).contains(LESSON_ID),
        "it gave no lesson for a sample failure ({}) {}",
        output.status,
        text::brief(&String::from_utf8_lossy(&complaint), 300)
    );
    Ok("it answered a sample failure with its lesson".to_owned())
}
