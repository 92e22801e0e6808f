//! An invented Claude Code session, told through its hooks or written as a transcript.

use std::path::PathBuf;

use chrono::{DateTime, TimeDelta, Utc};
use serde_json::{Value, json};

use super::World;

impl World {
    /// The hook's answer, or null if it printed nothing. It must exit 0 and log no fault.
    #[track_caller]
    pub fn answer(&self, host: &str, event: &Value) -> Value {
        let printed = self.run_with_stdin(&["hook", host], event.to_string()).success();
        assert_eq!(std::fs::read_to_string(self.evolve_home.join("hook.log")).unwrap_or_default(), "");
        if printed.is_empty() { Value::Null } else { serde_json::from_str(&printed).unwrap() }
    }

    pub fn session(&self, id: &str) -> Session<'_> {
        Session { world: self, id: id.to_owned() }
    }

    /// Logs an error with its fix, and returns its id.
    pub fn log_error(&self, summary: &str, error: &str, fix: &str) -> String {
        let error = format!("--error={error}");
        let logged = self.json(&["log", "--type=error", "--summary", summary, &error, "--suggested-action", fix]);
        super::text(&logged["id"]).to_owned()
    }
}

/// Each step returns the context that the agent is given, which is empty if there is none.
pub struct Session<'a> {
    world: &'a World,
    id: String,
}

impl Session<'_> {
    #[track_caller]
    pub fn event(&self, name: &str, mut event: Value) -> Value {
        event["hook_event_name"] = name.into();
        event["session_id"] = self.id.as_str().into();
        self.world.answer("claude-code", &event)
    }

    #[track_caller]
    pub fn context(&self, name: &str, event: Value) -> String {
        self.event(name, event)["hookSpecificOutput"]["additionalContext"].as_str().unwrap_or_default().to_owned()
    }

    pub fn start(&self) -> String {
        self.context("SessionStart", json!({"source": "startup"}))
    }

    pub fn prompt(&self, prompt: &str) -> String {
        self.context("UserPromptSubmit", json!({"prompt": prompt}))
    }

    /// What the hook says before a command runs.
    pub fn tries(&self, command: &str) -> Value {
        self.event("PreToolUse", json!({"tool_name": "Bash", "tool_input": {"command": command}}))["hookSpecificOutput"]
            .clone()
    }

    pub fn fails(&self, command: &str, error: &str) -> String {
        self.context(
            "PostToolUseFailure",
            json!({"tool_name": "Bash", "tool_input": {"command": command}, "error": error}),
        )
    }

    pub fn works(&self, command: &str) -> String {
        self.prints(command, "")
    }

    pub fn edits(&self, file: &str) -> String {
        self.context("PostToolUse", json!({"tool_name": "Edit", "tool_input": {"file_path": file, "new_string": "x"}}))
    }

    /// Makes the mistake of running `python`, and finds the way out.
    pub fn learns_python3(&self) {
        self.fails("python report.py", "Exit code 127\nbash: python: command not found");
        self.works("python3 report.py");
    }

    /// With exit code 0.
    pub fn prints(&self, command: &str, stdout: &str) -> String {
        let event =
            json!({"tool_name": "Bash", "tool_input": {"command": command}, "tool_response": {"stdout": stdout}});
        self.context("PostToolUse", event)
    }
}

/// Its records are a second apart, and its calls' ids are `<session>-1` and so on.
pub struct Transcript {
    session: String,
    at: DateTime<Utc>,
    calls: usize,
    pub lines: String,
}

impl Transcript {
    pub fn new(session: &str, start: &str) -> Self {
        Self { session: session.to_owned(), at: start.parse().unwrap(), calls: 0, lines: String::new() }
    }

    pub fn record(mut self, mut record: Value) -> Self {
        self.at += TimeDelta::seconds(1);
        record["sessionId"] = self.session.as_str().into();
        record["timestamp"] = self.at.to_rfc3339().into();
        self.lines += &format!("{record}\n");
        self
    }

    pub fn user(self, text: &str) -> Self {
        self.record(json!({"type": "user", "message": {"content": text}}))
    }

    pub fn answer(self) -> Self {
        self.record(json!({"type": "assistant", "message": {"content": [{"type": "text", "text": "Done."}]}}))
    }

    pub fn call(mut self, tool: &str, input: Value, result: Result<&str, &str>) -> Self {
        self.calls += 1;
        let id = format!("{}-{}", self.session, self.calls);
        let (Ok(output) | Err(output)) = result;
        let call = json!({"type": "tool_use", "id": id, "name": tool, "input": input});
        let result = json!({"type": "tool_result", "tool_use_id": id, "content": output, "is_error": result.is_err()});
        self.record(json!({"type": "assistant", "message": {"id": id, "content": [call]}}))
            .record(json!({"type": "user", "message": {"content": [result]}}))
    }

    pub fn works(self, command: &str) -> Self {
        self.call("Bash", json!({"command": command}), Ok("ok"))
    }

    pub fn fails(self, command: &str, error: &str) -> Self {
        self.call("Bash", json!({"command": command}), Err(error))
    }

    pub fn write(&self, world: &World) -> PathBuf {
        let path = world.home.join(format!("transcripts/{}.jsonl", self.session));
        world.write(&path, &self.lines);
        path
    }

    /// Writes it, reads it in, and returns what was new.
    pub fn ingest(&self, world: &World) -> Value {
        world.json(&["ingest", self.write(world).to_str().unwrap()])
    }
}
