//! The owner's own `claude -p`, with no tools, hooks, MCP servers or transcript.

use std::io::{ErrorKind, Seek, Write};
use std::process::Command;

use evolve_store::config::Model;
use serde_json::Value;

use super::{Completion, Failure, Outgoing, PAUSE_BEFORE_RETRY, Remedy, Request, anthropic, tokens_in};
use crate::system::process::{self, Finished};

/// `--safe-mode` skips hooks and keeps the subscription's login, which `--bare` would lose.
const CONFINED: [&str; 5] = ["--safe-mode", "--tools", "", "--strict-mcp-config", "--no-session-persistence"];
/// What a host told us about its own session, and secrets that the program has no use for.
const WITHHELD: [&str; 5] =
    ["CLAUDECODE", "CLAUDE_CODE_SESSION_ID", "CLAUDE_PROJECT_DIR", "EVOLVE_TELEGRAM_TOKEN", "EVOLVE_EMBEDDING_API_KEY"];

pub fn outgoing(model: &Model, request: &Request) -> Outgoing {
    let schema = request.schema().map(Value::to_string);
    // A structured answer takes a turn of its own.
    let mut command = vec!["claude", "-p", "--output-format", "json", "--max-turns", "3"];
    command.extend(CONFINED);
    command.extend(model.model.iter().flat_map(|name| ["--model", name]));
    command.extend(schema.iter().flat_map(|schema| ["--json-schema", schema]));
    command.extend(["--system-prompt", &request.system]);
    Outgoing::Run { command: command.into_iter().map(str::to_owned).collect(), stdin: request.user.clone() }
}

pub fn run(model: &Model, command: &[String], stdin: &str) -> Result<Completion, Failure> {
    let finished = in_an_empty_folder(model, command, stdin).map_err(|error| {
        let missing = error.downcast_ref::<std::io::Error>().is_some_and(|error| error.kind() == ErrorKind::NotFound);
        if missing { Remedy::GiveUp } else { Remedy::Repeat }.after(format!("{error:#}"))
    })?;
    let Ok(reply) = evolve_base::json::parse::<Value>(&finished.stdout) else {
        let why = format!("it ended with {} and no JSON: {}", finished.status, finished.stderr);
        return Err(Remedy::Simplify.after(why));
    };
    if reply["is_error"] == true || !finished.status.success() {
        let why = reply["result"].as_str().or(reply["subtype"].as_str()).unwrap_or(&finished.stderr);
        let used_tokens = tokens_in(&reply["usage"], &anthropic::USAGE).is_some();
        return Err(if used_tokens { Remedy::Repeat } else { Remedy::Wait(PAUSE_BEFORE_RETRY) }.after(why));
    }
    let text = match &reply["structured_output"] {
        Value::Null => reply["result"].as_str().unwrap_or_default().to_owned(),
        structured => structured.to_string(),
    };
    Ok(Completion { text, cut_off: false, tokens: tokens_in(&reply["usage"], &anthropic::USAGE) })
}

/// So that no project's settings or instructions apply.
fn in_an_empty_folder(model: &Model, words: &[String], stdin: &str) -> anyhow::Result<Finished> {
    let (folder, mut input) = (tempfile::tempdir()?, tempfile::tempfile()?);
    input.write_all(stdin.as_bytes())?;
    input.rewind()?;
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]).current_dir(&folder);
    for variable in WITHHELD {
        command.env_remove(variable);
    }
    process::run(&mut command, input.into(), model.timeout())
}
