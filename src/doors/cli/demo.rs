//! `evolve demo`: the whole loop on a copy of the sample workspace, through a real MCP client.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use evolve_base::clock::Clock;
use evolve_base::text;
use evolve_store::home::Home;
use serde_json::{Value, json};

use super::output::Output;
use crate::app::App;
use crate::search::Patience;
use crate::system::mcp_client::Client;

const SAMPLE: [(&str, &str); 3] = [
    ("memory/2026-03-24.md", include_str!("../../../memory/2026-03-24.md")),
    ("memory/2026-03-25.md", include_str!("../../../memory/2026-03-25.md")),
    ("skills/cron-delivery/SKILL.md", include_str!("../../../examples/cron-delivery/SKILL.md")),
];
/// The demo plays on the day of the sample's last notes.
const SAMPLE_TIME: &str = "2026-03-25T12:00:00Z";

/// Whether each of the skill's scripted uses passes, before and after the patch.
const USES_BEFORE: [bool; 10] = [true, false, false, true, false, false, true, false, true, false];
const USES_AFTER: [bool; 12] = [true; 12];

struct Demo<'a> {
    out: Output,
    folder: &'a Path,
    clock: Clock,
    client: Client,
    steps: Vec<Value>,
}

pub fn run(out: Output) -> Result<()> {
    let scratch = tempfile::Builder::new().prefix("evolve-demo-").tempdir()?;
    let folder = scratch.path();
    for (name, content) in SAMPLE {
        let path = folder.join("sample").join(name);
        fs::create_dir_all(path.parent().unwrap_or(folder))?;
        fs::write(path, content)?;
    }
    out.tell("This runs in a temporary folder and changes nothing of yours. The first run downloads a 220 MB embedding model.")?;
    let app = App::open(Home::at(folder.join("home")), Clock::default(), Patience::Wait)?;
    if let Err(error) = app.models.check(&app.store) {
        out.tell(&format!("Searching by keyword only: {error:#}"))?;
    }
    drop(app);

    let clock = Clock::starting_at(SAMPLE_TIME.parse()?);
    // What is due runs now, or the server would run it at some point in the middle of the story.
    evolve(folder, clock, &["tick"])?.output()?;
    let mut demo =
        Demo { out, folder, clock, client: Client::start(evolve(folder, clock, &["serve"])?)?, steps: Vec::new() };
    let played = demo.play();
    demo.client.close()?;
    played?;
    out.print(&json!({"steps": demo.steps}), |_| {
        "\nThat is the loop. `evolve init` sets it up for your own agents.".into()
    })
}

fn evolve(folder: &Path, clock: Clock, arguments: &[&str]) -> Result<Command> {
    let mut command = Command::new(std::env::current_exe()?);
    command.args(arguments).arg("--workspace").arg(folder.join("sample"));
    command.env("EVOLVE_HOME", folder.join("home")).env("EVOLVE_NOW", clock.now().to_rfc3339()).env("TZ", "UTC");
    Ok(command)
}

fn field<'a>(result: &'a Value, pointer: &str) -> Result<&'a str> {
    result.pointer(pointer).and_then(Value::as_str).with_context(|| format!("the answer has no {pointer}: {result}"))
}

