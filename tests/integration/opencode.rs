//! OpenCode, from `init` to `init --undo`.

use serde_json::{Value, json};

use crate::support::{World, assert_has, items};

const CONFIG: (&str, &str) = ("../.config/opencode/opencode.jsonc", "{\n  // mine\n  \"model\": \"m\"\n}\n");
const PLUGIN: &str = "../.config/opencode/plugins/evolve.js";

#[test]
fn init_keeps_the_owners_settings_and_is_undone() {
    let world = World::new();
    world.write(CONFIG.0, CONFIG.1);
    world.json(&["init"]);
    assert_has(&world.read(CONFIG.0), &["// mine", "\"evolve\"", "\"serve\""]);
    assert_has(&world.read(PLUGIN), &[env!("CARGO_BIN_EXE_evolve")]);
    let checks = world.json(&["doctor"])["checks"].take();
    assert!(items(&checks).iter().all(|check| check["status"] == "ok" || check["status"] == "off"), "{checks}");
    assert_has(&checks.to_string(), &["opencode hook"]);
    world.json(&["init", "--undo"]);
    assert_eq!((world.read(CONFIG.0), world.path(PLUGIN).exists()), (CONFIG.1.into(), false));
}

#[test]
fn a_call_is_read_from_its_history_once_it_has_ended_and_teaches_claude_code() {
    let world = World::new();
    let theirs = rusqlite::Connection::open(world.folder(".local/share/opencode") + "/opencode.db").unwrap();
    let tables = "CREATE TABLE session (id, parent_id, directory);
        CREATE TABLE message AS SELECT 'm' AS id, '{\"role\": \"assistant\"}' AS data UNION SELECT 'n', '{\"role\": \"assistant\"}';
        CREATE TABLE part (id PRIMARY KEY, message_id, session_id DEFAULT 's', time_created, time_updated, data)";
    theirs.execute_batch(tables).unwrap();
    theirs.execute("INSERT INTO session VALUES ('s', NULL, ?)", [world.workspace.to_str()]).unwrap();
    let write = |id: &str, second: i64, state: Value| {
        let part = json!({"type": "tool", "tool": "bash", "callID": id, "state": state});
        let sql = "REPLACE INTO part (id, message_id, time_created, time_updated, data) VALUES (?1, ?1, ?2, ?2, ?3)";
        theirs.execute(sql, (id, 1_774_432_800_000 + 1_000 * second, part)).unwrap();
        world.json(&["ingest"])["tool_calls"].take()
    };
    let ended = |command: &str, output: &str, exit: i32| json!({"status": "completed", "input": {"command": command}, "output": output, "metadata": {"exit": exit}});
    assert_eq!(write("m", 0, ended("python a.py", "bash: python: command not found", 127)), 1);
    assert_eq!(write("n", 1, json!({"status": "running", "input": {"command": "python3 a.py"}})), 0);
    assert_eq!(write("n", 2, ended("python3 a.py", "Done", 0)), 1);
    assert_has(&world.session("next").start(), &["`python3"]);
}

#[test]
fn the_owners_decisions_are_refused_since_it_cannot_ask() {
    let event = json!({"event": "before_call", "session": "s", "tool": "bash", "args": {"command": "evolve approve P-1 --yes"}});
    assert_has(&World::new().answer("opencode", &event)["block"].to_string(), &["their own terminal"]);
}
