//! Runs a proposal's validation commands, which the owner approved with it.

use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use evolve_base::text::{self, pattern};
use evolve_learn::redact;
use evolve_store::{Cx, limits};

use crate::system::process;

const LIMIT: Duration = Duration::from_secs(180);

/// Characters of a failed command's output that are kept, from its end.
const KEPT_OUTPUT: usize = 300;

/// A command line's words. Shell syntax is refused, since it would silently become an argument.
pub fn parse(line: &str) -> Result<Vec<String>> {
    limits::check("validation", line, limits::LINE)?;
    let shown = text::brief(line, 80);
    let words = shlex::split(line).filter(|words| !words.is_empty());
    let words = words.with_context(|| format!("the validation command `{shown}` is empty or has an open quote"))?;
    let unquoted = pattern!(r#"'[^']*'|"(?:\\.|[^"\\])*"|\\."#).replace_all(line, "");
    ensure!(
        !unquoted.contains([';', '&', '|', '<', '>', '`', '$']) && !line.trim().contains(char::is_control),
        "the validation command `{shown}` needs a shell, and none is used; give one program with its arguments"
    );
    Ok(words)
}

/// Refuses a program that is not on the owner's list.
pub fn check_allowed(cx: Cx, commands: &[Vec<String>]) -> Result<()> {
    let allowed = &cx.store.config().safety.validation_programs;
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
    // A relative entry would let a file in the workspace pass for an allowed program.
    let path = std::env::var_os("PATH").unwrap_or_default();
    let path = std::env::join_paths(std::env::split_paths(&path).filter(|folder| folder.is_absolute()))?;
    for words in commands {
        let scratch = tempfile::tempdir()?;
        let mut command = Command::new(&words[0]);
        command
            .args(&words[1..])
            .current_dir(&cx.ws.root)
            .env_clear()
            .env("HOME", scratch.path())
            .envs((!path.is_empty()).then_some(("PATH", &path)));
        let finished = process::run(&mut command, Stdio::null(), LIMIT)?;
        let output = text::one_line(&redact::mask(&format!("{} {}", finished.stdout, finished.stderr)));
        let end: String = output.chars().skip(output.chars().count().saturating_sub(KEPT_OUTPUT)).collect();
        ensure!(finished.status.success(), "`{}` ended with {}: {end}", words.join(" "), finished.status);
    }
    Ok(())
}
