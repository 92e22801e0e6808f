//! Runs a proposal's validation commands, which the owner approved with it.

use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Result, ensure};

use crate::env::Cx;
use crate::{process, redact, text};

const LIMIT: Duration = Duration::from_secs(180);

/// Refuses a program that is not on the owner's list.
pub fn check_allowed(cx: Cx, commands: &[Vec<String>]) -> Result<()> {
    let allowed = &cx.env.config().safety.validation_programs;
    for command in commands {
        let program = command.first().map_or("", String::as_str);
        ensure!(
            allowed.iter().any(|name| name == program),
            "the validation program {program:?} is not in `safety.validation_programs` ({})",
            allowed.join(", ")
        );
    }
    Ok(())
}

/// In the workspace's folder, with no shell and nothing of our environment but the search path.
pub fn run(cx: Cx, commands: &[Vec<String>]) -> Result<()> {
    check_allowed(cx, commands)?;
    for words in commands {
        let scratch = tempfile::tempdir()?;
        let mut command = Command::new(&words[0]);
        command
            .args(&words[1..])
            .current_dir(&cx.ws.root)
            .env_clear()
            .env("HOME", scratch.path())
            .envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        let finished = process::run(&mut command, Stdio::null(), LIMIT)?;
        let output = redact::mask(&format!("{} {}", finished.stderr, finished.stdout));
        ensure!(
            finished.status.success(),
            "`{}` ended with {}: {}",
            words.join(" "),
            finished.status,
            text::brief(&output, 300)
        );
    }
    Ok(())
}
