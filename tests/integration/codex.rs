//! Codex, from `init` to `init --undo`.

use serde_json::{Value, json};

use crate::support::{World, assert_has, items};

const CONFIG: (&str, &str) =
    ("../.codex/config.toml", "# mine\nmodel = \"m\"   # cheap\n\n[mcp_servers.time]\ncommand = \"uvx\"\n");

#[test]
fn init_keeps_the_owners_settings_and_doctor_says_what_is_left_to_do() {
    let world = World::new();
    world.write(CONFIG.0, CONFIG.1);
    assert_has(&world.run(&["init"]).success(), &["trust them"]);
    assert_has(&world.read(CONFIG.0), &[CONFIG.1, "[mcp_servers.evolve]"]);
    assert_has(&world.read("../.codex/hooks.json"), &["SubagentStart", "hook codex"]);
    let checks: Value = serde_json::from_str(&world.run(&["doctor", "--json"]).stdout).unwrap();
    let worries = items(&checks["checks"]).iter().filter(|check| check["status"] != "ok" && check["status"] != "off");
    let worries = Vec::from_iter(worries.map(Value::to_string));
    assert!(worries.len() == 1 && worries[0].contains("trust them"), "{worries:?}");
    world.json(&["init", "--undo"]);
    assert_eq!((world.read(CONFIG.0), world.path("../.codex/hooks.json").exists()), (CONFIG.1.into(), false));
}

#[test]
fn undo_works_where_evolve_is_the_only_server() {
    for config in ["", "model = \"m\"\n", "mcp_servers.time.command = \"uvx\"\r\n", "mcp_servers = {}\n"] {
        let world = World::new();
        world.write(CONFIG.0, config);
        world.json(&["init"]);
        world.json(&["init", "--undo"]);
        assert_eq!(world.read(CONFIG.0), config);
    }
}

#[test]
fn what_codex_learns_is_told_to_claude_code_and_the_owners_decisions_are_refused() {
    let (world, rollout) = (World::new(), "../.codex/sessions/rollout.jsonl");
    let hook = |name: &str, id: &str, command: &str, printed: &str| {
        let event = json!({
            "hook_event_name": name, "session_id": "s", "cwd": world.workspace, "transcript_path": world.path(rollout),
            "tool_name": "Bash", "tool_use_id": id, "tool_input": {"command": command}, "tool_response": printed,
        });
        world.answer("codex", &event)
    };
    for (id, command, printed, code) in
        [("a", "python a.py", "bash: python: command not found", 127), ("b", "python3 a.py", "Done", 0)]
    {
        let item = json!({"type": "CommandExecution", "id": id, "exit_code": code, "aggregated_output": printed});
        world.write(
            rollout,
            json!({"type": "event_msg", "payload": {"type": "item_completed", "item": item}}).to_string(),
        );
        hook("PostToolUse", id, command, printed);
    }
    assert_has(&world.session("next").start(), &["`python3"]);
    assert_eq!(
        hook("PreToolUse", "c", "evolve approve P-1 --yes", "")["hookSpecificOutput"]["permissionDecision"],
        "deny"
    );
}