impl Demo<'_> {
    fn play(&mut self) -> Result<()> {
        self.learn_from_a_mistake()?;
        self.report_uses(&USES_BEFORE)?;
        let first = self.step(
            "The agent also logs a mistake that it has understood",
            "self_improvement_log",
            json!({
                "type": "error", "summary": "Telegram cron delivery fails because the chat id has a prefix", "priority": "high",
                "command": "openclaw cron add --to user:1001", "error": "Error: Telegram recipient must be a numeric chat ID",
                "suggested_action": "Pass the bare number: --to 1001",
            }),
        )?;
        self.say(&format!("Logged {}", field(&first, "/id")?))?;

        let query = "my scheduled message never reached its recipient";
        let found = self.step(
            "Later it searches in other words",
            "search_learnings",
            json!({"query": query, "kind": "error"}),
        )?;
        self.say(&format!("“{query}” ({} search)", field(&found, "/mode")?))?;
        self.say(&format!(
            "{}: {}\n→ {}",
            field(&found, "/results/0/id")?,
            field(&found, "/results/0/summary")?,
            field(&found, "/results/0/suggested_action")?
        ))?;

        let again = self.step(
            "The same mistake happens again",
            "self_improvement_log",
            json!({
                "type": "error", "summary": "The weekly report was not delivered to the chat",
                "command": "openclaw cron edit 7 --to user:2002", "error": "Exit code 1\nError: Telegram recipient must be a numeric chat ID",
            }),
        )?;
        self.say(&format!(
            "{} is occurrence {}. Earlier fix: {}",
            field(&again, "/id")?,
            again["recurrence_count"],
            field(&again, "/earlier_action")?
        ))?;

        let proposed = self.step(
            "The agent proposes a patch for the skill that misled it",
            "propose_patch",
            json!({
                "skill": "cron-delivery", "title": "Use the bare chat id", "rationale": "Two jobs failed on a prefixed chat id.",
                "old_string": "Address the job to the user's chat.", "new_string": "Address the job to the chat's bare number, with no `user:` prefix.",
                "evidence": [first["id"], again["id"]],
            }),
        )?;
        self.say(&field(&proposed, "/diff")?.lines().skip(2).collect::<Vec<_>>().join("\n"))?;

        let review = self.step("At night the owner gets the review", "daily_review", json!({}))?;
        self.say(field(&review, "/text")?)?;

        let id = field(&proposed, "/id")?;
        self.out.tell(&format!("\nThe owner runs `evolve approve {id}`."))?;
        let approved = self.owner_runs(&["approve", id, "--yes"])?;
        self.say(&format!("{id} is applied, and its status is {}", field(&approved, "/status")?))?;

        self.out.tell("\nThe agent goes on using the skill and reports each use (record_signal).")?;
        self.report_uses(&USES_AFTER)?;
        self.out.tell("\nThe slow loop judges the trial (`evolve solidify`).")?;
        let judged = self.owner_runs(&["solidify"])?;
        self.say(&format!(
            "{id} is {}, since {}",
            field(&judged, "/verdicts/0/status")?,
            field(&judged, "/verdicts/0/reason")?
        ))
    }

    /// Three events as Claude Code would send them, through the real hook.
    fn learn_from_a_mistake(&mut self) -> Result<()> {
        let (failing, error, working) =
            ("python report.py 2>&1 | tail", "bash: python: command not found", "python3 report.py");
        let ran = |command: &str, printed: &str| {
            json!({
                "hook_event_name": "PostToolUse", "session_id": "monday", "tool_name": "Bash",
                "tool_input": {"command": command}, "tool_response": {"stdout": printed},
            })
        };
        self.hook("A command fails, though its exit code is 0", &ran(failing, error))?;
        self.say(&format!("$ {failing}\n{error}"))?;
        self.hook("The agent finds the fix", &ran(working, "Report sent."))?;
        self.say(&format!("$ {working}\nReport sent."))?;
        let start = json!({"hook_event_name": "SessionStart", "session_id": "tuesday", "source": "startup"});
        let told = self.hook("A new session is told before its first call", &start)?;
        self.say(field(&told, "/hookSpecificOutput/additionalContext")?)
    }

    fn hook(&mut self, title: &str, event: &Value) -> Result<Value> {
        self.out.tell(&format!("\n{}. {title} (hook)", self.steps.len() + 1))?;
        let given = self.folder.join("event.json");
        fs::write(&given, event.to_string())?;
        let printed =
            evolve(self.folder, self.clock, &["hook", "claude-code"])?.stdin(fs::File::open(given)?).output()?.stdout;
        let result = if printed.is_empty() { Value::Null } else { serde_json::from_slice(&printed)? };
        self.steps.push(json!({"step": "hook", "result": result}));
        Ok(result)
    }

    fn report_uses(&self, passes: &[bool]) -> Result<()> {
        for passed in passes {
            let outcome = if *passed { "pass" } else { "user_corrected" };
            // The server's sample clock is behind by the time that it took to start.
            let use_now = json!({"skill": "cron-delivery", "outcome": outcome, "ts": self.clock.now()});
            self.client.call("record_signal", use_now)?;
        }
        Ok(())
    }

    fn step(&mut self, title: &str, tool: &'static str, arguments: Value) -> Result<Value> {
        self.out.tell(&format!("\n{}. {title} ({tool})", self.steps.len() + 1))?;
        let result = self.client.call(tool, arguments)?;
        self.steps.push(json!({"step": tool, "result": result}));
        Ok(result)
    }

    fn owner_runs(&mut self, arguments: &[&str]) -> Result<Value> {
        let output = evolve(self.folder, self.clock, arguments)?.arg("--json").output()?;
        ensure!(
            output.status.success(),
            "evolve {} failed: {}",
            arguments[0],
            text::brief(&String::from_utf8_lossy(&output.stderr), 500)
        );
        let result: Value = serde_json::from_slice(&output.stdout)?;
        self.steps.push(json!({"step": arguments[0], "result": result}));
        Ok(result)
    }

    fn say(&self, words: &str) -> Result<()> {
        self.out
            .tell(&words.lines().map(|line| format!("   {line}").trim_end().to_owned()).collect::<Vec<_>>().join("\n"))
    }
}
